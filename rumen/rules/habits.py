"""The usual commands, edited paths and branches, from which a model words a check's patterns."""

import posixpath
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import takewhile

from rumen.checks.patterns import commands_in
from rumen.checks.replay import steps_in
from rumen.privacy.own_text import defused
from rumen.snags.shell import steps_of
from rumen.sources.protocol import SessionRecord

_MOST = {"Commands": 40, "Other calls": 25, "Edited paths": 20, "Branches": 5}
_MIN_SESSIONS = 2
_MAX_CHARS = 60
_NEWEST_SESSIONS = 300


def habits(records: Sequence[SessionRecord], max_chars: int) -> str:
    """A part of the digest. `records` are oldest first."""
    counts = Counter(habit for record in records[-_NEWEST_SESSIONS:] for habit in set(_habits_in(record)))
    usual = sorted((-number, *habit) for habit, number in counts.items() if number >= _MIN_SESSIONS)
    lines = []
    for kind, most in _MOST.items():
        found = [f"{text} ({-rank})" for rank, its, text in usual if its == kind and len(text) <= _MAX_CHARS]
        if found and len(line := defused(f"{kind}: {', '.join(found[:most])}")) <= max_chars:
            lines.append(line)
            max_chars -= len(line)
    return "\n".join(["# Usual here, with the number of sessions", *lines]) if lines else ""


def _habits_in(record: SessionRecord) -> Iterator[tuple[str, str]]:
    for _, step in steps_in(record):
        if step.branch:
            yield "Branches", step.branch
        if step.kind == "edit":
            for path in step.texts:
                top, slash, _ = path.partition("/")
                yield "Edited paths", f"{top}/*{posixpath.splitext(path)[1]}" if slash else path
        elif step.kind == "tool" and not step.failed:
            yield "Other calls", " ".join(_opening(step.texts[0].split(), 2))
        elif step.kind == "command" and not step.failed:
            (text,) = step.texts
            viewers = {part.program for part in steps_of(text) if part.prints_files}
            openings = (_opening(words, 3) for words in commands_in(text) if words[0] not in viewers)
            yield from (("Commands", " ".join(words)) for words in openings)


def _opening(words: Sequence[str], most: int) -> list[str]:
    """The program or tool, and the subcommands that follow it: no options, paths, numbers or sentences."""

    def is_plain(word: str) -> bool:
        return word[:1].isalpha() and word.translate(str.maketrans("", "", "-_:")).isalpha()

    return [*words[:1], *takewhile(is_plain, words[1:most])]
