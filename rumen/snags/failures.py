"""The failures of one transcript, each with its place among the actions and what came next."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from itertools import islice
from typing import Literal

from rumen.model.sessions import Action, Message, ToolCall
from rumen.model.snags import Ending
from rumen.privacy.scrub import REDACTED, scrub
from rumen.snags.causes import Cause, causes_of_call
from rumen.snags.credentials import Credentials
from rumen.snags.retries import how_it_ended, is_a_next_call
from rumen.snags.signatures import signature_of
from rumen.text.sentences import clip

FORMAT = 6  # of the cache. Raise it when a transcript would give other failures
MAX_FAILURES = 200  # different ones in a transcript
_MAX_REPEATS = 50  # of one failure, whose places are kept
_NEXT_CALLS, _NEXT_ACTIONS = 4, 30
_MAX_LINE_CHARS, _PAST_THE_CUT = 300, 1_000


@dataclass(frozen=True, slots=True)
class NextCall:
    """A command, an edit or a retry that followed a failure."""

    outcome: Literal["passed", "failed", "edit"]
    text: str


@dataclass(frozen=True, slots=True)
class Failure:
    """One error in one session. All of its text is scrubbed, and the ledger stores it."""

    signature: str
    kind: str  # these five as in its `Cause`
    error: str
    rule: str = ""
    detail: str = ""
    narrow: str = ""
    loose: str = ""
    command: str = ""
    place: int = 0  # among the session's actions
    times: int = 1
    beside: tuple[str, ...] = ()  # the other signatures of the same output
    position: int = 0  # among those
    remark: str = ""  # what the agent said next
    following: tuple[NextCall, ...] = ()
    ending: Ending = "unknown"
    steps: tuple[str, ...] = ()  # run before the same command passed, with no edit in between
    time: datetime | None = None
    file: str = ""
    line: int = 0


@dataclass(slots=True)
class _FailedCall:
    """Its texts are raw."""

    place: int
    causes: list[Cause]
    time: datetime | None
    file: str
    line: int
    remark: str = ""


class FailureLog:
    """Takes one transcript's public turns in order, in bounded memory."""

    def __init__(self) -> None:
        self.credentials = Credentials()
        self._calls: dict[str, list[_FailedCall]] = defaultdict(list)  # by signature
        self._times: dict[str, int] = defaultdict(int)
        self._failed_places: set[int] = set()
        self._latest: _FailedCall | None = None

    def add_call(self, call: ToolCall, place: int | None) -> list[Cause]:
        """Return its errors. `place` is that of its action, if that was kept."""
        self._latest = None
        if call.kind == "command":
            self.credentials.note_command(call.text)
        elif not call.failed or (call.kind == "edit" and not _is_a_refusal(call.output)):
            return []
        tool = "" if call.kind == "command" else call.tool or call.kind
        causes = causes_of_call(tool, call.text, call.output, failed=call.failed, cut=call.cut)
        if not causes:
            return []
        if not tool:
            errors = " ".join(cause.line for cause in causes if cause.kind not in ("lint", "test"))
            self.credentials.note_failure(call.text, errors)
        if place is None:
            return causes
        self._latest = _FailedCall(place, causes, call.time, call.file, call.line)
        self._failed_places.add(place)
        for cause in causes:
            if cause.signature in self._calls or len(self._calls) < MAX_FAILURES:
                self._times[cause.signature] += 1
                if self._times[cause.signature] <= _MAX_REPEATS:
                    self._calls[cause.signature].append(self._latest)
        return causes

    def add_message(self, message: Message) -> None:
        if self._latest and message.kind == "agent":
            self._latest.remark = message.text[: _MAX_LINE_CHARS + _PAST_THE_CUT]
        self._latest = None

    def failures(self, actions: Sequence[Action]) -> tuple[Failure, ...]:
        """One for each signature. `actions` are the transcript's, scrubbed."""
        found = (self._failure(signature, calls, actions) for signature, calls in self._calls.items())
        return merged([found])

    def _failure(self, signature: str, calls: list[_FailedCall], actions: Sequence[Action]) -> Failure:
        """Of several calls with this error: the first that the session got past, or else the first."""
        places = {call.place for call in calls}
        endings = [(call, *how_it_ended(actions, call.place, self._failed_places, places)) for call in calls]
        call, ending, steps = max(endings, key=lambda one: (one[1] == "remedy", one[1] != "unknown"))
        position, cause = next(pair for pair in enumerate(call.causes) if pair[1].signature == signature)
        safe = self._safe_signature(cause)
        return Failure(
            safe,
            cause.kind,
            self._safe(cause.error),
            rule=self._safe(cause.rule),
            detail=self._safe(cause.detail),
            narrow=cause.narrow if safe == signature else "",
            loose=cause.loose if safe == signature else "",
            command=_shown(actions[call.place]),
            place=call.place,
            times=self._times[signature],
            beside=tuple(self._safe_signature(other) for other in call.causes if other is not cause),
            position=position,
            remark=self._safe(call.remark),
            following=tuple(islice(self._following(actions, call.place), _NEXT_CALLS)),
            ending=ending,
            steps=steps,
            time=call.time,
            file=call.file,
            line=call.line,
        )

    def _following(self, actions: Sequence[Action], place: int) -> Iterable[NextCall]:
        for at, action in enumerate(actions[place + 1 : place + _NEXT_ACTIONS], place + 1):
            if action.kind == "edit" and not action.failed:
                if actions[at - 1].text != action.text:
                    yield NextCall("edit", action.text)
            elif is_a_next_call(action, actions[place]):
                yield NextCall(
                    "failed" if action.failed or at in self._failed_places else "passed", _shown(action)
                )

    def _safe(self, text: str) -> str:
        # Scrubbed well past the cut, so that a secret which lies across it is recognised.
        scrubbed = text and scrub(self.credentials.hide(text[: _MAX_LINE_CHARS + _PAST_THE_CUT]))
        return clip(" ".join(scrubbed.split()), _MAX_LINE_CHARS)

    def _safe_signature(self, cause: Cause) -> str:
        """Blurring would hide a secret from the scrubber and leave part of it, so the secret goes first."""
        line = self._safe(cause.line)
        if REDACTED in line:
            return signature_of(line)
        is_from_the_line = cause.kind != "unsure" and len(cause.line) <= _MAX_LINE_CHARS
        return cause.signature if is_from_the_line else scrub(self.credentials.hide(cause.signature))


def merged(of_each_agent: Iterable[Iterable[Failure]]) -> tuple[Failure, ...]:
    """A session's and its subagents', one for each signature: the first with steps, or else the first."""
    kept: dict[str, Failure] = {}
    for failure in (failure for failures in of_each_agent for failure in failures):
        if earlier := kept.get(failure.signature):
            best = failure if failure.steps and not earlier.steps else earlier
            failure = replace(best, times=earlier.times + failure.times)
        kept[failure.signature] = failure
    return tuple(kept.values())


def _is_a_refusal(output: str) -> bool:
    """An edit fails by the agent's own slip, unless a guard refused it."""
    first_line = output[:_MAX_LINE_CHARS].partition("\n")[0].lower()
    return any(word in first_line for word in ("hook", "blocked", "denied", "not permitted"))


def _shown(action: Action) -> str:
    text = clip(" ".join(action.text.split()), _MAX_LINE_CHARS)
    return f"({', '.join(action.switches)}) {text}" if action.switches else text
