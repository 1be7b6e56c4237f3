"""A record keeps what the agents did, in order."""

import pytest

from rumen.checkouts import path_in_repository
from rumen.settings import Settings
from rumen.sources import actions
from rumen.sources.opening import open_library
from tests.sources import chats
from tests.sources.chats import FOLDER, event, item, message, said
from tests.sources.samples import ago, uid, write_lines
from tests.support.transcripts import Chat, library_of

KEY = "ghp_" + "aB3" * 12
FINISH = ("finish", "", False)
PATCH = "*** Begin Patch\n*** Update File: a.py\n+secret sauce\n*** Add File: src/b.py\n+b\n*** End Patch"
PATCHED = [("edit", f"{FOLDER}/a.py", False), ("edit", f"{FOLDER}/src/b.py", False)]


def records_of(spec):
    with open_library(Settings(sources=[spec])) as library:
        return {record.ref.key: (list(record.actions), record.failures) for record in library.records()}


def done_in(spec):
    ((found, _),) = records_of(spec).values()
    return [(action.kind, action.text, action.failed) for action in found]


@pytest.fixture
def done(tmp_path):
    return lambda chat: done_in(f"claude-code:{chat.write(tmp_path)}")


def test_every_call_is_kept_in_order_with_its_outcome(done):
    script = "cat > notes <<EOF\n  two  spaces\nEOF\ngit commit"
    chat = Chat().user("Go.").agent("First this.").ran(script).failed("make")
    chat.tool("Edit", {"file_path": f"{FOLDER}/a.py", "new_string": "secret sauce"}, "ok")
    chat.tool("Skill", {"skill": "simplify"}, "ok").tool("Task", {"subagent_type": "reviewer"}, "ok")
    chat.tool("mcp__mnestra__recall", {}, "Error: old").ran("rumen brief", "Error: old")
    chat.ran("npm start", "Command running in background with ID: b1.")
    chat.tool("Bash", {"command": "rm -r ."}, "The user doesn't want to proceed.", failed=True)
    assert done(chat.agent("Done.")) == [
        ("command", script, False),
        ("command", "make", True),
        ("edit", f"{FOLDER}/a.py", False),
        ("tool", "Skill simplify", False),
        ("tool", "Task reviewer", False),
        ("tool", "mcp__mnestra__recall", False),
        ("command", "rumen brief", False),
        ("command", "npm start", None),
        FINISH,
    ]


def test_an_interrupted_turn_has_no_end(done):
    chat = (
        Chat().user("One.").agent("Done.").user("Two.").agent("I will").user("[Request interrupted by user]")
    )
    assert done(chat.user("Three.").ran("ls")) == [FINISH, ("command", "ls", False)]


def test_rewound_copied_and_private_actions_are_left_out(tmp_path):
    chat = Chat(days=5).user("Begin.").ran("first").agent("Begun.")
    chat.user("Wrong.").ran("rewound").agent("Done.").last = chat.rows[3]["uuid"]
    chat.user("<private>").ran("hidden").ran("rumen brief").user("</private> On.").ran("second").agent(
        "Done."
    )
    fork = chat.fork(3).user("Elsewhere.").ran("third")
    chat.write(tmp_path), fork.write(tmp_path)
    found = records_of(f"claude-code:{tmp_path}")
    assert [action.text for action in found[chat.id][0]] == ["first", "", "second", ""]
    assert [action.text for action in found[fork.id][0]] == ["third"]


def test_a_subagents_actions_are_merged_by_time_and_each_failure_keeps_its_place(tmp_path):
    chat = Chat(gitBranch="main").user("Go.").ran("before")
    child = Chat(isSidechain=True, sessionId=chat.id, agentId="a1", gitBranch="side")
    child.time = chat.time
    chat.time = child.ran("look").failed("pay", "Error: no such coin").agent("Done.").time
    chat.failed("ship", "Error: no such port").write(tmp_path)
    write_lines(chat.path(tmp_path).with_name("agent-a1.jsonl"), child.rows)
    found, failures = records_of(f"claude-code:{tmp_path}")[chat.id]
    assert [(action.text, action.branch, action.agent) for action in found] == [
        ("before", "main", ""),
        ("look", "side", "a1"),
        ("pay", "side", "a1"),
        ("ship", "main", ""),
    ]
    assert {one.error: one.place for one in failures} == {"Error: no such coin": 2, "Error: no such port": 3}


