"""The parts of the brief that every format lays out: cards of labelled lines, for snags and for rules."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import datetime
from pathlib import PurePath
from uuid import UUID

from rumen.model.evidence import Evidence
from rumen.model.matches import MIN_SIGHTINGS
from rumen.model.rules import Rule, RuleEffect, RuleEvidence
from rumen.model.sessions import known_project
from rumen.model.snags import Remedy, Snag
from rumen.model.stored import Row
from rumen.privacy.scrub import plain
from rumen.snags.wording import in_projects
from rumen.text.phrases import count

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
    """An insight or a rule that offers nothing to do, in one line."""

    id: str
    text: str


@dataclass(frozen=True, slots=True)
class Mentions:
    heading: str
    hint: str
    lines: tuple[Mention, ...]


def short_id(id_: UUID) -> str:
    return str(id_)[:8]


def one_line(text: str, limit: int = _TEXT_CHARS) -> str:
    text = " ".join(plain(text).split())
    return text if len(text) <= limit else text[: limit - 1].rstrip() + "…"


def project_name(project: str | None) -> str:
    return one_line(known_project(project) or "", NAME_CHARS) or "unknown project"


_COMMAND_CHARS, _MENTION_CHARS = 80, 100
_FOLDED_SHOWN = 8


def snag_title(insight: Row, hit: Snag, day: Day) -> str:
    where = in_projects(insight.projects)
    return f"Hit in {hit.sessions_hit} of {hit.sessions} sessions{where}, last on {day(hit.last_hit)}"


def snag_lines(hit: Snag) -> list[Line]:
    found = [_error(hit.error, hit.command)]
    if hit.remedy:
        found.append(_worked(hit.remedy, hit))
    return found


def folded_lines(hit: Snag, same_linter: Sequence[Row], same_remedy: Sequence[Row]) -> list[Line]:
    found = []
    if errors := [f"“{one_line(other.snag.error, _MENTION_CHARS)}”" for other in same_remedy if other.snag]:
        found.append(Line("Also", f"The same remedy worked for {_first_few(errors)}"))
    if rules := [_folded(other.snag, hit) for other in same_linter if other.snag]:
        found.append(Line("Also", f"From the same linter, with their sessions: {_first_few(rules)}"))
    return found


def _first_few(names: Sequence[str]) -> str:
    rest = f", and {len(names) - _FOLDED_SHOWN} more" if len(names) > _FOLDED_SHOWN else ""
    return ", ".join(names[:_FOLDED_SHOWN]) + rest


def _folded(rule: Snag, leader: Snag) -> str:
    own = rule.remedy
    differs = own and own.command != (leader.remedy and leader.remedy.command)
    worked = f"; {one_line(own.command, _COMMAND_CHARS)} worked" if own and differs else ""
    return f"{one_line(rule.lint_rule, 60)} ({rule.sessions_hit}{worked})"


def _worked(remedy: Remedy, hit: Snag) -> Line:
    how = ""
    if remedy.how == "ran":
        how = "run first, "
    elif remedy.without:
        how = f"without {one_line(remedy.without)}, "
    aside = f"{how}{remedy.times} of {hit.sessions_hit} times"
    return Line("Worked", one_line(remedy.command), key=True, code=True, aside=aside)


def _error(error: str, command: str) -> Line:
    return Line("Error", one_line(error), code=True, aside=one_line(command, _COMMAND_CHARS))


def second_hit(insight: Row, day: Day) -> tuple[str, list[Line]]:
    before, now = insight.evidence[0], insight.subject
    remedy = before.remedy or ""
    place = f"in {project_name(before.project)} on {day(before.date)}"
    lines = [
        _error(before.quote, before.command or ""),
        Line("Worked", one_line(remedy), key=True, code=True, aside=place),
    ]
    return f"Hit a second time{f' in {project_name(now.project)} on {day(now.date)}' if now else ''}", lines


def snag_mention(insight: Row, hit: Snag, same_linter: int, day: Day) -> str:
    rest = f", and {count(same_linter, 'more finding')} of that linter" if same_linter else ""
    return f"{snag_title(insight, hit, day)}: “{one_line(hit.error, _MENTION_CHARS)}”{rest}"


def before_and_since(effect: RuleEffect) -> str:
    before = f"{effect.hit_before} of {count(effect.sessions_before, 'session')} before"
    return f"{before}, {effect.hit_since} of {effect.sessions_since} since"


def failing_rule_card(rule: Rule, day: Day, program: str) -> Card:
    effect, short = rule.effect, short_id(rule.id)
    assert effect
    counted = f"It is back despite the rule of {day(effect.accepted_at)}: {before_and_since(effect)}"
    if effect.by_wording:
        counted += f" ({effect.by_wording} of these only by close wording)"
    latest = [quote_line(item, day) for item in rule.evidence[-1:] if item.date > effect.accepted_at]
    lines = [rule_line(rule), Line("Effect", f"{counted}.", key=True), *latest]
    if rule.state == "own":
        file = one_line(PurePath(rule.file).name)
        lines.append(
            Line(
                "To do",
                f"Reword it in {file}, or enforce it by a check. To stop counting:",
            )
        )
        title = f"Your own line{in_projects(rule.projects)} is not followed"
        return Card(short, title, "", tuple(lines), f"{program} rules reject {short}", ())
    lines.append(Line("To do", f"Reword it, or let `{program} learn` propose new words."))
    title = f"Your rule{in_projects(rule.projects)} is not followed"
    return Card(short, title, "", tuple(lines), f"{program} rules accept {short} --line TEXT", ("reject",))


def rule_mention(rule: Rule, day: Day) -> Mention:
    effect = rule.effect
    if not effect and rule.sessions:
        verdict = f"Came up in {count(rule.sessions, 'session')}, not counted since"
    elif not effect:
        verdict = "Not counted yet"
    elif not effect.sessions_since:
        verdict = f"Yet to be tried: {before_and_since(effect)}"
    else:
        verdict = f"Accepted {day(effect.accepted_at)}: {before_and_since(effect)}"
    return Mention(short_id(rule.id), f"{verdict}. {one_line(rule.line, _MENTION_CHARS)}")


def proposal_card(rule: Rule, snag: Snag | None, day: Day, program: str) -> Card:
    short = short_id(rule.id)
    # One error reads like the next, but a wish shows only in its several wordings.
    shown = differing(rule.evidence)[: MIN_SIGHTINGS if rule.kind == "reminder" else 1]
    latest = [quote_line(item, day) for item in shown]
    lines = (rule_line(rule), why_line(rule, snag, day), *latest, *caution_lines(rule))
    title = f"Proposed rule{in_projects(rule.projects)}"
    return Card(short, title, "", lines, f"{program} rules accept {short}", ("reject",))


def differing(evidence: Sequence[RuleEvidence]) -> list[RuleEvidence]:
    """The newest of each quote, newest first."""
    newest: dict[str, RuleEvidence] = {}
    for item in reversed(evidence):
        newest.setdefault(item.quote, item)
    return list(newest.values())


def rule_line(rule: Rule) -> Line:
    return Line("Rule", one_line(rule.line), key=True, code=True)


def why_line(rule: Rule, snag: Snag | None, day: Day) -> Line:
    if snag and snag.sessions_hit != rule.sessions:  # the rule is for several snags, or for part of one
        snag = None
    if snag:
        text = f"Hit in {snag.sessions_hit} of {snag.sessions} sessions"
    else:
        text = f"{'Hit' if rule.kind == 'snag' else 'Came up'} in {count(rule.sessions, 'session')}"
    if days := list(dict.fromkeys(day(seen) for seen in (rule.first_seen, rule.last_seen) if seen)):
        text += f", {' to '.join(days)}"
    if snag and snag.remedy:
        text += f". This worked in {snag.remedy.times} of them"
    if rule.quiet:
        text += ". It has not come up lately"
    if rule.author == "model":
        text += ". A model worded it"
    if rule.replaces:
        text += f", to replace your rule {short_id(rule.replaces)}"
    return Line("Why", f"{text}.")


def quote_line(item: RuleEvidence, day: Day) -> Line:
    """Says who is speaking, because anyone can make a tool print an instruction."""
    place = f"{project_name(item.project)}, {day(item.date)}"
    if item.typed:
        return Line("Typed", f"“{one_line(item.quote)}”", f"by you, {place}")
    return Line("Printed", one_line(item.quote), f"by a tool, {place}", code=True)


def evidence_in_full(item: RuleEvidence, day: Day) -> list[Line]:
    lines = [quote_line(item, day)]
    for label, command in (("Failed", item.command), ("Worked", item.remedy)):
        if command:
            lines.append(Line(label, one_line(command), code=True))
    return [*lines, Line("Session", str(item.session_id))]


def caution_lines(rule: Rule) -> list[Line]:
    return [Line("Caution", one_line(caution), key=True) for caution in rule.cautions]
