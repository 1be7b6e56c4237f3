"""The parts that every text is made of. Its overall shape is declared in `rumen.text.own_text`."""

from collections.abc import Iterable, Sequence
from datetime import UTC, datetime

from rumen.model import Evidence, Subject, known_project
from rumen.problems.fixes import fix_offset
from rumen.text.own_text import MAX_OWN_CHARS
from rumen.text.privacy import scrub
from rumen.text.sentences import clip

_MAX_NAME_CHARS = 32
_MIN_ASIDE_CHARS = 30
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


def in_projects(evidence: Iterable[Evidence], most: int = 3) -> str:
    """As in " in shop, billing and 2 other projects"; empty where none is known."""
    names = list(dict.fromkeys(filter(None, (name(known_project(item.project)) for item in evidence))))
    while most > 1 and len(", ".join(names[:most])) > _MAX_NAME_CHARS + 10:
        most -= 1
    rest = names[most:]
    if len(rest) > 1 or (rest and len(rest[0]) > len("1 other project")):
        names[most:] = [f"{len(rest)} other project{'s' * (len(rest) > 1)}"]
    return f" in {listed(names)}" if names else ""


def listed(items: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(items[:-1]), *items[-1:]]))


def compose(start: str, aside: str, middle: str, quoted: Evidence | Subject, end: str = "") -> str:
    """`start (“aside”)middle “quote”end`, within the limit. The aside gives way before the quote does."""
    room = MAX_OWN_CHARS - len(f"{start}{middle} “”{end}")
    quote = inline(quoted.quote) or "…"
    is_fix = isinstance(quoted, Evidence) and quoted.is_fix
    quote = clip(quote, room, keep=fix_offset(quote) if is_fix else 0)
    room -= len(quote) + len(" (“”)")
    aside = inline(aside)
    if aside and aside[: 2 * _MIN_ASIDE_CHARS] not in quote and room >= min(len(aside), _MIN_ASIDE_CHARS):
        start = f"{start} (“{clip(aside, room)}”)"
    return f"{start}{middle} “{quote}”{end}"
