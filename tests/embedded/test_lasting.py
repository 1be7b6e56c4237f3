"""`demo`, `--demo` and `--local`: the embedded Postgres comes when needed, and goes."""

import json
import os
import subprocess
from pathlib import Path

import pytest

from tests.sources.samples import write_samples
from tests.support.database import COMMAND, cli
from tests.support.servers import free_port


@pytest.fixture
def home(tmp_path):
    folder = tmp_path / "my data"
    folder.mkdir(mode=0o700)
    yield folder
    assert folder.stat().st_mode & 0o777 == 0o700
    assert not _servers(folder)


def _servers(home):
    return [
        path for place in (home / "rumen", home / "rumen/elsewhere") for path in place.glob("*/data/*.pid")
    ]


def _rumen(home, *arguments, **env):
    return cli(*arguments, "--json", env={"XDG_DATA_HOME": str(home), **env})


def test_the_demo_ignores_the_users_settings_and_its_database_stays(home):
    theirs = {
        "DATABASE_URL": f"postgres://127.0.0.1:{free_port()}/x",
        "RUMEN_SOURCES": "jsonl:gone",
        "RUMEN_LLM": "openai",
    }
    demo = _rumen(home, "demo", **theirs).json
    assert demo["ok"]
    assert not _servers(home)
    assert demo["brief"]["insights"][0]["snag"]["remedy"]["command"].startswith("uv run pytest")
    assert any("uv run pytest" in rule["line"] for rule in _rumen(home, "--demo", "rules").json["rules"])
    first = demo["brief"]["insights"][0]["id"]
    assert _rumen(home, "--demo", "insights", "useful", first, **theirs).json["insight"]["state"] == "useful"
    assert _rumen(home, "demo").json["insights_generated"] == demo["insights_generated"] > 0


def test_a_local_ledger_lasts_and_a_missing_source_retracts_nothing(home, tmp_path):
    (files := tmp_path / "sources").mkdir()
    run = ["--local", "run", "--once", "--lookback", "all"]
    run += [flag for spec in write_samples(files) for flag in ("--source", spec)]
    assert _rumen(home, *run).json["insights_generated"] > 0
    assert _rumen(home, *run).json["sessions_processed"] == 0
    before = _rumen(home, "--local", "brief").json["insights"]

    files.rename(tmp_path / "unmounted")

    assert _rumen(home, *run).code == 3
    assert _rumen(home, "--local", "brief").json["insights"] == before != []


def test_the_last_one_out_stops_the_server_also_after_a_kill(home):
    environment = {**os.environ, "XDG_DATA_HOME": str(home)}
    with subprocess.Popen([*COMMAND, "--demo", "run"], stderr=subprocess.PIPE, env=environment) as scheduler:
        assert any(json.loads(line)["event"] == "next_run" for line in scheduler.stderr)
        assert _rumen(home, "--demo", "jobs").code == 0
        (pid_file,) = _servers(home)
        socket_folder = Path(pid_file.read_text().splitlines()[4])
        assert socket_folder.stat().st_mode & 0o777 == 0o700
        scheduler.kill()
    assert _servers(home)

    assert _rumen(home, "--demo", "jobs").code == 0

    assert not socket_folder.exists()


def test_a_wrong_pg_bin_is_named(home):
    result = _rumen(home, "demo", RUMEN_PG_BIN=str(home))
    assert (result.code, "RUMEN_PG_BIN" in result.json["error"]) == (3, True)
