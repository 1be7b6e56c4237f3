"""Splitting a text into sentences, and shortening one."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from rumen.text.markup import readable_lines
from rumen.text.turns import parse_turns

# Longer sentences are split, which bounds the work of every pattern that reads one.
MAX_SENTENCE_CHARS = 500

_END = re.compile(
    r"(?<=[.!?])(?<!\b[ei]\.[ge]\.)(?<!\bvs\.)(?<!\betc\.)(?<!\bz\.B\.)(?<!\.\.\.)"
    r" (?:\d{1,2}[.)] )?|(?<=[。！？]) ?"
)


@dataclass(frozen=True, slots=True)
class Sentence:
    text: str
    turn: int  # which message of a transcript; 0 in any other text
    is_code: bool


def sentences(text: str) -> list[Sentence]:
    return [
        Sentence(piece, 0 if turn.kind == "note" else number, is_code)
        for number, turn in enumerate(parse_turns(text), 1)
        for line, is_code in readable_lines(turn.text or turn.output)
        for sentence in _END.split(line)
        for piece in _pieces(sentence)
    ]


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
