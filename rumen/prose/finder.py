"""The entry point of this package: prior art for sessions, and for any text.

A text is analyzed (`analysis.py`), the index shortlists memories for it (`index.py`), these are scored
(`scorer.py`), and the best are cited (`citations.py`).
"""

from collections import Counter
from collections.abc import Callable, Collection, Sequence
from datetime import UTC, datetime, timedelta
from functools import cached_property
from typing import Literal
from uuid import UUID

from rumen.model.keys import text_hash
from rumen.model.matches import MAX_CITATIONS, Match, Relation
from rumen.model.sessions import MAX_TEXT_CHARS, Memory, Session, SessionRef, cross_project
from rumen.privacy.own_text import clean
from rumen.prose.analysis import Analysis
from rumen.prose.citations import SHORTLIST, Admission, Citations, CitationSearch
from rumen.prose.decisions import Decisions
from rumen.prose.embedder import Embedder
from rumen.prose.pool import Pool, stand_in
from rumen.prose.recurring import sightings, threshold_for_notes
from rumen.prose.scorer import CITABLE
from rumen.prose.statements import text_of
from rumen.prose.store_search import StoreSearch
from rumen.prose.vocabulary import Floats
from rumen.settings import Settings
from rumen.sources.library import Library

# The similarity at which a later text has taken up an open problem.
# Low on purpose: a needless "you left this open" annoys more than a missing one costs.
_TAKEN_UP = 0.55

Silence = Literal["nothing_older", "waiting", "no_problem", "continued", "not_close"]


