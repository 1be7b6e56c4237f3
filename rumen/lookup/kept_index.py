"""Lookups for the MCP server, which keeps its index for as long as the sources stay as they are."""

import time
from collections.abc import Sequence
from contextlib import ExitStack, closing, suppress
from threading import Lock

from rumen.errors import OutageError
from rumen.ledger.stored_snags import FailureRow
from rumen.lookup.related import Lookup, Related, check_text
from rumen.settings import Settings
from rumen.sources.changes import Stamp, Watch
from rumen.sources.opening import open_library

# The asking agent's own transcript grows with every call, so growth alone must not cost a new index.
MAX_SECONDS_BEHIND = 300
_KEY_CHARS = 8  # of a session's id. Every agent's file names hold at least so many


class _Index:
    def __init__(self, settings: Settings, cleanup: ExitStack) -> None:
        self.settings, self.made_at = settings, time.monotonic()
        self.watch = cleanup.enter_context(closing(Watch(settings)))
        self.stamp: Stamp | None = self.watch.stamp()  # first, so that a change during the reading shows
        self.lookup = Lookup(cleanup.enter_context(open_library(settings)), settings)

    def related(
        self, text: str, project: str | None, limit: int, rows: Sequence[FailureRow]
    ) -> Related | None:
        """None if the answer could be out of date."""
        now = self.watch.stamp()
        grown = now.grown_since(self.stamp) if now and self.stamp else None
        if grown is None or (grown and time.monotonic() - self.made_at > MAX_SECONDS_BEHIND):
            return None
        found = self.lookup.related(text, project, limit, rows)
        # A later turn can take an earlier one back, or make it private.
        cited = (key[:_KEY_CHARS] for key in found.session_keys)
        return None if any(key in path for key in cited for path in grown) else found


class KeptLookup:
    def __init__(self) -> None:
        self._lock = Lock()  # an agent may call several tools at once
        self._cleanup = ExitStack()
        self._index: _Index | None = None

    def related(
        self, settings: Settings, text: str, project: str | None, limit: int, rows: Sequence[FailureRow] = ()
    ) -> Related:
        check_text(text)
        with self._lock:
            if self._index and self._index.settings == settings:
                with suppress(OutageError):  # a connection may have been dropped while it was idle
                    if found := self._index.related(text, project, limit, rows):
                        return found
            self.close()
            self._index = _Index(settings, self._cleanup)
            return self._index.lookup.related(text, project, limit, rows)

    def close(self) -> None:
        self._index = None
        self._cleanup.close()
