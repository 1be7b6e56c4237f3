"""Whether rules work: in how many sessions a rule's error or instruction came up, before it and since.

A session counts if it has one of the rule's keys: the same cause of failure, or a message that a model cited.
Between two readings by a model, a message in close wording counts too, and is told apart as a guess.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import datetime
from functools import cached_property
from pathlib import Path

from rumen.instruction_files import CODE_SPAN
from rumen.ledger.database import Ledger
from rumen.ledger.finding import RULES, Finding, Row, Rows
from rumen.ledger.reconcile import reconcile
from rumen.model.evidence import Evidence
from rumen.model.matches import MIN_SIGHTINGS
from rumen.model.rules import Rule, RuleEffect
from rumen.rules.history import MAX_QUOTES, History, Item, Sighting, sessions_of
from rumen.rules.own_lines import OwnLine, lines_in
from rumen.snags.signatures import key_of
from rumen.sources.protocol import SessionRecord
from rumen.text.words import terms

_CITED_SHARE = 3 / 4  # of the messages with a rule's watchwords, or those words mean something else too
_RETOLD_SHARE, _MIN_RETOLD_WORDS = 2 / 3, 3  # of a line's telling words, in one sentence
_MIN_TO_WATCH = 2  # sessions since an own line was written, where no model has read them


def watchwords(line: str, cited: Collection[Item], history: History) -> tuple[str, ...]:
    """Hashes of the words that most cited messages use for this wish, if others hardly ever do."""
    said = [item for item in cited if item.kind == "said"]
    about = terms(line)
    in_messages = Counter(word for item in said for word in frozenset().union(*item.sentences) & about)
    closest = (
        max(item.sentences, key=lambda words: sum(in_messages[word] for word in words)) for item in said
    )
    counts = Counter(word for words in closest if words & about for word in words)
    usual = {word for word, number in counts.items() if 2 * number > len(said)}
    holders = [item.id for item in history.said if any(usual <= words for words in item.sentences)]
    is_telling = len({item.id for item in said}.intersection(holders)) >= _CITED_SHARE * len(holders)
    return tuple(sorted(map(key_of, usual))) if holders and is_telling else ()


def count_effects(
    ledger: Ledger,
    own_lines: Sequence[OwnLine],
    records: Callable[[], Sequence[SessionRecord]],
    unheeded: Mapping[str, Rule] | None = None,
) -> None:
    """Bring every accepted rule's counts up to date, and watch the user's own lines that keep coming up.

    The sessions' `records` are asked for only where there is a rule or such a line.
    `unheeded` are rules, by their rows' keys, for which a model has just cited further evidence.
    """
    proof = _Proof(records)

    def find(rows: Rows) -> Iterator[Finding]:
        rules = {row.key: row.rule for row in rows if row.rule and row.rule.state in ("accepted", "own")}
        for key, noted in (unheeded or {}).items():
            key = next((stored for stored, rule in rules.items() if rule.id == noted.id), key)
            if key in rules or noted.state == "own":
                rule = rules.get(key, noted)
                keys = tuple(dict.fromkeys([*rule.keys, *noted.keys]))
                rules[key] = replace(rule, keys=keys, watchwords=rule.watchwords or noted.watchwords)
        known = {row.rule.line for row in rows if row.rule and row.rule.state not in ("own", "replaced")}
        for own in own_lines:
            if own.key not in rules and own.text not in known and (watched := proof.worth_watching(own)):
                rules[own.key] = watched
        return (proof.finding(key, rule, rows.get(key)) for key, rule in rules.items())

    reconcile(ledger, RULES, find)


class _Proof:
    def __init__(self, records: Callable[[], Sequence[SessionRecord]]) -> None:
        self._records = records

    def finding(self, key: str, rule: Rule, row: Row | None) -> Finding:
        if rule.state == "own" and _has_left_its_file(rule):
            return Finding(key, "make_rule", rule=replace(rule, state="replaced", keys=(), effect=None))
        stored = row.finding if row else Finding(key, "make_rule")
        sure, guessed = self._sightings(rule)
        rule = replace(rule, effect=self._effect(rule, sure, guessed))
        if rule.author == "rumen":  # its quotes follow its snag
            return replace(stored, rule=rule)
        # A rule for every project is not shown the words of one that it has never named.
        quotable = [seen for seen in (*sure, *guessed) if seen.project in rule.projects]
        return _with_later_quotes(stored, rule, quotable)

    def worth_watching(self, own: OwnLine) -> Rule | None:
        """A line of the user's own that they have retyped, or whose command has had to mend a failure."""
        commands = {span[0].strip("` ") for span in re.finditer(CODE_SPAN, own.text)}
        mended = [item for command in commands for item in self._by_remedy.get(command, ())]
        items = [*mended, *self._retelling(own.text)]
        sightings = [seen for item in items for seen in item.sightings if seen.project == own.project]
        if sessions_of(sightings) < _MIN_TO_WATCH:
            return None
        rule = replace(own.as_rule("snag" if mended else "reminder"), keys=_keys_of(mended))
        assert rule.decided_at
        return rule if sessions_of(_since(sightings, rule.decided_at)) >= _MIN_TO_WATCH else None

    def _sightings(self, rule: Rule) -> tuple[list[Sighting], list[Sighting]]:
        """Those that are sure, and those that only close wording shows."""
        sure = {item.id: item for key in rule.keys for item in self._by_key.get(key, ())}
        close = [*self._retelling(rule.line), *self._with_watchwords(rule)] if rule.kind == "reminder" else []
        guessed = {item.id: item for item in close if item.id not in sure}

        def in_its_projects(items: Iterable[Item]) -> list[Sighting]:
            return [seen for item in items for seen in item.sightings if _holds_in(rule, seen.project)]

        return in_its_projects(sure.values()), in_its_projects(guessed.values())

    def _effect(self, rule: Rule, sure: Sequence[Sighting], guessed: Sequence[Sighting]) -> RuleEffect | None:
        """An agent reads its rules when a session begins, so that is what `since` means."""
        starts: dict[str, datetime] = {}
        for record in self._records():
            could_show_it = record.failures is not None or rule.kind == "reminder"
            if could_show_it and _holds_in(rule, record.ref.project):
                starts[record.family] = max(record.ref.start, starts.get(record.family, record.ref.start))
        if not (starts and rule.decided_at):  # its sessions are on another machine, or have all expired
            return rule.effect
        since = {family for family, start in starts.items() if start > rule.decided_at}
        again = _since([*sure, *guessed], rule.decided_at)
        earlier = sessions_of(seen for seen in (*sure, *guessed) if seen.family not in since)
        before = earlier, max(len(starts) - len(since), earlier)
        if rule.effect and rule.effect.sessions_before > before[1]:  # some of them have expired
            before = rule.effect.hit_before, rule.effect.sessions_before
        last = max((seen.session.start for seen in again), default=rule.decided_at)
        return RuleEffect(
            rule.decided_at,
            *before,
            hit_since=sessions_of(again),
            sessions_since=max(len(since), sessions_of(again)),
            by_wording=sessions_of(again) - sessions_of(_since(sure, rule.decided_at)),
            sessions_clear=sum(start > last for start in starts.values()),
        )

    def _retelling(self, line: str) -> list[Item]:
        words = terms(line)
        needed = max(_RETOLD_SHARE * len(words), min(_MIN_RETOLD_WORDS, max(len(words), 2)))
        return self._with_enough(map(key_of, words), needed)

    def _with_watchwords(self, rule: Rule) -> list[Item]:
        return self._with_enough(rule.watchwords, len(rule.watchwords))

    def _with_enough(self, hashed_words: Iterable[str], needed: float) -> list[Item]:
        shared = Counter(place for word in hashed_words for place in self._sentences_with.get(word, ()))
        return [self._history.said[item] for (item, _), number in shared.items() if number >= needed]

    @cached_property
    def _history(self) -> History:
        return History(self._records())

    @cached_property
    def _by_key(self) -> dict[str, list[Item]]:
        items = defaultdict(list)
        for item in self._history.items:
            for key in {*item.keys, item.wider_key}:
                items[key].append(item)
        return items

    @cached_property
    def _by_remedy(self) -> dict[str, list[Item]]:
        items = defaultdict(list)
        for item in self._history.failed:
            if item.sessions >= MIN_SIGHTINGS and (remedy := item.remedy):
                items[remedy].append(item)
        return items

    @cached_property
    def _sentences_with(self) -> dict[str, list[tuple[int, int]]]:
        """For each hashed word, the places of the messages and of their sentences that hold it."""
        places = defaultdict(list)
        for place, item in enumerate(self._history.said):
            for number, words in enumerate(item.sentences):
                for word in words:
                    places[word].append((place, number))
        return {key_of(word): found for word, found in places.items()}


