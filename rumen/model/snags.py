"""A snag, as it is stored and shown."""

from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from rumen.model.rules import RuleEffect

Ending = Literal["remedy", "edited", "retried", "various", "unknown"]


@dataclass(frozen=True, slots=True)
class Remedy:
    """What was seen to get sessions past a failure."""

    how: Literal["changed", "ran"]  # `command` took the failing one's place, or ran before its retry
    command: str
    without: str  # the part of the failing command that a changed one leaves out
    times: int  # the sessions in which it worked
    example: str = ""  # `command` as one session ran it, with the arguments that differ between sessions
    failing: str = ""  # the command that had failed there
    projects: tuple[str, ...] = ()  # where it worked
    portable: bool = False  # it names nothing of those projects, so it may be told in others
    harmless: bool = False  # by its kind, so an agent may be told it unasked
    change: str = ""  # what the sessions agreed on, as `snags.changes.Attempt` names it


@dataclass(frozen=True, slots=True)
class Snag:
    """A failure with one cause in three or more sessions. Safe to store and show."""

    error: str
    command: str
    sessions_hit: int
    sessions: int  # all in its projects
    sessions_since: int  # in its projects, after the last one that hit it
    failures: int  # commands that failed so, of which a session may have many
    last_hit: datetime
    ending: Ending  # how most sessions got past it
    remedy: Remedy | None = None
    lint_rule: str = ""
    rule_effect: RuleEffect | None = None


@dataclass(frozen=True, slots=True)
class KnownFailure:
    """A failure that sessions got past, however few. Safe to store and show."""

    keys: tuple[str, ...]  # of its signatures
    snag: Snag  # it has a remedy
    projects: tuple[str, ...]
    everywhere: bool  # it names no project, and may be told in any that is not isolated
    muted: bool  # the user dismissed it
