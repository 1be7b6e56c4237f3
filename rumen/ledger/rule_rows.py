"""Rules as a run reads and writes them: in every state, with their whole evidence."""

from dataclasses import dataclass, replace
from typing import Any
from uuid import UUID

from sqlalchemy import Executable, select, update
from sqlalchemy.dialects.postgresql import insert

from rumen.ledger.database import NOW, Ledger
from rumen.ledger.rows import basis, read_question
from rumen.ledger.stored_rules import read_rule, rule_values
from rumen.ledger.tables import IS_RULE, questions
from rumen.model import WITHDRAWN, Evidence, QuestionState, Rule


@dataclass(frozen=True)
class RuleRow:
    rule: Rule
    state: QuestionState  # of its question
    evidence: tuple[Evidence, ...] = ()

    def values(self) -> dict[str, Any]:
        values = {
            **basis(None, self.evidence),
            **rule_values(self.rule),
            "state": self.state,
            "insight_id": self.rule.insight_id,
            "source_memory_ids": [item.memory_id for item in self.evidence],
            "context": None,
        }
        return values if self.rule.line else values | {"question": WITHDRAWN}


@dataclass(frozen=True)
class RuleChange:
    after: RuleRow
    before: Any = None  # the stored row

    @property
    def is_new(self) -> bool:
        unseen = not self.before or (self.before.state == "retracted" and not self.before.asked_at)
        return unseen and self.after.state == "open"

    @property
    def differs(self) -> bool:
        values = self.after.values().items()
        return not self.before or any(getattr(self.before, name) != value for name, value in values)

    def statement(self, job_id: UUID | None) -> Executable:
        values, id_ = self.after.values(), self.after.rule.id
        if not self.before:
            new = {"id": id_, "job_id": job_id, "kind": "make_rule", "created_at": NOW}
            return insert(questions).values(values | new).on_conflict_do_nothing()
        # A decision that the user made meanwhile stands, and the next run adds its evidence.
        unchanged = (questions.c.rule == self.before.rule) & (questions.c.state == self.before.state)
        return update(questions).where(questions.c.id == id_, unchanged).values(values)


def stored_rule_rows(ledger: Ledger) -> dict[UUID, Any]:
    statement = select(questions).where(IS_RULE).order_by(questions.c.created_at, questions.c.id)
    return {row.id: row for row in ledger.rows(statement)}


def read_rule_row(row: Any) -> RuleRow:
    return RuleRow(read_rule(row), row.state, read_question(row).evidence)


def without_evidence(row: RuleRow) -> RuleRow:
    """Only a line that is the user's own keeps its words. Any other may quote what is gone."""
    rule = replace(row.rule, sessions=0, first_seen=None, last_seen=None, quiet=False, evidence=())
    if not (rule.accepted or rule.author == "user"):
        rule = replace(rule, line="", projects=rule.projects if rule.written else (), cautions=())
    return RuleRow(rule, "retracted" if row.state == "open" else row.state)
