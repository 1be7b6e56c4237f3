"""All of a run's stores as one, with the user's project rules applied."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from heapq import merge
from itertools import islice, starmap
from typing import TypeVar
from uuid import UUID

from rumen.model import Memory, Origin, Replacement, Session, SessionRef
from rumen.problems.failures import Failure, FailureLog
from rumen.projects import ProjectRules
from rumen.sources.files.conversation import public_turns
from rumen.sources.files.file_store import FileStore
from rumen.sources.protocol import ConversationStore, Fate, MemoryStore, SearchableStore, Skip, Standing

MAX_SKIPS_SHOWN = 200

_Placed = TypeVar("_Placed", Memory, SessionRef)


class Library:
    """Projects come out under their one name, and nothing excluded comes out at all."""

    def __init__(self, stores: Sequence[MemoryStore], rules: ProjectRules) -> None:
        self.stores = stores
        self.rules = rules
        self.capped = False  # the limit of `memories` left some out
        self._by_origin = {store.origin: store for store in stores}
        self.searchable = next((store for store in stores if isinstance(store, SearchableStore)), None)

    @property
    def skips(self) -> list[Skip]:
        return [skip for store in self.stores for skip in store.skips]

    def skip_lines(self) -> list[str]:
        lines = [str(skip) for skip in self.skips]
        if len(lines) > MAX_SKIPS_SHOWN:
            lines[MAX_SKIPS_SHOWN:] = [f"and {len(lines) - MAX_SKIPS_SHOWN:,} more"]
        return lines

    def list_sessions(self, since: datetime | None, *, hashed: bool = True) -> list[SessionRef]:
        """Newest first. A session that several stores hold comes from the first of them."""
        by_key: dict[str, SessionRef] = {}
        for store in self.stores:
            if self.searchable and store is self.searchable:
                refs = self.searchable.list_sessions(since, hashed=hashed)
            else:
                refs = store.list_sessions(since)
            for ref in refs:
                by_key.setdefault(ref.key, ref)
        admitted = (self._renamed(ref) for ref in by_key.values() if self.rules.admits(ref.project))
        return sorted(admitted, key=lambda ref: (ref.end, ref.id), reverse=True)

    def read_sessions(self, refs: Sequence[SessionRef], *, vectors: bool = False) -> list[Session]:
        found: dict[UUID, Session] = {}
        for store in self.stores:
            if ids := [ref.id for ref in refs if ref.origin == store.origin]:
                for session in store.read_sessions(ids, vectors=vectors):
                    if self.rules.admits(session.ref.project):
                        found[session.ref.id] = replace(session, ref=self._renamed(session.ref))
        return [found[ref.id] for ref in refs if ref.id in found]

    def memories(self, limit: int) -> Iterator[Memory]:
        """The newest `limit` memories of all stores together, newest first. Excluded ones count too."""
        streams = [store.memories(limit + 1) for store in self.stores]
        merged = merge(*streams, key=lambda memory: memory.created_at, reverse=True)
        newest = _once_each(merged) if len(streams) > 1 else iter(merged)
        yield from self._admitted(islice(newest, limit))
        self.capped = next(newest, None) is not None

    def read_memories(self, ids: Collection[UUID]) -> list[Memory]:
        return list(self._admitted(m for store in self.stores if ids for m in store.read_memories(ids)))

    def replacements(self) -> list[Replacement]:
        pairs = (pair for store in self.stores for pair in store.replacements())
        admitted = (list(self._admitted((pair.old, pair.new))) for pair in pairs)
        return [Replacement(*pair) for pair in admitted if len(pair) == 2]

    def standing(self, origin: Origin, ids: Collection[UUID]) -> Mapping[UUID, Standing | None]:
        """Nothing is known about a store that is not part of this run."""
        return self._by_origin[origin].standing(ids) if origin in self._by_origin else {}

    def fates(
        self,
        origin: Origin,
        dates: Mapping[UUID, datetime],
        *,
        transcripts: bool = False,
        quotes: Mapping[UUID, str] | None = None,
    ) -> dict[UUID, Fate]:
        """What became of memories and sessions that were cited with these dates."""
        known = self.standing(origin, dates)
        old = datetime.now(UTC) - timedelta(days=29)
        fates: dict[UUID, Fate] = {}
        for id_, date in dates.items():
            if now := known.get(id_):
                fates[id_] = replace(now, project=self.rules.name(now.project))
            elif id_ not in known:
                fates[id_] = "unknown"
            else:
                fates[id_] = "expired" if origin.kind == "claude-code" and date < old else "withdrawn"
        return fates

    def failures(self) -> Iterator[tuple[SessionRef, tuple[Failure, ...]]]:
        """Every admitted session that has a transcript, with its failures, which may be none."""
        refs = {ref.key: ref for ref in self.list_sessions(None)}
        for store in self.stores:
            inner = getattr(store, "_store", store)
            for key, conversation in inner.conversations() if isinstance(inner, FileStore) else ():
                if ref := refs.pop(key, None):
                    log = FailureLog()
                    for turn in public_turns(conversation.turns()):
                        log.add(turn)
                    yield replace(ref, text_hash=conversation.whole_hash), log.failures()

    def projects(self) -> set[str]:
        """The projects of all stores, excluded ones too."""
        return {project for project, _ in self._places() if project}

    def unmatched(self, names: Iterable[str]) -> list[str]:
        """Those of a setting's names that no project or folder answers to."""
        places = self._places()
        return [
            name
            for name in names
            if all(
                starmap(ProjectRules(self.rules.aliases, [name]).admits, ((p, None, f) for p, f in places))
            )
        ]

    def _places(self) -> set[tuple[str | None, str]]:
        return {(one.project, one.folder) for store in self.stores for one in store.list_sessions(None)} | {
            (one.project, one.folder) for store in self.stores for one in store.memories(10**9)
        }

    def former_names(self) -> dict[str, list[str]]:
        """For `ProjectRules.of`, where no library is open."""
        return {old: list(new) for old, new in self.rules.former_names.items()}

    def whole_text(self, origin: Origin, id_: UUID) -> str:
        """The scrubbed conversation behind a session or its summary; empty if that is no digest."""
        store = self._by_origin.get(origin)
        return store.whole_text(id_) if isinstance(store, ConversationStore) else ""

    def store(self, origin: Origin) -> MemoryStore:
        return self._by_origin[origin]

    def _admitted(self, memories: Iterable[Memory]) -> Iterator[Memory]:
        return (self._renamed(m) for m in memories if self.rules.admits(m.project, m.source_type))

    def _renamed(self, item: _Placed) -> _Placed:
        name = self.rules.name(item.project)
        return item if name == item.project else replace(item, project=name)


def _once_each(memories: Iterable[Memory]) -> Iterator[Memory]:
    """An export keeps the ids of the store that it came from."""
    seen: set[UUID] = set()
    for memory in memories:
        if memory.id not in seen:
            seen.add(memory.id)
            yield memory
