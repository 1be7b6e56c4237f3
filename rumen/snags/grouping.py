"""From the failures of many sessions to the causes that they share."""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime

from rumen.model.matches import MIN_SIGHTINGS
from rumen.model.sessions import SessionRef
from rumen.snags.failures import Failure
from rumen.snags.signatures import key_of
from rumen.text.words import terms

# Two lines are one cause if this share of the rarer one's sessions printed both at once.
_TOGETHER = 2 / 3
_FAR_COMMONER = 3
_RETOLD = 0.7
_PRECEDENCE = ("shell", "lint", "error", "test", "output", "unsure")  # of the line that names a cause


@dataclass(frozen=True, slots=True)
class Hit:
    """One session's meeting with a failure."""

    session: SessionRef
    failure: Failure

    @property
    def time(self) -> datetime:
        return self.failure.time or self.session.end


@dataclass(frozen=True, slots=True)
class SharedCause:
    """A snag, once it has enough hits."""

    signatures: tuple[str, ...]  # the first is the one that names it
    hits: tuple[Hit, ...]  # one a session, oldest first

    @property
    def keys(self) -> tuple[str, ...]:
        return tuple(map(key_of, self.signatures))

    @property
    def is_named(self) -> bool:
        """Whether most hits know the error. A line that may come with any failure makes no snag."""
        return 2 * sum(hit.failure.kind == "unsure" for hit in self.hits) <= len(self.hits)


def shared_causes(hits: Iterable[Hit], stored_keys: Collection[str] = ()) -> list[SharedCause]:
    """Group the hits by cause. The result does not depend on their order.

    Which variant of a signature names a cause changes as sessions are added. Verdicts and rules hold the
    key of an earlier one, so a cause also gets each variant that is among the `stored_keys`.
    """
    named = _by_name(sorted(hits, key=_session_order))

    def rank(name: str) -> tuple[bool, int, int, int, str]:
        failure, is_named = named[name][0].failure, SharedCause((), tuple(named[name])).is_named
        return not is_named, -len(named[name]), _PRECEDENCE.index(failure.kind), failure.position, name

    groups: dict[str, list[str]] = defaultdict(list)
    leaders: dict[str, str] = {}  # names, by the signatures of their hits
    for name in sorted(named, key=rank):
        own = named[name]
        leader = _leader(own, leaders) or name
        # A far commoner line is a heading for several errors, and must not hide one that recurs.
        recurs = len(own) >= MIN_SIGHTINGS and own[0].failure.kind != "test"
        is_commoner = len(own) > len(named[leader])  # an unsure line, which ranks last
        if is_commoner or (recurs and len(named[leader]) > _FAR_COMMONER * len(own)):
            leader = name
        groups[leader].append(name)
        if leader == name:
            for hit in own:
                leaders.setdefault(hit.failure.signature, name)
    # A filter may have cut a finding's rule off its message.
    rules = {hit.failure.error: name for name in groups for hit in named[name] if hit.failure.rule}
    for name in [name for name in groups if not named[name][0].failure.rule]:
        if rule := rules.get(named[name][0].failure.error):
            groups[rule] += groups.pop(name)

    taken = set(named)
    causes = []
    for names in groups.values():
        failures = (hit.failure for name in names for hit in named[name] if stored_keys)
        variants = dict.fromkeys(name for one in failures for name in (one.narrow, one.signature, one.loose))
        former = [name for name in variants if name and name not in taken and key_of(name) in stored_keys]
        taken.update(former)
        causes.append(SharedCause((*names, *former), one_a_session(named[name] for name in names)))
    return causes


def _by_name(hits: Sequence[Hit]) -> dict[str, list[Hit]]:
    """What varies between sessions is blurred, and what never does is part of the cause."""
    named: dict[str, list[Hit]] = defaultdict(list)
    for loose, alike in _by(hits, lambda failure: failure.loose or failure.signature).items():
        by_words = _by(alike, lambda failure: failure.signature)
        if len(by_words) >= MIN_SIGHTINGS and _varies(by_words):
            named[loose] += alike
            continue
        for signature, same in by_words.items():
            by_numbers = _by(same, lambda failure: failure.narrow or failure.signature)
            for name, found in ({signature: same} if _varies(by_numbers) else by_numbers).items():
                named[name] += found
    return named


def _by(hits: Iterable[Hit], name_of: Callable[[Failure], str]) -> dict[str, list[Hit]]:
    grouped: dict[str, list[Hit]] = defaultdict(list)
    for hit in hits:
        grouped[name_of(hit.failure)].append(hit)
    return grouped


def _varies(variants: dict[str, list[Hit]]) -> bool:
    rare = [found for found in variants.values() if len(found) < MIN_SIGHTINGS]
    return len(rare) >= MIN_SIGHTINGS or len(rare) == len(variants) > 1


def _leader(hits: Sequence[Hit], leaders: dict[str, str]) -> str | None:
    """The commoner line that nearly always stands beside this one. A linter's rules stay apart."""
    first = hits[0].failure
    # One session shows no habit. But the lines of an output's end are all shown as one error.
    if first.rule or (len(hits) < 2 and first.kind not in ("output", "unsure")):
        return None
    beside = Counter(leaders[name] for hit in hits for name in hit.failure.beside if name in leaders)
    return next((name for name, times in beside.most_common(1) if times >= _TOGETHER * len(hits)), None)


def _session_order(hit: Hit) -> tuple[object, ...]:
    return hit.session.start, hit.session.id


def one_a_session(lines: Iterable[Sequence[Hit]]) -> tuple[Hit, ...]:
    chosen = {hit.session.id: hit for hits in reversed(list(lines)) for hit in hits}
    return tuple(sorted(chosen.values(), key=_session_order))


def typical_hit(hits: Sequence[Hit]) -> Hit:
    """The hit to show: of the commonest signature, the latest with its commonest wording."""
    signatures = Counter(hit.failure.signature for hit in hits)
    errors = Counter(hit.failure.error for hit in hits)

    def merit(hit: Hit) -> tuple[int, ...]:
        failure = hit.failure
        return (
            bool(failure.rule),
            signatures[failure.signature],
            errors[failure.error],
            bool(failure.following),
        )

    return max(reversed(hits), key=merit)


def projects_of(hits: Iterable[Hit]) -> tuple[str, ...]:
    """The one with the most hits first."""
    counts = Counter(filter(None, (hit.session.project for hit in hits)))
    return tuple(sorted(counts, key=lambda project: (-counts[project], project)))


def by_project(hits: Iterable[Hit]) -> dict[str | None, list[Hit]]:
    projects: dict[str | None, list[Hit]] = defaultdict(list)
    for hit in hits:
        projects[hit.session.project].append(hit)
    return projects


def retells(quotes: Iterable[str], error: str) -> bool:
    """Whether one of the quotes holds most of the error's telling words."""
    words = terms(error)
    return len(words) > 1 and any(len(words & terms(quote)) > _RETOLD * len(words) for quote in quotes)
