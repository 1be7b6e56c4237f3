"""Taking quotes back out of the ledger."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import Literal
from uuid import UUID

from sqlalchemy import ColumnElement, Update, case, text, update

from rumen.ledger.database import NOW, Ledger
from rumen.ledger.rows import basis, insight_values
from rumen.ledger.tables import FROM_FAILURES, insights, questions
from rumen.model import SESSION_TYPE, WITHDRAWN, Insight, Origin, Question, StoredInsight

# Only what is needed to check a quote, so that a run with nothing to do stays quick.
_CITATIONS = """
SELECT '{noun}', id, memory_id, content_hash, project, source_type, source, place, false
FROM {table}, jsonb_to_recordset(evidence)
    AS item (memory_id uuid, content_hash text, project text, source_type text, source text, place text)
WHERE kind IS NOT NULL AND {prose}
UNION ALL
SELECT '{noun}', id, session_id, subject ->> 'text_hash', subject ->> 'project', '{session}',
       subject ->> 'source', subject ->> 'place', true
FROM {table} WHERE subject IS NOT NULL AND {prose}
"""
_PROSE = {
    "insight": "signatures = '{}'",
    "question": "NOT EXISTS (SELECT FROM rumen_insights i WHERE i.id = insight_id AND signatures <> '{}')",
}


@dataclass(frozen=True, slots=True)
class Citation:
    """One memory or session that a row quotes, as it was then."""

    noun: Literal["insight", "question"]
    row_id: UUID
    id: UUID
    text_hash: str
    project: str | None
    source_type: str
    origin: Origin
    is_subject: bool


def citations(ledger: Ledger) -> Iterator[Citation]:
    for noun, table in (("insight", insights), ("question", questions)):
        for row in ledger.rows(
            text(_CITATIONS.format(noun=noun, table=table.name, session=SESSION_TYPE, prose=_PROSE[noun]))
        ):
            yield Citation(*row[:6], Origin(row[6], row[7]), row[8])  # type: ignore[call-arg]


def retract_insights(which: ColumnElement[bool]) -> Update:
    # TermDeck knows no `state`: it hides a confidence of 0, and does not count what was acted upon.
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
    return (
        update(insights)
        .where(which & insights.c.kind.is_not(None))
        .values(**gone, state="retracted", confidence=0, acted_upon=True, backfilled=False, updated_at=NOW)
    )


def give_way(sessions: Collection[UUID]) -> Update:
    """Retract the sessions' open prior art from prose, to make room for one that rests on a failure."""
    return retract_insights(
        insights.c.session_id.in_(list(sessions)) & (insights.c.state == "open") & ~FROM_FAILURES
    )


def withdraw_questions(which: ColumnElement[bool]) -> Update:
    """Remove the questions' text and quotes. An answer is the user's own, so it stays."""
    state = case((questions.c.state == "open", "retracted"), else_=questions.c.state)
    gone: dict[str, object] = {
        "question": WITHDRAWN,
        "context": None,
        "subject": None,
        "evidence": [],
        "projects": [],
    }
    return update(questions).where(which).values(**gone, state=state)


def revise_insight(ledger: Ledger, stored: StoredInsight, revised: Insight | None) -> bool:
    """Replace or retract the insight, and return true. One that changed meanwhile is left to the next run."""
    unchanged = (insights.c.id == stored.id) & (insights.c.updated_at == stored.updated_at)
    statement = retract_insights(unchanged)
    if revised and revised.text == stored.insight_text:  # no news for the user, so `updated_at` stays
        statement = (
            update(insights)
            .where(unchanged)
            .values(insight_values(revised) | {"confidence": stored.confidence})
        )
    elif revised:
        values = insight_values(revised) | ({"confidence": 0} if stored.state == "dismissed" else {})
        statement = update(insights).where(unchanged).values(**values, updated_at=NOW)
    with ledger.locked() as connection:
        return bool(connection.execute(statement).rowcount)


def revise_question(ledger: Ledger, question_id: UUID, revised: Question | None) -> None:
    this = questions.c.id == question_id
    statement = withdraw_questions(this)
    if revised:
        values = basis(revised.subject, revised.evidence)
        statement = update(questions).where(this, questions.c.question != WITHDRAWN).values(values)
    with ledger.transaction() as connection:
        connection.execute(statement)
