"""What a run did."""

import time
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any
from uuid import UUID

from pydantic_core import to_jsonable_python

MAX_ERRORS = 50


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
    warnings: list[str] = field(default_factory=list)  # which quotes could not be checked, and why
    errors: list[str] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)  # files and lines that were skipped
    preview: list[dict[str, Any]] = field(default_factory=list)  # a dry run's ten best insights
    job_ids: list[UUID] = field(default_factory=list)
    search: dict[str, object] = field(default_factory=dict)
    llm: dict[str, int | str] = field(default_factory=dict)
    seconds: dict[str, float] = field(default_factory=dict)
    sessions_cut: int = 0  # too long to be read whole
    scrubbed: dict[str, Any] = field(default_factory=dict)  # the rules, and how far they have been applied
    rules_proposed: int = 0  # each is also among `questions_generated`

    @property
    def other_questions(self) -> int:
        return self.questions_generated - self.rules_proposed

    @property
    def ok(self) -> bool:
        return not self.errors

    def as_dict(self) -> dict[str, Any]:
        return {"ok": self.ok, **to_jsonable_python(vars(self))}

    def __add__(self, step: "RunReport") -> "RunReport":
        """This report and that of a further step, as one."""
        total = {name: _sum(value, getattr(step, name)) for name, value in vars(self).items()}
        total["errors"] = list(dict.fromkeys(total["errors"]))[:MAX_ERRORS]
        total["near_miss"] = closest_miss([self.near_miss, step.near_miss])
        return RunReport(**total)


def _sum(mine: Any, theirs: Any) -> Any:
    if type(mine) is dict and type(theirs) is dict:
        return {name: _sum(mine.get(name), theirs.get(name)) for name in mine | theirs}
    if type(mine) in (int, float, list, Counter) and theirs is not None:
        return mine + theirs
    return mine if theirs is None else mine or theirs


def closest_miss(misses: Iterable[dict[str, Any] | None]) -> dict[str, Any] | None:
    return max(filter(None, misses), key=lambda miss: miss["similarity"], default=None)


def seconds_since(started: float, stage: str) -> RunReport:
    return RunReport(seconds={stage: round(time.monotonic() - started, 2)})
