"""The readings of a source's transcripts: from the cache where a file is unchanged, else from the file."""

import hashlib
from collections.abc import Collection
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from pydantic import TypeAdapter

from rumen.sources.agents.cache import TranscriptCache
from rumen.sources.agents.reading import Facts, Texts, read
from rumen.sources.agents.transcript import TranscriptFile
from rumen.sources.files.disk import UNREADABLE
from rumen.sources.files.spool import Spool

_CODE_THAT_READS = (
    "model.py",
    "checkouts.py",
    "text/*.py",
    "privacy/*.py",
    "snags/*.py",
    "sources/[af]*/*.py",
)
_FACTS, _TEXTS = TypeAdapter(Facts), TypeAdapter(Texts)


@dataclass(slots=True)
class Reading:
    file: TranscriptFile
    stamp: str  # changes with the file and with Rumen; empty if the file cannot be read
    facts: Facts
    texts: int | None  # their place in the spool; None where the cache was not allowed to keep them
    read_without: str = ""  # names the copied steps that those texts leave out
    copied: frozenset[int] = frozenset()
    cached: bool = True


class Readings:
    def __init__(self, cache: TranscriptCache, spool: Spool) -> None:
        self._cache = cache
        self._spool = spool

    def of(self, file: TranscriptFile) -> Reading:
        stamp = _stamp(file.path)  # before reading, so that a line added meanwhile is read next time
        if stamp and (entry := self._cache.get(file.path, stamp)):
            facts, without, texts = entry.decode().split("\n")
            return Reading(
                file, stamp, _FACTS.validate_json(facts), self._spool.put(texts) if texts else None, without
            )
        facts_read, place = self._read(file, ())
        # A disk that failed once may work the next time.
        unreadable = any(reason.startswith(UNREADABLE) for _, reason in facts_read.problems)
        return Reading(file, "" if unreadable else stamp, facts_read, place, cached=False)

    def texts(self, reading: Reading) -> Texts:
        without = hashlib.sha256(repr(sorted(reading.copied)).encode()).hexdigest() if reading.copied else ""
        if reading.texts is None or reading.read_without != without:
            reading.facts, reading.texts = self._read(reading.file, reading.copied)
            reading.read_without, reading.cached = without, False
        return _TEXTS.validate_json(self._spool.get(reading.texts))

    def save(self, reading: Reading, *, hidden: bool) -> None:
        """Of a hidden session only the facts are kept, which spare the next run from reading it again."""
        if hidden and reading.texts is not None:
            reading.texts, reading.cached = None, False
        if reading.stamp and not reading.cached:
            texts = "" if reading.texts is None else self._spool.get(reading.texts)
            lines = (_FACTS.dump_json(reading.facts), reading.read_without.encode(), texts.encode())
            self._cache.put(reading.file.path, reading.stamp, b"\n".join(lines))
            reading.cached = True

    def _read(self, file: TranscriptFile, copied: Collection[int]) -> tuple[Facts, int]:
        facts, texts = read(file, copied)
        return facts, self._spool.put(_TEXTS.dump_json(texts).decode())


def _stamp(path: Path) -> str:
    try:
        status = path.stat()
    except OSError:
        return ""
    # No program can set the time of the last change, so it shows an edit that kept the other two.
    return f"{_code_version()} {status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"


@cache
def _code_version() -> str:
    package = Path(__file__).parents[2]
    files = sorted(file for pattern in _CODE_THAT_READS for file in package.glob(pattern))
    return hashlib.sha256(b"".join(map(Path.read_bytes, files))).hexdigest()
