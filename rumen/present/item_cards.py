"""What each item of the brief says. `program` is how the reader calls Rumen, such as `rumen --demo`."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import PurePath

from rumen.ledger.stored_rows import Row
from rumen.model.evidence import Evidence, Subject
from rumen.model.findings import WITHDRAWN
from rumen.model.matches import MIN_SIGHTINGS
from rumen.model.rules import Rule
from rumen.model.sessions import known_project
from rumen.present.cards import (
    Card,
    CardLine,
    figures,
    one_line,
    place_of,
    project_name,
    quote_line,
    quoted,
    reasons,
    short_id,
)
from rumen.present.check_words import when
from rumen.present.items import Item, Section
from rumen.privacy.own_text import ASKS
from rumen.prose.insights import MAX_SIGHTINGS, fix_of, leading
from rumen.rules.figures import is_worth_enforcing
from rumen.text.phrases import count
from rumen.wording import day, in_projects

_COMMAND_CHARS, _MENTION_CHARS, _QUOTE_CHARS = 80, 120, 160
_NO_FIX = CardLine(
    "Outcome", "No fix was recognised."
)  # the memory may hold one, in words that Rumen does not know
_ANSWERS, _STOPS, _FOLDED = 2, 6, 8  # how many of each a card shows
_QUESTION_TITLES = {
    "apply_fix": "A fix to try",
    "superseded": "A decision that changed",
    "left_open": "Left open",
}


def card_of(item: Item, questions: Sequence[Row], program: str) -> Card:
    """`questions` are those that share the item's card."""
    match item:
        case Item(Section.PROPOSAL, rule=Rule() as rule):
            return _proposal(item, rule, program)
        case Item(Section.FAILING | Section.RULE, rule=Rule() as rule):
            return _rule_in_force(item, rule, program)
        case Item(Section.FIX, insight=Row() as row):
            return _in_full(item, row, questions, program)
        case Item(insight=Row() as row) if not (row.signatures or item.rule):
            return _in_full(item, row, (), program)
        case Item(insight=Row() as row):
            return _for_the_record(item, row)
    assert item.question
    return _question(item.question, program)


def _proposal(item: Item, rule: Rule, program: str) -> Card:
    # One error reads like the next, but an instruction shows only in its several wordings.
    snag = item.insight.snag if item.insight else None
    why = reasons(rule, snag, MIN_SIGHTINGS if rule.kind == "reminder" else 1)
    lines = [CardLine("Rule", one_line(rule.line), key=True, code=True), *why, *_folded(item)]
    id_, title = short_id(rule.id), f"Proposed rule{in_projects(rule.projects)}"
    gist = [f"{one_line(rule.line, _MENTION_CHARS)} ({count(rule.sessions, 'session')})"]
    gist += [f"Caution: {one_line(caution, _QUOTE_CHARS)}" for caution in rule.cautions[:1]]
    return Card(id_, title, lines, f"{program} rules accept {id_}", ("reject",), gist=gist)


def _rule_in_force(item: Item, rule: Rule, program: str) -> Card:
    id_, counts, mention = short_id(rule.id), figures(rule), one_line(rule.line, _MENTION_CHARS)
    if item.section is Section.RULE or not rule.effect:
        return Card(id_, f"{mention} ({counts})")
    if rule.check and is_worth_enforcing(rule):
        command = f"{program} rules accept {id_} --enforce"
        lines = [
            CardLine("Rule", one_line(rule.line), key=True, code=True),
            CardLine("Effect", f"It is stated, and still broken: {counts}.", key=True),
            CardLine("To do", f"Have the agent stopped once a session. {when(rule.check)}"),
        ]
        gist = [f"{mention} ({counts})", f"To have the agent stopped before it breaks it: {command}"]
        return Card(id_, f"Your rule{in_projects(rule.projects)} is broken", lines, command, gist=gist)
    accepted = rule.effect.accepted_at
    lines = [
        CardLine("Rule", one_line(rule.line), key=True, code=True),
        CardLine("Effect", f"It is back despite the rule of {day(accepted)}: {counts}.", key=True),
        *(quote_line(latest) for latest in rule.evidence[-1:] if latest.date > accepted),
    ]
    title = f"Your {'own line' if rule.state == 'own' else 'rule'}{in_projects(rule.projects)} came up again"
    if rule.state == "own":
        file = one_line(PurePath(rule.file).name)
        lines.append(CardLine("To do", f"Reword it in {file}, or enforce it. To stop counting:"))
        return Card(
            id_, title, lines, f"{program} rules reject {id_}", gist=[f"{mention} (in {file}: {counts})"]
        )
    lines.append(CardLine("To do", f"Reword it, or let `{program} learn` propose new words."))
    command = f"{program} rules accept {id_} --line TEXT"
    return Card(id_, title, lines, command, ("reject",), gist=[f"{mention} ({counts})"])


