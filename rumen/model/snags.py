"""A snag, as it is stored and shown."""

from dataclasses import dataclass
from datetime import datetime
from typing import Literal

Ending = Literal["remedy", "edited", "retried", "various", "unknown"]


@dataclass(frozen=True, slots=True)
class Remedy:
    """What was run after a failure, before the very same command passed."""

    command: str
    times: int  # the sessions in which it worked


@dataclass(frozen=True, slots=True)
class Snag:
    """A failure with one cause in three or more sessions. Safe to store and show."""

    error: str
    command: str
    sessions_hit: int
    sessions: int  # all in its projects
    sessions_since: int  # in its projects, after the last one that hit it
    last_hit: datetime
    ending: Ending  # how most sessions got past it
    remedy: Remedy | None = None
    lint_rule: str = ""
    came_next: tuple[str, ...] = ()  # the next commands and edits in the session that `error` is from
