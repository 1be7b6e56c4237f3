"""The one cache of what was read from transcripts, and the processes that read what it lacks.

It has a file for each transcript. Whatever goes wrong with one is only a miss.
"""

import gc
import hashlib
import os
import pickle
import subprocess
import sys
import zlib
from collections.abc import Collection, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from queue import SimpleQueue
from typing import NamedTuple

import msgspec

from rumen.model.sessions import Origin
from rumen.privacy.scrub import rules_version
from rumen.snags import failures
from rumen.sources.agents.reading import Facts, read
from rumen.sources.agents.transcript import TranscriptFile
from rumen.sources.conversation import Record
from rumen.sources.files.contents import Spool
from rumen.sources.files.disk import UNREADABLE
from rumen.sources.protocol import Progress

FORMAT = 4  # raise it when a reader or the pass gives something else for the same file
BYTES_A_PROCESS = 12_000_000  # with less to read, starting one costs more than it saves
_MAX_PROCESSES = 8
_SERVE = "from rumen.sources.agents.cache import serve; serve()"

_FACTS, _KEPT = msgspec.json.Decoder(Facts), msgspec.json.Decoder(Record)


class _Stored(NamedTuple):
    """A reading as JSON. Of a hidden transcript, only the facts are stored."""

    facts: bytes
    kept: bytes = b""


class _Job(NamedTuple):
    file: TranscriptFile
    left_out: frozenset[int] = frozenset()


@dataclass(slots=True)
class Entry:
    """One transcript's reading. Its words wait in the spool."""

    file: TranscriptFile
    stamp: str  # changes with the file; empty if that cannot be read
    facts: Facts
    kept: int | None
    saved: bool


class TranscriptCache:
    """Of one source."""

    def __init__(self, database_folder: Path | None, source: Origin, spool: Spool) -> None:
        self._folder = database_folder and database_folder / "transcripts" / _folder_name(source)
        self._spool = spool

    def entries(self, files: Sequence[TranscriptFile], progress: Progress | None) -> list[Entry]:
        """Read what is new or has changed."""
        found: dict[int, Entry] = {}
        jobs: dict[int, tuple[_Job, str]] = {}

        def note(number: int, entry: Entry) -> None:
            found[number] = entry
            if progress:
                progress("Reading transcripts", len(found), len(files))

        for number, file in enumerate(files):
            stamp = _stamp(file)  # before reading, so that a line added meanwhile is read next time
            old_stamp, stored = self._load(file)
            if stored and stamp == old_stamp:
                note(number, self._entry(file, stamp, stored, saved=True))
            elif stored:
                jobs[number] = _Job(file, _FACTS.decode(stored.facts).left_out), stamp
            else:
                jobs[number] = _Job(file), stamp
        for number, stored in zip(jobs, _read_all([job for job, _ in jobs.values()]), strict=True):
            note(number, self._entry(files[number], jobs[number][1], stored, saved=False))
        return [found[number] for number in range(len(files))]

    def complete(self, wanted: Sequence[tuple[Entry, frozenset[int]]]) -> None:
        """See that each has its words, without the steps that it copied. Only a new fork is read twice."""
        stale = [
            (entry, copied)
            for entry, copied in wanted
            if entry.kept is None or entry.facts.left_out != copied
        ]
        if not stale:
            return
        readings = _read_all([_Job(entry.file, copied) for entry, copied in stale])
        for (entry, _), stored in zip(stale, readings, strict=True):
            new = self._entry(entry.file, entry.stamp, stored, saved=False)
            entry.stamp, entry.facts, entry.kept = new.stamp, new.facts, new.kept
            entry.saved = False

    def kept(self, entry: Entry) -> Record:
        return Record() if entry.kept is None else _KEPT.decode(self._spool.get(entry.kept))

    def save(self, entries: Collection[Entry], shown: Collection[Entry]) -> None:
        """Store what is new, with no word of a transcript that is not shown, and drop everything else."""
        with_words = set(map(id, shown))
        for entry in entries:
            if entry.kept is not None and id(entry) not in with_words:
                entry.kept, entry.saved = None, False
            if entry.stamp and not entry.saved:
                self._store(entry)
                entry.saved = True
        if self._folder:
            _empty(self._folder, but={_file_name(entry.file) for entry in entries if entry.stamp})

    def _entry(self, file: TranscriptFile, stamp: str, stored: _Stored, *, saved: bool) -> Entry:
        facts = _FACTS.decode(stored.facts)
        # A disk that failed once may work the next time.
        unreadable = any(reason.startswith(UNREADABLE) for _, reason in facts.problems)
        kept = self._spool.put(stored.kept.decode()) if stored.kept else None
        return Entry(file, "" if unreadable else stamp, facts, kept, saved)

    def _load(self, file: TranscriptFile) -> tuple[str, _Stored | None]:
        if self._folder:
            with suppress(OSError):
                seal, _, data = (self._folder / _file_name(file)).read_bytes().partition(b"\n")
                if seal == _seal(data):
                    stamp, *lines = data.split(b"\n")
                    return stamp.decode(), _Stored(*lines)
        return "", None

    def _store(self, entry: Entry) -> None:
        if not self._folder:
            return
        words = b"" if entry.kept is None else self._spool.get(entry.kept).encode()
        data = b"\n".join([entry.stamp.encode(), msgspec.json.encode(entry.facts), words])
        path = self._folder / _file_name(entry.file)
        _remove(path)  # first, since it may hold words that the new one leaves out
        with suppress(OSError):  # half a file fails its seal
            _make_private_folder(self._folder)
            with open(path, "xb", opener=partial(os.open, mode=0o600)) as stream:
                stream.write(_seal(data) + b"\n" + data)