def _in_full(item: Item, row: Row, questions: Sequence[Row], program: str) -> Card:
    card = _insight(row)
    lines = [CardLine("Summary", one_line(row.summary))] if row.summary else []
    lines += [*card.lines, *_folded(item)]
    gist = [one_line(row.summary), *card.gist] if row.summary else [*card.gist]
    for answer in row.answers[:_ANSWERS]:
        asked = "" if answer.question == WITHDRAWN else f" Asked: {one_line(_asked(answer.question), 160)}"
        lines.append(
            CardLine("You said", f"“{one_line(answer.answer, 300)}”{asked}", day(answer.answered_at))
        )
    on_the_card = {line.text for line in lines}
    for question in questions:
        text = _asked(question.text)
        if question.kind == "apply_fix" and any(
            quoted("", fix).text in on_the_card for fix in question.evidence
        ):
            text = "Your session left its problem open. Does this fix apply?"
        lines.append(CardLine("Question", text, key=True))
        lines.append(CardLine("Answer", _question(question, program).command, code=True))
        gist.append(f"Question {short_id(question.id)}: {one_line(text, _MENTION_CHARS)}")
    command = f"{program} insights useful {card.id}"
    return replace(card, lines=lines, gist=gist, command=command, other_verbs=("dismiss", "show"))


def _for_the_record(item: Item, row: Row) -> Card:
    card = _insight(row)
    told = next((line for line in card.lines if line.key), card.lines[0])
    text = f"{card.title}: “{one_line(told.text.strip('“”'), _MENTION_CHARS)}”"
    if item.same_linter:
        text += f", and {count(len(item.same_linter), 'more finding')} of that linter"
    if item.rule:
        text += f" (you {item.rule.state} its rule)"
    elif row.answers:
        text += f" You said: “{one_line(row.answers[0].answer, _MENTION_CHARS)}”"
    return Card(card.id, text, gist=card.gist[:1])


def _insight(row: Row) -> Card:
    """Its title, and the lines that show the problem and any fix."""
    id_, score = short_id(row.id), f"similarity {row.similarity:.2f}"
    if snag := row.snag:
        title = f"Hit in {snag.sessions_hit} of {snag.sessions} sessions{in_projects(row.projects)}"
        times = f"run first, {snag.remedy.times} of {snag.sessions_hit} times" if snag.remedy else ""
        lines = _failure(snag.error, snag.command, snag.remedy.command if snag.remedy else None, times)
        if snag.came_next and not snag.remedy:
            lines.append(CardLine("Next", one_line(snag.came_next[0]), code=True, aside="in one session"))
        gist = _failure_gist(snag.error, snag.sessions_hit, snag.remedy.command if snag.remedy else None)
        return Card(id_, f"{title}, last on {day(snag.last_hit)}", lines, gist=gist)
    if row.kind == "recurring":
        return replace(_recurring(row), score=score)
    best = leading("prior_art", row.evidence)
    if best.command is not None and row.subject:
        title = f"Hit a second time in {project_name(row.subject.project)} on {day(row.subject.date)}"
        lines = _failure(best.quote, best.command, best.remedy, place_of(best))
        return Card(id_, title, lines, gist=_failure_gist(best.quote, 2, best.remedy))
    lines = _both_sides(row.subject, [best, *row.evidence], best if best.is_fix else None)
    gist = _prose_gist(lines)
    if others := [place_of(other) for other in row.evidence if other is not best]:
        lines.append(CardLine("Also", "; ".join(others)))
    title = f"{'Fixed' if best.is_fix else 'Seen'} before in {place_of(best)}"
    return Card(id_, title, lines, score=score, gist=gist)


