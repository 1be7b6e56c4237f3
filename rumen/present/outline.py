"""What the brief says, as plain one-line texts. Each format only lays these out and escapes them."""

import re
from dataclasses import dataclass
from datetime import datetime

from rumen.model import (
    MNESTRA,
    WITHDRAWN,
    Brief,
    Evidence,
    StoredInsight,
    StoredQuestion,
    Subject,
    known_project,
)
from rumen.present import snag_cards
from rumen.present.cards import ID_CHARS, NAME_CHARS, Card, Line, one_line, project_name
from rumen.synthesize.insights import MAX_SIGHTINGS, fix_of, leading
from rumen.synthesize.snag_wording import offered_line
from rumen.text.own_text import ASKS, NOTICED, RECALLS
from rumen.text.phrases import count

_ANSWERS, _STOPS = 2, 6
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
    """`program` is how the reader calls Rumen, such as `rumen --demo`. Dates are in `generated_at`'s zone."""

    def __init__(self, brief: Brief, program: str = "rumen") -> None:
        self._brief = brief
        self._program = program
        self.warnings = [one_line(warning) for warning in brief.warnings]
        self.insights = [self._insight(insight) for insight in brief.insights]
        self.rules = [snag_cards.working_rule(one, self.day, program) for one in brief.working_rules]
        self.questions = [self._question(question) for question in brief.questions]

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
            lost = {"warning": brief.more_warnings, "insight": brief.more, "question": brief.more_questions}
            names = ", ".join(count(number, noun) for noun, number in lost.items() if number)
            return f"Left out for space: {names}. See `{self._program} brief`."
        if brief.more:
            everything = len(brief.insights) + brief.more
            return f"{count(brief.more, 'more insight')}: `{self._program} brief --limit {everything}`."
        if brief.insights or brief.questions or brief.working_rules:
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

    def _insight(self, insight: StoredInsight) -> Card:
        lines: list[Line]
        if not insight.evidence:
            names = ", ".join(dict.fromkeys(map(project_name, insight.projects[:_STOPS])))
            title, lines = f"Insight from {names}" if names else "Insight", []
        elif insight.snag:
            folded = self._brief.same_linter.get(insight.id, ())
            title, lines = snag_cards.snag(insight, insight.snag, folded, self.day)
        elif insight.evidence[0].command is not None:
            title, lines = snag_cards.prior_art(insight, self.day)
        elif insight.kind == "recurring":
            title, lines = self._recurring(insight)
        else:
            title, lines = self._prior_art(insight)
        if summary := _summary(insight):
            lines.insert(0, Line("Summary", summary, key=not lines))
        from_commands = any(item.command is not None for item in insight.evidence)
        answers = () if from_commands else insight.answers  # those are matched by session, not by problem
        for answer in sorted(answers, key=lambda answer: answer.answered_at)[-_ANSWERS:]:
            asked = "" if answer.question == WITHDRAWN else one_line(_without_opener(answer.question), 160)
            text = f"“{one_line(answer.answer, 300)}”{asked and f' Asked: {asked}'}"
            lines.append(Line("You said", text, self.day(answer.answered_at)))
        short = str(insight.id)[:ID_CHARS]
        score = f"{'similarity' if insight.kind else 'confidence'} {insight.similarity:.2f}"
        command = f"{self._program} insights useful {short}"
        return Card(short, title, "" if from_commands else score, tuple(lines), command, ("dismiss", "show"))

    def _prior_art(self, insight: StoredInsight) -> tuple[str, list[Line]]:
        best = leading("prior_art", insight.evidence)
        others = [one for one in insight.evidence if one is not best]
        lines = []
        if insight.subject and insight.subject.quote:
            lines.append(self.quoted("Session", insight.subject))
        lines.append(self.quoted("Fix" if best.is_fix else "Before", best, key=True))
        if others:
            lines.append(Line("Also", "; ".join(self.quoted("", one).place for one in others)))
        where = f" in {project_name(best.project)}" if known_project(best.project) else ""
        return f"{'Fixed' if best.is_fix else 'Seen'} before{where}", lines

    def _recurring(self, insight: StoredInsight) -> tuple[str, list[Line]]:
        sightings = sorted(insight.evidence, key=lambda one: one.date)
        fix = fix_of(sightings)
        lines = [] if sightings[-1] is fix else [self.quoted("Latest", sightings[-1], key=fix is None)]
        if not lines and (stated := next((one for one in reversed(sightings) if not one.is_fix), None)):
            lines.append(self.quoted("Before", stated))
        if fix:
            lines.append(self.quoted("Fix", fix, key=True))
        stops = [f"{project_name(one.project)} {self.day(one.date)}" for one in sightings]
        if len(stops) > _STOPS:
            stops[2:-3] = [f"{len(stops) - 5} more"]
        lines.append(Line("Timeline", " → ".join(stops)))
        projects = {one.project for one in sightings if known_project(one.project)}
        where = f" in {count(len(projects), 'project')}" if projects else ""
        at_least = "at least " if len(sightings) >= MAX_SIGHTINGS else ""
        return f"Keeps coming back: {at_least}{count(len(sightings), 'time')}{where}", lines

    def _question(self, question: StoredQuestion) -> Card:
        short = str(question.id)[:ID_CHARS]
        if question.kind == "make_rule" and question.evidence and question.evidence[0].command is not None:
            ask = _without_opener(question.question.partition(": “")[0])
            rule = Line("Rule", one_line(offered_line(question.question)), key=True, code=True)
            answer = f"{self._program} questions answer {short} yes"
            return Card(short, "Worth a rule", "", (Line("Question", f"{ask}?"), rule), answer, ("no",))
        text = self._by_reference(question) or _without_opener(question.question)
        lines = [Line("Question", text, key=True)]
        about = question.subject
        shown = {
            one.subject.quote for one in self._brief.insights if one.subject and one.id == question.insight_id
        }
        if about and about.quote not in shown and one_line(about.quote)[:20] not in text:
            lines.append(self.quoted("Session", about))
        elif question.context and not question.kind:  # Rumen's own context only repeats its quotes
            lines.append(Line("Context", one_line(question.context)))
        title = _QUESTION_TITLES.get(question.kind or "", "A question")
        return Card(short, title, "", tuple(lines), f"{self._program} questions answer {short} TEXT", ())

    def _by_reference(self, question: StoredQuestion) -> str | None:
        """The question without its quote, when an insight on this page has just shown that fix."""
        insight = next((one for one in self._brief.insights if one.id == question.insight_id), None)
        if not (insight and insight.kind and insight.evidence):
            return None
        fix = leading(insight.kind, insight.evidence)
        if not (fix.is_fix and any(one.quote == fix.quote for one in question.evidence)):
            return None
        the_fix = f"the fix from {project_name(fix.project)} (insight {str(insight.id)[:ID_CHARS]} above)"
        if question.kind == "apply_fix" and question.subject:
            project = project_name(question.subject.project)
            return f"Your session in {project} left its problem open. Does {the_fix} apply?"
        return f"Should {the_fix} become a rule for your agents?" if question.kind == "make_rule" else None


def _without_opener(text: str) -> str:
    text = one_line(_OPENER.sub("", text))
    return re.sub(r"^(?:your|one|should|make) ", lambda word: word[0].capitalize(), text)


def _summary(insight: StoredInsight) -> str:
    """A model's sentence, or the TypeScript Rumen's text. Rumen's own text only repeats the quotes."""
    return one_line(insight.summary or "" if insight.kind and insight.evidence else insight.insight_text)
