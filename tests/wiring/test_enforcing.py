"""The hook stops an agent that is about to break an enforced rule: once, and never in doubt."""

import json
import os
import shlex
import shutil
import subprocess
import uuid
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from rumen.checks.stop_log import stop_counts, stop_log_file
from rumen.privacy.own_text import strip_own_text
from rumen.wiring.agents import claude_code
from rumen.wiring.edits import Launcher
from rumen.wiring.hook_steps import branch_at
from tests.support.command_line import COMMAND, cli
from tests.wiring.support import reply, told

LINE = "Lint before each commit."
LINT = {"before_command": ["git commit"], "if_edited": ["*.py"], "unless_ran": ["make lint"]}
TESTS = {"before_finish": True, "if_edited": ["src/*"], "unless_edited": ["tests/*"]}
ON_MAIN = {"before_edit": ["*"], "on_branch": ["main"]}
PATCH = "*** Begin Patch\n*** Update File: {}\n@@\n-a\n+b\n*** End Patch\n"
# The events before a call, after it and at a turn's end; the shell; the tool that edits, with its argument.
AGENTS = {
    "claude": ("PreToolUse", "PostToolUse", "Stop", "Bash", "Edit", "file_path"),
    "codex": ("PreToolUse", "PostToolUse", "Stop", "Bash", "apply_patch", "command"),
    "gemini": ("BeforeTool", "AfterTool", "AfterAgent", "run_shell_command", "replace", "file_path"),
    "opencode": ("PreToolUse", "PostToolUse", "Stop", "bash", "edit", "filePath"),
}


class Session:
    """Each step gives the reason for which it was stopped, or ""."""

    def __init__(self, folder, agent="claude", source="startup", **more):
        self.agent, self.about = agent, {"session_id": str(uuid.uuid4()), "cwd": str(folder), **more}
        self.before, self.after, self.end, self.shell, self.editor, self.argument = AGENTS[agent]
        if source:
            self.send("SessionStart", source=source)

    def event(self, name, **fields):
        return {"hook_event_name": name} | self.about | fields

    def send(self, name, **fields):
        self.reply = reply(self.event(name, **fields), "--agent", self.agent)
        return self.reply.get("reason", "")

    def calls(self, tool, arguments, outcome="ran", **more):
        call = {"tool_name": tool, "tool_input": arguments, **more}
        if not (reason := self.send(self.before, **call)) and outcome != "refused":
            if outcome == "failed" and self.agent == "claude":
                self.send("PostToolUseFailure", error="No.", **call)
            else:
                self.send(self.after, tool_response={"error": outcome == "failed"}, **call)
        return reason

    def runs(self, command, outcome="ran", **more):
        return self.calls(self.shell, {"command": command}, outcome, **more)

    def edits(self, path, outcome="ran", **more):
        text = PATCH.format(path) if self.agent == "codex" else str(path)
        return self.calls(self.editor, {self.argument: text}, outcome, **more)

    def finishes(self, *, again=False):
        return self.send(self.end, stop_hook_active=again)


def git(folder, *words):
    subprocess.run(["git", "-C", folder, "-c", "user.name=A", "-c", "user.email=a@b.c", *words], check=True)


@pytest.fixture
def shop(machine, tmp_path, monkeypatch):
    (shop := tmp_path / "shop").mkdir()
    git(shop, "init", "-qb", "main")
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    machine.meet(folder=shop, sessions=1)
    machine.run()
    return shop


def enforce(check, line=LINE, flag="--enforce"):
    done = cli("rules", "add", line, "--project", "shop", "--check", json.dumps(check), flag, "--json")
    return done.json["rule"]["id"]


def counts(rule):
    return stop_counts(uuid.UUID(rule).hex)


def test_each_agent_is_stopped_once_at_a_command_an_edit_and_the_end_of_a_turn(shop):
    enforce(LINT)
    enforce(TESTS, "Add a test.")
    enforce(ON_MAIN, "Work on a branch.")
    (shop / "CLAUDE.md").write_text(LINE)
    for agent in AGENTS:
        session = Session(shop, agent)
        assert not (session.runs("git commit"))
        assert not (session.finishes())
        assert not (session.edits("../notes.py"))
        assert ["Work on a" in session.edits("src/a.py") for _ in range(2)] == [True, False], agent
        reason = session.runs("git add . && git commit -m 'make lint'")
        assert session.reply == {
            "decision": "block",
            "reason": reason,
            "systemMessage": f"Rumen stopped the agent: {LINE}",
        }
        assert (LINE in reason, "same call will pass" in reason, strip_own_text(reason)) == (True, True, "")
        assert not (session.runs("git commit"))
        assert not (session.finishes(again=True))
        assert ["Add a test." in session.finishes() for _ in range(2)] == [True, False], agent


