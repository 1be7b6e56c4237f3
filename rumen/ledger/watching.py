"""The traces of rows that wait for a source to come back."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any
from uuid import UUID

from sqlalchemy import Table, func, literal, select, update
from sqlalchemy.dialects.postgresql import JSONB

from rumen.ledger.database import Ledger
from rumen.ledger.kept import spoken_for
from rumen.ledger.tables import FROM_FAILURES, IS_RULE, insights, jobs, questions
from rumen.ledger.traces import Trace, Watched
from rumen.ledger.withdrawals import Noun, RowName
from rumen.model import WITHDRAWN

_TABLES: dict[Noun, Table] = {"insight": insights, "question": questions}


@dataclass(frozen=True)
class Waiting:
    row: RowName
    trace: Trace  # without its sketches
    column: Any  # what `trace` was read from


def _light(table: Table) -> Any:
    return table.c.trace.op("-")(literal("evidence")).op("-", return_type=JSONB)(literal("problem"))


def waiting(ledger: Ledger) -> list[Waiting]:
    found = list(_untraced(ledger))
    for noun, table in _TABLES.items():
        waits = func.jsonb_exists(table.c.trace, "watched") | func.jsonb_exists(table.c.trace, "due_at")
        for id_, column in ledger.rows(select(table.c.id, _light(table)).where(waits)):
            found.append(Waiting(RowName(noun, id_), Trace.read(column), column))
    return found


def _untraced(ledger: Ledger) -> Iterator[Waiting]:
    """Rows that release 0.1.0 retracted, or that gave way to a failure's. They wait for all they name."""
    made_by = select(jobs.c.sessions).where(jobs.c.id == insights.c.job_id).scalar_subquery()
    retracted = ledger.rows(
        select(*insights.c["id", "session_id", "dismissed_memory_ids"], made_by).where(
            insights.c.state == "retracted", insights.c.trace.is_(None), ~FROM_FAILURES
        )
    )
    taken = spoken_for(ledger, [row.session_id for row in retracted]) if retracted else set()
    for id_, session, memories, outcomes in retracted:
        # A recurring problem names no session, but its job does.
        matched = (one for one, entry in (outcomes or {}).items() if entry.get("outcome") != "empty")
        if session not in taken:
            yield _waiting_for(
                RowName("insight", id_), [session] if session else [*map(UUID, matched)], memories
            )
    withdrawn = select(*questions.c["id", "session_id", "source_memory_ids"]).where(
        questions.c.question == WITHDRAWN, questions.c.trace.is_(None), ~IS_RULE
    )
    for id_, session, memories in ledger.rows(withdrawn):
        yield _waiting_for(RowName("question", id_), [session] if session else memories, memories)


def _waiting_for(row: RowName, sessions: list[UUID], memories: list[UUID]) -> Waiting:
    watched = tuple(Watched(id_, None, None) for id_ in dict.fromkeys([*sessions, *memories]))
    return Waiting(row, Trace(sessions=frozenset(sessions), watched=watched), None)


def note(ledger: Ledger, changes: Mapping[RowName, tuple[Waiting, Trace]]) -> None:
    """Store what the rows now wait for. One that changed meanwhile is left to the next run."""
    for (noun, id_), (before, after) in changes.items():
        table = _TABLES[noun]
        unchanged = table.c.trace.is_(None) if before.column is None else _light(table) == before.column
        rest = func.coalesce(table.c.trace, literal({}, JSONB)).op("-")(literal("due_at"))
        trace = rest.op("||")(literal(after.value(), JSONB))
        with ledger.locked() as connection:
            connection.execute(update(table).where(table.c.id == id_, unchanged).values(trace=trace))
