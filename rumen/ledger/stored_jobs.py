"""Reading past jobs, and deleting the old ones that did nothing."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any, NamedTuple
from uuid import UUID

from pydantic import TypeAdapter
from sqlalchemy import Column, ColumnElement, delete, exists, func, literal, select, update
from sqlalchemy.dialects.postgresql import JSONB

from rumen.checkouts import flattened
from rumen.ledger.database import Ledger
from rumen.ledger.rows import columns, utc
from rumen.ledger.tables import insights, jobs, questions
from rumen.projects import ProjectRules

# Enough to keep up with a run a minute, and few enough to leave an idle run quick.
PRUNED_A_RUN = 2_000
_NEWEST = select(jobs).order_by(jobs.c.started_at.desc().nulls_last())
_OURS = jobs.c.version.is_not(None)
_IN_LAST_DAY = jobs.c.started_at > func.now() - timedelta(days=1)


@dataclass(frozen=True)
class StoredJob:
    id: UUID
    run_id: UUID | None
    version: str | None  # None for the TypeScript Rumen's
    triggered_by: str
    status: str
    started_at: datetime | None
    completed_at: datetime | None
    lease_expires_at: datetime | None
    sessions_processed: int
    insights_generated: int
    questions_generated: int
    error_message: str | None
    source_session_ids: list[UUID]
    sessions: dict[str, dict[str, Any]]
    report: dict[str, Any]
    llm_tokens: int
    delivery: str | None


_JOB = TypeAdapter(StoredJob)


def _read(ledger: Ledger, statement: Any) -> list[StoredJob]:
    return [
        _JOB.validate_python(
            columns(row, adopted=not row.version)
            | {"sessions": row.sessions or {}, "report": _shown(row.report or {}, ledger.privacy)}
        )
        for row in ledger.rows(statement)
    ]


def _shown(report: Mapping[str, Any], rules: ProjectRules) -> dict[str, Any]:
    """A report without the names and paths of projects that have been excluded since."""
    shown = dict(report)
    if not rules.excluded:
        return shown
    if "run" in shown:
        shown["run"] = _shown(shown["run"], rules)
    if (miss := shown.get("near_miss")) and not all(
        map(rules.admits, (miss["project"], miss["session_project"]))
    ):
        shown["near_miss"] = None
    if problems := shown.get("problems"):
        shown["problems"] = [line for line in problems if rules.admits(None, folder=flattened(line))]
    return shown


def list_jobs(ledger: Ledger, limit: int) -> list[StoredJob]:
    return _read(ledger, _NEWEST.limit(limit))


def get_job(ledger: Ledger, prefix: str) -> StoredJob:
    return _read(ledger, select(jobs).where(jobs.c.id == ledger.resolve(jobs, prefix)))[0]


def run_of(ledger: Ledger, job: StoredJob) -> list[StoredJob]:
    """All the jobs of the run that `job` belongs to, oldest first."""
    return _read(ledger, _NEWEST.where(jobs.c.run_id == job.run_id))[::-1] if job.run_id else [job]


def last_job(ledger: Ledger, *, ours: bool | None = None, status: str | None = None) -> StoredJob | None:
    tests: list[ColumnElement[bool]] = [] if ours is None else [_OURS if ours else ~_OURS]
    tests += [jobs.c.status == status] if status else []
    return next(iter(_read(ledger, _NEWEST.where(*tests).limit(1))), None)


def had_memories(ledger: Ledger) -> bool:
    """Whether the last job that built an index had anything to put in it."""
    indexed = jobs.c.report[("search", "memories_indexed")].as_integer()
    newest = select(indexed).where(indexed.is_not(None)).order_by(jobs.c.started_at.desc().nulls_last())
    return any(row[0] for row in ledger.rows(newest.limit(1)))


def read_single(ledger: Ledger, column: Column[Any]) -> Any:
    """The JSON object in a column that one job at a time holds."""
    rows = ledger.rows(select(column).where(column.is_not(None)))
    return rows[0][0] if rows else {}


def write_single(ledger: Ledger, column: Column[Any], value: Any) -> None:
    """Give it to the newest job, and take it from any other."""
    newest = _NEWEST.with_only_columns(jobs.c.id).limit(1).correlate(None).scalar_subquery()
    with ledger.locked() as connection:
        connection.execute(update(jobs).where(column.is_not(None)).values({column: None}))
        connection.execute(update(jobs).where(jobs.c.id == newest).values({column: value}))


@dataclass(frozen=True)
class Streak:
    """The done jobs since the last one that found something."""

    since: datetime | None
    runs: int
    sessions: int
    best_near_miss: float | None


def empty_streak(ledger: Ledger) -> Streak:
    found = jobs.c.insights_generated + jobs.c.questions_generated > 0
    last_find = select(func.max(jobs.c.started_at)).where(_OURS, found).correlate(None).scalar_subquery()
    statement = select(
        func.min(jobs.c.started_at),
        func.count(jobs.c.run_id.distinct()),
        func.coalesce(func.sum(jobs.c.sessions_processed), 0),
        func.max(jobs.c.report[("near_miss", "similarity")].as_float()),
    ).where(_OURS, jobs.c.status == "done", last_find.is_(None) | (jobs.c.started_at > last_find))
    since, runs, sessions, best = ledger.rows(statement)[0]
    return Streak(utc(since), runs, sessions, best)


def processed_sessions_in_last_day(ledger: Ledger) -> bool:
    return bool(ledger.rows(select(exists().where(_OURS, _IN_LAST_DAY, jobs.c.sessions_processed > 0)))[0][0])


def tokens_in_last_day(ledger: Ledger) -> int:
    return int(ledger.rows(select(func.coalesce(func.sum(jobs.c.llm_tokens), 0)).where(_IN_LAST_DAY))[0][0])


class LearningCall(NamedTuple):
    project_key: str
    started_at: datetime  # that of its job
    failure: str  # empty if it went well


def note_learning(ledger: Ledger, job_id: UUID, project_key: str, failure: str, tokens: int) -> None:
    """Record a model call of nightly learning, and add its tokens."""
    noted = func.coalesce(jobs.c.learning, literal({}, JSONB)).op("||")(
        literal({project_key: failure}, JSONB)
    )
    with ledger.transaction() as connection:
        values = {"learning": noted, "llm_tokens": jobs.c.llm_tokens + tokens}
        connection.execute(update(jobs).where(jobs.c.id == job_id).values(values))


def learning_calls(ledger: Ledger) -> list[LearningCall]:
    """Oldest first."""
    statement = select(*jobs.c["started_at", "learning"]).where(jobs.c.learning.is_not(None))
    return [
        LearningCall(project_key, utc(row.started_at), failure)
        for row in ledger.rows(statement.order_by("started_at"))
        for project_key, failure in row.learning.items()
    ]


def add_run_report(ledger: Ledger, job_id: UUID, report: Mapping[str, Any]) -> None:
    """A run's last job gets the report of the whole run, under `run`."""
    with ledger.transaction() as connection:
        extended = jobs.c.report.op("||")(literal({"run": report}, JSONB))
        connection.execute(update(jobs).where(jobs.c.id == job_id).values(report=extended))


