"""The memories that sessions are compared with. They are read and indexed once a run."""

from collections.abc import Callable, Collection, Iterator, Sequence
from datetime import timedelta
from itertools import chain
from uuid import UUID

import numpy as np

from rumen.model.sessions import (
    DERIVED_TYPES,
    SESSION_TYPE,
    TRANSCRIPT_TYPES,
    Memory,
    Session,
    SessionRef,
    known_project,
)
from rumen.projects import ProjectRules
from rumen.prose.index import Index
from rumen.prose.occasions import Occasions
from rumen.prose.scorer import Scorer
from rumen.prose.vocabulary import Flags
from rumen.sources.library import Library

_MAX_STAND_INS = 1_000
_MAX_COMPANIONS = 20
_PROGRESS_EVERY = 1_000
# A session with no start is taken to have written the notes of its last hours.
_UNTIMED_LENGTH = timedelta(hours=6)


class Timeline:
    """When and in which project memories were written. Each method gives one flag for each memory."""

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


def stand_in(session: Session) -> Memory:
    """The session in the shape of a memory, so that it can be compared like one."""
    ref = session.ref
    return Memory(ref.id, session.text, SESSION_TYPE, ref.project, ref.end, ref.key, ref.origin, ref.folder)


class Pool:
    def __init__(self, library: Library, limit: int, progress: Callable[[int], None] | None) -> None:
        self._library = library
        memories, store = list(_read(library, limit, progress)), library.mnestra
        self.capped = library.capped
        refs = library.list_sessions(None, hashed=False)
        self.occasions = Occasions(refs)
        # A session stands in only if it never had a memory. One that was archived or excluded stays hidden.
        mirrors = chain(memories, store.retired_transcripts() if store else ())
        mirrored = {self.occasions.session_key(m) for m in mirrors if m.source_type in TRANSCRIPT_TYPES}
        alone = [ref for ref in refs[:_MAX_STAND_INS] if ref.key not in mirrored]
        wanted = all(library.policy.admits(None, kind) for kind in ("session_summary", SESSION_TYPE))
        self.index = Index(memories, list(map(stand_in, library.read_sessions(alone))) if wanted else ())
        self.scorer = Scorer(self.index, self.occasions)
        self.timeline = Timeline(self.index.memories)
        self.stored: Flags = np.arange(len(self.index)) < len(memories)  # not a session's stand-in
        origin = store.origin if store else None
        self.searchable: Flags = (
            np.array([m.origin == origin for m in self.index.memories], bool) & self.stored
        )

    def memories_at(self, rows: Flags) -> list[Memory]:
        return [self.index.memories[row] for row in np.flatnonzero(rows).tolist()]

    def fetch(self, ids: Collection[UUID]) -> list[Memory]:
        """Those of the memories that are live and may be evidence, from the index or else their store."""
        rows = self.index.rows
        found = [self.index.memories[rows[id_]] for id_ in ids if id_ in rows]
        found += self._library.read_memories([id_ for id_ in ids if id_ not in rows])
        return [memory for memory in found if memory.source_type not in DERIVED_TYPES]

    def is_searchable(self, memory: Memory) -> bool:
        return bool(self.searchable[self.index.rows[memory.id]])

    def reachable(self, project: str | None) -> Flags:
        return self.timeline.reachable(project, self._library.policy)

    def without_copied_turns(self, session: Session) -> str:
        """The session's cleaned text. A fork begins with another session's turns, and they count there."""
        clean = self.scorer.clean
        text, parents = clean(session.text), self.occasions.lineage(session.ref.key)[1:]
        if not parents:
            return text
        told = (m for m in self.memories_at(self.index.transcripts) if m.session_key in parents)
        copied = {line for memory in told for line in clean(memory.content).split("\n")}
        return "\n".join(line for line in text.split("\n") if line not in copied)

    def companions(self, ref: SessionRef) -> list[Memory]:
        """The notes that were saved in the session's project while it ran, the latest first."""
        saved = self.memories_at(self.timeline.during(ref))
        notes = [
            m for m in saved if m.source_type not in TRANSCRIPT_TYPES and m.session_key in (None, ref.key)
        ]
        return notes[:_MAX_COMPANIONS]


def _read(library: Library, limit: int, progress: Callable[[int], None] | None) -> Iterator[Memory]:
    read = 0
    for read, memory in enumerate(library.memories(limit), 1):
        if progress and read % _PROGRESS_EVERY == 0:
            progress(read)
        if memory.source_type not in DERIVED_TYPES:
            yield memory
    if progress:
        progress(read)
