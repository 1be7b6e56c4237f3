"""Once the user corrects or deletes a written line, no agent gets the old words."""

import re

import pytest

from rumen.ledger import stored_rules
from rumen.ledger.access import open_ledger
from tests.support.command_line import cli
from tests.support.transcripts import git, repository
from tests.wiring.support import PYTHON, failure, start, told

LINE = "Run `mise install` before you *start* the server."


@pytest.fixture
def shop(machine, tmp_path):
    machine.meet(PYTHON, shop := repository(tmp_path / "shop"))
    machine.run()
    cli("rules", "accept", rule()["id"], "--line", LINE)
    return shop


def rule():
    (only,) = cli("rules", "--json", "--state", "all", "--all-projects").json["rules"]
    return only


def write(shop, name, change):
    assert cli("rules", "--output", name, cwd=shop).code == 0
    (shop / name).write_text(change((shop / name).read_text()))


def heard(folder):
    return told(start(folder)) + told(failure(PYTHON, folder))


EDITS = {
    "corrected": ("CLAUDE.md", lambda text: text.replace("mise install", "uv sync")),
    "continued": ("AGENTS.md", lambda text: text.replace(LINE, f"{LINE} Never in CI.")),
    "deleted": ("NOTES.md", lambda text: text.replace(f"- {LINE}\n", "")),
    "commented out": ("GEMINI.md", lambda text: text.replace(f"- {LINE}", f"<!--\n- {LINE}\n- -->")),
    "emptied": (".claude/rules/a.md", lambda text: re.sub(r"(?s)\n- .*(?=\n<!-- End)", "", text)),
}


@pytest.mark.parametrize(("name", "change"), EDITS.values(), ids=EDITS)
def test_an_edited_line_ends_its_rule_until_it_is_accepted_again(machine, shop, tmp_path, name, change):
    git(shop, "worktree", "add", tmp_path / "fix")
    write(shop, name, change)
    assert heard(shop) + heard(tmp_path / "fix") == ""
    machine.run()
    edited = (shop / name).rename(tmp_path / "away")
    assert (heard(shop), rule()["state"]) == ("", "rejected")
    edited.rename(shop / name)
    cli("rules", "accept", rule()["id"])
    machine.run()
    assert LINE in told(failure(PYTHON, shop))


def test_no_command_passes_the_old_words_on(shop):
    write(shop, *EDITS["corrected"])
    printed = cli("rules", cwd=shop)
    assert (printed.out, "rules edit" in printed.err) == ("", True)
    cli("rules", "--output", "GEMINI.md", cwd=shop)
    assert not (shop / "GEMINI.md").exists()


def test_a_formatter_a_move_and_another_branch_lose_nothing(machine, shop):
    write(shop, "CLAUDE.md", str)
    text = (shop / "CLAUDE.md").read_text()
    for changed in (
        text.replace("- Run", "\n* Run").replace("*start*", "\n  _start_").replace("\n", "\r\n"),
        f"{LINE}\n\n{text.replace(LINE, 'Be brief.')}",
        re.sub(r"Receipts: \w+", "Receipts: 0123456789", text).replace(LINE, "A teammate's line."),
        "# Shop\n",
    ):
        (shop / "CLAUDE.md").write_text(changed)
        assert rule()["accepted"]
        assert LINE in told(failure(PYTHON, shop))


def test_a_branch_that_is_only_checked_out_ends_no_rule_until_it_is_merged(shop, tmp_path):
    git(shop, "switch", "-c", "ours")
    write(shop, "CLAUDE.md", str)
    git(shop, "add", ".")
    git(shop, "commit", "-m", "Add the rules")
    git(shop, "switch", "-c", "theirs")
    (shop / "CLAUDE.md").write_text((shop / "CLAUDE.md").read_text().replace(LINE, "Be brief."))
    git(shop, "commit", "-am", "Shorten")
    git(shop, "switch", "ours")
    git(shop, "worktree", "add", "-b", "review", review := tmp_path / "review", "theirs")
    assert cli("rules", "--json", cwd=review).json["rules"][0]["accepted"]
    git(shop, "switch", "theirs")
    assert (rule()["accepted"], heard(shop)) == (True, "")
    git(shop, "switch", "ours")
    assert LINE in heard(shop)
    git(shop, "merge", "theirs")
    assert not rule()["accepted"]


def test_a_shared_rule_ends_only_where_it_was_edited_and_an_exclusion_takes_no_project(
    machine, shop, tmp_path
):
    machine.meet(PYTHON, blog := repository(tmp_path / "blog"), sessions=1)
    machine.run()
    with open_ledger(machine.db.settings()) as ledger:
        stored_rules.move_rules(ledger, {"shop": ["shop", "blog"]})
    assert cli("rules", "accept", rule()["id"], env={"RUMEN_EXCLUDE_PROJECTS": "blog"}).code == 0
    write(shop, *EDITS["deleted"])
    machine.run()
    assert (heard(shop), LINE in heard(blog)) == ("", True)


def test_the_hook_gives_no_home_folder_that_an_earlier_release_accepted(machine, shop):
    machine.db.execute("""UPDATE rumen_questions SET rule = rule || '{"line": "Run /Users/ann/bin/up."}'""")
    cli("refresh")
    assert heard(shop) == ""
    assert "rules edit" in cli("rules", "export").err


@pytest.mark.parametrize(
    ("sizes", "is_missed"),
    [
        ({"AGENTS.md": 30}, False),
        ({"AGENTS.md": 36}, True),
        ({"AGENTS.md": 20, "web/AGENTS.md": 20}, True),
        ({"AGENTS.md": 1, "AGENTS.override.md": 1}, True),
    ],
)
def test_the_user_hears_of_what_codex_does_not_read(shop, sizes, is_missed):
    for name, thousands in sizes.items():
        (shop / name).parent.mkdir(exist_ok=True)
        (shop / name).write_text("- Be tidy.\n" * (thousands * 1000 // 11))
    assert ("Codex" in cli("rules", "--output", "AGENTS.md", cwd=shop).out) == is_missed
