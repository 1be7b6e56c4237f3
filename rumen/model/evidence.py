"""The quotes that a row rests on."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from uuid import UUID

from rumen.model.matches import Signal
from rumen.model.sessions import (
    MNESTRA,
    SESSION_TYPE,
)

MAX_QUOTE_CHARS = 220


@dataclass(frozen=True, slots=True)
class Evidence:
    """What a memory said when it was cited: historical, not verified. Safe to store and show."""

    memory_id: UUID  # a session's id when `source_type` is SESSION_TYPE
    quote: str
    project: str | None
    date: datetime
    source_type: str
    content_hash: str
    similarity: float
    signals: Mapping[str, Signal] = field(default_factory=dict)
    shared_words: tuple[str, ...] = ()
    is_fix: bool = False  # the quote records a fix that was made, not a plan or a symptom
    occasion: str = ""
    source: str = MNESTRA
    place: str = ""
    folder: str = ""  # where its session began, so that an exclusion reaches it after it has expired
    typed: bool = False  # the quote is what a person typed, word for word
    neighbour: bool = False  # it shares the topic of a lookup, but no stated problem
    summarised: bool = False  # a model's sentence rests on more of both texts than their quotes
    # The rest is set where the evidence is a failed command, whose error line is then the quote.
    command: str | None = None
    remedy: str | None = None  # what got that session past it
    turns: tuple[str, ...] = ()  # those around the failure, a line each
    file: str = ""  # the transcript
    line: int = 0
    resume: str = ""
    # In a lookup, one item stands for all the sessions that met the failure.
    sessions_hit: int = 0
    times_worked: int = 0

    @property
    def is_session(self) -> bool:
        return self.source_type == SESSION_TYPE


@dataclass(frozen=True, slots=True)
class Subject:
    """The session that an insight or question is about. Safe to store and show."""

    session_id: UUID
    quote: str  # what it dealt with; empty once the session is gone or changed
    project: str | None
    date: datetime
    text_hash: str
    source: str = MNESTRA
    place: str = ""
    folder: str = ""
