"""The step that the sessions with one failure agree on, and what came next where there is none."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cached_property
from uuid import UUID

from rumen.model.matches import MIN_SIGHTINGS
from rumen.model.sessions import Action, SessionRef
from rumen.model.snags import Ending, Remedy
from rumen.snags.grouping import Hit, SharedCause
from rumen.snags.paths import REPOSITORY, relative

_LAST_SESSIONS = 5
_ROUTINE_SHARE = 1 / 2  # of a project's sessions without the failure


def remedy_of(hits: Sequence[Hit]) -> Remedy | None:
    """The steps that were the same, word for word, in most of the last five hits. Those come oldest first."""
    recent = [steps_as_told(hit) for hit in hits[-_LAST_SESSIONS:]]
    votes = Counter(step for steps in reversed(recent) for step in steps)
    agreed = [step for step, times in votes.items() if 2 * times > len(recent)]
    # One session cannot show which of several steps helped, or that a test did not pass by chance.
    if not agreed or (len(hits) == 1 and (len(agreed) > 1 or hits[0].failure.kind == "test")):
        return None
    times = sum(set(agreed) <= set(steps_as_told(hit)) for hit in hits)
    return Remedy(" && ".join(agreed), times) if times else None


def steps_as_told(hit: Hit) -> list[str]:
    """With paths that hold in any checkout of the repository."""
    steps = (relative(step, hit.session).removeprefix(f"cd {REPOSITORY} && ") for step in hit.failure.steps)
    return list(dict.fromkeys(steps))


def usual_ending(hits: Sequence[Hit]) -> Ending:
    """For hits that agree on no step."""
    endings = Counter(hit.failure.ending for hit in hits if hit.failure.ending != "unknown")
    if MIN_SIGHTINGS * endings.total() < len(hits):  # among many sessions, one will pass by chance
        return "unknown"
    usual, times = endings.most_common(1)[0]
    return usual if usual != "remedy" and 2 * times > endings.total() else "various"


def came_next(hit: Hit) -> tuple[str, ...]:
    calls = (f"edit {call.text}" if call.outcome == "edit" else call.text for call in hit.failure.following)
    return tuple(relative(call, hit.session) for call in calls)


class Routine:
    """What sessions run whether or not anything has failed. Such a step is no remedy."""

    def __init__(self, sessions: Iterable[tuple[SessionRef, Sequence[Action]]], hits: Iterable[Hit]) -> None:
        self._sessions = sessions  # read only once a step has to be judged
        self._after_a_failure = {(hit.session.id, step) for hit in hits for step in hit.failure.steps}

    def taken_out(self, cause: SharedCause) -> SharedCause:
        if len(cause.hits) == 1 or not any(hit.failure.steps for hit in cause.hits):
            return cause
        met = {hit.session.id for hit in cause.hits}
        hits = []
        for hit in cause.hits:
            failure = hit.failure
            steps = tuple(
                step for step in failure.steps if not self._is_routine(step, hit.session.project, met)
            )
            if steps != failure.steps:
                failure = replace(failure, steps=steps, ending="remedy" if steps else "retried")
            hits.append(Hit(hit.session, failure))
        return replace(cause, hits=tuple(hits))

    def _is_routine(self, step: str, project: str | None, met: set[UUID]) -> bool:
        spared = {id_: commands for id_, commands in self._commands[project].items() if id_ not in met}
        ran_it = sum(
            step in text and (id_, step) not in self._after_a_failure for id_, text in spared.items()
        )
        return ran_it >= max(MIN_SIGHTINGS, _ROUTINE_SHARE * len(spared))

    @cached_property
    def _commands(self) -> dict[str | None, dict[UUID, str]]:
        """By project and session."""
        projects: dict[str | None, dict[UUID, str]] = defaultdict(dict)
        for ref, actions in self._sessions:
            if commands := [action.text for action in actions if action.kind == "command"]:
                projects[ref.project][ref.id] = "\n".join(commands)
        return projects
