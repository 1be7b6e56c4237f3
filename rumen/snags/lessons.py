"""What snags teach: one line for each change that got sessions past them."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from rumen.model.matches import MIN_SIGHTINGS
from rumen.model.snags import Remedy, Snag
from rumen.privacy.own_text import defused
from rumen.privacy.scrub import REDACTED
from rumen.snags.changes import FOLDER, QUOTES, UPKEEP
from rumen.snags.grouping import Hit, SharedCause, by_project, one_a_session, projects_of, typical_hit
from rumen.snags.paths import REPOSITORY, relative
from rumen.snags.public_words import in_public_words
from rumen.snags.remedies import how_it_ended, in_common
from rumen.snags.signatures import key_of
from rumen.snags.tally import Calendar, cost, tally
from rumen.text.markup import code
from rumen.text.sentences import clip

MAX_LINE_CHARS = 400
_MAX_FAILING_CHARS, _MAX_ERROR_CHARS = 60, 80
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
    # An error that is too rare to teach anything is still answered by the lesson of its change.
    return [_merged(alike) for alike in by_change.values() if any(lesson.line for lesson in alike)]


def _lessons_of(cause: SharedCause, calendar: Calendar) -> Iterator[Lesson]:
    """The line is empty where the sessions are too few to prove it."""
    if not any(hit.failure.attempts for hit in cause.hits):
        return
    for hits in _taught_together(cause.hits):
        snag = tally(hits, calendar)
        if remedy := snag.remedy:
            is_proved = len(hits) >= MIN_SIGHTINGS and remedy.times > 1
            line = _line(snag, remedy, hits) if is_proved else ""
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


def _change(lesson: Lesson) -> tuple[str, ...]:
    remedy = lesson.snag.remedy
    assert remedy
    if remedy.change in (FOLDER, QUOTES):
        return remedy.change, _subfolder(remedy)
    # All installs are one change to the vote, but each tool's is a lesson of its own.
    is_upkeep = remedy.how == "ran" and remedy.change in UPKEEP
    return remedy.how, remedy.change, remedy.command if is_upkeep else remedy.command.split()[0]


def _merged(alike: Sequence[Lesson]) -> Lesson:
    alike = sorted(alike, key=lambda lesson: not lesson.line)
    keys = dict.fromkeys(key for lesson in alike for key in lesson.keys)
    return replace(alike[0], keys=tuple(keys), hits=one_a_session(lesson.hits for lesson in alike))


def _line(snag: Snag, remedy: Remedy, hits: Sequence[Hit]) -> str:
    """Empty where the remedy cannot be told without what a line may not hold."""
    signature = typical_hit(hits).failure.signature
    alike = [hit for hit in hits if hit.failure.signature == signature or hit.failure.loose]
    error = in_common(snag.error, [relative(hit.failure.error, hit.session) for hit in alike])
    told = [_PASSING_NUMBER.sub(r"\1…", text) for text in (remedy.command, remedy.failing, remedy.without)]
    if len(by_project(hits)) > 1:
        if not remedy.portable:
            return ""
        error, told = _said_in_every_project(error, hits), list(map(in_public_words, told))
    command, failing, without = told
    is_lost = bool(re.match(r"(?:cd )?['\"]?…", command)) or (command == failing and remedy.change != FOLDER)
    if is_lost and remedy.change != QUOTES:
        return ""
    remedy = replace(remedy, command=command, failing=failing, without=without)
    # One line serves all of a linter's rules.
    error = "" if snag.lint_rule and remedy.how == "ran" else error.rstrip(".:")
    line = _advice(remedy, _code(error, _MAX_ERROR_CHARS) if re.search(r"\w", error) else "")
    if REDACTED in command:
        line += f" Supply the credential in place of {code(REDACTED)}: ask the user for it."
    return line if len(line) <= MAX_LINE_CHARS else ""


def _advice(remedy: Remedy, error: str) -> str:
    worked = _code(remedy.command)
    is_known = remedy.failing[:1] not in ("", "…")
    failing = _code(remedy.failing, _MAX_FAILING_CHARS) if is_known else "a command"
    if remedy.how == "changed":
        if advice := _kind_of_change(remedy, worked, failing):
            return f"{advice} Otherwise you get {error}." if error else advice
        return f"Use {worked}, not {failing}{f', which gives {error}' if error else ''}."
    # Only the project's upkeep is worth doing before anything has failed.
    if error and not (is_known and remedy.change in UPKEEP):
        return f"Run {worked} first if {failing} gives {error}."
    or_else = f", or it gives {error}" if error else ""
    return f"Run {worked} before {failing if is_known else 'the check'}{or_else}."


def _kind_of_change(remedy: Remedy, worked: str, failing: str) -> str:
    """The lesson, where it is more general than one command in place of another."""
    if remedy.change == QUOTES:
        example = f", as in {worked}" if re.search(r"""['"\\]""", remedy.command) else ""
        return f"Quote a glob, a URL or a path with brackets, so that the shell leaves it alone{example}."
    if folder := _subfolder(remedy):
        return f"Run {failing} from {_code(folder)}, as in {worked}."
    if remedy.change == FOLDER:
        example = f", as in {worked}" if remedy.command.startswith("cd ") else ""
        stays = "The shell stays where the last `cd` left it."
        return f"{stays} Use an absolute path, or start from the repository root{example}."
    if remedy.change.endswith(":"):
        return f"Call {failing} with {_code(remedy.command.rpartition(' (')[2].rstrip(')'))}."
    if remedy.without.strip("… ") and set(remedy.command.split()) <= {*remedy.failing.split(), "…"}:
        return f"Leave out {_code(remedy.without, _MAX_FAILING_CHARS)}, as in {worked}."
    return ""


def _subfolder(remedy: Remedy) -> str:
    """The folder that the remedy goes to, unless it is the repository's root."""
    cd = re.match(r"(?i)(?:cd|set-location|pushd) ['\"]?(.+?)['\"]? && ", remedy.command)
    return cd[1] if cd and remedy.change == FOLDER and cd[1] not in (REPOSITORY, "..") else ""


def _code(text: str, limit: int = MAX_LINE_CHARS) -> str:
    return code(clip(defused(" ".join(text.split())), limit))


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
