"""The in-memory index of a store's memories, built once a run."""

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from itertools import accumulate, compress

import numpy as np
from scipy import sparse

from rumen.model import TRANSCRIPT_TYPES, Memory
from rumen.privacy.own_text import strip_own_text
from rumen.privacy.scrub import strip_private
from rumen.prose.analysis import Analysis, Analyzer
from rumen.prose.boilerplate import Boilerplate
from rumen.prose.chatter import Chatter
from rumen.prose.corpus import Corpus, Flags, Floats, Ints, bounds_of
from rumen.prose.profile import Profile, Profiles, Rarity, Subjects
from rumen.prose.statements import text_of
from rumen.prose.vocabulary import TermNumbers, Vocabulary
from rumen.text.turns import split_lines

# Texts are counted a block at a time, so that temporary arrays stay small.
_BLOCK = 1_000
# A text with more terms than this is also compared passage by passage.
LONG_TEXT = 150


class Index:
    """Row `n` is `memories[n]`. Nothing changes it once it is built."""

    def __init__(self, memories: Sequence[Memory], extra: Sequence[Memory] = ()) -> None:
        """The `extra` rows can be found, but leave the statistics, and so every other score, alone."""
        self.memories = [*memories, *extra]
        self.rows = {memory.id: row for row, memory in enumerate(self.memories)}
        self.transcripts: Flags = np.array([m.source_type in TRANSCRIPT_TYPES for m in self.memories], bool)
        vocabulary = Vocabulary(TermNumbers())
        boilerplate = Boilerplate(
            (m.session_key or m.created_at.date(), strip_private(m.content))
            for m in self.memories
            if m.source_type in TRANSCRIPT_TYPES
        )
        corpora, teaches = [], []
        seen: set[object] = set()
        for block in _blocks(memories):
            corpora.append(_corpus(block, vocabulary, boilerplate))
            teaches.append(_first_of_each_session(block, corpora[-1].spoken, seen))
        chatter = Chatter(vocabulary, corpora, teaches)
        self._blocks: list[Profiles] = []
        while corpora:  # each is freed once it is counted
            self._blocks.append(_count(corpora.pop(0), chatter))
        self.rarity = Rarity(self._blocks, chatter.damping(), vocabulary.numbers)
        self._blocks += (_count(_corpus(block, vocabulary, boilerplate), chatter) for block in _blocks(extra))
        for profiles in self._blocks:
            profiles.weigh(self.rarity)
        vocabulary.freeze()
        self.analyzer = Analyzer(vocabulary, chatter, self.rarity, boilerplate)
        self._starts = list(accumulate(map(len, self._blocks), initial=0))
        self._postings = _invert(self._blocks, len(vocabulary.numbers))

    def __len__(self) -> int:
        return len(self.memories)

    def profile(self, row: int) -> Profile:
        block = bisect_right(self._starts, row) - 1
        return self._blocks[block][row - self._starts[block]]

    def rough_scores(self, query: Analysis) -> list[Floats]:
        """Quick scores of every row, one array for each view of the query. They only pick the shortlist."""
        whole = query.wholes[-1]
        found = [self._cosines(each.terms, each.weights) for each in query.wholes]
        if query.parts and whole.specific.any():  # a passage matches on these, or on an error's words
            terms = whole.terms[whole.specific]
            found.append(self._cosines(terms, self.rarity.of(terms) ** 2))
        if len(whole.terms) > LONG_TEXT and (errors := list(compress(query.parts, query.failing))):
            terms = np.unique(np.concatenate([each.terms for each in errors]))
            found.append(self._cosines(terms, self.rarity.of(terms) ** 2))
        if query.troubled:  # a problem that a session met in passing is a small part of it
            terms = np.array(sorted(query.troubled))
            found.append(self._cosines(terms, self.rarity.of(terms)) * self.transcripts)
        return found

    def nearest_other(self, row: int) -> float:
        """The cosine of the closest other note."""
        profile = self.profile(row)
        cosines = self._cosines(profile.terms, profile.weights)
        cosines[row] = 0
        return float(cosines.max(where=~self.transcripts, initial=0))

    def shortlist(self, rough_scores: Sequence[Floats], allowed: Flags, size: int) -> list[Memory]:
        """The best `size` allowed rows by the first view, and a third as many by each other view."""
        rows: dict[int, None] = {}
        for at, rough in enumerate(rough_scores):
            rows |= dict.fromkeys(_best(rough * allowed, size if at == 0 else size // 3 + 1))
        return [self.memories[row] for row in rows]

    def _cosines(self, terms: Ints, weights: Floats) -> Floats:
        known = terms < self._postings.shape[1]
        return np.asarray(self._postings[:, terms[known]] @ weights[known].astype(np.float32))


def _invert(blocks: Sequence[Profiles], term_count: int) -> "sparse.csc_array[np.float32]":
    if not blocks:
        return sparse.csc_array((0, 1), dtype=np.float32)
    bounds = bounds_of(np.concatenate([np.diff(block.bounds) for block in blocks]))
    terms = np.concatenate([block.terms for block in blocks])
    weights = np.concatenate([block.weights for block in blocks], dtype=np.float32)
    narrow = bounds.astype(np.int32) if bounds[-1] < 2**31 else bounds  # or SciPy widens `terms` too
    shape = (len(bounds) - 1, term_count)
    return sparse.csr_array((weights, terms, narrow), shape).tocsc()


def _best(scores: Floats, size: int) -> list[int]:
    """The rows with the highest positive scores. Of equal ones, the first."""
    rows = np.flatnonzero(scores > 0)
    if len(rows) > size:
        rows = rows[scores[rows] >= np.partition(scores[rows], -size)[-size]]
    return [int(row) for row in rows[np.argsort(-scores[rows], kind="stable")[:size]]]


def _blocks(memories: Sequence[Memory]) -> Iterator[Sequence[Memory]]:
    return (memories[at : at + _BLOCK] for at in range(0, len(memories), _BLOCK))


def _corpus(memories: Sequence[Memory], vocabulary: Vocabulary, boilerplate: Boilerplate) -> Corpus:
    texts = (boilerplate.strip(strip_own_text(strip_private(text_of(memory)))) for memory in memories)
    return Corpus.of(map(split_lines, texts), vocabulary)


def _count(corpus: Corpus, chatter: Chatter) -> Profiles:
    return Profiles.count(Subjects.of(corpus, chatter.subject_lines(corpus)), corpus.vocabulary)


def _first_of_each_session(memories: Sequence[Memory], spoken: Flags, seen: set[object]) -> Flags:
    first = np.zeros(len(memories), bool)
    for at in np.flatnonzero(spoken).tolist():
        memory = memories[at]
        session = memory.session_key or (memory.project, memory.created_at.date())
        first[at] = session not in seen
        seen.add(session)
    return first
