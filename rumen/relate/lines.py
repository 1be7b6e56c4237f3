"""A text's structure: its lines, and whether they are the messages of a transcript."""

import re

_SPEAKER = re.compile(r"^\[(?:user|assistant|system|tool)\]", re.MULTILINE)
_HEADER = re.compile(r"Session with \d{1,9} messages?\.|\[CHECKPOINT[^\]\n]{0,400}\]")


def split_lines(text: str) -> tuple[list[str], bool]:
    """The lines that say something, without the hook's headers, and whether the text is a transcript."""
    lines = [line.rstrip() for line in text.split("\n") if line and not line.isspace()]
    for _ in range(2):  # a checkpoint has both headers
        if lines and (header := _HEADER.match(lines[0])):
            rest = lines[0][header.end() :].strip()
            lines[:1] = [rest] if rest else []
    return lines, "[" in text and _SPEAKER.search(text) is not None


def speaker(line: str) -> str:
    """The marker that opens a message, such as `[user]`; empty on any other line."""
    found = _SPEAKER.match(line)
    return found[0] if found else ""


def said(line: str) -> str:
    return line[len(speaker(line)) :]
