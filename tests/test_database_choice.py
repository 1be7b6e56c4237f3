"""The order in which a flag, the variables, the settings file and the local ledger count."""

import pytest

from rumen.database_choice import LOCAL, choose_database
from rumen.variables import Variables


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