def undelivered(ledger: Ledger) -> dict[UUID, datetime]:
    """The start of each job whose findings the webhook has yet to get."""
    rows = ledger.rows(select(*jobs.c["id", "started_at"]).where(jobs.c.delivery == "pending"))
    return {row.id: utc(row.started_at) for row in rows}


def mark_delivered(ledger: Ledger, job_ids: Collection[UUID]) -> None:
    with ledger.transaction() as connection:
        connection.execute(update(jobs).where(jobs.c.id.in_(list(job_ids))).values(delivery="sent"))


def prune_idle(ledger: Ledger, retention_days: int, keep: Collection[UUID]) -> int:
    """Delete old jobs that took no session. One that a row refers to stays, since deleting cascades."""
    idle = (
        select(jobs.c.id)
        .where(
            jobs.c.started_at < func.now() - timedelta(days=retention_days),
            jobs.c.status.in_(["done", "failed"]),
            jobs.c.sessions_processed == 0,
            func.cardinality(jobs.c.source_session_ids) == 0,
            jobs.c.places.is_(None),
            jobs.c.handover.is_(None),
            jobs.c.id.not_in(list(keep)),
            ~exists().where(insights.c.job_id == jobs.c.id),
            ~exists().where(questions.c.job_id == jobs.c.id),
        )
        .limit(PRUNED_A_RUN)
        .correlate(None)
    )
    with ledger.locked() as connection:
        return connection.execute(delete(jobs).where(jobs.c.id.in_(idle))).rowcount


def last_model_use(ledger: Ledger) -> dict[str, Any]:
    """The report's `llm` of the last run that had something to reword. Most runs have nothing."""
    usage = jobs.c.report[("run", "llm")]
    asked = select(usage).where(jobs.c.report[("run", "llm", "fallbacks")].as_integer().is_not(None))
    rows = ledger.rows(asked.order_by(jobs.c.started_at.desc().nulls_last()).limit(1))
    return rows[0][0] if rows else {}
