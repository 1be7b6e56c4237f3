"""Which snags the brief shows, and in what order."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from uuid import UUID

from rumen.model import Snag, StoredInsight
from rumen.snags.grouping import retells
from rumen.snags.shell import steps_of
from rumen.snags.tally import cost, has_stopped
from rumen.text.words import is_specific, split_words

# A rule that works is reported until it has had both.
_TRIAL, _TRIAL_SESSIONS = timedelta(days=30), 30


@dataclass(frozen=True)
class SnagOrder:
    leading: list[StoredInsight] = field(default_factory=list)  # the costliest first
    same_linter: dict[UUID, tuple[StoredInsight, ...]] = field(default_factory=dict)  # by the leading one
    same_remedy: dict[UUID, tuple[StoredInsight, ...]] = field(default_factory=dict)
    working_rules: list[StoredInsight] = field(default_factory=list)


def order_snags(
    stored: Sequence[tuple[StoredInsight, bool]], with_rules: Collection[UUID], now: datetime
) -> SnagOrder:
    """Takes each snag with whether it waits to be seen. One that is back despite its rule always does.

    Snags with one remedy, or from one linter, fold into the one that has a rule, or else into the costliest.
    """
    order = SnagOrder()
    leaders: dict[object, UUID] = {}
    snags = [(insight, insight.snag, waiting) for insight, waiting in stored if insight.snag]
    snags.sort(key=lambda entry: (entry[0].id not in with_rules, *_rank(entry[1], now), entry[0].id))
    for insight, snag, waiting in snags:
        effect, stopped = snag.rule_effect, has_stopped(snag, now)
        if effect and (stopped or not effect.hit_since):
            if now - effect.accepted_at < _TRIAL or effect.sessions_since < _TRIAL_SESSIONS:
                order.working_rules.append(insight)
        elif (waiting or effect) and not stopped:
            linters = _linter(insight, snag) if snag.lint_rule else []
            remedies = _remedy(insight, snag)
            may_fold = not effect and insight.id not in with_rules
            by_linter = next((leaders[key] for key in linters if key in leaders and may_fold), None)
            by_remedy = next((leaders[key] for key in remedies if key in leaders and may_fold), None)
            if by_linter:
                order.same_linter[by_linter] = (*order.same_linter.get(by_linter, ()), insight)
            elif by_remedy:
                order.same_remedy[by_remedy] = (*order.same_remedy.get(by_remedy, ()), insight)
            else:
                order.leading.append(insight)
            for key in (*linters, *remedies):
                leaders.setdefault(key, by_linter or by_remedy or insight.id)
    return order


def _remedy(insight: StoredInsight, snag: Snag) -> list[tuple[object, ...]]:
    return [(project, snag.remedy.command) for project in insight.projects] if snag.remedy else []


def adds_nothing_to(insight: StoredInsight, snag: Snag | None) -> bool:
    """Whether an insight is about the snag's error or remedy, and knows no fix that the snag lacks."""
    if not snag:
        return False
    if snag.remedy and any(item.remedy == snag.remedy.command for item in insight.evidence):
        return True
    prose = [item for item in insight.evidence if item.command is None]
    names = set(filter(is_specific, split_words(snag.error)))
    by_name = 2 * sum(not names.isdisjoint(item.shared_words) for item in prose) >= max(len(prose), 1)
    if not (by_name or retells((item.quote for item in prose), snag.error)):
        return False
    return bool(snag.remedy) or not any(item.is_fix for item in insight.evidence)


def _rank(snag: Snag, now: datetime) -> tuple[float, float]:
    return -cost(snag, now), -snag.last_hit.timestamp()


def _linter(insight: StoredInsight, snag: Snag) -> list[tuple[object, ...]]:
    """A linter is known by how it writes a finding, and by any program that runs it in a project."""
    error, rule = snag.error, snag.lint_rule
    style = (
        error.startswith(rule),
        error.startswith("error: "),
        error.rstrip(")]").endswith(rule.split()[-1]),
    )
    steps = ((item.project, step) for item in insight.evidence for step in steps_of(item.command or ""))
    return [(project, step.program, style) for project, step in steps]
