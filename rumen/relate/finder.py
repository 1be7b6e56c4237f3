"""Prior art for sessions, and for any text."""

from collections import Counter
from collections.abc import Callable, Collection, Iterator, Sequence
from datetime import UTC, datetime
from functools import cached_property, partial
from uuid import UUID

import numpy as np

from rumen.errors import SessionError
from rumen.model import (
    MAX_CITATIONS,
    MAX_TEXT_CHARS,
    Memory,
    Relation,
    Session,
    SessionRef,
    cross_project,
    text_hash,
)
from rumen.relate.candidates import Query
from rumen.relate.citing import SHORTLIST, Citer
from rumen.relate.decisions import Decisions
from rumen.relate.embedder import Embedder
from rumen.relate.occasions import copies, is_own
from rumen.relate.recurring import same_problem, sightings
from rumen.relate.score import CITABLE
from rumen.relate.shelf import Shelf, stand_in
from rumen.relate.store_search import Asker
from rumen.settings import Settings
from rumen.sources.library import Library
from rumen.text.own_text import clean

# Low on purpose: a needless "you left this open" annoys more than a missing one costs.
_TAKEN_UP = 0.55
# No row with a rough score below this is likely to be a sighting, and most sessions then have none to score.
_WORTH_A_LOOK = 0.25


