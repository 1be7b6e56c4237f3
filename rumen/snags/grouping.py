"""From the failures of many sessions to the causes that they share."""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from uuid import UUID

from rumen.model.matches import MIN_SIGHTINGS
from rumen.model.sessions import SessionRef
from rumen.snags.changes import FOLDER, UPKEEP, Attempt, words_of
from rumen.snags.failures import PASSES, Failure
from rumen.snags.signatures import key_of
from rumen.text.words import terms

# Two lines are one cause if this share of the rarer one's sessions printed both at once.
_TOGETHER = 2 / 3
# A line is logged on purpose if passes printed it in this many sessions for each that failed with it.
_ON_PURPOSE = 1 / 4
_FAR_COMMONER = 3
_RETOLD = 0.7
_PRECEDENCE = ("shell", "lint", "error", "test", "guess", "unnamed")  # of the line that names a cause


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


def shared_causes(
    hits: Iterable[Hit], stored_keys: Collection[str] = (), stored_hits: Iterable[Hit] = ()
) -> list[SharedCause]:
    """Group the hits by cause. The result does not depend on their order.

    Verdicts and rules name a failure by the keys of its signatures at that time. So a cause also gets each
    former signature that is among the `stored_keys`, or that one of the `stored_hits` had for the same call.
    """
    ordered = sorted(hits, key=lambda hit: (hit.session.start, hit.session.id))
    routine = _Routine(ordered)
    named = _by_name([hit for hit in ordered if hit.failure.kind != PASSES])
    real = {
        name: kept for name, found in named.items() if (kept := _real(found, routine)) and not _trails(kept)
    }

    def rank(name: str) -> tuple[int, int, int, str]:
        failure = real[name][0].failure
        return -len(real[name]), _PRECEDENCE.index(failure.kind), failure.place, name

    groups: dict[str, list[str]] = {}
    leaders: dict[str, str] = {}  # by the signature of a line that is printed beside others
    for name in sorted(real, key=rank):
        leader = _leader(real[name], leaders) or name
        # A far commoner line is a heading for several errors, and must not hide one that recurs.
        recurs = len(real[name]) >= MIN_SIGHTINGS and real[name][0].failure.kind != "test"
        if recurs and len(real[leader]) > _FAR_COMMONER * len(real[name]):
            leader = name
        groups.setdefault(leader, []).append(name)
        if leader == name:
            leaders.setdefault(real[name][0].failure.signature, name)
    # A filter may have cut a finding's rule off its message.
    rules = {hit.failure.error: name for name in groups for hit in real[name] if hit.failure.rule}
    for name in list(groups):
        if not real[name][0].failure.rule and (rule := rules.get(real[name][0].failure.error)):
            groups[rule] += groups.pop(name)

    # Errors that one change mends have one cause, such as a fresh checkout or a sandbox.
    by_mend: dict[object, str] = {}
    for name in list(groups):
        if (mend := _mend(real[name])) and by_mend.setdefault(mend, name) != name:
            groups[by_mend[mend]] += groups.pop(name)

    former = _former_signatures(ordered, stored_hits)
    taken = set(real)
    causes = []
    for names in groups.values():
        failures = [(hit.session.id, hit.failure) for name in names for hit in real[name]]
        others = [former.get((id_, failure.signature), "") for id_, failure in failures]
        others += (
            signature
            for _, failure in failures
            for signature in (failure.exact, failure.signature, failure.loose)
            if signature and stored_keys and key_of(signature) in stored_keys
        )
        aliases = [signature for signature in dict.fromkeys(others) if signature and signature not in taken]
        taken.update(aliases)
        shared = routine.without_chores(one_a_session(real[name] for name in names))
        causes.append(SharedCause((*names, *aliases), shared))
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
            by_numbers = _by(same, lambda failure: failure.exact or failure.signature)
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


class _Routine:
    """What sessions print and run when nothing is wrong."""

    def __init__(self, hits: Iterable[Hit]) -> None:
        self._sessions: dict[str, set[UUID]] = defaultdict(set)  # by the key of a line or a step
        self._of_project: dict[str | None, set[UUID]] = defaultdict(set)
        for hit in hits:
            self._of_project[hit.session.project].add(hit.session.id)
            for key in hit.failure.routine:
                self._sessions[key].add(hit.session.id)

    def sessions_with(self, name: str) -> set[UUID]:
        return self._sessions.get(key_of(name), set())

    def without_chores(self, hits: Sequence[Hit]) -> tuple[Hit, ...]:
        """A step that is run just as often without the failure is no remedy."""
        met = {hit.session.id for hit in hits}
        votes = Counter(attempt.changes for hit in hits for attempt in hit.failure.attempts)

        def is_a_chore(attempt: Attempt, hit: Hit) -> bool:
            failure = hit.failure
            if attempt.how != "ran" or words_of(attempt.changes[0]) <= words_of(failure.error):
                return False
            spared = self._of_project[hit.session.project] - met
            routine = len(self.sessions_with(attempt.changes[0]) & spared)
            # Whoever installs or formats in time is spared the failure. A test may pass by chance.
            prevents = failure.kind != "test" and attempt.changes[0] in UPKEEP
            return routine >= max(votes[attempt.changes], len(spared) / 4) and not prevents

        kept = []
        for hit in hits:
            failure = hit.failure
            attempts = tuple(attempt for attempt in failure.attempts if not is_a_chore(attempt, hit))
            if attempts != failure.attempts:
                failure = replace(failure, attempts=attempts, ending="remedy" if attempts else "retried")
            kept.append(Hit(hit.session, failure))
        return tuple(kept)


