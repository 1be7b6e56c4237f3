"""The failures of one session, each with what got the session past it."""

import re
from collections import deque
from collections.abc import Iterable
from dataclasses import dataclass, replace
from datetime import datetime
from functools import lru_cache

from rumen.model.sessions import Message, ToolCall, Turn
from rumen.model.snags import Ending
from rumen.privacy.scrub import REDACTED, scrub
from rumen.snags.causes import Cause, judge
from rumen.snags.changes import Attempt, manner, names_as_a_step
from rumen.snags.credentials import Credentials
from rumen.snags.retries import Call, Pending
from rumen.snags.shell import MAX_COMMAND_CHARS, Step, show, steps_of, tool_step
from rumen.snags.signatures import key_of, signature_of
from rumen.text.sentences import clip

FORMAT = 5  # of the cache. Raise it when a transcript would give other failures
MAX_FAILURES = 200  # different ones in a session, and as many lines and steps that passed
PASSES = "passes"
_TURNS_AFTER, _CALLS_AFTER, _STEPS_BEFORE = 5, 2, 3
_MAX_LINE_CHARS = 200


@dataclass(frozen=True, slots=True)
class Failure:
    """One cause in one session. All of its text is scrubbed.

    A session also has one of the kind `PASSES`, with no text. It tells what is routine there.
    """

    signature: str
    kind: str  # that of its `Cause`
    error: str = ""
    command: str = ""
    rule: str = ""
    times: int = 1
    beside: tuple[str, ...] = ()  # the other signatures in the same output
    place: int = 0  # among those
    ending: Ending = "unknown"
    attempts: tuple[Attempt, ...] = ()  # the last one came right before the pass
    edited: bool = False  # files were edited before the pass
    clear: bool = False  # it passed within a few calls
    turns: tuple[str, ...] = ()  # those around it, a line each
    time: datetime | None = None
    file: str = ""
    line: int = 0
    next_calls: tuple[str, ...] = ()  # the first two after it, each as `passed: …` or `failed: …`
    in_vain: tuple[str, ...] = ()  # the keys of the changes with which it failed all the same
    exact: str = ""  # these three as in its `Cause`
    loose: str = ""
    detail: str = ""
    routine: tuple[str, ...] = ()  # of `PASSES`: the keys of lines that came with a pass, and of steps


