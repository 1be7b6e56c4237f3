"""The runs of Sirius's gate. `sirius gate` records only an event, and `sirius run` only an iteration."""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from operator import attrgetter
from pathlib import Path

from rumen.sources.files.contents import Contents
from rumen.sources.files.dates import parse_time
from rumen.sources.files.jsonfiles import parse_json
from rumen.sources.files.skips import BadRecordError
from rumen.sources.files.sqlite import Database, Row

# With any other plan, `reason` only explains the choice of tests.
_PLANS_WITHOUT_TESTS = ("blocked", "unconfigured")
_TIME = attrgetter("time")


@dataclass(frozen=True, slots=True)
class Cause:
    """Failures with equal causes are one problem."""

    trouble: str
    symbols: list[str]


@dataclass(frozen=True, slots=True)
class GateRun:
    id: str
    time: datetime
    issue: str
    tier: str
    result: str
    plan: str
    reason: str


def gate_failed(tier: str = "") -> str:
    return f"The {tier} gate failed" if tier else "The gate failed"


class Gates:
    def __init__(self, path: Path, database: Database, contents: Contents) -> None:
        self._by_iteration: dict[str, GateRun] = {}
        self._by_issue: defaultdict[str, list[GateRun]] = defaultdict(list)
        self._failures: dict[str, Cause] = {}  # by issue, as are the symbols
        self._symbols: dict[str, Cause] = {}
        if not database.columns("policy_events"):
            return
        for row in database.rows("policy_events", ("id", "kind", "detail", "created_at"), ("iteration_id",)):
            if row["kind"] == "gate_tier":
                with contents.record(path, None, f"policy event {row['id']!s:.40}: "):
                    run = _gate_run(row)
                    if row["iteration_id"]:
                        self._by_iteration[str(row["iteration_id"])] = run
                    else:
                        self._by_issue[run.issue].append(run)
        for runs in self._by_issue.values():
            runs.sort(key=_TIME)

    def claim(self, iteration: str, issue: str, start: datetime, end: datetime) -> str:
        """Take the runs that belong to an iteration, and return the last one's tier.

        An event seldom names its iteration, so the issue and the time must tell.
        """
        runs = self._by_issue.get(issue, [])
        during = slice(bisect_left(runs, start, key=_TIME), bisect_right(runs, end, key=_TIME))
        last = self._by_iteration.pop(iteration, None) or next(reversed(runs[during]), None)
        del runs[during]
        return last.tier if last else ""

    def note_failure(self, issue: str, cause: Cause) -> None:
        self._failures.setdefault(issue, cause)

    def note_symbols(self, issue: str, symbols: list[str] | None) -> None:
        if symbols:
            self._symbols.setdefault(issue, Cause(gate_failed(), sorted(set(symbols))))

    def outside_iterations(self) -> Iterator[tuple[GateRun, Cause | None]]:
        """Yield each run that no iteration claimed, with its cause if it failed.

        An event names no symbols, so they come from the issue's iterations and receipts. Failing that, it
        goes on with the failure before it, as long as the gate has not passed in between.
        """
        causes = self._symbols | self._failures
        since_passing: defaultdict[str, dict[str, Cause]] = defaultdict(dict)  # by tier, then reason
        runs = [*self._by_iteration.values(), *(run for runs in self._by_issue.values() for run in runs)]
        for run in sorted(runs, key=_TIME):
            if run.result == "pass":
                since_passing[run.tier].clear()
                yield run, None
            elif run.result == "fail" and run.plan in _PLANS_WITHOUT_TESTS:
                yield run, Cause(gate_failed(), [run.reason])
            elif run.result == "fail":
                ongoing = since_passing[run.tier].setdefault(
                    run.reason, causes.get(run.issue) or Cause(gate_failed(), [run.issue])
                )
                yield run, causes.setdefault(run.issue, ongoing)


def _gate_run(row: Row) -> GateRun:
    detail = parse_json(str(row["detail"] or "{}").encode())
    if not isinstance(detail, dict):
        raise BadRecordError("the field detail is no JSON object")
    fields = (str(detail.get(name) or "") for name in ("issue", "tier", "result", "plan", "reason"))
    return GateRun(str(row["id"]), parse_time(row["created_at"]), *fields)
