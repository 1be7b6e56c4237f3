"""Poolers, silent servers and restarts."""

from urllib.parse import quote

import psycopg
import pytest

from rumen.embedded.server import temporary_cluster
from rumen.errors import OutageError
from tests.support.cases import furnish, numbered_sessions, plant, replace_search, restore_search
from tests.support.command_line import cli
from tests.support.database import Database
from tests.support.servers import PASSWORD, eventually, free_port, pgbouncer, proxy

# Names with a dot belong to pgvector, and appear when it is first used.
SETTINGS = "SELECT name, setting FROM pg_settings WHERE name NOT LIKE '%.%' AND name <> 'application_name'"


def _pooled(port, password=PASSWORD):
    return f"postgres://app:{quote(password, safe='')}@127.0.0.1:{port}/store"


def test_an_installers_url_connects_through_pgbouncer(make_db):
    db = make_db(migrated=False)
    plant(furnish(db))
    with pgbouncer(db, pool_size=1) as port:
        env = {"DATABASE_URL": f'"{_pooled(port)}?pgbouncer=true&connection_limit=1"'}
        assert cli("migrate", env=env).code == 0
        assert cli("run", "--once", "--json", env=env).json["insights_generated"] == 1
        checks = {check["name"]: check for check in cli("doctor", "--json", env=env).json["checks"]}
    assert "A pooler is in between" in checks["pooler"]["detail"]


def test_two_workers_share_one_pooled_connection_and_leave_nothing_on_it(db):
    sessions = numbered_sessions(furnish(db), 40)
    with pgbouncer(db, pool_size=1) as port, psycopg.connect(_pooled(port), autocommit=True) as client:
        backend, before = (
            client.execute("SELECT pg_backend_pid()").fetchone(),
            client.execute(SETTINGS).fetchall(),
        )
        env = {"DATABASE_URL": _pooled(port), "RUMEN_BATCH_SIZE": "2"}
        workers = [db.spawn("run", "--once", env=env) for _ in range(2)]
        outputs = [worker.communicate() for worker in workers]

        assert [worker.returncode for worker in workers] == [0, 0], outputs
        assert client.execute("SELECT pg_backend_pid()").fetchone() == backend
        assert client.execute(SETTINGS).fetchall() == before
        assert client.execute("TABLE pg_prepared_statements").fetchall() == []
        mine = "SELECT * FROM pg_locks WHERE locktype = 'advisory' AND pid = pg_backend_pid()"
        assert client.execute(mine).fetchall() == []
    assert sorted(id_ for job in db.jobs() for id_ in job["source_session_ids"]) == sorted(sessions)


@pytest.mark.parametrize("command", [["run", "--once"], ["doctor", "--json"], ["migrate"]])
def test_no_error_shows_the_password(db, command):
    secret = "Tr0ub4dor"
    with pgbouncer(db, pool_size=1) as port:
        urls = [
            _pooled(port, secret),
            _pooled(free_port(), secret),
            f"postgres://app:x@{secret}@127.0.0.1:{port}/store",
            f"postgres://app:{secret}@127.0.0.1:port/store",
            f"postgres://app:{secret}@127.0.0.1:{port}/store?nonsense=1",
            f"postgres://app:{secret}@[::1/store",
            f"mysql://app:{secret}@127.0.0.1:{port}/store",
        ]
        for url in urls:
            result = cli(*command, env={"DATABASE_URL": url})
            assert result.code != 0
            assert secret not in result.out + result.err


def test_a_server_that_accepts_and_never_answers_meets_the_connect_deadline(db):
    with proxy(db, quiet_after=b"") as url, pytest.raises(OutageError, match="timeout"):
        db.run(database_url=url, db_connect_timeout_ms=1000)


def test_a_server_that_goes_quiet_mid_run_meets_the_statement_deadline(db):
    plant(furnish(db))
    limits = {"db_query_timeout_ms": 1500, "db_connect_timeout_ms": 1000, "lease_seconds": 1}
    with proxy(db, quiet_after=b'"query_text" =>') as url:
        report = db.run(database_url=url, **limits)
    assert not report.ok
    assert "did not answer" in report.errors[0]
    assert db.run().insights_generated == 1


def test_the_next_run_finishes_what_a_restart_broke_off():
    with temporary_cluster({"fsync": "off"}) as cluster:
        db = Database(cluster, "postgres")
        db.load("contract")
        assert db.cli("migrate").code == 0
        plant(db)
        replace_search(db, "PERFORM pg_sleep(600)")
        worker = db.spawn("run", "--once", env={"RUMEN_LEASE_SECONDS": "2"})
        eventually(lambda: db.value("SELECT count(*) FROM pg_stat_activity WHERE wait_event = 'PgSleep'"))
        db.close()

        cluster.restart("immediate")

        worker.communicate()
        assert worker.returncode == 1
        restore_search(db)
        eventually(lambda: db.run().sessions_processed)
        assert len(db.insights()) == 1
        db.close()
