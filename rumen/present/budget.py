"""Cutting a brief to a size by leaving out whole items."""

from collections.abc import Callable
from dataclasses import fields, replace
from itertools import filterfalse

from rumen.model.brief import Brief
from rumen.present.needs import is_not_working
from rumen.present.outline import Shortened


def shorten(brief: Brief, fits: Callable[[Brief], bool]) -> Brief:
    """As much of the brief as fits. If even a brief with no items is too large, that is returned."""
    items = (brief.warnings, brief.proposals, brief.insights, brief.questions, brief.rules_in_force)
    if fits(brief) or not any(items):
        return brief
    whole = Shortened(**{field.name: getattr(brief, field.name) for field in fields(brief)})
    kept = replace(
        whole,
        warnings=(),
        proposals=(),
        insights=(),
        questions=(),
        rules_in_force=(),
        more=whole.more + len(whole.insights),
        more_proposals=whole.more_proposals + len(whole.proposals),
        more_questions=whole.more_questions + len(whole.questions),
        more_warnings=whole.more_warnings + len(whole.warnings),
    )
    for warning in brief.warnings:
        longer = replace(kept, warnings=(*kept.warnings, warning), more_warnings=kept.more_warnings - 1)
        kept = longer if fits(longer) else kept
    for rule in brief.proposals:  # a proposal and its insight are one card
        own = tuple(insight for insight in brief.insights if insight.id == rule.insight_id)
        longer = replace(kept, proposals=(*kept.proposals, rule), more_proposals=kept.more_proposals - 1)
        longer = replace(longer, insights=(*kept.insights, *own), more=kept.more - len(own))
        kept = longer if fits(longer) else kept
    for rule in filter(is_not_working, brief.rules_in_force):
        longer = replace(kept, rules_in_force=(*kept.rules_in_force, rule))
        kept = longer if fits(longer) else kept
    proposed = {rule.insight_id for rule in brief.proposals}
    others = [insight for insight in brief.insights if insight.id not in proposed]
    # One question ranks above the lesser insights, or a small budget would never ask any.
    for insights, questions in (
        (others[:1], brief.questions[:1]),
        (others[1:], brief.questions[1:]),
    ):
        for insight in insights:
            longer = replace(kept, insights=(*kept.insights, insight), more=kept.more - 1)
            kept = longer if fits(longer) else kept
        for question in questions:
            longer = replace(
                kept, questions=(*kept.questions, question), more_questions=kept.more_questions - 1
            )
            kept = longer if fits(longer) else kept
    for rule in filterfalse(is_not_working, brief.rules_in_force):
        longer = replace(kept, rules_in_force=(*kept.rules_in_force, rule))
        kept = longer if fits(longer) else kept
    return kept
