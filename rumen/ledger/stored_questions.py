"""Reading, asking and answering questions."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from datetime import datetime
from uuid import UUID

from sqlalchemy import case, func, select, text, update

from rumen.ledger.database import NOW, Ledger
from rumen.ledger.rows import users_words, utc
from rumen.ledger.stored_rows import Row, read_row
from rumen.ledger.tables import questions

# Other programs may store an answer without setting `state`.
_STATE = case((questions.c.answer.is_not(None), "answered"), else_=questions.c.state)
_READ_ONLY = text(
    "SELECT current_setting('transaction_read_only')::boolean"
    " OR NOT has_column_privilege('rumen_questions', 'asked_at', 'UPDATE')"
)


def list_questions(
    ledger: Ledger,
    *,
    ids: Collection[UUID] | None = None,
    states: Collection[str] = (),
    projects: Collection[str] = (),
    since: datetime | None = None,
    limit: int | None = None,
) -> list[Row]:
    """The questions that pass every given filter, newest first."""
    statement = select(questions).order_by(questions.c.created_at.desc(), questions.c.id).limit(limit)
    if ids is not None:
        statement = statement.where(questions.c.id.in_(list(ids)))
    if states:
        statement = statement.where(_STATE.in_(list(states)))
    if projects:
        statement = statement.where(questions.c.projects.overlap(list(projects)))
    if since:
        statement = statement.where(questions.c.created_at >= since)
    return [read_row(row) for row in ledger.rows(statement)]


def get_question(ledger: Ledger, prefix: str) -> Row:
    return list_questions(ledger, ids=[ledger.resolve(questions, prefix)])[0]


def mark_asked(ledger: Ledger, shown: Sequence[Row]) -> list[Row]:
    """Set `asked_at` on the open questions that are being shown for the first time."""
    fresh = [question.id for question in shown if question.shown_state == "open" and not question.asked_at]
    if not fresh:
        return list(shown)
    asking = (
        update(questions)
        .where(questions.c.id.in_(fresh))
        .values(asked_at=func.coalesce(questions.c.asked_at, NOW))
    )
    with ledger.transaction() as connection:
        if connection.scalar(_READ_ONLY):  # they are shown all the same
            return list(shown)
        times = {
            id_: utc(at) for id_, at in connection.execute(asking.returning(*questions.c["id", "asked_at"]))
        }
    return [replace(question, asked_at=times.get(question.id, question.asked_at)) for question in shown]


def answer(ledger: Ledger, prefix: str, words: str) -> Row:
    return _settle(ledger, prefix, state="answered", answer=users_words(words, "answer"), answered_at=NOW)


def dismiss(ledger: Ledger, prefix: str) -> Row:
    return _settle(ledger, prefix, state="dismissed")


def _settle(ledger: Ledger, prefix: str, **values: object) -> Row:
    id_ = ledger.resolve(questions, prefix)
    asked = func.coalesce(questions.c.asked_at, func.now())
    with ledger.locked() as connection:
        connection.execute(update(questions).where(questions.c.id == id_).values(asked_at=asked, **values))
    return get_question(ledger, str(id_))
