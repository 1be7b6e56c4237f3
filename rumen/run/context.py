"""What the steps of one run share."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from threading import Event
from typing import Any

from rumen.errors import RumenError
from rumen.ledger.claims import RunStamp
from rumen.ledger.database import Ledger
from rumen.run.report import RunReport
from rumen.run.window import Window
from rumen.settings import Settings
from rumen.sources.library import Library
from rumen.text.privacy import scrub

# A stage's name, how far it is, and its total where known.
Progress = Callable[[str, int, int | None], None]

MAX_ERRORS = 50
_RECORDED = {"min_similarity", "scorer", "embeddings", "batch_size", "max_sessions", "index_limit"} | {
    "same_project_days",
    "lease_seconds",
    "llm",
}


@dataclass
class Run:
    settings: Settings
    ledger: Ledger
    library: Library
    stamp: RunStamp
    window: Window
    report: RunReport
    deadline: float  # monotonic
    stop: Event
    progress: Progress
    sessions_cut: int = 0

    @property
    def out_of_time(self) -> bool:
        return time.monotonic() >= self.deadline

    def job_report(self, **details: object) -> dict[str, Any]:
        settings = self.settings.model_dump(include=_RECORDED)
        settings["sources"] = [store.origin.kind for store in self.library.stores]
        return {
            "settings": settings,
            "resume_from": self.window.resume_from(drained=False).isoformat(),
            **details,
        }

    def add_error(self, message: str) -> None:
        if message not in self.report.errors and len(self.report.errors) < MAX_ERRORS:
            self.report.errors.append(message)

    @staticmethod
    def describe(error: Exception) -> str:
        # The message of an error that Rumen did not word could quote a memory.
        return (
            scrub(str(error))
            if isinstance(error, RumenError)
            else f"Rumen hit a defect: {type(error).__name__}."
        )

    @contextmanager
    def timed(self, stage: str) -> Iterator[None]:
        started = time.monotonic()
        try:
            yield
        finally:
            self.report.seconds[stage] = round(time.monotonic() - started, 2)
