"""A rule, and what is counted of it."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Literal
from uuid import UUID

from rumen.model.evidence import Evidence
from rumen.model.repositories import KnownRepository
from rumen.model.sessions import SessionRef

RuleKind = Literal["snag", "reminder"]
# `replaced` by a rewording. An `own` line stands in the user's instruction file, and Rumen only watches it.
RuleState = Literal["proposed", "accepted", "rejected", "replaced", "own"]
LearnerName = Literal["claude", "codex", "gemini", "opencode", "api", "anthropic", "openai"]
# When a rule applies and what follows it, with the keys that `checks/shape.py` allows.
Check = dict[str, Any]


@dataclass(frozen=True, slots=True)
class Stop:
    """Where a check would have stopped a session. It quotes nothing, so nothing in it needs retracting."""

    session_id: UUID
    at: datetime
    borne_out: bool  # the user then asked for what the rule says, or the call failed
    place: int  # among the record's actions


@dataclass(frozen=True, slots=True)
class Backtest:
    """A check, tried on the sessions from before it existed."""

    sessions: int
    stops: tuple[Stop, ...]
    recommended: bool


@dataclass(frozen=True, slots=True)
class RuleEffect:
    """How many sessions met a rule's error or instruction, before and since the user accepted it."""

    accepted_at: datetime
    hit_before: int
    sessions_before: int
    hit_since: int
    sessions_since: int  # for a reminder, only those that a model has read or that repeat a cited message
    sessions_clear: int = 0  # since it last came up
    sessions_unread: int = 0  # a reminder's other sessions since
    failed_as_advised: int = 0  # of `hit_since`: every command of the line had been run
    # For a rule with a check: the sessions since in which its moment came, and those that broke it.
    applied_since: int | None = None
    broken_since: int | None = None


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
    written_to: tuple[str, ...] = ()  # those files, each from the top of its checkout
    repositories: tuple[KnownRepository, ...] = field(default=(), hash=False)  # until a run has stored them
    insight_id: UUID | None = None
    effect: RuleEffect | None = None
    read: tuple[str, ...] = ()  # a mark for each session since that a model has read
    replaces: UUID | None = None  # the accepted rule that it rewords
    file: str = ""  # where an `own` line stands
    check: Check | None = field(default=None, hash=False)
    backtest: Backtest | None = None
    enforced: bool = False  # the hook stops an agent that is about to break the check. Only the user sets it
    accepted: bool = field(init=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "accepted", self.state == "accepted")
        if self.effect:  # so that a rule has one number of sessions, wherever it is shown
            object.__setattr__(self, "sessions", self.effect.hit_before + self.effect.hit_since)

    def holds_in(self, project: str | None) -> bool:
        return self.everywhere or project in self.projects

    def was_in_force(self, session: SessionRef) -> bool:
        """An agent reads its rules when a session begins."""
        return bool(self.decided_at and session.start > self.decided_at) and self.holds_in(session.project)
