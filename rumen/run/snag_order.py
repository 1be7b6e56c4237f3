"""Which snags the brief shows, and in what order."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from uuid import UUID

from rumen.model import Snag, StoredInsight
from rumen.problems.shell import steps_of
from rumen.problems.snags import retells
from rumen.problems.tally import cost, has_stopped
from rumen.text.words import is_specific, split_words

# A rule that works is reported until it has had both.
_TRIAL, _TRIAL_SESSIONS = timedelta(days=30), 30


@dataclass(frozen=True)
class SnagOrder:
    leading: list[StoredInsight] = field(default_factory=list)  # the costliest first
    same_linter: dict[UUID, tuple[StoredInsight, ...]] = field(default_factory=dict)  # by the leading one
    working_rules: list[StoredInsight] = field(default_factory=list)


def order_snags(stored: Sequence[tuple[StoredInsight, bool]], now: datetime) -> SnagOrder:
    """Takes each snag with whether it waits to be seen. One that is back despite its rule always does."""
    order = SnagOrder()
    linters: dict[tuple[object, ...], UUID] = {}
    snags = [(insight, insight.snag, waiting) for insight, waiting in stored if insight.snag]
    for insight, snag, waiting in sorted(snags, key=lambda one: (*_rank(one[1], now), one[0].id)):
        effect, stopped = snag.rule_effect, has_stopped(snag, now)
        if effect and (stopped or not effect.hit_since):
            if now - effect.accepted_at < _TRIAL or effect.sessions_since < _TRIAL_SESSIONS:
                order.working_rules.append(insight)
        elif (waiting or effect) and not stopped:
            commands = _linter(insight, snag) if snag.lint_rule else []
            leader = next((linters[one] for one in commands if one in linters and not effect), insight.id)
            linters |= {one: leader for one in commands if one not in linters}
            if leader == insight.id:
                order.leading.append(insight)
            else:
                order.same_linter[leader] = (*order.same_linter.get(leader, ()), insight)
    return order


def adds_nothing_to(insight: StoredInsight, snag: Snag | None) -> bool:
    """Whether an insight from prose is about the snag's error, and knows no fix that the snag lacks."""
    if not snag:
        return False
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
