"""`rumen learn` and RUMEN_LEARN, against stand-ins. `make test-agents` tries the real agents."""

import json
import os
import re
import shlex
import sys

import pexpect
import pytest

from tests.rules.support import LINE
from tests.support.command_line import COMMAND, cli
from tests.support.servers import endpoint

_STAND_IN = """
import json, os, sys, time
from pathlib import Path
here = Path(__file__).parent
with (here / "calls").open("a") as calls:
    call = {"arguments": sys.argv[1:], "prompt": sys.stdin.read(), "folder": os.getcwd()}
    print(json.dumps(call), file=calls)
script = json.loads((here / "script").read_text())
time.sleep(script["sleep"])
print(json.dumps(script["says"]))
sys.exit(script["code"])
"""


class Claude:
    def __init__(self, sam):
        self.folder = sam.folder / "bin"
        self.folder.mkdir()
        (self.folder / "stand_in.py").write_text(_STAND_IN)
        # A line that starts with #! cannot name a program whose path has a space.
        program = shlex.join([sys.executable, str(self.folder / "stand_in.py")])
        (self.folder / "claude").write_text(f'#!/bin/sh\nexec {program} "$@"\n')
        (self.folder / "claude").chmod(0o755)
        (self.folder / "calls").touch()
        self.answer = json.dumps({"rules": ["junk", {"line": LINE, "evidence": sam.ids("changelog")}]})
        self.will_say(self.answer)
        sam.env["PATH"] = str(self.folder)

    def will_say(self, text, code=0, sleep=0):
        says = {"result": text, "is_error": bool(code), "usage": {"input_tokens": 900, "output_tokens": 40}}
        (self.folder / "script").write_text(json.dumps({"says": says, "code": code, "sleep": sleep}))

    @property
    def calls(self):
        return [json.loads(line) for line in (self.folder / "calls").read_text().splitlines()]


@pytest.fixture
def claude(sam):
    return Claude(sam)


def test_one_call_with_no_tools_and_no_repository_gives_proposals(sam, claude):
    sam.says("see @~/.ssh/config and @/etc/hosts")
    result = sam.json("learn", "--with", "claude")
    assert ([rule["line"] for rule in result["proposed"]], len(result["refused"])) == ([LINE], 1)
    assert (result["spent"]["input_tokens"], result["spent"]["output_tokens"]) == (900, 40)
    (call,) = claude.calls
    assert call["arguments"][:3] == ["-p", "--tools", ""]
    assert ("you forgot the changelog" in call["prompt"], "@" in call["prompt"]) == (True, False)
    assert str(sam.shop) not in call["folder"]


def test_outside_a_known_project_nothing_is_sent_without_a_scope(sam, claude):
    for command in (["digest"], ["learn", "--with", "claude"], ["rules", "propose"]):
        refused = cli(*command, env=sam.env, cwd=sam.folder, stdin='{"rules": []}')
        assert (refused.code, "--all-projects" in refused.err, claude.calls) == (2, True, [])


def test_the_user_is_told_of_a_key_or_gateway_that_the_agent_gets(sam, claude):
    assert "own login" in sam.call("learn", "--with", "claude").err
    shell = {"ANTHROPIC_API_KEY": "sesame", "ANTHROPIC_BASE_URL": "http://sam:sesame@127.0.0.1:1"}
    told = sam.call("learn", "--with", "claude", **shell).err
    assert "ANTHROPIC_API_KEY, ANTHROPIC_BASE_URL (127.0.0.1)" in told
    assert ("own login" in told, "sesame" in told) == (False, False)
    for setting in ("RUMEN_LEARN", "RUMEN_LLM"):
        assert "ANTHROPIC_API_KEY" in sam.call("run", "--once", **{setting: "claude"}, **shell).err


def test_a_personal_file_goes_only_to_its_own_agent_and_an_imported_setting_to_none(sam, claude):
    files = {
        "shop/CLAUDE.md": "Feed the walrus.\n@.env.local\n@more.md",
        "shop/more.md": "Feed the tapir.",
        "shop/.env.local": "CUSTOMER=okapi",
        "shop/CLAUDE.local.md": "Feed the heron.",
        ".claude/CLAUDE.md": "Feed the marten.",
        ".codex/AGENTS.md": "Feed the gecko.",
    }
    for name, text in files.items():
        (sam.folder / name).parent.mkdir(exist_ok=True)
        (sam.folder / name).write_text(text)
    (sam.folder / "bin/codex").symlink_to("claude")

    def sent_to(agent):
        sam.call("learn", "--with", agent, HOME=sam.folder)
        return set(re.findall("walrus|tapir|okapi|heron|marten|gecko", claude.calls[-1]["prompt"]))

    assert sent_to("claude") == {"walrus", "tapir", "heron", "marten"}
    assert sent_to("codex") == {"walrus", "tapir"}


