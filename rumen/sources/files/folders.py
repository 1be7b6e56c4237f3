"""Finding a source's files."""

import os
from collections.abc import Iterator
from pathlib import Path

from rumen.sources.files.skips import Skips


def files_under(
    root: Path, suffixes: tuple[str, ...], skips: Skips, skip: frozenset[str] = frozenset()
) -> Iterator[Path]:
    """In a fixed order, without hidden files. A root that is a file is its own only file."""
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
        folders[:] = sorted(name for name in folders if name not in skip and not name.startswith("."))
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
