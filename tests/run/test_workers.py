"""Kills, freezes and leases. `bench/faults.py` does the same at random, and at length."""

import signal
from uuid import uuid4

import pytest

from rumen.ledger import claims
from rumen.ledger.access import open_ledger
from rumen.ledger.claims import assess
from rumen.sources.opening import open_library
from tests.support.cases import numbered_sessions, plant, replace_search
from tests.support.servers import eventually

GATE = 7
EXPIRE = "UPDATE rumen_jobs SET lease_expires_at = now() WHERE status = 'running'"


@pytest.fixture
def db(make_db):
    return make_db("contract")


@pytest.fixture
def stalled(db):
    """A worker in the middle of its first session, until the test opens the gate."""
    plant(db, hours=1)
    numbered_sessions(db, 2)
    replace_search(db, f"PERFORM pg_advisory_xact_lock_shared({GATE})")
    db.execute(f"SELECT pg_advisory_lock({GATE})")
    with db.spawn("run", "--once", env={"RUMEN_LEASE_SECONDS": "3"}) as worker:
        waiting = "SELECT count(*) FROM pg_stat_activity WHERE wait_event = 'advisory' AND datname = %s"
        eventually(lambda: db.value(waiting, [db.name]))
        yield worker
        worker.kill()


def _open_gate(db):
    db.execute(f"SELECT pg_advisory_unlock({GATE})")


def _done(db):
    return [id_ for job in db.jobs() if job["status"] == "done" for id_ in job["source_session_ids"]]


def test_a_live_worker_keeps_its_sessions_past_the_first_lease(db, stalled):
    eventually(lambda: db.value("SELECT now() > started_at + interval '4 s' FROM rumen_jobs"))
    db.execute("UPDATE memory_sessions SET summary = summary || ' And more.'")

    assert db.run().skipped == {"held": 3}

    _open_gate(db)
    assert stalled.wait() == 0
    assert len(_done(db)) == 3


def test_a_killed_workers_sessions_are_done_once(db, stalled):
    stalled.kill()
    _open_gate(db)
    eventually(lambda: db.execute(EXPIRE) and db.run().sessions_processed)
    assert (len(_done(db)), len(set(_done(db))), len(db.insights())) == (3, 3, 1)
    assert "lease" in db.jobs()[0]["error_message"]


def test_a_frozen_worker_that_wakes_writes_nothing(db, stalled):
    stalled.send_signal(signal.SIGSTOP)
    _open_gate(db)
    eventually(lambda: db.execute(EXPIRE) and db.run().sessions_processed)
    before = db.insights()

    stalled.send_signal(signal.SIGCONT)

    assert stalled.wait() == 1
    assert "lease ran out" in stalled.stdout.read()
    assert (db.insights(), len(_done(db))) == (before, 3)


def test_sigterm_commits_what_is_done_and_gives_back_the_rest(db, stalled):
    stalled.send_signal(signal.SIGTERM)
    _open_gate(db)
    assert stalled.wait() == 0
    assert "told to stop" in stalled.stdout.read()
    assert [(job["status"], job["sessions_processed"]) for job in db.jobs()] == [("done", 1)]
    assert db.run().sessions_processed == 2


def _die_holding(db, sessions):
    with open_ledger(db.settings()) as ledger, open_library(db.settings()) as library:
        refs = [ref for ref in library.list_sessions(None) if ref.id in sessions]
        assert claims.claim(ledger, claims.RunStamp(uuid4(), "manual"), assess(ledger, refs))
        db.execute(EXPIRE)
        claims.fail_expired(ledger)


def test_a_dead_jobs_sessions_come_back_in_smaller_batches_after_fresh_work(db):
    sessions = numbered_sessions(db, 11)
    _die_holding(db, sessions[:8])
    db.run()
    assert [job["sessions_processed"] for job in db.jobs()[1:]] == [3, 2, 2, 2, 2]
    assert set(db.jobs()[1]["source_session_ids"]) == set(sessions[8:])


def test_only_a_death_alone_counts_towards_parking(db):
    guilty, *innocent = numbered_sessions(db, 3)
    for _ in range(3):
        _die_holding(db, [guilty])
        _die_holding(db, innocent)
    report = db.run()
    assert (report.skipped, set(_done(db))) == ({"parked": 1}, set(innocent))


def test_a_claim_on_a_stale_assessment_takes_nothing(db):
    numbered_sessions(db, 2)
    with open_ledger(db.settings()) as ledger, open_library(db.settings()) as library:
        stale = assess(ledger, library.list_sessions(None))
        db.run()
        assert claims.claim(ledger, claims.RunStamp(uuid4(), "manual"), stale) is None
