"""Where a reader puts what it finds."""

import os
import sys
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from tempfile import SpooledTemporaryFile
from typing import NamedTuple
from uuid import UUID

from rumen.errors import OutageError
from rumen.model.keys import text_hash
from rumen.model.sessions import DECISION_TYPES, MAX_TEXT_CHARS, SESSION_TYPE, SessionRef
from rumen.privacy.scrub import scrub
from rumen.sources.agents.transcript import TranscriptFile
from rumen.sources.conversation import Conversation
from rumen.sources.files.disk import Skips, reason_of
from rumen.sources.files.names import MAX_NAME_CHARS, id_within, session_id, storable

SUMMARY_TYPE = "session_summary"
_PAST_THE_CUT = 10_000  # enough to recognise a secret that lies across the cut
IN_MEMORY_BYTES = 32 * 2**20
_LENGTH_BYTES = 4


class Spool:
    """Text that waits to be asked for. Past `in_memory` bytes it moves to a temporary file."""

    def __init__(self, in_memory: int = IN_MEMORY_BYTES) -> None:
        self._file = SpooledTemporaryFile(in_memory)  # noqa: SIM115 - closed with the store

    def put(self, text: str) -> int:
        return self.put_bytes(storable(text).encode())

    def put_bytes(self, data: bytes) -> int:
        try:
            place = self._file.seek(0, os.SEEK_END)
            self._file.write(len(data).to_bytes(_LENGTH_BYTES) + data)
            self._file.flush()
        except OSError as error:
            raise OutageError(
                f"Cannot write a temporary file: {error.strerror}.", "Free some space, or set TMPDIR."
            ) from None
        return place

    def get(self, place: int) -> str:
        self._file.seek(place)
        return self._file.read(int.from_bytes(self._file.read(_LENGTH_BYTES))).decode()

    def get_bytes(self, place: int, start: int, size: int) -> bytes:
        """A stretch of what was put there."""
        self._file.seek(place + _LENGTH_BYTES + start)
        return self._file.read(size)

    def close(self) -> None:
        self._file.close()


class Entry(NamedTuple):
    """A memory or a session."""

    text: int | Callable[[], str]  # its place in the spool, or what loads it from the cache
    text_hash: str
    source_type: str
    project: str | None
    time: datetime
    key: str | None
    started_at: datetime | None = None
    assembled: bool = False  # made from several records, so a skipped one may have changed the text
    conversation: Conversation | None = None  # set where the text is its digest


