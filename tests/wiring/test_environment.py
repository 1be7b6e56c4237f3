"""A run that the hook starts gets what set-up recorded, and nothing of the project whose session ended."""

import json
import os
import sys
from pathlib import Path
from unittest import mock

import pytest

from rumen.wiring import background
from rumen.wiring.environment import record_file
from rumen.wiring.events import Event
from tests.support.command_line import cli, cli_process

CLIENTS = {
    "ANTHROPIC_BASE_URL": "http://127.0.0.1:1/client",
    "ANTHROPIC_AUTH_TOKEN": "made-up",
    "HTTPS_PROXY": "http://127.0.0.1:1",
    "NODE_OPTIONS": "--require ./hooks.js",
    "CLAUDE_CODE_USE_BEDROCK": "1",
}


@pytest.fixture
def set_up(machine, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / "data"))
    monkeypatch.setenv("PATH", "/opt/mine:/usr/bin:/bin")
    monkeypatch.setattr("shutil.which", lambda name, **_: None)
    machine.transcripts = tmp_path / ".claude/projects"
    machine.meet(sessions=1)

    def set_up(*flags, **shell):
        done = cli("setup", "--yes", *flags, env=shell)
        assert done.code == 0, done
        return done.err

    return set_up


def run_after(session, arguments=("--agent", "claude")):
    """The environment and the database of the run that this session's end starts."""
    with mock.patch.dict(os.environ, session), mock.patch.object(background, "start") as start:
        background.start_what_is_due({}, Event("end"), "claude", list(arguments), has_table=True)
        return dict(os.environ), start.call_args.args[1].url


def test_the_session_can_only_hide_more(set_up, machine):
    set_up(RUMEN_EXCLUDE_PROJECTS="diary")
    settings = {"RUMEN_LEARN": "claude", "RUMEN_DATABASE_URL": "postgres:///x", "PGSERVICE": "shop"}
    hiding = {"RUMEN_EXCLUDE_PROJECTS": "acme", "RUMEN_LLM": "off"}
    environment, url = run_after(
        CLIENTS | settings | hiding | {"PATH": "/bin", "CLAUDE_CONFIG_DIR": "/theirs"}
    )
    assert not environment.keys() & {*CLIENTS, *settings, "CLAUDE_CONFIG_DIR"}
    assert (environment["RUMEN_EXCLUDE_PROJECTS"], environment["RUMEN_LLM"]) == ("diary,acme", "off")
    assert (url, environment["PATH"].split(":")[0]) == (machine.db.url, "/opt/mine")


def test_a_key_is_used_as_the_user_was_told_and_for_that_profile_alone(set_up, tmp_path):
    told = set_up("--learn", "claude", ANTHROPIC_API_KEY="sesame", SHOP_API_KEY="the project's")
    assert ("ANTHROPIC_API_KEY" in told, "some get through" in told, "sesame" in told) == (True, True, False)
    assert Path(record_file()).stat().st_mode & 0o777 == 0o600
    set_up(**CLIENTS)
    (work := tmp_path / "work/projects").mkdir(parents=True)
    set_up(CLAUDE_CONFIG_DIR=work.parent)

    environment, _ = run_after(CLIENTS)
    assert environment.keys() & {*CLIENTS, "SHOP_API_KEY", "RUMEN_LEARN"} == set()
    assert environment["ANTHROPIC_API_KEY"] == "sesame"
    environment, _ = run_after({"CLAUDE_CONFIG_DIR": str(work.parent)})
    assert (environment["CLAUDE_CONFIG_DIR"], environment["RUMEN_LEARN"]) == (str(work.parent), "off")

    cli("setup", "--remove", "--yes")
    assert not Path(record_file()).exists()


def test_under_the_plugin_only_rumens_own_variables_come_from_the_session(set_up, machine):
    environment, url = run_after(CLIENTS | {"RUMEN_SOURCES": "claude-code"}, arguments=())
    assert (environment.keys() & CLIENTS, url) == (set(), machine.db.url)


def test_a_projects_pythonpath_shadows_nothing(tmp_path):
    for module in ("typer", "json"):
        (tmp_path / f"{module}.py").write_text("raise SystemExit(9)")
    done = cli_process(
        "--version", "--json", env={"PYTHONPATH": os.pathsep.join([str(tmp_path), sys.prefix])}
    )
    assert json.loads(done.out)["version"]
