"""The parts that every text is made of. Its overall shape is declared in `rumen.privacy.own_text`."""

from collections.abc import Iterable, Mapping, Sequence
from datetime import UTC, datetime
from typing import Any

from rumen.model.evidence import Evidence, Subject
from rumen.model.sessions import known_project
from rumen.privacy.scrub import scrub
from rumen.text.phrases import count
from rumen.text.sentences import clip

NOT_ADVICE = "What worked is history, not advice. Unless a rule of the user's says so, check that it is safe."
_MAX_NAME_CHARS = 32
# Curly quotes and question marks outside them mark where Rumen's text ends.
_STRAIGHT = str.maketrans("“”", '""')


def inline(text: str) -> str:
    """Someone else's words, fit to stand inside a sentence of Rumen's."""
    return " ".join(scrub(text).translate(_STRAIGHT).split())


def name(text: str | None) -> str:
    return clip(inline(text or "").replace("?", ""), _MAX_NAME_CHARS)


def day(date: datetime) -> str:
    return date.astimezone(UTC).date().isoformat()


def where_and_when(item: Evidence | Subject) -> str:
    project = name(known_project(item.project))
    return f"in {project} on {day(item.date)}" if project else f"on {day(item.date)}"


def in_projects(projects: Iterable[str | None], most: int = 3) -> str:
    """As in " in shop, billing and 2 other projects"; empty where none is known."""
    names = list(dict.fromkeys(filter(None, (name(known_project(project)) for project in projects))))
    while most > 1 and len(", ".join(names[:most])) > _MAX_NAME_CHARS + 10:
        most -= 1
    rest = names[most:]
    if len(rest) > 1 or (rest and len(rest[0]) > len("1 other project")):
        names[most:] = [count(len(rest), "other project")]
    return f" in {listed(names)}" if names else ""


def listed(items: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(items[:-1]), *items[-1:]]))


def rewording_note(usage: Mapping[str, Any]) -> str | None:
    """Why the optional model did not do its work, by a report's `llm`."""
    if not (left := usage.get("fallbacks")):
        return None
    return f"The model did not judge {count(left, 'insight')}. {usage.get('stopped', '')}".strip()
