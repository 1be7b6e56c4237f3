"""Finding and opening a source's files, and reporting what could not be read."""

import errno
import io
import os
import stat
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path

from pydantic import ValidationError

from rumen.sources.protocol import Skip

MAX_PER_FILE = 20
MAX_SKIPS = 1_000
UNREADABLE = "cannot be read"
NOT_UTF8 = "not UTF-8; save the file as UTF-8"


class BadRecordError(ValueError):
    """One record cannot be used. The message names the cause and never repeats remembered text."""


def reason_of(error: ValueError) -> str:
    if not isinstance(error, ValidationError):
        return str(error)
    first = error.errors(include_input=False)[0]
    field = ".".join(map(str, first["loc"]))
    if first["type"] == "missing":
        return f"the field {field} is missing"
    if first["type"] == "model_type":  # its message would name a class
        return f"the field {field} is no JSON object" if field else "not a JSON object"
    reason = first["msg"].removeprefix("Value error, ")
    return f"the field {field} is wrong: {reason}" if field else reason


def unknown_version(name: object, known: str) -> BadRecordError:
    return BadRecordError(f"version {str(name)[:40]!a} is unknown; Rumen reads {known}, so upgrade Rumen")


class Skips:
    def __init__(self) -> None:
        self.losses = 0
        self.lost_at: list[tuple[Path, int | None]] = []  # the first of them
        self._listed: list[Skip] = []
        self._per_file: Counter[Path] = Counter()
        self._unlisted = 0

    def lost(self, path: Path, line: int | None, reason: str) -> None:
        """Report a skipped record. After that, a memory's absence no longer proves that it is gone."""
        self.losses += 1
        if self.losses <= MAX_SKIPS:
            self.lost_at.append((path, line))
        self.note(path, line, reason)

    def unreadable(self, path: Path, error: OSError) -> None:
        self.lost(path, None, f"{UNREADABLE}: {error.strerror or type(error).__name__}")

    def note(self, path: Path, line: int | None, reason: str) -> None:
        """Report something odd that was read all the same."""
        if len(self._listed) < MAX_SKIPS and self._per_file[path] < MAX_PER_FILE:
            self._per_file[path] += 1
            # A file name need not be UTF-8, but the report is stored as text.
            self._listed.append(Skip(str(path).encode("utf-8", "replace").decode(), line, reason))
        else:
            self._unlisted += 1

    def listed(self, source: Path) -> list[Skip]:
        more = Skip(str(source), None, f"{self._unlisted:,} more problems are not listed")
        return [*self._listed, more] if self._unlisted else list(self._listed)


def expand(path: str) -> Path:
    # The shell leaves the ~ in KIND:~/x alone. Unlike Path.expanduser, this allows an unknown user.
    return Path(os.path.expanduser(path))  # noqa: PTH111


def folder_from_variable(name: str, default: str) -> Path:
    return expand(os.environ.get(name) or default)


def walk(
    root: Path, on_error: Callable[[OSError], None] | None = None
) -> Iterator[tuple[str, list[str], list[str]]]:
    """As `os.walk`. It follows links, and comes to each folder once."""
    seen = set()
    for folder, folders, names in os.walk(root, onerror=on_error, followlinks=True):
        if (real := os.path.realpath(folder)) in seen:
            folders.clear()
        else:
            seen.add(real)
            yield folder, folders, names


def files_under(
    root: Path, suffixes: tuple[str, ...], skips: Skips, left_out: frozenset[str] = frozenset()
) -> Iterator[Path]:
    """Yield the files in a fixed order, without hidden ones. If `root` is a file, yield just that."""
    if not root.is_dir():
        yield root
        return
    found = False
    for folder, folders, names in walk(root, lambda error: skips.unreadable(Path(error.filename), error)):
        folders[:] = sorted(name for name in folders if name not in left_out and not name.startswith("."))
        for name in sorted(names):
            if name.lower().endswith(suffixes) and not name.startswith("."):
                found = True
                yield Path(folder, name)
    if not found:
        # It may be a volume that is not mounted, which is no reason to retract anything.
        skips.lost(root, None, f"holds no {' or '.join(suffixes)} file")


def open_file(path: Path) -> io.BufferedReader:
    """Refuse a pipe or a device, since opening one could wait for ever."""
    if not stat.S_ISREG(path.stat().st_mode):
        raise OSError(errno.EINVAL, "not a regular file")
    return io.BufferedReader(io.FileIO(path), 2**16)


def read_bytes(path: Path, limit: int) -> bytes:
    with open_file(path) as stream:
        size = os.fstat(stream.fileno()).st_size
        if size > limit:
            raise BadRecordError(f"larger than the limit of {limit // 2**20} MiB")
        return stream.read(size)


def decode(data: bytes) -> str:
    try:
        text = data.decode("utf-8-sig")
    except UnicodeDecodeError:
        raise BadRecordError(NOT_UTF8) from None
    if "\0" in text:  # UTF-16 without a byte order mark is valid UTF-8
        raise BadRecordError(NOT_UTF8)
    return text
