"""The rows that the ledger holds, and the scopes by which a run reads them."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import cached_property
from typing import Any, NamedTuple
from uuid import UUID

from pydantic import TypeAdapter
from sqlalchemy import ColumnElement, Table, any_, false, func, literal, select
from sqlalchemy.dialects.postgresql import ARRAY

from rumen.ledger.database import Ledger
from rumen.ledger.rows import columns, read_rule, row_id
from rumen.ledger.tables import FROM_FAILURES, IS_LESSON, IS_RULE, insights, questions
from rumen.ledger.traces import Trace
from rumen.model.evidence import Evidence, Subject
from rumen.model.findings import Finding, InsightKind, QuestionKind
from rumen.model.keys import fingerprint
from rumen.model.rules import Rule
from rumen.model.sessions import SessionRef
from rumen.model.snags import Snag
from rumen.snags.grouping import Hit
from rumen.snags.tally import Day


@dataclass(frozen=True)
class SnagHistory:
    """What a row was worked out from, kept for when the transcripts have expired."""

    hits: tuple[Hit, ...] = ()
    days: tuple[Day, ...] = ()

    def as_stored(self) -> Any:
        return HISTORY.dump_python(self, mode="json", exclude_defaults=True)


HISTORY, TRACE = TypeAdapter(SnagHistory), TypeAdapter(Trace)
SNAG: TypeAdapter[Snag | None] = TypeAdapter(Snag | None)


@dataclass(frozen=True, slots=True)
class Answer:
    question_id: UUID
    question: str
    answer: str
    answered_at: datetime


@dataclass(frozen=True)
class Row:
    """A row of `rumen_insights` or `rumen_questions`, in any state."""

    id: UUID
    is_insight: bool
    kind: InsightKind | QuestionKind | None  # None on the TypeScript Rumen's rows, which have no evidence
    state: str
    text: str
    created_at: datetime
    updated_at: datetime
    job_id: UUID | None = None
    fingerprint: str | None = None
    projects: tuple[str, ...] = ()
    source_memory_ids: tuple[UUID, ...] = ()
    session_id: UUID | None = None
    subject: Subject | None = None
    evidence: tuple[Evidence, ...] = ()
    verdict: str | None = None  # what the user said: useful, dismissed or answered. It outlasts a retraction
    forgotten_at: datetime | None = None
    # Of an insight
    similarity: float = 0  # the score, whatever the state
    confidence: float = 0  # 0 once dismissed or retracted
    acted_upon: bool = False
    backfilled: bool = False  # a backfill set `acted_upon`, and not the user
    dismiss_reason: str | None = None
    summary: str | None = None  # the optional model's sentence
    signatures: tuple[str, ...] = ()  # hashed
    snag: Snag | None = None
    answers: tuple[Answer, ...] = ()  # to its own questions, once `with_answers` has added them
    # Of a question
    context: str | None = None
    insight_id: UUID | None = None
    asked_at: datetime | None = None
    answered_at: datetime | None = None
    answer: str | None = None
    rule: Rule | None = None
    columns: Mapping[str, Any] = field(default_factory=dict, repr=False, compare=False)  # as stored

    def __hash__(self) -> int:
        return hash(self.id)

    @property
    def table(self) -> Table:
        return insights if self.is_insight else questions

    @property
    def key(self) -> str:
        return self.fingerprint or str(self.id)

    @property
    def shown_state(self) -> str:
        """Other programs may store an answer without setting `state`."""
        return self.state if self.answer is None else "answered"

    @property
    def forgotten(self) -> bool:
        return self.forgotten_at is not None

    @property
    def was_seen(self) -> bool:
        return bool(self.verdict or self.asked_at)

    @property
    def dismissed(self) -> bool:
        return self.verdict == "dismissed"

    @property
    def stands(self) -> bool:
        return bool(self.evidence or self.subject)

    @cached_property
    def history(self) -> SnagHistory:
        return HISTORY.validate_python(self.columns.get("snag_history") or {})

    @cached_property
    def trace(self) -> Trace:
        return TRACE.validate_python(self.columns["trace"] or {})

    @cached_property
    def known(self) -> Trace:
        """All that it says and has said."""
        return self.trace.including(self.subject, self.evidence)

    @cached_property
    def sessions(self) -> frozenset[UUID | str]:
        """The sessions that can find it again, as `session_names` has them."""
        if self.session_id:
            return frozenset([self.session_id])
        return frozenset([*self.known.cited, *self.known.occasions])

    @cached_property
    def finding(self) -> Finding:
        """What it says now."""
        return replace(
            self.retraction(),
            text=self.text,
            evidence=self.evidence,
            subject=self.subject,
            score=self.similarity,
            summary=self.summary,
            snag=self.snag,
            history=self.columns.get("snag_history"),
            context=self.context,
        )

    def retraction(self) -> Finding:
        return Finding(
            self.key, self.kind, signatures=self.signatures, insight_id=self.insight_id, rule=self.rule
        )


_ROW = TypeAdapter(Row)


def read_row(stored: Any) -> Row:
    values = columns(stored, adopted=not stored.kind)
    values = {name: value for name, value in values.items() if value is not None}
    values.setdefault("updated_at", values["created_at"])
    if is_insight := "insight_text" in values:
        values |= {"text": values["insight_text"], "similarity": stored.similarity or stored.confidence or 0}
    else:
        verdict = stored.state if stored.state in ("answered", "dismissed") else None
        values |= {"text": values["question"], "verdict": verdict, "rule": stored.rule and read_rule(stored)}
    values |= {"is_insight": is_insight, "kind": stored.kind, "columns": stored._asdict()}
    return _ROW.validate_python(values)


def session_names(ref: SessionRef) -> tuple[UUID, str]:
    """A session's id, and its name as an occasion of a recurring problem."""
    return ref.id, f"session:{ref.key}"


