"""Rules' checks on the user's own sessions: tried on the past, and counted since a rule was accepted."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from datetime import datetime
from uuid import UUID

from rumen.checks.replay import has_actions, outcomes
from rumen.model.rules import Backtest, Rule, RuleKind, Stop
from rumen.rules.history import message_key
from rumen.sources.protocol import SessionRecord

_MIN_BORNE_OUT = 2
# Of a check's stops. A user does not ask for a thing each time that it is missing, but an error always shows.
_SHARE_BORNE_OUT = {"reminder": (1, 5), "snag": (2, 3)}


def with_backtests(rules: Sequence[Rule], records: Sequence[SessionRecord]) -> list[Rule]:
    """Each check that has not been tried yet is tried now, on the sessions of its rule's projects."""
    untried = [rule for rule in rules if rule.check and not (rule.backtest and rule.backtest.sessions)]
    if not untried:
        return list(rules)
    records = sorted(filter(has_actions, records), key=lambda record: record.ref.start)
    tried = {}
    for rule, applied in zip(untried, outcomes([rule.check or {} for rule in untried], records), strict=True):
        stops = tuple(
            _stop(outcome.record, outcome.first_breach, rule.kind, set(rule.keys))
            for outcome in applied
            if outcome.first_breach is not None and rule.holds_in(outcome.record.ref.project)
        )
        borne_out, (part, whole) = sum(stop.borne_out for stop in stops), _SHARE_BORNE_OUT[rule.kind]
        recommended = borne_out >= _MIN_BORNE_OUT and borne_out * whole >= len(stops) * part
        sessions = sum(rule.holds_in(record.ref.project) for record in records)
        tried[rule.id] = Backtest(sessions, stops, recommended)
    return [replace(rule, backtest=tried.get(rule.id, rule.backtest)) for rule in rules]


def breaches(rules: Sequence[Rule], records: Sequence[SessionRecord]) -> dict[UUID, tuple[int, int]]:
    """For each decided rule with a check: the sessions since in which it applied, and those that broke it."""
    checked = [rule for rule in rules if rule.check]
    later = [record for record in records if any(rule.was_in_force(record.ref) for rule in checked)]
    counts = {}
    for rule, found in zip(checked, outcomes([rule.check or {} for rule in checked], later), strict=True):
        applied = [outcome for outcome in found if rule.was_in_force(outcome.record.ref)]
        broken = {outcome.record.family for outcome in applied if outcome.first_breach is not None}
        counts[rule.id] = len({outcome.record.family for outcome in applied}), len(broken)
    return counts


def asked_after(record: SessionRecord, moment: datetime, keys: Collection[str]) -> str | None:
    """The first cited message that the user typed in the session after that moment."""
    later = (message.text for message in record.said if message.time and message.time >= moment)
    return next((text for text in later if message_key(text) in keys), None)


def _stop(record: SessionRecord, place: int, kind: RuleKind, keys: Collection[str]) -> Stop:
    action = record.actions[place]
    at = action.time or record.ref.end
    if kind == "reminder":
        borne_out = asked_after(record, at, keys) is not None
    else:  # a pipe may have hidden the exit code
        borne_out = bool(action.failed) or any(failure.place == place for failure in record.failures or ())
    return Stop(record.ref.id, at, borne_out, place)
