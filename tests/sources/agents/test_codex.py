import json

import pytest

from rumen.sources.agents.codex import AGENT
from rumen.sources.agents.reading import all_turns
from rumen.sources.agents.transcript import TranscriptFile
from tests.sources.chats import (
    called,
    command_item,
    event,
    framed,
    item,
    printed,
    ran,
    said,
    script,
    write_rollout,
)
from tests.sources.samples import ago, uid, write_lines
from tests.sources.stores import sessions, texts

ERROR = "error: no test target"
FAILED = ("command", "make test", ERROR, True)
START = 'const r = await tools.exec_command({cmd:"make test","workdir":"/x"});'
POLL = 'const r = await tools.write_stdin({session_id:7, chars:""});'
PATCH = "*** Begin Patch\n*** Update File: src/a.py\n@@\n-a\n+b\n*** End Patch"


@pytest.fixture
def turns(tmp_path):
    def read(*records):
        file = write_rollout(tmp_path, uid(1), ago(1), *records)
        return [
            (t.kind, t.text, getattr(t, "output", "").strip(), bool(getattr(t, "failed", False)))
            for t in all_turns(TranscriptFile(AGENT, file))
        ]

    return read


@pytest.mark.parametrize(
    "repeat",
    [
        event("user_message", message="Why slow?"),
        event("item_completed", item={"type": "UserMessage", "content": [{"text": "Why slow?"}]}),
    ],
    ids=["legacy", "paginated"],
)
def test_only_what_was_typed_and_answered_counts_and_only_once(repeat, turns):
    context = ["# AGENTS.md instructions", "<environment_context>\nx", "<skill>\nx", "<hook_prompt id=1>x"]
    found = turns(
        said("developer", "Be brief."),
        said("user", *context, "<INSTRUCTIONS>x", "<user_shell_command>x", "<image name=a>", "</image>"),
        said("user", "# Files mentioned by the user:\n## a.py\n## My request for Codex:\nWhy slow?"),
        repeat,
        item("reasoning", summary=[{"text": "Hm."}]),
        said("assistant", "No index."),
        event("agent_message", message="No index."),
        ("compacted", {"replacement_history": [said("user", "Why slow?")[1]]}),
        said("user", "<div> is empty"),
    )
    assert [text.strip() for _, text, *_ in found] == ["Why slow?", "No index.", "<div> is empty"]


SAME_FAILURE = {
    "exec_command": ran("make test", f"Total output lines: 900\n\n{ERROR}", 2),
    "shell_command": called(
        "shell_command", {"command": "make test"}, f"Exit code: 2\nWall time: 1 seconds\nOutput:\n{ERROR}"
    ),
    "shell": called(
        "shell",
        {"command": ["bash", "-lc", "make test"]},
        json.dumps({"output": ERROR, "metadata": {"exit_code": 2}}),
    ),
    "local_shell_call": (
        item("local_shell_call", call_id="c", action={"command": ["make", "test"]}),
        item("function_call_output", call_id="c", output=f"failed in sandbox: {ERROR}"),
    ),
    "later": (
        *called("exec_command", {"cmd": "make test"}, framed("error: no", "running with session ID 7")),
        *called("write_stdin", {"session_id": 7}, framed(" test target", "exited with code 2")),
    ),
    "item-then-output": (
        ran("make test", ERROR, 2)[0],
        command_item("make test", ERROR, 2),
        ran("make test", ERROR, 2)[1],
    ),
    "output-then-item": (
        *ran("make test", ERROR, 2),
        command_item("make test", ERROR, 2, ran("make test", ERROR, 2)[0][1]["call_id"]),
    ),
    "end-event": (
        event("exec_command_end", command=["sh", "-c", "make test"], aggregated_output=ERROR, exit_code=2),
    ),
    "script": script(START, {"exit_code": 2, "output": ERROR}),
    "script-that-prints-the-code": script(START, ERROR, "EXIT=2"),
    "script-with-item": (script(START)[0], command_item("make test", ERROR, 2), script(START, ERROR)[1]),
    "script-later": (
        *script(START, {"session_id": 7, "output": "error: no"}),
        *script(POLL, state="running with cell ID 3"),
        *called("wait", {"cell_id": "3"}, printed({"exit_code": 2, "output": " test target"})),
    ),
}


@pytest.mark.parametrize("shape", SAME_FAILURE)
def test_every_shape_of_a_command_gives_one_turn_without_codexs_headers(shape, turns):
    assert turns(*SAME_FAILURE[shape]) == [FAILED]


