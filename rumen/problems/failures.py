"""The failures of one session, each with what got the session past it."""

from collections import deque
from dataclasses import dataclass, replace
from datetime import datetime
from functools import lru_cache

from rumen.model import Ending, Turn
from rumen.problems import remedies
from rumen.problems.causes import Cause, judge
from rumen.problems.remedies import Attempt
from rumen.problems.retries import Pending
from rumen.problems.shell import MAX_COMMAND_CHARS, Step, steps_of
from rumen.problems.shortening import show
from rumen.problems.signatures import signature_of
from rumen.text.own_text import strip_own_text
from rumen.text.privacy import scrub
from rumen.text.sentences import clip

MAX_FAILURES = 200  # different ones in a session
_TURNS_BEFORE, _TURNS_AFTER = 1, 5
_MAX_LINE_CHARS = 200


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


class FailureLog:
    """Takes a session's public turns in order, in bounded memory."""

    def __init__(self) -> None:
        self._failures: dict[str, Failure] = {}
        self._pending: dict[str, Pending] = {}
        self._recent: deque[Turn] = deque(maxlen=_TURNS_BEFORE)
        self._wanting_turns: dict[str, int] = {}
        self._file = ""

    def add(self, turn: Turn) -> list[Cause]:
        """Return the causes of the turn, if it is a command that failed."""
        if turn.file != self._file:  # a subagent's commands are no retries of its parent's
            self._file, self._pending, self._wanting_turns = turn.file, {}, {}
            self._recent.clear()
        if turn.kind == "edit":
            for pending in self._pending.values():
                pending.note_edit(turn.text)
        steps = steps_of(turn.text) if turn.kind == "command" else []
        passed, causes = (
            judge(steps, strip_own_text(turn.output), failed=turn.failed) if steps else (True, [])
        )
        self._add_to_context(turn, passed=passed)
        if steps and (causes or self._pending):  # scrubbing is slow, and most commands are never quoted
            steps = steps_of(scrub(turn.text[: 2 * MAX_COMMAND_CHARS]))
            self._follow_pending(steps, causes, passed=passed)
        for cause in causes:
            self._record(turn, steps, cause, causes, passed=passed)
        self._recent.append(turn)
        return [] if passed else causes

    def failures(self) -> tuple[Failure, ...]:
        for signature, pending in self._pending.items():
            self._give_up(signature, pending)
        return tuple(self._failures.values())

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
