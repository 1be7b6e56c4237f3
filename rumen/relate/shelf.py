"""Everything that is read once a run: the index, and who wrote each of its rows, where and when."""

from collections.abc import Callable, Collection, Iterator
from datetime import timedelta
from itertools import chain
from uuid import UUID

import numpy as np

from rumen.model import (
    DERIVED_TYPES,
    SESSION_TYPE,
    TRANSCRIPT_TYPES,
    Memory,
    Session,
    SessionRef,
    known_project,
)
from rumen.relate.candidates import Scorer
from rumen.relate.corpus import Flags
from rumen.relate.index import Index
from rumen.relate.meaning import Background
from rumen.relate.occasions import Occasions
from rumen.sources.library import Library

_MAX_STAND_INS = 1_000
_MAX_COMPANIONS = 20
_PROGRESS_EVERY = 1_000
_UNTIMED_LENGTH = timedelta(hours=6)


def stand_in(session: Session) -> Memory:
    ref = session.ref
    return Memory(ref.id, session.text, SESSION_TYPE, ref.project, ref.end, ref.key, ref.origin)


class Shelf:
    def __init__(self, library: Library, limit: int, progress: Callable[[int], None] | None) -> None:
        self._library = library
        index = Index(self._stream(limit, progress))
        self.indexed = len(index)
        refs = library.list_sessions(None)
        occasions = Occasions(refs)
        # A session's row stands in for a memory that it never had, not for one that was put away or excluded.
        mirrors = chain(
            index.memories, library.searchable.retired_transcripts() if library.searchable else ()
        )
        mirrored = {occasions.session_key(m) for m in mirrors if m.source_type in TRANSCRIPT_TYPES}
        alone = [ref for ref in refs[:_MAX_STAND_INS] if ref.key not in mirrored]
        if library.rules.excluded_types.isdisjoint({"session_summary", SESSION_TYPE}):
            index.extend(map(stand_in, library.read_sessions(alone)))
        self.scorer = Scorer(index, occasions)

        self._memories = memories = index.memories
        self._projects: dict[str | None, int] = {}
        self._project = np.array(
            [self._projects.setdefault(m.project, len(self._projects)) for m in memories], int
        )
        unknown = [number for name, number in self._projects.items() if not known_project(name)]
        self._unknown: Flags = np.isin(self._project, unknown)
        self._time = np.array([memory.created_at.timestamp() for memory in memories])
        self.stored: Flags = np.arange(len(memories)) < self.indexed  # a memory, not a session's stand-in
        origin = library.searchable.origin if library.searchable else None
        self.searchable: Flags = np.array([m.origin == origin for m in memories], bool) & self.stored

    def background(self) -> Background:
        return Background([self._memories[row] for row in np.flatnonzero(self.searchable).tolist()])

    def fetch(self, ids: Collection[UUID]) -> list[Memory]:
        """Those that are live and may be evidence, from the index or else from their store."""
        rows = self.scorer.rows
        found = [self._memories[rows[id_]] for id_ in ids if id_ in rows]
        found += self._library.read_memories([id_ for id_ in ids if id_ not in rows])
        return [memory for memory in found if memory.source_type not in DERIVED_TYPES]

    def is_searchable(self, memory: Memory) -> bool:
        return bool(self.searchable[self.scorer.rows[memory.id]])

    def reachable(self, project: str | None) -> Flags:
        rules = self._library.rules
        if not rules.isolated:
            return np.ones(len(self._memories), bool)
        allowed = np.array([rules.may_relate(project, other) for other in self._projects], bool)
        return allowed.take(self._project)

    def prior(self, ref: SessionRef, gap: timedelta) -> Flags:
        """The rows for which `is_prior` holds."""
        start, beside = ref.start.timestamp(), self._in_project(ref)
        if _unplaced(ref):
            beside, gap = self._unknown, min(gap, _UNTIMED_LENGTH)
        return (self._time < start) & ~(beside & (self._time > start - gap.total_seconds()))

    def later(self, ref: SessionRef) -> Flags:
        return self._time > ref.end.timestamp()

    def during(self, ref: SessionRef) -> Flags:
        return self._in_project(ref) & (self._time >= ref.start.timestamp()) & ~self.later(ref)

    def companions(self, ref: SessionRef) -> list[Memory]:
        """The notes that were saved in the session's project while it ran, the latest first."""
        saved = (self._memories[row] for row in np.flatnonzero(self.during(ref)).tolist())
        notes = (
            m for m in saved if m.source_type not in TRANSCRIPT_TYPES and m.session_key in (None, ref.key)
        )
        return list(notes)[:_MAX_COMPANIONS]

    def _in_project(self, ref: SessionRef) -> Flags:
        number = self._projects.get(ref.project, -1) if known_project(ref.project) else -1
        return np.asarray(self._project == number)

    def _stream(self, limit: int, progress: Callable[[int], None] | None) -> Iterator[Memory]:
        read = 0
        for read, memory in enumerate(self._library.memories(limit), 1):
            if progress and read % _PROGRESS_EVERY == 0:
                progress(read)
            if memory.source_type not in DERIVED_TYPES:
                yield memory
        if progress:
            progress(read)


def is_prior(memory: Memory, ref: SessionRef, gap: timedelta) -> bool:
    """Older than the session; in its own project by `gap`, since the developer remembers last week."""
    beside = known_project(ref.project) is not None and memory.project == ref.project
    if _unplaced(ref):
        beside, gap = not known_project(memory.project), min(gap, _UNTIMED_LENGTH)
    return memory.created_at < ref.start and not (beside and memory.created_at > ref.start - gap)


def _unplaced(ref: SessionRef) -> bool:
    """With no project and no start, only nearness in time tells the session's own notes."""
    return ref.started_at is None and not known_project(ref.project)
