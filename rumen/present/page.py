"""The brief as headings, cards and plain one-line texts. Each format only lays these out and escapes them."""

import re
from dataclasses import dataclass

from rumen.present.cards import Card, one_line, project_name
from rumen.present.item_cards import card_of
from rumen.present.items import Brief, Section
from rumen.rules.figures import needs_attention
from rumen.text.phrases import count
from rumen.wording import day

# Splits a warning, hint or note so that the odd parts are the commands that it recommends.
COMMAND = re.compile(r"`(rumen [\w -]+)`")
_MANY_TOKENS = 1_000  # of rules, in each session
_HEADINGS = {
    Section.PROPOSAL: "Proposed rules",
    Section.FAILING: "Rules that are not working",
    Section.FIX: "Fixes",
    Section.QUESTION: "Questions",
    Section.RULE: "Your rules",
    Section.RECORD: "For the record",
}
_HINTS = {
    Section.PROPOSAL: "No agent starts with one until you accept it. `{0} review` goes through them.",
    Section.FIX: "Each worked before, which does not make it safe now. Check a command before you run it.",
    Section.RULE: "In how many sessions each came up. `{0} learn` reads the unread ones.",
    Section.RECORD: "`{0} insights show ID` opens one, and `{0} insights dismiss ID` ends it.",
}
# On one screen, a section names its command once.
_COMMANDS = {
    Section.PROPOSAL: "`{0} review` shows the evidence, and decides",
    Section.FAILING: "`{0} learn` proposes better words",
    Section.FIX: "`{0} insights show ID`. Check a command before you run it",
    Section.QUESTION: "`{0} questions answer ID TEXT`",
    Section.RECORD: "`{0} insights show ID`, or `dismiss`",
}
_LEARN = "`{0} learn` has your own agent find rules in your sessions."
_ELSEWHERE = {
    "proposals": ("proposal", "proposals"),
    "rules_not_working": ("rule that is not working", "rules that are not working"),
    "insights": ("insight", "insights"),
    "questions": ("question", "questions"),
}


@dataclass(frozen=True)
class Part:
    name: str  # for a format to choose a colour by
    heading: str
    hint: str
    cards: list[Card]


@dataclass(frozen=True)
class Page:
    dateline: str
    warnings: list[str]
    parts: list[Part]
    note: str  # what was left out, or why there is nothing to read


def page_of(brief: Brief, program: str = "rumen", *, one_screen: bool = False) -> Page:
    """`program` is how the reader calls Rumen, such as `rumen --demo`."""
    fixes = {item.insight.id for item in brief.section(Section.FIX) if item.insight}
    on_a_fix = [question for question in brief.questions if question.insight_id in fixes]
    hints, parts = _COMMANDS if one_screen else _HINTS, []
    for section, heading in _HEADINGS.items():
        cards = [
            card_of(item, [q for q in on_a_fix if item.insight and q.insight_id == item.insight.id], program)
            for item in brief.section(section)
            if item.question not in on_a_fix
        ]
        if cards and not (one_screen and section is Section.RULE):
            parts.append(Part(section.name.lower(), heading, hints.get(section, "").format(program), cards))
    note = _screen_note(brief, program) if one_screen else _note(brief, program)
    note = " ".join(filter(None, (_why_empty(brief, program), note, _elsewhere(brief, program))))
    return Page(_dateline(brief), list(map(one_line, brief.warnings)), parts, note)


def _dateline(brief: Brief) -> str:
    parts = (
        f"{brief.generated_at:%A} {day(brief.generated_at)}",
        brief.project and f"project {project_name(brief.project)}",
        f"since {day(brief.since)}" if brief.since else "",
        f"last run {brief.last_run_at:%Y-%m-%d %H:%M %Z}" if brief.last_run_at else "",
    )
    return " · ".join(filter(None, parts))


def _note(brief: Brief, program: str) -> str:
    if brief.is_shortened:
        nouns = filter(brief.more, ("warning", "proposal", "rule", "insight", "question"))
        lost = ", ".join(count(brief.more(noun), noun) for noun in nouns)
        return f"Left out for space: {lost}. See `{program} brief --full`."
    said = []
    if brief.rule_tokens:
        said.append(f"Your accepted rules cost a session up to about {brief.rule_tokens:,} tokens.")
    if brief.rule_tokens > _MANY_TOKENS:
        said.append("Long instructions can cost more than they gain, so reject what you can spare.")
    everything = f"brief --limit {len(brief.insights) + brief.more('insight')}"
    for noun, command in (("proposal", "review"), ("insight", everything), ("question", "questions")):
        if more := brief.more(noun):
            said.append(f"{count(more, f'more {noun}')}: `{program} {command}`.")
    return " ".join(said)


def _screen_note(brief: Brief, program: str) -> str:
    working = sum(not needs_attention(rule) for rule in brief.rules_in_force)
    said = [f"`{program} status` has the counts of {count(working, 'other rule')}."] if working else []
    nouns = filter(brief.more, ("warning", "proposal", "rule", "insight", "question"))
    if more := ", ".join(count(brief.more(noun), f"more {noun}") for noun in nouns):
        said.append(f"{more}.")
    if more or len(brief.items) > len(brief.warnings):
        said.append(f"`{program} brief --full` shows more, with the evidence.")
        if not (brief.rules_in_force or brief.proposals or brief.more("proposal")):
            said.append(_LEARN.format(program))
    return " ".join(said)


def _why_empty(brief: Brief, program: str) -> str:
    if len(brief.items) > len(brief.warnings) or brief.left_out:
        return ""
    learn = _LEARN.format(program)
    if brief.warnings:  # a broken run must not read as a quiet night
        return f"No insights or questions to show. {learn}"
    return f"Nothing is waiting for you{' here' if brief.project or brief.since else ''}. {learn}"


def _elsewhere(brief: Brief, program: str) -> str:
    waiting = ", ".join(count(number, *_ELSEWHERE[key]) for key, number in brief.elsewhere.items() if number)
    if not waiting or (brief.is_shortened and not brief.items):
        return ""
    return f"Other projects have {waiting}: `{program} brief --all-projects`."