class Contents:
    def __init__(self, kind: str, path: Path) -> None:
        self.kind = kind
        self.path = path
        self.skips = Skips()
        self.spool = Spool()
        self.memories: dict[UUID, Entry] = {}
        self.sessions: dict[UUID, Entry] = {}
        self.withdrawn: set[UUID] = set()
        self.successors: dict[UUID, UUID] = {}
        self.superseded: dict[UUID, Entry] = {}
        self.transcripts: list[TranscriptFile] = []  # a reader only lists them
        self.hides_folder: Callable[[str], bool] | None = None  # and so each transcript that worked there
        self.damaged_sessions: set[str | None] = set()  # the keys of those that lost a record. None: any
        self.untagged: dict[Path, set[UUID]] = {}  # by file: memories of Mnestra without their privacy tags
        self.records_read = 0  # live or not
        self._claimed_losses = 0  # by a `losses_of`
        self._at: tuple[Path, int | None] = (path, None)

    @property
    def is_empty(self) -> bool:
        return not (self.records_read or self.memories or self.sessions)

    @contextmanager
    def losses_of(self, key: str | None) -> Iterator[None]:
        """A record that is lost meanwhile damages that session alone, or with None any session."""
        losses, claimed = self.skips.losses, self._claimed_losses
        yield
        if self.skips.losses - losses > self._claimed_losses - claimed:
            self.damaged_sessions.add(key)
        self._claimed_losses = claimed + self.skips.losses - losses

    @contextmanager
    def record(self, path: Path, line: int | None, label: str = "") -> Iterator[None]:
        """Read one record. If it is bad, that is reported and the reader goes on to the next."""
        outer, self._at = self._at, (path, line)
        try:
            yield
            self.records_read += 1
        except ValueError as error:
            self.skips.lost(path, line, storable(f"{label}{reason_of(error)}"))
        finally:
            self._at = outer

    def add_memory(
        self,
        id_: UUID,
        text: str,
        source_type: str,
        project: str | None,
        time: datetime,
        key: str | None = None,
        *,
        successor: UUID | None = None,
    ) -> None:
        """Add a memory, in place of an earlier one with that id. One with a successor is not live."""
        self.withdraw(id_)
        if successor:
            self.successors[id_] = successor
        if text.strip() and (not successor or source_type in DECISION_TYPES):
            entry = self._entry(text, source_type, project, time, key)
            if successor:
                self.superseded[id_] = entry
            else:
                self.memories[id_] = entry
                self.withdrawn.discard(id_)

    def add_session(
        self,
        key: str,
        text: str,
        project: str | None,
        start: datetime | None,
        end: datetime,
        *,
        conversation: Conversation | None = None,
        mirror: bool = True,
        assembled: bool = True,
    ) -> None:
        """With `mirror` the session is also a memory, so that it can be prior art for later ones."""
        id_ = session_id(key)
        if not text.strip() or (id_ in self.sessions and self.sessions[id_].time > end):
            return
        entry = self._entry(text, SESSION_TYPE, project, end, key)
        entry = entry._replace(
            started_at=start and min(start, end), assembled=assembled, conversation=conversation
        )
        self._put_session(id_, key, entry, mirror=mirror)

    def add_transcript(
        self, ref: SessionRef, hashed: str, text: Callable[[], str], conversation: Conversation
    ) -> None:
        """Add a session whose short text is in the cache, in place of any other account of it."""
        project, start = ref.project and _name(ref.project), min(ref.start, ref.end)
        entry = Entry(text, hashed, SESSION_TYPE, project, ref.end, ref.key, start, True, conversation)
        self._put_session(ref.id, ref.key, entry, mirror=True)

    def hide_sessions(self, keys: Collection[str]) -> None:
        """Withdraw them with all the memories that came from them."""
        for key in keys:
            self.withdraw_session(key)
        for id_ in [id_ for id_, entry in self.memories.items() if entry.key in keys]:
            self.withdraw(id_)

    def withdraw(self, id_: UUID) -> None:
        """Record that the source itself marks this as withdrawn or private."""
        self.withdrawn.add(id_)
        for held in (self.memories, self.sessions, self.superseded, self.successors):
            held.pop(id_, None)

    def withdraw_session(self, key: str) -> None:
        self.withdraw(session_id(key))
        self.withdraw(self._mirror_id(key))

    def text(self, entry: Entry) -> str:
        return self.spool.get(entry.text) if isinstance(entry.text, int) else entry.text()

    def _put_session(self, id_: UUID, key: str, entry: Entry, *, mirror: bool) -> None:
        self.sessions[id_] = entry
        self.withdrawn.discard(id_)
        if mirror:
            mirror_id = self._mirror_id(key)
            self.memories[mirror_id] = entry._replace(source_type=SUMMARY_TYPE)
            self.withdrawn.discard(mirror_id)

    def _mirror_id(self, key: str) -> UUID:
        return id_within(key, self.kind, SUMMARY_TYPE)

    def _entry(
        self, text: str, source_type: str, project: str | None, time: datetime, key: str | None
    ) -> Entry:
        if len(text) > MAX_TEXT_CHARS:
            self.skips.note(*self._at, f"a text was cut to its first {MAX_TEXT_CHARS:,} characters")
            # Only the head is kept, so a <private> block keeps its opening tag.
            text = scrub(text[: MAX_TEXT_CHARS + _PAST_THE_CUT])[:MAX_TEXT_CHARS]
        text = storable(text)
        project = _name(project) if project else None
        return Entry(self.spool.put(text), text_hash(text), _name(source_type), project, time, key)


def _name(text: str) -> str:
    return sys.intern(storable(text).strip()[:MAX_NAME_CHARS])