class Rows:
    """The rows of a scope, oldest first in each table."""

    def __init__(self, rows: Sequence[Row]) -> None:
        self._by_key = {row.key: row for row in rows}
        self._by_session: dict[UUID | None, list[Row]] = defaultdict(list)
        for row in rows:
            self._by_session[row.session_id].append(row)

    def __iter__(self) -> Iterator[Row]:
        return iter(self._by_key.values())

    def get(self, key: str) -> Row | None:
        return self._by_key.get(key)

    def of_session(self, session_id: UUID) -> Sequence[Row]:
        return self._by_session.get(session_id, ())

    def id_of(self, key: str) -> UUID:
        """The id that the row has or will have. Two workers that find one thing give it one id."""
        return self._by_key[key].id if key in self._by_key else row_id(key)


class Scope(NamedTuple):
    """The rows that some findings depend on."""

    insights: ColumnElement[bool] = false()
    questions: ColumnElement[bool] = false()

    def by_table(self) -> list[tuple[Table, ColumnElement[bool]]]:
        pairs = [(insights, self.insights), (questions, self.questions)]
        return [(table, which) for table, which in pairs if which is not false()]


_PROSE_INSIGHTS = insights.c.kind.is_not(None) & ~FROM_FAILURES & ~IS_LESSON
_PROSE_QUESTIONS = questions.c.kind.is_not(None) & ~IS_RULE

RULES = Scope(questions=IS_RULE)
SNAGS_AND_RULES = Scope(FROM_FAILURES, IS_RULE)
# Snags and Rumen's own rules are worked out afresh in every run. The quotes of all other rows are checked.
QUOTING = Scope(
    _PROSE_INSIGHTS, _PROSE_QUESTIONS | (IS_RULE & (questions.c.rule["author"].astext != "rumen"))
)
DUE = Scope(func.jsonb_exists(insights.c.trace, "due_at"), func.jsonb_exists(questions.c.trace, "due_at"))


def with_ids(ids: Collection[UUID]) -> Scope:
    return Scope(_among(insights.c.id, ids), _among(questions.c.id, ids))


def questions_about(sessions: Collection[UUID]) -> Scope:
    return Scope(questions=_among(questions.c.session_id, sessions))


def searched_for(sessions: Collection[SessionRef]) -> Scope:
    """The rows that searches for these sessions depend on: their own, and problems that lost a sighting."""
    ids, keys = [ref.id for ref in sessions], [fingerprint("prior_art", ref.key) for ref in sessions]
    own = _among(insights.c.session_id, ids) | _among(insights.c.fingerprint, keys)
    waiting = (insights.c.kind == "recurring") & func.jsonb_exists(insights.c.trace, "lost")
    return Scope(own | waiting, _PROSE_QUESTIONS & _among(questions.c.session_id, ids))


def bearing_on(sessions: Collection[SessionRef], question_keys: Collection[str]) -> Scope:
    """Those rows, the questions with these keys, and the rows that concern every session."""
    own, shared = (
        searched_for(sessions),
        (insights.c.kind == "recurring") | (insights.c.verdict == "dismissed"),
    )
    asked = _among(questions.c.fingerprint, question_keys)
    return Scope(own.insights | (_PROSE_INSIGHTS & shared), own.questions | asked)


def _among(column: Any, values: Collection[object]) -> ColumnElement[bool]:
    """One array, since a statement may have only so many parameters."""
    return column == any_(literal(list(values), ARRAY(column.type)))  # type: ignore[no-any-return]


def read_rows(ledger: Ledger, scope: Scope) -> Rows:
    rows = []
    for table, which in scope.by_table():
        statement = select(table).where(which).order_by(table.c.created_at, table.c.id)
        rows += [read_row(stored) for stored in ledger.rows(statement)]
    return Rows(rows)


def failure_rows(ledger: Ledger) -> list[Row]:
    """The insights that rest on failures."""
    return list(read_rows(ledger, Scope(FROM_FAILURES)))


def sessions_with_open_prose(ledger: Ledger) -> set[UUID]:
    is_open = _PROSE_INSIGHTS & (insights.c.kind == "prior_art") & (insights.c.state == "open")
    return {row.session_id for row in ledger.rows(select(insights.c.session_id).where(is_open))}


def dismissed_quotes(ledger: Ledger) -> list[str]:
    """Those of the recurring problems in prose that the user has dismissed."""
    dismissed = _PROSE_INSIGHTS & (insights.c.kind == "recurring") & (insights.c.state == "dismissed")
    return [item.quote for row in read_rows(ledger, Scope(dismissed)) for item in row.evidence]
