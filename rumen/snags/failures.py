"""The failures of one session, each with what got the session past it."""

from collections import deque
from collections.abc import Iterable
from dataclasses import dataclass, replace
from datetime import datetime
from functools import lru_cache

from rumen.model import Ending, Message, Turn
from rumen.privacy.own_text import strip_own_text
from rumen.privacy.scrub import scrub
from rumen.snags import remedies
from rumen.snags.causes import Cause, judge
from rumen.snags.credentials import Credentials
from rumen.snags.remedies import Attempt
from rumen.snags.retries import Pending
from rumen.snags.shell import MAX_COMMAND_CHARS, Step, steps_of
from rumen.snags.shortening import show
from rumen.snags.signatures import signature_of
from rumen.text.sentences import clip

FORMAT = 1  # of the cache. Raise it when a transcript would give other failures
MAX_FAILURES = 200  # different ones in a session
_TURNS_BEFORE, _TURNS_AFTER = 1, 5
_MAX_LINE_CHARS = 200
_STEPS_BEFORE, _MAX_IN_VAIN = 3, 30


@dataclass(frozen=True, slots=True)
class Failure:
    """One cause in one session. All of its text is scrubbed."""

    signature: str
    kind: str  # that of its `Cause`; or `logged`, for a line that a passing command printed
    error: str = ""
    command: str = ""
    rule: str = ""
    times: int = 1
    beside: tuple[str, ...] = ()  # the other signatures in the same output
    place: int = 0  # among those
    ending: Ending = "unknown"
    attempts: tuple[Attempt, ...] = ()  # the last one came right before the pass
    edited: bool = False  # files were edited before the pass
    clear: bool = False  # one step had failed, and it passed within a few commands
    turns: tuple[str, ...] = ()  # those around it, a line each
    time: datetime | None = None
    file: str = ""
    line: int = 0
    next_calls: tuple[str, ...] = ()  # the first two after it, each as `passed: …` or `failed: …`
    in_vain: tuple[str, ...] = ()  # the changes, as an attempt names them, with which it failed all the same


class FailureLog:
    """Takes a session's public turns in order, in bounded memory."""

    def __init__(self, earlier: Iterable[Failure] = ()) -> None:
        """`earlier` are the failures of a log that was settled, from which this one goes on."""
        self._failures = {failure.signature: failure for failure in earlier}
        self._pending: dict[str, Pending] = {}
        self._recent: deque[Turn] = deque(maxlen=_TURNS_BEFORE)
        self._wanting_turns: dict[str, int] = {}
        self._file = ""
        self._just_ran: deque[Step] = deque(maxlen=_STEPS_BEFORE)  # since the last edit
        self.credentials = Credentials()

    @property
    def settled(self) -> bool:
        """Whether `failures` holds all that a later log needs to go on from here."""
        return not (self._pending or self._wanting_turns or self.credentials)

    def add(self, turn: Turn) -> list[Cause]:
        """Return the causes of the turn, if it is a command that failed."""
        if turn.file != self._file:  # a subagent's commands are no retries of its parent's
            self._file, self._pending, self._wanting_turns = turn.file, {}, {}
            self._recent.clear()
        if turn.kind == "edit" and not turn.failed:
            self._just_ran.clear()
            for pending in self._pending.values():
                pending.note_edit(turn.text)
        steps = steps_of(turn.text) if turn.kind == "command" else []
        if steps:
            self.credentials.note_command(turn.text)
        turn = _hidden(turn, self.credentials)
        passed, causes = (
            judge(steps, strip_own_text(turn.output), failed=turn.failed) if steps else (True, [])
        )
        if not passed:
            said = " ".join(cause.line for cause in causes if cause.kind not in ("lint", "test"))
            self.credentials.note_failure(steps, said if causes else turn.output[-_MAX_LINE_CHARS:])
        self._add_to_context(turn, passed=passed)
        if steps and (causes or self._pending):  # scrubbing is slow, and most commands are never quoted
            steps = steps_of(scrub(turn.text[: 2 * MAX_COMMAND_CHARS]))
            self._follow_pending(steps, causes, passed=passed)
        for cause in causes:
            self._record(turn, steps, cause, causes, passed=passed)
        self._recent.append(turn)
        self._just_ran.extend(step for step in steps if passed and not step.is_read_only)
        return [] if passed else causes

    def failures(self) -> tuple[Failure, ...]:
        for signature, pending in self._pending.items():
            self._give_up(signature, pending)
        return tuple(_without(self.credentials, failure) for failure in self._failures.values())

    def _follow_pending(self, steps: list[Step], causes: list[Cause], *, passed: bool) -> None:
        signatures = {cause.signature for cause in causes}
        tests_ran = any(cause.kind == "test" for cause in causes)
        for signature, pending in list(self._pending.items()):
            pending.commands_left -= 1
            if signature not in signatures and (
                ended := pending.follow(steps, passed=passed, tests_ran=tests_ran)
            ):
                self._end(signature, *ended, self._pending.pop(signature))
            elif not pending.commands_left:
                self._give_up(signature, self._pending.pop(signature))

    def _give_up(self, signature: str, pending: Pending) -> None:
        if repair := pending.repair():
            self._end(signature, "remedy", [repair], pending)

    def _end(self, signature: str, ending: Ending, attempts: list[Attempt], pending: Pending) -> None:
        failure = self._failures[signature]
        if failure.ending != "remedy":
            self._failures[signature] = replace(
                failure,
                ending=ending,
                attempts=tuple(attempts),
                edited=pending.edited,
                clear=pending.is_clear,
            )

    def _record(
        self, turn: Turn, steps: list[Step], cause: Cause, causes: list[Cause], *, passed: bool
    ) -> None:
        signature, known = cause.signature, self._failures.get(cause.signature)
        if known and (passed or known.kind != "logged"):
            self._failures[signature] = replace(known, times=known.times + (not passed))
        elif len(self._failures) >= MAX_FAILURES:
            return
        elif passed:
            self._failures[signature] = Failure(_safe_signature(cause), "logged")
        else:
            self._failures[signature] = self._describe(turn, steps, cause, causes)
            self._wanting_turns[signature] = _TURNS_AFTER
        if not passed and (pending := Pending(cause, steps)).culprits:
            self._pending[signature] = pending
            self._note_in_vain(signature, steps, pending.culprits[-1])

    def _note_in_vain(self, signature: str, steps: list[Step], failed: Step) -> None:
        failure = self._failures[signature]
        # Only commands that follow a failure are scrubbed as they come.
        before = [step for ran in self._just_ran for step in steps_of(scrub(" ".join(ran.words)))]
        before += [step for step in steps if not step.is_read_only][:-1]
        tried = remedies.tried_in_vain(before, failed)
        in_vain = dict.fromkeys([*failure.in_vain, *tried])
        self._failures[signature] = replace(failure, in_vain=tuple(in_vain)[:_MAX_IN_VAIN])

    def _describe(self, turn: Turn, steps: list[Step], cause: Cause, causes: list[Cause]) -> Failure:
        error = _one_line(cause.line)
        blamed = remedies.culprits(steps, cause)
        folder = [step for step in steps[:1] if step.program == "cd" and cause.signature.startswith("cd:")]
        return Failure(
            _safe_signature(cause),
            cause.kind,
            error,
            show([*folder, *blamed[:3]]),
            scrub(cause.rule),
            beside=tuple(_safe_signature(other) for other in causes if other is not cause),
            place=causes.index(cause),
            turns=(*map(_told, self._recent), _told(turn, passed=False), f"error: {error}"),
            time=turn.time,
            file=turn.file,
            line=turn.line,
        )

    def _add_to_context(self, turn: Turn, *, passed: bool) -> None:
        told = _told(turn, passed=passed) if self._wanting_turns else ""
        for signature, wanted in list(self._wanting_turns.items()):
            failure = self._failures[signature]
            self._failures[signature] = replace(failure, turns=(*failure.turns, told))
            self._wanting_turns[signature] -= 1
            if wanted == 1:
                del self._wanting_turns[signature]


