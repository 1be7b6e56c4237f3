"""Which sessions are due, given the jobs that have named them."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Literal
from uuid import UUID

from sqlalchemy import text

from rumen.ledger.database import Ledger
from rumen.model import SessionRef

STRIKES_TO_PARK = 3
# When a job dies, its sessions are retried in batches this many times smaller, to find the one at fault.
SPLIT = 4

# "marked" means finished by the TypeScript Rumen, and "held" claimed by another worker.
Verdict = Literal["due", "done", "marked", "held", "parked"]

# `@>` uses the GIN index; `= ANY` would read every job. OFFSET 0 keeps it one probe a session.
_ATTEMPTS = text("""
SELECT wanted.id, j.* FROM unnest(CAST(:ids AS uuid[])) wanted (id), LATERAL (
    SELECT status, version IS NOT NULL AS ours, coalesce(completed_at, started_at) AS at, started_at,
           cardinality(source_session_ids) AS size, sessions -> wanted.id::text AS entry,
           report ->> 'death' AS death
    FROM rumen_jobs WHERE source_session_ids @> ARRAY[wanted.id] OFFSET 0
) j ORDER BY j.at NULLS FIRST
""")


@dataclass(frozen=True)
class Assessment:
    ref: SessionRef
    verdict: Verdict
    jobs_seen: int  # a claim stands only if no further job has named the session since
    batch_limit: int | None = None  # set once a job that held the session has died


def assess(
    ledger: Ledger, refs: Sequence[SessionRef], redo_before: Mapping[UUID, datetime] | None = None
) -> list[Assessment]:
    """A session in `redo_before` is due unless a job has done it since that time."""
    attempts = _attempts(ledger, refs)
    return [_assess(ref, attempts[ref.id], (redo_before or {}).get(ref.id)) for ref in refs]


def done_before(ledger: Ledger, refs: Sequence[SessionRef]) -> set[UUID]:
    """The sessions that are still as they were when a job last did them."""
    attempts = _attempts(ledger, refs)
    return {ref.id for ref in refs if (done := _last_done(attempts[ref.id])) and _unchanged(ref, done)}


def _attempts(ledger: Ledger, refs: Sequence[SessionRef]) -> dict[UUID, list[Any]]:
    attempts: dict[UUID, list[Any]] = defaultdict(list)
    for row in ledger.rows(_ATTEMPTS, ids=[ref.id for ref in refs]) if refs else ():
        attempts[row.id].append(row)
    return attempts


def _last_done(attempts: list[Any]) -> Any:
    return next((job for job in reversed(attempts) if job.ours and job.status == "done"), None)


def _assess(ref: SessionRef, attempts: list[Any], redo_before: datetime | None) -> Assessment:
    ours = [job for job in attempts if job.ours]

    def verdict(word: Verdict, batch_limit: int | None = None) -> Assessment:
        return Assessment(ref, word, len(ours), batch_limit)

    if any(job.status == "running" for job in ours):
        return verdict("held")
    done = _last_done(attempts)
    if done and _unchanged(ref, done) and not (redo_before and done.at < redo_before):
        return verdict("done")
    if not done and not redo_before:
        finished = [job.at for job in attempts if not job.ours and job.status == "done"]
        if any(at and ref.end <= at for at in (ref.marked_at, *finished)):
            return verdict("marked")

    failures = [
        job
        for job in ours
        if job.status == "failed" and _hash(job) == ref.text_hash and (not done or job.at > done.at)
    ]
    if sum(map(_is_strike, failures)) >= STRIKES_TO_PARK and not (
        redo_before and failures[-1].at < redo_before
    ):
        return verdict("parked")
    return verdict("due", min((max(1, job.size // SPLIT) for job in failures if job.death), default=None))


def _unchanged(ref: SessionRef, job: Any) -> bool:
    """Whether the session is still the one that the job finished.

    A new release may shorten a transcript in another way. That changes its hash, but not its end.
    """
    if _hash(job) == ref.text_hash:
        return True
    end = (job.entry or {}).get("end")  # release 0.1.0 did not record it
    return ref.shortened and ref.end <= (datetime.fromisoformat(end) if end else job.started_at)


def _hash(job: Any) -> str | None:
    return (job.entry or {}).get("hash")


def _is_strike(job: Any) -> bool:
    """The session itself failed, or the worker died while it held no other."""
    return (job.entry or {}).get("outcome") == "failed" or (job.death == "worker" and job.size == 1)
