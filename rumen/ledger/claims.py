"""A job's life: which sessions are due, the claim, the lease, and the gate that closes it."""

import threading
import time
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Any, Literal
from uuid import UUID, uuid4

from sqlalchemy import ColumnElement, Connection, func, select, text, update
from sqlalchemy.dialects.postgresql import insert

from rumen.errors import RumenError
from rumen.ledger.database import NOW, Ledger
from rumen.ledger.reconcile import Changes
from rumen.ledger.tables import jobs
from rumen.model.sessions import SessionRef
from rumen.version import __version__

Trigger = Literal["manual", "schedule"]
STRIKES_TO_PARK = 3
# When a job dies, its sessions are retried in batches this many times smaller, to find the one at fault.
SPLIT = 4

# "marked" means finished by the TypeScript Rumen, and "held" claimed by another worker.
Status = Literal["due", "done", "marked", "held", "parked"]

# `@>` uses the GIN index; `= ANY` would read every job. OFFSET 0 keeps it one probe a session.
_ATTEMPTS = text("""
SELECT wanted.id, j.* FROM unnest(CAST(:ids AS uuid[])) wanted (id), LATERAL (
    SELECT status, version IS NOT NULL AS ours, coalesce(completed_at, started_at) AS at,
           cardinality(source_session_ids) AS size, coalesce(sessions -> wanted.id::text, '{}') AS entry,
           report ->> 'death' AS death
    FROM rumen_jobs WHERE source_session_ids @> ARRAY[wanted.id] OFFSET 0
) j ORDER BY j.at NULLS FIRST
""")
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
    report: Mapping[str, Any] = field(default_factory=dict)
    has_webhook: bool = False

    def new_job(self, status: str, **values: object) -> dict[str, object]:
        own = {"id": uuid4(), "run_id": self.id, "version": __version__, "triggered_by": self.trigger}
        return {**own, "status": status, "started_at": NOW, "completed_at": NOW, **values}

    def counts(self, changes: Changes) -> dict[str, Any]:
        return {
            "insights_generated": changes.insights,
            "questions_generated": changes.questions,
            "delivery": "pending" if self.has_webhook and changes.new else None,
        }


@dataclass(frozen=True)
class Job:
    id: UUID
    run: RunStamp
    refs: tuple[SessionRef, ...]

    @property
    def running(self) -> ColumnElement[bool]:
        return (jobs.c.id == self.id) & (jobs.c.status == "running")


@dataclass(frozen=True)
class Assessment:
    ref: SessionRef
    status: Status
    jobs_seen: int  # a claim stands only if no further job has named the session since
    is_changed: bool  # no job has done the text that it has now
    batch_limit: int | None = None  # set once a job that held the session has died


@dataclass(frozen=True)
class Outcome:
    ref: SessionRef  # as it was read
    name: str
    error: str | None = None


def assess(
    ledger: Ledger, refs: Sequence[SessionRef], redo_before: Mapping[UUID, datetime] | None = None
) -> list[Assessment]:
    """A session in `redo_before` is due unless a job has done it since that time."""
    attempts: dict[UUID, list[Any]] = defaultdict(list)
    for row in ledger.rows(_ATTEMPTS, ids=[ref.id for ref in refs]) if refs else ():
        attempts[row.id].append(row)
    return [_assess(ref, attempts[ref.id], (redo_before or {}).get(ref.id)) for ref in refs]


