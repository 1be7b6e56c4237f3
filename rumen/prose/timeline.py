"""When and in which project memories were written, relative to a session."""

from collections.abc import Sequence
from datetime import timedelta

import numpy as np

from rumen.model import Memory, SessionRef, known_project
from rumen.projects import ProjectRules
from rumen.prose.corpus import Flags

# A session with no start is taken to have written the notes of its last hours.
_UNTIMED_LENGTH = timedelta(hours=6)


class Timeline:
    """Each method gives one flag for each memory."""

    def __init__(self, memories: Sequence[Memory]) -> None:
        self._numbers: dict[str | None, int] = {}
        projects = [self._numbers.setdefault(memory.project, len(self._numbers)) for memory in memories]
        self._project = np.array(projects, int)
        self._unknown = np.isin(
            self._project, [n for name, n in self._numbers.items() if not known_project(name)]
        )
        self._time = np.array([memory.created_at.timestamp() for memory in memories])

    def prior(self, ref: SessionRef, wait: timedelta) -> Flags:
        """Old enough to be prior art: older than the session, and in its own project by `wait`."""
        start, beside = ref.start.timestamp(), self._in_project(ref)
        if ref.started_at is None:
            beside, wait = (
                (beside, max(wait, _UNTIMED_LENGTH))
                if known_project(ref.project)
                else (self._unknown, _UNTIMED_LENGTH)
            )
        return (self._time < start) & ~(beside & (self._time > start - wait.total_seconds()))

    def during(self, ref: SessionRef) -> Flags:
        return self._in_project(ref) & (self._time >= ref.start.timestamp()) & ~self.later(ref)

    def later(self, ref: SessionRef) -> Flags:
        return self._time > ref.end.timestamp()

    def reachable(self, project: str | None, rules: ProjectRules) -> Flags:
        """Not across the border of an isolated project."""
        if not rules.isolated:
            return np.ones(len(self._time), bool)
        return np.array([rules.may_relate(project, other) for other in self._numbers], bool).take(
            self._project
        )

    def _in_project(self, ref: SessionRef) -> Flags:
        number = self._numbers.get(ref.project, -1) if known_project(ref.project) else -1
        return np.asarray(self._project == number)