def test_a_scripts_results_go_to_its_commands_in_order(turns):
    code = "await Promise.all([tools.exec_command({cmd}), tools.exec_command({cmd: 'ls'}), " + START
    results = ({"exit_code": 1, "output": "of a computed command"}, {"exit_code": 0, "output": "a.py"})
    assert turns(*script(code, *results, {"exit_code": 2, "output": ERROR})) == [
        ("command", "ls", "a.py", False),
        FAILED,
    ]


def test_polls_that_print_no_outcome_are_one_command(turns):
    polls = (*script(POLL, "compiling\n"), *script(f"{POLL} ", ERROR))
    found = turns(*script(START, "", "SESSION_ID=7"), *polls, *ran("ls"))
    assert [turn[1:3] for turn in found] == [("make test", f"compiling\n{ERROR}"), ("ls", "")]


def test_a_command_that_never_ran_or_never_ended_is_no_turn(turns):
    assert not turns(
        *called("shell_command", {"command": "rm -rf x"}, "exec command rejected by user"),
        *script(START, "Script error:\nexec_command failed", state="failed"),
        *called("exec_command", {"cmd": "make test"}, framed("compiling", "running with session ID 7")),
        *called("search_memory", {"query": "x"}, f"Wall time: 1 seconds\nOutput:\n{ERROR}"),
    )


def test_a_patch_that_was_applied_is_an_edit(turns):
    applied = "Exit code: 0\nWall time: 0 seconds\nOutput:\nSuccess."
    found = turns(
        item("custom_tool_call", name="apply_patch", call_id="c", input=PATCH),
        item("custom_tool_call_output", call_id="c", output=applied),
        *called("shell", {"command": ["apply_patch", PATCH]}, applied),
        *script(f"await tools.apply_patch({json.dumps(PATCH)})", "{}"),
        *called("apply_patch", {"input": PATCH}, "apply_patch verification failed"),
    )
    assert found == [("edit", "src/a.py", "", False)] * 3


def test_the_usual_place_has_live_and_archived_rollouts_and_nothing_else(tmp_path, monkeypatch):
    monkeypatch.setenv("CODEX_HOME", str(tmp_path))
    write_rollout(tmp_path, uid(1), ago(2), said("user", "Old."), folder="archived_sessions")
    write_rollout(tmp_path, uid(2), ago(1), said("user", "New."), ("session_meta", {"id": uid(9)}))
    write_rollout(tmp_path, uid(3), ago(1), said("user", "A fixture."), folder="worktrees")
    write_lines(tmp_path / "history.jsonl", [{"session_id": uid(2), "text": "New."}])
    assert [(s.ref.key, s.ref.project) for s in sessions("codex")] == [(uid(1), "shop"), (uid(2), "shop")]
    assert texts("codex")[1] == []


def test_in_paginated_mode_codexs_own_records_give_what_a_script_computed(tmp_path):
    computed = "await tools.exec_command({cmd: c}); tools.apply_patch('*** Add File: '+n+'\\n+hi')"
    called_it, answered = script(computed, printed(ERROR, "{}"))
    command = {"type": "CommandExecution", "command": ["/bin/bash", "-lc", "make test"], "exit_code": 2}
    command |= {"cwd": "file:///code/my%20shop", "aggregated_output": ERROR}
    change = {"type": "FileChange", "changes": {"/code/a.txt": {"type": "add"}}, "status": "completed"}
    records = (
        called_it,
        event("item_completed", item=command),
        event("item_completed", item=change),
        answered,
    )
    ran_it, edit = all_turns(TranscriptFile(AGENT, write_rollout(tmp_path, uid(1), ago(1), *records)))
    assert (ran_it.text, ran_it.output, ran_it.failed, ran_it.folder) == (
        "make test",
        ERROR,
        True,
        "/code/my shop",
    )
    assert (edit.kind, edit.text) == ("edit", "/code/a.txt")


def test_a_command_has_its_options_and_folder(tmp_path):
    arguments = {
        "cmd": "make",
        "workdir": "/srv",
        "sandbox_permissions": "require_escalated",
        "yield_time_ms": 9,
    }
    records = called("exec_command", arguments, framed("", "exited with code 0"))
    (turn,) = all_turns(TranscriptFile(AGENT, write_rollout(tmp_path, uid(1), ago(1), *records)))
    assert (turn.options, turn.folder) == ((("sandbox_permissions", "require_escalated"),), "/srv")
