"""Gathering the lines for CLAUDE.md or AGENTS.md from the ledger."""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime
from uuid import UUID

from rumen.ledger.database import Ledger
from rumen.ledger.stored_insights import list_insights
from rumen.ledger.stored_questions import list_questions
from rumen.model import StoredInsight, StoredQuestion
from rumen.problems.tally import cost, has_stopped
from rumen.synthesize.snag_wording import fix_as_rule, is_no, is_yes, offered_line, rule_line


@dataclass(frozen=True)
class Rule:
    line: str
    insight_id: UUID | None
    projects: tuple[str, ...]
    accepted: bool


def gather_rules(ledger: Ledger, projects: Collection[str] = (), *, current: bool = False) -> list[Rule]:
    """The rules that the user accepted, and then one for each snag with a remedy, the costliest first.

    `projects` are the names of one project. `current` leaves out the snags that stopped with no rule.
    """
    now = ledger.now()
    offers = list_questions(ledger, states=["answered"])
    said = {offer.insight_id: offer for offer in reversed(offers) if offer.kind == "make_rule"}
    recurring = list_insights(ledger, kind="recurring", states=["open", "useful"], projects=projects)
    recurring.sort(key=lambda insight: (-cost(insight.snag, now) if insight.snag else 0, insight.id))
    found = (_rule(one, said.get(one.id), projects, now if current else None) for one in recurring)
    # One change of a command may spare several errors.
    changes: dict[UUID | None, object] = {one.id: change for one in recurring if (change := _change(one))}
    distinct: dict[object, Rule] = {}
    for rule in sorted(filter(None, found), key=lambda rule: not rule.accepted):
        distinct.setdefault(rule.line if rule.accepted else changes.get(rule.insight_id, rule.line), rule)
    declined = {offered_line(offer.question) for offer in said.values() if is_no(offer.answer)}
    return [rule for rule in distinct.values() if rule.accepted or rule.line not in declined]


def _change(insight: StoredInsight) -> tuple[str, tuple[str, ...]] | None:
    remedy = insight.snag.remedy if insight.snag else None
    return (remedy.command, remedy.projects) if remedy and remedy.how == "changed" else None


def _rule(
    insight: StoredInsight, offer: StoredQuestion | None, projects: Collection[str], now: datetime | None
) -> Rule | None:
    snag, accepted = insight.snag, bool(offer and is_yes(offer.answer))
    if not snag:
        line = fix_as_rule(offer.evidence) if offer and accepted else ""
        return Rule(line, insight.id, insight.projects, accepted) if line else None
    remedy = snag.remedy
    applies_to = remedy.projects if remedy and not remedy.portable else insight.projects
    if projects and set(projects).isdisjoint(applies_to):
        return None
    if offer and accepted and (line := offered_line(offer.question)):
        return Rule(line, insight.id, applies_to, accepted)
    if not remedy or remedy.risky or (offer and is_no(offer.answer)) or (now and has_stopped(snag, now)):
        return None
    return Rule(rule_line(snag), insight.id, applies_to, accepted)