class Finder:
    """One run's finder. It reads the stores when first needed, and only once."""

    def __init__(self, library: Library, settings: Settings) -> None:
        self._library = library
        self._settings = settings
        store = library.mnestra
        self._store_scores = bool(store and store.gives_similarity and settings.scorer != "rumen")
        self._counts: Counter[str] = Counter()
        self._silent: Counter[Silence] = Counter()
        self._prepared: Pool | None = None
        self._embedder: Embedder | None = None

    def prepare(self, progress: Callable[[int], None] | None = None) -> None:
        """Build the index. Chatter and sightings need it, even where the store gives the similarity."""
        if self._prepared is None:
            if self._settings.embeddings == "openai":  # a missing key shows before any session is claimed
                self._embedder = Embedder(self._settings)
            self._prepared = Pool(self._library, self._settings.index_limit, progress)

    def expect(self, sessions: Sequence[Session]) -> None:
        """Name the sessions that are about to be related. It only saves time."""
        if self._search:
            self._search.expect(sessions)

    def prior_art_for(
        self, session: Session, banned: Collection[UUID] = (), among: Collection[UUID] = ()
    ) -> Relation:
        """Raises SessionError.

        `banned` names the memories that the user dismissed, and `among`, if given, the only ones to cite.
        """
        pool, ref, own = self._pool, session.ref, stand_in(session)
        cleaned = pool.without_copied_turns(session)
        companions = [clean(text_of(memory)) for memory in pool.companions(ref)]
        if not cleaned.strip() and (self._store_scores or not companions):
            return Relation(session, "")
        query = pool.scorer.analyze(cleaned, companions)
        admission = Admission(pool, self._library.policy, own, banned, among)
        rankings = pool.scorer.rankings(query)
        cited = self._citations.cite(session, cleaned, query, rankings, admission.may_cite, MAX_CITATIONS)
        seen = self._sightings(ref, own, query, rankings, cited, admission)
        # Another project may well have decided otherwise.
        leans_on = self._decisions.followed_after_replacement(
            ref,
            query,
            lambda memory: not cross_project(ref.project, memory.project) and admission.admits(memory),
        )
        threshold = self._settings.min_similarity
        close = [
            candidate for candidate in (*cited.given, *cited.scored) if candidate.similarity >= threshold
        ]
        met_dismissed = not cited.matches and any(
            admission.is_dismissed(candidate.memory) for candidate in close
        )
        passage = query.passage or " ".join(
            stated.statement.text for stated in query.statements if query.problems
        )
        if passage and not cited.matches and not met_dismissed:
            self._silent[self._why_silent(ref, query, any(map(admission.is_continued_work, close)))] += 1
        # A run reports only which memory came close, so no quote is prepared.
        missed = cited.near_miss and Match(cited.near_miss.memory, cited.near_miss.similarity, {}, (), "", "")
        return Relation(session, passage, cited.matches, missed, seen, leans_on, met_dismissed)

    def _sightings(
        self,
        ref: SessionRef,
        own: Memory,
        query: Analysis,
        rankings: Sequence[Floats],
        cited: Citations,
        admission: Admission,
    ) -> tuple[Match, ...]:
        pool, threshold = self._pool, self._settings.min_similarity
        reachable = pool.reachable(ref.project)
        # Sightings may also be recent, later, or other sessions: whatever prior art had to leave out.
        rest = ~self._citations.citable(ref, query) & ~pool.timeline.during(ref) & reachable
        found = pool.scorer.score(query, pool.index.shortlist(rankings, rest, SHORTLIST // 2))
        if self._store_scores:  # what the store scores below the threshold is cited nowhere
            passed = {candidate.memory.id for candidate in cited.given if candidate.similarity >= threshold}
            found = [
                seen for seen in found if seen.memory.id in passed or not pool.is_searchable(seen.memory)
            ]
        crowd = rankings[0] * (reachable & pool.stored)
        thresholds = (
            max(CITABLE, threshold),
            max(threshold_for_notes(crowd, pool.scorer.citable_strength), threshold),
        )
        return sightings(pool.scorer, query, own, [*cited.scored, *found], thresholds, admission.may_cite)

    def _why_silent(self, ref: SessionRef, query: Analysis, is_continued_work: bool) -> Silence:
        if self._store_scores:
            return "not_close"
        if not self._citations.citable(ref, query).any():
            older = (
                self._pool.timeline.prior(ref, timedelta())
                & self._pool.stored
                & self._pool.reachable(ref.project)
            )
            return "waiting" if older.any() else "nothing_older"
        if is_continued_work:
            return "continued"
        return "not_close" if query.problems else "no_problem"

    def related(self, text: str, project: str | None, limit: int) -> Relation:
        """Prior art for any text, whatever its age. A verbatim copy is a good match."""
        text, project = text[:MAX_TEXT_CHARS], self._library.policy.name(project)
        session = Session(SessionRef(UUID(int=0), "", project, text_hash(text), datetime.now(UTC)), text)
        if not (cleaned := clean(text)).strip():
            return Relation(session, "")
        query = self._pool.scorer.analyze(cleaned, typed=True)
        rankings = self._pool.scorer.rankings(query)
        cited = self._citations.cite(
            session,
            cleaned,
            query,
            rankings,
            lambda candidate: self._may_relate(project, candidate.memory),
            limit,
        )
        missed = cited.near_miss and self._pool.scorer.match(query, cited.near_miss)
        return Relation(session, query.passage, cited.matches, missed)

    def returned_to(self, session: Session, statement: str, later: Sequence[Session]) -> bool:
        """Whether any later session or memory took up this open problem. In doubt, it did."""
        pool, ref = self._pool, session.ref
        scorer, own = pool.scorer, stand_in(session)
        others = [stand_in(other) for other in later if self._may_relate(ref.project, stand_in(other))]
        allowed = pool.timeline.later(ref) & pool.reachable(ref.project)
        for text, typed, threshold in ((statement, True, _TAKEN_UP), (session.text, False, CITABLE)):
            query = pool.scorer.analyze(clean(text), typed=typed)
            memories = [*pool.index.shortlist(pool.scorer.rankings(query), allowed, SHORTLIST), *others]
            close = (
                candidate.memory
                for candidate in scorer.resemblance(query, memories)
                if candidate.similarity >= threshold
            )
            if any(pool.occasions.session_key(memory) != own.session_key for memory in close):
                return True
        return False

    def rarity(self, term: str) -> float:
        return self._pool.index.rarity.of_stem(term)

    def stats(self) -> dict[str, object]:
        store, pool = self._library.mnestra, self._prepared
        return {
            "scorer": "store" if self._store_scores else "rumen",
            "memories_indexed": int(pool.stored.sum()) if pool else 0,
            "index_capped": self._library.capped,
            "search_budget_spent": bool(store and store.search_budget_spent),
            "silent": dict(self._silent),
            **{
                name: self._counts[name]
                for name in ("searches", "sessions_without_vector", "sessions_embedded")
            },
        }

    @property
    def _pool(self) -> Pool:
        self.prepare()
        assert self._prepared
        return self._prepared

    @cached_property
    def _search(self) -> StoreSearch | None:
        store, vectors = self._library.mnestra, self._settings.embeddings != "none"
        if store is None:
            return None
        return StoreSearch(store, self._pool, self._embedder, self._counts, uses_vectors=vectors)

    @cached_property
    def _citations(self) -> CitationSearch:
        return CitationSearch(self._pool, self._search, self._settings, store_scores=self._store_scores)

    @cached_property
    def _decisions(self) -> Decisions:
        return Decisions(self._pool.scorer, self._library.replacements())

    def _may_relate(self, project: str | None, memory: Memory) -> bool:
        return self._library.policy.may_relate(project, memory.project)
