"""Where a score is made: `features.py` measures a query against memories, and `weights.py` weighs that."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import lru_cache
from uuid import UUID

from rumen.model import Match, Memory, Signal
from rumen.relate.analysis import Analysis
from rumen.relate.features import measure
from rumen.relate.index import LONG_TEXT, Index
from rumen.relate.occasions import Occasions
from rumen.relate.profile import Profile
from rumen.relate.weights import FITTED, Score, Weights, weigh
from rumen.text.lexicon import FUNCTION_WORDS
from rumen.text.own_text import clean
from rumen.text.privacy import strip_private
from rumen.text.words import split_words

_SHOWN_SHARE = 0.7


@dataclass(frozen=True, slots=True)
class Candidate:
    memory: Memory
    similarity: float
    score: Score | None = None  # None where the similarity is the store's own
    meaning: float | None = None


class Scorer:
    def __init__(self, index: Index, occasions: Occasions, weights: Weights = FITTED) -> None:
        self._index = index
        self._analyzer = index.analyzer
        self._weights = weights
        self.occasions = occasions
        self._clean = lru_cache(maxsize=4_096)(clean)
        self.analysis = lru_cache(maxsize=4_096)(self._analysis)

    def score(
        self, query: Analysis, memories: Iterable[Memory], meanings: Mapping[UUID, float] | None = None
    ) -> list[Candidate]:
        """Score each memory against the query, and return them best first."""
        unique = list({memory.id: memory for memory in memories}.values())
        if not unique:
            return []
        views, rarity = [self._views(memory) for memory in unique], self._index.rarity
        # The vectors of two texts that hold only routine words are close, and that means nothing.
        closeness = [
            meanings.get(memory.id) if meanings and rarity.has_subject(whole) else None
            for memory, (whole, *_) in zip(unique, views, strict=True)
        ]
        scores = weigh(measure(query, views, rarity), closeness, self._weights)
        found = zip(unique, scores, closeness, strict=True)
        return ranked(Candidate(memory, each.similarity, each, meaning) for memory, each, meaning in found)

    def without_secrets(self, query: Analysis, candidate: Candidate) -> Candidate:
        """Score again if the memory holds a secret. Scrubbing every memory for the index is too slow."""
        memory = candidate.memory
        if candidate.score is None or self._indexed_as_shown(memory):
            return candidate
        shown = self.analysis(memory)
        views = [*shown.wholes, *(shown.parts if len(shown.wholes[0].terms) > LONG_TEXT else ())]
        (again,) = weigh(measure(query, [views], self._index.rarity), [candidate.meaning], self._weights)
        return Candidate(memory, again.similarity, again, candidate.meaning)

    def rests_on_hidden(self, query: Analysis, memory: Memory) -> bool:
        """Whether the store's search can only have matched on a private block, a secret or Rumen's text."""
        cleaned = self._clean(memory.content)
        if cleaned == memory.content:
            return False
        asked = set(split_words(query.passage.lower())) - FUNCTION_WORDS
        shown, seen = (len(asked.intersection(split_words(t.lower()))) for t in (cleaned, memory.content))
        return not cleaned.strip() or shown < _SHOWN_SHARE * seen

    def match(self, query: Analysis, candidate: Candidate) -> Match:
        """The candidate, with all that is needed to quote and explain it."""
        memory, similarity, shown = candidate.memory, candidate.similarity, self.analysis(candidate.memory)
        signals = (
            candidate.score.signals() if candidate.score else {"store": Signal(similarity, 1.0, similarity)}
        )
        shared = self._analyzer.shared_words(query, shown)
        return Match(memory, similarity, signals, shared, shown.passage, self.occasions.of(memory))

    def _indexed_as_shown(self, memory: Memory) -> bool:
        cleaned = self._clean(memory.content)
        return cleaned == memory.content or cleaned == strip_private(memory.content)

    def _analysis(self, memory: Memory) -> Analysis:
        row, text = self._index.rows.get(memory.id), self._clean(memory.content)
        if row is not None and self._indexed_as_shown(memory):
            profile = self._index.profile(row)
            if len(profile.terms) <= LONG_TEXT:
                return self._analyzer.skim(text, profile)
        return self._analyzer.analyze(text)

    def _views(self, memory: Memory) -> list[Profile]:
        row = self._index.rows.get(memory.id)
        whole = self.analysis(memory).wholes[0] if row is None else self._index.profile(row)
        return [whole, *(self.analysis(memory).parts if len(whole.terms) > LONG_TEXT else ())]


def ranked(candidates: Iterable[Candidate]) -> list[Candidate]:
    return sorted(candidates, key=lambda each: (-each.similarity, each.memory.id))
