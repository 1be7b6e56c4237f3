"""The in-memory index of a store's memories, built once a run: a sparse matrix of texts by weighted terms."""

from collections.abc import Sequence
from functools import cached_property, lru_cache
from heapq import nsmallest
from itertools import compress
from typing import NamedTuple, TypeAlias

import numpy as np
from scipy import sparse

from rumen.model.sessions import TRANSCRIPT_TYPES, Memory
from rumen.privacy.own_text import strip_own_text
from rumen.privacy.scrub import strip_private
from rumen.prose.chatter import Chatter
from rumen.prose.statements import COMMON_RARITY, reports_trouble, text_of
from rumen.prose.vocabulary import (
    NO_TERM,
    Corpus,
    Flags,
    Floats,
    Ints,
    Vocabulary,
    bounds_of,
    look_up,
    owners,
    sizes_of,
    spans,
    wordings,
)
from rumen.sources.typed import Boilerplate
from rumen.text.turns import is_conversation

Matrix: TypeAlias = "sparse.csr_array[np.float32]"

# People name their problem first and paste details later, so a mention counts by how early it comes.
TITLE_WORDS, TITLE_BOOST, FADE_WORDS, LATE_WEIGHT = 12, 2.5, 35, 0.2
# Repeating a word helps less and less, as in BM25.
SATURATION = 5.0
# An identifier counts whole and by its parts, so each counts for less than a word of its own.
COMPOUND_SHARE = 0.6
# Every text is treated as if it also held a few rare words that match nothing. Two short texts then need
# more than a chance word or two in common.
LENGTH_SMOOTHING = 3.0

# Rarity is judged as if the store had this many more texts, since one in thirty is not yet common.
PRIOR_TEXTS = 200
# Below this share of the texts, rarer is no more telling: it is mostly typos and one-off names.
RARE_SHARE = 1 / 700
RARITY_POWER = 0.35
ROUTINE_RARITY = 0.05

CROWDING_QUANTILE, _CROWDING_SAMPLE = 0.43, 300
# Notes this close are copies, which say nothing of how alike different problems are.
_COPY = 0.8
# Texts are counted a block at a time, so that temporary arrays stay small.
_BLOCK = 1_000


class Profile(NamedTuple):
    """A text as weighted terms: the form in which texts are compared."""

    terms: Ints  # ascending
    weights: Floats  # of length just below 1


class Rarity:
    """How telling each term is in one store, from 0 for a word that is everywhere to 1 for a rare one."""

    def __init__(self, blocks: Sequence[Matrix], damping: Floats, vocabulary: Vocabulary) -> None:
        holders = np.zeros(len(damping))  # the last place stands for every term that comes later
        without_figures = np.arange(len(damping))
        without_figures[vocabulary.figures()] = NO_TERM
        seen: set[float] = set()
        for block in blocks:
            # Copies must not make a word look common, even if a date or a number differs.
            texts, is_new = owners(block.indptr), []
            for wording in wordings(without_figures[block.indices], texts, block.shape[0]).tolist():
                is_new.append(wording not in seen)
                seen.add(wording)
            holders += np.bincount(block.indices[np.array(is_new)[texts]], minlength=len(holders))
        total = len(seen) + PRIOR_TEXTS
        few = max(total * RARE_SHARE, 2)
        rarity = np.log(total / np.maximum(holders, few)) / np.log(total / few) * damping
        rarity[vocabulary.common] = np.minimum(rarity[vocabulary.common], COMMON_RARITY)
        rarity[vocabulary.routine] = np.minimum(rarity[vocabulary.routine], ROUTINE_RARITY)
        self._stems = vocabulary.stems
        self._rarity: Floats = rarity
        self._weight: Floats = rarity**RARITY_POWER
        self.of_stem = lru_cache(50_000)(self._of_stem)

    def of(self, terms: Ints) -> Floats:
        return self._rarity.take(terms, mode="clip")

    def has_subject(self, profile: Profile) -> bool:
        """Whether the text holds more than the routine words of any session."""
        return bool((self.of(profile.terms) > ROUTINE_RARITY).any())

    def weigh(self, counts: Matrix) -> Matrix:
        """Turn `count_terms` into weights, in place."""
        weights = counts.data * (1 + SATURATION) / (counts.data + SATURATION)
        weights = weights * self._weight.take(counts.indices, mode="clip")
        texts = owners(counts.indptr)
        counts.data[:] = weights / np.sqrt(np.bincount(texts, weights**2) + LENGTH_SMOOTHING**2)[texts]
        return counts

    def _of_stem(self, stem: str) -> float:
        unknown = len(self._rarity) - 1
        return float(self._rarity[min(self._stems.get(stem, unknown), unknown)])


