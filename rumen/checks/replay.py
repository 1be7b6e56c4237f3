"""Checks applied to recorded sessions: where they would have stopped an agent, and how often they applied."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import groupby, product

from rumen.checkouts import path_in_repository, tops_of
from rumen.checks.deciding import BROKEN, Step, decide_for_all, possible_pasts
from rumen.checks.patterns import any_fits, literal_parts, may_fit
from rumen.checks.shape import OF_COMMANDS, OF_PATHS
from rumen.model.rules import Check
from rumen.model.sessions import Action
from rumen.sources.protocol import SessionRecord


@dataclass(frozen=True, slots=True)
class Outcome:
    """Of one check in one session to which it applied."""

    record: SessionRecord
    first_breach: int | None  # its place among the record's actions. The hook stops a session once


def outcomes(checks: Sequence[Check], records: Sequence[SessionRecord]) -> list[list[Outcome]]:
    """For each check, in their order."""
    found: list[list[Outcome]] = [[] for _ in checks]
    index = _ChecksByStep(checks)
    for record in records:
        # Of the checks that are not broken yet. A fork's record lacks the steps that it began with.
        seen = dict(enumerate(possible_pasts(check) if record.ref.forked_from else [0] for check in checks))
        breaches: dict[int, int | None] = {}
        for place, step in steps_in(record):
            for number in seen.keys() & index.concerned_by(step):
                verdict, seen[number] = decide_for_all(checks[number], seen[number], step)
                if verdict == BROKEN:
                    breaches[number] = place
                    del seen[number]
                elif verdict:
                    breaches[number] = None
        for number, breach in breaches.items():
            found[number].append(Outcome(record, breach))
    return found


class _ChecksByStep:
    """Most steps mean nothing to most checks. This finds the others, by their numbers, for speed alone."""

    def __init__(self, checks: Sequence[Check]) -> None:
        self._at_finish = {number for number, check in enumerate(checks) if "before_finish" in check}
        self._by_path = self._by_pattern(checks, OF_PATHS)
        by_command = self._by_pattern(checks, OF_COMMANDS).items()
        self._by_command = [(literal_parts(pattern)[0], pattern, numbers) for pattern, numbers in by_command]
        self._by_text = cache(self._concerned_by_text)

    def concerned_by(self, step: Step) -> set[int]:
        return self._at_finish if step.kind == "finish" else self._by_text(step.kind, *step.texts)

    def _concerned_by_text(self, kind: str, *texts: str) -> set[int]:
        if kind == "edit":
            found = [numbers for pattern, numbers in self._by_path.items() if any_fits([pattern], texts)]
        else:
            named = (entry for entry in self._by_command if entry[0] in texts[0])
            found = [numbers for _, pattern, numbers in named if may_fit([pattern], texts[0])]
        return set().union(*found)

    @staticmethod
    def _by_pattern(checks: Sequence[Check], keys: Sequence[str]) -> dict[str, set[int]]:
        numbers = defaultdict(set)
        for (number, check), key in product(enumerate(checks), keys):
            for pattern in check.get(key, ()):
                numbers[pattern].add(number)
        return numbers


def has_actions(record: SessionRecord) -> bool:
    """Whether a check can be tried on it. A summary of Mnestra's has no calls."""
    return record.failures is not None or bool(record.actions)


def steps_in(record: SessionRecord) -> Iterator[tuple[int, Step]]:
    """Each with its place. A command in the background counts where it began."""
    running = set()
    for (place, action), *more in _calls_in(record):
        if action.still_running:
            running.add(action.text)
        elif action.kind == "command" and action.text in running:
            running.remove(action.text)
            continue
        actions = (action, *(other for _, other in more))
        texts = (edited_path(one, record) if one.kind == "edit" else one.text for one in actions)
        step = Step(action.kind, list(filter(None, texts)), action.branch, bool(action.failed))
        if step.texts or action.kind == "finish":
            yield place, step


def _calls_in(record: SessionRecord) -> Iterator[Iterable[tuple[int, Action]]]:
    """Each file of a patch is an action, and the hook sees them together. Only Codex times each patch."""

    def call_of(entry: tuple[int, Action]) -> object:
        place, action = entry
        return action.time if action.kind == "edit" and action.time else place

    if record.ref.origin.kind != "codex":
        return zip(enumerate(record.actions))
    return (entries for _, entries in groupby(enumerate(record.actions), call_of))


def edited_path(edit: Action, record: SessionRecord) -> str | None:
    """From the top of the session's repository, in any of its worktrees. None for a file outside it."""
    start, project = record.ref.folder, record.ref.project or ""
    is_same_repository = not set(tops_of(edit.folder, project)).isdisjoint(tops_of(start, project))
    inside = path_in_repository(edit.text, edit.folder, project) if is_same_repository else None
    return inside or path_in_repository(edit.text, start, project)
