"""A text as weighted terms and phrases: the form in which texts are compared."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import sparse

from rumen.relate.corpus import Corpus, Flags, Floats, Ints, bounds_of, look_up, owners, spans
from rumen.relate.words import NO_TERM, Vocabulary

OPENING_WORDS = 14
OPENING_BOOST = 1.5
PART_SHARE = 0.6
# Every text is treated as if it also held a few rare words that match nothing. Two short texts then need
# more than a chance word or two in common.
BALLAST = 2.5
# Rarity is judged as if the store had at least this many texts, since one in thirty is not yet common.
PRIOR_TEXTS = 200
RARITY_POWER = 1.0
ROUTINE_FACTOR, COMMON_FACTOR = 0.35, 0.5


@dataclass(frozen=True, slots=True)
class Profile:
    terms: Ints  # ascending
    weights: Floats  # of length just below 1
    opening: Flags  # the term is among the text's first words
    specific: Flags  # it was written as an identifier, an error code or a flag
    sequence: Ints  # the words' heads in order, for phrases


@dataclass(frozen=True, slots=True)
class Subjects:
    """The words of some texts that are not chatter."""

    words: Ints
    opening: Flags
    bounds: Ints

    @classmethod
    def of(cls, corpus: Corpus, kept: Flags) -> Self:
        sizes = np.diff(corpus.line_bounds) * kept
        lines = bounds_of(sizes)
        bounds = lines[corpus.text_bounds]
        words = corpus.words[spans(corpus.line_bounds[:-1], sizes)]
        text, line = owners(bounds), owners(lines)
        start = bounds[text]
        return cls(words, (lines[line] == start) & (np.arange(len(words)) - start < OPENING_WORDS), bounds)


@dataclass(frozen=True, slots=True)
class Profiles:
    """Many profiles in flat arrays."""

    terms: Ints
    weights: Floats
    opening: Flags
    specific: Flags
    bounds: Ints
    sequence: Ints
    sequence_bounds: Ints

    @classmethod
    def count(cls, subjects: Subjects, vocabulary: Vocabulary) -> Self:
        """The weights reflect repetition and position only, until `weigh` brings in rarity."""
        starts = look_up(vocabulary.term_bounds, subjects.words)
        sizes = look_up(vocabulary.term_bounds, subjects.words + 1) - starts
        terms = look_up(vocabulary.terms, spans(starts, sizes))
        heads = look_up(vocabulary.head, subjects.words)
        whole = terms == np.repeat(heads, sizes)
        specific = whole & np.repeat(look_up(vocabulary.specific, subjects.words) > 0, sizes)
        # Four tallies share one integer, so that a single pass of SciPy adds them all up.
        opening = np.repeat(subjects.opening, sizes)
        tallies = np.where(whole, 1, 1 << 18) + opening * (1 << 36) + specific * (1 << 44)
        shape = (len(subjects.bounds) - 1, vocabulary.term_count)
        table = sparse.csr_array((tallies, terms, bounds_of(sizes)[subjects.bounds]), shape)
        table.sum_duplicates()
        times = (table.data & 0x3FFFF) + PART_SHARE * (table.data >> 18 & 0x3FFFF)
        opening = (table.data >> 36 & 0xFF) > 0
        weights = np.where(times > 1, 1 + np.log(times), times) + OPENING_BOOST * opening
        telling = heads != NO_TERM
        return cls(
            table.indices.astype(np.int32),
            weights.astype(np.float32),
            opening,
            table.data >> 44 > 0,
            table.indptr,
            heads[telling],
            bounds_of(telling)[subjects.bounds],
        )

    def weigh(self, rarity: "Rarity") -> None:
        weights = self.weights * rarity.of(self.terms)
        text = owners(self.bounds)
        lengths = np.sqrt(np.bincount(text, weights**2, len(self)) + BALLAST**2)
        self.weights[:] = weights / lengths[text]

    def __len__(self) -> int:
        return len(self.bounds) - 1

    def __getitem__(self, at: int) -> Profile:
        own = slice(self.bounds[at], self.bounds[at + 1])
        sequence = self.sequence[self.sequence_bounds[at] : self.sequence_bounds[at + 1]]
        return Profile(self.terms[own], self.weights[own], self.opening[own], self.specific[own], sequence)


class Rarity:
    """How telling each term is, from 0 to 1 whatever the size of the store."""

    def __init__(self, holders: Ints, texts: int, damping: Floats, vocabulary: Vocabulary) -> None:
        """`holders` counts the texts with each term. Its last place stands for unknown terms."""
        total = texts + PRIOR_TEXTS
        rarity = (np.log(total / np.maximum(holders, 2)) / np.log(total / 2)) ** RARITY_POWER * damping
        rarity[vocabulary.common] = np.minimum(rarity[vocabulary.common], COMMON_FACTOR)
        rarity[vocabulary.routine] = np.minimum(rarity[vocabulary.routine], ROUTINE_FACTOR)
        self._table: Floats = rarity
        self._holders = holders

    def of(self, terms: Ints) -> Floats:
        return self._table.take(terms, mode="clip")

    def holders(self, terms: Ints) -> Ints:
        return self._holders.take(terms, mode="clip")
