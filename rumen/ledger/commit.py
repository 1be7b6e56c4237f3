"""The one transaction that makes a job's results exist."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any
from uuid import UUID

from sqlalchemy import Connection, Insert, case, func, literal, select, update
from sqlalchemy.dialects.postgresql import JSONB, insert

from rumen.ledger.claims import Job, LeaseLostError
from rumen.ledger.database import NOW, Ledger
from rumen.ledger.rows import insight_values, question_values, row_id
from rumen.ledger.tables import ABOUT_FAILURES, FROM_FAILURES, insights, jobs, questions
from rumen.ledger.withdrawals import give_way, withdraw_questions
from rumen.model import Insight, Question

Stamp = tuple[Any, ...]
_STAMP = select(func.count(), func.max(insights.c.updated_at)).where(insights.c.kind == "recurring")


class StalePlanError(Exception):
    """The recurring insights changed after the results were merged with them. Merge again."""


@dataclass(frozen=True)
class Outcome:
    hash: str
    outcome: str
    error: str | None = None


@dataclass(frozen=True)
class Results:
    """What one commit writes. A claimed session in neither `done` nor `failed` is simply given back."""

    done: Mapping[UUID, Outcome]
    failed: Mapping[UUID, Outcome]
    insights: Sequence[Insight]
    backfilled: Collection[str]  # the fingerprints of the insights to mark as seen
    questions: Sequence[Question]
    still_raised: Collection[str]  # the fingerprints of all the sessions' questions, asked or not
    stamp: Stamp  # of the recurring insights that `insights` was merged with


@dataclass(frozen=True)
class Written:
    job_ids: tuple[UUID, ...]
    insights: int = 0
    updated: int = 0
    questions: int = 0


def recurring_stamp(ledger: Ledger) -> Stamp:
    return tuple(ledger.rows(_STAMP)[0])


def commit(
    ledger: Ledger, job: Job, results: Results, report: Mapping[str, Any], *, deliver: bool
) -> Written:
    """Finished sessions go into a done job and the others into a failed one, so `done` means done."""
    done, failed = results.done, results.failed
    if failed and not done:
        with ledger.locked() as connection:
            _close(connection, job, {"status": "failed", **_job_values(job, failed, report)})
        return Written((job.id,))

    known = _known_insights(ledger, results)
    ids = {insight.fingerprint: id_ for insight, (id_, _) in zip(results.insights, known, strict=True)}
    created = sum(is_new for _, is_new in known)
    # Built before the lock is taken, so that it is held for as short a time as can be.
    write_insights = _upsert_insights(job, results, ids) if results.insights else None
    write_questions = _upsert_questions(job.id, results.questions, ids) if results.questions else None
    silent = [id_ for id_, one in done.items() if one.outcome != "insight"]
    job_ids = [job.id]

    with ledger.locked() as connection:
        _close(
            connection,
            job,
            {"status": "done", "sessions_processed": len(done), **_job_values(job, done, report)},
        )
        if tuple(connection.execute(_STAMP).one()) != results.stamp:
            raise StalePlanError
        # What a session gave rise to before its text was replaced, and no longer does.
        connection.execute(give_way(silent))
        connection.execute(withdraw_questions(_no_longer_raised(done, results.still_raised)))
        changed = 0 if write_insights is None else connection.execute(write_insights).rowcount
        asked = 0 if write_questions is None else connection.execute(write_questions).rowcount
        written = {"insights_updated": max(0, changed - created)}
        connection.execute(
            update(jobs)
            .where(jobs.c.id == job.id)
            .values(
                insights_generated=created,
                questions_generated=asked,
                report=jobs.c.report.op("||")(literal(written, JSONB)),
                delivery="pending" if deliver and (created or asked) else None,
            )
        )
        if failed:
            values = job.run.new_job("failed", **_job_values(job, failed, {"settings": report["settings"]}))
            job_ids.append(connection.execute(insert(jobs).values(values).returning(jobs.c.id)).scalar_one())
    return Written(tuple(job_ids), created, written["insights_updated"], asked)


def add_questions(ledger: Ledger, job_id: UUID, asked: Sequence[Question], *, deliver: bool) -> int:
    """Write questions that rest on no claim, under a job that has ended. Return how many were new."""
    write = _upsert_questions(job_id, asked, {})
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


def _known_insights(ledger: Ledger, results: Results) -> list[tuple[UUID, bool]]:
    """For each insight, the id of its row, and whether the user will find it new."""
    prints = [insight.fingerprint for insight in results.insights]
    rows = ledger.rows(
        select(*insights.c["id", "fingerprint", "session_id", "state", "dismissed_at"]).where(
            insights.c.fingerprint.in_(prints) | insights.c.session_id.in_(list(results.done)), ~FROM_FAILURES
        )
    )
    by_print, by_session = {row.fingerprint: row for row in rows}, {row.session_id: row for row in rows}
    found = []
    for insight in results.insights:
        row = by_print.get(insight.fingerprint) or (
            insight.subject and by_session.get(insight.subject.session_id)
        )
        is_new = not row or (row.state == "retracted" and not row.dismissed_at)
        found.append((row.id if row else row_id(insight.fingerprint), is_new))
    return found


def _upsert_insights(job: Job, results: Results, ids: Mapping[str, UUID]) -> Insert:
    rows = []
    for insight in results.insights:
        seen = insight.fingerprint in results.backfilled
        own = {"id": ids[insight.fingerprint], "job_id": job.id, "created_at": NOW, "updated_at": NOW}
        rows.append({**insight_values(insight), **own, "acted_upon": seen, "backfilled": seen})
    statement = insert(insights).values(rows)
    old, new = insights.c, statement.excluded
    # The user's verdict is read here, not earlier: they may give it while the job works.
    dismissed, revived = old.dismissed_at.is_not(None), old.state == "retracted"
    news = revived | (old.backfilled & ~new.backfilled)
    return statement.on_conflict_do_update(
        index_elements=[old.id],
        set_={
            **{name: new[name] for name in (*insight_values(results.insights[0]), "updated_at")},
            "job_id": case((revived, new.job_id), else_=old.job_id),
            "state": case((dismissed, "dismissed"), (revived, "open"), else_=old.state),
            "confidence": case((dismissed, 0), else_=new.confidence),
            "acted_upon": case((dismissed, True), (news, new.acted_upon), else_=old.acted_upon),
            "backfilled": case((dismissed, False), (news, new.backfilled), else_=old.backfilled),
        },
        where=old.evidence.is_distinct_from(new.evidence) | old.subject.is_distinct_from(new.subject),
    ).execution_options(preserve_rowcount=True)


def _upsert_questions(job_id: UUID, asked: Sequence[Question], ids: Mapping[str, UUID]) -> Insert:
    def insight_id(fingerprint: str | None) -> Any:
        stored = select(insights.c.id).where(insights.c.fingerprint == fingerprint).scalar_subquery()
        return fingerprint and ids.get(fingerprint, stored)

    rows = [
        {**question_values(one), "job_id": job_id, "insight_id": insight_id(one.insight_fingerprint)}
        | {"id": row_id(f"question:{one.fingerprint}"), "state": "open", "created_at": NOW}
        for one in reversed(asked)  # listings are newest first, so the best is written last
    ]
    statement = insert(questions).values(rows)
    return statement.on_conflict_do_update(
        index_elements=[questions.c.fingerprint],
        set_={name: statement.excluded[name] for name in rows[0] if name != "id"},
        # Withdrawn before anyone saw it, so this is still the first time that it is asked.
        where=(questions.c.state == "retracted") & questions.c.asked_at.is_(None),
    ).execution_options(preserve_rowcount=True)


def _no_longer_raised(sessions: Collection[UUID], raised: Collection[str]) -> Any:
    return (
        questions.c.session_id.in_(list(sessions))
        & questions.c.kind.in_(["apply_fix", "superseded"])
        & (questions.c.state == "open")
        & ~ABOUT_FAILURES
        & questions.c.fingerprint.not_in(list(raised))
    )
