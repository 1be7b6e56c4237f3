"""A text as sentences, and a sentence as the words that say what it is about."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache

import Stemmer

from rumen.text.markup import readable_lines
from rumen.text.turns import parse_turns

# Longer sentences are split, which bounds the work of every pattern that reads one.
MAX_SENTENCE_CHARS = 500

_END = re.compile(
    r"(?<=[.!?])(?<!\b[ei]\.[ge]\.)(?<!\bvs\.)(?<!\betc\.)(?<!\bz\.B\.)(?<!\.\.\.)"
    r" (?:\d{1,2}[.)] )?|(?<=[。！？]) ?"
)
_UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff"
_WORD = re.compile(rf"([{_UNSPACED}]+)|[^\W_{_UNSPACED}]+")
_HUMP = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")

# Grammar, and the words of any day's work: they do not tell one problem from another.
_COMMON = frozenset(
    """about actually after again all already also and any are back bad because been before being both but
    can cannot could couldn did didn does doesn doing don done each either else even every few first for
    from get gets getting going good got had has hasn have haven her here his how into isn its itself just
    keep keeps kept last later left let like look looking looks made make many may maybe might more most much
    must need needs new next nor not nothing now off okay once one only other our out over own please quite
    really remain remains right same see seem seems should since some something still such sure than that
    the their them then there these they thing things think this those three through today tomorrow too
    tried try trying two under until use used using very want was wasn way well were what when where which
    while who why will with without won would yes yet you your
    assistant branch broke broken bug bugs cause caused change changed changes check checks code commit
    debug debugging error errors fail failed failing fails failure failures figure file files find fix fixed
    fixes fixing found happen happening happens idea investigate investigating investigation issue issues
    lint linter linting luck open pass passed passes passing problem problems push reason resolve resolved
    root run running runs session solution solved step steps suite test tests time todo unknown unresolved
    update user work workaround worked working works wrong
    aber auch das dem den der des die ein eine einen für immer ist mit nicht noch und von wird
    con del las los para por que una avec dans les pas pour sur une""".split()  # noqa: SIM905 - a word list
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


def terms(text: str) -> frozenset[str]:
    """Stems of the telling words and of identifiers' parts; pairs of characters where there are no spaces."""
    found: set[str] = set()
    for word in _WORD.finditer(text):
        if run := word[1]:
            found.update(run[index : index + 2] for index in range(len(run) - 1))
        else:
            found.update(_stems(word[0][:64]))
    return frozenset(found)


@lru_cache(maxsize=20_000)
def _stems(word: str) -> tuple[str, ...]:
    parts = {part.lower() for part in (word, *(_HUMP.findall(word) if word.isascii() else ()))}
    # A stemmer must not be shared between threads, and costs little.
    stemmer = Stemmer.Stemmer("english", 0)
    return tuple(stemmer.stemWord(part) for part in parts if _is_telling(part))


def _is_telling(word: str) -> bool:
    return word not in _COMMON if len(word) > 2 else not (word.isalpha() or word.isdigit())  # as in "s3"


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
