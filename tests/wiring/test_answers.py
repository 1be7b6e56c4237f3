"""What the hook says, and when it says nothing."""

import os
import shutil

import pytest

from rumen.ledger.access import open_ledger
from rumen.ledger.stored_insights import judge
from rumen.privacy.own_text import BRIEF_CLOSE, clean
from rumen.wiring.table_writer import update_hook_table
from tests.wiring.support import PYTHON, TIMEOUT, Trouble, failure, start, told


def _checkout(folder, remote=None):
    (folder / ".git").mkdir(parents=True)
    (folder / ".git/HEAD").write_text("ref: refs/heads/main\n")
    (folder / ".git/config").write_text(f'[remote "origin"]\n\turl = {remote}\n' if remote else "")
    return folder


def _judge(machine, verdict):
    """As in a shell that has neither the run's sources nor its privacy settings."""
    with open_ledger(machine.db.settings()) as ledger:
        judge(ledger, machine.snag(), verdict, None)
        update_hook_table(ledger, machine.db.settings())


def test_a_failure_gets_its_count_and_remedy_once_a_session(taught):
    words = told(failure(session="one"))

    assert "3 earlier sessions in shop" in words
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


def test_only_an_observed_remedy_that_is_harmless_is_told(machine):
    refused = Trouble("npm install -g serve", "Error: EACCES: permission denied", "sudo npm install -g serve")
    machine.meet(TIMEOUT._replace(remedy=""))
    machine.meet(refused)
    machine.meet(PYTHON, sessions=2)
    machine.run()

    assert told(failure(TIMEOUT)) == ""
    assert told(failure(refused)) == ""
    assert "2 earlier sessions" in told(failure(PYTHON))
    assert "sudo" not in told(start())


def test_a_verdict_takes_effect_at_once_and_leaves_the_rest(machine):
    machine.meet(TIMEOUT)
    machine.meet(PYTHON, sessions=2)
    machine.run()
    before = told(failure(TIMEOUT)), told(failure(PYTHON))
    assert all(before)

    _judge(machine, "dismissed")
    assert (told(failure(TIMEOUT)), told(failure(PYTHON))) == ("", before[1])
    machine.run()
    assert told(failure(TIMEOUT)) == ""
    _judge(machine, "open")
    assert (told(failure(TIMEOUT)), told(failure(PYTHON))) == before


def test_the_commands_that_judge_update_the_table(taught):
    assert taught.db.cli("insights", "dismiss", taught.snag()).code == 0
    assert told(failure()) == ""


def test_a_withdrawn_transcript_leaves_the_table(machine):
    files = machine.meet(TIMEOUT)
    machine.meet(PYTHON)
    machine.run()
    for file in files:
        file.unlink()
    machine.run()

    assert told(failure(TIMEOUT)) == ""
    assert b"gtimeout" not in machine.table.read_bytes()


def test_a_projects_own_remedy_comes_first_and_a_local_one_stays_at_home(machine):
    script = Trouble("make docs", "make: sphinx-build: command not found", "cd /code/shop/docs && make docs")
    machine.meet(PYTHON, "/code/shop", 4)
    machine.meet(PYTHON._replace(remedy="uv run python -m http.server"), "/code/blog", 2)
    machine.meet(script, "/code/shop")
    machine.run()

    assert "uv run python" in told(failure(PYTHON, "/code/blog"))
    assert PYTHON.remedy in told(failure(PYTHON, "/code/shop"))
    assert "`python3 -m …`" in told(failure(PYTHON, "/code/new"))
    assert "`cd docs && …`" in told(failure(script, "/code/shop"))
    assert told(failure(script, "/code/blog")) == ""


def test_what_is_told_names_nothing_of_another_project(machine):
    theirs = Trouble("python vault.py", "/code/bank/sh: python: command not found", "python3 vault.py")
    machine.meet(theirs, "/code/bank")
    machine.meet(PYTHON, "/code/shop", 2)
    machine.run()

    for folder in ("/code/shop", "/code/new"):
        words = told(failure(PYTHON, folder))
        assert "python3" in words
        assert "bank" not in words
        assert "vault" not in words


def test_no_remedy_crosses_an_isolated_projects_border(machine):
    machine.meet(TIMEOUT, "/clients/acme/api")
    machine.meet(PYTHON, "/code/shop")
    machine.run(isolate_projects=("Acme",), exclude_projects=("diary",))
    machine.db.cli("refresh")  # in a shell that has neither setting

    assert TIMEOUT.remedy in told(failure(TIMEOUT, "/clients/acme/api/src"))
    assert "python3" in told(failure(PYTHON, "/code/blog"))
    assert told(failure(TIMEOUT, "/code/shop")) == ""
    for folder in ("/clients/acme/api", "/clients/acme/new", "/clients/acme/shop", "/code/Diary/notes"):
        assert told(failure(PYTHON, folder)) == ""
        assert "python3" not in told(start(folder))


@pytest.mark.parametrize(
    "name", ["RUMEN_ISOLATE_PROJECTS", "RUMEN_EXCLUDE_PROJECTS", "RUMEN_EXCLUDE_PROJECT"]
)
def test_a_new_privacy_setting_silences_an_older_table(taught, monkeypatch, name):
    assert told(failure(folder="/code/blog"))
    monkeypatch.setenv(name, "shop")
    assert told(failure(folder="/code/blog")) == ""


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
    assert machine.db.cli("rules", "accept", machine.db.questions()[0]["id"]).code == 0

    words = told(start(shop))
    assert TIMEOUT.remedy in words
    assert [told(start(folder)) for folder in (shop / "src", worktree, clone)] == [words] * 3
    assert told(start(namesake)) == told(start(tmp_path)) == ""

    assert machine.db.cli("rules", "--output", shop / "CLAUDE.md").code == 0
    assert told(start(shop)) == ""


def test_the_table_is_private_and_scrubbed(machine):
    key = "ghp_" + "aB3" * 12
    machine.meet(
        Trouble(f"timeout 9 deploy --token {key}", TIMEOUT.error, f"gtimeout 9 deploy --token {key}")
    )
    machine.run()

    assert "gtimeout 9 deploy" in told(failure())
    assert key.encode() not in machine.table.read_bytes()
    assert machine.table.stat().st_mode & 0o777 == 0o600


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
    taught.table.unlink()  # they go when the table is made, which a run does at least once a day
    taught.run()
    assert (old.exists(), told(failure(session="new"))) == (False, "")


def test_a_folder_is_given_without_what_another_session_did_there(machine):
    error = "Error: No configuration files in this directory"
    machine.meet(Trouble("tofu destroy -auto-approve", error, "cd infra && tofu destroy -auto-approve"))
    machine.run()

    words = told(failure(Trouble("tofu plan", error, "")))
    assert ("`cd infra && …`" in words, "destroy" in words) == (True, False)
