"""A finding is what one row should say, and a row is what the ledger holds under that finding's key."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import cached_property
from typing import Any, NamedTuple, Self
from uuid import UUID

from pydantic import TypeAdapter
from sqlalchemy import ColumnElement, Table, any_, false, func, literal, select
from sqlalchemy.dialects.postgresql import ARRAY

from rumen.ledger.database import Ledger
from rumen.ledger.rows import EVIDENCE, SUBJECT, read_rule, row_id
from rumen.ledger.tables import FROM_FAILURES, IS_RULE, insights, questions
from rumen.ledger.traces import Trace
from rumen.model.evidence import Evidence, Subject
from rumen.model.findings import WITHDRAWN, Insight, InsightKind, Question, QuestionKind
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


HISTORY, TRACE = TypeAdapter(SnagHistory), TypeAdapter(Trace)
SNAG: TypeAdapter[Snag | None] = TypeAdapter(Snag | None)


@dataclass(frozen=True)
class Finding:
    """An insight, a question or a rule. With neither evidence nor a subject, it retracts its row."""

    key: str  # the row's fingerprint
    kind: InsightKind | QuestionKind | None  # None on the TypeScript Rumen's rows
    text: str = WITHDRAWN
    evidence: tuple[Evidence, ...] = ()
    subject: Subject | None = None
    is_news: bool = False  # its row has not told this before: another problem, or another sighting
    is_old: bool = False  # it comes from a backfill, so it is marked as seen
    # For the row's trace
    lost: Mapping[UUID, str | None] = field(default_factory=dict)
    due_at: datetime | None = None
    # Of an insight
    score: float = 0
    summary: str | None = None
    # Of an insight that rests on failures
    signatures: tuple[str, ...] = ()  # hashed
    snag: Snag | None = None
    history: SnagHistory | None = None
    # Of a question
    context: str | None = None
    insight_id: UUID | None = None
    rule: Rule | None = None

    @classmethod
    def of_insight(cls, insight: Insight, **more: Any) -> Self:
        more |= {"score": insight.confidence, "summary": insight.summary}
        return cls(insight.fingerprint, insight.kind, insight.text, insight.evidence, insight.subject, **more)

    @classmethod
    def of_question(cls, question: Question, **more: Any) -> Self:
        more["context"] = question.context
        return cls(
            question.fingerprint, question.kind, question.text, question.evidence, question.subject, **more
        )

    @property
    def stands(self) -> bool:
        return bool(self.evidence or self.subject)

    @property
    def is_insight(self) -> bool:
        return self.kind in ("prior_art", "recurring")

    @property
    def quotes(self) -> list[str]:
        return [item.quote for item in (self.subject, *self.evidence) if item]


class Row:
    """A row of `rumen_insights` or `rumen_questions`, in any state. Its JSON is parsed when it is needed."""

    def __init__(self, table: Table, stored: Any) -> None:
        self.table = table
        self.columns: Mapping[str, Any] = stored._asdict()
        self.id: UUID = stored.id
        self.key: str = stored.fingerprint or str(stored.id)
        self.kind: InsightKind | QuestionKind | None = stored.kind
        self.state: str = stored.state
        self.session_id: UUID | None = stored.session_id
        self.signatures: tuple[str, ...] = tuple(self.columns.get("signatures", ()))
        self.forgotten = stored.forgotten_at is not None
        self._stored = stored

    @property
    def verdict(self) -> str | None:
        """What the user said: useful, dismissed or answered. It outlasts a retraction."""
        if self.table is insights:
            return self.columns["verdict"]  # type: ignore[no-any-return]
        return self.state if self.state in ("answered", "dismissed") else None

    @property
    def was_seen(self) -> bool:
        return bool(self.verdict or self.columns.get("asked_at"))

    @property
    def dismissed(self) -> bool:
        return self.verdict == "dismissed"

    @property
    def stands(self) -> bool:
        return bool(self.columns["evidence"] or self.columns["subject"])

    @cached_property
    def evidence(self) -> tuple[Evidence, ...]:
        return EVIDENCE.validate_python(self.columns["evidence"] or ())

    @cached_property
    def subject(self) -> Subject | None:
        return SUBJECT.validate_python(self.columns["subject"])

    @cached_property
    def rule(self) -> Rule | None:
        return read_rule(self._stored) if self.columns.get("rule") else None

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
        column = self.columns.get
        return replace(
            self.retraction(),
            text=column("insight_text") or self.columns["question"],
            evidence=self.evidence,
            subject=self.subject,
            score=column("similarity") or 0,
            summary=column("summary"),
            snag=SNAG.validate_python(column("snag")),
            history=self.history if self.signatures else None,
            context=column("context"),
        )

    def retraction(self) -> Finding:
        insight_id = self.columns.get("insight_id")
        return Finding(self.key, self.kind, signatures=self.signatures, insight_id=insight_id, rule=self.rule)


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


_PROSE_INSIGHTS = insights.c.kind.is_not(None) & ~FROM_FAILURES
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


def bearing_on(sessions: Collection[SessionRef], question_keys: Collection[str] = ()) -> Scope:
    """The rows of these sessions and keys, and those that concern every session."""
    ids, keys = [ref.id for ref in sessions], [fingerprint("prior_art", ref.key) for ref in sessions]
    own = _among(insights.c.session_id, ids) | _among(insights.c.fingerprint, keys)
    shared = (insights.c.kind == "recurring") | (insights.c.verdict == "dismissed")
    asked = _among(questions.c.session_id, ids) | _among(questions.c.fingerprint, question_keys)
    return Scope(own | (_PROSE_INSIGHTS & shared), _PROSE_QUESTIONS & asked)


def _among(column: Any, values: Collection[object]) -> ColumnElement[bool]:
    """One array, since a statement may have only so many parameters."""
    return column == any_(literal(list(values), ARRAY(column.type)))  # type: ignore[no-any-return]


def read_rows(ledger: Ledger, scope: Scope) -> Rows:
    rows = []
    for table, which in scope.by_table():
        statement = select(table).where(which).order_by(table.c.created_at, table.c.id)
        rows += [Row(table, stored) for stored in ledger.rows(statement)]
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