def _assess(ref: SessionRef, attempts: list[Any], redo_before: datetime | None) -> Assessment:
    ours = [job for job in attempts if job.ours]
    done = next((job for job in reversed(ours) if job.status == "done"), None)
    is_changed = not (done and _is_unchanged(ref, done.entry))

    def status(word: Status, batch_limit: int | None = None) -> Assessment:
        return Assessment(ref, word, len(ours), is_changed, batch_limit)

    if any(job.status == "running" for job in ours):
        return status("held")
    if done and not is_changed and not (redo_before and done.at < redo_before):
        return status("done")
    if not done and not redo_before:
        finished = [job.at for job in attempts if not job.ours and job.status == "done"]
        if any(at and ref.end <= at for at in (ref.marked_at, *finished)):
            return status("marked")

    failed = (job for job in ours if job.status == "failed" and job.entry.get("hash") == ref.text_hash)
    failures = [job for job in failed if not done or job.at > done.at]
    is_parked = sum(map(_is_strike, failures)) >= STRIKES_TO_PARK
    if is_parked and not (redo_before and failures[-1].at < redo_before):
        return status("parked")
    return status("due", min((max(1, job.size // SPLIT) for job in failures if job.death), default=None))


def _is_unchanged(ref: SessionRef, entry: Mapping[str, str]) -> bool:
    """A new release may shorten a transcript in another way. That changes its hash, but not its end."""
    # A summary is unchanged also where the transcript that was joined to it is absent.
    if ref.text_hash in (entry.get("hash"), entry.get("hash", "").partition("+")[0]):
        return True
    return ref.shortened and "end" in entry and ref.end <= datetime.fromisoformat(entry["end"])


def _is_strike(job: Any) -> bool:
    """The session itself failed, or the worker died while it held no other."""
    return bool(job.entry.get("outcome") == "failed" or (job.death == "worker" and job.size == 1))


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
        "ids": [session.ref.id for session in batch],
        "hashes": [session.ref.text_hash for session in batch],
        "seen": [session.jobs_seen for session in batch],
    }
    with ledger.locked() as connection:
        connection.execute(_FAIL_EXPIRED)
        if not connection.execute(_CLAIM, parameters).rowcount:
            return None
    taken = set(ledger.rows(select(jobs.c.source_session_ids).where(jobs.c.id == job_id))[0][0])
    return Job(job_id, run, tuple(session.ref for session in batch if session.ref.id in taken))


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


def close(
    connection: Connection,
    job: Job,
    done: Mapping[UUID, Outcome],
    failed: Mapping[UUID, Outcome],
    changes: Changes,
    details: Mapping[str, Any],
) -> list[UUID]:
    """The commit gate: a job that was marked failed meanwhile raises, and so writes nothing.

    Failed sessions move to a job of their own, whose id is returned. One with no outcome is given back.
    """
    report = {**job.run.report, **details}
    if done or not failed:
        values = _outcome_values(done, report) | {"status": "done", "sessions_processed": len(done)}
    else:
        values = _outcome_values(failed, report) | {"status": "failed"}
    closing = update(jobs).where(job.running).values(completed_at=NOW, **values, **job.run.counts(changes))
    if connection.scalar(closing.returning(jobs.c.id)) is None:
        raise LeaseLostError
    if not (done and failed):
        return []
    values = job.run.new_job("failed", **_outcome_values(failed, job.run.report))
    return [connection.execute(insert(jobs).values(values).returning(jobs.c.id)).scalar_one()]


def give_back(ledger: Ledger, job: Job, error: str) -> None:
    """Fail the job for an error that no session caused. Its sessions are due again, without a strike."""
    values = _outcome_values({ref.id: Outcome(ref, "postponed", error) for ref in job.refs}, job.run.report)
    with ledger.locked() as connection:
        connection.execute(
            update(jobs).where(job.running).values(status="failed", completed_at=NOW, **values)
        )


def _outcome_values(outcomes: Mapping[UUID, Outcome], report: Mapping[str, Any]) -> dict[str, Any]:
    sessions = {}
    for id_, outcome in outcomes.items():
        entry = {"hash": outcome.ref.text_hash, "end": outcome.ref.end.isoformat(), "outcome": outcome.name}
        sessions[str(id_)] = entry | ({"error": outcome.error} if outcome.error else {})
    errors = list(dict.fromkeys(outcome.error for outcome in outcomes.values() if outcome.error))
    return {
        "source_session_ids": list(outcomes),
        "sessions": sessions,
        "report": {**report, "outcomes": Counter(outcome.name for outcome in outcomes.values())},
        "error_message": " ".join(errors[:3]) or None,
    }


def record_empty(ledger: Ledger, run: RunStamp, error: str | None = None) -> UUID:
    """A job with no sessions: the run had nothing to do, or failed outside a claim."""
    values = _outcome_values({}, run.report) | {"error_message": error}
    statement = insert(jobs).values(run.new_job("failed" if error else "done", **values))
    with ledger.transaction() as connection:
        return connection.execute(statement.returning(jobs.c.id)).scalar_one()  # type: ignore[no-any-return]


def record_unclaimed(run: RunStamp, job_id: UUID, connection: Connection, changes: Changes) -> UUID:
    """Count findings that rest on no claim under that job, which is made if it does not exist."""
    values = run.new_job("done", id=job_id, **_outcome_values({}, run.report), **run.counts(changes))
    statement = insert(jobs).values(values)
    added: dict[str, Any] = {
        name: jobs.c[name] + statement.excluded[name]
        for name in ("insights_generated", "questions_generated")
    }
    added["delivery"] = func.coalesce(statement.excluded.delivery, jobs.c.delivery)
    connection.execute(statement.on_conflict_do_update(index_elements=[jobs.c.id], set_=added))
    return job_id


def count_tokens(ledger: Ledger, job: Job, tokens: int) -> None:
    """Record one call's tokens at once, so that they count even if the worker dies."""
    with ledger.transaction() as connection:
        connection.execute(
            update(jobs).where(jobs.c.id == job.id).values(llm_tokens=jobs.c.llm_tokens + tokens)
        )
