"""What one row of the ledger should say."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Literal
from uuid import UUID

from rumen.model.evidence import Evidence, Subject
from rumen.model.rules import Rule
from rumen.model.snags import Snag

WITHDRAWN = "Withdrawn: what this rested on has changed or is gone."  # in place of a retracted text
InsightKind = Literal["prior_art", "recurring"]
QuestionKind = Literal["apply_fix", "superseded", "left_open", "make_rule"]


@dataclass(frozen=True)
class Finding:
    """An insight, a question or a rule. With neither evidence nor a subject, it retracts its row."""

    key: str  # the row's fingerprint
    kind: InsightKind | QuestionKind | None  # None on the TypeScript Rumen's rows
    text: str = WITHDRAWN
    evidence: tuple[Evidence, ...] = ()  # of prior art, best first. Of a recurring problem, oldest first
    subject: Subject | None = None
    is_news: bool = False  # its row has not told this before: another problem, or another sighting
    is_old: bool = False  # it comes from a backfill, so it is marked as seen
    # For the row's trace
    lost: Mapping[UUID, str | None] = field(default_factory=dict)
    due_at: datetime | None = None
    # Of an insight
    score: float = 0
    summary: str | None = None  # the optional model's sentence, which `text` then begins with
    # Of an insight that rests on failures
    signatures: tuple[str, ...] = ()  # hashed
    snag: Snag | None = None
    history: Mapping[str, Any] | None = None  # a `SnagHistory`, as it is stored
    # Of a question
    context: str | None = None
    insight_id: UUID | None = None
    rule: Rule | None = None

    @property
    def stands(self) -> bool:
        return bool(self.evidence or self.subject)

    @property
    def is_insight(self) -> bool:
        return self.kind in ("prior_art", "recurring")

    @property
    def quotes(self) -> list[str]:
        return [item.quote for item in (self.subject, *self.evidence) if item]
