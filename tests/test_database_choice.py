"""The order in which a flag, the variables, the settings file and the local ledger count."""

import pytest

from rumen.cli.invocation import Invocation
from rumen.database_choice import LOCAL, choose_database
from rumen.variables import Variables
from rumen.wiring.edits import SettingsLines
from tests.support.command_line import cli
from tests.support.servers import free_port
from tests.support.transcripts import Chat


@pytest.mark.parametrize(
    ("shell", "in_file", "has_local", "for_commands", "for_agents"),
    [
        ({}, "", False, None, None),
        ({}, "", True, LOCAL, LOCAL),
        ({"DATABASE_URL": "app"}, "", False, "app", "app"),
        ({"DATABASE_URL": "app"}, "", True, LOCAL, LOCAL),
        ({"SUPABASE_DB_URL": "mnestra"}, "", True, "mnestra", "mnestra"),
        ({"DATABASE_URL": "app"}, "file", True, "app", "file"),
        ({"DATABASE_URL": "app", "RUMEN_DATABASE_URL": "own"}, "file", True, "own", "own"),
    ],
)
def test_the_order(tmp_path, monkeypatch, shell, in_file, has_local, for_commands, for_agents):
    for name, value in shell.items():
        monkeypatch.setenv(name, value)
    (file := tmp_path / "rumen.env").write_text(f"DATABASE_URL={in_file}")

    def choose(*flag, **who):
        return choose_database(
            Variables(str(file)), *flag, has_local=has_local, is_rumens="mnestra".__eq__, **who
        )

    assert (choose(), choose(for_agents=True), choose("flag")) == (for_commands, for_agents, "flag")


def test_beside_the_local_ledger_only_a_database_of_mnestra_or_rumen_counts(make_db, tmp_path, monkeypatch):
    application = make_db("empty", migrated=False).url
    refused = cli("rules", env={"DATABASE_URL": application})
    assert (refused.code, "migrate" in refused.err, "an application's" in refused.err) == (3, False, True)

    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path))
    (tmp_path / "rumen").mkdir()
    (tmp_path / "rumen/local.chosen").touch()
    down = f"postgres://127.0.0.1:{free_port()}/shop"
    for url in (application, down, "sqlite:///shop.db", mnestra := make_db(migrated=False).url):
        monkeypatch.setenv("DATABASE_URL", url)
        assert Invocation(None, None).is_local_by_default() == (url != mnestra)


def test_a_history_that_set_up_found_may_go_missing_and_one_that_the_user_names_may_not(db, tmp_path):
    Chat(tmp_path / "shop").user("Count the crates.").write(tmp_path / "claude/projects")
    line = SettingsLines(tmp_path / "rumen.env", {"RUMEN_SOURCES": "claude-code,codex"})
    line.path.write_text(line.added(""))
    env = {"RUMEN_ENV_FILE": line.path, "CLAUDE_CONFIG_DIR": tmp_path / "claude"}
    assert "crates" in db.cli("digest", "--all-projects", env=env).out
    assert db.cli("digest", "--all-projects", env=env | line.values).code == 3
    line.path.write_text("RUMEN_SOURCES=claude-code,codex")
    assert db.cli("digest", "--all-projects", env=env).code == 3
