"""Which sessions are due, given the jobs that have named them."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Literal
from uuid import UUID

from sqlalchemy import text

from rumen.ledger.database import Ledger
from rumen.model import SessionRef

STRIKES_TO_PARK = 3
# A dead job's sessions come back in batches this many times smaller, until the guilty one is alone.
SPLIT = 4

Verdict = Literal["due", "done", "marked", "held", "parked"]

# `@>` uses the GIN index; `= ANY` would read every job. OFFSET 0 keeps it one probe a session.
_ATTEMPTS = text("""
SELECT wanted.id, j.* FROM unnest(CAST(:ids AS uuid[])) wanted (id), LATERAL (
    SELECT status, version IS NOT NULL AS ours, coalesce(completed_at, started_at) AS at,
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
    batch_limit: int | None = None  # set after a death


def assess(
    ledger: Ledger, refs: Sequence[SessionRef], redo_before: datetime | None = None
) -> list[Assessment]:
    attempts: dict[UUID, list[Any]] = defaultdict(list)
    for row in ledger.rows(_ATTEMPTS, ids=[ref.id for ref in refs]) if refs else ():
        attempts[row.id].append(row)
    return [_assess(ref, attempts[ref.id], redo_before) for ref in refs]


def _assess(ref: SessionRef, attempts: list[Any], redo_before: datetime | None) -> Assessment:
    ours = [job for job in attempts if job.ours]

    def verdict(word: Verdict, batch_limit: int | None = None) -> Assessment:
        return Assessment(ref, word, len(ours), batch_limit)

    if any(job.status == "running" for job in ours):
        return verdict("held")
    done = next((job for job in reversed(ours) if job.status == "done"), None)
    if done and _hash(done) == ref.text_hash and not (redo_before and done.at < redo_before):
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


def _hash(job: Any) -> str | None:
    return (job.entry or {}).get("hash")


def _is_strike(job: Any) -> bool:
    """A failure of the session's own, or a worker's death with no other suspect."""
    return (job.entry or {}).get("outcome") == "failed" or (job.death == "worker" and job.size == 1)
