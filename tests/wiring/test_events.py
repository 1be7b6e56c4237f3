"""Each agent's events, in the shapes that the real programs send."""

import fcntl
import json
import os
import sqlite3
from contextlib import closing

import pytest

from rumen.snags.causes import causes_of_call
from rumen.wiring.table_reader import HookSettings, open_table
from tests.support.command_line import cli
from tests.support.servers import eventually
from tests.wiring.support import PYTHON, Trouble, failure, reply, start, told

# Only the exit code shows that this is a failure.
WORDLESS = Trouble("make docs", "theme folder is empty, stopping", "make theme")
LINE = "Give the docs a theme."


@pytest.fixture
def shop(machine, tmp_path):
    """Its user has accepted LINE, a rule for WORDLESS."""
    (shop := tmp_path / "shop").mkdir()
    machine.meet(WORDLESS, shop)
    machine.run()
    (rule,) = cli("rules", "--all-projects", "--json").json["rules"]
    assert cli("rules", "accept", rule["id"], "--line", LINE).code == 0
    return shop


def event(name, shop, **more):
    return {"hook_event_name": name, "session_id": "one", "cwd": str(shop), **more}


def codex(shop, code):
    item = {"type": "CommandExecution", "id": "exec-1", "exit_code": code}
    rows = [{"payload": {"item": item}}, {"payload": {"item": item | {"id": "exec-2", "exit_code": 9}}}]
    (transcript := shop / "rollout-1.jsonl").write_text("\n".join([*map(json.dumps, rows), "x" * 2**18]))
    call = {"tool_name": "Bash", "tool_input": {"command": WORDLESS.command}, "tool_use_id": "exec-1"}
    return event(
        "PostToolUse", shop, transcript_path=str(transcript), tool_response=WORDLESS.error, **call
    ), ()


def gemini(shop, code):
    framed = f"Output: {WORDLESS.error}\n" + f"Exit Code: {code}\n" * code + "Process Group PGID: 1"
    call = {"tool_name": "run_shell_command", "tool_input": {"command": WORDLESS.command}}
    return event(
        "AfterTool", shop, tool_response={"llmContent": framed, "returnDisplay": WORDLESS.error}, **call
    ), ()


def opencode(shop, code):
    call = {"command": WORDLESS.command, "output": WORDLESS.error, "exit": code}
    return event("tool.execute.after", shop, **call), ("--agent", "opencode")


def in_the_background(shop, code):
    call = {"type": "tool_use", "id": "toolu_1", "input": {"command": WORDLESS.command}}
    (transcript := shop / "one.jsonl").write_text(
        json.dumps({"type": "assistant", "message": {"content": [call]}})
    )
    (output := shop / "b1.output").write_text(WORDLESS.error)
    prompt = f"""<task-notification>\n<tool-use-id>toolu_1</tool-use-id>\n<output-file>{output}</output-file>
<status>{"failed" if code else "completed"}</status>\n<summary>Background command "Docs" ended</summary>"""
    return event("UserPromptSubmit", shop, prompt=prompt, transcript_path=str(transcript)), ()


def test_each_agents_exit_code_is_found_and_the_user_sees_a_line(shop):
    for ran in (codex, gemini, opencode, in_the_background):
        passed, arguments = ran(shop, 0)
        assert reply(passed, *arguments) == {}, ran
        said = reply(ran(shop, 1)[0] | {"session_id": ran.__name__}, *arguments)
        assert LINE in said["hookSpecificOutput"]["additionalContext"], ran
        assert (LINE in said["systemMessage"], "\n" in said["systemMessage"]) == (True, False)
    assert reply(event("UserPromptSubmit", shop, prompt=WORDLESS.error)) == {}


def test_a_rule_answers_the_failure_of_a_tool_that_is_no_shell(shop, machine):
    url, error = "https://wiki.example.invalid/a", "Error: the wiki refuses requests without a session cookie"
    (cause,) = causes_of_call("WebFetch", url, error, failed=True)
    with closing(sqlite3.connect(machine.table)) as table, table:
        table.execute("UPDATE rule_keys SET key = ?", [cause.keys[0]])
    fetched = failure(
        folder=shop, tool_name="WebFetch", tool_input={"url": url, "prompt": "Read."}, error=error
    )
    assert told(fetched | {"is_interrupt": True}) == ""
    assert LINE in told(fetched)


def test_a_rule_is_withheld_only_from_the_agent_that_loads_its_file(shop):
    (shop / "CLAUDE.md").write_text(LINE)
    agents = ("claude", "codex", "gemini", "opencode")
    assert [name for name in agents if told(start(shop), "--agent", name)] == ["codex", "gemini"]
    assert told(start(shop) | {"session_id": "by the plugin", "transcript_path": "/a/rollout-1.jsonl"})
    subagent = event("SubagentStart", shop, agent_id="a")
    assert [bool(told(subagent | {"agent_type": kind})) for kind in ("general-purpose", "Explore")] == [
        False,
        True,
    ]