class Finder:
    """One run's finder. It reads the stores when first needed, and only once."""

    def __init__(self, library: Library, settings: Settings) -> None:
        self._library = library
        self._settings = settings
        store = library.searchable
        self._store_scores = bool(store and store.gives_similarity and settings.scorer != "rumen")
        self._counts: Counter[str] = Counter()
        self._prepared: Shelf | None = None
        self._embedder: Embedder | None = None

    def prepare(self, progress: Callable[[int], None] | None = None) -> None:
        """Build the index. Even beside a store's own similarity it tells chatter and finds sightings."""
        if self._prepared is None:
            if self._settings.embeddings == "openai":  # a missing key shows before any session is claimed
                self._embedder = Embedder(self._settings)
            self._prepared = Shelf(self._library, self._settings.index_limit, progress)

    def relate(
        self, sessions: Sequence[Session], banned: Callable[[SessionRef], Collection[UUID]] = lambda _: ()
    ) -> Iterator[Relation | tuple[Session, SessionError]]:
        """One result for each session, in order. `banned` names the memories that the user dismissed."""
        for session in sessions:
            try:
                yield self._relate(session, banned(session.ref))
            except SessionError as error:
                yield session, error

    def related(self, text: str, project: str | None, limit: int) -> Relation:
        """Prior art for any text, whatever its age. A verbatim copy is a good match."""
        text, project = text[:MAX_TEXT_CHARS], self._library.rules.name(project)
        session = Session(SessionRef(UUID(int=0), "", project, text_hash(text), datetime.now(UTC)), text)
        if not (cleaned := clean(text)).strip():
            return Relation(session, "")
        query = Query(self._shelf.scorer.index.reader.read(cleaned, typed=True), typed=True)
        closeness = self._shelf.scorer.closeness(query)
        admits = partial(self._may_relate, project)
        cited = self._citer.cite(session, cleaned, query, closeness, admits, limit)
        return Relation(session, query.reading.passage, cited.matches, cited.near_miss)

    def returned_to(self, session: Session, statement: str, later: Sequence[Session]) -> bool:
        """Whether any later session or memory took up this open problem. In doubt, it did."""
        shelf, ref = self._shelf, session.ref
        scorer, own = shelf.scorer, stand_in(session)
        others = [stand_in(each) for each in later if self._may_relate(ref.project, stand_in(each))]
        allowed = shelf.later(ref) & shelf.reachable(ref.project)
        for text, typed, bar in ((statement, True, _TAKEN_UP), (session.text, False, CITABLE)):
            query = Query(scorer.index.reader.read(clean(text), typed=typed), typed)
            memories = [*scorer.shortlist(scorer.closeness(query), allowed, SHORTLIST), *others]
            close = (each.memory for each in scorer.score(query, memories) if each.similarity >= bar)
            if any(scorer.occasions.session_key(memory) != own.session_key for memory in close):
                return True
        return False

    def stats(self) -> dict[str, object]:
        store, shelf = self._library.searchable, self._prepared
        return {
            "scorer": "store" if self._store_scores else "rumen",
            "memories_indexed": shelf.indexed if shelf else 0,
            "index_capped": self._library.capped,
            "search_budget_spent": bool(store and store.search_budget_spent),
            **{
                name: self._counts[name]
                for name in ("searches", "sessions_without_vector", "sessions_embedded")
            },
        }

    @property
    def _shelf(self) -> Shelf:
        self.prepare()
        assert self._prepared
        return self._prepared

    @cached_property
    def _citer(self) -> Citer:
        store, shelf = self._library.searchable, self._shelf
        uses_vectors = self._settings.embeddings != "none"
        asker = (
            Asker(store, shelf, self._embedder, self._counts, uses_vectors=uses_vectors) if store else None
        )
        return Citer(shelf, asker, self._settings, store_scores=self._store_scores)

    @cached_property
    def _decisions(self) -> Decisions:
        return Decisions(self._shelf.scorer, self._library.replacements())

    def _may_relate(self, project: str | None, memory: Memory) -> bool:
        return self._library.rules.may_relate(project, memory.project)

    def _relate(self, session: Session, banned: Collection[UUID]) -> Relation:
        shelf, ref, own = self._shelf, session.ref, stand_in(session)
        scorer, cleaned = shelf.scorer, clean(session.text)
        companions = [clean(memory.content) for memory in shelf.companions(ref)]
        if not cleaned.strip() and (self._store_scores or not companions):
            return Relation(session, "")
        query = Query(scorer.index.reader.read(cleaned, companions))
        dismissed = shelf.fetch(banned)

        def is_dismissed(memory: Memory) -> bool:
            return memory.id in banned or any(
                scorer.occasions.same(memory, other) or copies(memory.content, other.content)
                for other in dismissed
            )

        def admits(memory: Memory) -> bool:
            return self._may_relate(ref.project, memory) and not (is_own(memory, own) or is_dismissed(memory))

        closeness = scorer.closeness(query)
        cited = self._citer.cite(session, cleaned, query, closeness, admits, MAX_CITATIONS)
        reachable = shelf.reachable(ref.project)
        # Sightings may also be recent, later, or other sessions: whatever prior art had to leave out.
        rest = ~self._citer.citable(ref, query) & ~shelf.during(ref) & reachable
        rest &= np.max(closeness[: len(query.reading.wholes)], axis=0) >= _WORTH_A_LOOK
        found = scorer.score(query, scorer.shortlist(closeness, rest, 2 * SHORTLIST))
        threshold = self._settings.min_similarity
        if self._store_scores:  # what the store scores below the threshold is cited nowhere
            passed = {each.memory.id for each in cited.given if each.similarity >= threshold}
            found = [one for one in found if one.memory.id in passed or not shelf.is_searchable(one.memory)]
        bar = max(same_problem(closeness[0] * (reachable & shelf.stored)), threshold)
        seen = sightings(scorer, query, own, [*cited.scored, *found], bar, admits)
        # Another project may well have decided otherwise.
        leans_on = self._decisions.leaned_on(
            ref, query, lambda memory: not cross_project(ref.project, memory.project) and admits(memory)
        )
        close = (each.memory for each in (*cited.given, *cited.scored) if each.similarity >= threshold)
        met_dismissed = not cited.matches and any(map(is_dismissed, close))
        passage = query.reading.passage
        return Relation(session, passage, cited.matches, cited.near_miss, seen, leans_on, met_dismissed)
