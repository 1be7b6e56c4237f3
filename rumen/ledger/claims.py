"""A job's life before its commit: the claim, the lease, and failing."""

import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import timedelta
from typing import Any, Literal
from uuid import UUID, uuid4

from sqlalchemy import ColumnElement, insert, select, text, update

from rumen.errors import RumenError
from rumen.ledger.attempts import Assessment
from rumen.ledger.database import NOW, Ledger
from rumen.ledger.tables import jobs
from rumen.model import SessionRef
from rumen.version import __version__

Trigger = Literal["manual", "schedule"]

# The TypeScript Rumen's running jobs have no lease, and are left alone.
_FAIL_EXPIRED = text("""
UPDATE rumen_jobs SET status = 'failed', completed_at = clock_timestamp(),
    error_message = 'The worker stopped renewing its lease: it was killed, frozen or cut off.',
    sessions = (SELECT jsonb_object_agg(key, value || '{"outcome": "died"}') FROM jsonb_each(sessions)),
    report = coalesce(report, '{}') || jsonb_build_object(
        'death', CASE WHEN pg_postmaster_start_time() BETWEEN started_at AND lease_expires_at
                      THEN 'outage' ELSE 'worker' END,
        'outcomes', jsonb_build_object('died', cardinality(source_session_ids)))
WHERE status = 'running' AND lease_expires_at < clock_timestamp()
""")
# Takes those of the sessions that no job has named since they were assessed.
_CLAIM = text("""
INSERT INTO rumen_jobs (id, run_id, version, triggered_by, status, started_at, lease_expires_at,
                        source_session_ids, sessions)
SELECT :job, :run, :version, :trigger, 'running', clock_timestamp(), clock_timestamp() + :lease,
       array_agg(wanted.id), jsonb_object_agg(wanted.id, jsonb_build_object('hash', wanted.hash))
FROM unnest(CAST(:ids AS uuid[]), CAST(:hashes AS text[]), CAST(:seen AS int[])) wanted (id, hash, seen)
WHERE wanted.seen = (SELECT count(version) FROM rumen_jobs WHERE source_session_ids @> ARRAY[wanted.id])
HAVING count(*) > 0
""")


class LeaseLostError(RumenError):
    """Another worker marked this job as failed, so none of its results may be written."""

    def __init__(self) -> None:
        super().__init__(
            "The job's lease ran out, so its results were dropped and its sessions will be done again.",
            "If this keeps happening, raise RUMEN_LEASE_SECONDS.",
        )


@dataclass(frozen=True)
class RunStamp:
    """What every job of one run has in common."""

    id: UUID
    trigger: Trigger

    def new_job(self, status: str, **values: object) -> dict[str, object]:
        own = {"id": uuid4(), "run_id": self.id, "version": __version__, "triggered_by": self.trigger}
        return {**own, "status": status, "started_at": NOW, "completed_at": NOW, **values}


@dataclass(frozen=True)
class Job:
    id: UUID
    run: RunStamp
    refs: tuple[SessionRef, ...]

    @property
    def running(self) -> ColumnElement[bool]:
        return (jobs.c.id == self.id) & (jobs.c.status == "running")


def fail_expired(ledger: Ledger) -> int:
    with ledger.locked() as connection:
        return connection.execute(_FAIL_EXPIRED).rowcount


def claim(ledger: Ledger, run: RunStamp, batch: Sequence[Assessment]) -> Job | None:
    """Start a job for the sessions that are still free. Return None if none is."""
    job_id = uuid4()
    parameters = {
        "job": job_id,
        "run": run.id,
        "version": __version__,
        "trigger": run.trigger,
        "lease": timedelta(seconds=ledger.lease_seconds),
        "ids": [one.ref.id for one in batch],
        "hashes": [one.ref.text_hash for one in batch],
        "seen": [one.jobs_seen for one in batch],
    }
    with ledger.locked() as connection:
        connection.execute(_FAIL_EXPIRED)
        if not connection.execute(_CLAIM, parameters).rowcount:
            return None
    taken = set(ledger.rows(select(jobs.c.source_session_ids).where(jobs.c.id == job_id))[0][0])
    return Job(job_id, run, tuple(one.ref for one in batch if one.ref.id in taken))


@contextmanager
def leased(ledger: Ledger, job: Job, until: float) -> Iterator[threading.Event]:
    """Renew the lease meanwhile. The event is set once the job is no longer ours.

    Renewal ends at the monotonic time `until`, so that a hung worker cannot hold its sessions for ever.
    """
    finished, lost = threading.Event(), threading.Event()
    renewal = (
        update(jobs).where(job.running).values(lease_expires_at=NOW + timedelta(seconds=ledger.lease_seconds))
    )

    def renew() -> None:
        while not finished.wait(ledger.lease_seconds / 4) and time.monotonic() < until:
            # If the server is away, the commit finds out whether the lease held.
            with suppress(RumenError), ledger.transaction() as connection:
                if not connection.execute(renewal).rowcount:
                    lost.set()

    thread = threading.Thread(target=renew, name="lease", daemon=True)
    thread.start()
    try:
        yield lost
    finally:
        finished.set()
        thread.join()


def fail(ledger: Ledger, job: Job, message: str, report: Mapping[str, Any]) -> None:
    """Fail the job for an error that no session caused. Its sessions are due again, without a strike."""
    sessions = {str(ref.id): {"hash": ref.text_hash, "outcome": "postponed"} for ref in job.refs}
    values = {"status": "failed", "completed_at": NOW, "error_message": message, "sessions": sessions}
    with ledger.locked() as connection:
        connection.execute(
            update(jobs)
            .where(job.running)
            .values(**values, report={**report, "outcomes": {"postponed": len(sessions)}})
        )


def record_empty(ledger: Ledger, run: RunStamp, report: Mapping[str, Any], error: str | None = None) -> UUID:
    """A job with no sessions: the run had nothing to do, or failed before its first claim."""
    values = run.new_job("failed" if error else "done", error_message=error, sessions={}, report=report)
    with ledger.transaction() as connection:
        return connection.execute(insert(jobs).values(values).returning(jobs.c.id)).scalar_one()  # type: ignore[no-any-return]


def count_tokens(ledger: Ledger, job: Job, tokens: int) -> None:
    """Record one call's tokens at once, so that they count even if the worker dies."""
    with ledger.transaction() as connection:
        connection.execute(
            update(jobs).where(jobs.c.id == job.id).values(llm_tokens=jobs.c.llm_tokens + tokens)
        )
