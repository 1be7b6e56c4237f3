"""The `MemoryStore` that all file readers share."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from uuid import UUID

from rumen.model import Memory, Origin, Replacement, Session, SessionRef
from rumen.sources.files.contents import Contents, Entry
from rumen.sources.files.names import family
from rumen.sources.protocol import Skip, Standing

# A file's time and the times inside it may come from different clocks.
_CLOCK_SLACK_SECONDS = 86_400
# The index needs about six bytes a character. This is over 8,000 sessions of the greatest length.
MAX_TRANSCRIPT_CHARS = 70_000_000


@dataclass(frozen=True, slots=True)
class Part:
    """The files of one session, which need not be read until someone asks about that session."""

    family: int  # of every id in it
    modified: float
    read: Callable[[], None]


class FileStore:
    def __init__(
        self,
        origin: Origin,
        contents: Contents,
        parts: Iterable[Part] = (),
        transcript_chars: int = MAX_TRANSCRIPT_CHARS,
    ) -> None:
        self._transcript_chars = transcript_chars
        self.origin = origin
        self._contents = contents
        self._unread: dict[int, list[Part]] = {}
        for part in parts:
            self._unread.setdefault(part.family, []).append(part)
        self._all_damaged = bool(contents.skips.losses)
        self._damaged: set[int] = set()

    @property
    def skips(self) -> Sequence[Skip]:
        return self._contents.skips.listed(self._contents.path)

    def list_sessions(self, since: datetime | None) -> list[SessionRef]:
        oldest = since.timestamp() - _CLOCK_SLACK_SECONDS if since else float("-inf")
        self._read([key for key, parts in self._unread.items() if any(p.modified >= oldest for p in parts)])
        sessions = self._contents.sessions.items()
        return [self._ref(id_, entry) for id_, entry in sessions if since is None or entry.time >= since]

    def read_sessions(self, ids: Collection[UUID], *, vectors: bool = False) -> list[Session]:
        found = self._find(self._contents.sessions, ids)
        return [Session(self._ref(id_, entry), self._contents.text(entry)) for id_, entry in found]

    def memories(self, limit: int) -> Iterator[Memory]:
        self._read(list(self._unread))
        entries = self._contents.memories
        newest = sorted(sorted(entries), key=lambda id_: entries[id_].time, reverse=True)[:limit]
        room, passed_over = self._transcript_chars, 0
        for id_ in newest:
            if entries[id_].pieced and room <= 0:
                passed_over += 1
                continue
            memory = self._memory(id_, entries[id_])
            room -= len(memory.content) * entries[id_].pieced
            yield memory
        if passed_over:
            reason = (
                f"the oldest {passed_over:,} sessions are not searched for prior art:"
                f" the newer ones fill the limit of {self._transcript_chars:,} characters"
            )
            self._contents.skips.note(self._contents.path, None, reason)

    def read_memories(self, ids: Collection[UUID]) -> list[Memory]:
        return [self._memory(id_, entry) for id_, entry in self._find(self._contents.memories, ids)]

    def replacements(self) -> list[Replacement]:
        contents, pairs = self._contents, []
        last: dict[UUID, UUID] = {}
        for id_, old in contents.superseded.items():
            current, chain = id_, set()
            while current in contents.successors and current not in chain:  # it may be replaced twice
                chain.add(current)
                current = last.get(current, contents.successors[current])
            last.update(dict.fromkeys(chain, current))
            if new := contents.memories.get(current):
                pairs.append(Replacement(self._memory(id_, old), self._memory(current, new)))
        return pairs

    def standing(self, ids: Collection[UUID]) -> Mapping[UUID, Standing | None]:
        self._read(map(family, ids))
        contents = self._contents
        known: dict[UUID, Standing | None] = {}
        for id_ in ids:
            if entry := contents.memories.get(id_) or contents.sessions.get(id_):
                if not (entry.pieced and (self._all_damaged or family(id_) in self._damaged)):
                    known[id_] = Standing(entry.text_hash, entry.project, entry.source_type)
            elif id_ in contents.dead or not contents.skips.losses:
                known[id_] = None
        return known

    def close(self) -> None:
        self._contents.spool.close()

    def _read(self, families: Iterable[int]) -> None:
        for key in families:
            losses = self._contents.skips.losses
            for part in self._unread.pop(key, ()):
                part.read()
            if self._contents.skips.losses > losses:
                self._damaged.add(key)

    def _find(self, entries: Mapping[UUID, Entry], ids: Collection[UUID]) -> list[tuple[UUID, Entry]]:
        self._read(map(family, ids))
        return [(id_, entries[id_]) for id_ in dict.fromkeys(ids) if id_ in entries]

    def _ref(self, id_: UUID, entry: Entry) -> SessionRef:
        return SessionRef(
            id=id_,
            key=entry.key or str(id_),
            project=entry.project,
            text_hash=entry.text_hash,
            created_at=entry.time,
            started_at=entry.started_at,
            ended_at=entry.time,
            origin=self.origin,
        )

    def _memory(self, id_: UUID, entry: Entry) -> Memory:
        text = self._contents.text(entry)
        return Memory(id_, text, entry.source_type, entry.project, entry.time, entry.key, self.origin)
