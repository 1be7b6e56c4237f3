"""The one cache of what was read from transcripts.

It has a file for each transcript: a seal, a head, and the parts of the record. Every run reads the heads,
and a part only when it needs it. Whatever goes wrong with a file is only a miss.
"""

import hashlib
import os
import weakref
import zlib
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Generic, NamedTuple, TypeVar

import msgspec

from rumen.model.sessions import Action, Message, Origin
from rumen.privacy.scrub import rules_version
from rumen.snags import failures
from rumen.sources.agents.pool import map_on_all_cores
from rumen.sources.agents.reading import Facts, Gist, gist_of, read
from rumen.sources.agents.transcript import TranscriptFile
from rumen.sources.files.contents import Spool
from rumen.sources.files.disk import UNREADABLE
from rumen.sources.protocol import Progress

FORMAT = 7  # raise it when a reader or the record gives something else for the same file
_T = TypeVar("_T")


@dataclass(frozen=True)
class Part(Generic[_T]):
    number: int  # its place in the body
    decoder: "msgspec.json.Decoder[_T]"
    empty: _T


FAILURES: Part[tuple[failures.Failure, ...]] = Part(0, msgspec.json.Decoder(tuple[failures.Failure, ...]), ())
TEXT = Part(1, msgspec.json.Decoder(str), "")
SAID: Part[tuple[Message, ...]] = Part(2, msgspec.json.Decoder(tuple[Message, ...]), ())
ACTIONS: Part[tuple[Action, ...]] = Part(3, msgspec.json.Decoder(tuple[Action, ...]), ())


class _Head(msgspec.Struct):
    stamp: str  # changes with the transcript; empty if that cannot be read
    facts: Facts
    gist: Gist | None = None  # a hidden transcript has neither a gist nor parts
    parts: tuple[tuple[int, int, int], ...] = ()  # the start of each in the body, its size and its checksum


_HEAD = msgspec.json.Decoder(_Head)


class _Job(NamedTuple):
    file: TranscriptFile
    stamp: str  # taken before reading, so that a line added meanwhile is read next time
    left_out: frozenset[int]


@dataclass(slots=True, eq=False)
class Reading:
    """What was read from one transcript."""

    file: TranscriptFile
    cache_name: str
    head: _Head
    body_start: int
    in_spool: bool  # its body is there, because this run read it. Otherwise it is in the cache's file
    saved: bool
    copied: frozenset[int] = frozenset()  # the steps that it has from an earlier session

    @property
    def facts(self) -> Facts:
        return self.head.facts

    @property
    def gist(self) -> Gist:
        return self.head.gist or Gist()


class TranscriptCache:
    """Of one source."""

    def __init__(self, database_folder: Path | None, source: Origin) -> None:
        self._folder = database_folder and database_folder / "transcripts" / _folder_name(source)
        self._prefix = f"{self._folder}{os.sep}"
        self._spool = Spool()
        weakref.finalize(self, self._spool.close)  # a record may load a part after its library is closed

    def readings(self, files: Sequence[TranscriptFile], progress: Progress | None) -> list[Reading]:
        """Read what is new or has changed."""
        found: dict[int, Reading] = {}
        jobs: dict[int, _Job] = {}

        def note(number: int, reading: Reading) -> None:
            found[number] = reading
            if progress:
                progress("Reading transcripts", len(found), len(files))

        for number, file in enumerate(files):
            stamp, cached = _stamp(file), self._load(file)
            if cached and cached.head.stamp == stamp:
                note(number, cached)
            else:
                jobs[number] = _Job(file, stamp, cached.facts.left_out if cached else frozenset())
        for number, (head, body) in _read_all(jobs):
            file, start = files[number], self._spool.put_bytes(body)
            note(number, Reading(file, _file_name(file), head, start, in_spool=True, saved=False))
        return [found[number] for number in range(len(files))]

    def keep_only(self, shown: Collection[Reading], readings: Collection[Reading]) -> None:
        """Give those that are `shown` their records, keep no word of the other readings, and drop the rest.

        Only a new fork, or a transcript that is hidden no longer, is read twice.
        """
        self._read_again([one for one in shown if not one.head.gist or one.facts.left_out != one.copied])
        with_words = set(shown)
        for reading in readings:
            if reading.head.gist and reading not in with_words:
                reading.head, reading.saved = _Head(reading.head.stamp, reading.facts), False
            if not reading.saved:
                self._store(reading)
        if self._folder:
            _empty(self._folder, but={reading.cache_name for reading in readings if reading.head.stamp})

    def load(self, reading: Reading, part: Part[_T]) -> _T:
        if not reading.head.parts:
            return part.empty
        start, size, checksum = reading.head.parts[part.number]
        if size == len(b"[]"):
            return part.empty
        if reading.in_spool:
            return part.decoder.decode(self._spool.get_bytes(reading.body_start, start, size))
        with suppress(OSError), open(self._prefix + reading.cache_name, "rb", buffering=0) as stream:  # noqa: PTH123
            stream.seek(reading.body_start + start)
            if zlib.crc32(data := stream.read(size)) == checksum:
                return part.decoder.decode(data)
        # It is damaged, or another run has replaced it. Only a run that has just filtered may store it.
        _remove(Path(self._prefix + reading.cache_name))
        self._read_again([reading])
        return self.load(reading, part)

    def _read_again(self, readings: Iterable[Reading]) -> None:
        jobs = {reading: _Job(reading.file, reading.head.stamp, reading.copied) for reading in readings}
        for reading, (head, body) in _read_all(jobs):
            reading.head, reading.body_start = head, self._spool.put_bytes(body)
            reading.in_spool, reading.saved = True, False

    def _load(self, file: TranscriptFile) -> Reading | None:
        name = _file_name(file)
        if self._folder:
            with suppress(OSError), open(self._prefix + name, "rb") as stream:  # noqa: PTH123 - quicker
                seal, head = stream.readline(), stream.readline()
                if seal == _seal(head):
                    start = len(seal) + len(head)
                    return Reading(file, name, _HEAD.decode(head), start, in_spool=False, saved=True)
        return None

    def _store(self, reading: Reading) -> None:
        if not (self._folder and reading.head.stamp):
            return
        head, size = msgspec.json.encode(reading.head) + b"\n", sum(part[1] for part in reading.head.parts)
        body = self._spool.get_bytes(reading.body_start, 0, size) if size else b""
        path = self._folder / reading.cache_name
        _remove(path)  # first, since it may hold words that the new one leaves out
        with suppress(OSError):  # half a file fails a checksum
            _make_private_folder(self._folder)
            with open(path, "xb", opener=partial(os.open, mode=0o600)) as stream:
                stream.write(_seal(head) + head + body)


