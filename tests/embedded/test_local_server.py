"""`demo`, `--demo` and `--local`: the embedded Postgres comes when needed, and goes."""

import asyncio
import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from mcp import Client, StdioServerParameters

from rumen.embedded.server import postgres_account
from tests.sources.samples import write_samples
from tests.support.agent import call
from tests.support.command_line import COMMAND, cli
from tests.support.servers import eventually, free_port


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
    assert demo["brief"]["insights"][0]["snag"]["remedy"]["command"] == "uv sync"
    assert any(
        "uv sync" in rule["line"] for rule in _rumen(home, "--demo", "rules", "--all-projects").json["rules"]
    )
    (reminder,) = [rule for rule in demo["brief"]["proposals"] if rule["kind"] == "reminder"]
    assert (len(reminder["evidence"]), reminder["cautions"]) == (4, [])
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

    eventually(lambda: not (_servers(home) or socket_folder.exists()))


def test_mcp_servers_start_none_until_a_tool_needs_it_and_share_it(home):
    assert _rumen(home, "demo").code == 0
    environment = {**os.environ, "XDG_DATA_HOME": str(home)}
    server = StdioServerParameters(command=COMMAND[0], args=[*COMMAND[1:], "--demo", "mcp"], env=environment)

    async def talk():
        async with Client(server) as first, Client(server) as second:
            assert (await first.list_tools()).tools
            assert not _servers(home)
            briefs = await asyncio.gather(
                *(call(one, "get_brief", limit=1) for one in (first, first, second))
            )
            assert len(_servers(home)) == 1
            return briefs[0]

    brief = asyncio.run(talk())
    assert len(json.dumps(brief["insights"])) < 500
    eventually(lambda: not _servers(home))


def test_a_system_without_unix_locks_is_told_what_to_use_instead(home):
    script = "import sys; sys.modules['fcntl'] = None; from rumen.cli.main import main; main()"
    command = [sys.executable, "-c", script, "scan", "--source", f"claude-code:{home}"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert (done.returncode, "WSL" in done.stderr, "RUMEN_DATABASE_URL" in done.stderr) == (3, True, True)


def test_the_ledger_starts_after_a_power_loss_whatever_the_shell_says_of_other_servers(home):
    theirs = {"PGSERVICE": "shop", "PGOPTIONS": "-c role=app", "PGTARGETSESSIONATTRS": "standby"}
    assert _rumen(home, "--local", "jobs", **theirs).code == 0
    (version,) = [
        *home.glob("rumen/local/data/PG_VERSION"),
        *home.glob("rumen/elsewhere/local/data/PG_VERSION"),
    ]
    account = postgres_account()
    with subprocess.Popen(["sleep", "600"], user=account and account.pw_uid) as bystander:
        try:
            for text in ("", f"{bystander.pid}\n{version.parent}\n1\n5432\n/tmp/rumen-socket-gone\n"):
                version.with_name("postmaster.pid").write_text(text)
                assert _rumen(home, "--local", "jobs").code == 0
            assert bystander.poll() is None
        finally:
            bystander.kill()


def test_a_wrong_pg_bin_is_named(home):
    result = _rumen(home, "demo", RUMEN_PG_BIN=str(home))
    assert (result.code, "RUMEN_PG_BIN" in result.json["error"]) == (3, True)
