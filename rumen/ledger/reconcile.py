"""The one way in which findings become rows: read the rows, find what they should say, write the difference.

It never writes what the user said. A verdict, an answer or a decision stays on its row, and a row is never
deleted, so whatever is found under the same key again meets it there.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any
from uuid import UUID

from psycopg.errors import UniqueViolation
from pydantic_core import to_json
from sqlalchemy import Connection, Select, Table, literal, literal_column, select, text, update
from sqlalchemy.exc import IntegrityError

from rumen.errors import OutageError
from rumen.ledger.database import Ledger
from rumen.ledger.rows import EVIDENCE, SUBJECT, rule_values
from rumen.ledger.stored_rows import SNAG, TRACE, Row, Rows, Scope, read_rows
from rumen.ledger.tables import insights, questions
from rumen.ledger.traces import Trace
from rumen.model.findings import Finding
from rumen.model.matches import MAX_CITATIONS
from rumen.model.rules import Rule

MAX_TRIES = 20
_ROWS_A_STATEMENT = 500  # so that none comes near the statement timeout

# The columns that are Rumen's to write. A time that is given as NULL is read from the database's clock.
_SHARED = "id job_id kind fingerprint state session_id subject evidence source_memory_ids projects trace"
_WRITTEN = {
    insights: f"{_SHARED} insight_text summary confidence similarity acted_upon backfilled"
    " signatures snag snag_history created_at updated_at".split(),
    questions: f"{_SHARED} question context insight_id rule created_at".split(),
}


@dataclass(frozen=True)
class Change:
    finding: Finding
    row: Row | None
    values: Mapping[str, Any]
    is_new: bool  # the user has yet to see it


@dataclass(frozen=True)
class Changes:
    findings: Sequence[Finding]  # all of them, also those that their rows said already
    changes: Sequence[Change]

    @property
    def new(self) -> list[Finding]:
        return [change.finding for change in self.changes if change.is_new]

    @property
    def insights(self) -> int:
        return sum(finding.is_insight for finding in self.new)

    @property
    def questions(self) -> int:
        return len(self.new) - self.insights

    @property
    def updated(self) -> int:
        """The insights that still stand, and tell something else than before."""
        old = (change for change in self.changes if change.finding.is_insight and not change.is_new)
        return sum(change.finding.stands and change.values["updated_at"] is None for change in old)

    @property
    def retracted(self) -> int:
        gone = (change for change in self.changes if change.finding.is_insight and not change.finding.stands)
        return sum(bool(change.row and change.row.stands) for change in gone)


# Runs in the transaction that writes, before the rows are written. Returns the job that new rows belong to.
Record = Callable[[Connection, Changes], UUID | None]


class _StaleError(Exception):
    """A row of the scope has changed since it was read."""


def reconcile(
    ledger: Ledger,
    scope: Scope,
    find: Callable[[Rows], Iterable[Finding]],
    record: Record = lambda *_: None,
    *,
    record_always: bool = False,
    dry_run: bool = False,
) -> Changes:
    """Make the rows say what `find` returns, in one transaction. A row with no finding stays as it is.

    `find` runs with no lock held. If the user or another worker changes the scope meanwhile, it runs again,
    so it must not search or call a model.
    """
    ledger = ledger.whole()
    for _ in range(MAX_TRIES):
        version = tuple(ledger.rows(_version(scope))[0])
        rows = read_rows(ledger, scope)
        findings = list({finding.key: finding for finding in find(rows)}.values())
        changes = Changes(findings, list(filter(None, (_change(finding, rows) for finding in findings))))
        if dry_run or not (changes.changes or record_always):
            return changes
        with suppress(_StaleError):
            _write(ledger, scope, version, changes, record)
            return changes
    raise OutageError(
        f"The insights changed during each of {MAX_TRIES} tries to add to them.",
        "The next run tries again. If this keeps happening, run fewer workers at once.",
    )


def clear_due(ledger: Ledger, row: Row) -> None:
    """Its sessions have been related again."""
    unchanged = row.table.c.trace["due_at"].astext == row.columns["trace"]["due_at"]
    without = row.table.c.trace.op("-")(literal("due_at"))
    with ledger.locked() as connection:
        connection.execute(update(row.table).where(row.table.c.id == row.id, unchanged).values(trace=without))


def _version(scope: Scope) -> Select[Any]:
    """It changes whenever a row of the scope does: `xmin` is the transaction that last wrote a row."""
    written: Any = literal_column("count(*) || ':' || coalesce(sum(xmin::text::bigint), 0)")
    counts = (select(written).select_from(table).where(which) for table, which in scope.by_table())
    return select(*(count.scalar_subquery() for count in counts))


def _write(ledger: Ledger, scope: Scope, version: tuple[str, ...], changes: Changes, record: Record) -> None:
    ordered = sorted(changes.changes, key=lambda change: not change.finding.stands)
    values: dict[Table, list[Mapping[str, Any]]] = {insights: [], questions: []}
    # Retractions go first, since a session has one open insight. The best goes last, to be listed first.
    for change in reversed(ordered):
        values[_table(change.finding, change.row)].append(change.values)
    # Built before the lock is taken, so that it is held for as short a time as can be.
    payloads = [
        (table, to_json(rows[start : start + _ROWS_A_STATEMENT]).decode())
        for table, rows in values.items()
        for start in range(0, len(rows), _ROWS_A_STATEMENT)
    ]
    with ledger.locked() as connection:
        if tuple(connection.execute(_version(scope)).one()) != version:
            raise _StaleError
        job_id = record(connection, changes)
        try:
            for table, payload in payloads:
                connection.execute(text(_upsert(table)), {"rows": payload, "job": job_id})
        except IntegrityError as error:
            if isinstance(error.orig, UniqueViolation):  # with a row outside the scope
                raise _StaleError from None
            raise


def _upsert(table: Table) -> str:
    names = _WRITTEN[table]
    defaults = {"job_id": "CAST(:job AS uuid)", "created_at": "clock_timestamp()"}
    defaults["updated_at"] = defaults["created_at"]
    values = (f"coalesce({name}, {defaults[name]})" if name in defaults else name for name in names)
    return f"""
        INSERT INTO {table.name} ({", ".join(names)})
        SELECT {", ".join(values)} FROM jsonb_populate_recordset(NULL::{table.name}, CAST(:rows AS jsonb))
        ON CONFLICT (id) DO UPDATE SET {", ".join(f"{name} = excluded.{name}" for name in names)}
    """


def _table(finding: Finding, row: Row | None) -> Table:
    if row:
        return row.table
    return insights if finding.is_insight else questions


def _change(finding: Finding, rows: Rows) -> Change | None:
    row = rows.get(finding.key)
    if (not row and not finding.stands) or (row and row.forgotten and finding.stands):
        return None
    table = _table(finding, row)
    is_new = not row or (finding.is_news and row.state == "retracted" and not row.was_seen)
    if row:
        before = {name: row.columns[name] for name in _WRITTEN[table]}
    else:
        before = {"id": rows.id_of(finding.key), "kind": finding.kind, "fingerprint": finding.key}
    values = before | (_insight_columns if table is insights else _question_columns)(finding, row)
    if (trace := _trace(finding, row)) != (row.trace if row else Trace()):
        values["trace"] = TRACE.dump_python(trace, mode="json", exclude_defaults=True)
    if values == before:
        return None
    if is_new:
        values |= {"job_id": None, "created_at": None}
    if table is insights:
        is_same = row and row.state == values["state"] and row.finding.quotes == finding.quotes
        values["updated_at"] = before["updated_at"] if is_same and not finding.is_news else None
    return Change(finding, row, values, is_new)


def _trace(finding: Finding, row: Row | None) -> Trace:
    """A row starts to keep a trace when it loses a quote, and drops it when it turns to another problem."""
    if not row or finding.signatures or finding.rule or (finding.is_news and finding.kind != "recurring"):
        return Trace()
    quoted: dict[UUID, str] = {item.memory_id: item.content_hash for item in finding.evidence}
    if finding.subject and finding.subject.quote:
        quoted[finding.subject.session_id] = finding.subject.text_hash
    sources = {**row.trace.lost, **finding.lost}
    lost = {id_: seen for id_, seen in sources.items() if not seen or quoted.get(id_) != seen}
    trace = row.known if lost or not finding.stands else row.trace
    trace = replace(trace, lost=lost, due_at=finding.due_at or trace.due_at)
    if row.table is insights and row.stands and not finding.stands:
        return replace(trace, acted_upon=row.columns["acted_upon"], backfilled=row.columns["backfilled"])
    return trace


def insight_values(finding: Finding) -> dict[str, Any]:
    """The columns that say what was found."""
    best_first = list(finding.evidence)
    if finding.kind == "recurring":  # its evidence is a timeline
        best_first.sort(key=lambda item: (not item.is_fix, -item.similarity))
        best_first = [item for item in best_first if not item.is_session] or best_first
    return {
        **_basis(finding),
        "insight_text": finding.text,
        "summary": finding.summary,
        "confidence": round(finding.score, 3),
        "similarity": round(finding.score, 3),
        "source_memory_ids": [item.memory_id for item in best_first[:MAX_CITATIONS]],
    }


def _insight_columns(finding: Finding, row: Row | None) -> dict[str, Any]:
    """TermDeck knows no `state`: it hides a confidence of 0, and does not count what was acted upon."""
    values = insight_values(finding) | {
        "signatures": list(finding.signatures),
        "snag": SNAG.dump_python(finding.snag, mode="json"),
        "snag_history": finding.history,
    }
    if not finding.stands:
        del values["similarity"]  # `insights stats` counts its verdict under it
        return values | {"state": "retracted", "acted_upon": True, "backfilled": False}
    if row and row.dismissed:
        values["confidence"] = 0
    values["acted_upon"], values["backfilled"] = _seen_marks(finding, row)
    return values | {"state": (row and row.verdict) or "open"}


def _seen_marks(finding: Finding, row: Row | None) -> tuple[bool, bool]:
    """`acted_upon`, and whether it was only a backfill that set it."""
    if row and row.verdict:
        return True, False
    if row and row.stands:
        if finding.is_news and not finding.is_old:
            return False, False
        return row.columns["acted_upon"], row.columns["backfilled"]
    if row and not finding.is_news and row.trace.acted_upon is not None:
        return row.trace.acted_upon, row.trace.backfilled
    return finding.is_old, finding.is_old


def _question_columns(finding: Finding, row: Row | None) -> dict[str, Any]:
    values = _basis(finding) | {
        "state": (row and row.verdict) or ("open" if finding.stands else "retracted"),
        "question": finding.text,
        "context": finding.context,
        "insight_id": finding.insight_id,
        "source_memory_ids": [item.memory_id for item in finding.evidence],
    }
    if finding.rule and finding.rule.state == "own":  # there is nothing to ask of a line that the user wrote
        values["state"] = "dismissed"
    if finding.rule:
        values |= rule_values(finding.rule if finding.stands else _without_evidence(finding.rule))
    return values


def _without_evidence(rule: Rule) -> Rule:
    """Only a line that is the user's own keeps its words. Any other may quote what is gone."""
    rule = replace(rule, sessions=0, first_seen=None, last_seen=None, quiet=False)
    if rule.accepted or rule.author == "user":
        return rule
    rule = replace(rule, line="", cautions=(), check=None, backtest=None)
    return rule if rule.written or rule.state == "rejected" else replace(rule, projects=())


def _basis(finding: Finding) -> dict[str, Any]:
    """The columns that say what a row rests on."""
    subject, hits = finding.subject, (finding.history or {}).get("hits", ())
    projects = [item.project for item in (subject, *finding.evidence) if item]
    projects += [hit["session"]["project"] for hit in hits]
    values = {
        "subject": SUBJECT.dump_python(subject, mode="json"),
        "evidence": EVIDENCE.dump_python(finding.evidence, mode="json"),
        "projects": list(dict.fromkeys(filter(None, projects))),
    }
    return values | {"session_id": subject.session_id} if subject else values
