import json
import sqlite3
from contextlib import closing

import pytest

from rumen.errors import BlockedError
from rumen.sources.agents.opencode import AGENT
from rumen.sources.agents.transcript import Transcript
from rumen.sources.kinds import usual_histories
from tests.sources.chats import FOLDER, OpenCode
from tests.sources.samples import ago
from tests.sources.stores import execute
from tests.support.transcripts import library_of

ERROR = "bash: timeout: command not found"


@pytest.fixture
def database(tmp_path):
    return OpenCode(tmp_path / "opencode")


def say(database, session, text, role="user", **more):
    return database.part(session, role, ago(1), type="text", text=text, **more)


def call(database, session, tool, arguments, status="completed", **state):
    state |= {"status": status, "input": arguments}
    database.part(session, "assistant", ago(1), type="tool", tool=tool, state=state)


def records(database, **settings):
    with library_of(database.path, sources=[f"opencode:{database.path}"], **settings) as library:
        return list(library.records())


def test_calls_have_their_outcome_and_only_typed_words_are_the_users(database):
    headless = json.dumps(
        [{"permission": "question", "pattern": "*", "action": "deny"}], separators=(",", ":")
    )
    session = database.session("a", permission=headless)
    say(database, session, '"Make it pass"')
    say(database, session, "Called the Read tool", synthetic=True)
    call(database, session, "bash", {"command": "make", "timeout": 5}, output=ERROR, metadata={"exit": 127})
    call(database, session, "bash", {"command": "ls", "workdir": "/srv"}, output="a", metadata={"exit": 0})
    call(database, session, "bash", {"command": "sleep 9"}, "running")
    call(database, session, "edit", {"filePath": "a.py", "oldString": "x"})
    call(database, session, "read", {"filePath": "a.py"}, output="KeyError: in a file")
    call(database, session, "skill", {"name": "ship"}, "error", error="Skill ship not found")
    refusal = "The user rejected permission to use this specific tool call with the following feedback: Ask."
    call(database, session, "bash", {"command": "git push"}, "error", error=refusal)
    prompt, *calls, reason = AGENT.turns(Transcript(database.path, session))
    assert [(prompt.kind, prompt.text), (reason.kind, reason.text)] == [
        ("user", "Make it pass"),
        ("user", "Ask."),
    ]
    assert [
        (turn.kind, turn.text, turn.output, turn.failed, turn.options, turn.folder) for turn in calls
    ] == [
        ("command", "make", ERROR, True, (("timeout", "5"),), FOLDER),
        ("command", "ls", "a", False, (), "/srv"),
        ("edit", "a.py", "", False, (), FOLDER),
        ("tool", "a.py", "", False, (), FOLDER),
        ("tool", "ship", "Skill ship not found", True, (), FOLDER),
    ]


def test_a_subagents_failures_are_the_sessions_and_what_was_undone_is_gone(database):
    session = database.session("a")
    say(database, session, "Build it.")
    grandchild = database.session("c", parent_id=database.session("b", parent_id=session))
    say(database, grandchild, "A model's prompt.")
    call(database, grandchild, "bash", {"command": "timeout 5 make"}, output=ERROR, metadata={"exit": 127})
    undone = say(database, session, "Delete it.")
    assert [message.text for message in records(database)[0].said] == ["Build it.", "Delete it."]
    execute(
        database.path,
        "UPDATE session SET revert = ? WHERE id = ?",
        json.dumps({"messageID": undone}),
        session,
    )
    (record,) = records(database)
    assert [message.text for message in record.said] == ["Build it."]
    assert [failure.error for failure in record.failures] == [ERROR]
    assert record.ref.resume == f"cd {FOLDER} && opencode --session ses_a"


def test_only_four_tables_are_read_also_while_opencode_writes(database, monkeypatch):
    session = database.session("a")
    say(database, session, "Build it.")
    database.insert("credential", id="a", value="made-up")
    tables, connect = set(), sqlite3.connect

    def note(action, table, *_):
        tables.update([table] if action == sqlite3.SQLITE_READ else [])
        return sqlite3.SQLITE_OK

    def watched(*arguments, **named):
        connection = connect(*arguments, **named)
        connection.set_authorizer(note)
        return connection

    with closing(connect(database.path)) as writer:
        writer.execute(
            "UPDATE part SET data = replace(data, 'Build', 'Test'), time_updated = time_updated + 1"
        )
        writer.commit()  # into the log, which stays while the writer is open
        writer.execute("DELETE FROM part")
        monkeypatch.setattr(sqlite3, "connect", watched)
        assert [message.text for message in records(database)[0].said] == ["Test it."]
    assert tables - {"sqlite_master", "pragma_table_info"} == {"session", "project", "message", "part"}


def test_it_is_found_in_its_usual_place_and_another_database_is_refused(database, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path))
    assert "opencode" in usual_histories()
    execute(database.path, "DROP TABLE part")
    with pytest.raises(BlockedError, match="no table part"):
        records(database)
