"""The parts of the brief that every format lays out: cards of labelled lines."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime

from rumen.model import Evidence, known_project
from rumen.privacy.scrub import plain

ID_CHARS = 8
NAME_CHARS, _TEXT_CHARS = 48, 600

Day = Callable[[datetime], str]


@dataclass(frozen=True, slots=True)
class Line:
    label: str
    text: str
    place: str = ""  # project, date and source
    key: bool = False  # the most important line of its card
    code: bool = False  # a command or its output, which must be copied exactly
    aside: str = ""


@dataclass(frozen=True, slots=True)
class Card:
    id: str
    title: str
    score: str
    lines: tuple[Line, ...]
    command: str
    other_verbs: tuple[str, ...]
    sightings: tuple[Evidence, ...] = ()  # for a format that can draw a timeline


@dataclass(frozen=True, slots=True)
class Section:
    name: str  # for a format to choose a colour by
    heading: str
    hint: str
    cards: tuple[Card, ...]


@dataclass(frozen=True, slots=True)
class Mention:
    """An insight that offers nothing to do, in one line."""

    id: str
    text: str


def one_line(text: str, limit: int = _TEXT_CHARS) -> str:
    text = " ".join(plain(text).split())
    return text if len(text) <= limit else text[: limit - 1].rstrip() + "…"


def project_name(project: str | None) -> str:
    return one_line(known_project(project) or "", NAME_CHARS) or "unknown project"
