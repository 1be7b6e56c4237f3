"""What a run did, and why, in plain words."""

import time
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any
from uuid import UUID

from pydantic_core import to_jsonable_python

from rumen.ledger.reconcile import insight_values
from rumen.model.findings import Finding
from rumen.model.sessions import MAX_TEXT_CHARS, SessionRef
from rumen.settings import Settings
from rumen.sources.library import Library
from rumen.sources.mnestra.store import UNINDEXED_SEARCH_SECONDS
from rumen.text.phrases import count
from rumen.wording import day, rewording_note

MAX_ERRORS = 50
_PREVIEWED = 10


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


def preview(findings: Iterable[Finding]) -> list[dict[str, Any]]:
    shown = [finding for finding in findings if finding.is_insight][:_PREVIEWED]
    return [
        {"kind": finding.kind, "fingerprint": finding.key, "session_id": None} | insight_values(finding)
        for finding in shown
    ]


def notes(report: RunReport, settings: Settings, library: Library) -> list[str]:
    said = []
    skipped, outcomes = report.skipped, report.outcomes
    if report.caught_up and report.window_start:
        said.append(
            f"Catching up: the window reaches back to {day(report.window_start)}, "
            "because no run has finished its work since then (30 days at most)."
        )
    if not report.sessions_in_window:
        said.append(_no_sessions(report.window_start, library))
    elif skipped["marked"] and not outcomes and not skipped["done"]:
        said.append(
            f"The TypeScript Rumen has already marked {count(skipped['marked'], 'session')} as processed. "
            "Try `rumen run --once --redo --dry-run` to see what this one finds in them."
        )
    elif skipped["done"] and not outcomes and not report.sessions_remaining:
        said.append(f"Nothing new: {count(skipped['done'], 'session')} in the window had been done already.")
    if outcomes["no_match"] and not outcomes["insight"]:
        said += _silences(report, settings)
    if report.sessions_remaining:
        said.append(f"Left for the next run: {count(report.sessions_remaining, 'session')}.")
    if skipped["held"]:
        said.append(
            f"Another worker holds {count(skipped['held'], 'session')}, until it finishes or its lease ends."
        )
    if skipped["parked"]:
        said.append(
            f"Parked after three failures: {count(skipped['parked'], 'session')}. `--redo` tries again."
        )
    if cut := report.sessions_cut:
        said.append(f"Only the first {MAX_TEXT_CHARS:,} characters were read of {count(cut, 'session')}.")
    if report.search.get("search_budget_spent"):
        said.append(
            f"The store's search has no index and used up its {UNINDEXED_SEARCH_SECONDS:g} seconds. "
            "Rumen's own index did the rest."
        )
    if report.search.get("index_capped"):
        said.append(f"Only the newest {settings.index_limit:,} memories were indexed (RUMEN_INDEX_LIMIT).")
    if note := rewording_note(report.llm):
        said.append(note)
    return said


def first_run_notes(sessions: Sequence[SessionRef], since: datetime | None, settings: Settings) -> list[str]:
    said = []
    if older := [ref for ref in sessions if since and ref.end < since]:
        redo = " --redo" if any(ref.marked_at for ref in older) else ""
        said.append(
            f"This first run left out {count(len(older), 'older session')}. "
            f"`rumen run --once{redo} --lookback all` reads all of your history."
        )
    if sessions and settings.learn == "off":
        said.append("`rumen learn` lets a model turn what you keep having to say into rules. It asks first.")
    return said


def _silences(report: RunReport, settings: Settings) -> list[str]:
    """One line for each cause of a session's having no insight."""
    causes = {
        "nothing_older": "The history is too young to cite: nothing was stored before {}.",
        "waiting": "All that was stored before {} is within RUMEN_SAME_PROJECT_DAYS.",
        "no_problem": "No problem was stated in {}, so there was nothing to recognise.",
        "continued": "Going on with earlier work is no prior art, and that is all that matched {}.",
        "not_close": f"No earlier memory reached the similarity of {settings.min_similarity:g} for {{}}.",
    }
    silent = report.search.get("silent")
    counts = silent if isinstance(silent, dict) else {}
    return [line.format(count(counts[cause], "session")) for cause, line in causes.items() if cause in counts]


def _no_sessions(since: datetime | None, library: Library) -> str:
    mnestra = library.mnestra
    activity = mnestra.activity(since) if mnestra and since else None
    if (activity and activity.sessions) or any(store.list_sessions(since) for store in library.stores):
        return "Every session in the window is private, or in a project of RUMEN_EXCLUDE_PROJECTS."
    if since is None:
        return "The store holds no sessions."
    said = f"No session was stored since {day(since)}."
    if activity and (saved := activity.memories):
        said += f" Yet {count(saved, 'memory', 'memories')} came in."
        said += " Check that Mnestra's session-end hook still runs."
    return said
