"""What the scorer finds for a session."""

from collections.abc import Mapping
from dataclasses import dataclass

from rumen.model.sessions import (
    Memory,
    Replacement,
    Session,
)

MAX_CITATIONS = 5
MIN_SIGHTINGS = 3  # of a problem, before it counts as recurring


@dataclass(frozen=True, slots=True)
class Signal:
    raw: float
    weight: float
    final: float


@dataclass(frozen=True, slots=True)
class Match:
    """A memory that resembles a session. The `final`s of its signals sum to `similarity`."""

    memory: Memory
    similarity: float
    signals: Mapping[str, Signal]
    shared_words: tuple[str, ...]  # as written, most telling first, never from a secret
    passage: str  # the memory's text, scrubbed and without chatter, in its own order: quote from this
    occasion: str  # equal for memories that are one piece of evidence
    statement: str = ""  # the memory's sentences that state the shared problem
    own_statement: str = ""  # and the session's
    same_problem: bool = True  # False for a neighbour: the topic is shared, but no stated problem
    # These two come from the optional model.
    fix: str = ""  # the memory's own words
    summary: str | None = None


@dataclass(frozen=True, slots=True)
class Judgment:
    """What the optional model said of a match. It is stored, so it holds no text."""

    same: bool  # False is a veto
    fix: tuple[int, int] | None = None  # where the memory states it


@dataclass(frozen=True, slots=True)
class Relation:
    """Everything that was found for one session."""

    session: Session
    passage: str  # the session's text, scrubbed and without chatter; empty when nothing is left
    matches: tuple[Match, ...] = ()  # at or above the threshold, best first, at most MAX_CITATIONS
    near_miss: Match | None = None  # the best one below the threshold
    # Three or more distinct occasions that all resemble each other, this session among them; else none.
    sightings: tuple[Match, ...] = ()
    # The session follows `old` rather than `new`, although it began after the change.
    leans_on: Replacement | None = None
    met_dismissed: bool = False  # no match is left, but one that the user dismissed was close enough

    @property
    def everything(self) -> tuple[Match, ...]:
        return (*self.matches, *self.sightings)
