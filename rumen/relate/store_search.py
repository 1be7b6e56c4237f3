"""Everything that is asked of the searchable store for one text."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from uuid import UUID

import numpy as np

from rumen.model import Memory, Session
from rumen.relate.candidates import Candidate
from rumen.relate.corpus import look_up
from rumen.relate.embedder import Embedder
from rumen.relate.meaning import Background
from rumen.relate.reading import Reading
from rumen.relate.shelf import Shelf
from rumen.sources.protocol import SearchableStore

_FIRST_ROWS, _MOST_ROWS = 40, 10_240
_KEYWORDS, _KEYWORD_ROWS = 3, 20
_NEAREST = 60


@dataclass(frozen=True, slots=True)
class Vector:
    literal: str
    model: str | None


class Asker:
    def __init__(
        self,
        store: SearchableStore,
        shelf: Shelf,
        embedder: Embedder | None,
        counts: Counter[str],
        *,
        uses_vectors: bool,
    ) -> None:
        self._store = store
        self._shelf = shelf
        self._counts = counts
        self._uses_vectors = uses_vectors
        self._embedder = embedder

    def vector(self, session: Session, passage: str) -> Vector | None:
        if not self._uses_vectors:
            return None
        if session.vector:
            return Vector(session.vector, session.vector_model)
        if self._embedder and passage:
            self._counts["sessions_embedded"] += 1
            return Vector(self._embedder.embed(passage), self._embedder.marker)
        self._counts["sessions_without_vector"] += 1
        return None

    def pages(self, text: str, vector: Vector | None, threshold: float) -> Iterator[list[Candidate]]:
        """Ever more of the store's rows with its own similarity, while further ones could still be cited."""
        rows = _FIRST_ROWS
        while True:
            self._counts["searches"] += 1
            hits = self._store.search(text, rows, vector.literal if vector else None)
            given = {hit.id: hit.similarity for hit in hits if hit.similarity is not None}
            yield [Candidate(memory, given[memory.id]) for memory in self._shelf.fetch(given)]
            if len(hits) < rows or min(given.values(), default=0) < threshold or rows >= _MOST_ROWS:
                return
            rows *= 4

    def older(self, reading: Reading, text: str, vector: Vector | None) -> list[Memory]:
        """The search's hits that the index does not hold, which is none unless the index is capped."""
        if self._store.search_budget_spent:
            return []
        self._counts["searches"] += 1
        words = self._keywords(reading) or " ".join(text[:200].split()[:_KEYWORDS])
        hits = self._store.search(words, _KEYWORD_ROWS, vector.literal if vector else None)
        return self._shelf.fetch([hit.id for hit in hits if hit.id not in self._shelf.scorer.rows])

    def nearest(self, vector: Vector) -> dict[UUID, float]:
        return self._store.nearest(vector.literal, vector.model, _NEAREST)

    def meanings(self, vector: Vector, memories: Sequence[Memory]) -> dict[UUID, float]:
        ids = self._background.ids | {memory.id for memory in memories}
        return self._background.above(self._store.cosines(vector.literal, vector.model, ids), memories)

    @cached_property
    def _background(self) -> Background:
        return self._shelf.background()

    def _keywords(self, reading: Reading) -> str:
        """Only a few, because the store's search wants every one of them in a memory."""
        vocabulary, whole = self._shelf.scorer.index.reader.vocabulary, reading.wholes[-1]
        heads = look_up(vocabulary.head, reading.words)
        words, heads = reading.words[heads > 0], heads[heads > 0]
        at = np.searchsorted(whole.terms, heads)
        # An error or identifier is what an older memory is likeliest to spell the same way.
        weights = whole.weights[at] * (1 + whole.specific[at])
        chosen: dict[int, str] = {}
        for best in np.argsort(-weights, kind="stable").tolist():
            chosen.setdefault(int(heads[best]), vocabulary.written[words[best]][:100])
            if len(chosen) == _KEYWORDS - bool(whole.specific.any()):
                break
        return " ".join(chosen.values())
