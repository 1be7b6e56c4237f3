"""Insights and questions, as the ledger holds them."""

from dataclasses import dataclass
from datetime import datetime
from typing import Literal
from uuid import UUID

from rumen.model.evidence import Evidence, Subject
from rumen.model.findings import InsightKind, QuestionKind
from rumen.model.snags import Snag

InsightState = Literal["open", "useful", "dismissed", "retracted"]
QuestionState = Literal["open", "answered", "dismissed", "retracted"]


@dataclass(frozen=True, slots=True)
class Answer:
    question_id: UUID
    question: str
    answer: str
    answered_at: datetime


@dataclass(frozen=True, slots=True)
class StoredInsight:
    """A row of `rumen_insights`. `kind` is None, and `evidence` empty, on the TypeScript Rumen's rows."""

    id: UUID
    job_id: UUID | None
    kind: InsightKind | None
    state: InsightState
    insight_text: str
    confidence: float  # 0 once dismissed or retracted
    similarity: float  # the score, whatever the state
    projects: tuple[str, ...]
    source_memory_ids: tuple[UUID, ...]
    created_at: datetime
    updated_at: datetime
    acted_upon: bool = False
    session_id: UUID | None = None
    subject: Subject | None = None
    evidence: tuple[Evidence, ...] = ()
    fingerprint: str | None = None
    dismiss_reason: str | None = None
    answers: tuple[Answer, ...] = ()  # to its own questions
    summary: str | None = None  # the optional model's sentence
    snag: Snag | None = None
    verdict: Literal["useful", "dismissed"] | None = None  # it outlasts a retraction
    forgotten_at: datetime | None = None


@dataclass(frozen=True, slots=True)
class StoredQuestion:
    """A row of `rumen_questions`."""

    id: UUID
    job_id: UUID | None
    kind: QuestionKind | None
    state: QuestionState
    question: str
    context: str | None
    created_at: datetime
    projects: tuple[str, ...] = ()
    source_memory_ids: tuple[UUID, ...] = ()
    session_id: UUID | None = None
    insight_id: UUID | None = None
    subject: Subject | None = None
    evidence: tuple[Evidence, ...] = ()
    asked_at: datetime | None = None
    answered_at: datetime | None = None
    answer: str | None = None
