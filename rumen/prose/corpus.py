"""Many texts as flat arrays of word numbers, so that NumPy does the counting."""

from array import array
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from rumen.prose.vocabulary import NO_WORD, Vocabulary
from rumen.text.turns import said
from rumen.text.words import rough_words

Ints = NDArray[np.integer[Any]]
Floats = NDArray[np.floating[Any]]
Flags = NDArray[np.bool_]


def look_up(table: "array[int]", at: Ints) -> Ints:
    """`table[at]`. The view must not outlive the call, or the table could no longer grow."""
    return np.frombuffer(table, dtype=table.typecode)[at] if len(at) else np.zeros(0, table.typecode)


def bounds_of(sizes: Ints | Flags) -> Ints:
    """Where each group of these sizes starts, and where the last one ends."""
    bounds = np.zeros(len(sizes) + 1, np.int64)
    np.cumsum(sizes, out=bounds[1:])
    return bounds


def owners(bounds: Ints) -> Ints:
    """For each item, the number of the group that holds it."""
    return np.repeat(np.arange(len(bounds) - 1), bounds[1:] - bounds[:-1])


def spans(starts: Ints, sizes: Ints) -> Ints:
    """The ranges `start .. start + size`, one after another."""
    bounds = bounds_of(sizes)
    return np.repeat(starts - bounds[:-1], sizes) + np.arange(bounds[-1])


@dataclass(frozen=True, slots=True)
class Corpus:
    vocabulary: Vocabulary  # which numbers the words
    words: Ints
    line_bounds: Ints  # into `words`
    text_bounds: Ints  # into the lines
    spoken: Flags  # for each text: it is a transcript

    @classmethod
    def of(cls, texts: Iterable[tuple[list[str], bool]], vocabulary: Vocabulary) -> Self:
        words: list[int] = []
        line_bounds, text_bounds, spoken = [0], [0], []
        number = vocabulary.__getitem__
        for lines, is_transcript in texts:
            for line in map(said, lines) if is_transcript else lines:
                words.extend(map(number, rough_words(line)))
                line_bounds.append(len(words))
            text_bounds.append(len(line_bounds) - 1)
            spoken.append(is_transcript)
        numbers = np.array(words, np.int32)
        real = numbers != NO_WORD
        bounds = bounds_of(real)[line_bounds]
        return cls(vocabulary, numbers[real], bounds, np.array(text_bounds), np.array(spoken, bool))

    @property
    def spoken_lines(self) -> Flags:
        return self.spoken[owners(self.text_bounds)]
