"""Databases and machines that are not as usual. `doctor` and the run say the same of each."""

import socket
import struct
import subprocess
import threading
from contextlib import closing
from pathlib import Path

import pytest

from rumen.embedded.server import Cluster
from rumen.errors import BlockedError, OutageError, RumenError
from rumen.ledger.access import open_ledger
from rumen.ledger.migrations import migrate
from rumen.postgres import Server, connection_error
from rumen.present.brief import gather_brief
from rumen.settings import Settings
from tests.support.cases import IMAGE, furnish, plant
from tests.support.checks import troubles
from tests.support.command_line import COMMAND
from tests.support.database import Database
from tests.support.servers import free_port


def _brief(db):
    with open_ledger(db.settings()) as ledger:
        return gather_brief(ledger, db.settings())


@pytest.mark.parametrize("time", ["57932-01-01", "infinity", "-infinity", "0044-03-15 BC"])
def test_a_row_from_an_impossible_year_is_named_and_the_rest_is_processed(db, time):
    plant(furnish(db))
    memory, session = plant(db, IMAGE)
    db.execute("UPDATE memory_items SET created_at = %s WHERE id = %s", [time, memory])
    db.execute("UPDATE memory_sessions SET ended_at = %s WHERE id = %s", [time, session])
    report = db.run()
    assert (report.ok, report.sessions_processed, report.insights_generated) == (True, 2, 1)
    assert [str(id_) in " ".join(report.problems) for id_ in (memory, session)] == [True, True]
    assert str(memory) in troubles(db.settings())["dates"].detail


def test_a_database_s_own_settings_change_nothing(make_db):
    db = make_db(migrated=False)
    plant(furnish(db))
    for setting in (
        "DateStyle = 'SQL, DMY'",
        "IntervalStyle = iso_8601",
        "TimeZone = 'UTC+13:45'",
        "standard_conforming_strings = off",
        "client_encoding = LATIN1",
        "extra_float_digits = -10",
    ):
        db.execute(f"ALTER DATABASE {db.name} SET {setting}")
    migrate(Server.of(db.settings()))
    assert [db.run().insights_generated, db.run().sessions_processed] == [1, 0]
    assert len(_brief(db).insights) == 1
    assert troubles(db.settings()) == {}


def test_a_latin1_database_is_refused_by_migrate_doctor_and_the_run(db):
    db.execute(f"CREATE DATABASE {db.name}_latin ENCODING LATIN1 LOCALE 'C' TEMPLATE template0")
    with closing(Database(db.cluster, f"{db.name}_latin")) as latin:
        latin.load("contract")
        for attempt in (latin.run, lambda: migrate(Server.of(latin.settings()))):
            with pytest.raises(BlockedError, match="LATIN1"):
                attempt()
        failed = troubles(latin.settings())["migrations"]
        assert (failed.level, "LATIN1" in failed.detail) == ("fail", True)


def test_a_read_only_database_fails_the_run_and_doctor_and_can_still_be_read(db):
    plant(furnish(db))
    db.run()
    db.execute(f"ALTER DATABASE {db.name} SET default_transaction_read_only = on")
    with pytest.raises(BlockedError, match="read-only") as caught:
        db.run()
    assert troubles(db.settings())["migrations"].detail == str(caught.value)
    assert len(_brief(db).insights) == 1
    assert db.run(dry_run=True, redo=True).ok


@pytest.mark.parametrize("variable", ["DATABASE_URL", "SUPABASE_DB_URL"])
def test_an_application_s_database_is_never_migrated_and_both_are_named(
    db, make_db, tmp_path, monkeypatch, variable
):
    app = make_db("empty", migrated=False)
    (file := tmp_path / "env").write_text(f"RUMEN_DATABASE_URL={db.url}")
    for url in (
        app.url,
        "mysql://app:hush@127.0.0.1/app",
        f"postgres://app:hush@127.0.0.1:{free_port()}/app",
    ):
        monkeypatch.setenv(variable, url)
        for attempt in (migrate_it, open_it):
            with pytest.raises(RumenError, match=f"{variable} in the environment .*/{db.name}\\.") as caught:
                attempt(Settings(env_file=file))
            assert [word for word in ("migrate", "hush") if word in str(caught.value)] == []
    assert app.value("SELECT count(*) FROM pg_class WHERE relname LIKE 'rumen%'") == 0

    monkeypatch.setenv("RUMEN_DATABASE_URL", app.url)
    assert migrate_it(Settings(env_file=file)).applied


def migrate_it(settings):
    return migrate(Server.of(settings))


def open_it(settings):
    with open_ledger(settings):
        pass


@pytest.mark.parametrize(
    "words",
    [
        "Tenant or user not found",
        "(ENOTFOUND) tenant/user rumen_worker.abc not found",
        "(ENOIDENTIFIER) no tenant identifier provided (external_id or sni_hostname required)",
    ],
)
def test_a_pooler_that_knows_no_such_tenant_is_a_refusal(words):
    def refuse():
        with listener.accept()[0] as client:
            client.recv(4096)
            fields = f"SFATAL\0CXX000\0M{words}\0\0".encode()
            client.sendall(b"E" + struct.pack("!i", len(fields) + 4) + fields)

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=refuse, daemon=True).start()
        url = f"postgres://w@127.0.0.1:{listener.getsockname()[1]}/x?sslmode=disable&gssencmode=disable"
        with pytest.raises(BlockedError, match=r"ROLE\.PROJECT_REF"):
            open_it(Settings(database_url=url))


def test_supabase_s_direct_host_is_known_to_lack_ipv4():
    error = connection_error("Network is unreachable.", "db.abcdefgh.supabase.co")
    assert (type(error), "IPv4" in error.hint) == (OutageError, True)


def test_an_embedded_postgres_on_a_full_disk_says_so(tmp_path, monkeypatch):
    monkeypatch.setattr("rumen.embedded.server.postgres_account", lambda: None)
    (initdb := tmp_path / "initdb").write_text("#!/bin/sh\necho 'FATAL: No space left on device' >&2; exit 1")
    initdb.chmod(0o700)
    with pytest.raises(BlockedError, match="The disk is full"):
        Cluster(tmp_path, tmp_path / "cluster").start()


def test_a_full_disk_under_the_log_does_not_stop_a_run(db):
    plant(furnish(db))
    with Path("/dev/full").open("w") as full:
        command = [*COMMAND, "run", "--once", "--database-url", db.url]
        assert subprocess.run(command, stdout=subprocess.DEVNULL, stderr=full).returncode == 0
    assert len(db.insights()) == 1


@pytest.mark.parametrize("flags", [[], ["--json"]])
def test_a_full_disk_under_stdout_is_a_message_and_no_trace(flags):
    with Path("/dev/full").open("w") as full:
        done = subprocess.run([*COMMAND, "--version", *flags], stdout=full, stderr=subprocess.PIPE, text=True)
    assert (done.returncode, len(done.stderr.splitlines())) == (1, 2)
    assert "The disk is full" in done.stderr
