"""The brief as a value: one list of items, the most pressing first, and what was cut from it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from datetime import datetime
from enum import IntEnum

from rumen.ledger.stored_rows import Row
from rumen.model.rules import Rule


class Section(IntEnum):
    """What an item asks of its reader, in the order of the page."""

    WARNING = 0
    PROPOSAL = 1
    FAILING = 2  # a rule whose error or instruction has come up again
    FIX = 3
    QUESTION = 4
    RULE = 5  # an accepted rule that needs no attention
    RECORD = 6  # an insight that offers nothing to do


@dataclass(frozen=True)
class Item:
    """A warning, a question, or one cause with its insight, its rule or both."""

    section: Section
    insight: Row | None = None
    rule: Rule | None = None
    question: Row | None = None
    warning: str = ""
    same_linter: tuple[Row, ...] = ()  # the snags that were folded into `insight`
    same_remedy: tuple[Row, ...] = ()

    @property
    def counts_as(self) -> list[str]:
        """The nouns under which it is limited and counted."""
        nouns = [] if self.section in (Section.FIX, Section.RECORD) else [_NOUNS[self.section]]
        return [*nouns, "insight"] if self.insight else nouns


_NOUNS = {
    Section.WARNING: "warning",
    Section.PROPOSAL: "proposal",
    Section.FAILING: "rule",
    Section.QUESTION: "question",
    Section.RULE: "rule",
}


@dataclass(frozen=True)
class Flow:
    """How many insights for sessions in `to_project` cite a memory of `from_project`."""

    from_project: str
    to_project: str
    count: int


@dataclass(frozen=True)
class Brief:
    generated_at: datetime
    items: tuple[Item, ...] = ()
    left_out: tuple[Item, ...] = ()
    is_shortened: bool = False  # items were left out for a size, and not only for the limit
    project: str | None = None
    since: datetime | None = None
    last_run_at: datetime | None = None
    flows: tuple[Flow, ...] = ()
    rules_in_force: tuple[Rule, ...] = ()  # the accepted ones, and own lines that came up again
    rule_tokens: int = 0  # what the accepted ones cost a session, in the project with the most
    working_rules: tuple[Row, ...] = ()  # snags that have not come back since their rule
    elsewhere: Mapping[str, int] = field(default_factory=dict)  # what waits in the other projects

    def section(self, section: Section) -> list[Item]:
        return [item for item in self.items if item.section is section]

    @property
    def insights(self) -> tuple[Row, ...]:
        return tuple(item.insight for section in Section for item in self.section(section) if item.insight)

    @property
    def proposals(self) -> tuple[Rule, ...]:
        return tuple(item.rule for item in self.section(Section.PROPOSAL) if item.rule)

    @property
    def questions(self) -> tuple[Row, ...]:
        return tuple(item.question for item in self.items if item.question)

    @property
    def warnings(self) -> tuple[str, ...]:
        return tuple(item.warning for item in self.items if item.warning)

    def more(self, noun: str) -> int:
        return sum(noun in item.counts_as for item in self.left_out)


def shorten(brief: Brief, fits: Callable[[Brief], bool]) -> Brief:
    """As many whole items as fit. If even a brief with no items is too large, that is returned."""
    if fits(brief) or not brief.items:
        return brief
    kept = replace(brief, items=(), left_out=(*brief.items, *brief.left_out), is_shortened=True)
    for item in brief.items:
        rest = tuple(other for other in kept.left_out if other is not item)
        if fits(longer := replace(kept, items=(*kept.items, item), left_out=rest)):
            kept = longer
    return kept
