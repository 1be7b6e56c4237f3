"""What a model's line names, held against what the sessions show: commands, and things of another project."""

import re
import shutil
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property

from rumen.instruction_files import CODE_SPAN
from rumen.model.sessions import known_project
from rumen.rules.history import History, Sighting
from rumen.rules.own_lines import OwnLine
from rumen.snags.paths import relative
from rumen.snags.public_words import PUBLIC_WORDS
from rumen.text.words import terms

_LIKE_A_COMMAND = re.compile(r"(?:\w+=\S* +)*(?:[a-z./~$][\w./~$-]* +[^=:{ ]|[.~]?/\S+\.(?:sh|py)$)")
_LIKE_A_SHELLS = re.compile(r" --?\w|[;|>]|\$\(|://|^[./~$]")
_BEGINS_CODE = re.compile(
    r"(?:if|else|for|while|return|let|const|var|import|from|use|def|func|fn|class|new) "
)
_WARNED_AGAINST = re.compile(r"(?i)(?:\b(?:not|never|avoid|instead of|rather than)|n't)(?: \w+)? $")
# A path, a file, a host, a script or a variable's value. `pkg.Name` is code, which any project may use.
_LIKE_A_PLACE = re.compile(
    r"[\w.@~-]*\w[/\\:@=][\w./\\:@=-]*\w|(?<![\w.-])[a-z\d_]+(?:[-.][a-z\d_]+)+\b(?![(.]\w)"
)
_WORD = re.compile(r"[^\W_]{3,}")


def all_of(seen: Sighting) -> str:
    """All that the digest could show of it."""
    if not seen.failure:
        return seen.text
    return " ".join([seen.text, seen.failure.command, *seen.failure.turns, *_passed(seen)])


def _passed(seen: Sighting) -> list[str]:
    if not seen.failure:
        return []
    passed = [turn.removeprefix("passed: ") for turn in seen.failure.turns if turn.startswith("passed: ")]
    return [*passed, *filter(None, [seen.evidence("").remedy])]


def _code_spans(line: str) -> Iterator[tuple[str, str]]:
    """Each one's text, and what stands before it."""
    return ((span[0].strip("`").strip(), line[: span.start()]) for span in re.finditer(CODE_SPAN, line))


class Projects:
    """What each project's sessions and instruction files hold."""

    def __init__(self, history: History, own_lines: Sequence[OwnLine]) -> None:
        self._history = history
        self._own_lines = own_lines

    def unproven_commands(self, line: str, sightings: Sequence[Sighting]) -> list[str]:
        """Those that the line tells an agent to run, and that were not seen to pass in its projects."""
        projects = {seen.project for seen in sightings}
        passed = [words for project in projects for words in self._passed_in[project]]
        errors = " ".join(seen.text for seen in sightings if seen.failure)
        return [
            text
            for text, before in _code_spans(line)
            if _is_a_command(text, errors)
            and not _WARNED_AGAINST.search(before)
            and not _is_among(text, passed)
        ]

    def of_another(self, line: str, project: str) -> str | None:
        """A name, path, host or script in the line that another project has, and this one lacks."""
        names = [word for other in self._texts if other for word in _WORD.findall(other.casefold())]
        named = (word for word in _WORD.findall(line.casefold()) if word in names and terms(word))
        places = (place.casefold() for place in _LIKE_A_PLACE.findall(line))
        return self._first_foreign([*named, *places], project)

    def name_among(self, line: str, projects: Iterable[str]) -> str | None:
        """That of one of the projects, if the line has it and the history does not."""
        for name in projects:
            whole = rf"(?<![\w-]){re.escape(name.casefold())}(?![\w-])"
            is_named = terms(name) and name not in PUBLIC_WORDS and re.search(whole, line.casefold())
            if is_named and not any(re.search(whole, text) for text in self._texts.values()):
                return name
        return None

    def maybe_of_another(self, line: str, project: str) -> str | None:
        """Any word of its code that only other projects have, such as a profile, or just a linter's rule."""
        return self._first_foreign(
            _WORD.findall(" ".join(text for text, _ in _code_spans(line)).casefold()), project
        )

    def _first_foreign(self, phrases: Iterable[str], project: str) -> str | None:
        elsewhere = [text for other, text in self._texts.items() if other != project]
        for phrase in phrases if elsewhere else ():
            is_new = not set(_WORD.findall(phrase)) <= self._words[project] | PUBLIC_WORDS
            if is_new and any(re.search(rf"\b{re.escape(phrase)}\b", text) for text in elsewhere):
                return phrase
        return None

    @cached_property
    def _texts(self) -> dict[str | None, str]:
        projects = {known_project(record.ref.project) for record in self._history.records}
        texts = defaultdict(list, {project: [project or ""] for project in projects})
        for seen in (seen for item in self._history.items for seen in item.sightings):
            texts[seen.project].append(all_of(seen))
        for own in self._own_lines:
            texts[own.project].append(own.text)
        return {project: " ".join(own).casefold() for project, own in texts.items()}

    @cached_property
    def _words(self) -> dict[str | None, set[str]]:
        return {project: set(_WORD.findall(text)) for project, text in self._texts.items()}

    @cached_property
    def _passed_in(self) -> dict[str | None, list[list[str]]]:
        """Only the calls that followed a failure are kept of a session."""
        commands: dict[str | None, list[list[str]]] = defaultdict(list)
        for seen in (seen for item in self._history.failed for seen in item.sightings):
            commands[seen.project] += [_words_of(relative(ran, seen.session)) for ran in _passed(seen)]
        return commands


def _is_a_command(text: str, errors: str) -> bool:
    """In doubt it is one. An error's words are none, unless they could run: an error may be a lure."""
    if not _LIKE_A_COMMAND.match(text):
        return False
    if _LIKE_A_SHELLS.search(text):
        return True
    return not _BEGINS_CODE.match(text) and (text not in errors or bool(shutil.which(text.split()[0])))


def _is_among(command: str, passed: Iterable[list[str]]) -> bool:
    """Whether a passing call had these words in a row. A placeholder ends the comparison."""
    known, *rest = re.split(r"<[\w -]+>|…", command)
    words = _words_of(known)
    starts = ((ran, start) for ran in passed for start, word in enumerate(ran) if words[:1] == [word])
    rest_is_plain = not _LIKE_A_SHELLS.search(" ".join(rest))
    return rest_is_plain and any(ran[start : start + len(words)] == words for ran, start in starts)


def _words_of(command: str) -> list[str]:
    return [word.strip("'\";") for word in command.split()]
