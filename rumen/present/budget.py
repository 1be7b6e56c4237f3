"""Cutting a brief to a size by leaving out whole items."""

from collections.abc import Callable
from dataclasses import fields, replace

from rumen.model import Brief
from rumen.present.outline import Shortened


def shorten(brief: Brief, fits: Callable[[Brief], bool]) -> Brief:
    """As much of the brief as fits. If even a brief with no items is too large, that is returned."""
    if fits(brief) or not (brief.warnings or brief.insights or brief.questions or brief.working_rules):
        return brief
    whole = Shortened(**{field.name: getattr(brief, field.name) for field in fields(brief)})
    kept = replace(
        whole,
        warnings=(),
        insights=(),
        questions=(),
        working_rules=(),
        more=whole.more + len(whole.insights),
        more_questions=whole.more_questions + len(whole.questions),
        more_warnings=whole.more_warnings + len(whole.warnings),
    )
    for warning in brief.warnings:
        longer = replace(kept, warnings=(*kept.warnings, warning), more_warnings=kept.more_warnings - 1)
        kept = longer if fits(longer) else kept
    # One question ranks above the lesser insights, or a small budget would never ask any.
    for insights, questions in (
        (brief.insights[:1], brief.questions[:1]),
        (brief.insights[1:], brief.questions[1:]),
    ):
        for insight in insights:
            longer = replace(kept, insights=(*kept.insights, insight), more=kept.more - 1)
            kept = longer if fits(longer) else kept
        for question in questions:
            longer = replace(
                kept, questions=(*kept.questions, question), more_questions=kept.more_questions - 1
            )
            kept = longer if fits(longer) else kept
    for rule in brief.working_rules:
        longer = replace(kept, working_rules=(*kept.working_rules, rule))
        kept = longer if fits(longer) else kept
    return kept
