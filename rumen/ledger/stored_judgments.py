"""What the optional model said of each pair, kept on the job that asked. No pair is paid for twice."""

from collections.abc import Mapping, Sequence
from uuid import UUID

from pydantic import TypeAdapter
from sqlalchemy import func, literal, select, update
from sqlalchemy.dialects.postgresql import JSONB

from rumen.ledger.database import Ledger
from rumen.ledger.tables import jobs
from rumen.model.matches import Judgment

_BY_PAIR = TypeAdapter(Mapping[str, Judgment])


def keep(ledger: Ledger, job_id: UUID, judgments: Mapping[str, Judgment]) -> None:
    """At once, since the job may yet fail."""
    new = literal(_BY_PAIR.dump_python(judgments, mode="json"), JSONB)
    extended = func.coalesce(jobs.c.judgments, literal({}, JSONB)).op("||")(new)
    with ledger.transaction() as connection:
        connection.execute(update(jobs).where(jobs.c.id == job_id).values(judgments=extended))


def kept(ledger: Ledger, sessions: Sequence[UUID]) -> dict[str, Judgment]:
    """Those of every job that took one of these sessions."""
    asked = jobs.c.source_session_ids.overlap(sessions) & jobs.c.judgments.is_not(None)
    rows = ledger.rows(select(jobs.c.judgments).where(asked))
    return {id_: found for row in rows for id_, found in _BY_PAIR.validate_python(row.judgments).items()}
