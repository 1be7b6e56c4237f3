"""What an insight asks of its reader. That decides its place in the brief, and whether it gets a card."""

from enum import IntEnum

from rumen.model.rules import Rule
from rumen.model.stored import Row
from rumen.prose.insights import fix_of, leading


class Need(IntEnum):
    """The most pressing first."""

    BETTER_RULE = 1  # its snag is back despite an accepted rule
    DECISION = 2  # a rule is proposed for it
    FIX = 3  # something is known to work
    NOTHING = 4


_CLEAR_SESSIONS = 10


def is_not_working(rule: Rule) -> bool:
    """What it is for has come up again, and not long ago."""
    return bool(rule.effect and rule.effect.hit_since and rule.effect.sessions_clear < _CLEAR_SESSIONS)


def need_of(insight: Row, rule: Rule | None) -> Need:
    """`rule` is the insight's own, if it has one."""
    snag = insight.snag
    if rule and rule.state == "proposed":
        return Need.DECISION
    if rule and rule.state == "rejected":
        return Need.NOTHING
    if rule and is_not_working(rule):
        return Need.BETTER_RULE
    if rule or (snag and snag.rule_effect):
        return Need.NOTHING
    if snag:
        return Need.FIX if snag.remedy else Need.NOTHING
    if not (insight.kind and insight.evidence):
        return Need.NOTHING
    if insight.kind == "recurring":
        return Need.FIX if fix_of(insight.evidence) else Need.NOTHING
    best = leading(insight.kind, insight.evidence)
    return Need.FIX if best.is_fix or best.remedy else Need.NOTHING


def offers_nothing(question: Row) -> bool:
    """Whether it asks for a rule, with no fix to put in one."""
    if question.kind != "make_rule" or not question.evidence:
        return False
    return not fix_of(question.evidence)
