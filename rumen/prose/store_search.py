"""Everything that is asked of Mnestra's own search for one text."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from heapq import nlargest, nsmallest
from statistics import median_low
from uuid import UUID

from rumen.model.sessions import TRANSCRIPT_TYPES, Memory, Session
from rumen.prose.analysis import Analysis
from rumen.prose.embedder import Embedder
from rumen.prose.pool import Pool
from rumen.prose.scorer import Candidate
from rumen.sources.mnestra.store import Mnestra
from rumen.text.words import is_specific

_FIRST_ROWS, _MOST_ROWS = 40, 10_240
_KEYWORDS, _KEYWORD_ROWS = 3, 20
_NEAREST, _VECTORS_A_PASS = 60, 25
_SAMPLE, _LEAST_SAMPLE = 80, 3
_LEAST_ROOM = 0.02


@dataclass(frozen=True, slots=True)
class Embedding:
    literal: str
    model: str | None


class Background:
    """A fixed sample of a store's memories. Each model has its own range of cosines, which these show."""

    def __init__(self, memories: Sequence[Memory]) -> None:
        self._any = nsmallest(_SAMPLE, (m.id for m in memories))
        self._transcripts = nsmallest(_SAMPLE, (m.id for m in memories if m.source_type in TRANSCRIPT_TYPES))
        self.ids = {*self._any, *self._transcripts}

    def above(self, cosines: Mapping[UUID, float], memories: Iterable[Memory]) -> dict[UUID, float]:
        """How far each memory's cosine goes from the usual one (0) towards identity (1).

        A memory is left out where its vector tells nothing: it has none, or the store's are too few or
        all alike.
        """
        usual = _median(cosines, self._any)
        if usual is None:
            return {}
        # A transcript's vector also embeds its chatter, which makes any two transcripts close.
        among_transcripts = max(usual, _median(cosines, self._transcripts) or usual)
        found = {}
        for memory in memories:
            least = among_transcripts if memory.source_type in TRANSCRIPT_TYPES else usual
            if memory.id in cosines and 1 - least >= _LEAST_ROOM:
                found[memory.id] = min(max((cosines[memory.id] - least) / (1 - least), 0.0), 1.0)
        return found


def _median(cosines: Mapping[UUID, float], ids: Iterable[UUID]) -> float | None:
    sample = [cosines[id_] for id_ in ids if id_ in cosines]
    return median_low(sample) if len(sample) >= _LEAST_SAMPLE else None


class StoreSearch:
    def __init__(
        self,
        store: Mnestra,
        pool: Pool,
        embedder: Embedder | None,
        counts: Counter[str],
        *,
        uses_vectors: bool,
    ) -> None:
        self._store = store
        self._pool = pool
        self._counts = counts
        self._uses_vectors = uses_vectors
        self._embedder = embedder
        self._expected: list[Embedding] = []
        self._nearest: dict[Embedding, dict[UUID, float]] = {}

    def vector(self, session: Session, passage: str) -> Embedding | None:
        if not self._uses_vectors:
            return None
        if session.vector:
            return Embedding(session.vector, session.vector_model)
        if self._embedder and passage:
            self._counts["sessions_embedded"] += 1
            return Embedding(self._embedder.embed(passage), self._embedder.marker)
        self._counts["sessions_without_vector"] += 1
        return None

    def pages(self, text: str, vector: Embedding | None, threshold: float) -> Iterator[list[Candidate]]:
        """Search with a growing limit, for as long as further rows could still reach the threshold."""
        rows = _FIRST_ROWS
        while True:
            self._counts["searches"] += 1
            hits = self._store.search(text, rows, vector.literal if vector else None)
            given = {hit.id: hit.similarity for hit in hits if hit.similarity is not None}
            yield [Candidate(memory, given[memory.id]) for memory in self._pool.fetch(given)]
            if len(hits) < rows or min(given.values(), default=0) < threshold or rows >= _MOST_ROWS:
                return
            rows *= 4

    def older(self, query: Analysis, text: str) -> list[Memory]:
        """The search's hits that the index does not hold.

        An index that is not capped holds them all. One search a run is made even so, since a broken
        search must fail the run.
        """
        needless = not self._pool.capped and self._counts["searches"] > 0
        if needless or self._store.search_budget_spent:
            return []
        self._counts["searches"] += 1
        words = self._keywords(query) or " ".join(text[:200].split()[:_KEYWORDS])
        hits = self._store.search(words, _KEYWORD_ROWS)
        return self._pool.fetch([hit.id for hit in hits if hit.id not in self._pool.index.rows])

    def expect(self, sessions: Sequence[Session]) -> None:
        """These come next. One pass over the store's vectors can then serve several of them."""
        self._expected = [
            Embedding(session.vector, session.vector_model) for session in sessions if session.vector
        ]
        self._nearest = {}

    def nearest(self, vector: Embedding) -> dict[UUID, float]:
        if vector not in self._nearest:
            later = self._expected[self._expected.index(vector) :] if vector in self._expected else [vector]
            together = [other for other in later if other.model == vector.model][:_VECTORS_A_PASS]
            found = self._store.nearest([other.literal for other in together], vector.model, _NEAREST)
            self._nearest = dict(zip(together, found, strict=True))
        return self._nearest[vector]

    def meanings(self, vector: Embedding, memories: Sequence[Memory]) -> dict[UUID, float]:
        ids = self._background.ids | {memory.id for memory in memories}
        return self._background.above(self._store.cosines(vector.literal, vector.model, ids), memories)

    @cached_property
    def _background(self) -> Background:
        return Background(self._pool.memories_at(self._pool.searchable))

    def _keywords(self, query: Analysis) -> str:
        """The query's best few words. The store's search wants every one of them in a memory."""
        weights = dict(zip(query.profile.terms.tolist(), query.profile.weights.tolist(), strict=True))
        # An error or identifier is what an older memory is likeliest to spell the same way.
        worth = {
            word[:100]: weights[term] * (1 + is_specific(word))
            for term, word in query.spellings.items()
            if term in weights
        }
        return " ".join(nlargest(_KEYWORDS - any(map(is_specific, worth)), worth, key=worth.__getitem__))
