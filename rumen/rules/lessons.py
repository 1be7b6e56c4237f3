"""The one kind of line that Rumen words by itself: run this step, and the command that failed passes."""

import statistics
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from rumen.model.matches import MIN_SIGHTINGS
from rumen.privacy.own_text import defused
from rumen.privacy.scrub import REDACTED
from rumen.rules.lines import flaw_of
from rumen.snags.causes import OUTPUT_ENDS
from rumen.snags.grouping import Hit, SharedCause, by_project, one_a_session
from rumen.snags.paths import relative
from rumen.snags.remedies import remedy_of
from rumen.snags.retries import work_of
from rumen.text.markup import code

_MAX_NAMED_CHARS = 160  # of the failing command, and of the error


@dataclass(frozen=True)
class Lesson:
    line: str
    project: str | None
    keys: tuple[str, ...]  # of every cause that its step mends, the commonest first
    hits: tuple[Hit, ...]  # one a session, oldest first


def lessons(causes: Sequence[SharedCause]) -> list[Lesson]:
    """One for each step in each project, in the order of the causes."""
    by_step: dict[tuple[str | None, str], list[tuple[SharedCause, list[Hit]]]] = defaultdict(list)
    for cause in causes:
        for project, hits in by_project(cause.hits).items():
            if len(hits) >= MIN_SIGHTINGS and (remedy := remedy_of(hits)) and _is_whole(remedy.command):
                by_step[project, remedy.command].append((cause, hits))
    found = []
    for (project, step), mended in by_step.items():
        line = _line(step, mended[0][1])
        if line and not flaw_of(line):
            keys = tuple(key for cause, _ in mended for key in cause.keys)
            found.append(Lesson(line, project, keys, one_a_session(hits for _, hits in mended)))
    return found


def _line(step: str, hits: Sequence[Hit]) -> str:
    """The failing command and the error are named where the sessions agree on them. Empty without either."""
    mended = [hit for hit in hits if hit.failure.steps]
    failing = _usual([relative(" && ".join(work_of(hit.failure.command)), hit.session) for hit in mended])
    error = _usual([relative(hit.failure.error, hit.session) for hit in mended])
    # One line serves all of a linter's rules.
    error = (
        "" if error.startswith(OUTPUT_ENDS) or (failing and mended[0].failure.rule) else error.rstrip(".:")
    )
    if failing:
        return f"Run {_code(step)} before {_code(failing)}{f', or it gives {_code(error)}' if error else ''}."
    return error and f"Run {_code(step)} first if a command gives {_code(error)}."


def _usual(texts: Sequence[str]) -> str:
    """The text that at least two sessions share, if it can stand in a line."""
    text = statistics.mode(texts)
    return text if texts.count(text) > 1 and _is_whole(text) and len(text) <= _MAX_NAMED_CHARS else ""


def _is_whole(text: str) -> bool:
    """Nothing was cut off, hidden or left in a here-document."""
    return not any(mark in text for mark in ("…", REDACTED, "‹", "<<", "FILE.", "\n"))


def _code(text: str) -> str:
    return code(defused(text))
