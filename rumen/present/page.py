"""The brief as headings, cards and plain one-line texts. Each format only lays these out and escapes them."""

import re
from dataclasses import dataclass

from rumen.present.cards import Card, one_line, project_name
from rumen.present.item_cards import card_of
from rumen.present.items import Brief, Section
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
    Section.RULE: "In how many sessions each one's error came up, or `{0} learn` found its instruction.",
    Section.RECORD: "`{0} insights show ID` opens one, and `{0} insights dismiss ID` ends it.",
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


def page_of(brief: Brief, program: str = "rumen") -> Page:
    """`program` is how the reader calls Rumen, such as `rumen --demo`."""
    fixes = {item.insight.id for item in brief.section(Section.FIX) if item.insight}
    on_a_fix = [question for question in brief.questions if question.insight_id in fixes]
    parts = []
    for section, heading in _HEADINGS.items():
        cards = [
            card_of(item, [q for q in on_a_fix if item.insight and q.insight_id == item.insight.id], program)
            for item in brief.section(section)
            if item.question not in on_a_fix
        ]
        if cards:
            parts.append(Part(section.name.lower(), heading, _HINTS.get(section, "").format(program), cards))
    return Page(_dateline(brief), list(map(one_line, brief.warnings)), parts, _note(brief, program))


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
        return f"Left out for space: {lost}. See `{program} brief`."
    said = []
    if brief.rule_tokens:
        said.append(f"Your accepted rules cost a session up to about {brief.rule_tokens:,} tokens.")
    if brief.rule_tokens > _MANY_TOKENS:
        said.append("Long instructions can cost more than they gain, so reject what you can spare.")
    everything = f"brief --limit {len(brief.insights) + brief.more('insight')}"
    for noun, command in (("proposal", "review"), ("insight", everything), ("question", "questions")):
        if more := brief.more(noun):
            said.append(f"{count(more, f'more {noun}')}: `{program} {command}`.")
    if said or len(brief.items) > len(brief.warnings):
        return " ".join(said)
    if brief.warnings:  # a broken run must not read as a quiet night
        return "No insights or questions to show."
    if brief.project or brief.since:
        return "Nothing is waiting for you here. A wider brief may have more."
    return "Nothing is waiting for you. Rumen speaks up only when it finds a real match."