def _real(hits: Sequence[Hit], routine: _Routine) -> list[Hit]:
    """Behind a pipe, a line counts if it comes with failures elsewhere, and not with passes."""
    doubted = ("guess", "unsure")
    sure = [hit.failure.kind for hit in hits if hit.failure.kind not in doubted]
    # A line that is nearly always behind a pipe may be one that every run prints.
    if sure and 4 * len(sure) >= sum(hit.failure.kind == "unsure" for hit in hits):
        hits = [
            Hit(hit.session, replace(hit.failure, kind=sure[0])) if hit.failure.kind in doubted else hit
            for hit in hits
        ]
    found = [hit for hit in hits if hit.failure.kind != "unsure"]
    on_purpose = found and len(routine.sessions_with(found[0].failure.signature)) >= _ON_PURPOSE * len(found)
    return [] if on_purpose else found


def _mend(hits: Sequence[Hit]) -> object:
    """The one change that got half of these sessions past the error, with no edit. Else None."""
    mends: Counter[object] = Counter()
    for hit in hits:
        failure = hit.failure
        if failure.kind in ("shell", "error") and failure.attempts and not failure.edited:
            last = failure.attempts[-1]
            if FOLDER not in last.changes:  # each wrong folder calls for its own advice
                mends[hit.session.project, last.command if last.how == "ran" else last.changes] += 1
    return next((mend for mend, times in mends.most_common(1) if 2 * times >= len(hits)), None)


def _trails(hits: Sequence[Hit]) -> bool:
    """Whether the line comes after all sorts of other errors, as a runner's last word does."""
    later = [hit.failure for hit in hits if hit.failure.place and hit.failure.kind == "error"]
    firsts = Counter(failure.beside[0] for failure in later if failure.beside)
    is_varied = len(firsts) >= MIN_SIGHTINGS and 2 * max(firsts.values()) <= len(later)
    return is_varied and len(later) >= _TOGETHER * len(hits)


def _former_signatures(hits: Sequence[Hit], stored: Iterable[Hit]) -> dict[tuple[UUID, str], str]:
    """By session and present signature, where another line of the same call once named the failure."""
    present = {(hit.session.id, hit.failure.signature) for hit in hits}
    calls = {(hit.session.id, hit.failure.line): hit.failure for hit in hits if not hit.failure.place}
    errors = {(hit.session.id, hit.failure.error): hit.failure for hit in hits}
    former = {}
    for hit in stored:
        id_, old = hit.session.id, hit.failure
        now = errors.get((id_, old.error)) or calls.get((id_, old.line))
        if now and (id_, old.signature) not in present:
            former[id_, now.signature] = old.signature
    return former


def _leader(hits: Sequence[Hit], leaders: dict[str, str]) -> str | None:
    """The commoner line that nearly always stands beside this one. A linter's rules stay apart."""
    if hits[0].failure.rule or len(hits) < 2:
        return None
    beside = Counter(leaders[name] for hit in hits for name in hit.failure.beside if name in leaders)
    return next((name for name, times in beside.most_common(1) if times >= _TOGETHER * len(hits)), None)


def one_a_session(lines: Iterable[Sequence[Hit]]) -> tuple[Hit, ...]:
    chosen = {hit.session.id: hit for hits in reversed(list(lines)) for hit in hits}
    return tuple(sorted(chosen.values(), key=lambda hit: (hit.session.start, hit.session.id)))


def typical_hit(hits: Sequence[Hit]) -> Hit:
    """The hit to show: of the commonest signature, the latest with its commonest wording."""
    failures = [hit.failure for hit in hits]
    signatures, errors = (
        Counter(failure.signature for failure in failures),
        Counter(failure.error for failure in failures),
    )

    def merit(failure: Failure) -> tuple[int, ...]:
        return bool(failure.rule), signatures[failure.signature], errors[failure.error]

    return max(reversed(hits), key=lambda hit: merit(hit.failure))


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
