"""A session that a reader holds turn by turn, rather than as one text."""

import hashlib
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace

from rumen.model import Turn
from rumen.privacy.own_text import strip_own_text
from rumen.privacy.scrub import plain, redact, strip_private
from rumen.snags.failures import Failure, FailureLog
from rumen.sources.files.digest import digest

_MAX_PRIVATE_DEPTH = 10
_END = " \x01"  # `plain` removes it, so no text holds it


@dataclass(frozen=True, slots=True)
class Conversation:
    whole_hash: str  # changes with any turn, even one that the digest leaves out
    turns: Callable[[], Iterable[Turn]]  # reads them again
    failures: tuple[Failure, ...] | None = None  # None where no command was recorded

    def whole_text(self) -> str:
        """Return every turn uncut, without secrets and private blocks."""
        parts = (
            part for turn in public_turns(self.turns()) for part in (turn.text, getattr(turn, "output", ""))
        )
        return "\n".join(map(redact, filter(None, parts)))


def shorten(turns: Iterable[Turn], again: Callable[[], Iterable[Turn]]) -> tuple[str, Conversation]:
    """Return the digest of the turns, and the way back to all of them."""
    whole, log, kinds = hashlib.sha256(), FailureLog(), set()

    def logged(turn: Turn) -> Turn:
        if turn.text:
            log.add(turn)
            kinds.add(turn.kind)
        return turn

    text = log.credentials.hide(digest(map(logged, public_turns(hashed(turns, whole)))))
    return text, Conversation(whole.hexdigest(), again, log.failures() if "command" in kinds else None)


def hashed(turns: Iterable[Turn], whole: "hashlib._Hash") -> Iterator[Turn]:
    for turn in turns:
        whole.update(f"{turn.text}\0{getattr(turn, 'output', '')}\0".encode("utf-8", "replace"))
        yield turn


def public_turns(turns: Iterable[Turn]) -> Iterator[Turn]:
    """Drop terminal controls, Rumen's own output, and <private> blocks, which may span several messages."""
    depth = 0
    for turn in turns:
        if turn.kind in ("user", "agent"):
            text, depth = _outside_private(plain(turn.text), depth)
            if text := strip_own_text(text).strip():
                yield turn if text == turn.text else replace(turn, text=text)
        elif turn.kind == "note":
            yield replace(turn, text=_public(turn.text))
        elif not depth:
            # A progress bar's carriage returns would otherwise join it to the error that follows.
            yield replace(turn, text=_public(turn.text), output=_public(turn.output.replace("\r", "\n")))


def leaves_private_open(text: str) -> bool:
    return _outside_private(plain(text), 0)[1] > 0


def _public(text: str) -> str:
    return strip_own_text(strip_private(plain(text)))


def _outside_private(text: str, depth: int) -> tuple[str, int]:
    """Given how many blocks are open before the text, return its public part and how many are open after."""
    text = "<private>" * depth + text
    for still_open in range(_MAX_PRIVATE_DEPTH + 1):
        if (kept := strip_private(text + " </private>" * still_open + _END)).endswith(_END):
            return kept.removesuffix(_END), still_open
    return strip_private(text), _MAX_PRIVATE_DEPTH