def _both_sides(
    now: Subject | Evidence | None, earlier: Sequence[Evidence], fix: Evidence | None
) -> list[CardLine]:
    """Where the one earlier memory is quoted for its fix, that quote is its side."""
    lines = [quoted("Now" if isinstance(now, Subject) else "Latest", now)] if now and now.quote else []
    problems = [item for item in earlier if item.quote and not item.is_fix and item is not now]
    lines += [quoted("Then", then) for then in problems[:1]]
    return [*lines, quoted("Fix", fix, key=True) if fix else _NO_FIX]


def _prose_gist(sides: Sequence[CardLine]) -> list[str]:
    """Without the source. Only the fix is quoted whole."""
    rows = []
    for side in sides:
        text = side.text if side.key or not side.place else f"“{one_line(side.text[1:-1], _QUOTE_CHARS)}”"
        rows.append(f"{side.label} ({side.place.partition(', from ')[0]}): {text}" if side.place else text)
    return rows


def _failure_gist(error: str, sessions: int, remedy: str | None) -> list[str]:
    gist = [f"{one_line(error, _MENTION_CHARS)} ({count(sessions, 'session')})"]
    return [*gist, f"It passed after: {one_line(remedy, _MENTION_CHARS)}"] if remedy else gist


def _failure(error: str, command: str, remedy: str | None, seen: str) -> list[CardLine]:
    lines = [CardLine("Error", one_line(error), key=True, code=True, aside=one_line(command, _COMMAND_CHARS))]
    return (
        [*lines, CardLine("Worked", one_line(remedy), key=True, code=True, aside=seen)] if remedy else lines
    )


def _recurring(row: Row) -> Card:
    sightings = sorted(row.evidence, key=lambda sighting: sighting.date)
    fix = fix_of(sightings)
    latest = next((seen for seen in reversed(sightings) if seen is not fix), None)
    lines = _both_sides(latest, sightings, fix)
    stops = [f"{project_name(sighting.project)} {day(sighting.date)}" for sighting in sightings]
    if len(stops) > _STOPS:
        stops[2:-3] = [f"{len(stops) - 5} more"]
    projects = {sighting.project for sighting in sightings if known_project(sighting.project)}
    times = f"{'at least ' if len(sightings) >= MAX_SIGHTINGS else ''}{count(len(sightings), 'time')}"
    where = f" in {count(len(projects), 'project')}" if projects else ""
    title = f"Keeps coming back: {times}{where}, last on {day(sightings[-1].date)}"
    gist = [title, *_prose_gist(lines)]
    lines.append(CardLine("Timeline", " → ".join(stops)))
    return Card(short_id(row.id), title, lines, sightings=row.evidence, gist=gist)


def _folded(item: Item) -> list[CardLine]:
    errors = [f"“{one_line(row.snag.error, _MENTION_CHARS)}”" for row in item.same_remedy if row.snag]
    snags = [row.snag for row in item.same_linter if row.snag]
    findings = [f"{one_line(snag.lint_rule, 60)} ({snag.sessions_hit})" for snag in snags]
    lines = []
    for lead_in, names in (("The same step worked for", errors), ("From the same linter:", findings)):
        rest = f", and {len(names) - _FOLDED} more" if len(names) > _FOLDED else ""
        lines += [CardLine("Also", f"{lead_in} {', '.join(names[:_FOLDED])}{rest}")] if names else []
    return lines


def _question(row: Row, program: str) -> Card:
    id_, text = short_id(row.id), _asked(row.text)
    lines = [CardLine("Question", text, key=True)]
    if row.subject and one_line(row.subject.quote)[:20] not in text:
        lines.append(quoted("Session", row.subject))
    elif row.context and not row.kind:  # Rumen's own context only repeats its quotes
        lines.append(CardLine("Context", one_line(row.context)))
    title = _QUESTION_TITLES.get(row.kind or "", "A question")
    return Card(
        id_, title, lines, f"{program} questions answer {id_} TEXT", gist=[one_line(text, 2 * _QUOTE_CHARS)]
    )


def _asked(question: str) -> str:
    """A question without Rumen's opening words."""
    return one_line(re.sub(rf"^{ASKS} (.)", lambda start: start[1].upper(), question))
