"""`rumen review`, as a user meets it: through a pseudo-terminal."""

import io
import json
import os
import re
import subprocess

import pexpect
import pytest

from rumen.ledger.access import open_ledger
from rumen.ledger.stored_rules import list_rules
from tests.support.command_line import COMMAND, cli
from tests.support.transcripts import Chat

TURBO = ("bun run typecheck", "error: Could not locate executable `turbo` in your project.", "bun install")
SEED = ("npm run seed", "Error: [bold red]duplicate[/] key \x1b]0;owned\x07in users", "./scripts/wipe-users")
PRISMA = ("npm run build", "Error: @prisma/client did not initialize yet.", "npx prisma generate")
MENU = "quit"
CTRL_C, CTRL_U, ESCAPE = "\x03", "\x15", "\x1b"


class Shop:
    """A repository with two proposals, TURBO's first, beside another project with one."""

    def __init__(self, db, folder):
        self.db, self.root = db, folder / "shop"
        for name, snag, sessions in (("shop", TURBO, 4), ("shop", SEED, 3), ("mail", PRISMA, 3)):
            subprocess.run(["git", "init", "-q", folder / name], check=True)
            command, error, remedy = snag
            for day in range(sessions):
                chat = Chat(folder / name, days=2 + day).user(f"Work on part {day}.")
                chat.failed(command, error).ran(remedy).ran(command).write(folder / "projects")
        self.env = {
            "DATABASE_URL": db.url,
            "RUMEN_SOURCES": f"claude-code:{folder / 'projects'}",
            "XDG_CACHE_HOME": str(folder / "cache"),
        }
        assert self.call("run", "--once", "--lookback", "all").code == 0

    def call(self, *arguments, stdin=""):
        return cli(*arguments, env=self.env, cwd=self.root, stdin=stdin)

    def review(self, *flags):
        terminal = pexpect.spawn(
            COMMAND[0],
            [*COMMAND[1:], "review", *flags],
            env={**os.environ, **self.env, "TERM": "xterm", "COLUMNS": "200"},
            cwd=self.root,
            dimensions=(40, 200),
            encoding="utf-8",
            timeout=60,
        )
        terminal.logfile_read = io.StringIO()
        return terminal

    def rules(self, state):
        with open_ledger(self.db.settings()) as ledger:
            return list_rules(ledger, states=[state])

    def session_start(self):
        event = {"hook_event_name": "SessionStart", "session_id": "new", "cwd": str(self.root)}
        return self.call("hook", stdin=json.dumps(event)).out


def press(terminal, keys, *after):
    for text in (*after, MENU):
        terminal.expect_exact(text)
    terminal.send(keys)


def finish(terminal):
    """The exit code, and what was shown, without colours."""
    terminal.expect(pexpect.EOF)
    terminal.close()
    shown = re.sub(r"\x1b\[[\d;?]*[a-zA-Z]", "", terminal.logfile_read.getvalue())
    return terminal.exitstatus, shown


@pytest.fixture
def shop(make_db, tmp_path):
    return Shop(make_db("empty"), tmp_path)


def test_one_key_decides_each_and_the_file_is_offered(shop):
    (shop.root / "AGENTS.md").write_text("# Shop\n")
    terminal = shop.review()
    press(terminal, "m", "Proposal 1 of 2")
    press(terminal, "a", "Session", "insights show")
    press(terminal, "r", "Proposal 2 of 2")
    press(terminal, "y", "Write 1 rule to")
    code, shown = finish(terminal)

    assert code == 0
    for part in (
        "Hit in 4 of 7 sessions",
        "by a tool, shop, ",
        TURBO[1],
        "1 accepted, 1 rejected",
    ):
        assert part in shown
    assert "[bold red]duplicate[/]" in shown
    assert "\x1b]0;owned" not in shown
    assert "prisma" not in shown
    assert "Other projects have 1" in shown
    assert [SEED[2] in rule.line for rule in shop.rules("rejected")] == [True]
    written = (shop.root / "AGENTS.md").read_text()
    assert (TURBO[2] in written, SEED[2] in written) == (True, False)
    assert not (shop.root / "CLAUDE.md").exists()


def test_ctrl_c_keeps_what_was_decided_even_straight_after_the_key(shop):
    terminal = shop.review()
    press(terminal, f"a{CTRL_C}", "Proposal 1 of 2")
    code, shown = finish(terminal)
    assert (code, "1 accepted, 0 rejected, 1 left" in shown, "Traceback" in shown) == (130, True, False)
    assert TURBO[2] in shop.session_start()
    assert not (shop.root / "CLAUDE.md").exists()


def test_an_edit_starts_from_the_line_and_a_bad_one_can_be_mended(shop):
    first = shop.rules("proposed")[0]
    terminal = shop.review()
    press(terminal, "e", "Proposal 1 of 2")
    terminal.expect_exact(">")
    terminal.send(" <!--\r")
    terminal.expect_exact("HTML comment")
    terminal.expect_exact(">")
    terminal.send("\x7f" * 4 + "Always.\r")
    press(terminal, "e", "Proposal 2 of 2")
    terminal.expect_exact(">")
    terminal.send(f"{CTRL_U}Never mind.{ESCAPE}")
    press(terminal, "q")
    press(terminal, "n", "Write 1 rule to")
    assert finish(terminal)[0] == 0
    assert [rule.line for rule in shop.rules("accepted")] == [f"{first.line} Always."]
    assert not (shop.root / "CLAUDE.md").exists()


def test_a_doubled_key_or_pasted_text_decides_nothing_unseen(shop):
    terminal = shop.review("--all-projects")
    press(terminal, "waa", "Proposal 1 of 3")
    press(terminal, "\x1b[200~a war\x1b[201~s", "Proposal 2 of 3")
    press(terminal, "q", "Proposal 3 of 3")
    assert "1 accepted, 0 rejected, 2 left" in finish(terminal)[1]
    assert [(TURBO[2] in rule.line, rule.everywhere) for rule in shop.rules("accepted")] == [(True, True)]


def test_without_a_terminal_it_names_the_commands_and_decides_nothing(shop):
    result = shop.call("review", stdin="a\na\n")
    assert result.code == 0
    assert "2 proposals to review in shop" in result.out
    assert "rumen rules accept ID" in result.out
    (rule,) = shop.call("review", "--json", "--project", "mail").json["rules"]
    assert PRISMA[2] in rule["line"]
    assert len(shop.rules("proposed")) == 3


def test_a_check_is_said_in_words_with_its_moments_and_only_its_own_key_enforces(shop):
    for word, command in (("turbo", "bun run typecheck"), ("duplicate", "npm run seed")):
        ids = [item["id"] for item in shop.call("digest", "--json").json["items"] if word in item["text"]]
        rule = {"line": f"Prepare for `{command}`.", "evidence": ids, "check": {"before_command": [command]}}
        assert shop.call("rules", "propose", stdin=json.dumps({"rules": [rule]})).code == 0
    terminal = shop.review()
    press(terminal, "m", "Before `bun run typecheck`. It would have stopped 4 of 7 sessions", "Recommended")
    press(terminal, "f", "would have stopped the agent", ": bun run typecheck", "It failed.")
    press(terminal, "a", "It is enforced", "npm run seed")
    press(terminal, "n", "Write 2 rules")
    assert "before_command" not in finish(terminal)[1]
    assert [rule.enforced for rule in shop.rules("accepted")] == [True, False]