class FailureLog:
    """Takes a session's public turns in order, in bounded memory."""

    def __init__(self, earlier: Iterable[Failure] = ()) -> None:
        """`earlier` are the failures of a log that was settled, from which this one goes on."""
        self._failures = {failure.signature: failure for failure in earlier}
        self._routine = set(self._failures.pop("", Failure("", PASSES)).routine)
        self._pending: dict[str, Pending] = {}
        self._recent: Turn | None = None
        self._wanting_turns: dict[str, int] = {}
        self._just_ran: deque[list[str]] = deque(maxlen=_STEPS_BEFORE)  # since the last edit or prompt
        self.credentials = Credentials()

    @property
    def settled(self) -> bool:
        """Whether `failures` holds all that a later log needs to go on from here."""
        return not (self._pending or self._wanting_turns or self.credentials)

    def add(self, turn: Turn) -> list[Cause]:
        """Return the causes of the turn, if it is a call that failed."""
        if (
            self._recent and turn.file != self._recent.file
        ):  # a subagent's calls are no retries of its parent's
            self._pending, self._wanting_turns, self._recent = {}, {}, None
        if isinstance(turn, Message):
            self._add_to_context(turn, turn.kind)
            if turn.kind == "user":  # a log that goes on from this prompt would not know them either
                self._just_ran.clear()
        elif turn.kind == "command" or (turn.kind == "tool" and (turn.failed or self._awaits(turn.tool))):
            return self._add_call(turn)
        elif turn.kind == "edit" and turn.failed:
            # An edit fails by the agent's own slip, unless a guard refused it.
            return self._add_call(turn) if _is_a_refusal(turn.output) else []
        elif turn.kind == "edit":
            self._just_ran.clear()
            for pending in self._pending.values():
                pending.note_edit(turn.text)
            self._add_to_context(turn, "edit")
        return []

    def failures(self) -> tuple[Failure, ...]:
        passes = [Failure("", PASSES, routine=tuple(sorted(self._routine)))] if self._routine else []
        return (*(_without(self.credentials, failure) for failure in self._failures.values()), *passes)

    def _awaits(self, tool: str) -> bool:
        return any(pending.call.tool == tool for pending in self._pending.values())

    def _add_call(self, turn: ToolCall) -> list[Cause]:
        if turn.kind == "command":
            self.credentials.note_command(turn.text)
        if self.credentials:
            turn = replace(
                turn, text=self.credentials.hide(turn.text), output=self.credentials.hide(turn.output)
            )
        if not (steps := _steps_of(turn, turn.text)):
            return []
        passed, causes = judge(steps, turn.output, failed=turn.failed, cut=turn.cut)
        if passed:
            routine = [cause for cause in causes if cause.kind in ("error", "routine")]
            self._note_routine(key_of(cause.signature) for cause in routine)
            causes = [cause for cause in causes if cause not in routine]
        else:
            said = " ".join(cause.line for cause in causes if cause.kind not in ("lint", "test"))
            self.credentials.note_failure(steps, said)
        before = self._recent
        self._add_to_context(turn, "passed" if passed else "failed")
        # Scrubbing is slow, and most calls are never quoted.
        may_retry = any(pending.may_be_retried_by(steps) for pending in self._pending.values())
        if (causes or may_retry) and _hold_a_secret(steps):
            steps = _steps_of(turn, scrub(turn.text[: 2 * MAX_COMMAND_CHARS]))
        # A shell's options are the agent's own words. Another tool's may be anything, so only switches count.
        kept = r"[a-z_]{1,30}|\d+" if turn.kind == "command" else "true|false"
        options = {
            name: value for name, value in turn.options if re.fullmatch(kept, value) and name != "description"
        }
        call = Call("" if turn.kind == "command" else turn.tool, steps, options, turn.folder, passed, causes)
        self._follow(call, may_retry=may_retry)
        for cause in causes:
            self._record(turn, before, call, cause)
        for step in steps if passed and turn.kind == "command" else ():
            if names := [key_of(name) for name in names_as_a_step(step)]:
                self._just_ran.append(names)
                self._note_routine(names)
        return [] if passed else [cause for cause in causes if cause.kind not in ("guess", "unnamed")]

    def _note_routine(self, keys: Iterable[str]) -> None:
        if len(self._routine) < MAX_FAILURES:
            self._routine.update(keys)

    def _follow(self, call: Call, *, may_retry: bool) -> None:
        signatures = {cause.signature for cause in call.causes}
        for signature, pending in list(self._pending.items()):
            known = pending.attempts
            pending.calls_left -= 1
            if may_retry and signature not in signatures and pending.calls_left >= 0:
                pending.follow(call)
            failure = self._failures[signature]
            # The first remedy of a session stands.
            if pending.ending != "unknown" and (failure.ending != "remedy" or failure.attempts == known):
                self._failures[signature] = replace(
                    failure,
                    ending=pending.ending,
                    attempts=pending.attempts,
                    edited=pending.edited,
                    clear=pending.is_clear,
                )
            if pending.calls_left <= 0:
                del self._pending[signature]

    def _record(self, turn: ToolCall, before: Turn | None, call: Call, cause: Cause) -> None:
        signature, known = cause.signature, self._failures.get(cause.signature)
        is_unsure = cause.kind == "unsure"
        if not known and len(self._failures) >= MAX_FAILURES // (1 + is_unsure):
            return
        pending = Pending(cause, call, turn.output)
        if known and (is_unsure or known.kind != "unsure"):
            failure = replace(known, times=known.times + 1)
        else:
            failure = _described(turn, call, cause, pending.culprits)
            if not is_unsure:
                earlier = [f"{_label(before)}: {_one_line(before.text)}"] if before else []
                turns = (*earlier, f"failed: {_one_line(turn.text)}", f"error: {failure.error}")
                failure = replace(failure, turns=turns)
                self._wanting_turns[signature] = _TURNS_AFTER
        if pending.culprits and cause.kind not in ("unsure", "unnamed"):
            self._pending[signature] = pending
            in_vain = dict.fromkeys([*failure.in_vain, *self._in_force(call, pending.culprits[-1])])
            failure = replace(failure, in_vain=tuple(in_vain)[-MAX_FAILURES:])
        self._failures[signature] = failure

    def _in_force(self, call: Call, failed: Step) -> list[str]:
        """The keys of the changes that did not prevent a failure: the steps before it, and its manner."""
        earlier = [step for step in call.steps if not step.is_read_only][:-1]
        changes = [name for step in earlier for name in names_as_a_step(step)]
        changes += (f"+{word}" for word in manner(failed))
        changes += (f"+{name}:" for name, value in call.options.items() if value == "true")
        return [*(key for keys in self._just_ran for key in keys), *map(key_of, changes)]

    def _add_to_context(self, turn: Turn, label: str) -> None:
        self._recent = turn
        for signature, wanted in list(self._wanting_turns.items()):
            failure, told = self._failures[signature], f"{label}: {_one_line(turn.text)}"
            calls = (*failure.next_calls, told) if isinstance(turn, ToolCall) else failure.next_calls
            self._failures[signature] = replace(
                failure, turns=(*failure.turns, told), next_calls=calls[:_CALLS_AFTER]
            )
            self._wanting_turns[signature] -= 1
            if wanted == 1:
                del self._wanting_turns[signature]


