"""The one transaction that makes a job's results exist."""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any
from uuid import UUID

from sqlalchemy import Connection, Executable, Insert, Select, case, func, literal, select, update
from sqlalchemy.dialects.postgresql import JSONB, insert

from rumen.ledger.claims import Job, LeaseLostError
from rumen.ledger.database import NOW, Ledger
from rumen.ledger.kept import KeptInsight, KeptQuestion
from rumen.ledger.rows import insight_values, question_values, row_id
from rumen.ledger.tables import insights, jobs, questions
from rumen.ledger.traces import Trace
from rumen.ledger.withdrawals import retract_insights, withdraw_questions
from rumen.model import Insight, Question

Stamp = tuple[Any, ...]
_NOT_FORGOTTEN = questions.c.trace["forgotten"].astext.is_(None)


class StalePlanError(Exception):
    """A row changed after the results were merged with it. Merge again."""


@dataclass(frozen=True)
class Outcome:
    hash: str
    outcome: str
    error: str | None = None


@dataclass(frozen=True)
class Planned:
    """An insight, and the row that it goes into."""

    insight: Insight
    row: KeptInsight | None
    news: bool = False  # it tells what the row has not told before
    backfilled: bool = True  # its session is old, so it is marked as seen

    @property
    def is_new(self) -> bool:
        return not self.row or (self.row.retracted and self.news and not self.row.verdict)

    @property
    def differs(self) -> bool:
        stored = self.row and self.row.stored
        return not stored or (stored.subject, stored.evidence) != (
            self.insight.subject,
            self.insight.evidence,
        )


@dataclass(frozen=True)
class Asking:
    new: Sequence[Question]
    back: Sequence[Question]  # withdrawn ones whose sources have returned
    muted: Collection[str]  # the fingerprints of those among them whose insight is dismissed
    pointless: Sequence[KeptQuestion]  # open ones that their sessions no longer raise


@dataclass(frozen=True)
class Results:
    """What one commit writes. A claimed session in neither `done` nor `failed` is simply given back."""

    done: Mapping[UUID, Outcome]
    failed: Mapping[UUID, Outcome]
    insights: Sequence[Planned]
    retracted: Mapping[UUID, Trace]  # what a session gave rise to before its text was replaced
    asking: Asking
    stamp: Stamp  # of the rows that all this was merged with


@dataclass(frozen=True)
class Written:
    job_ids: tuple[UUID, ...]
    insights: int = 0
    updated: int = 0
    questions: int = 0


def stamp_of(ledger: Ledger, sessions: Collection[UUID]) -> Stamp:
    return (list(sessions), *ledger.rows(_stamp(sessions))[0])


def _stamp(sessions: Collection[UUID]) -> Select[int, Any]:
    """It changes with every verdict on the sessions' insights or a recurring one, and every rewrite."""
    which = (insights.c.kind == "recurring") | insights.c.session_id.in_(list(sessions))
    return select(func.count(), func.max(insights.c.updated_at)).where(which)


def commit(
    ledger: Ledger, job: Job, results: Results, report: Mapping[str, Any], *, deliver: bool
) -> Written:
    """Finished sessions go into a done job and the others into a failed one, so `done` means done."""
    done, failed = results.done, results.failed
    if failed and not done:
        with ledger.locked() as connection:
            _close(connection, job, {"status": "failed", **_job_values(job, failed, report)})
        return Written((job.id,))

    # Built before the lock is taken, so that it is held for as short a time as can be.
    statements = list(_statements(job.id, results))
    write_questions = _upsert_questions(job.id, results.asking.new) if results.asking.new else None
    created = sum(one.is_new for one in results.insights)
    updated = sum(one.differs for one in results.insights) - created
    sessions, *stamp = results.stamp
    job_ids = [job.id]

    with ledger.locked() as connection:
        _close(
            connection,
            job,
            {"status": "done", "sessions_processed": len(done), **_job_values(job, done, report)},
        )
        if list(connection.execute(_stamp(sessions)).one()) != stamp:
            raise StalePlanError
        for statement in statements:
            connection.execute(statement)
        asked = 0 if write_questions is None else connection.execute(write_questions).rowcount
        connection.execute(
            update(jobs)
            .where(jobs.c.id == job.id)
            .values(
                insights_generated=created,
                questions_generated=asked,
                report=jobs.c.report.op("||")(literal({"insights_updated": updated}, JSONB)),
                delivery="pending" if deliver and (created or asked) else None,
            )
        )
        if failed:
            values = job.run.new_job("failed", **_job_values(job, failed, {"settings": report["settings"]}))
            job_ids.append(connection.execute(insert(jobs).values(values).returning(jobs.c.id)).scalar_one())
    return Written(tuple(job_ids), created, updated, asked)


