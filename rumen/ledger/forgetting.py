"""Erasing an insight's quotes for good, also those that no source is left to take back."""

from dataclasses import replace
from uuid import UUID

from sqlalchemy import cast, func, select
from sqlalchemy.dialects.postgresql import JSONPATH

from rumen.ledger.database import NOW, Ledger
from rumen.ledger.rows import read_insight
from rumen.ledger.rule_rows import RuleChange, read_rule_row, without_evidence
from rumen.ledger.stored_insights import get_insight
from rumen.ledger.tables import IS_RULE, insights, questions
from rumen.ledger.traces import Trace
from rumen.ledger.withdrawals import retract_insights, withdraw_questions
from rumen.model import StoredInsight


def forget(ledger: Ledger, prefix: str) -> tuple[StoredInsight, list[UUID]]:
    """Return the erased insight, and the ids of others that quote one of its sources too.

    From then on it counts as dismissed, and its memories are cited for no project.
    """
    this = insights.c.id == (id_ := ledger.resolve(insights, prefix))
    with ledger.locked() as connection:
        row = connection.execute(select(insights).where(this)).one()
        stored = read_insight(row)
        trace = replace(Trace.read(row.trace).knowing(stored), watched=(), due_at=None)
        memories = list(trace.cited or row.dismissed_memory_ids)
        for_good: dict[str, object] = {"verdict": "dismissed", "dismissed_memory_ids": memories}
        for_good |= {name: func.coalesce(insights.c[name], NOW) for name in ("dismissed_at", "forgotten_at")}
        connection.execute(retract_insights(this, trace).values(for_good))

        its_own = questions.c.insight_id == id_
        if stored.session_id:  # these quote the same sentences of the session
            its_own |= (questions.c.session_id == stored.session_id) & questions.c.insight_id.is_(None)
        connection.execute(withdraw_questions(its_own & ~IS_RULE, Trace(forgotten=True)))
        for rule in connection.execute(select(questions).where(its_own, IS_RULE)).all():
            connection.execute(RuleChange(without_evidence(read_rule_row(rule)), rule).statement(None))
    return get_insight(ledger, str(id_)), _quoting(ledger, [*memories, *filter(None, [stored.session_id])])


def _quoting(ledger: Ledger, sources: list[UUID]) -> list[UUID]:
    cited = func.jsonb_path_query_array(insights.c.evidence, cast("$[*].memory_id", JSONPATH))
    statement = select(insights.c.id).where(func.jsonb_exists_any(cited, [*map(str, sources)]))
    return [row.id for row in ledger.rows(statement.order_by(insights.c.created_at))] if sources else []
