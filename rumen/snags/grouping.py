"""From the failures of many sessions to the causes that they share, and the remedy that they agree on."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import datetime

from rumen.model import Ending, Remedy, SessionRef
from rumen.snags.failures import Failure
from rumen.snags.paths import relative
from rumen.snags.remedies import Attempt
from rumen.snags.remedy_kinds import is_harmless, is_portable
from rumen.snags.shell import steps_of
from rumen.snags.shortening import without_particulars
from rumen.text.words import terms

# Two lines are one cause if this share of the rarer one's sessions printed both at once.
_TOGETHER = 0.75
# A line is logged on purpose if passing tests printed it in this many sessions for each that failed with it.
_ON_PURPOSE = 1 / 4
_RETOLD = 0.7
_FADING = 0.8  # what a session's trial of a remedy counts, against that of the next session to try it
_PRECEDENCE = ("shell", "lint", "error", "test", "guess")  # of the line that names a shared cause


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


def shared_causes(hits: Iterable[Hit]) -> list[SharedCause]:
    """Group the hits by cause. The result does not depend on their order."""
    by_signature: dict[str, list[Hit]] = defaultdict(list)
    logged: Counter[str] = Counter()
    for hit in sorted(hits, key=lambda hit: (hit.session.start, hit.session.id)):
        if hit.failure.kind == "logged":
            logged[hit.failure.signature] += 1
        else:
            by_signature[hit.failure.signature].append(hit)
    real = {name: found for name, found in by_signature.items() if logged[name] < _ON_PURPOSE * len(found)}

    def rank(name: str) -> tuple[int, int, int, str]:
        failure = real[name][0].failure
        return -len(real[name]), _PRECEDENCE.index(failure.kind), failure.place, name

    groups: dict[str, list[str]] = {}
    for name in sorted(real, key=rank):
        groups.setdefault(_leader(real[name], groups) or name, []).append(name)
    # A filter may have cut a finding's rule off its message.
    rules = {hit.failure.error: name for name in groups for hit in real[name] if hit.failure.rule}
    for name in list(groups):
        if not real[name][0].failure.rule and (rule := rules.get(real[name][0].failure.error)):
            groups[rule] += groups.pop(name)
    return [
        SharedCause(tuple(names), one_a_session(real[name] for name in names)) for names in groups.values()
    ]


def _leader(hits: Sequence[Hit], groups: dict[str, list[str]]) -> str | None:
    """The commoner line that nearly always stands beside this one. A linter's rules stay apart."""
    if hits[0].failure.rule or len(hits) < 2:
        return None
    beside = Counter(name for hit in hits for name in hit.failure.beside if name in groups)
    return next((name for name, times in beside.most_common(1) if times >= _TOGETHER * len(hits)), None)


def one_a_session(lines: Iterable[Sequence[Hit]]) -> tuple[Hit, ...]:
    chosen = {hit.session.id: hit for hits in reversed(list(lines)) for hit in hits}
    return tuple(sorted(chosen.values(), key=lambda hit: (hit.session.start, hit.session.id)))


def typical_hit(hits: Sequence[Hit]) -> Hit:
    """The hit to show: of the commonest signature, the latest with its commonest wording."""
    failures = [hit.failure for hit in hits]
    signatures, errors = Counter(one.signature for one in failures), Counter(one.error for one in failures)

    def merit(failure: Failure) -> tuple[int, ...]:
        return bool(failure.rule), signatures[failure.signature], errors[failure.error]

    return max(reversed(hits), key=lambda hit: merit(hit.failure))


def showing(hits: Sequence[Hit], remedy: Remedy | None) -> Hit:
    """The hit to show: if there is a remedy, one in which it ran as it is shown."""
    example = remedy and remedy.example
    return typical_hit(
        [hit for hit in hits if any(one.command == example for one in hit.failure.attempts)] or hits
    )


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


def worth_telling(failure: Failure, remedy: Remedy | None) -> bool:
    """A line that was only guessed to be the error needs a remedy to prove it."""
    return bool(remedy) or failure.kind != "guess"


