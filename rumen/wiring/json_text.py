"""Adding to and removing from a JSON text that may hold comments, while every other byte stays.

A path is a tuple of keys and list positions. Removing what was just added gives the earlier text back.
"""

import json
import re
from typing import Any, NamedTuple

from rumen.text.markup import line_ending

JsonPath = tuple[str | int, ...]

_STRING_OR_COMMENT = re.compile(r'("(?>(?:[^"\\\n]|\\.)*)")|//[^\r\n]*|/\*[\s\S]*?\*/')
_TO_NEXT = re.compile(r"[\s,:]*")
_DECODER = json.JSONDecoder()


class _Member(NamedTuple):
    key: str | int
    start: int  # of its key, where it has one
    value_start: int
    end: int


def loads(text: str) -> Any:
    return json.loads(_without_comments(text))


def append(text: str, path: JsonPath, key: str | None, value: object) -> str:
    """Add a member at the end of the object or list at `path`, laid out as its neighbours are."""
    bare = _without_comments(text)
    opening, closing, members = _container(bare, path)
    newline = line_ending(text)
    step = found[1] if (found := re.search(r'\n([ \t]+)"', bare)) else "  "
    label = "" if key is None else f"{json.dumps(key)}: "
    inside = text[opening + 1 : closing]
    if members and "\n" not in inside:
        entry = f" {label}{json.dumps(value, ensure_ascii=False)}"
    else:
        outer = _indent_at(text, opening)
        indent = _indent_at(text, members[-1].start) if members else outer + step
        lines = f"{label}{json.dumps(value, indent=step, ensure_ascii=False)}".split("\n")
        entry = "".join(f"{newline}{indent}{line}" for line in lines)
        entry += "" if "\n" in inside else newline + outer
    position = len(text[:closing].rstrip())  # after any comment on the last member
    text = text[:position] + entry + text[position:]
    return f"{text[: members[-1].end]},{text[members[-1].end :]}" if members else text


def remove(text: str, path: JsonPath) -> str:
    bare = _without_comments(text)
    opening, closing, members = _container(bare, path[:-1])
    member = next(member for member in reversed(members) if member.key == path[-1])
    start = len(text[: member.start].rstrip())
    if len(members) == 1:
        rest = text[opening + 1 : start] + text[member.end : closing]
        return text[: opening + 1] + (rest if rest.strip() else "") + text[closing:]
    if member == members[-1]:
        comma = bare.index(",", members[-2].end)
        return text[:comma] + text[comma + 1 : start] + text[member.end :]
    comma = bare.index(",", member.end)
    return text[:start] + text[member.end : comma] + text[comma + 1 :]


def _without_comments(text: str) -> str:
    """Of the same length, so that a position means the same in both."""
    return _STRING_OR_COMMENT.sub(lambda found: found[1] or re.sub(r"[^\r\n]", " ", found[0]), text)


def _container(bare: str, path: JsonPath) -> tuple[int, int, list[_Member]]:
    """Where the object or list at `path` opens and closes, and its members."""
    opening = _next(bare, 0)
    for key in path:
        members = _members(bare, opening)
        opening = next(member for member in reversed(members) if member.key == key).value_start
    return opening, _DECODER.raw_decode(bare, opening)[1] - 1, _members(bare, opening)


def _members(bare: str, opening: int) -> list[_Member]:
    members: list[_Member] = []
    start = _next(bare, opening + 1)
    while bare[start] not in "]}":
        key, value_start = len(members), start
        if bare[opening] == "{":
            key, key_end = _DECODER.raw_decode(bare, start)
            value_start = _next(bare, key_end)
        end = _DECODER.raw_decode(bare, value_start)[1]
        members.append(_Member(key, start, value_start, end))
        start = _next(bare, end)
    return members


def _next(bare: str, position: int) -> int:
    found = _TO_NEXT.match(bare, position)
    return found.end() if found else position


def _indent_at(text: str, position: int) -> str:
    line = text[text.rfind("\n", 0, position) + 1 : position]
    return line[: len(line) - len(line.lstrip(" \t"))]
