"""What every command promises: exit codes, one JSON object, clean logs, text that stays text."""

import json
import os
import pty
import subprocess
from contextlib import suppress

import pytest

from tests.support.cases import POOL, STRANGER, furnish, plant
from tests.support.command_line import COMMAND, cli


@pytest.mark.parametrize(
    "command", ["run --once", "run", "migrate", "doctor", "brief", "related x", "jobs", "mcp"]
)
def test_without_a_database_a_command_names_the_choices(command):
    result = cli(*command.split())
    assert result.code == 2
    assert all(choice in result.err for choice in ("DATABASE_URL", "SUPABASE_DB_URL", "--demo", "--local"))


@pytest.mark.parametrize(
    "command",
    [
        "nonsense",
        "run --once --lookback soon",
        "run --once --min-similarity 2",
        "run --dry-run",
        "run --once --source nonsense:x",
        "run --once --env-file missing.env",
        "insights show zzz",
        "insights show 0000",
        "insights dismiss",
        "brief --since whenever",
        "brief --output missing/folder/page",
        "related",
        "--local run --once",
    ],
)
def test_a_usage_error_is_one_json_object_with_a_hint(db, command):
    result = db.cli(*command.split(), "--json")
    assert (result.code, result.json["ok"]) == (2, False)
    assert result.json["error"]
    assert result.json["hint"]


def test_an_unmigrated_database_blocks_and_is_not_changed(make_db):
    db = make_db(migrated=False)
    assert [db.cli(*command.split()).code for command in ("run --once", "run", "brief", "doctor")] == [3] * 4
    assert db.value("SELECT to_regclass('rumen_jobs')") is None


def test_an_id_prefix_must_be_unique(db):
    for last in "12":
        db.insert("rumen_jobs", id=f"abcd{last}{'0' * 27}", triggered_by="manual", status="done")
    assert "Several jobs" in db.cli("jobs", "show", "abcd").err
    assert db.cli("jobs", "show", "ABCD2", "--json").json["job"]["id"].startswith("abcd2")


def test_logs_are_json_lines_without_memory_text(db):
    plant(furnish(db))
    result = db.cli("--json", "run", "--once")
    events = [json.loads(line)["event"] for line in result.err.splitlines()]
    assert events == ["run_started", "job_claimed", "job_finished", "run_finished"]
    assert "QueuePool" not in result.err
    assert {"ok": True, "sessions_processed": 1, "insights_generated": 1}.items() <= result.json.items()


def test_a_terminal_gets_a_progress_bar_and_readable_logs(db):
    plant(furnish(db))
    ours, theirs = pty.openpty()
    environment = {**os.environ, "DATABASE_URL": db.url, "TERM": "xterm"}
    with subprocess.Popen([*COMMAND, "run", "--once"], stdout=theirs, stderr=theirs, env=environment):
        os.close(theirs)
        screen = b""
        with suppress(OSError):
            while chunk := os.read(ours, 4096):
                screen += chunk
    os.close(ours)
    assert b"Relating sessions" in screen
    assert b"run_finished" in screen
    assert b'"event"' not in screen


def test_memory_text_stays_text_in_listings(db):
    furnish(db).memory(POOL.memory.replace("finally", "[bold]\x1b[31mfinally\x07"), "sh\x1b]0;x\x07op")
    db.session(POOL.session)
    db.run()
    for command in (["insights"], ["insights", "show", db.insights()[0]["id"]], ["related", POOL.session]):
        out = db.cli(*command).out
        assert "[bold]finally" in out
        assert not {"\x1b", "\x07"} & set(out)


def test_related_reads_stdin_and_writes_nothing(db):
    memory = furnish(db).memory(POOL.memory)
    assert [one["memory_id"] for one in db.cli("related", "--json", stdin=POOL.session).json["matches"]] == [
        str(memory)
    ]
    assert "No prior art" in db.cli("related", STRANGER).out
    assert db.ledger_text() == ""


def test_insights_show_explains_each_signal(db):
    plant(furnish(db))
    db.run()
    (insight,) = db.insights()
    out = db.cli("insights", "show", insight["id"]).out
    for name, signal in insight["evidence"][0]["signals"].items():
        assert any(
            line.split()[:1] == [name] and f"{signal['final']:.3f}" in line for line in out.splitlines()
        )


def test_jobs_show_explains_a_silent_run_with_its_near_miss(db):
    memory, _ = plant(furnish(db))
    db.session("")
    db.run(min_similarity=1)
    out = db.cli("jobs", "show").out
    assert all(words in out for words in ("1 had no match", "1 held no text", "near miss", str(memory)))


def test_help_and_an_idle_mcp_server_load_no_database_driver():
    script = (
        "import sys; from rumen.cli.app import build_app; build_app([]); print('pydantic' in sys.modules);"
        "build_app(['mcp']); import rumen.wiring.mcp; print('psycopg' in sys.modules)"
    )
    assert subprocess.check_output([COMMAND[0], "-c", script], text=True).split() == ["False", "False"]
