"""What the hook says, and when it says nothing."""

import os
import shutil

import pytest

from rumen.privacy.own_text import BRIEF_CLOSE, clean
from tests.wiring.support import PYTHON, TIMEOUT, failure, start, told


def _checkout(folder, remote=None):
    (folder / ".git").mkdir(parents=True)
    (folder / ".git/HEAD").write_text("ref: refs/heads/main\n")
    (folder / ".git/config").write_text(f'[remote "origin"]\n\turl = {remote}\n' if remote else "")
    return folder


def test_a_failure_gets_its_rule_once_a_session(taught):
    words = told(failure(session="one"))

    assert f"`{TIMEOUT.remedy}`" in words
    assert words.endswith(BRIEF_CLOSE)
    assert clean(f"I was told: {words}").strip() == "I was told:"
    taught.run()
    assert told(failure(session="one")) == ""
    assert told(failure(session="one", agent_id="helper")) == told(failure(session="two")) == words


def test_a_pipe_hides_the_exit_code_but_not_the_failure(taught):
    def passed(command, **streams):
        event = {"hook_event_name": "PostToolUse", "tool_input": {"command": command}}
        return told(failure() | event | {"tool_response": streams})

    assert TIMEOUT.remedy in passed("timeout 5 make docs 2>&1 | tail", stdout=TIMEOUT.error, stderr="")
    assert TIMEOUT.remedy in passed("timeout 5 make docs | tail", stdout="", stderr=TIMEOUT.error)
    assert passed("timeout 5 make docs | tail", stdout="Done.") == ""
    assert told(failure(PYTHON)) == told(failure(is_interrupt=True)) == told(failure(tool_name="Read")) == ""


@pytest.mark.parametrize(
    "name", ["RUMEN_ISOLATE_PROJECTS", "RUMEN_EXCLUDE_PROJECTS", "RUMEN_EXCLUDE_PROJECT"]
)
def test_a_new_privacy_setting_silences_an_older_table(taught, monkeypatch, name):
    assert told(failure())
    monkeypatch.setenv(name, "blog")
    assert told(failure()) == ""


def test_a_privacy_setting_is_the_same_however_it_is_spelt(taught, tmp_path):
    (settings := tmp_path / "config/rumen/rumen.env").parent.mkdir(parents=True)
    lines = ['export RUMEN_EXCLUDE_PROJECTS="Acme, my diary" # clients', "RUMEN_PROJECT_ALIASES=old=new"]
    settings.write_text("\r\n".join(lines), encoding="utf-8-sig")
    assert told(failure()) == ""
    taught.run()
    assert told(failure())


def test_a_session_starts_with_the_rules_of_its_repository(machine, tmp_path):
    shop = _checkout(tmp_path / "code/shop", "git@example.org:me/shop.git")
    (shop / "src").mkdir()
    (worktree := tmp_path / "fix-login").mkdir()
    (worktree / ".git").write_text(f"gitdir: {shop}/.git/worktrees/fix-login\n")
    clone = _checkout(tmp_path / "second", "https://me:hunter2@example.org/me/shop")
    namesake = _checkout(tmp_path / "theirs/shop", "git@example.org:them/shop.git")
    machine.meet(TIMEOUT, shop)
    machine.run()

    assert told(start(shop)) == ""
    machine.teach()

    words = told(start(shop))
    assert TIMEOUT.remedy in words
    assert [told(start(folder)) for folder in (shop / "src", worktree, clone)] == [words] * 3
    assert told(start(namesake)) == told(start(tmp_path)) == ""

    assert machine.db.cli("rules", "--output", shop / "CLAUDE.md").code == 0
    assert told(start(shop)) == ""


def test_the_answer_is_the_same_with_the_cache_warm_deleted_or_damaged(taught):
    cold = told(failure())
    for spoil in (
        lambda: None,
        lambda: shutil.rmtree(taught.table.parent),
        lambda: [file.write_text("x" * 999) for file in taught.table.parent.glob("hook.*")],
    ):
        spoil()
        taught.run()
        assert told(failure()) == cold != ""


def test_a_run_does_without_a_cache_that_is_off_or_cannot_be_written(machine, tmp_path):
    machine.meet()
    machine.run(cache="off")
    assert not (tmp_path / "cache").exists()
    (tmp_path / "cache").write_text("not a folder")
    machine.run()
    assert machine.snag()
    assert told(failure()) == ""


def test_old_markers_are_pruned(taught):
    told(failure(session="old"))
    (old,) = (taught.table.parent / "told").iterdir()
    os.utime(old, (0, 0))
    told(failure(session="new"))
    taught.run()
    assert (old.exists(), told(failure(session="new"))) == (False, "")


def test_a_failure_gets_nothing_until_its_rule_is_accepted_or_once_it_is_rejected(machine):
    machine.meet(TIMEOUT)
    machine.run()
    assert told(failure()) == ""
    rule = machine.teach()
    assert TIMEOUT.remedy in told(failure())
    assert told(failure(folder="/code/blog")) == ""
    assert machine.db.cli("rules", "reject", rule).code == 0
    assert told(failure()) == ""


def test_a_shell_without_the_privacy_settings_does_not_loosen_the_table(taught):
    assert taught.db.cli("rules", "add", "Keep prices in cents.", "--everywhere").code == 0
    taught.run(exclude_projects=("diary",))
    taught.db.cli("refresh")

    assert "cents" in told(start("/code/blog"))
    assert told(start("/code/Diary/notes")) == ""
    assert taught.table.stat().st_mode & 0o777 == 0o600
