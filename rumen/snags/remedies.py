"""The change that the sessions with one failure agree on."""

import re
import statistics
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace

from rumen.model.matches import MIN_SIGHTINGS
from rumen.model.snags import Ending, Remedy
from rumen.snags.changes import FOLDER, QUOTES, TEXT_FOLLOWS, UPKEEP, Attempt, purpose
from rumen.snags.failures import Failure
from rumen.snags.grouping import Hit, projects_of, typical_hit
from rumen.snags.harmless import is_harmless, is_portable
from rumen.snags.paths import relative
from rumen.snags.public_words import PUBLIC_WORDS
from rumen.snags.shell import is_path, steps_of
from rumen.snags.signatures import key_of

_FADING = 0.8  # what a session's word on a change counts, against that of the next session to have one
_WORD = re.compile(r"""(?:"[^"]*"|(?<!\w)'[^']*'|\S)+""")
_NUMBER = re.compile(r"\b[A-Za-z]*\d\w*(?:[.:-]\w*\d\w*)*")  # or a name with one in it


def how_it_ended(hits: Sequence[Hit]) -> tuple[Ending, Remedy | None]:
    """What most of the sessions that got past the failure did. They come oldest first."""
    failures = [hit.failure for hit in hits]
    success = {change: _net_success(change, failures) for failure in failures for change in _votes(failure)}
    # A session whose remedy has since stopped working counts as one that was not seen to get past it.
    ended = [
        failure
        for failure in failures
        if failure.ending != "unknown" and max(map(success.__getitem__, _votes(failure)), default=1) > 0
    ]
    for change in _candidates(success, ended):
        backers = [hit for hit in hits if change in _votes(hit.failure)]
        if _is_agreed(change, ended) and (remedy := _remedy(change, backers)):
            # One session is enough only where nothing speaks against it. A test may pass by chance.
            alone = backers[0].failure
            if len(backers) > 1 or (
                len(ended) == 1 and len(hits) <= MIN_SIGHTINGS and _speaks_alone(alone, remedy)
            ):
                return "remedy", remedy
    if 3 * len(ended) < len(hits):  # among many sessions, one will seem to get past it by chance
        return "unknown", None
    endings = Counter("edited" if failure.edited else failure.ending for failure in ended)
    for ending in ("edited", "retried"):
        if 2 * endings[ending] > len(ended):
            return ending, None
    return "various", None


def showing(hits: Sequence[Hit], remedy: Remedy | None) -> Hit:
    """The hit to show: if there is a remedy, one in which it ran as it is shown."""
    example = remedy and remedy.example
    return typical_hit(
        [hit for hit in hits if any(a.command == example for a in hit.failure.attempts)] or hits
    )


def worth_telling(failure: Failure, remedy: Remedy | None) -> bool:
    """A line that was only guessed to be the error needs a remedy to prove it."""
    return bool(remedy) or failure.kind not in ("guess", "unnamed")


def in_common(text: str, others: Sequence[str], keep: Sequence[str] = ()) -> str:
    """The text with `…` for what most of the others lack, though the words in `keep` stay.

    Where some are kept, the text is a command to run, and an unusual option goes without a trace.
    """
    theirs = [set(re.split(r"[\s/'\"`]+", other)) | set(_NUMBER.findall(other)) for other in others]

    def is_usual(part: str) -> bool:
        return part in keep or 2 * sum(part in parts for parts in theirs) > len(theirs)

    def common(part: str) -> str:
        if not part or is_usual(part):
            return part
        blurred = _NUMBER.sub(lambda number: number[0] if is_usual(number[0]) else "…", part)
        is_shared = 2 * sum(blurred in _NUMBER.sub("…", other) for other in others) > len(others)
        return blurred if blurred != part and is_shared else "…"

    words = []
    for word in _WORD.findall(text):
        told = word if word in keep else re.sub(r"[^\s/'\"`]+", lambda part: common(part[0]), word)
        ending = re.search(r"\w(\.[a-z]{1,5})\W?$", word)
        if re.search(r"\w", told) or told == word:
            words.append(told)
        elif ending and 2 * sum(ending[1] in other for other in others) >= len(others):
            words.append(f"FILE{ending[1]}")
        elif not word.startswith("-") or not keep:
            words.append("…")
    return re.sub(r"(…|FILE\.\w+)(?:[ /]\1)+", r"\1", " ".join(words))


def _votes(failure: Failure) -> set[str]:
    """The changes that it tried. A stored hit may call a change of folder `-cd`."""
    return {FOLDER if name == "-cd" else name for attempt in failure.attempts for name in attempt.changes}


def _net_success(change: str, failures: Sequence[Failure]) -> float:
    """How much more it worked than failed, since it first worked. Recent sessions count most."""
    balance, has_worked = 0.0, False
    for failure in failures:
        if change in _votes(failure):
            balance, has_worked = balance * _FADING + 1, True
        elif has_worked and key_of(change) in failure.in_vain:
            balance = balance * _FADING - 1
    return balance


