"""What was read from each transcript, a file for each. Every failure here is only a miss."""

import hashlib
import os
import tempfile
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

from rumen.model import Origin


class TranscriptCache:
    """Entries of one source. Each is found only under the `stamp` with which it was put."""

    def __init__(self, database_folder: Path | None, source: Origin) -> None:
        self._folder = database_folder and database_folder / "transcripts" / _folder_name(source)

    def get(self, transcript: Path, stamp: str) -> bytes | None:
        if not self._folder:
            return None
        try:
            seal, _, data = (self._folder / _name(transcript)).read_bytes().partition(b"\n")
        except OSError:
            return None
        return data if seal == _seal(stamp, data) else None

    def put(self, transcript: Path, stamp: str, data: bytes) -> None:
        if not self._folder:
            return
        entry = self._folder / _name(transcript)
        try:
            _make_private_folder(self._folder)
            # The file is made with mode 600, and a reader sees the old entry or the new one.
            with tempfile.NamedTemporaryFile(dir=self._folder, delete=False) as new:
                new.write(_seal(stamp, data) + b"\n" + data)
            Path(new.name).replace(entry)
        except OSError:
            _remove(entry)  # it may hold text that the new one was to replace

    def keep_only(self, transcripts: Collection[Path]) -> None:
        if self._folder:
            _empty(self._folder, but=set(map(_name, transcripts)))


def drop_other_sources(database_folder: Path | None, sources: Collection[Origin]) -> None:
    """Nobody checks the text of a source that is no longer read, so it must not stay."""
    for folder in _listed(database_folder / "transcripts") if database_folder else ():
        if folder.name not in map(_folder_name, sources):
            _empty(folder, but=())
            with suppress(OSError):
                folder.rmdir()


def _folder_name(source: Origin) -> str:
    return f"{source.kind}-{source.place}"


def _name(transcript: Path) -> str:
    return hashlib.sha256(os.fsencode(transcript)).hexdigest()[:32]


def _seal(stamp: str, data: bytes) -> bytes:
    """One comparison finds both an outdated entry and a damaged one."""
    return hashlib.sha256(stamp.encode() + data).hexdigest().encode()


def _make_private_folder(folder: Path) -> None:
    if not folder.is_dir():
        _make_private_folder(folder.parent)
        folder.mkdir(0o700, exist_ok=True)


def _empty(folder: Path, but: Collection[str]) -> None:
    for entry in _listed(folder):
        if entry.name not in but:
            _remove(entry)  # if another process is just writing it, that costs it one miss


def _listed(folder: Path) -> list[Path]:
    try:
        return list(folder.iterdir())
    except OSError:
        return []


def _remove(entry: Path) -> None:
    with suppress(OSError):
        entry.unlink()
