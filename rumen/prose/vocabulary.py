"""Texts as flat arrays of word numbers, so that NumPy does the counting. A word's stems are its terms."""

from array import array
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from rumen.text import lexicon
from rumen.text.turns import is_conversation, said, split_lines, without_headers
from rumen.text.words import forms, is_specific, rough_words, stem, trimmed

Ints = NDArray[np.integer[Any]]
Floats = NDArray[np.floating[Any]]
Flags = NDArray[np.bool_]

NO_TERM = NO_WORD = 0


class Vocabulary(dict[str, int]):
    """Numbers each written word and each term when first met, and keeps what is known of a word in tables.

    A word's `head` is the term for all of it. Its `terms` are the head and its parts.
    """

    def __init__(self) -> None:
        super().__init__()
        self.stems = {"": NO_TERM}
        self.routine = self._terms_of(lexicon.ROUTINE | lexicon.CONVERSATION)
        self.common = self._terms_of(lexicon.COMMON)
        self.written: list[str] = []
        self.head = array("i")
        self.specific = array("b")  # shaped like an identifier, an error code or a flag
        self.conversational = array("b")
        self.terms = array("i")
        self.term_bounds = array("i", [0])
        self[""] = self._add("", [NO_TERM])  # NO_WORD

    def __missing__(self, rough: str) -> int:
        word = trimmed(rough)
        number = self._add(word, list(map(self._term_of, forms(word)))) if word == rough else self[word]
        self[rough] = number
        return number

    def figures(self) -> list[int]:
        """The terms that are a number, a date or a version."""
        return [term for text, term in self.stems.items() if text[:1].isdigit() and text.upper() == text]

    def _term_of(self, form: str) -> int:
        return self.stems.setdefault(stem(form), len(self.stems))

    def _terms_of(self, words: frozenset[str]) -> list[int]:
        return sorted(set(map(self._term_of, sorted(words))) - {NO_TERM})

    def _add(self, written: str, terms: list[int]) -> int:
        self.head.append(terms[0])
        self.terms.extend(filter(None, dict.fromkeys(terms)))  # without NO_TERM
        self.term_bounds.append(len(self.terms))
        self.specific.append(terms[0] != NO_TERM and is_specific(written))
        self.conversational.append(written.lower() in lexicon.CONVERSATION)
        self.written.append(written.removesuffix("("))
        return len(self.written) - 1


@dataclass(frozen=True, slots=True)
class Corpus:
    """Some texts, line by line. A note has two lines: its first, and all the rest."""

    vocabulary: Vocabulary
    words: Ints
    line_bounds: Ints  # into `words`
    text_bounds: Ints  # into the lines
    spoken: Flags  # for each text: it is a conversation

    @classmethod
    def of(cls, texts: Iterable[str], vocabulary: Vocabulary) -> Self:
        words: list[int] = []
        line_bounds, text_bounds, spoken = [0], [0], []
        number = vocabulary.__getitem__
        for text in texts:
            spoken.append(is_conversation(text))
            lines = map(said, split_lines(text)[0]) if spoken[-1] else without_headers(text).split("\n", 1)
            for line in lines:
                words.extend(map(number, rough_words(line)))
                line_bounds.append(len(words))
            text_bounds.append(len(line_bounds) - 1)
        numbers = np.array(words, np.int32)
        real = numbers != NO_WORD
        bounds = bounds_of(real)[line_bounds]
        return cls(vocabulary, numbers[real], bounds, np.array(text_bounds), np.array(spoken, bool))

    @property
    def spoken_lines(self) -> Flags:
        return self.spoken[owners(self.text_bounds)]


def look_up(table: "array[int]", at: Ints) -> Ints:
    """`table[at]`. The view must not outlive the call, or the table could no longer grow."""
    return np.frombuffer(table, dtype=table.typecode).take(at) if len(at) else np.zeros(0, table.typecode)


def sizes_of(bounds: Ints) -> Ints:
    return bounds[1:] - bounds[:-1]


def bounds_of(sizes: Ints | Flags) -> Ints:
    """Where each group of these sizes starts, and where the last one ends."""
    bounds = np.zeros(len(sizes) + 1, np.int64)
    sizes.cumsum(out=bounds[1:])
    return bounds


def owners(bounds: Ints) -> Ints:
    """For each item, the number of the group that holds it."""
    return np.arange(len(bounds) - 1).repeat(sizes_of(bounds))


def spans(starts: Ints, sizes: Ints) -> Ints:
    """The ranges `start .. start + size`, one after another."""
    bounds = bounds_of(sizes)
    return np.asarray((starts - bounds[:-1]).repeat(sizes) + np.arange(bounds[-1]))


def wordings(terms: Ints, groups: Ints, count: int) -> Floats:
    """A hash for each of `count` groups, which is equal where they hold the same terms in any order."""
    mixed = terms.astype(np.uint64) * np.uint64(0x9E3779B97F4A7C15)
    mixed = (mixed ^ mixed >> np.uint64(29)) % np.uint64(1 << 40)  # small enough for floats to add exactly
    return np.bincount(groups, mixed, count).astype(float)