def drop_other_sources(database_folder: Path | None, sources: Collection[Origin]) -> None:
    """Nobody checks the text of a source that is no longer read, so it must not stay."""
    if not database_folder:
        return
    transcripts = database_folder / "transcripts"
    for name in set(_names_in(transcripts)).difference(map(_folder_name, sources)):
        _empty(transcripts / name, but=())
        with suppress(OSError):
            (transcripts / name).rmdir()


def _read_all(jobs: dict[_T, _Job]) -> Iterable[tuple[_T, tuple[_Head, bytes]]]:
    keys, paths = list(jobs), {job.file.path for job in jobs.values()}
    results = map_on_all_cores(_read, list(jobs.values()), sum(map(_size, paths)))
    return ((keys[number], (_HEAD.decode(head), body)) for number, (head, body) in results)


def _read(job: _Job) -> tuple[bytes, bytes]:
    """Return the head and the body."""
    facts, record = read(job.file, job.left_out)
    text = record.outline.text()
    parts = list(map(msgspec.json.encode, (record.failures, text, record.said, record.actions)))
    places = tuple((sum(map(len, parts[:at])), len(part), zlib.crc32(part)) for at, part in enumerate(parts))
    # A disk that failed once may work the next time.
    stamp = "" if any(reason.startswith(UNREADABLE) for _, reason in facts.problems) else job.stamp
    return msgspec.json.encode(_Head(stamp, facts, gist_of(record.outline), places)), b"".join(parts)


def _size(path: Path) -> int:
    with suppress(OSError):
        return path.stat().st_size
    return 0


def _stamp(file: TranscriptFile) -> str:
    if file.inside:
        return file.version
    try:
        status = file.path.stat()
    except OSError:
        return ""
    # No program can set the time of the last change, so it shows an edit that kept the other two.
    return f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"


def _seal(head: bytes) -> bytes:
    """One comparison finds a head that is damaged, in another format, or scrubbed by other rules."""
    return f"{FORMAT}.{failures.FORMAT} {rules_version()} {zlib.crc32(head)}\n".encode()


def _folder_name(source: Origin) -> str:
    return f"{source.kind}-{source.place}"


def _file_name(file: TranscriptFile) -> str:
    return hashlib.sha256(os.fsencode(file.name)).hexdigest()[:32]


def _make_private_folder(folder: Path) -> None:
    if not folder.is_dir():
        _make_private_folder(folder.parent)
        folder.mkdir(0o700, exist_ok=True)


def _empty(folder: Path, but: Collection[str]) -> None:
    for name in _names_in(folder):
        if name not in but:
            _remove(folder / name)  # if another process is just writing it, that costs it one miss


def _names_in(folder: Path) -> list[str]:
    try:
        return os.listdir(folder)  # noqa: PTH208 - a Path for each file would double the time
    except OSError:
        return []


def _remove(path: Path) -> None:
    with suppress(OSError):
        path.unlink()
