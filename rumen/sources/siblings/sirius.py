"""Sirius's ledger. It holds no prose, so the text of each iteration and gate run is composed here."""

import re
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from itertools import accumulate
from operator import attrgetter
from pathlib import Path
from typing import Annotated

from pydantic import BaseModel, BeforeValidator, ConfigDict

from rumen.checkouts import project_name
from rumen.errors import BlockedError
from rumen.settings import Settings
from rumen.sources.files.contents import SUMMARY_TYPE, Contents
from rumen.sources.files.dates import OptionalTime, Time, parse_time
from rumen.sources.files.disk import BadRecordError
from rumen.sources.files.jsonfiles import parse_json
from rumen.sources.files.names import id_within, stable_id
from rumen.sources.files.source_kind import SourceKind
from rumen.sources.files.sqlite import Database, Row, read_database

MAX_SYMBOL_WORDS = 100
_LEDGER = ".sirius/sirius.db"
_FAILURE_WORDS = 8
_SIGNATURE_GROUPS = 4
_WORD = re.compile(r"[\w.-]+")
_GATE_FAILED = "The gate failed"
_TROUBLE = {"error": "The agent failed", "agent_timeout": "The agent timed out"}
# With any other plan, `reason` only explains the choice of tests.
_PLANS_WITHOUT_TESTS = ("blocked", "unconfigured")
_TIME = attrgetter("time")


@dataclass(frozen=True, slots=True)
class _Problem:
    """Failures with the same trouble on the same symbols are one problem."""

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


class Gates:
    def __init__(self, path: Path, database: Database, contents: Contents) -> None:
        self._by_iteration: dict[str, GateRun] = {}
        self._by_issue: defaultdict[str, list[GateRun]] = defaultdict(list)
        self._failures: dict[str, _Problem] = {}  # by issue, as are the symbols
        self._symbols: dict[str, _Problem] = {}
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

    def claim(self, iteration: str, issue: str, start: datetime, end: datetime) -> None:
        """Drop the runs that belong to an iteration. An event seldom names it, so issue and time tell."""
        runs = self._by_issue.get(issue, [])
        del runs[bisect_left(runs, start, key=_TIME) : bisect_right(runs, end, key=_TIME)]
        self._by_iteration.pop(iteration, None)

    def note_failure(self, issue: str, problem: _Problem) -> None:
        self._failures.setdefault(issue, problem)

    def note_symbols(self, issue: str, symbols: list[str] | None) -> None:
        if symbols:
            self._symbols.setdefault(issue, _Problem(_GATE_FAILED, sorted(set(symbols))))

    def outside_iterations(self) -> Iterator[tuple[GateRun, _Problem | None]]:
        """Yield each run that no iteration claimed, with its problem if it failed.

        An event names no symbols, so they come from the issue's iterations and receipts. Failing that, it
        goes on with the failure before it, as long as the gate has not passed in between.
        """
        problems = self._symbols | self._failures
        since_passing: defaultdict[str, dict[str, _Problem]] = defaultdict(dict)  # by tier, then reason
        runs = [*self._by_iteration.values(), *(run for runs in self._by_issue.values() for run in runs)]
        for run in sorted(runs, key=_TIME):
            if run.result == "pass":
                since_passing[run.tier].clear()
                yield run, None
            elif run.result == "fail" and run.plan in _PLANS_WITHOUT_TESTS:
                yield run, _Problem(_GATE_FAILED, [run.reason])
            elif run.result == "fail":
                ongoing = since_passing[run.tier].setdefault(
                    run.reason, problems.get(run.issue) or _Problem(_GATE_FAILED, [run.issue])
                )
                yield run, problems.setdefault(run.issue, ongoing)


def _gate_run(row: Row) -> GateRun:
    detail = parse_json(str(row["detail"] or "{}").encode())
    if not isinstance(detail, dict):
        raise BadRecordError("the field detail is no JSON object")
    fields = (str(detail.get(name) or "") for name in ("issue", "tier", "result", "plan", "reason"))
    return GateRun(str(row["id"]), parse_time(row["created_at"]), *fields)


def _json(cell: object) -> object:
    return parse_json(cell.encode()) if isinstance(cell, str) and cell.strip() else None


_Symbols = Annotated[list[str] | None, BeforeValidator(_json)]


