"""Finding and scoring the memories that resemble a text."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import compress
from uuid import UUID

import numpy as np

from rumen.model import Match, Memory
from rumen.relate.corpus import Flags, Floats
from rumen.relate.index import Index
from rumen.relate.occasions import Occasions
from rumen.relate.profile import ROUTINE_RARITY, Profile
from rumen.relate.reading import Reading
from rumen.relate.score import Score, given, score
from rumen.relate.vocabulary import split_words
from rumen.text.lexicon import FUNCTION_WORDS
from rumen.text.own_text import clean
from rumen.text.privacy import strip_private

# A memory with more terms than this is also compared passage by passage.
_LONG = 150
_SHOWN_SHARE = 0.7


@dataclass(frozen=True, slots=True)
class Query:
    reading: Reading
    typed: bool = False


@dataclass(frozen=True, slots=True)
class Candidate:
    memory: Memory
    similarity: float
    score: Score | None = None  # None where the similarity is the store's own
    meaning: float | None = None


class Scorer:
    def __init__(self, index: Index, occasions: Occasions) -> None:
        self.index = index
        self.occasions = occasions
        self.rows = {memory.id: row for row, memory in enumerate(index.memories)}
        self._clean = lru_cache(maxsize=4_096)(clean)
        self.reading = lru_cache(maxsize=4_096)(self._reading)

    def closeness(self, query: Query) -> list[Floats]:
        """Rough scores of every row, which only pick the rows that are worth a close look."""
        whole, rarity = query.reading.wholes[-1], self.index.reader.rarity
        found = [self.index.cosines(each.terms, each.weights) for each in query.reading.wholes]
        if query.reading.parts and whole.specific.any():  # a passage matches on these, or on an error's words
            terms = whole.terms[whole.specific]
            found.append(self.index.cosines(terms, rarity.of(terms) ** 2))
        if len(whole.terms) > _LONG and (
            errors := list(compress(query.reading.parts, query.reading.failing))
        ):
            terms = np.unique(np.concatenate([each.terms for each in errors]))
            found.append(self.index.cosines(terms, rarity.of(terms) ** 2))
        return found

    def shortlist(self, closeness: Sequence[Floats], allowed: Flags, size: int) -> list[Memory]:
        rows: dict[int, None] = {}
        for at, rough in enumerate(closeness):
            rows |= dict.fromkeys(_best(rough * allowed, size if at == 0 else size // 3 + 1))
        return [self.index.memories[row] for row in rows]

    def score(
        self, query: Query, memories: Iterable[Memory], meanings: Mapping[UUID, float] | None = None
    ) -> list[Candidate]:
        """Best first."""
        unique = list({memory.id: memory for memory in memories}.values())
        views = [self._views(memory) for memory in unique]
        extra = [
            meanings.get(memory.id) if meanings and self.has_subject(whole) else None
            for memory, (whole, *_) in zip(unique, views, strict=True)
        ]
        scores = score(query.reading, views, self.index.reader.rarity, extra, typed=query.typed)
        found = zip(unique, scores, extra, strict=True)
        return ranked(Candidate(memory, each.similarity, each, meaning) for memory, each, meaning in found)

    def verified(self, query: Query, candidate: Candidate) -> Candidate:
        """Scored again without its secrets. Scrubbing every memory for the index would take too long."""
        memory = candidate.memory
        if candidate.score is None or self._indexed_as_shown(memory):
            return candidate
        reading = self.reading(memory)
        views = [*reading.wholes, *(reading.parts if len(reading.wholes[0].terms) > _LONG else ())]
        rarity = self.index.reader.rarity
        (again,) = score(query.reading, [views], rarity, [candidate.meaning], typed=query.typed)
        return Candidate(memory, again.similarity, again, candidate.meaning)

    def rests_on_hidden(self, query: Query, memory: Memory) -> bool:
        """A store's search also sees private blocks, secrets and Rumen's own text. Did it need them?"""
        cleaned = self._clean(memory.content)
        if cleaned == memory.content:
            return False
        asked = set(split_words(query.reading.passage.lower())) - FUNCTION_WORDS
        shown, seen = (len(asked.intersection(split_words(t.lower()))) for t in (cleaned, memory.content))
        return not cleaned.strip() or shown < _SHOWN_SHARE * seen

    def has_subject(self, profile: Profile) -> bool:
        """It holds more than routine words. The vectors of two such texts are close, and mean nothing."""
        return bool((self.index.reader.rarity.of(profile.terms) > ROUTINE_RARITY).any())

    def match(self, query: Query, candidate: Candidate) -> Match:
        reading = self.reading(candidate.memory)
        return Match(
            candidate.memory,
            candidate.similarity,
            candidate.score.signals() if candidate.score else given(candidate.similarity),
            self.index.reader.shared_words(query.reading, reading),
            reading.passage,
            self.occasions.of(candidate.memory),
        )

    def _indexed_as_shown(self, memory: Memory) -> bool:
        cleaned = self._clean(memory.content)
        return cleaned == memory.content or cleaned == strip_private(memory.content)

    def _reading(self, memory: Memory) -> Reading:
        row, text = self.rows.get(memory.id), self._clean(memory.content)
        if row is not None and self._indexed_as_shown(memory):
            profile = self.index.profile(row)
            if len(profile.terms) <= _LONG:
                return self.index.reader.skim(text, profile)
        return self.index.reader.read(text)

    def _views(self, memory: Memory) -> list[Profile]:
        row = self.rows.get(memory.id)
        whole = self.reading(memory).wholes[0] if row is None else self.index.profile(row)
        return [whole, *(self.reading(memory).parts if len(whole.terms) > _LONG else ())]


def ranked(candidates: Iterable[Candidate]) -> list[Candidate]:
    return sorted(candidates, key=lambda each: (-each.similarity, each.memory.id))


def _best(scores: Floats, size: int) -> list[int]:
    """The rows with the highest positive scores. Of equal ones, the first."""
    rows = np.flatnonzero(scores > 0)
    if len(rows) > size:
        rows = rows[scores[rows] >= np.partition(scores[rows], -size)[-size]]
    return [int(row) for row in rows[np.argsort(-scores[rows], kind="stable")[:size]]]
