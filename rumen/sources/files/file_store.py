"""What a file reader declares about itself, and the `MemoryStore` that all of them share."""

import errno
import os
import re
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path
from uuid import UUID

from rumen.errors import UsageError
from rumen.model.sessions import Action, Memory, Origin, Replacement, Session, SessionRef, last_successors
from rumen.settings import Settings
from rumen.snags.failures import Failure
from rumen.sources.files.contents import Contents, Entry
from rumen.sources.files.disk import expand
from rumen.sources.files.jsonfiles import lost_lines
from rumen.sources.protocol import Skip, SourceState

# The index needs about six bytes a character. This is over 8,000 sessions of the greatest length.
MAX_TRANSCRIPT_CHARS = 70_000_000


class FileStore:
    """A store in files. A session's text may be shortened from a whole conversation."""

    def __init__(
        self, origin: Origin, contents: Contents, transcript_chars: int = MAX_TRANSCRIPT_CHARS
    ) -> None:
        self.origin = origin
        self._contents = contents
        self._transcript_chars = transcript_chars
        # A session that lost a record may have changed only for that reason, so its state is unknown.
        self._all_damaged = bool(contents.skips.losses)
        self._damaged: set[str] = set()  # by key

    @property
    def skips(self) -> Sequence[Skip]:
        return self._contents.skips.listed(self._contents.path)

    def list_sessions(self, since: datetime | None) -> list[SessionRef]:
        self._read()
        sessions = self._contents.sessions.items()
        return [self._ref(id_, entry) for id_, entry in sessions if since is None or entry.time >= since]

    def read_sessions(self, ids: Collection[UUID], *, vectors: bool = False) -> list[Session]:
        found = self._find(self._contents.sessions, ids)
        return [Session(self._ref(id_, entry), self._contents.text(entry)) for id_, entry in found]

    def memories(self, limit: int) -> Iterator[Memory]:
        self._read()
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
        self._read()
        return {id_: self._state(id_) for id_ in ids if self._is_sure_of(id_)}

    def states_despite_damage(self, quotes: Mapping[UUID, str]) -> Mapping[UUID, SourceState | None]:
        """The state of those ids whose quotes are in none of the lines that could not be read."""
        lost = lost_lines(self._contents.skips) if any(quotes.values()) else None
        if lost is None:
            return {}
        return {id_: self._state(id_) for id_, quote in quotes.items() if not _may_hold(lost, quote)}

    def whole_text(self, id_: UUID) -> str:
        """The scrubbed conversation behind a session or its summary; empty if that was not shortened."""
        self._read()
        entry = self._entry(id_)
        return entry.conversation.whole_text() if entry and entry.conversation else ""

    def failures(self) -> Iterator[tuple[SessionRef, tuple[Failure, ...]]]:
        """The sessions whose commands it would have recorded, each under the hash of all its turns."""
        self._read()
        for id_, entry in list(self._contents.sessions.items()):
            if (whole := entry.conversation) and whole.failures is not None:
                yield replace(self._ref(id_, entry), text_hash=whole.whole_hash), whole.failures

    def actions(self, id_: UUID) -> tuple[Action, ...]:
        entry = self._contents.sessions.get(id_)
        return entry.conversation.actions if entry and entry.conversation else ()

    def knows_any(self, ids: Collection[UUID]) -> bool:
        """Whether it holds one of these, or holds it as withdrawn."""
        self._read()
        return any(self._entry(id_) or id_ in self._contents.withdrawn for id_ in ids)

    def is_empty(self) -> bool:
        contents = self._contents
        return not (contents.records_read or contents.deferred or contents.memories or contents.sessions)

    @property
    def untagged(self) -> Mapping[Path, Collection[UUID]]:
        """By file: the memories that `mnestra export` wrote, which does not say whether they are private."""
        return self._contents.untagged

    def close(self) -> None:
        self._contents.spool.close()

    def _entry(self, id_: UUID) -> Entry | None:
        return self._contents.memories.get(id_) or self._contents.sessions.get(id_)

    def _state(self, id_: UUID) -> SourceState | None:
        if not (entry := self._entry(id_)):
            return None
        whole = entry.conversation.whole_hash if entry.conversation else None
        return SourceState(entry.text_hash, entry.project, entry.source_type, whole)

    def _is_sure_of(self, id_: UUID) -> bool:
        if entry := self._entry(id_):
            return not (entry.assembled and (self._all_damaged or entry.key in self._damaged))
        return id_ in self._contents.withdrawn or not self._contents.skips.losses

    def _read(self) -> None:
        contents = self._contents
        deferred, contents.deferred = contents.deferred, []
        for key, read_session in deferred:
            losses = contents.skips.losses
            read_session()
            if contents.skips.losses > losses:
                self._damaged.add(key)

    def _find(self, entries: Mapping[UUID, Entry], ids: Collection[UUID]) -> list[tuple[UUID, Entry]]:
        self._read()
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


@dataclass(frozen=True, slots=True)
class SourceKind:
    name: str  # the KIND in `--source KIND[:PATH]`
    read: Callable[[Path, Contents, Settings], None]
    usual_place: Callable[[], Path] | None = None
    inside: tuple[str, ...] = ()  # where the store lies, if the user names the folder around it
    why_not_a_folder: str = ""  # set where the store is always one file

    def locate(self, given: str) -> Path:
        """Return the store's real path, which is the same however the user spelled it."""
        if given:
            path = expand(given)
        elif self.usual_place:
            path = self.usual_place()
        else:
            raise UsageError(
                f"A {self.name} source has no usual place.", f"Name its file: --source {self.name}:PATH."
            )
        path = next((path / name for name in self.inside if (path / name).exists()), path)
        if self.why_not_a_folder and path.is_dir():
            raise OSError(errno.EISDIR, self.why_not_a_folder, str(path))
        return Path(os.path.realpath(path))
