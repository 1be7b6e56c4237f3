"""Taking quotes back out of the ledger."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Literal, NamedTuple
from uuid import UUID

from sqlalchemy import ColumnElement, Update, case, text, update

from rumen.ledger.database import NOW, Ledger
from rumen.ledger.kept import KeptInsight, KeptQuestion
from rumen.ledger.rows import basis, insight_values
from rumen.ledger.tables import FROM_FAILURES, VERDICT, insights, questions
from rumen.ledger.traces import Trace
from rumen.model import SESSION_TYPE, WITHDRAWN, Insight, Origin, Question

Noun = Literal["insight", "question"]

# Only what is needed to check a quote, so that a run with nothing to do stays quick.
_CITATIONS = """
SELECT id, false, item.* FROM {table}, jsonb_to_recordset(evidence) AS item (
    source text, place text, memory_id uuid, content_hash text, project text, folder text,
    source_type text, date timestamptz, quote text)
WHERE kind IS NOT NULL AND {prose}
UNION ALL
SELECT id, true, source, place, session_id, text_hash, project, folder, '{session}', date, quote
FROM {table}, jsonb_to_record(subject) AS item (
    source text, place text, text_hash text, project text, folder text, date timestamptz, quote text)
WHERE subject IS NOT NULL AND {prose}
"""
_PROSE: dict[Noun, str] = {
    "insight": "signatures = '{}'",
    "question": "rule IS NULL",
}


class RowName(NamedTuple):
    noun: Noun
    id: UUID


@dataclass(frozen=True, slots=True)
class Citation:
    """One memory or session that a row quotes, as it was then."""

    row: RowName
    is_subject: bool
    origin: Origin
    id: UUID
    text_hash: str
    project: str | None
    folder: str | None
    source_type: str
    date: datetime
    quote: str


def citations(ledger: Ledger) -> Iterator[Citation]:
    for noun, prose in _PROSE.items():
        query = _CITATIONS.format(table=f"rumen_{noun}s", session=SESSION_TYPE, prose=prose)
        for id_, is_subject, source, place, *rest in ledger.rows(text(query)):
            yield Citation(RowName(noun, id_), is_subject, Origin(source, place), *rest)


def retract_insights(which: ColumnElement[bool], trace: Trace | None = None) -> Update:
    gone: dict[str, object] = {
        "insight_text": WITHDRAWN,
        "summary": None,
        "snag": None,
        "snag_history": None,
        "subject": None,
        "evidence": [],
        "source_memory_ids": [],
        "projects": [],
    }
    # TermDeck knows no `state`: it hides a confidence of 0, and does not count what was acted upon.
    hidden = {"state": "retracted", "confidence": 0, "acted_upon": True, "backfilled": False}
    kept = {"verdict": VERDICT, "trace": trace and trace.value(), "updated_at": NOW}
    return update(insights).where(which).values(**gone, **hidden, **kept)


def give_way(sessions: Collection[UUID]) -> Update:
    """Retract the sessions' open prior art from prose, to make room for one that rests on a failure."""
    return retract_insights(
        insights.c.session_id.in_(list(sessions)) & (insights.c.state == "open") & ~FROM_FAILURES
    )


def withdraw_questions(which: ColumnElement[bool], trace: Trace | None = None) -> Update:
    """Remove the questions' text and quotes. An answer is the user's own, so it stays."""
    state = case((questions.c.state == "open", "retracted"), else_=questions.c.state)
    gone: dict[str, object] = {
        "question": WITHDRAWN,
        "context": None,
        "subject": None,
        "evidence": [],
        "projects": [],
    }
    return update(questions).where(which).values(**gone, state=state, trace=(trace or Trace()).value())


def revise_insight(ledger: Ledger, row: KeptInsight, revised: Insight | None, trace: Trace) -> bool:
    """Replace or retract the insight, and return true. One that changed meanwhile is left to the next run."""
    stored = row.stored
    unchanged = (insights.c.id == stored.id) & (insights.c.updated_at == stored.updated_at)
    statement = retract_insights(unchanged, trace)
    if revised:
        values: dict[str, Any] = insight_values(revised) | {"trace": trace.value()}
        if revised.text != stored.insight_text:  # else it is no news for the user
            values["updated_at"] = NOW
        if stored.state == "dismissed" or revised.text == stored.insight_text:
            values["confidence"] = stored.confidence
        statement = update(insights).where(unchanged).values(values)
    with ledger.locked() as connection:
        return bool(connection.execute(statement).rowcount)


def restate_question(ledger: Ledger, row: KeptQuestion, revised: Question | None, trace: Trace) -> None:
    """Note what has become of its sources, or withdraw it until they are back."""
    this = (questions.c.id == row.stored.id) & (questions.c.question != WITHDRAWN)
    statement = withdraw_questions(this, trace)
    if revised:
        values = basis(revised.subject, revised.evidence) | {"trace": trace.value()}
        statement = update(questions).where(this).values(values)
    with ledger.locked() as connection:
        connection.execute(statement)


def revise_question(ledger: Ledger, question_id: UUID, _: None) -> None:
    """Withdraw a question that has lost its point."""
    with ledger.locked() as connection:
        connection.execute(withdraw_questions(questions.c.id == question_id))