class Index:
    """Row `n` is `memories[n]`. A query may add words to the vocabulary, but changes no weight."""

    def __init__(self, memories: Sequence[Memory], extra: Sequence[Memory] = ()) -> None:
        """The `extra` rows can be found, but leave the statistics, and so every other score, alone."""
        self.memories = [*memories, *extra]
        self.rows = {memory.id: row for row, memory in enumerate(self.memories)}
        self.transcripts: Flags = np.array([m.source_type in TRANSCRIPT_TYPES for m in self.memories], bool)
        self.vocabulary = Vocabulary()
        transcripts = compress(self.memories, self.transcripts.tolist())
        boilerplate = Boilerplate(
            ((m.session_key or m.created_at.date(), strip_private(m.content)) for m in transcripts),
            stays=reports_trouble,
        )
        self._strip = lru_cache(4_096)(boilerplate.strip)  # a session is indexed, and then analyzed
        # A session is soon compared with the others, so what was worked out for its text is kept.
        self._session_rows: dict[int, int] = {}  # by the hash of the text
        self._kept_lines: dict[int, Flags] = {}  # by row
        corpora, teaches = [], []
        seen: set[object] = set()
        stored_blocks = _blocks(0, len(memories))
        for rows in stored_blocks:
            corpora.append(self._corpus(rows))
            teaches.append(_first_of_each_session(memories[rows.start : rows.stop], corpora[-1].spoken, seen))
        self.chatter = Chatter(self.vocabulary, corpora, teaches)
        blocks = [self._count(corpora.pop(0), rows) for rows in stored_blocks]  # which frees each corpus
        self.rarity = Rarity(blocks, self.chatter.damping(), self.vocabulary)
        blocks += (self._count(self._corpus(rows), rows) for rows in _blocks(len(memories), len(self)))
        width = len(self.vocabulary.stems)
        blocks = [_widened(self.rarity.weigh(counts), width) for counts in blocks]
        self._by_text = sparse.vstack(blocks or [sparse.csr_array(np.zeros((0, width), np.float32))], "csr")
        blocks.clear()
        self._by_term = self._by_text.tocsc()

    def __len__(self) -> int:
        return len(self.memories)

    def without_boilerplate(self, text: str) -> str:
        return self._strip(text) if is_conversation(text) else text

    def profile(self, row: int) -> Profile:
        start, end = self._by_text.indptr[row : row + 2].tolist()
        return Profile(self._by_text.indices[start:end], self._by_text.data[start:end])

    def indexed_session(self, text: str) -> tuple[Flags, Profile] | None:
        """The lines that are no chatter, and the profile, of a session with exactly this text."""
        row = self._session_rows.get(hash(text))
        return None if row is None else (self._kept_lines[row], self.profile(row))

    def cosines(self, profile: Profile) -> Floats:
        """With every row."""
        if not len(profile.terms):
            return np.zeros(len(self), np.float32)
        known = profile.terms < self._by_term.shape[1]
        return np.asarray(self._by_term[:, profile.terms[known]] @ profile.weights[known].astype(np.float32))

    def shortlist(self, rankings: Sequence[Floats], allowed: Flags, size: int) -> list[Memory]:
        """The best `size` allowed rows by the first ranking, and half as many by each other."""
        rows: dict[int, None] = {}
        for at, scores in enumerate(rankings):
            rows |= dict.fromkeys(_best(scores * allowed, size if at == 0 else size // 2))
        return [self.memories[row] for row in rows]

    @cached_property
    def crowding(self) -> float:
        """The cosine of a usual note with its nearest neighbour. It is high in a store about one product."""
        notes = np.flatnonzero(~self.transcripts).tolist()
        sample = nsmallest(_CROWDING_SAMPLE, notes, key=lambda row: self.memories[row].id.int)
        cosines = [cosine for cosine in map(self._nearest_note, sample) if cosine < _COPY]
        # A few notes prove little, so the store counts as having some more that resemble nothing.
        cosines += [0.0] * (PRIOR_TEXTS * len(sample) // max(len(notes), 1) or 1)
        return float(np.quantile(cosines, CROWDING_QUANTILE))

    def _nearest_note(self, row: int) -> float:
        cosines = self.cosines(self.profile(row))
        cosines[row] = 0
        return float((cosines * ~self.transcripts).max())

    def _corpus(self, rows: range) -> Corpus:
        public = (strip_own_text(strip_private(text_of(self.memories[row]))) for row in rows)
        texts = list(map(self.without_boilerplate, public))
        self._session_rows |= {hash(texts[at]): rows[at] for at in self._sessions_among(rows)}
        return Corpus.of(texts, self.vocabulary)

    def _count(self, corpus: Corpus, rows: range) -> Matrix:
        kept, bounds = self.chatter.subject_lines(corpus), corpus.text_bounds
        self._kept_lines |= {rows[at]: kept[bounds[at] : bounds[at + 1]] for at in self._sessions_among(rows)}
        return count_terms(corpus, kept, bounds)

    def _sessions_among(self, rows: range) -> list[int]:
        return np.flatnonzero(self.transcripts[rows.start : rows.stop]).tolist()


def count_terms(corpus: Corpus, kept: Flags, rows: Ints) -> Matrix:
    """How often, and how early, each term comes in the `kept` lines. `rows` are bounds into the lines."""
    vocabulary = corpus.vocabulary
    line_sizes = sizes_of(corpus.line_bounds) * kept
    lines = bounds_of(line_sizes)
    words = corpus.words[spans(corpus.line_bounds[:-1], line_sizes)]
    # A subject opens where a text does, and again wherever chatter gives way.
    opens = np.append(True, ~kept)
    opens[corpus.text_bounds] = True
    opened = np.maximum.accumulate(lines * opens)[:-1]
    places = (np.arange(len(words)) - opened.repeat(line_sizes)).astype(np.float32)
    # The line that opens it is often a title. The longer it is, the less each of its words says.
    boosts = (lines[:-1] == opened) * TITLE_BOOST * TITLE_WORDS / np.maximum(line_sizes, TITLE_WORDS)
    weights = LATE_WEIGHT + np.exp(-places / FADE_WORDS) + boosts.astype(np.float32).repeat(line_sizes)

    starts = look_up(vocabulary.term_bounds, words)
    sizes = look_up(vocabulary.term_bounds, words + 1) - starts
    weights[sizes > 1] *= COMPOUND_SHARE
    terms = look_up(vocabulary.terms, spans(starts, sizes))
    bounds = bounds_of(sizes)[lines[rows]].astype(np.int32)
    counts = sparse.csr_array((weights.repeat(sizes), terms, bounds), (len(rows) - 1, len(vocabulary.stems)))
    counts.sum_duplicates()
    return counts


def _widened(block: Matrix, width: int) -> Matrix:
    """The vocabulary grew after the block was counted."""
    return sparse.csr_array((block.data, block.indices, block.indptr), (block.shape[0], width))


def _best(scores: Floats, size: int) -> list[int]:
    """The rows with the highest positive scores. Of equal ones, the first."""
    rows = np.flatnonzero(scores > 0)
    if len(rows) > size:
        rows = rows[scores[rows] >= np.partition(scores[rows], -size)[-size]]
    return [int(row) for row in rows[np.argsort(-scores[rows], kind="stable")[:size]]]


def _blocks(start: int, stop: int) -> list[range]:
    return [range(at, min(at + _BLOCK, stop)) for at in range(start, stop, _BLOCK)]


def _first_of_each_session(memories: Sequence[Memory], spoken: Flags, seen: set[object]) -> Flags:
    first = np.zeros(len(memories), bool)
    for at in np.flatnonzero(spoken).tolist():
        memory = memories[at]
        session = memory.session_key or (memory.project, memory.created_at.date())
        first[at] = session not in seen
        seen.add(session)
    return first
