"""Insights and questions, as the ledger holds them."""

from dataclasses import dataclass
from datetime import datetime
from typing import Literal
from uuid import UUID

from rumen.model.evidence import Evidence, Subject
from rumen.model.findings import InsightKind, QuestionKind
from rumen.model.snags import Snag

QuestionState = Literal["open", "answered", "dismissed", "retracted"]


@dataclass(frozen=True, slots=True)
class Answer:
    question_id: UUID
    question: str
    answer: str
    answered_at: datetime


@dataclass(frozen=True, slots=True)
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
    is_rule: bool = False

    @property
    def shown_state(self) -> str:
        """Other programs may store an answer without setting `state`."""
        return self.state if self.answer is None else "answered"

    @property
    def dismissed(self) -> bool:
        return self.verdict == "dismissed"