def merged(of_each_file: Iterable[Iterable[Failure]]) -> tuple[Failure, ...]:
    """A session's and its subagents', one for each signature: the first with a remedy, or else the first."""
    kept: dict[str, Failure] = {}
    for failure in (failure for failures in of_each_file for failure in failures):
        if earlier := kept.get(failure.signature):
            both = [one for one in (earlier, failure) if one.kind != "logged"] or [earlier]
            best = max(both, key=lambda one: one.ending == "remedy")
            failure = replace(best, times=sum(one.times for one in both))
        kept[failure.signature] = failure
    return tuple(kept.values())


def without_credentials(failure: Failure) -> Failure:
    """For a stored failure whose transcript is gone. An earlier release may have left one in it."""
    credentials = Credentials()
    credentials.note_failure(steps_of(failure.command), failure.error)
    for attempt in failure.attempts:
        credentials.note_command(attempt.command)
    return _without(credentials, failure)


def _hidden(turn: Turn, credentials: Credentials) -> Turn:
    if not credentials:
        return turn
    if isinstance(turn, Message):
        return replace(turn, text=credentials.hide(turn.text))
    return replace(turn, text=credentials.hide(turn.text), output=credentials.hide(turn.output))


def _without(credentials: Credentials, failure: Failure) -> Failure:
    """A credential may stand in turns from before the command that showed what it is."""
    if not credentials:
        return failure
    hide = credentials.hide
    error = hide(failure.error)
    return replace(
        failure,
        signature=failure.signature if error == failure.error else signature_of(error),
        error=error,
        command=hide(failure.command),
        attempts=tuple(
            Attempt(old.how, hide(old.command), tuple(map(hide, old.changes)), hide(old.failing))
            for old in failure.attempts
        ),
        turns=tuple(map(hide, failure.turns)),
        in_vain=tuple(map(hide, failure.in_vain)),
    )


def _told(turn: Turn, *, passed: bool | None = None) -> str:
    label = {True: "passed", False: "failed", None: "ran"}[passed] if turn.kind == "command" else turn.kind
    return f"{label}: {_one_line(turn.text)}"


@lru_cache(maxsize=16)  # one command may have a dozen causes
def _one_line(text: str) -> str:
    # Scrubbed well past the cut, so that a secret which lies across it is recognised.
    return clip(" ".join(scrub(text[: _MAX_LINE_CHARS + 1_000]).split()), _MAX_LINE_CHARS)


def _safe_signature(cause: Cause) -> str:
    """Blurring would hide a secret from the patterns and leave part of it, so it goes first."""
    safe = scrub(cause.line)
    return cause.signature if safe == cause.line else signature_of(safe)
