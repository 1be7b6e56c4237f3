"""Insights and questions, as a run finds them."""

from dataclasses import dataclass
from typing import Literal

from rumen.model.evidence import Evidence, Subject

WITHDRAWN = "Withdrawn: what this rested on has changed or is gone."  # in place of a retracted text
InsightKind = Literal["prior_art", "recurring"]
QuestionKind = Literal["apply_fix", "superseded", "left_open", "make_rule"]


@dataclass(frozen=True, slots=True)
class Insight:
    kind: InsightKind
    fingerprint: str
    text: str
    confidence: float
    evidence: tuple[Evidence, ...]  # prior_art: best first. recurring: oldest first
    subject: Subject | None = None  # prior_art only
    summary: str | None = None  # the optional model's sentence, which `text` then begins with