def drop_other_sources(database_folder: Path | None, sources: Collection[Origin]) -> None:
    """Nobody checks the text of a source that is no longer read, so it must not stay."""
    for folder in _listed(database_folder / "transcripts") if database_folder else ():
        if folder.name not in map(_folder_name, sources):
            _empty(folder, but=())
            with suppress(OSError):
                folder.rmdir()


def _read(job: _Job) -> _Stored:
    return _Stored(*map(msgspec.json.encode, read(job.file, job.left_out)))


def _read_all(jobs: Sequence[_Job]) -> Iterator[_Stored]:
    """In the jobs' order, on every core if there is enough to read.

    The processes are started afresh. A fork is unsafe beside threads, and `multiprocessing` would otherwise
    run the caller's script again.
    """
    sizes = {job.file.path: _size(job.file.path) for job in jobs}
    count = min(_cores(), _MAX_PROCESSES, len(jobs), 1 + sum(sizes.values()) // BYTES_A_PROCESS)
    if count < 2:
        yield from map(_read, jobs)
        return
    idle: SimpleQueue[subprocess.Popen[bytes] | None] = SimpleQueue()

    def read_somewhere(job: _Job) -> _Stored:
        process = idle.get()
        try:
            return (process and _ask(process, job)) or _read(job)
        finally:
            idle.put(process)

    with ExitStack() as stack:
        threads = ThreadPoolExecutor(count)
        stack.callback(threads.shutdown, cancel_futures=True)
        idle.put(None)  # this process reads too
        for _ in range(count - 1):
            with suppress(OSError):
                process = _start_process()
                stack.callback(_end, process)
                idle.put(process)
        yield from threads.map(read_somewhere, jobs)


def _start_process() -> "subprocess.Popen[bytes]":
    return subprocess.Popen(
        [sys.executable, "-P", "-c", _SERVE],
        env=os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, sys.path))},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        start_new_session=True,  # Ctrl-C is for the run, which ends its processes itself
    )


def _ask(process: "subprocess.Popen[bytes]", job: _Job) -> _Stored | None:
    """None if the process has died. The job is then done here, where a defect shows its trace."""
    assert process.stdin and process.stdout  # noqa: PT018
    try:
        pickle.dump(job._replace(file=replace(job.file, hides_folder=None)), process.stdin)
        process.stdin.flush()
        stored: _Stored = pickle.load(process.stdout)
    except (OSError, EOFError, ValueError, pickle.PickleError):
        return None
    return stored


def _end(process: "subprocess.Popen[bytes]") -> None:
    with suppress(OSError), process:
        process.kill()


def serve() -> None:
    """What a reading process does, until the run closes its input or is killed."""
    gc.set_threshold(50_000)  # as the command does
    with suppress(EOFError):
        while job := pickle.load(sys.stdin.buffer):
            pickle.dump(_read(job), sys.stdout.buffer)
            sys.stdout.buffer.flush()


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _size(path: Path) -> int:
    with suppress(OSError):
        return path.stat().st_size
    return 0


def _stamp(file: TranscriptFile) -> str:
    if file.inside:
        return file.version
    with suppress(OSError):
        status = file.path.stat()
        # No program can set the time of the last change, so it shows an edit that kept the other two.
        return f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"
    return ""


def _seal(data: bytes) -> bytes:
    """One comparison finds an entry that is damaged, in another format, or scrubbed by other rules."""
    return f"{FORMAT}.{failures.FORMAT} {rules_version()} {zlib.crc32(data)}".encode()


def _folder_name(source: Origin) -> str:
    return f"{source.kind}-{source.place}"


def _file_name(file: TranscriptFile) -> str:
    return hashlib.sha256(os.fsencode(file.name)).hexdigest()[:32]


def _make_private_folder(folder: Path) -> None:
    if not folder.is_dir():
        _make_private_folder(folder.parent)
        folder.mkdir(0o700, exist_ok=True)


def _empty(folder: Path, but: Collection[str]) -> None:
    for path in _listed(folder):
        if path.name not in but:
            _remove(path)  # if another process is just writing it, that costs it one miss


def _listed(folder: Path) -> list[Path]:
    try:
        return list(folder.iterdir())
    except OSError:
        return []


def _remove(path: Path) -> None:
    with suppress(OSError):
        path.unlink()