def test_geminis_subagent_gets_the_rules_with_its_task_and_is_told_what_its_parent_was(shop):
    failed = gemini(shop, 1)[0]
    assert [bool(told(failed)) for _ in range(2)] == [True, False]
    arguments = {"agent_name": "generalist", "prompt": "Go."}
    delegation = event("BeforeTool", shop, timestamp="", tool_name="invoke_agent", tool_input=arguments)
    changed = reply(delegation)["hookSpecificOutput"]["tool_input"]
    assert changed == arguments | {"prompt": f"Go.\n\n{told(start(shop))}"}
    assert told(failed)


def test_codex_counts_bytes_and_gemini_is_told_what_it_escapes(shop, machine):
    with closing(sqlite3.connect(machine.table)) as table, table:
        table.execute("UPDATE rules SET line = 'Run `make docs 2>&1`.'")
        for number in range(30):
            line = f"{number} {'я' * 250}"
            table.execute("INSERT INTO rules (id, line) VALUES (?, ?)", [str(number), line])
    claude, codex, gemini = (told(start(shop), "--agent", name) for name in ("claude", "codex", "gemini"))
    assert len(codex.encode()) < 10_000 < len(claude.encode())
    assert ("did not fit" in codex, "did not fit" in claude) == (True, False)
    assert ("escaped as in XML" in gemini, "escaped" in claude) == (True, False)


def test_with_the_plugin_and_set_up_the_rules_come_once_and_again_after_compacting(shop):
    for source in ("startup", "compact"):
        both = [told(start(shop) | {"source": source}, *wiring) for wiring in ((), ("--agent", "claude"))]
        assert [LINE in words for words in both] == [True, False]


def test_the_user_hears_of_a_projects_proposals_once_a_day_and_the_agent_never(machine, monkeypatch):
    machine.meet()
    machine.run()
    machine.propose()
    monkeypatch.setenv("CLAUDE_CODE_ENTRYPOINT", "sdk-cli")  # no user is there to read it
    assert reply(start()) == {}
    monkeypatch.setenv("CLAUDE_CODE_ENTRYPOINT", "cli")
    assert reply(start("/code/blog")) == {}
    assert reply(start()) == {"systemMessage": "Rumen proposes 1 rule for this project. See `rumen review`."}
    assert reply(start()) == {}
    os.utime(machine.table.with_name("told") / "proposals", (0, 0))
    assert reply(start())


@pytest.mark.parametrize("local", [True, False])
def test_after_an_upgrade_a_sessions_start_remakes_the_table_no_less_strict(machine, monkeypatch, local):
    if local:
        monkeypatch.delenv("RUMEN_DATABASE_URL")
    machine.meet()
    machine.meet(folder="/code/diary")
    run = ["scan"] if local else ["run", "--once", "--lookback", "all"]
    assert cli(*run, "--source", machine.source, env={"RUMEN_EXCLUDE_PROJECTS": "diary"}).code == 0
    assert cli(*["--local"] * local, "rules", "add", LINE, "--everywhere").code == 0
    with closing(open_table(HookSettings([]))) as table, table.database:
        table.database.execute("UPDATE about SET facts = json_set(facts, '$.format', 1)")
    assert told(start()) == ""

    assert cli("hook", stdin=json.dumps(start())).out == ""
    assert LINE in eventually(lambda: told(start()))
    assert told(start("/code/diary")) == ""


def test_sessions_that_end_during_a_run_get_one_more_run_which_loosens_no_setting(taught):
    def end(**env):
        ending = json.dumps(event("SessionEnd", "/code/shop"))
        assert cli("hook", stdin=ending, env={"RUMEN_SOURCES": taught.source} | env).out == ""

    taught.meet(folder="/code/diary")
    taught.run(exclude_projects="diary")
    end(RUMEN_LEARNING="1")
    end(RUMEN_SOURCES="")
    assert not taught.table.with_name("run.waiting").exists()

    runs = "SELECT count(*) FROM rumen_jobs WHERE report ? 'run'"
    before = taught.db.value(runs)
    with taught.table.with_name("run.running").open("w") as running:
        fcntl.flock(running, fcntl.LOCK_EX)
        for _ in range(3):
            taught.meet(PYTHON, sessions=1)
            end()
        assert taught.db.value(runs) == before
    eventually(lambda: taught.db.value(runs) > before)
    with taught.table.with_name("run.running").open("w") as running:
        fcntl.flock(running, fcntl.LOCK_EX)
    assert taught.db.value(runs) == before + 1
    assert "diary" not in str(taught.db.rows("SELECT projects FROM rumen_insights"))
