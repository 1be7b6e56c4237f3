"""What the brief says, as plain one-line texts. Each format only lays these out and escapes them."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime

from rumen.model.brief import Brief
from rumen.model.evidence import Evidence, Subject
from rumen.model.findings import WITHDRAWN
from rumen.model.rules import Rule
from rumen.model.sessions import MNESTRA, known_project
from rumen.model.stored import Row
from rumen.present import cards
from rumen.present.cards import (
    NAME_CHARS,
    Card,
    Line,
    Mention,
    Mentions,
    Section,
    one_line,
    project_name,
    short_id,
)
from rumen.present.needs import Need, is_not_working, need_of, offers_nothing
from rumen.privacy.own_text import ASKS, NOTICED, RECALLS
from rumen.prose.insights import MAX_SIGHTINGS, fix_of, leading
from rumen.text.phrases import count

_ANSWERS, _STOPS = 2, 6
_MENTION_CHARS = 140
_MANY_TOKENS = 1_000  # of rules, in each session
_QUESTION_TITLES = {
    "apply_fix": "A fix to try",
    "superseded": "A decision that changed",
    "left_open": "Left open",
    "make_rule": "Worth a rule",
}
_OPENER = re.compile(f"^(?:{RECALLS}|{NOTICED}|{ASKS})")
# Splits a warning or note so that the odd parts are the commands that it recommends.
COMMAND = re.compile(r"`(rumen [\w -]+)`")


@dataclass(frozen=True, slots=True)
class Shortened(Brief):
    """A brief that was cut to a size. `more` counts the insights that were left out."""

    more_questions: int = 0
    more_warnings: int = 0


class Outline:
    """Sections of cards for what can be acted on, and then a line for each other insight.

    `program` is how the reader calls Rumen, such as `rumen --demo`. Dates are in `generated_at`'s zone.
    """

    def __init__(self, brief: Brief, program: str = "rumen") -> None:
        self._brief = brief
        self._program = program
        self.warnings = [one_line(warning) for warning in brief.warnings]
        self._insights = {insight.id: insight for insight in brief.insights}
        self._rules = {
            rule.insight_id: rule for rule in (*brief.decided_rules, *brief.proposals) if rule.insight_id
        }
        self._needing: dict[Need, list[Row]] = {need: [] for need in Need}
        for insight in brief.insights:
            self._needing[need_of(insight, self._rules.get(insight.id))].append(insight)
        self.sections = [section for section in self._sections() if section.cards]
        self.mentions = [mentions for mentions in self._mentions() if mentions.lines]

    def _sections(self) -> list[Section]:
        brief = self._brief
        fixes = self._needing[Need.FIX]
        on_a_card = {insight.id for insight in fixes}
        apart = [
            question
            for question in brief.questions
            if question.insight_id not in on_a_card and not offers_nothing(question)
        ]
        return [
            Section(
                "proposal",
                "Proposed rules",
                f"No agent starts with one until you accept it. `{self._program} review` goes through them.",
                tuple(map(self._proposal, brief.proposals)),
            ),
            Section(
                "failing",
                "Rules that are not working",
                "",
                tuple(
                    cards.failing_rule_card(rule, self.day, self._program)
                    for rule in brief.rules_in_force
                    if is_not_working(rule)
                ),
            ),
            Section(
                "fix",
                "Fixes",
                "Each worked before, which does not make it safe now. Check a command before you run it.",
                tuple(map(self._fix, fixes)),
            ),
            Section("question", "Questions", "", tuple(map(self._question, apart))),
        ]

    def _mentions(self) -> list[Mentions]:
        brief, program = self._brief, self._program
        rules = [rule for rule in brief.rules_in_force if not is_not_working(rule)]
        told = {rule.insight_id for rule in brief.rules_in_force}
        idle = [insight for insight in self._needing[Need.NOTHING] if insight.id not in told]
        counting = "In how many sessions each one's error or instruction came up."
        if any(rule.kind == "reminder" for rule in rules):
            counting += f" An instruction in other words is counted once `{program} learn` has read it."
        return [
            Mentions("Your rules", counting, tuple(cards.rule_mention(rule, self.day) for rule in rules)),
            Mentions(
                "For the record",
                f"`{program} insights show ID` opens one, and `{program} insights dismiss ID` ends it.",
                tuple(Mention(short_id(insight.id), self._mention(insight)) for insight in idle),
            ),
        ]

    @property
    def _cost(self) -> str:
        """Of the rules that a session starts with, in the project where they cost most."""
        if not (tokens := self._brief.rule_tokens):
            return ""
        cost = f"Your accepted rules cost a session up to about {tokens:,} tokens."
        advice = "Long instructions can cost more than they gain, so reject what you can spare."
        return f"{cost} {advice}" if tokens > _MANY_TOKENS else cost

    @property
    def dateline(self) -> str:
        brief = self._brief
        parts = [f"{brief.generated_at:%A} {self.day(brief.generated_at)}"]
        if brief.project:
            parts.append(f"project {one_line(brief.project, NAME_CHARS)}")
        if brief.since:
            parts.append(f"since {self.day(brief.since)}")
        if brief.last_run_at:
            parts.append(f"last run {self._local(brief.last_run_at):%Y-%m-%d %H:%M %Z}")
        return " · ".join(parts)

    @property
    def note(self) -> str:
        """What was left out, or why there is nothing to read. Empty when neither applies."""
        brief = self._brief
        if isinstance(brief, Shortened):
            lost = {
                "warning": brief.more_warnings,
                "proposal": brief.more_proposals,
                "insight": brief.more,
                "question": brief.more_questions,
            }
            names = ", ".join(count(number, noun) for noun, number in lost.items() if number)
            return f"Left out for space: {names or 'your rules'}. See `{self._program} brief`."
        rest = [self._cost] if self._cost else []
        if brief.more_proposals:
            rest.append(f"{count(brief.more_proposals, 'more proposal')}: `{self._program} review`.")
        if brief.more:
            everything = len(brief.insights) + brief.more
            rest.append(f"{count(brief.more, 'more insight')}: `{self._program} brief --limit {everything}`.")
        if rest:
            return " ".join(rest)
        if self.sections or self.mentions:
            return ""
        if brief.warnings:  # a broken run must not read as a quiet night
            return "No insights or questions to show."
        if brief.project or brief.since:
            return "Nothing is waiting for you here. A wider brief may have more."
        return "Nothing is waiting for you. Rumen speaks up only when it finds a real match."

    def day(self, moment: datetime) -> str:
        return self._local(moment).date().isoformat()

    def quoted(self, label: str, cited: Evidence | Subject, *, key: bool = False) -> Line:
        place = f"{project_name(cited.project)}, {self.day(cited.date)}"
        if cited.source != MNESTRA:
            place += f", from {one_line(cited.source, NAME_CHARS)}"
        return Line(label, f"“{one_line(cited.quote)}”", place, key)

    def _local(self, moment: datetime) -> datetime:
        return moment.astimezone(self._brief.generated_at.tzinfo)

    def _proposal(self, rule: Rule) -> Card:
        insight = self._insights.get(rule.insight_id) if rule.insight_id else None
        card = cards.proposal_card(rule, insight.snag if insight else None, self.day, self._program)
        return replace(card, lines=(*card.lines, *self._folded(insight))) if insight else card

    def _fix(self, insight: Row) -> Card:
        card = self._card(insight)
        lines = [*card.lines, *self._answers(insight)]
        for question in self._brief.questions:
            if question.insight_id == insight.id and not offers_nothing(question):
                text = _about_the_fix(question, insight) or _without_opener(question.text)
                lines += [
                    Line("Question", text, key=True),
                    Line("Answer", self._to_answer(question), code=True),
                ]
        return replace(card, lines=tuple(lines))

    def _card(self, insight: Row) -> Card:
        score = ""
        sightings: tuple[Evidence, ...] = ()
        if insight.snag:
            title = cards.snag_title(insight, insight.snag, self.day)
            lines = [*cards.snag_lines(insight.snag), *self._folded(insight)]
        elif insight.evidence[0].command is not None:
            title, lines = cards.second_hit(insight, self.day)
        else:
            score = f"similarity {insight.similarity:.2f}"
            if insight.kind == "recurring":
                title, lines = self._recurring(insight)
                sightings = insight.evidence
            else:
                title, lines = self._prior_art(insight)
        if insight.summary:
            lines.insert(0, Line("Summary", one_line(insight.summary)))
        short = short_id(insight.id)
        command = f"{self._program} insights useful {short}"
        return Card(short, title, score, tuple(lines), command, ("dismiss", "show"), sightings)

    def _folded(self, insight: Row) -> list[Line]:
        if not insight.snag:
            return []
        same_linter = self._brief.same_linter.get(insight.id, ())
        return cards.folded_lines(insight.snag, same_linter, self._brief.same_remedy.get(insight.id, ()))

    def _answers(self, insight: Row) -> list[Line]:
        lines = []
        for answer in sorted(insight.answers, key=lambda answer: answer.answered_at)[-_ANSWERS:]:
            asked = "" if answer.question == WITHDRAWN else one_line(_without_opener(answer.question), 160)
            text = f"“{one_line(answer.answer, 300)}”{asked and f' Asked: {asked}'}"
            lines.append(Line("You said", text, self.day(answer.answered_at)))
        return lines

    def _mention(self, insight: Row) -> str:
        if insight.snag:
            same_linter = len(self._brief.same_linter.get(insight.id, ()))
            text = cards.snag_mention(insight, insight.snag, same_linter, self.day)
        elif not insight.evidence:  # the TypeScript Rumen's
            text = one_line(insight.text)
        elif insight.kind == "recurring":
            latest = max(insight.evidence, key=lambda sighting: sighting.date)
            quote = one_line(latest.quote, _MENTION_CHARS)
            text = f"{_recurring_title(insight.evidence)}, last on {self.day(latest.date)}: “{quote}”"
        else:
            best = leading("prior_art", insight.evidence)
            text = f"Seen before ({self.quoted('', best).place}): “{one_line(best.quote, _MENTION_CHARS)}”"
        if insight.summary:
            text += f" {one_line(insight.summary)}"
        if rule := self._rules.get(insight.id):
            return f"{text} (you {rule.state} its rule)"
        if insight.answers:
            said = max(insight.answers, key=lambda answer: answer.answered_at)
            return f"{text} You said: “{one_line(said.answer, _MENTION_CHARS)}”"
        return text

    def _prior_art(self, insight: Row) -> tuple[str, list[Line]]:
        best = leading("prior_art", insight.evidence)
        others = [sighting for sighting in insight.evidence if sighting is not best]
        lines = []
        if insight.subject and insight.subject.quote:
            lines.append(self.quoted("Session", insight.subject))
        lines.append(self.quoted("Fix" if best.is_fix else "Before", best, key=True))
        if others:
            lines.append(Line("Also", "; ".join(self.quoted("", sighting).place for sighting in others)))
        where = f" in {project_name(best.project)}" if known_project(best.project) else ""
        return f"{'Fixed' if best.is_fix else 'Seen'} before{where}", lines

    def _recurring(self, insight: Row) -> tuple[str, list[Line]]:
        sightings = sorted(insight.evidence, key=lambda sighting: sighting.date)
        fix = fix_of(sightings)
        lines = [] if sightings[-1] is fix else [self.quoted("Latest", sightings[-1], key=fix is None)]
        if not lines and (
            stated := next((sighting for sighting in reversed(sightings) if not sighting.is_fix), None)
        ):
            lines.append(self.quoted("Before", stated))
        if fix:
            lines.append(self.quoted("Fix", fix, key=True))
        stops = [f"{project_name(sighting.project)} {self.day(sighting.date)}" for sighting in sightings]
        if len(stops) > _STOPS:
            stops[2:-3] = [f"{len(stops) - 5} more"]
        lines.append(Line("Timeline", " → ".join(stops)))
        return _recurring_title(sightings), lines

    def _question(self, question: Row) -> Card:
        text = _without_opener(question.text)
        lines = [Line("Question", text, key=True)]
        about = question.subject
        if about and one_line(about.quote)[:20] not in text:
            lines.append(self.quoted("Session", about))
        elif question.context and not question.kind:  # Rumen's own context only repeats its quotes
            lines.append(Line("Context", one_line(question.context)))
        title = _QUESTION_TITLES.get(question.kind or "", "A question")
        return Card(short_id(question.id), title, "", tuple(lines), self._to_answer(question), ())

    def _to_answer(self, question: Row) -> str:
        return f"{self._program} questions answer {short_id(question.id)} TEXT"


def _recurring_title(sightings: Sequence[Evidence]) -> str:
    projects = {sighting.project for sighting in sightings if known_project(sighting.project)}
    where = f" in {count(len(projects), 'project')}" if projects else ""
    at_least = "at least " if len(sightings) >= MAX_SIGHTINGS else ""
    return f"Keeps coming back: {at_least}{count(len(sightings), 'time')}{where}"


def _about_the_fix(question: Row, insight: Row) -> str | None:
    """The question without its quote, when the insight's card has just shown that fix."""
    fix = leading(insight.kind or "prior_art", insight.evidence)
    if not (fix.is_fix and any(item.quote == fix.quote for item in question.evidence)):
        return None
    if question.kind == "apply_fix" and question.subject:
        project = project_name(question.subject.project)
        return f"Your session in {project} left its problem open. Does this fix apply?"
    return "Should this fix become a rule for your agents?" if question.kind == "make_rule" else None


def _without_opener(text: str) -> str:
    text = one_line(_OPENER.sub("", text))
    return re.sub(r"^(?:your|one|should|make) ", lambda word: word[0].capitalize(), text)
