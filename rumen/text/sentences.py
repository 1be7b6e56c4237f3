"""Splitting a text into sentences, and shortening one."""

import re
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

from rumen.model.sessions import TurnKind
from rumen.text.markup import readable_lines
from rumen.text.turns import parse_turns

# Longer sentences are split, which bounds the work of every pattern that reads one.
MAX_SENTENCE_CHARS = 500
_HOOKS_CUT = 400

# It opens with the stop, which a pattern finds far faster than it tests every position. The stop is kept.
_END = re.compile(
    r"([.!?。！？])(?:(?<=[。！？]) ?"
    r"|(?<!\b[ei]\.[ge]\.)(?<!\bvs\.)(?<!\betc\.)(?<!\bz\.B\.)(?<!\.\.\.) (?:\d{1,2}[.)] )?)"
)
_JOINED_ITEMS = [re.compile(start) for start in (r" (- [A-Z`*])", r" (\d\d?\. [A-Z`*])", r" (?<=\| )(\|)")]


class Sentence(NamedTuple):
    text: str
    turn: int  # which message of a transcript; 0 in any other text
    speaker: TurnKind
    is_code: bool
    is_cut: bool  # its message was shortened here, so its end is missing


@lru_cache(maxsize=1_024)  # a text is read for its problems, for its fix, and for what it left open
def sentences(text: str) -> Sequence[Sentence]:
    found = []
    for number, turn in enumerate(parse_turns(text), 1):
        message, spoken = turn.text, turn.kind != "note"
        pieces = [
            (piece, is_code)
            for line, is_code in readable_lines(_with_list_lines(message) if spoken else message)
            for sentence in _END.sub(_stop_and_break, line).split("\n")
            for piece in _pieces(sentence)
        ]
        cut = len(pieces) if spoken and _was_cut(message) else 0
        found += [
            Sentence(piece, number * spoken, turn.kind, is_code, at == cut)
            for at, (piece, is_code) in enumerate(pieces, 1)
        ]
    return tuple(found)


def joined(text: Sequence[Sentence]) -> str:
    parts = [sentence.text for sentence in text]
    # A title or a heading has no full stop to end it.
    return "".join(part + (" — " if part[-1].isalnum() else " ") for part in parts[:-1]) + "".join(parts[-1:])


def _stop_and_break(end: re.Match[str]) -> str:
    return f"{end[1]}\n"


def _with_list_lines(message: str) -> str:
    """A shortened message has lost its line breaks. Give a list's items and a table's rows theirs again."""
    if "\n" in message:
        return message
    for item in _JOINED_ITEMS:
        if len(item.findall(message)) > 1:
            message = item.sub(r"\n\1", message)
    return message


def _was_cut(message: str) -> bool:
    """Rumen's own digest marks a cut. Mnestra's hook does not, but always cuts at one length."""
    at_the_limit = _HOOKS_CUT - 5 <= len(message) <= _HOOKS_CUT
    return message.endswith("…") or (at_the_limit and not message.endswith((".", "!", "?", "。")))


def _pieces(sentence: str) -> Iterator[str]:
    start = 0
    while start < len(sentence):
        end = start + MAX_SENTENCE_CHARS
        if end < len(sentence) and (space := sentence.rfind(" ", end - 100, end)) > 0:
            end = space + 1
        if piece := sentence[start:end].strip():
            yield piece
        start = end


def clip(text: str, limit: int, keep: int = 0) -> str:
    """At most `limit` characters, cut between words. What follows offset `keep` outranks the start."""
    if len(text) <= limit:
        return text
    start = min(keep - limit // 3, len(text) - limit + 1)
    if start > 0:
        space = text.find(" ", start, min(start + 20, keep))
        text = "…" + text[space + 1 if space >= 0 else start :]
        if len(text) <= limit:
            return text
    space = text.rfind(" ", max(limit - 25, 1), limit)
    return text[: space if space > 0 else max(limit - 1, 0)].rstrip(" ,;:(") + "…"
