"""Rows from prose as a run needs them: with their verdicts and traces, also while they are retracted."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from uuid import UUID

from sqlalchemy import ColumnElement, select

from rumen.ledger.database import Ledger
from rumen.ledger.rows import read_insight, read_question
from rumen.ledger.tables import FROM_FAILURES, IS_RULE, VERDICT, insights, questions
from rumen.ledger.traces import Trace
from rumen.model import WITHDRAWN, Question, StoredInsight, StoredQuestion


@dataclass(frozen=True)
class KeptInsight:
    stored: StoredInsight
    trace: Trace
    verdict: str | None
    backfilled: bool
    forgotten: bool

    @property
    def fingerprint(self) -> str:
        return self.stored.fingerprint or ""

    @property
    def retracted(self) -> bool:
        return self.stored.state == "retracted"

    @cached_property
    def known(self) -> Trace:
        """All that it says and has said."""
        return self.trace.knowing(self.stored)

    def last_trace(self) -> Trace:
        """What it leaves when it is retracted."""
        if self.retracted:
            return self.trace
        return replace(self.known, acted_upon=self.stored.acted_upon, backfilled=self.backfilled)


@dataclass(frozen=True)
class KeptQuestion:
    stored: StoredQuestion
    trace: Trace
    fingerprint: str

    @property
    def withdrawn(self) -> bool:
        return self.stored.question == WITHDRAWN


def kept_insights(ledger: Ledger, which: ColumnElement[bool]) -> list[KeptInsight]:
    """Oldest first."""
    statement = select(insights, VERDICT.label("said")).where(which, insights.c.kind.is_not(None))
    found = []
    for row in ledger.rows(statement.where(~FROM_FAILURES).order_by(insights.c.created_at, insights.c.id)):
        trace = Trace.read(row.trace)
        trace = replace(trace, cited=trace.cited or tuple(row.dismissed_memory_ids))
        found.append(KeptInsight(read_insight(row), trace, row.said, row.backfilled, bool(row.forgotten_at)))
    return found


def kept_questions(ledger: Ledger, which: ColumnElement[bool]) -> list[KeptQuestion]:
    rows = ledger.rows(select(questions).where(which, questions.c.kind.is_not(None), ~IS_RULE))
    return [KeptQuestion(read_question(row), Trace.read(row.trace), row.fingerprint) for row in rows]


def bearing_on(
    ledger: Ledger, sessions: Collection[UUID], fingerprints: Collection[str]
) -> list[KeptInsight]:
    """The sessions' own insights, every recurring one, and every dismissed one."""
    theirs = insights.c.session_id.in_(list(sessions)) | insights.c.fingerprint.in_(list(fingerprints))
    return kept_insights(ledger, theirs | (insights.c.kind == "recurring") | (VERDICT == "dismissed"))


def questions_about(
    ledger: Ledger, sessions: Collection[UUID], raised: Sequence[Question] = ()
) -> list[KeptQuestion]:
    """The sessions' questions, and any that may be one of those raised."""
    offered = [item.memory_id for one in raised if one.kind == "apply_fix" for item in one.evidence]
    return kept_questions(
        ledger,
        questions.c.session_id.in_(list(sessions))
        | questions.c.fingerprint.in_([one.fingerprint for one in raised])
        | ((questions.c.kind == "apply_fix") & questions.c.source_memory_ids.overlap(offered)),
    )


def spoken_for(ledger: Ledger, sessions: Collection[UUID]) -> set[UUID]:
    """Those of the sessions whose prior art rests on a failure, to which prose gives way."""
    counts = (insights.c.state != "retracted") | VERDICT.is_not(None)
    statement = select(insights.c.session_id).where(FROM_FAILURES, counts)
    return {row[0] for row in ledger.rows(statement.where(insights.c.session_id.in_(list(sessions))))}
