"""Counting the sessions in which a rule's error or instruction came up, before the rule and since.

A session counts if it has one of the rule's keys: the same failure, or a message that a model cited.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import datetime
from functools import cached_property

from rumen.ledger.database import Ledger
from rumen.ledger.reconcile import reconcile
from rumen.ledger.stored_rows import RULES, Row, Rows
from rumen.model.evidence import Evidence
from rumen.model.findings import Finding
from rumen.model.rules import Rule, RuleEffect
from rumen.rules.backtest import breaches, with_backtests
from rumen.rules.history import MAX_QUOTES, History, Item, Sighting, sessions_of
from rumen.rules.line_checks import advised_commands, pattern_of
from rumen.rules.unread import unread_for
from rumen.sources.protocol import SessionRecord


def count_effects(
    ledger: Ledger,
    records: Callable[[], Sequence[SessionRecord]],
    reported: Mapping[str, Rule] | None = None,
) -> None:
    """Bring the counts of accepted rules, and of the user's own lines that a model reported, up to date.

    `records` is called only if there is such a rule. `reported` holds, by their rows' keys, the rules for
    which a model has just cited further evidence, or read further sessions.
    """
    counter = _Counter(records)

    def find(rows: Rows) -> Iterator[Finding]:
        rules = {row.key: row.rule for row in rows if row.rule and row.rule.state in ("accepted", "own")}
        for key, noted in (reported or {}).items():
            key = next((stored for stored, rule in rules.items() if rule.id == noted.id), key)
            if key in rules or noted.state == "own":
                rule = rules.get(key, noted)
                keys = tuple(dict.fromkeys([*rule.keys, *noted.keys]))
                check = rule.check or noted.check  # a model never changes one that the user has seen
                rules[key] = replace(rule, keys=keys, read=noted.read or rule.read, check=check)
        if not rules:
            return
        tried = with_backtests(list(rules.values()), records())
        by_check = breaches(tried, records())
        for key, rule in zip(rules, tried, strict=True):
            yield counter.finding(key, rule, rows.get(key), by_check.get(rule.id))

    reconcile(ledger, RULES, find)


class _Counter:
    def __init__(self, records: Callable[[], Sequence[SessionRecord]]) -> None:
        self._records = records

    def finding(self, key: str, rule: Rule, row: Row | None, by_check: tuple[int, int] | None) -> Finding:
        stored = row.finding if row else Finding(key, "make_rule")
        items = {item.id: item for name in rule.keys for item in self._by_key.get(name, ())}
        sightings = [
            seen for item in items.values() for seen in item.sightings if rule.holds_in(seen.project)
        ]
        effect = self._effect(rule, sightings)
        if effect and by_check and effect is not rule.effect:  # else its sessions are not on this machine
            effect = replace(effect, applied_since=by_check[0], broken_since=by_check[1])
        rule = replace(rule, effect=effect)
        if rule.author == "rumen":  # its quotes follow its snag
            return replace(stored, rule=rule)
        # A rule for every project is not shown the words of one that it has never named.
        return _with_later_quotes(stored, rule, [seen for seen in sightings if seen.project in rule.projects])

    def _effect(self, rule: Rule, sightings: Sequence[Sighting]) -> RuleEffect | None:
        starts: dict[str, datetime] = {}
        for record in self._records():
            could_show_it = record.failures is not None or rule.kind == "reminder"
            if could_show_it and rule.holds_in(record.ref.project):
                starts[record.family] = max(record.ref.start, starts.get(record.family, record.ref.start))
        if not (starts and rule.decided_at):  # its sessions are on another machine, or have all expired
            return rule.effect
        since = {family for family, start in starts.items() if start > rule.decided_at}
        again = [seen for seen in sightings if rule.was_in_force(seen.session)]
        unread = {record.family for record in unread_for(rule, self._records())}
        unread -= {seen.family for seen in again}
        earlier = sessions_of(seen for seen in sightings if seen.family not in since)
        if not rule.effect:  # its evidence may have outlasted some transcripts
            earlier = max(earlier, rule.sessions - sessions_of(again))
        elif rule.effect.sessions_before > len(starts) - len(since):  # some of them have expired
            earlier = max(earlier, rule.effect.hit_before)
        before = max(len(starts) - len(since), earlier, rule.effect.sessions_before if rule.effect else 0)
        last = max((seen.session.start for seen in again), default=rule.decided_at)
        return RuleEffect(
            rule.decided_at,
            hit_before=earlier,
            sessions_before=before,
            hit_since=sessions_of(again),
            sessions_since=max(len(since - unread), sessions_of(again)),
            sessions_clear=sum(start > last for family, start in starts.items() if family not in unread),
            sessions_unread=len(unread),
            failed_as_advised=sessions_of(seen for seen in again if self._ran_its_commands(rule, seen)),
        )

    def _ran_its_commands(self, rule: Rule, seen: Sighting) -> bool:
        """Whether each command that the line advises had been run by the time of the failure."""
        if not (seen.failure and (commands := list(advised_commands(rule.line)))):
            return False
        record = next(record for record in self._records() if record.ref.id == seen.session.id)
        ran = [action.text for action in record.actions[: seen.failure.place + 1] if action.kind == "command"]
        return all(any(map(pattern_of(command).search, ran)) for command in commands)

    @cached_property
    def _by_key(self) -> dict[str, list[Item]]:
        items = defaultdict(list)
        for item in History(self._records()).items:
            for key in {*item.keys, *item.wider_keys}:
                items[key].append(item)
        return items


def _with_later_quotes(stored: Finding, rule: Rule, sightings: Sequence[Sighting]) -> Finding:
    """So that the user can see for themselves what was counted."""
    quotes: dict[object, Evidence] = {item.memory_id: item for item in stored.evidence}
    later = [seen for seen in sightings if rule.was_in_force(seen.session)]
    # A line of the user's own has no quotes from before, and a row without any is not stored.
    if rule.state == "own" and not (later or quotes):
        later = list(sightings)
    for seen in sorted(later, key=lambda seen: seen.time)[-MAX_QUOTES // 2 :]:
        if seen.session.id not in quotes:
            quotes[seen.session.id] = seen.evidence(rule.line)
    evidence = tuple(sorted(quotes.values(), key=lambda item: item.date)[-MAX_QUOTES:])
    if evidence != stored.evidence:
        first_seen = rule.first_seen or evidence[0].date
        rule = replace(rule, first_seen=first_seen, last_seen=evidence[-1].date)
    return replace(stored, evidence=evidence, rule=rule)