class _Row(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    id: str


class _Iteration(_Row):
    worker_id: str | None
    issue_ref: str | None
    entities: _Symbols
    started_at: Time
    ended_at: OptionalTime
    outcome: str | None
    gate_result: str | None


class _Receipt(_Row):
    kind: str
    ref: str
    symbols: _Symbols
    created_at: Time


def read(path: Path, contents: Contents, settings: Settings) -> None:
    project = project_name(str(path.parent.parent if path.parent.name == ".sirius" else path.parent))
    with read_database(path, "Sirius") as database:
        _check_version(path, database)
        gates = Gates(path, database, contents)
        keys: dict[object, str] = {}
        required = ("id", "issue_ref", "entities", "started_at", "ended_at", "outcome")
        for row in database.rows("iterations", required, ("worker_id", "gate_result", "receipt_id")):
            with contents.record(path, None, f"iteration {row['id']!s:.40}: "):
                step = _Iteration.model_validate(row)
                if step.ended_at:
                    keys[row["receipt_id"]] = _add_iteration(step, step.ended_at, gates, project, contents)
        if database.columns("receipts"):
            for row in database.rows("receipts", ("id", "kind", "ref", "symbols", "created_at")):
                with contents.record(path, None, f"receipt {row['id']!s:.40}: "):
                    receipt = _Receipt.model_validate(row)
                    gates.note_symbols(receipt.ref, receipt.symbols)
                    id_ = stable_id("sirius", receipt.id, receipt.kind, receipt.ref, receipt.created_at)
                    text = f"Receipt for {receipt.kind} {receipt.ref}: {_listed(receipt.symbols)}."
                    contents.add_memory(
                        id_, text, "receipt", project, receipt.created_at, keys.get(row["id"])
                    )
    for run, problem in gates.outside_iterations():
        _add_gate_run(run, problem, project, contents)


def _nearest_ledger() -> Path:
    ledgers = [folder / _LEDGER for folder in (Path.cwd(), *Path.cwd().parents)]
    return next(filter(Path.exists, ledgers), ledgers[0])


KIND = SourceKind("sirius", read, _nearest_ledger, (_LEDGER, "sirius.db"), f"it holds no {_LEDGER}")


def _check_version(path: Path, database: Database) -> None:
    versions = {str(database.user_version())} - {"0"}
    if database.columns("meta"):
        rows = database.rows("meta", ("key", "value"))
        versions |= {str(row["value"]) for row in rows if row["key"] == "schema_version"}
    if unknown := sorted(version for version in versions if version.partition(".")[0] != "1"):
        raise BlockedError(
            f"{path} is a Sirius ledger of version {unknown[0]:.40}; Rumen reads version 1.", "Upgrade Rumen."
        )


def _add_iteration(
    step: _Iteration, end: datetime, gates: Gates, project: str | None, contents: Contents
) -> str:
    # Every ledger counts from 1, so the number alone would collide.
    key = f"sirius:{stable_id(step.id, step.worker_id, step.issue_ref, step.started_at)}"
    issue = str(step.issue_ref)
    gates.claim(step.id, issue, step.started_at, end)
    symbols = sorted(set(step.entities or ())) or [issue]
    trouble = _TROUBLE.get(step.outcome or "")
    if step.gate_result == "fail" or step.outcome == "gate_failed":
        trouble = _GATE_FAILED
        gates.note_failure(issue, _Problem(trouble, symbols))
    gates.note_symbols(issue, step.entities)
    if trouble:
        listed = _listed(symbols, _FAILURE_WORDS)
        text = f"{trouble} in Sirius on {end:%Y-%m-%d} for {listed} (#{step.id}, {issue})."
        contents.add_session(key, _signed(text, _Problem(trouble, symbols)), project, step.started_at, end)
        return key
    # Work that went well is no problem to look up, so only its memory names the symbols.
    outcome = step.outcome or "ended"
    contents.add_session(key, f"Iteration {step.id} {outcome}.", project, step.started_at, end, mirror=False)
    text = f"{issue} {outcome}, after work on {_listed(step.entities)}."
    contents.add_memory(id_within(key, "outcome"), text, SUMMARY_TYPE, project, end, key)
    return key


def _add_gate_run(run: GateRun, problem: _Problem | None, project: str | None, contents: Contents) -> None:
    key = f"sirius:{stable_id('gate', run.id, run.issue, run.time)}"
    if problem:
        details = ", ".join(filter(None, (f"run #{run.id}", run.tier, run.plan, run.reason)))
        text = f"{_GATE_FAILED} in Sirius on {run.time:%Y-%m-%d} for {run.issue} ({details})."
        contents.add_session(key, _signed(text, problem), project, run.time, run.time)
    else:
        contents.add_session(key, f"Gate run {run.id} passed.", project, run.time, run.time, mirror=False)


def _signed(text: str, problem: _Problem) -> str:
    """Head a failure's text so that a scorer that compares words finds its repeats.

    The signature is equal for one problem. As the first line it outweighs the fixed words and the words that
    different symbols share. The text's day and number keep a repeat from reading as a copy, which is also
    why it lists few symbols.
    """
    number = stable_id(problem.trouble, *problem.symbols).int
    signature = "_".join(str(1000 + number // 9000**n % 9000) for n in range(_SIGNATURE_GROUPS))
    return f"F{signature}\n{text}"


def _listed(symbols: list[str] | None, words: int = MAX_SYMBOL_WORDS) -> str:
    names = sorted(set(symbols or ()))
    sizes = accumulate(len(_WORD.findall(name)) for name in names[:words])
    shown = max(sum(size <= words for size in sizes), 1)
    more = f" and {len(names) - shown} more" if len(names) > shown else ""
    return ", ".join(names[:shown]) + more or "no symbols"