def test_what_counts_as_done(shop, tmp_path):
    enforce(LINT | {"unless_ran": ["make lint", "Skill simplify"]})
    for agent in ("claude", "gemini"):
        session = Session(shop, agent)
        session.edits("a.py", "failed"), session.edits("a.py", "refused")
        assert not session.runs("git commit")
        session.edits("a.py"), session.runs("make lint", "failed")
        assert not session.runs("git commit")
        session.edits("a.py", agent_id="helper"), session.runs("make lint", "refused")
        assert not session.runs("git commit 'unclosed")
        assert not session.runs("git commit", cwd=str(tmp_path))
        assert session.runs("git commit")
    session = Session(shop)
    session.edits("a.py"), session.calls("Skill", {"skill": "simplify"})
    assert not session.runs("git commit")


def test_a_call_that_breaks_two_rules_is_stopped_once_with_both(shop):
    enforce({"before_command": ["WebFetch *.internal/*"]}, "Keep off the intranet.")
    enforce({"before_command": ["WebFetch"]}, "Ask first.")
    session, page = Session(shop), {"url": "https://wiki.internal/a"}
    assert session.calls("WebFetch", page).count("\n- ") == 2
    assert not session.calls("WebFetch", page)


def test_calls_that_the_hook_missed_excuse_the_agent_where_they_could_matter(shop):
    early = Session(shop)
    tests = enforce(TESTS, "Add a test.")
    enforce({"before_command": ["git push"], "unless_ran": ["make test"]}, "Test before you push.")
    enforce(LINT)
    (transcript := shop / "one.jsonl").write_text('{"type": "tool_use"}')
    compacted = Session(shop, source="compact", transcript_path=str(transcript))
    for session in (early, compacted, Session(shop, source="resume"), Session(shop, source=None)):
        assert not (session.runs("git commit"))
        assert not (session.runs("git push"))
        assert not (session.edits("src/a.py"))
        assert not session.finishes()
        assert LINE in session.runs("git commit")

    session = Session(shop)
    session.edits("src/a.py"), session.send("SessionStart", source="compact")
    assert session.runs("git push")
    cli("rules", "accept", tests, "--no-enforce"), cli("rules", "accept", tests, "--enforce")
    assert not session.finishes()


def test_the_users_word_holds_at_once(shop):
    rule = enforce({"before_command": ["git push"]}, flag="--no-enforce")
    for decision, stops in (["accept"], False), (["accept", "--enforce"], True), (["reject"], False):
        session = Session(shop)
        assert cli("rules", *decision, rule).code == 0
        assert bool(session.runs("git push")) == stops
    cli("rules", "accept", rule, "--enforce")
    session = Session(shop)
    cli("rules", "accept", rule, "--no-enforce")
    assert not session.runs("git push")


def test_a_rule_stops_while_its_file_states_it_and_not_once_the_user_has_deleted_the_line(shop):
    enforce({"before_command": ["git push"]})
    file = shop / "CLAUDE.md"
    assert cli("rules", "--output", file, cwd=shop).code == 0
    assert LINE in Session(shop).runs("git push")
    file.write_text(file.read_text().replace(f"- {LINE}\n", ""))
    assert not Session(shop).runs("git push")


def test_no_loop_with_hooks_side_by_side_or_a_state_that_cannot_be_kept(shop, machine):
    rule = enforce({"before_finish": True})
    ending = Session(shop).event("Stop")
    with ThreadPoolExecutor(8) as pool:
        replies = pool.map(lambda n: reply(ending, *["--agent", "claude"] * (n % 2)), range(16))
    assert (sum(map(bool, replies)), counts(rule)) == (1, (1, 0, 0))
    assert not reply(ending | {"session_id": None})

    markers = machine.table.with_name("told")
    for state in markers.glob("checks-*"):
        state.write_text('[{"a"')
    assert [bool(reply(ending)) for _ in range(2)] == [True, False]
    shutil.rmtree(markers)
    markers.touch()
    assert not Session(shop).finishes()
    assert LINE in told(ending | {"hook_event_name": "SessionStart"})


