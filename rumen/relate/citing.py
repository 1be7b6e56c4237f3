"""Gathering one text's candidates from the index and the store, until its citations are settled."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from datetime import timedelta

from rumen.model import Match, Memory, Session, SessionRef
from rumen.relate.candidates import Candidate, Query
from rumen.relate.choose import choose
from rumen.relate.corpus import Flags, Floats
from rumen.relate.shelf import Shelf, is_prior
from rumen.relate.store_search import Asker, Vector
from rumen.settings import Settings

SHORTLIST = 24
_LONGEST_SHORTLIST = 1_536


@dataclass(frozen=True, slots=True)
class Cited:
    matches: tuple[Match, ...]
    near_miss: Match | None
    scored: Sequence[Candidate]  # all that Rumen's own similarity judged on the way
    given: Sequence[Candidate]  # and all that the store's did


class Citer:
    def __init__(self, shelf: Shelf, asker: Asker | None, settings: Settings, *, store_scores: bool) -> None:
        self._shelf = shelf
        self._asker = asker
        self._store_scores = store_scores
        self._threshold = settings.min_similarity
        self._gap = timedelta(days=settings.same_project_days)

    def citable(self, ref: SessionRef, query: Query) -> Flags:
        """The rows that Rumen's own similarity may cite."""
        shelf = self._shelf
        rows = shelf.stored & shelf.reachable(ref.project)
        if self._store_scores:
            rows &= ~shelf.searchable
        return rows if query.typed else rows & shelf.prior(ref, self._gap)

    def cite(
        self,
        session: Session,
        text: str,
        query: Query,
        closeness: Sequence[Floats],
        admits: Callable[[Memory], bool],
        limit: int,
    ) -> Cited:
        scorer, asker, ref = self._shelf.scorer, self._asker, session.ref
        pages, hits, vector = self._ask(session, text, query)
        hits = [memory for memory in hits if query.typed or is_prior(memory, ref, self._gap)]

        def usable(memory: Memory) -> bool:
            return admits(memory) and not (self._store_scores and scorer.rests_on_hidden(query, memory))

        citable, size, given = self.citable(ref, query), max(SHORTLIST, 2 * limit), next(pages, [])
        while True:  # widen until copies and exclusions no longer crowd out what could be cited
            listed = scorer.shortlist(closeness, citable, size)
            memories = [*listed, *hits]
            scored = scorer.score(
                query, memories, asker.meanings(vector, memories) if asker and vector else None
            )
            chosen, near_miss = choose(
                scorer,
                query,
                [*given, *scored],
                project=ref.project,
                threshold=self._threshold,
                limit=limit,
                admits=usable,
            )
            if len(chosen) == limit:
                break
            crowded = (
                len(listed) >= size and sum(each.similarity >= self._threshold for each in scored) > size / 2
            )
            if (more := next(pages, None)) is not None:
                given = more
            elif crowded and size < _LONGEST_SHORTLIST:
                size *= 4
            else:
                break
        matches = tuple(scorer.match(query, each) for each in chosen)
        return Cited(matches, scorer.match(query, near_miss) if near_miss else None, scored, given)

    def _ask(
        self, session: Session, text: str, query: Query
    ) -> tuple[Iterator[list[Candidate]], list[Memory], Vector | None]:
        """Rows that the store scores, rows that it only suggests, and the vector to judge those by."""
        asker = self._asker
        if asker is None:
            return iter(()), [], None
        vector = asker.vector(session, query.reading.passage)
        if self._store_scores:
            return asker.pages(text, vector, self._threshold), [], None
        hits = asker.older(query.reading, text, vector)
        if vector and self._shelf.scorer.has_subject(query.reading.wholes[-1]):
            return iter(()), hits + self._shelf.fetch(asker.nearest(vector)), vector
        return iter(()), hits, None
