"""What snags teach: one line for each change that got sessions past them."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from rumen.model import MIN_SIGHTINGS, Remedy, Snag
from rumen.privacy.own_text import defused
from rumen.privacy.scrub import REDACTED
from rumen.snags.grouping import Hit, SharedCause, by_project, how_it_ended, one_a_session, projects_of
from rumen.snags.paths import REPOSITORY, relative
from rumen.snags.public_words import in_public_words
from rumen.snags.signatures import key_of
from rumen.snags.tally import Calendar, cost, tally
from rumen.text.markup import code
from rumen.text.sentences import clip

MAX_LINE_CHARS = 400
_MAX_FAILING_CHARS, _MAX_ERROR_CHARS = 60, 80
_NUMBER = re.compile(r"\b[A-Za-z]*\d\w*(?:[.:-]\w*\d\w*)*")  # or a name with one in it
# A process, a pull request or a run is gone soon, however many sessions met it.
_PASSING_NUMBER = re.compile(r"(\b(?:kill|taskkill|gh) [^&|]*?(?<=[ /#]))\d+\b")


@dataclass(frozen=True)
class Lesson:
    line: str
    projects: tuple[str, ...]
    keys: tuple[str, ...]  # of the signatures of every cause that it answers, the leading cause's first
    hits: tuple[Hit, ...]  # one a session, oldest first, from those projects only
    snag: Snag  # of the leading cause


def lessons(causes: Sequence[SharedCause], calendar: Calendar) -> list[Lesson]:
    """The costliest first."""
    found = [lesson for cause in causes for lesson in _lessons_of(cause, calendar)]
    if not found:
        return []
    latest = max(lesson.snag.last_hit for lesson in found)
    found.sort(key=lambda lesson: (-cost(lesson.snag, latest), lesson.keys))
    by_change: dict[object, list[Lesson]] = defaultdict(list)
    for lesson in found:
        by_change[_change(lesson), frozenset(lesson.projects)].append(lesson)
    return [_merged(alike) for alike in by_change.values()]


def _lessons_of(cause: SharedCause, calendar: Calendar) -> Iterator[Lesson]:
    for hits in _taught_together(cause.hits):
        if len(hits) >= MIN_SIGHTINGS:
            snag = tally(hits, calendar)
            if snag.remedy and (line := _line(snag, snag.remedy, hits)):
                yield Lesson(line, projects_of(hits), tuple(map(key_of, cause.signatures)), tuple(hits), snag)


def _taught_together(hits: Sequence[Hit]) -> list[Sequence[Hit]]:
    """Projects share a portable remedy, except those that found another."""
    projects = by_project(hits)
    shared = how_it_ended(hits)[1] if len(projects) > 1 else None
    if not (shared and shared.portable):
        return list(projects.values())
    apart = {
        project: own
        for project, own in projects.items()
        if project not in shared.projects and how_it_ended(own)[1]
    }
    return [[hit for hit in hits if hit.session.project not in apart], *apart.values()]


def _change(lesson: Lesson) -> tuple[str, str]:
    remedy = lesson.snag.remedy
    assert remedy
    return remedy.how, remedy.command


def _merged(alike: Sequence[Lesson]) -> Lesson:
    keys = dict.fromkeys(key for lesson in alike for key in lesson.keys)
    return replace(alike[0], keys=tuple(keys), hits=one_a_session(lesson.hits for lesson in alike))


def _line(snag: Snag, remedy: Remedy, hits: Sequence[Hit]) -> str:
    """Empty where the remedy cannot be told without what a line may not hold."""
    error, command, failing, without = snag.error, remedy.command, remedy.failing, remedy.without
    if len(by_project(hits)) > 1:
        if not remedy.portable:
            return ""
        error = _said_in_every_project(error, hits)
        command, failing, without = map(in_public_words, (command, failing, without))
    texts = [_all_it_says(hit) for hit in hits]
    error, command, failing, without = (
        _lasting(text, texts) for text in (error.rstrip("."), command, failing, without)
    )
    if command.startswith("cd …") or (command == failing and not without):
        return ""
    advice, link = _advice(replace(remedy, command=command, failing=failing, without=without))
    is_for_any_rule = snag.lint_rule and remedy.how == "ran"
    line = f"{advice}{link} {_code(error, _MAX_ERROR_CHARS)}."
    if is_for_any_rule or not error.strip("… "):
        line = f"{advice}."
    if REDACTED in command:
        line += f" Supply the credential in place of {REDACTED}: ask the user for it."
    return line if len(line) <= MAX_LINE_CHARS else ""


def _advice(remedy: Remedy) -> tuple[str, str]:
    """What to do, and the words that lead on to the error."""
    failing, worked = _code(remedy.failing, _MAX_FAILING_CHARS), _code(remedy.command)
    folder, _, after = remedy.command.partition(" && ")
    if remedy.how == "ran":
        return f"Run {worked} before {failing}", ", or it gives"
    if remedy.without.startswith("cd"):
        advice = f"Check the working folder before {_code(remedy.without)}"
        return advice, ". The shell may be there, and says"
    if folder.startswith("cd ") and after == remedy.failing:
        place = "the repository's root" if folder[3:].strip("'\"") == REPOSITORY else _code(folder[3:])
        return f"Run {_code(after)} from {place}", ". Elsewhere it gives"
    if remedy.without.strip("… ") and remedy.without not in failing:
        return f"Leave out {_code(remedy.without, _MAX_FAILING_CHARS)}, as in {worked}", ". With it, you get"
    return f"Use {worked}, not {failing}", ", which gives"


def _code(text: str, limit: int = MAX_LINE_CHARS) -> str:
    return code(clip(defused(" ".join(text.split())), limit))


def _all_it_says(hit: Hit) -> str:
    failure = hit.failure
    commands = (f"{attempt.command} {attempt.failing}" for attempt in failure.attempts)
    return relative(" ".join([failure.error, failure.command, *commands]), hit.session)


def _lasting(text: str, sessions: Sequence[str]) -> str:
    """Blur each number that belongs to one occasion. A port or a version is the same in most sessions."""
    numbers = [set(_NUMBER.findall(session)) for session in sessions]

    def kept(number: re.Match[str]) -> str:
        return number[0] if 2 * sum(number[0] in seen for seen in numbers) > len(numbers) else "…"

    return _NUMBER.sub(kept, _PASSING_NUMBER.sub(r"\1…", text))


def _said_in_every_project(error: str, hits: Sequence[Hit]) -> str:
    """The error, with `…` for the words that some project never printed, and for the projects' names."""
    printed = [
        {word for hit in own for word in relative(hit.failure.error, hit.session).split()}
        for own in by_project(hits).values()
    ]
    common = set.intersection(*printed)
    names = [project.lower() for project in projects_of(hits)]
    words = (
        word if word in common and not any(name in word.lower() for name in names) else "…"
        for word in error.split()
    )
    return re.sub(r"…(?: …)+", "…", " ".join(words))