def test_actions_are_scrubbed_and_say_when_they_are_cut(tmp_path, done, monkeypatch):
    long = "echo " + "word " * (actions.MAX_ACTION_CHARS // 5 - 3) + f"{KEY} and more"
    chat = Chat().user("Go.").ran(f"deploy {KEY} <private>diary</private>").ran(long)
    (_, short, _), (_, cut, _) = done(chat)
    assert short.split() == ["deploy", "[redacted]"]
    assert cut.endswith(actions.CUT)
    assert KEY[:8] not in cut
    monkeypatch.setattr(actions, "MAX_ACTIONS", 1)
    with library_of(tmp_path, cache="off") as library:
        assert [len(record.actions) for record in library.records()] == [1]
        assert "more actions than Rumen keeps" in library.skip_lines()[0]


def test_codex(tmp_path):
    patch = (
        item("custom_tool_call", name="apply_patch", call_id="p", input=PATCH),
        item("custom_tool_call_output", call_id="p", output="Exit code: 0\nOutput:\nSuccess."),
    )
    first = (said("user", "Go."), *patch, *chats.ran("git switch -c side"), *chats.ran("make", "", 2))
    second = (said("user", "On."), *chats.called("update_plan", {}, "ok"), said("assistant", "I will"))
    rows = (*first, said("assistant", "Done."), *second, event("turn_aborted"))
    chats.write_rollout(tmp_path, uid(1), ago(1), *rows, git={"branch": "main"})
    commands = [("command", "git switch -c side", False), ("command", "make", True)]
    assert done_in(f"codex:{tmp_path}") == [*PATCHED, *commands, FINISH, ("tool", "update_plan", None)]
    assert [action.branch for action in records_of(f"codex:{tmp_path}")[uid(1)][0][2:4]] == ["main", ""]


def test_gemini_cli(tmp_path):
    calls = (
        chats.tool("replace", {"file_path": "a.py", "new_string": "x"}, output="ok"),
        chats.shell("make", "Output: no\nExit Code: 2"),
        chats.tool("activate_skill", {"name": "simplify"}, output="ok"),
    )
    rows = [("user", "Go."), ("gemini", "First this.", *calls), ("gemini", "Done."), ("user", "On.")]
    rows += [("gemini", "I will"), ("info", "Request cancelled.")]
    messages = (message(n, kind, text, ago(1), *rest) for n, (kind, text, *rest) in enumerate(rows, 1))
    chats.write_chat(tmp_path, uid(1), *messages)
    assert done_in(f"gemini-cli:{tmp_path}") == [
        PATCHED[0],
        ("command", "make", True),
        ("tool", "activate_skill simplify", False),
        FINISH,
    ]


def test_opencode(tmp_path):
    database = chats.OpenCode(tmp_path)
    session, time = database.session("one"), ago(1)
    database.part(session, "user", time, type="text", text="Go.")
    for tool, given in (("apply_patch", {"patchText": PATCH}), ("bash", {"command": "make"})):
        state = {"status": "completed", "input": given, "metadata": {"exit": 2}}
        database.part(session, "assistant", time, type="tool", tool=tool, state=state)
    for reason in ("tool-calls", "stop"):
        database.part(session, "assistant", time, type="step-finish", reason=reason)
    assert done_in(f"opencode:{tmp_path}") == [*PATCHED, ("command", "make", True), FINISH]


@pytest.mark.parametrize(
    ("path", "folder", "relative"),
    [
        (f"{FOLDER}/src/a.py", FOLDER, "src/a.py"),
        (f"{FOLDER}/src/a.py", f"{FOLDER}/src", "src/a.py"),
        (f"{FOLDER}/.claude/worktrees/side/src/a.py", FOLDER, "src/a.py"),
        ("/home/ann/.codex/worktrees/1f/shop/a.py", "/home/ann/.codex/worktrees/1f/shop/src", "a.py"),
        ("/home/ann/conductor/workspaces/shop/oslo/a.py", "/home/ann/conductor/workspaces/shop/oslo", "a.py"),
        ("D:/shop/a.py", "d:\\shop", "a.py"),
        (f"{FOLDER}ping/a.py", FOLDER, None),
        ("/home/ann/.claude/plans/a.md", FOLDER, None),
    ],
)
def test_an_edited_path_can_be_made_relative_to_its_repository(path, folder, relative):
    assert path_in_repository(path, folder, "shop") == relative
