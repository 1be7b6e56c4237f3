"""From `KIND[:PATH]` to an open store."""

import hashlib
import os
from collections.abc import Iterable
from importlib import import_module
from pathlib import Path
from typing import Protocol, cast

from rumen.errors import BlockedError, UsageError
from rumen.model import Origin
from rumen.settings import Settings
from rumen.sources.files.contents import Contents
from rumen.sources.files.file_store import FileStore, Part
from rumen.sources.files.jsonfiles import open_file
from rumen.sources.files.places import locate
from rumen.sources.protocol import MemoryStore

_PACKAGES = {"claude-code": "agents"}
KINDS = ("astramem", "aicx", "memcommit", "sirius", "claude-code", "jsonl")


class _Reader(Protocol):
    """The module that is named after a kind."""

    def read(self, path: Path, contents: Contents, settings: Settings) -> Iterable[Part]:
        """Fill the contents, and return whatever can be read later."""


def open_source(spec: str, settings: Settings) -> MemoryStore:
    name, _, given = spec.strip().partition(":")
    kind = name.strip().lower().replace("_", "-")
    if kind not in KINDS:
        raise UsageError(
            f"There is no kind of source called {name!r}.",
            f"Write KIND or KIND:PATH, where KIND is one of {', '.join(KINDS)}.",
        )
    reader = cast(
        _Reader, import_module(f"{__package__}.{_PACKAGES.get(kind, 'siblings')}.{kind.replace('-', '_')}")
    )
    try:
        path = locate(kind, given.strip())
        (os.scandir(path) if path.is_dir() else open_file(path)).close()
    except OSError as error:
        where = f" at {error.filename or given}" if error.filename or given else ""
        raise BlockedError(
            f"Cannot read the {kind} source{where}: {error.strerror}.",
            f"Check the path and its permissions, or name another place with --source {kind}:PATH.",
        ) from None
    contents = Contents(kind, path)
    try:
        if path.is_file() and not path.stat().st_size:
            # More likely an export that failed than a history that was erased.
            contents.skips.lost(path, None, "is empty")
            parts = []
        else:
            parts = list(reader.read(path, contents, settings))
            _refuse_if_nothing_was_understood(contents, parts)
    except BaseException:
        contents.spool.close()
        raise
    return FileStore(Origin(kind, hashlib.sha256(os.fsencode(path)).hexdigest()[:12]), contents, parts)


def _refuse_if_nothing_was_understood(contents: Contents, parts: list[Part]) -> None:
    if contents.understood or parts or not contents.skips.losses:
        return
    first = contents.skips.listed(contents.path)[0]
    if not Path(first.path).is_dir():  # a folder that is still empty must not stop the other sources
        raise BlockedError(
            f"Nothing in the {contents.kind} source could be read. {first}.",
            "Correct that, or check the source's kind and path.",
        )