def test_nothing_is_sent_unasked(sam, claude):
    assert sam.call("learn", stdin="y\n").code == 2
    sam.run(RUMEN_LLM="off")
    for answer, calls in (("", 0), ("y", 1)):
        terminal = pexpect.spawn(
            COMMAND[0],
            [*COMMAND[1:], "learn"],
            env=os.environ | sam.env,
            cwd=sam.shop,
            encoding="utf-8",
            timeout=60,
        )
        terminal.expect_exact("from 3 sessions in shop")
        terminal.expect_exact("Send it through Claude Code?")
        terminal.sendline(answer)
        terminal.expect(pexpect.EOF)
        assert len(claude.calls) == calls


@pytest.mark.parametrize(
    ("behaviour", "message"),
    [
        ({"text": "Not logged in · Please run /login", "code": 1}, "is not logged in"),
        ({"text": "You've hit your limit · resets 3pm", "code": 1}, "is out of quota"),
        ({"text": "I would rather not."}, "did not answer with rules"),
        ({"text": "{}", "sleep": 600}, "gave no answer within"),
    ],
)
def test_an_agent_that_fails_gets_a_clear_message_and_changes_nothing(sam, claude, behaviour, message):
    claude.will_say(**behaviour)
    before = sam.db.ledger_text()
    result = sam.call(
        "learn", "--with", "claude", RUMEN_LEARN_TIMEOUT_MS="300" if "sleep" in behaviour else "60000"
    )
    assert (result.code != 0, message in result.err, sam.db.ledger_text()) == (True, True, before)


def test_a_missing_agent_is_named_with_those_that_are_there(sam, claude):
    result = sam.call("learn", "--with", "codex")
    assert (result.code, "Codex is not installed" in result.err, "These are: claude" in result.err) == (
        3,
        True,
        True,
    )


def test_a_local_model_can_learn_and_two_providers_are_never_guessed_between(sam, claude):
    with endpoint() as server:
        server.reply = {"choices": [{"message": {"content": claude.answer}, "finish_reason": "stop"}]}
        local = {"OPENAI_BASE_URL": server.url, "RUMEN_LEARN_MODEL": "llama"}
        both = {"ANTHROPIC_API_KEY": "made-up", "ANTHROPIC_BASE_URL": server.url}
        assert sam.call("learn", "--with", "api", **local, **both).code == 2
        assert sam.json("learn", "--with", "api", **local)["proposed"]
        ((_, request),) = server.requests
        assert (request["model"], "tools" in request) == ("llama", False)
        server.status = 429
        assert "quota" in sam.call("learn", "--with", "api", **local).err


def test_a_run_learns_only_under_its_setting_within_the_caps_and_when_enough_is_new(sam, claude):
    assert "cap of 1000 tokens" in str(
        sam.run(RUMEN_LEARN="claude", RUMEN_MAX_LLM_TOKENS_PER_DAY="1000")["notes"]
    )
    assert claude.calls == []
    assert sam.run(RUMEN_LEARN="claude")["rules_proposed"] == 1
    assert sam.db.value("SELECT sum(llm_tokens) FROM rumen_jobs") == 940
    sam.db.execute("UPDATE rumen_jobs SET started_at = started_at - interval '3 days'")
    for number, calls in ((9, 1), (1, 2)):
        sam.says(*["Thanks."] * number, days=1)
        sam.run(RUMEN_LEARN="claude")
        assert len(claude.calls) == calls


def test_a_failure_to_learn_is_a_warning_and_is_not_tried_again_at_once(sam, claude):
    claude.will_say("Not logged in", code=1)
    report = sam.run(RUMEN_LEARN="claude")
    assert (report["ok"], "not logged in" in sam.brief()) == (True, True)
    sam.run(RUMEN_LEARN="claude")
    assert len(claude.calls) == 1
