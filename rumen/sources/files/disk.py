"""Finding and opening a source's files."""

import errno
import io
import json
import os
import stat
from collections.abc import Iterator
from pathlib import Path

from rumen.sources.files.skips import BadRecordError, Skips

NOT_UTF8 = "not UTF-8; save the file as UTF-8"


def expand(path: str) -> Path:
    # The shell leaves the ~ in KIND:~/x alone. Unlike Path.expanduser, this allows an unknown user.
    return Path(os.path.expanduser(path))  # noqa: PTH111


def folder_from_variable(name: str, default: str) -> Path:
    return expand(os.environ.get(name) or default)


def files_under(
    root: Path, suffixes: tuple[str, ...], skips: Skips, left_out: frozenset[str] = frozenset()
) -> Iterator[Path]:
    """Yield the files in a fixed order, without hidden ones. If `root` is a file, yield just that."""
    if not root.is_dir():
        yield root
        return
    found, seen = False, set()
    walk = os.walk(root, onerror=lambda e: skips.unreadable(Path(e.filename), e), followlinks=True)
    for folder, folders, names in walk:
        real = os.path.realpath(folder)
        if real in seen:  # a link back to a folder above
            folders.clear()
            continue
        seen.add(real)
        folders[:] = sorted(name for name in folders if name not in left_out and not name.startswith("."))
        for name in sorted(names):
            if name.lower().endswith(suffixes) and not name.startswith("."):
                found = True
                yield Path(folder, name)
    if not found:
        # It may be a volume that is not mounted, which is no reason to retract anything.
        skips.lost(root, None, f"holds no {' or '.join(suffixes)} file")


def modified(path: Path) -> float:
    """A file that cannot be examined counts as new, so that reading it reports why."""
    try:
        return path.stat().st_mtime
    except OSError:
        return float("inf")


def open_file(path: Path) -> io.BufferedReader:
    """Refuse a pipe or a device, since opening one could wait for ever."""
    if not stat.S_ISREG(path.stat().st_mode):
        raise OSError(errno.EINVAL, "not a regular file")
    return path.open("rb")


def read_bytes(path: Path, limit: int) -> bytes:
    with open_file(path) as stream:
        size = os.fstat(stream.fileno()).st_size
        if size > limit:
            raise BadRecordError(f"larger than the limit of {limit // 2**20} MiB")
        return stream.read(size)


def decode(data: bytes) -> str:
    """Decode as `json.loads` does, so that a BOM or PowerShell's UTF-16 makes no difference."""
    try:
        return data.decode(json.detect_encoding(data))
    except UnicodeError:
        raise BadRecordError(NOT_UTF8) from None
