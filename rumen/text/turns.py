"""Conversations in the shape that Mnestra's hook stores: `[user] …` and `[assistant] …` lines."""

import re

from rumen.model.sessions import Message, ToolCall, Turn, TurnKind

_KINDS: dict[str, TurnKind] = {"user": "user", "assistant": "agent", "tool": "command", "system": "note"}
_MARKERS = {kind: f"[{name}]" for name, kind in _KINDS.items()}
# What opens a turn, at the start of a line. No other module has a pattern of its own for this.
MARKER = rf"\[(?:{'|'.join(_KINDS)})\]"
_TURN_START = re.compile(rf"^({MARKER} ?)", re.MULTILINE)
_LATER_TURN = re.compile(rf"\n{MARKER}")  # far quicker to search for than the start of a line
_HEADER = r"\s*(?:Session with \d{1,9} messages?\.|\[CHECKPOINT[^\]\n]{0,400}\])"
_HEADERS = re.compile(rf"(?:{_HEADER}){{0,2}}")  # a checkpoint has both


def is_conversation(text: str) -> bool:
    return "[" in text and _LATER_TURN.search(f"\n{text}") is not None


def parse_turns(text: str) -> list[Turn]:
    """The turns of a text, without the hook's headers. Whatever has no speaker is one `note`."""
    before, *rest = split_at_markers(text)
    note = _HEADERS.sub("", before, count=1)
    turns: list[Turn] = [Message("note", note.strip(), line=1)] if note.strip() else []
    line = 1 + before.count("\n")
    for marker, words in zip(rest[::2], rest[1::2], strict=True):
        kind, said = _KINDS[marker.strip("[] ")], words.strip()
        turns.append(
            Message(kind, said, line=line)
            if kind in ("user", "agent", "note")
            else ToolCall(kind, said, line=line)
        )
        line += words.count("\n")
    return turns


def marker_of(kind: TurnKind) -> str:
    return _MARKERS[kind]


def split_at_markers(text: str) -> list[str]:
    """The text before the first turn, then each marker and its words. Joined, they are the text again."""
    return _TURN_START.split(text) if is_conversation(text) else [text]


def without_headers(text: str) -> str:
    return _HEADERS.sub("", text, count=1).lstrip()


def split_lines(text: str) -> tuple[list[str], bool]:
    """The lines that say something, without the hook's headers, and whether the text is a conversation."""
    lines = without_headers(text).split("\n")
    return [line.rstrip() for line in lines if line and not line.isspace()], is_conversation(text)


def speaker(line: str) -> str:
    """The marker that opens a turn, such as `[user]`; empty on any other line."""
    found = _TURN_START.match(line)
    return found[0].rstrip() if found else ""


def said(line: str) -> str:
    return line[len(speaker(line)) :]
