"""What the brief says, as plain one-line texts. Each format only lays these out and escapes them."""

import re
from dataclasses import dataclass
from datetime import datetime

from rumen.model import MNESTRA, Brief, Evidence, StoredInsight, StoredQuestion, Subject, known_project
from rumen.relate.own_text import ASKS, NOTES, NOTICED, RECALLS
from rumen.relate.privacy import plain

ID_CHARS = 8
_NAME_CHARS, _TEXT_CHARS = 48, 600
_ANSWERS, _STOPS = 2, 6
# The stored text may shorten a quote, so only this much of its start is looked for.
_QUOTE_START = 20
# Splits a warning or note so that the odd parts are the commands that it recommends.
COMMAND = re.compile(r"`(rumen [\w -]+)`")


@dataclass(frozen=True, slots=True)
class Shortened(Brief):
    """A brief cut to a size. The insights that it lost are counted in `more`."""

    more_questions: int = 0
    more_warnings: int = 0


@dataclass(frozen=True, slots=True)
class Line:
    label: str
    text: str
    place: str = ""  # project, date and source
    key: bool = False  # the line to read if only one is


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


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def project_name(project: str | None) -> str:
    return one_line(known_project(project) or "", _NAME_CHARS) or "unknown project"


class Outline:
    """`program` is how the reader calls Rumen, such as `rumen --demo`. Dates are in `generated_at`'s zone."""

    def __init__(self, brief: Brief, program: str = "rumen") -> None:
        self._brief = brief
        self._program = program
        self.warnings = [one_line(warning) for warning in brief.warnings]
        self.insights = [self._insight(insight) for insight in brief.insights]
        self.questions = [self._question(question) for question in brief.questions]

    @property
    def dateline(self) -> str:
        brief = self._brief
        parts = [f"{brief.generated_at:%A} {self.day(brief.generated_at, year=True)}"]
        if brief.project:
            parts.append(f"project {one_line(brief.project, _NAME_CHARS)}")
        if brief.since:
            parts.append(f"since {self.day(brief.since)}")
        if brief.last_run_at:
            parts.append(f"last run {self.day(brief.last_run_at)} {self._local(brief.last_run_at):%H:%M %Z}")
        return " · ".join(parts)

    @property
    def note(self) -> str:
        """What was left out, or why there is nothing to read. Empty when neither applies."""
        brief = self._brief
        if isinstance(brief, Shortened):
            lost = {"warning": brief.more_warnings, "insight": brief.more, "question": brief.more_questions}
            names = ", ".join(counted(number, noun) for noun, number in lost.items() if number)
            return f"Left out for space: {names}. See `{self._program} brief`."
        if brief.more:
            everything = len(brief.insights) + brief.more
            return f"{counted(brief.more, 'more insight')}: `{self._program} brief --limit {everything}`."
        if brief.insights or brief.questions:
            return ""
        if brief.warnings:  # a broken run must not read as a quiet night
            return "No insights or questions to show."
        if brief.project or brief.since:
            return "Nothing is waiting for you here. A wider brief may have more."
        return "Nothing is waiting for you. Rumen speaks up only when it finds a real match."

    def day(self, moment: datetime, *, year: bool = False) -> str:
        local = self._local(moment)
        this_year = local.year == self._brief.generated_at.year
        return f"{local.day} {local:%b}" + ("" if this_year and not year else f" {local.year}")

    def quoted(self, label: str, cited: Evidence | Subject, *, key: bool = False) -> Line:
        place = f"{project_name(cited.project)}, {self.day(cited.date)}"
        if cited.source != MNESTRA:
            place += f", from {one_line(cited.source, _NAME_CHARS)}"
        return Line(label, f"“{one_line(cited.quote)}”", place, key)

    def _local(self, moment: datetime) -> datetime:
        return moment.astimezone(self._brief.generated_at.tzinfo)

    def _insight(self, insight: StoredInsight) -> Card:
        lines: list[Line]
        if not insight.evidence:
            names = ", ".join(dict.fromkeys(map(project_name, insight.projects[:_STOPS])))
            title, lines = f"Insight from {names}" if names else "Insight", []
        elif insight.kind == "recurring":
            title, lines = self._recurring(insight)
        else:
            title, lines = self._prior_art(insight)
        if _says_more(insight):
            lines.insert(0, Line("Summary", _without_opener(insight.insight_text), key=not lines))
        for answer in sorted(insight.answers, key=lambda answer: answer.answered_at)[-_ANSWERS:]:
            text = (
                f"“{one_line(answer.answer, 300)}” Asked: {one_line(_without_opener(answer.question), 160)}"
            )
            lines.append(Line("You said", text, self.day(answer.answered_at)))
        short = str(insight.id)[:ID_CHARS]
        score = f"{'similarity' if insight.kind else 'confidence'} {insight.similarity:.2f}"
        command = f"{self._program} insights useful {short}"
        return Card(short, title, score, tuple(lines), command, ("dismiss", "show"))

    def _prior_art(self, insight: StoredInsight) -> tuple[str, list[Line]]:
        best, *others = insight.evidence
        lines = []
        if insight.subject and insight.subject.quote:
            lines.append(self.quoted("Session", insight.subject))
        lines.append(self.quoted("Fix" if best.is_fix else "Before", best, key=True))
        if fix := None if best.is_fix else next((one for one in others if one.is_fix), None):
            lines.append(self.quoted("Fix", fix, key=True))
            others.remove(fix)
        if others:
            lines.append(Line("Also", "; ".join(self.quoted("", one).place for one in others)))
        where = f" in {project_name(best.project)}" if known_project(best.project) else ""
        return f"{'Fixed' if best.is_fix else 'Seen'} before{where}", lines

    def _recurring(self, insight: StoredInsight) -> tuple[str, list[Line]]:
        sightings = sorted(insight.evidence, key=lambda one: one.date)
        fix = next((one for one in reversed(sightings) if one.is_fix), None)
        lines = [] if sightings[-1] is fix else [self.quoted("Latest", sightings[-1], key=fix is None)]
        if fix:
            lines.append(self.quoted("Fix", fix, key=True))
        stops = [f"{project_name(one.project)} {self.day(one.date)}" for one in sightings]
        if len(stops) > _STOPS:
            stops[2:-3] = [f"{len(stops) - 5} more"]
        lines.append(Line("Timeline", " → ".join(stops)))
        projects = {one.project for one in sightings if known_project(one.project)}
        where = f" in {counted(len(projects), 'project')}" if projects else ""
        return f"Keeps coming back: {counted(len(sightings), 'time')}{where}", lines

    def _question(self, question: StoredQuestion) -> Card:
        lines = [Line("Question", _without_opener(question.question), key=True)]
        if question.context:
            lines.append(Line("Context", _without_opener(question.context)))
        about = question.subject.project if question.subject else None
        title = f"About {project_name(about)}" if known_project(about) else "For you"
        short = str(question.id)[:ID_CHARS]
        return Card(short, title, "", tuple(lines), f"{self._program} questions answer {short} TEXT", ())


def _without_opener(text: str) -> str:
    for opener in (RECALLS, NOTICED, ASKS, NOTES):
        text = text.removeprefix(opener)
    text = one_line(text)
    first = text.partition(" ")[0]
    return text[:1].upper() + text[1:] if first in {"in", "on", "you", "this", "the", "does"} else text


def _says_more(insight: StoredInsight) -> bool:
    """Whether the text is a model's or the TypeScript Rumen's own words, rather than the quotes again."""
    text = one_line(insight.insight_text)
    return not any(one_line(one.quote)[:_QUOTE_START] in text for one in insight.evidence)
