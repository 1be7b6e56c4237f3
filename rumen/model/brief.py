"""What the brief shows."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from uuid import UUID

from rumen.model.rules import Rule
from rumen.model.stored import Row


@dataclass(frozen=True, slots=True)
class Flow:
    """How many insights for sessions in `to_project` cite a memory of `from_project`."""

    from_project: str
    to_project: str
    count: int


@dataclass(frozen=True, slots=True)
class Brief:
    generated_at: datetime
    insights: tuple[Row, ...]  # best first
    questions: tuple[Row, ...]
    warnings: tuple[str, ...] = ()
    more: int = 0  # open insights past the limit
    flows: tuple[Flow, ...] = ()
    project: str | None = None
    since: datetime | None = None
    last_run_at: datetime | None = None
    # `same_linter` and `same_remedy`: by the id of a snag that is shown, the others that its card covers.
    same_linter: Mapping[UUID, tuple[Row, ...]] = field(default_factory=dict)
    working_rules: tuple[Row, ...] = ()  # snags that have not come back since their rule
    same_remedy: Mapping[UUID, tuple[Row, ...]] = field(default_factory=dict)
    proposals: tuple[Rule, ...] = ()  # they are not among the questions
    more_proposals: int = 0
    rules_in_force: tuple[Rule, ...] = ()  # the accepted ones, and own lines that are not followed
    rule_tokens: int = 0  # what the accepted ones cost a session, in the project with the most
    decided_rules: tuple[Rule, ...] = ()  # the accepted and rejected ones of these insights
