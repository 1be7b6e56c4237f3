"""A file source without its copies of what Mnestra holds as private."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from datetime import datetime
from uuid import UUID

from rumen.model import Memory, Replacement, Session, SessionRef
from rumen.sources.protocol import ConversationStore, Skip, Standing


class Shielded:
    """`private` holds memories' ids, which an export keeps, and sessions' keys, which a transcript has."""

    def __init__(self, store: ConversationStore, private: Collection[str]) -> None:
        self._store = store
        self._private = private
        self.origin = store.origin

    @property
    def skips(self) -> Sequence[Skip]:
        return self._store.skips

    def list_sessions(self, since: datetime | None) -> list[SessionRef]:
        return list(filter(self._shows, self._store.list_sessions(since)))

    def read_sessions(self, ids: Collection[UUID], *, vectors: bool = False) -> list[Session]:
        return [one for one in self._store.read_sessions(ids, vectors=vectors) if self._shows(one.ref)]

    def memories(self, limit: int) -> Iterator[Memory]:
        return filter(self._shows, self._store.memories(limit))

    def read_memories(self, ids: Collection[UUID]) -> list[Memory]:
        return list(filter(self._shows, self._store.read_memories(ids)))

    def replacements(self) -> list[Replacement]:
        return [
            pair for pair in self._store.replacements() if self._shows(pair.old) and self._shows(pair.new)
        ]

    def standing(self, ids: Collection[UUID]) -> Mapping[UUID, Standing | None]:
        hidden = [memory.id for memory in self._store.read_memories(ids) if not self._shows(memory)]
        hidden += [one.ref.id for one in self._store.read_sessions(ids) if not self._shows(one.ref)]
        return {**self._store.standing(ids), **dict.fromkeys(hidden)}

    def whole_text(self, id_: UUID) -> str:
        return self._store.whole_text(id_) if self.standing([id_]).get(id_) else ""

    def close(self) -> None:
        self._store.close()

    def _shows(self, item: Memory | SessionRef) -> bool:
        key = item.session_key if isinstance(item, Memory) else item.key
        return key not in self._private and str(item.id) not in self._private
