"""At a terminal, `rumen setup` leads on to `learn` and `review`. The agent is a stand-in."""

import json
import os
import shlex

import pexpect
import pytest

from tests.support.command_line import COMMAND
from tests.support.transcripts import Chat

LINE = "Add a line to CHANGELOG.md with every change."
# It cites every item of the digest, and keeps the prompt that it was sent.
_STAND_IN = """
import json, re, sys
open(sys.argv[1], "w").write(prompt := sys.stdin.read())
rule = {"line": sys.argv[2], "evidence": re.findall(r"(?m)^\\[(\\w+)\\]", prompt)}
print(json.dumps({"result": json.dumps({"rules": [rule]}), "is_error": False}))
"""


@pytest.fixture
def set_up(make_db, tmp_path):
    """Starts it for a user with two projects. The stand-in's prompt appears as the file `sent`."""
    for project, sessions in (("shop", 4), ("diary", 3)):
        for day in range(sessions):
            chat = Chat(tmp_path / project, days=2 + day).user(f"Work on part {day} of the {project}.")
            chat.ran("make").user("you forgot the changelog").write(tmp_path / ".claude/projects")
    agent = shlex.join([COMMAND[0], "-c", _STAND_IN, str(tmp_path / "sent"), LINE])
    (program := tmp_path / "bin/claude").parent.mkdir()
    program.write_text(f"#!/bin/sh\nexec {agent}\n")
    program.chmod(0o755)
    db = make_db("empty")
    own = {name: str(tmp_path / name) for name in ("XDG_CONFIG_HOME", "XDG_DATA_HOME", "XDG_CACHE_HOME")}
    own |= {"HOME": str(tmp_path), "PATH": str(program.parent), "RUMEN_DATABASE_URL": db.url, "TERM": "xterm"}

    def start(*flags):
        arguments, env = [*COMMAND[1:], "setup", *flags], os.environ | own
        return pexpect.spawn(COMMAND[0], arguments, env=env, cwd=tmp_path, encoding="utf-8", timeout=120)

    start.db = db
    return start


def _answer(terminal, *pairs):
    """Return all that follows the last answer."""
    terminal.delaybeforesend = None
    for question, keys in pairs:
        terminal.expect_exact(question)
        terminal.send(keys)
    terminal.expect(pexpect.EOF)
    assert terminal.wait() == 0, terminal.before
    return terminal.before


def test_a_newcomer_has_a_rule_within_the_one_command(set_up, tmp_path):
    picking = [("Go ahead?", "y\n"), ("1  shop, 4 sessions", "7\n1\n")]
    end = _answer(set_up(), *picking, ("Send it through Claude Code?", "y\n"), ("quit", "a"))

    assert "1 accepted" in end
    assert (
        set_up.db.value("SELECT rule ->> 'line' FROM rumen_questions WHERE rule ->> 'state' = 'accepted'")
        == LINE
    )
    sent = (tmp_path / "sent").read_text()
    assert ("of the shop" in sent, "of the diary" in sent) == (True, False)


def test_picking_a_project_is_no_consent_to_send_it(set_up, tmp_path):
    end = _answer(
        set_up("--learn", "claude"), ("Go ahead?", "y\n"), ("Which project?", "2\n"), ("Send it", "\n")
    )
    assert ("Nothing was sent." in end, "No proposals to review in diary" in end) == (True, True)
    assert not (tmp_path / "sent").exists()


def test_nothing_is_offered_under_yes_or_json(set_up):
    assert "Which project?" not in _answer(set_up("--yes"))
    assert json.loads(_answer(set_up("--json"), ("Go ahead?", "y\n")).splitlines()[-1])["ok"]
