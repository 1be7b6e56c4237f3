import json
from datetime import timedelta

import pytest

from rumen.errors import BlockedError
from rumen.model.keys import text_hash
from rumen.sources.agents.gemini_cli import AGENT
from rumen.sources.agents.transcript import Transcript
from tests.sources.chats import FOLDER, message, shell, tool, write_chat
from tests.sources.samples import ago, uid
from tests.sources.stores import sessions, texts

ERROR = "Error: no test target"


def user(id_, content):
    return message(id_, "user", content, ago(1))


def calling(*calls):
    return message(2, "gemini", "", ago(1), *calls)


@pytest.fixture
def turns(tmp_path):
    def read(*records):
        found = AGENT.turns(Transcript(write_chat(tmp_path, uid(1), *records)))
        return [
            (t.kind, t.text.strip(), getattr(t, "output", "").strip(), getattr(t, "failed", False))
            for t in found
            if t.text.strip()
        ]

    return read


def test_the_log_is_replayed(turns):
    found = turns(
        user(0, "Replaced."),
        {"$set": {"messages": [user(1, "First."), user(2, "Sec")]}},
        user(3, "Taken back."),
        user(2, "Second."),
        user(4, "Also taken back."),
        {"$rewindTo": "3"},
        {"$set": {"summary": "A title"}},
        user(5, "Third."),
    )
    assert [text for _, text, *_ in found] == ["A title", "First.", "Second.", "Third."]


def test_only_what_was_typed_counts(turns):
    added = ["<session_context>x", "<hook_context>x</hook_context>", "/chat save x", "?", "<state_snapshot>x"]
    files = [{"text": "Read @a.py"}, {"text": "\n--- Content from referenced files ---"}, {"text": "body"}]
    found = turns(
        *(user(text, text) for text in added),
        message(1, "error", "Quota exceeded.", ago(1)),
        user(2, files),
        user(3, {"text": "/src/a.py fails\n<hook_context>Rumen recalls</hook_context>"}),
        message(4, "gemini", [{"text": "Hm.", "thought": True}, {"text": "Done."}], ago(1)),
    )
    assert [text for _, text, *_ in found] == ["Read @a.py", "/src/a.py fails", "Done."]


@pytest.mark.parametrize("code", [0, 2])
@pytest.mark.parametrize(
    "frame",
    [
        "Output: {}\nExit Code: {}\nProcess Group PGID: 7",
        "<untrusted_context>\nOutput: {}\nExit Code: {}\n</untrusted_context>\n<hook_context>x",
        "Command: make\ntest\nDirectory: (root)\nOutput: {}\nError: (none)\nExit Code: {}\nSignal: 0",
        "Command: make\nDirectory: (root)\nStdout: (empty)\nStderr: {}\nError: (none)\nExit Code: {}",
    ],
)
def test_a_command_is_read_without_geminis_labels(frame, code, turns):
    assert turns(calling(shell("make", frame.format(ERROR, code)))) == [
        ("command", "make", ERROR, bool(code))
    ]


def test_every_call_that_ran_counts_but_not_the_output_of_one_that_only_read(turns):
    calls = (
        tool("replace", {"file_path": "a.py"}),
        tool("write_file", {"file_path": "b.py"}, "error"),
        tool("read_file", {"file_path": "c.log"}, output=ERROR),
        tool("run_shell_command", {"command": "rm x"}, "cancelled", error="User denied execution."),
        shell("serve", "Command moved to background (PID: 7)."),
        tool("run_shell_command", {"command": "make"}, "error", error=ERROR),
    )
    assert turns(calling(*calls)) == [
        ("edit", "a.py", "", False),
        ("edit", "b.py", "", True),
        ("tool", "c.log", "", False),
        ("command", "make", ERROR, True),
    ]


@pytest.mark.parametrize("indent", [None, 2])
def test_an_older_document_is_read_until_it_has_a_twin(indent, tmp_path, monkeypatch):
    monkeypatch.setenv("GEMINI_CLI_HOME", str(tmp_path))
    twin = write_chat(tmp_path, uid(1), user(1, "Resumed."))
    messages = [user(0, "Undated.") | {"timestamp": "soon"}, user(1, "Older.")]
    document = {"sessionId": uid(1), "projectHash": "0", "messages": messages}
    twin.with_suffix(".json").write_text(json.dumps(document, indent=indent))
    (twin.parent.parent / "logs.json").write_text("not a chat")
    assert texts("gemini-cli") == (["Session with 1 messages.\n\n[user] Resumed."], [])
    twin.write_text('{"sessionId": "empty", "projectHash": "0"}')
    twin.rename(twin.with_stem("session-other"))
    (text,), (problem,) = texts("gemini-cli")
    assert text.endswith("\n\n[user] Older.")
    assert "message 1: not a date" in problem


@pytest.mark.parametrize("known_by", ["name", "hash", "path", "nothing"])
def test_the_project_is_found_without_its_marker(known_by, tmp_path):
    path = f"{FOLDER if known_by == 'path' else '/elsewhere'}/src/a.py"
    records = (user(1, "Hi."), calling(tool("read_file", {"file_path": path})))
    chat = write_chat(tmp_path, uid(1), *records, projectHash=text_hash(FOLDER * (known_by != "name")))
    (chat.parent.parent / ".project_root").unlink()
    projects = {"name": {FOLDER: "shop"}, "hash": {FOLDER: "shop-1"}}.get(known_by, {})
    (tmp_path / ".gemini" / "projects.json").write_text(json.dumps({"projects": projects}))
    (session,) = sessions(f"gemini-cli:{tmp_path}")
    assert session.ref.project == (None if known_by == "nothing" else "shop")


@pytest.mark.parametrize(
    ("retention", "days"), [({}, 30), ({"maxAge": "2w"}, 14), ({"enabled": False}, None)]
)
def test_chats_are_kept_as_long_as_the_settings_say(retention, days, tmp_path):
    (tmp_path / "settings.json").write_text(json.dumps({"general": {"sessionRetention": retention}}))
    assert AGENT.kept_for(tmp_path / "tmp") == (days and timedelta(days))


def test_a_chat_whose_project_cannot_be_told_is_reported_and_not_read(tmp_path):
    chat = write_chat(tmp_path, uid(1), user(1, "Hi."))
    (chat.parent.parent / ".project_root").write_bytes(b"/caf\xe9/x")
    with pytest.raises(BlockedError, match=r"\.project_root cannot be read"):
        texts(f"gemini-cli:{tmp_path}")


def test_a_patch_rewords_removes_and_reorders_and_leaves_the_calls(turns):
    found = turns(
        user(1, "First."),
        calling(shell("make", f"Output: {ERROR}\nExit Code: 2")),
        user(3, "Removed."),
        user(4, "Last."),
        {"$patch": {"updates": [{"id": "2", "content": [{"text": "Trying."}, {"functionCall": {}}]}]}},
        {"$patch": {"id": "1", "content": "Reworded.", "removeIds": ["3"], "orderIds": ["4", "2"]}},
    )
    assert [text for _, text, *_ in found] == ["Reworded.", "Last.", "Trying.", "make"]
    assert found[-1] == ("command", "make", ERROR, True)
