"""A rule, and what is counted of it."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import Literal
from uuid import UUID

from rumen.model.evidence import Evidence

RuleKind = Literal["snag", "reminder"]
# `replaced` by a rewording. An `own` line stands in the user's instruction file, and Rumen only watches it.
RuleState = Literal["proposed", "accepted", "rejected", "replaced", "own"]
LearnerName = Literal["claude", "codex", "gemini", "opencode", "api", "anthropic", "openai"]


@dataclass(frozen=True, slots=True)
class RuleEffect:
    """How many sessions met a rule's error or instruction, before and since the user accepted it."""

    accepted_at: datetime
    hit_before: int
    sessions_before: int
    hit_since: int
    sessions_since: int
    sessions_clear: int = 0  # since it last came up


@dataclass(frozen=True, slots=True)
class Rule:
    """One line for an agent. No agent starts with it, and no file gets it, until the user accepts it."""

    id: UUID
    line: str
    state: RuleState
    kind: RuleKind
    author: Literal["rumen", "model", "user"]  # who first worded it
    projects: tuple[str, ...] = ()
    everywhere: bool = False  # the user's rule in every project, which no repository's file gets
    keys: tuple[str, ...] = ()  # of the failures that it answers, and of the messages that it rests on
    sessions: int = 0  # in which its failure or instruction came up
    first_seen: datetime | None = None
    last_seen: datetime | None = None
    quiet: bool = False  # its failure or instruction has stopped coming up
    evidence: tuple[Evidence, ...] = ()  # some of those sessions, oldest first
    cautions: tuple[str, ...] = ()  # what the user should know before accepting it
    decided_at: datetime | None = None
    written: tuple[str, ...] = ()  # receipts for the lines that this ledger has put into a file
    insight_id: UUID | None = None
    effect: RuleEffect | None = None
    replaces: UUID | None = None  # the accepted rule that it rewords
    file: str = ""  # where an `own` line stands
    accepted: bool = field(init=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "accepted", self.state == "accepted")

    def holds_in(self, project: str | None) -> bool:
        return self.everywhere or project in self.projects