def test_the_log_tells_whether_the_agent_then_complied(shop, machine):
    lint, tests, on_main = enforce(LINT), enforce(TESTS, "Add a test."), enforce(ON_MAIN, "Use a branch.")
    for complies in (False, None, True):
        session = Session(shop)
        assert session.edits("src/a.py")
        if complies:
            git(shop, "switch", "-qc", "totals")
        session.edits("src/a.py")
        assert session.runs("git commit")
        assert session.finishes()
        if complies:
            session.edits("tests/test_a.py"), session.runs("make lint")
        if complies is not None:
            session.runs("git commit"), session.finishes(again=True)
            session.edits("src/b.py"), session.runs("git commit")
        with Path(stop_log_file()).open("a") as log:
            log.write(f'{{"rule": "{uuid.UUID(lint).hex}", "ses\n')
    assert list(map(counts, (lint, tests, on_main))) == [(3, 1, 1), (3, 1, 1), (3, 1, 2)]
    machine.run()
    for page in (["status"], ["brief", "--full"]):
        shown = " ".join(cli(*page, cwd=shop).out.split())
        assert "stopped the agent in 3 sessions: it complied in 1, went on regardless in 2" in shown, page


def test_the_branch_is_that_of_the_files_worktree(shop):
    git(shop, "commit", "-q", "--allow-empty", "-m", "Start")
    git(shop, "worktree", "add", "-qb", "fix/totals", worktree := shop / ".claude/worktrees/a")
    enforce(ON_MAIN)
    assert branch_at(str(worktree / "new/a.py")) == "fix/totals"
    assert not (Session(shop).edits(worktree / "a.py"))
    assert not (Session(worktree).edits("a.py"))
    assert Session(shop).edits("a.py")
    git(shop, "switch", "-q", "--detach")
    assert not Session(shop).edits("a.py")


def test_the_wired_commands_start_rumen_only_while_a_rule_is_enforced(shop, tmp_path):
    (rumen := tmp_path / "rumen").write_text(f'#!/bin/sh\n: >"$0.ran"\nexec {shlex.join(COMMAND)} "$@"\n')
    rumen.chmod(0o755)
    plugin = json.loads(
        (Path(__file__).parents[2] / "deploy/claude-code/plugin/hooks/hooks.json").read_text()
    )

    def heard(hooks):
        (ran := tmp_path / "rumen.ran").unlink(missing_ok=True)
        shell = ["/bin/sh", "-c", hooks["Stop"][0]["hooks"][0]["command"]]
        env = os.environ | {"PATH": f"{tmp_path}:/usr/bin:/bin"}
        said = subprocess.check_output(shell, input=json.dumps(Session(shop).event("Stop")).encode(), env=env)
        return ran.exists(), LINE.encode() in said

    wirings = plugin["hooks"], claude_code.edits(Launcher((str(rumen),)))[0].hooks
    matchers = [
        {name: [one.get("matcher") for one in entries] for name, entries in hooks.items()}
        for hooks in wirings
    ]
    assert matchers[0] == matchers[1]
    rule = enforce({"before_finish": True})
    assert list(map(heard, wirings)) == [(True, True)] * 2
    cli("rules", "reject", rule)
    assert list(map(heard, wirings)) == [(False, False)] * 2


def test_enforcing_says_which_agent_is_not_wired_for_it(shop, machine, tmp_path, monkeypatch):
    monkeypatch.setattr("shutil.which", lambda name, **_: None)
    (settings := tmp_path / "home/.claude/settings.json").parent.mkdir(parents=True)
    old = {"hooks": [{"type": "command", "command": "rumen hook --agent claude || true"}]}
    settings.write_text(json.dumps({"hooks": {"PostToolUse": [old]}}))
    rule = enforce(LINT)
    assert "cannot stop Claude Code yet" in " ".join(cli("rules", "accept", rule).out.split())
    assert cli("setup", "--yes", "--source", machine.source).code == 0
    assert "cannot stop" not in cli("rules", "accept", rule).out
