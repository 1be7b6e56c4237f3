"""A conversation of any length as a short text, in the shape that Mnestra's hook gives it."""

import re
from collections import deque
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import count

from rumen.model import Turn, TurnKind
from rumen.privacy.scrub import redact
from rumen.snags.causes import judge
from rumen.snags.shell import steps_of
from rumen.text import cues
from rumen.text.turns import marker_of

MAX_DIGEST_CHARS = 8_000
_MESSAGE_CHARS = 400
_KEY_MESSAGE_CHARS = 1_200  # the opening request, and the last reply
_ERROR_CHARS = 300
_PAST_THE_CUT = 1_000  # enough to recognise a secret that lies across the cut
_LAST_MESSAGES = 30
_FIRST_ERRORS, _LAST_ERRORS = 6, 4
_SOME_COMMAND = steps_of("run")  # for output whose command is not known
_WORD = re.compile(r"[!-~]*")  # keys are ASCII, and Chinese has no spaces to cut at


def digest(turns: Iterable[Turn]) -> str:
    """Keep the opening request, the errors and the ending. A note is the title.

    The turns must be free of private blocks already.
    """
    kept = _Digest()
    for turn in turns:
        if turn.kind == "command":
            kept.add_errors("command", _errors(turn.text, turn.output, failed=turn.failed))
        elif turn.kind == "note":
            kept.title = _Line(0, "agent", _head(turn.text))  # the agent wrote it
        elif turn.kind != "edit":
            kept.add_message(turn)
    return kept.text()


@dataclass(slots=True)
class _Line:
    order: int
    kind: TurnKind
    text: str
    tail: str = ""  # the end of a message that `text` lacks, where it may take back its own claim


class _Digest:
    def __init__(self) -> None:
        self.title: _Line | None = None
        self._order = count(1)
        self._messages = 0
        self._opening: _Line | None = None
        self._last_reply: _Line | None = None
        self._ending: deque[_Line] = deque(maxlen=_LAST_MESSAGES)
        self._first_errors: list[_Line] = []
        self._last_errors: deque[_Line] = deque(maxlen=_LAST_ERRORS)

    def add_message(self, turn: Turn) -> None:
        text = turn.text
        line = _Line(next(self._order), turn.kind, _head(text))
        if len(line.text) < len(text):
            line.tail = text[-_KEY_MESSAGE_CHARS:]
        self._messages += 1
        self._ending.append(line)
        if turn.kind == "agent":
            self._last_reply = line
            return
        self._opening = self._opening or line
        room = _KEY_MESSAGE_CHARS if line is self._opening else _MESSAGE_CHARS
        if len(text) > room:  # a pasted log ends with its error
            self.add_errors("user", [error for error in _errors("", text) if error not in text[:room]])

    def text(self) -> str:
        if not self._messages and not self.title:
            return ""
        errors = [*self._first_errors, *self._last_errors]
        ending = list(reversed(self._ending))
        by_worth = [
            (self._opening, _KEY_MESSAGE_CHARS),
            (self._last_reply, _KEY_MESSAGE_CHARS),
            (self.title, _MESSAGE_CHARS),
            *((line, _ERROR_CHARS) for line in errors),
            *((line, _MESSAGE_CHARS) for line in ending),
        ]
        header = f"Session with {self._messages} messages.\n"
        room, chosen = MAX_DIGEST_CHARS - len(header), {}
        for line, limit in by_worth:
            if line and line.order not in chosen and (text := _shortened(line.text, limit)):
                text = f"{marker_of(line.kind)} {text}{_lost_correction(line, limit)}"
                room -= len(text) + 1
                if room < 0:
                    break
                chosen[line.order] = text
        return "\n".join([header, *(chosen[order] for order in sorted(chosen))]) if chosen else ""

    def add_errors(self, kind: TurnKind, errors: list[str]) -> None:
        for error in errors:
            if all(error != line.text for line in (*self._first_errors, *self._last_errors)):
                line = _Line(next(self._order), kind, error)
                first = len(self._first_errors) < _FIRST_ERRORS
                (self._first_errors if first else self._last_errors).append(line)


def _errors(command: str, output: str, *, failed: bool | None = False) -> list[str]:
    """A linter's findings and the names of tests say little about a session, and there are many."""
    causes = judge(steps_of(command) or _SOME_COMMAND, output, failed=failed)[1]
    return [cause.line for cause in causes if cause.kind not in ("lint", "test")]


def claims_fix(text: str) -> bool:
    """A cheap test, since it runs on most messages of a transcript."""
    lowered = text.lower()
    return any(word in lowered for word in ("fix", "solv", "solution", "workaround", "worked around"))


def _lost_correction(line: _Line, limit: int) -> str:
    """If the part that was cut off takes back a fix, return the few words that do so."""
    if len(line.text) <= limit or not claims_fix(line.text[:limit]):
        return ""
    found = cues.CORRECTION.search(f"{line.text[limit:]} {line.tail}")
    return f" {found[0][:60]}" if found else ""


def _head(text: str, limit: int = _KEY_MESSAGE_CHARS + _PAST_THE_CUT) -> str:
    """Cut between words, since half a key is no longer known for one."""
    if len(text) <= limit:
        return text
    broken = _WORD.match(text[limit::-1])
    return text[: limit + 1 - (broken.end() if broken else 0)]


def _shortened(text: str, limit: int) -> str:
    # Secrets go first: their patterns rely on line breaks and on what follows them.
    text = " ".join(redact(_head(text, limit + _PAST_THE_CUT)).split())
    return text if len(text) <= limit else f"{_head(text, limit).rstrip() or text[:limit]} …"