def _steps_of(call: ToolCall, text: str) -> list[Step]:
    return steps_of(text) if call.kind == "command" else [tool_step(call.tool or call.kind, text)]


def _hold_a_secret(steps: list[Step]) -> bool:
    """Quicker to tell than for the command, whose here-documents they lack."""
    text = " ".join(word for step in steps for word in (*step.words, step.operator))
    return scrub(text) != text


def _is_a_refusal(output: str) -> bool:
    first_line = output[:_MAX_LINE_CHARS].partition("\n")[0].lower()
    return any(word in first_line for word in ("hook", "blocked", "denied", "not permitted"))


def _label(turn: Turn) -> str:
    return "ran" if turn.kind in ("command", "tool") else turn.kind


def _described(turn: ToolCall, call: Call, cause: Cause, blamed: list[Step]) -> Failure:
    folder = [step for step in call.steps[:1] if step.program == "cd" and cause.signature.startswith("cd:")]
    signature = _safe_signature(cause)
    return Failure(
        signature,
        cause.kind,
        _one_line(cause.line),
        show([*folder, *blamed[:3]]),
        scrub(cause.rule) if cause.rule else "",
        beside=tuple(_safe_signature(other) for other in call.causes if other is not cause),
        place=call.causes.index(cause),
        time=turn.time,
        file=turn.file,
        line=turn.line,
        detail=cause.detail and _one_line(cause.detail),
        exact=cause.exact if signature == cause.signature else "",
        loose=cause.loose if signature == cause.signature else "",
    )


def merged(of_each_file: Iterable[Iterable[Failure]]) -> tuple[Failure, ...]:
    """A session's and its subagents', one for each signature: the first with a remedy, or else the first."""
    kept: dict[str, Failure] = {}
    for failure in (failure for failures in of_each_file for failure in failures):
        if earlier := kept.get(failure.signature):
            both = [candidate for candidate in (earlier, failure) if candidate.kind != "unsure"] or [earlier]
            best = max(both, key=lambda candidate: candidate.ending == "remedy")
            routine = tuple(sorted({*earlier.routine, *failure.routine}))
            failure = replace(best, times=earlier.times + failure.times, routine=routine)
        kept[failure.signature] = failure
    return tuple(kept.values())


def without_credentials(failure: Failure) -> Failure:
    """For a stored failure whose transcript is gone. It may have been stored with a credential."""
    credentials = Credentials()
    credentials.note_failure(steps_of(failure.command), failure.error)
    for attempt in failure.attempts:
        credentials.note_command(attempt.command)
    return _without(credentials, failure)


def _without(credentials: Credentials, failure: Failure) -> Failure:
    """A credential may stand in turns from before the command that showed what it is."""
    if not credentials:
        return failure
    hide = credentials.hide
    error = hide(failure.error)
    if error != failure.error:
        failure = replace(failure, error=error, signature=signature_of(error), exact="", loose="")
    return replace(
        failure,
        detail=hide(failure.detail),
        command=hide(failure.command),
        attempts=tuple(
            Attempt(old.how, hide(old.command), tuple(map(hide, old.changes)), hide(old.failing))
            for old in failure.attempts
        ),
        turns=tuple(map(hide, failure.turns)),
        next_calls=tuple(map(hide, failure.next_calls)),
    )


@lru_cache(maxsize=16)  # one command may have a dozen causes
def _one_line(text: str) -> str:
    # Scrubbed well past the cut, so that a secret which lies across it is recognised.
    return clip(" ".join(scrub(text[: _MAX_LINE_CHARS + 1_000]).split()), _MAX_LINE_CHARS)


def _safe_signature(cause: Cause) -> str:
    """Blurring would hide a secret from the patterns and leave part of it, so it goes first."""
    safe = _one_line(cause.line)
    if REDACTED in safe or (cause.kind in ("guess", "unnamed") and scrub(cause.signature) != cause.signature):
        return signature_of(safe)
    return cause.signature if len(cause.line) <= _MAX_LINE_CHARS else scrub(cause.signature)
