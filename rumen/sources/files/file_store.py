"""The `MemoryStore` of every source in files."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cached_property
from uuid import UUID

from rumen.model.sessions import Memory, Origin, Replacement, Session, SessionRef, last_successors
from rumen.sources.agents.history import History, show_sessions
from rumen.sources.conversation import Conversation
from rumen.sources.files.contents import Contents, Entry
from rumen.sources.files.jsonfiles import lost_lines
from rumen.sources.files.names import id_prefix
from rumen.sources.protocol import Skip, SourceState

# The index needs about six bytes a character. This is over 8,000 sessions of the greatest length.
MAX_TRANSCRIPT_CHARS = 70_000_000


@dataclass(frozen=True)
class Source:
    """A source as it was read, before anything is hidden."""

    origin: Origin
    contents: Contents
    history: History | None = None  # set where it has agents' transcripts

    def close(self) -> None:
        self.contents.spool.close()


class FileStore:
    """A session's text may be shortened from a whole conversation."""

    def __init__(
        self, source: Source, hidden: Collection[str] = (), transcript_chars: int = MAX_TRANSCRIPT_CHARS
    ) -> None:
        """The transcripts of the sessions whose keys are `hidden` are left out."""
        self.origin, self.history, self._contents = source.origin, source.history, source.contents
        self.transcripts = show_sessions(self.history, hidden, self._contents) if self.history else {}
        self._transcript_chars = transcript_chars

    @property
    def skips(self) -> Sequence[Skip]:
        return self._contents.skips.listed(self._contents.path)

    def list_sessions(self, since: datetime | None) -> list[SessionRef]:
        return [ref for ref in self._refs.values() if since is None or ref.end >= since]

    def read_sessions(self, ids: Collection[UUID], *, vectors: bool = False) -> list[Session]:
        found = self._find(self._contents.sessions, ids)
        return [Session(self._refs[id_], self._contents.text(entry)) for id_, entry in found]

    def memories(self, limit: int) -> Iterator[Memory]:
        entries = self._contents.memories
        newest = sorted(sorted(entries), key=lambda id_: entries[id_].time, reverse=True)[:limit]
        room, passed_over = self._transcript_chars, 0
        for id_ in newest:
            if entries[id_].assembled and room <= 0:
                passed_over += 1
                continue
            memory = self._memory(id_, entries[id_])
            if entries[id_].assembled:
                room -= len(memory.content)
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
        last = last_successors(contents.successors)
        for id_, old in contents.superseded.items():
            if new := contents.memories.get(last[id_]):
                pairs.append(Replacement(self._memory(id_, old), self._memory(last[id_], new)))
        return pairs

    def states(self, ids: Collection[UUID]) -> Mapping[UUID, SourceState | None]:
        return {id_: self._state(id_) for id_ in ids if self._is_sure_of(id_)}

    def states_despite_damage(self, quotes: Mapping[UUID, str]) -> Mapping[UUID, SourceState | None]:
        lost = lost_lines(self._contents.skips) if any(quotes.values()) else None
        if lost is None:
            return {}
        return {id_: self._state(id_) for id_, quote in quotes.items() if not _may_hold(lost, quote)}

    def whole_text(self, id_: UUID) -> str:
        if self.history and (shown := self.transcripts.get(self.history.keys.get(id_prefix(id_), ""))):
            return shown.whole_text()
        entry = self._entry(id_)
        return entry.conversation.whole_text() if entry and entry.conversation else ""

    def conversations(self) -> Iterator[tuple[SessionRef, Conversation]]:
        """Those sessions without a transcript that record commands, each under the hash of all its turns."""
        for id_, entry in self._contents.sessions.items():
            if (whole := entry.conversation) and whole.failures is not None:
                yield replace(self._refs[id_], text_hash=whole.whole_hash), whole

    def has_expired(self, id_: UUID, date: datetime) -> bool:
        return bool(self.history and self.history.has_expired(id_, date)) and not self.knows_any([id_])

    def knows_any(self, ids: Collection[UUID]) -> bool:
        return any(self._entry(id_) or id_ in self._contents.withdrawn for id_ in ids)

    def is_empty(self) -> bool:
        return self._contents.is_empty

    def close(self) -> None:
        self._contents.spool.close()

    @cached_property
    def _refs(self) -> dict[UUID, SessionRef]:
        return {id_: self._ref(id_, entry) for id_, entry in self._contents.sessions.items()}

    def _entry(self, id_: UUID) -> Entry | None:
        return self._contents.memories.get(id_) or self._contents.sessions.get(id_)

    def _state(self, id_: UUID) -> SourceState | None:
        if not (entry := self._entry(id_)):
            return None
        whole = entry.conversation.whole_hash if entry.conversation else None
        return SourceState(entry.text_hash, entry.project, entry.source_type, whole)

    def _is_sure_of(self, id_: UUID) -> bool:
        """A bad line of a transcript says nothing of the others, and must not keep its quotes from going."""
        contents, history = self._contents, self.history
        if history and id_prefix(id_) in history.keys:
            return True
        if history and id_prefix(id_) in history.in_doubt:
            return False
        if entry := self._entry(id_):
            # A session that lost a record may have changed only for that reason.
            return not (entry.assembled and contents.damaged_sessions & {None, entry.key})
        return id_ in contents.withdrawn or not (
            contents.damaged_sessions or (history and None in history.in_doubt)
        )

    def _find(self, entries: Mapping[UUID, Entry], ids: Collection[UUID]) -> list[tuple[UUID, Entry]]:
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
            shortened=entry.conversation is not None,
        )

    def _memory(self, id_: UUID, entry: Entry) -> Memory:
        text = self._contents.text(entry)
        return Memory(id_, text, entry.source_type, entry.project, entry.time, entry.key, self.origin)


def _may_hold(lines: list[str], quote: str) -> bool:
    """By its plain words alone, which JSON writes as they are. Part of the line may be missing."""
    words = set(re.findall(r"[a-z0-9]{3,}", quote.lower()))
    return any(2 * sum(word in line for word in words) >= len(words) for line in lines)