def _candidates(success: dict[str, float], ended: Sequence[Failure]) -> list[str]:
    """The likeliest first. With edits in between, a call may have had no part in it."""
    weights: dict[str, float] = dict.fromkeys(success, 0.0)
    for age, failure in enumerate(reversed(ended)):
        for change in _votes(failure):
            weights[change] += _FADING ** (age / 2) * (1 if failure.edited else 2)
    working = [change for change in sorted(success) if success[change] > 0]
    return sorted(
        working, key=lambda change: (-weights[change], change not in (QUOTES, FOLDER), change[0] != "-")
    )[:3]


def _is_agreed(change: str, ended: Sequence[Failure]) -> bool:
    """By half of all sessions that got past it, or by the last three."""
    backing = [failure for failure in ended if change in _votes(failure)]
    lately = len(ended) > 3 and all(change in _votes(failure) for failure in ended[-3:])
    proven = sum(not failure.edited for failure in backing)
    # The same word, quoted, proves itself.
    return (2 * len(backing) >= len(ended) or lately or change == QUOTES) and 3 * proven >= len(backing) > 0


def _speaks_alone(failure: Failure, remedy: Remedy) -> bool:
    forms = {attempt.command for attempt in failure.attempts}
    return failure.kind not in ("test", "guess") and (remedy.harmless or (failure.clear and len(forms) == 1))


def _remedy(change: str, backers: Sequence[Hit]) -> Remedy | None:
    """Shown by its commonest form. One that is harmless counts double."""
    seen = [
        (_as_told(attempt, hit), attempt.command, hit)
        for hit in reversed(backers)
        for attempt in hit.failure.attempts
        if change in attempt.changes or (change, attempt.changes) == (FOLDER, ("-cd",))
    ]
    attempts = [attempt for attempt, *_ in seen]
    kinds = Counter(attempt.changes for attempt in attempts)
    forms: dict[str, float] = defaultdict(float)
    for age, attempt in enumerate(attempts):
        forms[attempt.command.partition(" && ")[0]] += _FADING**age

    def merit(attempt: Attempt, failure: Failure) -> tuple[float, ...]:
        support = kinds[attempt.changes] * (1 + is_harmless(attempt, failure.error))
        is_plainest = attempt.command.startswith("cd ") if change == FOLDER else is_portable(attempt)
        support *= 1 + (is_plainest and (change == FOLDER or change in UPKEEP))
        return (
            support,
            -len(attempt.changes),
            not attempt.command.endswith("…"),  # what was cut off may be the point
            forms[attempt.command.partition(" && ")[0]],
            -len(attempt.command),
        )

    if not seen:
        return None
    best, example, hit = max(seen, key=lambda form: merit(form[0], form[2].failure))
    harmless = is_harmless(best, hit.failure.error)
    alike = [attempt for attempt in attempts if attempt.how == best.how]
    failed = [attempt.failing for attempt in alike]
    if change == FOLDER:  # one that dropped its `cd` says nothing of the folder
        alike = [attempt for attempt in alike if attempt.command.startswith("cd ")] or alike
    if best.how == "changed" and change != FOLDER and not change.endswith(":"):
        failing = in_common(best.failing, failed, _essentials(best.failing, best.command))
    else:
        failing = in_common(statistics.mode(failed), failed)
    command = best.command
    if not (harmless and best.how == "ran"):  # an ordinary step is whole as it is
        command = in_common(
            command, [attempt.command for attempt in alike], _essentials(command, best.failing)
        )
    return Remedy(
        how=best.how,
        command=command,
        without=relative(_left_out(best, hit.failure), hit.session),
        times=len(backers),
        example=example,
        failing=failing,
        projects=projects_of(backers),
        portable=hit.failure.kind not in ("lint", "test") and is_portable(best),
        harmless=harmless,
        change=change,
    )


def _essentials(command: str, counterpart: str) -> list[str]:
    """The words that name its job, or that set it apart and are no name, file, number or message."""
    kept, shared = [], _WORD.findall(counterpart)
    for step in steps_of(command):
        kept += [step.words[0], "run", "&&", "|", step.program]
        kept += (word for word in step.job[1:2] if word in PUBLIC_WORDS or purpose(step))
        for before, word, bare in zip(["", *step.words], step.words, step.bare, strict=False):
            is_particular = (
                step.program == "cd"
                or is_path(word)
                or (word in step.job[1:] and word not in PUBLIC_WORDS)
                or re.search(r"\d", word)
                or TEXT_FOLLOWS.fullmatch(before)
            )
            if word not in shared and (bare in shared or not is_particular):
                kept.append(word)
    return kept


def _as_told(attempt: Attempt, hit: Hit) -> Attempt:
    """With paths that hold in any checkout of the repository."""
    failing = relative(attempt.failing or hit.failure.command, hit.session)
    return replace(attempt, command=relative(attempt.command, hit.session), failing=failing)


def _left_out(attempt: Attempt, failure: Failure) -> str:
    """Named only where leaving something out is the whole remedy."""
    if failure.signature.startswith("cd:") and not attempt.command.startswith("cd "):
        return failure.command.partition(" && ")[0] if failure.command.startswith("cd ") else "cd"
    had_a_file, has_a_file = (any(map(is_path, text.split())) for text in (attempt.failing, attempt.command))
    if has_a_file > had_a_file or any(change.startswith("+") for change in attempt.changes):
        return ""
    return " ".join(change[1:] for change in attempt.changes[:4])
