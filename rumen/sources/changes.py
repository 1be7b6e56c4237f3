"""Whether the sources have changed since they were read. It takes a fraction of the time of reading them."""

import os
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from rumen.errors import RumenError
from rumen.model.sessions import MNESTRA
from rumen.postgres import Server
from rumen.settings import Settings
from rumen.sources.files.disk import walk
from rumen.sources.kinds import KINDS, kind_and_path, kind_named
from rumen.sources.mnestra import catalogue
from rumen.sources.mnestra.reader import Reader

_APPENDED_TO = ("claude-code", "codex", "gemini-cli")
_READS_ELSEWHERE = "aicx"  # its catalogue and its ignore file lead outside its folder


@dataclass(frozen=True)
class Stamp:
    mnestra: object
    files: dict[tuple[str, str], tuple[int, int, int]]  # by kind and path: the inode, size and time

    def grown_since(self, earlier: Self) -> list[str] | None:
        """The transcripts that got longer, as those of running sessions do. None after any other change."""
        if self.mnestra != earlier.mnestra or self.files.keys() != earlier.files.keys():
            return None
        grown = []
        for (kind, path), now in self.files.items():
            if now != (then := earlier.files[kind, path]):
                if not (kind in _APPENDED_TO and now[0] == then[0] and now[1] > then[1]):
                    return None
                grown.append(path)
        return grown


class Watch:
    def __init__(self, settings: Settings) -> None:
        self._specs = [spec for spec in settings.sources if spec != MNESTRA]
        self._reader = Reader(Server.of(settings)) if settings.database_url else None
        self._shape: catalogue.Shape | None = None

    def stamp(self) -> Stamp | None:
        """None where a change could go unseen. If that is for an error, opening the sources names it."""
        files = {}
        try:
            for kind, given in map(kind_and_path, self._specs):
                if kind == _READS_ELSEWHERE or kind not in KINDS:
                    return None
                for path in _files(kind_named(kind).locate(given)):
                    with suppress(FileNotFoundError):
                        found = os.stat(path)  # noqa: PTH116 - a Path for each file would double the time
                        files[kind, path] = (found.st_ino, found.st_size, found.st_ctime_ns)
            mnestra = self._mnestra()
        except (OSError, RumenError):
            return None
        return None if mnestra is None else Stamp(mnestra, files)

    def close(self) -> None:
        if self._reader:
            self._reader.close()

    def _mnestra(self) -> object | None:
        if not self._reader:
            return "absent"
        try:
            self._shape = self._shape or catalogue.inspect(self._reader)
        except catalogue.NoMnestraError:
            return "absent"
        return catalogue.mnestra_stamp(self._reader, self._shape)


def _files(root: Path) -> Iterator[str]:
    if not root.is_dir():
        yield from (str(root), f"{root}-wal")
    for folder, _, names in walk(root):
        # Merely reading a SQLite database writes to its -shm file.
        yield from (f"{folder}/{name}" for name in names if not name.endswith("-shm"))
