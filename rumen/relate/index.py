"""The in-memory index of a store's memories, built once a run."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import islice

import numpy as np
from scipy import sparse

from rumen.model import Memory
from rumen.relate.chatter import Chatter
from rumen.relate.corpus import Corpus, Flags, Floats, Ints, bounds_of
from rumen.relate.profile import Profile, Profiles, Rarity, Subjects
from rumen.relate.reading import Reader
from rumen.relate.vocabulary import Vocabulary
from rumen.text.own_text import strip_own_text
from rumen.text.privacy import strip_private
from rumen.text.turns import split_lines

# Texts are counted a block at a time, so that temporary arrays stay small.
_BLOCK = 1_000


class Index:
    """Row `n` is `memories[n]`."""

    def __init__(self, memories: Iterable[Memory]) -> None:
        self.memories: list[Memory] = []
        vocabulary = Vocabulary()
        corpora, teaches = [], []
        seen: set[object] = set()
        for block in _blocks(memories):
            self.memories += block
            corpora.append(_corpus(block, vocabulary))
            teaches.append(_first_of_each_session(block, corpora[-1].spoken, seen))
        chatter = Chatter(vocabulary, corpora, teaches)
        self._blocks: list[Profiles] = []
        while corpora:
            self._blocks.append(_count(corpora.pop(0), chatter, vocabulary))
        self.reader = Reader(vocabulary, chatter, Rarity(self._blocks, chatter.damping(), vocabulary))
        for profiles in self._blocks:
            profiles.weigh(self.reader.rarity)
        self._learned_from = len(self)
        self._shelves = [(0, self._blocks, self._invert(self._blocks))]

    def __len__(self) -> int:
        return len(self.memories)

    def extend(self, memories: Iterable[Memory]) -> None:
        """Once: add rows that can be found, but leave the statistics and so every other score alone."""
        first, blocks = len(self), []
        for block in _blocks(memories):
            self.memories += block
            corpus = _corpus(block, self.reader.vocabulary)
            blocks.append(_count(corpus, self.reader.chatter, self.reader.vocabulary))
            blocks[-1].weigh(self.reader.rarity)
        if blocks:
            self._shelves.append((first, blocks, self._invert(blocks)))

    def profile(self, row: int) -> Profile:
        first, blocks, _ = self._shelves[0 if row < self._learned_from else -1]
        return blocks[(row - first) // _BLOCK][(row - first) % _BLOCK]

    def cosines(self, terms: Ints, weights: Floats) -> Floats:
        """The product of a weighted query with every row."""
        found = []
        for _, _, postings in self._shelves:
            known = terms < postings.shape[1]
            found.append(postings[:, terms[known]] @ weights[known].astype(np.float32))
        return np.concatenate(found)

    def _invert(self, blocks: Sequence[Profiles]) -> "sparse.csc_array[np.float32]":
        if not blocks:
            return sparse.csc_array((0, 1), dtype=np.float32)
        bounds = bounds_of(np.concatenate([np.diff(block.bounds) for block in blocks]))
        terms = np.concatenate([block.terms for block in blocks])
        weights = np.concatenate([block.weights for block in blocks], dtype=np.float32)
        narrow = bounds.astype(np.int32) if bounds[-1] < 2**31 else bounds  # or SciPy widens `terms` too
        shape = (len(bounds) - 1, self.reader.vocabulary.term_count)
        return sparse.csr_array((weights, terms, narrow), shape).tocsc()


def _blocks(memories: Iterable[Memory]) -> Iterator[list[Memory]]:
    stream = iter(memories)
    while block := list(islice(stream, _BLOCK)):
        yield block


def _corpus(memories: Sequence[Memory], vocabulary: Vocabulary) -> Corpus:
    return Corpus.of((split_lines(strip_own_text(strip_private(m.content))) for m in memories), vocabulary)


def _count(corpus: Corpus, chatter: Chatter, vocabulary: Vocabulary) -> Profiles:
    return Profiles.count(Subjects.of(corpus, chatter.subject_lines(corpus)), vocabulary)


def _first_of_each_session(memories: Sequence[Memory], spoken: Flags, seen: set[object]) -> Flags:
    first = np.zeros(len(memories), bool)
    for at in np.flatnonzero(spoken).tolist():
        memory = memories[at]
        session = memory.session_key or (memory.project, memory.created_at.date())
        first[at] = session not in seen
        seen.add(session)
    return first