def add_questions(ledger: Ledger, job_id: UUID, asked: Sequence[Question], *, deliver: bool) -> int:
    """Write questions that rest on no claim, under a job that has ended. Return how many were new."""
    write = _upsert_questions(job_id, asked)
    with ledger.locked() as connection:
        new = connection.execute(write).rowcount
        count = {"questions_generated": jobs.c.questions_generated + new}
        pending = {"delivery": "pending"} if deliver and new else {}
        connection.execute(update(jobs).where(jobs.c.id == job_id).values(**count, **pending))
    return new


def _close(connection: Connection, job: Job, values: Mapping[str, Any]) -> None:
    """The gate: a job that was marked failed meanwhile writes nothing."""
    closing = update(jobs).where(job.running).values(completed_at=NOW, **values).returning(jobs.c.id)
    if connection.scalar(closing) is None:
        raise LeaseLostError


def _job_values(job: Job, outcomes: Mapping[UUID, Outcome], report: Mapping[str, Any]) -> dict[str, Any]:
    errors = list(dict.fromkeys(one.error for one in outcomes.values() if one.error))
    ends = {ref.id: ref.end.isoformat() for ref in job.refs}
    return {
        "source_session_ids": list(outcomes),
        "sessions": {
            str(id_): {name: value for name, value in vars(one).items() if value} | {"end": ends[id_]}
            for id_, one in outcomes.items()
        },
        "report": {**report, "outcomes": Counter(one.outcome for one in outcomes.values())},
        "error_message": " ".join(errors[:3]) or None,
    }


def _statements(job_id: UUID, results: Results) -> Iterator[Executable]:
    for id_, trace in results.retracted.items():
        yield retract_insights(insights.c.id == id_, trace)
    if new := [one for one in results.insights if not one.row]:
        yield insert(insights).values([_new_insight(job_id, one) for one in new])
    for one in results.insights:
        if one.row and one.differs:
            yield (
                update(insights)
                .where(insights.c.id == one.row.stored.id)
                .values(_rewritten(job_id, one, one.row))
            )
            if one.news and one.insight.kind == "prior_art":  # an answer does not pass to another problem
                settled = (questions.c.insight_id == one.row.stored.id) & (questions.c.state != "open")
                yield update(questions).where(settled).values(insight_id=None)
    for row in results.asking.pointless:
        this = (questions.c.id == row.stored.id) & (questions.c.state == "open")
        yield withdraw_questions(this, row.trace.knowing(row.stored))
    for question in results.asking.back:
        waiting = "dismissed" if question.fingerprint in results.asking.muted else "open"
        state = case((questions.c.state == "retracted", waiting), else_=questions.c.state)
        this = (questions.c.fingerprint == question.fingerprint) & _NOT_FORGOTTEN
        yield update(questions).where(this).values(**_question_values(question), state=state, trace=None)


def _new_insight(job_id: UUID, planned: Planned) -> dict[str, Any]:
    own = {"id": row_id(planned.insight.fingerprint), "job_id": job_id, "created_at": NOW, "updated_at": NOW}
    return (
        insight_values(planned.insight)
        | own
        | {"acted_upon": planned.backfilled, "backfilled": planned.backfilled}
    )


def _rewritten(job_id: UUID, planned: Planned, row: KeptInsight) -> dict[str, Any]:
    values = insight_values(planned.insight) | {"state": row.verdict or "open", "updated_at": NOW}
    values["trace"] = replace(row.trace, acted_upon=None, backfilled=False).value()
    another_problem = planned.news and planned.insight.kind == "prior_art"
    if another_problem:
        values["trace"] = None
    if planned.is_new:
        values["job_id"] = job_id
    if row.verdict:
        return values | ({"confidence": 0} if row.verdict == "dismissed" else {})
    if row.retracted and not planned.news and row.trace.acted_upon is not None:
        return values | {"acted_upon": row.trace.acted_upon, "backfilled": row.trace.backfilled}
    if row.retracted or another_problem or (row.backfilled and not planned.backfilled):
        return values | {"acted_upon": planned.backfilled, "backfilled": planned.backfilled}
    return values


def _question_values(question: Question) -> dict[str, Any]:
    name = question.insight_fingerprint
    insight_id = (
        select(insights.c.id).where(insights.c.fingerprint == name).scalar_subquery() if name else None
    )
    return question_values(question) | {"insight_id": insight_id}


def _upsert_questions(job_id: UUID, asked: Sequence[Question]) -> Insert:
    rows = [
        _question_values(one)
        | {"id": row_id(f"question:{one.fingerprint}"), "job_id": job_id, "state": "open", "created_at": NOW}
        for one in reversed(asked)  # listings are newest first, so the best is written last
    ]
    statement = insert(questions).values(rows)
    return statement.on_conflict_do_update(
        index_elements=[questions.c.fingerprint],
        set_={name: statement.excluded[name] for name in (*rows[0], "trace") if name != "id"},
        # Withdrawn before anyone saw it, so this is still the first time that it is asked.
        where=(questions.c.state == "retracted") & questions.c.asked_at.is_(None) & _NOT_FORGOTTEN,
    ).execution_options(preserve_rowcount=True)
