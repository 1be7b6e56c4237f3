"""The parts of the brief that every format lays out: cards of labelled lines."""

from dataclasses import dataclass

from rumen.model import known_project
from rumen.text.privacy import plain

ID_CHARS = 8
NAME_CHARS, _TEXT_CHARS = 48, 600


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


def one_line(text: str, limit: int = _TEXT_CHARS) -> str:
    text = " ".join(plain(text).split())
    return text if len(text) <= limit else text[: limit - 1].rstrip() + "…"


def project_name(project: str | None) -> str:
    return one_line(known_project(project) or "", NAME_CHARS) or "unknown project"
