"""Cards of labelled lines, which every format lays out, and the lines that tell of a rule."""

from collections.abc import Sequence
from dataclasses import dataclass
from uuid import UUID

from rumen.model.evidence import Evidence, Subject
from rumen.model.rules import Rule
from rumen.model.sessions import MNESTRA, known_project
from rumen.model.snags import Snag
from rumen.present.check_words import followed, stopped
from rumen.privacy.scrub import plain
from rumen.rules.figures import before_and_since
from rumen.rules.line_checks import advised_in
from rumen.text.phrases import count
from rumen.text.sentences import clip
from rumen.wording import day

_NAME_CHARS, _TEXT_CHARS = 48, 600


@dataclass(frozen=True, slots=True)
class CardLine:
    label: str
    text: str
    place: str = ""  # project, date and source
    key: bool = False  # the most important line of its card
    code: bool = False  # a command or its output, which must be copied exactly
    aside: str = ""


@dataclass(frozen=True, slots=True)
class Card:
    """One item of the brief. A card with no lines is shown as one line: its id and its title."""

    id: str
    title: str
    lines: Sequence[CardLine] = ()
    command: str = ""
    other_verbs: tuple[str, ...] = ()
    score: str = ""
    sightings: tuple[Evidence, ...] = ()  # for a format that can draw a timeline
    gist: Sequence[str] = ()  # the rows that stand for it on one screen. Without any, its title does


def short_id(id_: UUID) -> str:
    return str(id_)[:8]


def one_line(text: str, limit: int = _TEXT_CHARS) -> str:
    return clip(" ".join(plain(text).split()), limit)


def project_name(project: str | None) -> str:
    return one_line(known_project(project) or "", _NAME_CHARS) or "unknown project"


def place_of(cited: Evidence | Subject) -> str:
    source = "" if cited.source == MNESTRA else f", from {one_line(cited.source, _NAME_CHARS)}"
    return f"{project_name(cited.project)}, {day(cited.date)}{source}"


def quoted(label: str, cited: Evidence | Subject, *, key: bool = False) -> CardLine:
    return CardLine(label, f"“{one_line(cited.quote)}”", place_of(cited), key)


def figures(rule: Rule) -> str:
    """How a rule in force has fared. Every page words it here."""
    if rule.effect:
        met = before_and_since(rule.effect)
    else:
        met = (
            f"{count(rule.sessions, 'session')} before, not counted since"
            if rule.sessions
            else "not counted yet"
        )
    return "; ".join(filter(None, (met, followed(rule), stopped(rule))))


def reasons(rule: Rule, snag: Snag | None, quotes: int) -> list[CardLine]:
    """Why a rule is proposed, its newest different quotes, and what to know before accepting it."""
    newest = {item.quote: item for item in rule.evidence}.values()
    shown = sorted(newest, key=lambda item: item.date, reverse=True)[:quotes]
    cautions = (CardLine("Caution", one_line(caution), key=True) for caution in rule.cautions)
    return [CardLine("Why", _why(rule, snag)), *map(quote_line, shown), *cautions]


def _why(rule: Rule, snag: Snag | None) -> str:
    if snag and snag.sessions_hit != rule.sessions:  # the rule is for several snags, or for part of one
        snag = None
    sessions = f"{snag.sessions_hit} of {snag.sessions} sessions" if snag else count(rule.sessions, "session")
    text = f"{'Hit' if rule.kind == 'snag' else 'Came up'} in {sessions}"
    if days := dict.fromkeys(day(seen) for seen in (rule.first_seen, rule.last_seen) if seen):
        text += f", {' to '.join(days)}"
    if snag and snag.remedy and snag.remedy.command in advised_in(rule.line):
        text += f". This worked in {snag.remedy.times} of them: {one_line(snag.remedy.command)}"
    if rule.quiet:
        text += ". It has not come up lately"
    if rule.author == "model":
        text += ". A model worded it"
    if rule.replaces:
        text += f", to replace your rule {short_id(rule.replaces)}"
    return f"{text}."


def quote_line(item: Evidence) -> CardLine:
    """Says who is speaking, because anyone can make a tool print an instruction."""
    place = f"{project_name(item.project)}, {day(item.date)}"
    if item.typed:
        return CardLine("Typed", f"“{one_line(item.quote)}”", f"by you, {place}")
    return CardLine("Printed", one_line(item.quote), f"by a tool, {place}", code=True)


def evidence_in_full(item: Evidence) -> list[CardLine]:
    commands = (("Failed", item.command), ("Ran next", item.remedy))
    lines = [CardLine(label, one_line(command), code=True) for label, command in commands if command]
    return [quote_line(item), *lines, CardLine("Session", str(item.memory_id))]
