"""A text as weighted terms: the form in which texts are compared."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Self

import numpy as np

from rumen.prose.corpus import Corpus, Flags, Floats, Ints, bounds_of, look_up, owners, spans
from rumen.prose.vocabulary import TermNumbers, Vocabulary

# People name their problem first and paste details later, so a word counts by how early it comes.
OPENING_WORDS, OPENING_BOOST, FADE_WORDS = 16, 0.5, 60
_LAST_PLACE = 255
# Repeating a word helps less and less, as in BM25.
SATURATION = 1.6
# An identifier counts whole and by its parts, so each counts for less than a word of its own.
COMPOUND_SHARE = 0.65
# Every text is treated as if it also held a few rare words that match nothing. Two short texts then need
# more than a chance word or two in common.
BALLAST = 2.2

# Rarity is judged as if the store had this many more texts, since one in thirty is not yet common.
PRIOR_TEXTS = 200
# Below this share of the texts, rarer is no more telling: it is mostly typos and one-off names.
RARE_SHARE = 1 / 700
RARITY_POWER = 0.45
# A word that this store's texts often open with probably names a subject, so it weighs more.
TOPIC_POWER, _TOPIC_PRIOR = 0.15, 5
ROUTINE_RARITY, COMMON_RARITY = 0.05, 0.15


@dataclass(frozen=True, slots=True)
class Profile:
    terms: Ints  # ascending
    weights: Floats  # of length just below 1
    opening: Flags  # the term is among the text's first words
    specific: Flags  # it was written as an identifier, an error code or a flag


@dataclass(frozen=True, slots=True)
class Subjects:
    """The words of some texts that are not chatter."""

    words: Ints
    places: Ints  # 0 in an opening line; else the distance from it
    bounds: Ints

    @classmethod
    def of(cls, corpus: Corpus, kept: Flags) -> Self:
        sizes = np.diff(corpus.line_bounds) * kept
        lines = bounds_of(sizes)
        words = corpus.words[spans(corpus.line_bounds[:-1], sizes)]
        # A subject opens where a text does, and again wherever chatter gives way.
        opens = np.append(True, ~kept)
        opens[corpus.text_bounds] = True
        opened = np.maximum.accumulate(lines * opens)[:-1]
        places = np.arange(len(words)) - np.repeat(opened, sizes)
        places[np.repeat(lines[:-1] == opened, sizes) & (places < OPENING_WORDS)] = 0
        return cls(words, np.minimum(places, _LAST_PLACE), lines[corpus.text_bounds])


@dataclass(frozen=True, slots=True)
class Profiles:
    """Many profiles in flat arrays."""

    terms: Ints
    weights: Floats
    opening: Flags
    specific: Flags
    bounds: Ints

    @classmethod
    def count(cls, subjects: Subjects, vocabulary: Vocabulary) -> Self:
        """The weights reflect repetition and place only, until `weigh` brings in rarity."""
        starts = look_up(vocabulary.term_bounds, subjects.words)
        sizes = look_up(vocabulary.term_bounds, subjects.words + 1) - starts
        terms = look_up(vocabulary.terms, spans(starts, sizes)).astype(np.int64)
        # One integer holds a mention's text, term, place and two flags: a plain sort then groups the
        # mentions of a term, the earliest first, several times faster than an indirect one.
        mentions = np.repeat(owners(subjects.bounds) << 42 | subjects.places << 2 | (sizes > 1) << 1, sizes)
        mentions |= terms << 10
        marked = (look_up(vocabulary.specific, subjects.words) > 0) & (sizes > 0)
        mentions[bounds_of(sizes)[:-1][marked]] |= 1  # a word's first term is its head
        mentions.sort()

        is_first = np.diff(mentions >> 10, prepend=-1) > 0
        firsts, group = mentions[is_first], np.cumsum(is_first) - 1
        times = np.bincount(group, np.where(mentions & 2, COMPOUND_SHARE, 1))
        places = firsts >> 2 & _LAST_PLACE
        weights = times * (1 + SATURATION) / (times + SATURATION) + OPENING_BOOST * (places == 0)
        weights *= 0.5 + np.exp(-places / FADE_WORDS)
        return cls(
            (firsts >> 10 & 0xFFFFFFFF).astype(np.int32),
            weights.astype(np.float32),
            places == 0,
            np.bincount(group, mentions & 1) > 0,
            np.searchsorted(firsts >> 42, np.arange(len(subjects.bounds))),
        )

    def weigh(self, rarity: "Rarity") -> None:
        weights = self.weights * rarity.weight(self.terms)
        text = owners(self.bounds)
        lengths = np.sqrt(np.bincount(text, weights**2, len(self)) + BALLAST**2)
        self.weights[:] = weights / lengths[text]

    def first_copies(self, seen: set[int], figures: frozenset[int]) -> Flags:
        """Which texts are not in `seen` yet, apart from their `figures`, and add them.

        Copies must not make a word look common.
        """
        first = np.zeros(len(self), bool)
        for at, (start, end) in enumerate(pairwise(self.bounds.tolist())):
            wording = hash(frozenset(self.terms[start:end].tolist()) - figures)
            first[at] = wording not in seen
            seen.add(wording)
        return first

    def __len__(self) -> int:
        return len(self.bounds) - 1

    def __getitem__(self, at: int) -> Profile:
        own = slice(self.bounds[at], self.bounds[at + 1])
        return Profile(self.terms[own], self.weights[own], self.opening[own], self.specific[own])


class Rarity:
    """How telling each term is in one store. The tables' last place stands for every unknown term."""

    def __init__(self, blocks: Sequence[Profiles], damping: Floats, numbers: TermNumbers) -> None:
        holders, openers = np.zeros(len(damping)), np.zeros(len(damping))
        seen, figures = set[int](), numbers.figures()
        for block in blocks:
            counted = block.first_copies(seen, figures)[owners(block.bounds)]
            holders += np.bincount(block.terms[counted], minlength=len(damping))
            openers += np.bincount(block.terms[counted & block.opening], minlength=len(damping))
        total = len(seen) + PRIOR_TEXTS
        few = max(total * RARE_SHARE, 2)
        rarity = np.log(total / np.maximum(holders, few)) / np.log(total / few) * damping
        rarity[numbers.common] = np.minimum(rarity[numbers.common], COMMON_RARITY)
        rarity[numbers.routine] = np.minimum(rarity[numbers.routine], ROUTINE_RARITY)
        usual = (openers.sum() + 1) / (holders.sum() + 1)
        topical = (openers / usual + _TOPIC_PRIOR) / (holders + _TOPIC_PRIOR)
        self._numbers = numbers
        self._rarity: Floats = rarity
        self._weight: Floats = rarity**RARITY_POWER * topical**TOPIC_POWER

    def of(self, terms: Ints) -> Floats:
        """From 0 for a word that is everywhere to 1 for a rare one, whatever the size of the store."""
        return self._rarity.take(terms, mode="clip")

    def of_stem(self, stem: str) -> float:
        return float(self._rarity[min(self._numbers.of_stem(stem), len(self._rarity) - 1)])

    def has_subject(self, profile: Profile) -> bool:
        """Whether the text holds more than the routine words of any session."""
        return bool((self.of(profile.terms) > ROUTINE_RARITY).any())

    def weight(self, terms: Ints) -> Floats:
        return self._weight.take(terms, mode="clip")
