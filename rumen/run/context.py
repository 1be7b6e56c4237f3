"""What the steps of one run read. None of them changes it."""

import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from threading import Event
from typing import TYPE_CHECKING, Any

from rumen.ledger.claims import RunStamp, Trigger
from rumen.ledger.database import Ledger
from rumen.ledger.stored_jobs import tokens_in_last_day
from rumen.run.window import Window
from rumen.settings import Settings
from rumen.sources.library import Library

if TYPE_CHECKING:
    from rumen.llm.rewrite import Rewriter
    from rumen.prose.finder import Finder

# Takes a stage's name, how far it is, and its total where known.
Progress = Callable[[str, int, int | None], None]

_RECORDED_SETTINGS = {
    "batch_size",
    "embeddings",
    "index_limit",
    "lease_seconds",
    "llm",
    "max_sessions",
    "min_similarity",
    "same_project_days",
    "scorer",
}


class _StoppedError(Exception):
    pass


@dataclass(frozen=True)
class Options:
    lookback: str | None = None  # given for this run alone, which turns catching up off
    redo: bool = False
    dry_run: bool = False
    trigger: Trigger = "manual"
    ledger: Settings | None = None  # where the ledger is not in the store's database
    stop: Event = field(default_factory=Event)  # once set, the run commits what it has and ends
    progress: Progress = field(default=lambda *_: None)


@dataclass(frozen=True)
class Run:
    settings: Settings
    options: Options
    ledger: Ledger
    library: Library
    stamp: RunStamp
    window: Window
    deadline: float  # on the monotonic clock

    @property
    def must_stop(self) -> bool:
        return self.options.stop.is_set() or time.monotonic() >= self.deadline

    @cached_property
    def finder(self) -> "Finder":
        from rumen.prose.finder import Finder  # loads NumPy, which a run with nothing to do is spared

        return Finder(self.library, self.settings)

    @cached_property
    def rewriter(self) -> "Rewriter | None":
        if self.settings.llm == "off" or self.options.dry_run:
            return None
        from rumen.llm.rewrite import Rewriter

        return Rewriter(self.settings, tokens_in_last_day(self.ledger))

    def prepare(self) -> None:
        """Set up the model and build the index, unless the run is told to stop meanwhile."""

        def indexed(memories: int) -> None:
            if self.options.stop.is_set():
                raise _StoppedError
            self.options.progress("Indexing memories", memories, None)

        _ = self.rewriter  # a missing key shows now
        with suppress(_StoppedError):
            self.finder.prepare(indexed)

    def job_report(self, **details: object) -> dict[str, Any]:
        """What a job's `report` column holds."""
        settings = self.settings.model_dump(include=_RECORDED_SETTINGS)
        settings["sources"] = [store.origin.kind for store in self.library.stores]
        resume_from = self.window.resume_from(drained=False).isoformat()
        return {"settings": settings, "resume_from": resume_from, **details}