def how_it_ended(hits: Sequence[Hit]) -> tuple[Ending, Remedy | None]:
    """What most of the sessions that got past the failure did. They come oldest first."""
    hits = _without_what_stopped_working(hits)
    ended = [hit.failure for hit in hits if hit.failure.ending != "unknown"]
    votes: Counter[str] = Counter()
    for failure in ended:
        # With edits in between, a command may have had no part in it.
        worth = 1 if failure.edited else 2
        votes.update(dict.fromkeys((name for one in failure.attempts for name in one.changes), worth))
    if votes:
        change = max(sorted(votes), key=lambda name: (votes[name], name.startswith("-")))
        backers = [hit for hit in hits if any(change in one.changes for one in hit.failure.attempts)]
        proven = sum(not hit.failure.edited for hit in backers)
        agreed = 2 * len(backers) >= len(ended) and (
            len(backers) > 1 or (len(ended) == 1 and _speaks_alone(ended[0]))
        )
        if agreed and 3 * proven >= len(backers):
            return "remedy", _remedy(change, backers)
    if 3 * len(ended) < len(hits):  # among many sessions, one will seem to get past it by chance
        return "unknown", None
    endings = Counter("edited" if failure.edited else failure.ending for failure in ended)
    for ending in ("edited", "retried"):
        if 2 * endings[ending] > len(ended):
            return ending, None
    return "various", None


def _without_what_stopped_working(hits: Sequence[Hit]) -> list[Hit]:
    """A session whose remedy later failed counts as one that was not seen to get past the failure."""
    forms = {attempt.changes for hit in hits for attempt in hit.failure.attempts}
    failing = {changes for changes in forms if _fails_now(changes, hits)}
    kept = []
    for hit in hits:
        failure = hit.failure
        attempts = tuple(attempt for attempt in failure.attempts if attempt.changes not in failing)
        if attempts != failure.attempts:
            failure = replace(failure, attempts=attempts, ending="remedy" if attempts else "unknown")
        kept.append(Hit(hit.session, failure))
    return kept


def _fails_now(changes: tuple[str, ...], hits: Sequence[Hit]) -> bool:
    """Whether, since it first worked, it failed more than it worked. Recent sessions count most."""
    added = {name for name in changes if name.startswith("+")}
    balance, has_worked = 0.0, False
    for failure in (hit.failure for hit in hits if added):
        if any(added.issubset(attempt.changes) for attempt in failure.attempts):
            balance, has_worked = balance * _FADING + 1, True
        elif has_worked and added.issubset(failure.in_vain):
            balance = balance * _FADING - 1
    return balance < 0


def _speaks_alone(failure: Failure) -> bool:
    """Whether one session is enough to go by. A test may pass by chance."""
    if failure.kind == "test" or not failure.clear or len({one.command for one in failure.attempts}) != 1:
        return False
    # After a look that failed, the next one is often for something else, with another tool.
    before, after = steps_of(failure.command), steps_of(failure.attempts[0].command)
    return not all(
        step.is_read_only and step.program not in {one.program for one in before} for step in after
    )


def _remedy(change: str, backers: Sequence[Hit]) -> Remedy:
    """Shown by its commonest form. One that is harmless, or keeps the failing program, counts double."""
    seen = [
        (_as_told(attempt, hit), attempt.command, hit)
        for hit in reversed(backers)
        for attempt in hit.failure.attempts
        if change in attempt.changes
    ]
    attempts = [attempt for attempt, *_ in seen]
    kinds, forms = Counter(one.changes for one in attempts), Counter(one.command for one in attempts)

    def merit(attempt: Attempt, failure: Failure) -> tuple[int, ...]:
        same_program = attempt.command.split()[0] == failure.command.partition(" ")[0]
        support = kinds[attempt.changes] * (1 + same_program) * (1 + is_harmless(attempt, failure.error))
        return support, -len(attempt.changes), forms[attempt.command], -len(attempt.command)

    best, example, hit = max(seen, key=lambda form: merit(form[0], form[2].failure))
    command, failing = best.command, best.failing
    if best.how == "changed" and len(backers) > 1:
        alike = [attempt for attempt in attempts if attempt.how == "changed"]
        command = without_particulars(best.command, failing, [attempt.command for attempt in alike])
        failing = without_particulars(failing, best.command, [attempt.failing for attempt in alike])
    return Remedy(
        how=best.how,
        command=command,
        without=relative(_left_out(best, hit.failure), hit.session),
        times=len(backers),
        example=example,
        failing=failing,
        projects=projects_of(backers),
        portable=hit.failure.kind not in ("lint", "test") and is_portable(best),
        harmless=is_harmless(best, hit.failure.error),
    )


def _as_told(attempt: Attempt, hit: Hit) -> Attempt:
    """With paths that hold in any checkout of the repository."""
    failing = relative(attempt.failing or hit.failure.command, hit.session)
    return replace(attempt, command=relative(attempt.command, hit.session), failing=failing)


def _left_out(attempt: Attempt, failure: Failure) -> str:
    """Named only where leaving something out is the whole remedy."""
    if any(change.startswith("+") for change in attempt.changes):
        return ""
    if attempt.changes == ("-cd",):
        return failure.command.partition(" && ")[0] if failure.command.startswith("cd ") else "cd"
    return " ".join(change[1:] for change in attempt.changes[:4])
