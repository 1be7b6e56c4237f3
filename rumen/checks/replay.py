"""Checks applied to recorded sessions: where they would have stopped an agent, and how often they applied."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from rumen.checkouts import path_in_repository, tops_of
from rumen.checks.deciding import BROKEN, Step, decide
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
    for record in records:
        seen = dict.fromkeys(range(len(checks)), 0)  # of the checks that are not broken yet
        breaches: dict[int, int | None] = {}
        for place, step in steps_in(record):
            for number in list(seen):
                verdict, seen[number] = decide(checks[number], seen[number], step)
                if verdict == BROKEN:
                    breaches[number] = place
                    del seen[number]
                elif verdict:
                    breaches[number] = None
        for number, breach in breaches.items():
            found[number].append(Outcome(record, breach))
    return found


def has_actions(record: SessionRecord) -> bool:
    """Whether a check can be tried on it. A summary of Mnestra's has no calls."""
    return record.failures is not None or bool(record.actions)


def steps_in(record: SessionRecord) -> Iterator[tuple[int, Step]]:
    """Each with its place. A command in the background counts where it began."""
    running = set()
    for place, action in enumerate(record.actions):
        if action.still_running:
            running.add(action.text)
        elif action.kind == "command" and action.text in running:
            running.remove(action.text)
            continue
        text = edited_path(action, record) if action.kind == "edit" else action.text
        if text or action.kind == "finish":
            yield place, Step(action.kind, [text or ""], action.branch, bool(action.failed))


def edited_path(edit: Action, record: SessionRecord) -> str | None:
    """From the top of the session's repository, in any of its worktrees. None for a file outside it."""
    start, project = record.ref.folder, record.ref.project or ""
    is_same_repository = not set(tops_of(edit.folder, project)).isdisjoint(tops_of(start, project))
    inside = path_in_repository(edit.text, edit.folder, project) if is_same_repository else None
    return inside or path_in_repository(edit.text, start, project)
