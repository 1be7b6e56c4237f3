"""The rows that rest on failed commands. Every run works them out afresh, and writes what differs."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any
from uuid import UUID

from pydantic import TypeAdapter
from sqlalchemy import Insert, case, false, func, select, update
from sqlalchemy.dialects.postgresql import insert

from rumen.ledger.database import NOW, Ledger
from rumen.ledger.rows import insight_values, read_insight, row_id
from rumen.ledger.rule_rows import RuleChange
from rumen.ledger.tables import FROM_FAILURES, insights, jobs
from rumen.ledger.withdrawals import give_way, retract_insights
from rumen.model import Insight, Snag, StoredInsight
from rumen.snags.grouping import Hit
from rumen.snags.tally import Day

_MUTED = insights.c.dismissed_at.is_not(None) | insights.c.forgotten_at.is_not(None)


@dataclass(frozen=True)
class History:
    """What a row was worked out from, kept for when the transcripts have expired."""

    hits: tuple[Hit, ...] = ()
    days: tuple[Day, ...] = ()


_HISTORY, _SNAG = TypeAdapter(History), TypeAdapter(Snag | None)


@dataclass(frozen=True)
class FailureRow:
    insight: StoredInsight
    keys: frozenset[str]  # of its signatures
    history: History
    judged: bool
    muted: bool  # dismissed or forgotten
    forgotten: bool
    columns: Mapping[str, Any]


@dataclass(frozen=True)
class Finding:
    """What a row should hold now."""

    insight: Insight
    keys: tuple[str, ...]
    snag: Snag | None  # None for prior art
    history: History
    backfilled: bool
    row: FailureRow | None

    @property
    def is_new(self) -> bool:
        return not self.row or (self.row.insight.state == "retracted" and not self.row.judged)

    @property
    def is_news(self) -> bool:
        """Another session hit it. A change in the number of sessions that did not is no news."""
        before = self.row and self.row.insight.snag
        return self.is_new or bool(self.snag and before and self.snag.sessions_hit > before.sessions_hit)

    def values(self) -> dict[str, Any]:
        projects = (hit.session.project for hit in self.history.hits)
        values = insight_values(self.insight)
        return values | {
            "projects": list(dict.fromkeys([*values["projects"], *filter(None, projects)])),
            "signatures": list(self.keys),
            "snag": _SNAG.dump_python(self.snag, mode="json"),
            "snag_history": _HISTORY.dump_python(self.history, mode="json", exclude_defaults=True),
        }

    def differs(self) -> bool:
        stored = self.row.columns if self.row else {}
        return any(stored.get(name) != value for name, value in self.values().items() if name != "confidence")


def failure_rows(ledger: Ledger) -> list[FailureRow]:
    rows = ledger.rows(select(insights, _MUTED.label("muted")).where(FROM_FAILURES).order_by(insights.c.id))
    return [
        FailureRow(
            read_insight(row),
            frozenset(row.signatures),
            _HISTORY.validate_python(row.snag_history or {}),
            judged=bool(row.verdict),
            muted=row.muted,
            forgotten=bool(row.forgotten_at),
            columns=row._asdict(),
        )
        for row in rows
    ]


def with_open_prose(ledger: Ledger) -> set[UUID]:
    """The sessions that have open prior art from prose."""
    prose = (insights.c.kind == "prior_art") & (insights.c.state == "open") & ~FROM_FAILURES
    return {row[0] for row in ledger.rows(select(insights.c.session_id).where(prose))}


def dismissed_quotes(ledger: Ledger) -> list[str]:
    """Those of the recurring problems in prose that the user has dismissed."""
    prose = (insights.c.kind == "recurring") & (insights.c.state == "dismissed") & ~FROM_FAILURES
    return [item["quote"] for row in ledger.rows(select(insights.c.evidence).where(prose)) for item in row[0]]


@dataclass(frozen=True)
class Changes:
    findings: Sequence[Finding]
    retracted: Collection[UUID]
    rules: Sequence[RuleChange]

    @property
    def proposed(self) -> int:
        return sum(change.is_new for change in self.rules)

    def __bool__(self) -> bool:
        return bool(self.findings or self.retracted or self.rules)


def write(ledger: Ledger, job_id: UUID, changes: Changes, *, deliver: bool) -> None:
    """In one transaction, under a job that has ended."""
    new = sum(finding.is_new for finding in changes.findings)
    sessions = [one.insight.subject.session_id for one in changes.findings if one.insight.subject]
    statements = [
        retract_insights(insights.c.id.in_(list(changes.retracted))),
        give_way(sessions),
        *(_upsert_insight(job_id, finding) for finding in changes.findings),
        # Listings are newest first, so the best is written last.
        *(change.statement(job_id) for change in reversed(changes.rules)),
        update(jobs)
        .where(jobs.c.id == job_id)
        .values(
            insights_generated=new,
            questions_generated=changes.proposed,
            delivery="pending" if deliver and (new or changes.proposed) else None,
        ),
    ]
    with ledger.locked() as connection:
        for statement in statements:
            connection.execute(statement)


def _upsert_insight(job_id: UUID, finding: Finding) -> Insert:
    values, old, seen = finding.values(), insights.c, finding.backfilled
    own = {"id": row_id(finding.insight.fingerprint), "job_id": job_id, "created_at": NOW, "updated_at": NOW}
    # The user's verdict is read here, not earlier: they may give it while the run works.
    judged = old.verdict.is_not(None)
    changed = values | {
        "state": func.coalesce(old.verdict, "open"),
        "confidence": case((old.verdict == "dismissed", 0), else_=values["confidence"]),
    }
    if finding.is_news:
        changed |= {"acted_upon": judged | seen, "backfilled": ~judged & seen if seen else false()}
        changed["updated_at"] = NOW
    return (
        insert(insights)
        .values(values | own | {"acted_upon": seen, "backfilled": seen})
        .on_conflict_do_update(index_elements=[old.id], set_=changed, where=old.forgotten_at.is_(None))
    )
