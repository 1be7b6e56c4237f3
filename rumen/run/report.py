"""What a run did."""

from collections import Counter
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any
from uuid import UUID

from pydantic_core import to_jsonable_python


@dataclass
class RunReport:
    """The result of `run_once`. Its fields are the keys of `rumen run --once --json`."""

    sessions_processed: int = 0
    insights_generated: int = 0
    questions_generated: int = 0
    sessions_failed: int = 0
    sessions_remaining: int = 0  # due, but left for the next run
    insights_updated: int = 0
    insights_retracted: int = 0
    dry_run: bool = False
    window_start: datetime | None = None  # None: all time
    caught_up: bool = False  # the window reached back past the lookback
    sessions_in_window: int = 0
    outcomes: Counter[str] = field(default_factory=Counter)  # of the sessions that were taken
    skipped: Counter[str] = field(default_factory=Counter)  # why the others were not
    near_miss: dict[str, Any] | None = None
    notes: list[str] = field(default_factory=list)  # in plain words
    errors: list[str] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)  # files and lines that were skipped
    preview: list[dict[str, Any]] = field(default_factory=list)  # a dry run's ten best insights
    job_ids: list[UUID] = field(default_factory=list)
    search: dict[str, object] = field(default_factory=dict)
    llm: dict[str, int | str] = field(default_factory=dict)
    seconds: dict[str, float] = field(default_factory=dict)

    @property
    def ok(self) -> bool:
        return not self.errors

    def as_dict(self) -> dict[str, Any]:
        return {"ok": self.ok, **to_jsonable_python(vars(self))}