def _with_later_quotes(stored: Finding, rule: Rule, sightings: Sequence[Sighting]) -> Finding:
    """So that the user can see for themselves what was counted."""
    assert rule.decided_at
    quotes: dict[object, Evidence] = {item.memory_id: item for item in stored.evidence}
    later = sorted(_since(sightings, rule.decided_at), key=lambda seen: seen.time)[-MAX_QUOTES // 2 :]
    for seen in later:
        if seen.session.id not in quotes:
            quotes[seen.session.id] = seen.evidence(rule.line)
    evidence = tuple(sorted(quotes.values(), key=lambda item: item.date)[-MAX_QUOTES:])
    if evidence != stored.evidence:
        sessions = max(rule.sessions + len(quotes) - len(stored.evidence), len(evidence))
        first_seen = rule.first_seen or evidence[0].date
        rule = replace(rule, sessions=sessions, first_seen=first_seen, last_seen=evidence[-1].date)
    return replace(stored, evidence=evidence, rule=rule)


def _since(sightings: Iterable[Sighting], moment: datetime) -> list[Sighting]:
    return [seen for seen in sightings if seen.session.start > moment]


def _holds_in(rule: Rule, project: str | None) -> bool:
    return rule.everywhere or project in rule.projects


def _keys_of(items: Iterable[Item]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(key for item in items for key in item.keys))


def _has_left_its_file(rule: Rule) -> bool:
    """A file whose folder is not here either may be another machine's."""
    file = Path(rule.file)
    return file.parent.is_dir() and rule.line not in lines_in(file)
