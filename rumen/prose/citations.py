"""Gathering one text's candidates from the index and the store, and choosing which to cite."""

from bisect import insort
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from datetime import timedelta
from itertools import compress
from uuid import UUID

from rumen.model.matches import Match
from rumen.model.sessions import TRANSCRIPT_TYPES, Memory, Session, SessionRef, cross_project
from rumen.projects import ProjectRules
from rumen.prose.analysis import Analysis
from rumen.prose.occasions import are_copies, belongs_to_session, is_continued_work
from rumen.prose.pool import Pool, Timeline
from rumen.prose.scorer import Candidate, Scorer
from rumen.prose.store_search import Embedding, StoreSearch
from rumen.prose.vocabulary import Flags, Floats
from rumen.settings import Settings

SHORTLIST = 24
_LONGEST_SHORTLIST = 1_536


class Admission:
    """Which memories one session may be told of."""

    def __init__(
        self,
        pool: Pool,
        rules: ProjectRules,
        session: Memory,
        banned: Collection[UUID],
        among: Collection[UUID],
    ) -> None:
        """`session` is the session's stand-in. `Finder.prior_art_for` explains `banned` and `among`."""
        self._among = among
        self._occasions = pool.occasions
        self._clean = pool.scorer.clean
        self._rules = rules
        self._session = session
        self._banned = banned
        self._dismissed = pool.fetch(banned)

    def may_cite(self, candidate: Candidate) -> bool:
        wanted = not self._among or candidate.memory.id in self._among
        return wanted and self.admits(candidate.memory) and not self.is_continued_work(candidate)

    def admits(self, memory: Memory) -> bool:
        session = self._session
        if not self._rules.may_relate(session.project, memory.project):
            return False
        return not (
            self._occasions.same_session_or_fork(memory, session)
            or belongs_to_session(memory, session)
            or self.is_dismissed(memory)
        )

    def is_continued_work(self, candidate: Candidate) -> bool:
        problem = candidate.problem
        return problem is not None and is_continued_work(
            self._session, candidate.memory, frozenset(problem.stems), self._clean
        )

    def is_dismissed(self, memory: Memory) -> bool:
        return memory.id in self._banned or any(
            self._occasions.same(memory, other) or are_copies(memory.content, other.content)
            for other in self._dismissed
        )


@dataclass(frozen=True, slots=True)
class Citations:
    matches: tuple[Match, ...]
    near_miss: Candidate | None  # only in place of matches
    scored: Sequence[Candidate]  # every candidate that Rumen scored
    given: Sequence[Candidate]  # every candidate that the store scored


class CitationSearch:
    def __init__(
        self, pool: Pool, search: StoreSearch | None, settings: Settings, *, store_scores: bool
    ) -> None:
        self._pool = pool
        self._search = search
        self._store_scores = store_scores
        self._threshold = settings.min_similarity
        self._wait = timedelta(days=settings.same_project_days)

    def citable(self, ref: SessionRef, query: Analysis) -> Flags:
        """The rows that Rumen's own similarity may cite."""
        pool = self._pool
        rows = pool.stored & pool.reachable(ref.project)
        if self._store_scores:
            rows &= ~pool.searchable
        return rows if query.typed else rows & pool.timeline.prior(ref, self._wait)

    def cite(
        self,
        session: Session,
        text: str,
        query: Analysis,
        rankings: Sequence[Floats],
        admits: Callable[[Candidate], bool],
        limit: int,
    ) -> Citations:
        scorer, search, ref = self._pool.scorer, self._search, session.ref
        pages, hits, vector = self._search_store(session, text, query)
        if hits and not query.typed:
            hits = list(compress(hits, Timeline(hits).prior(ref, self._wait)))

        def usable(candidate: Candidate) -> bool:
            return admits(candidate) and not (
                self._store_scores and scorer.matched_on_hidden_text(query, candidate.memory)
            )

        citable, size, given = self.citable(ref, query), max(SHORTLIST, 2 * limit), next(pages, [])
        while True:  # widen until copies and exclusions no longer crowd out what could be cited
            listed = self._pool.index.shortlist(rankings, citable, size)
            memories = [*listed, *hits]
            scored = scorer.score(
                query, memories, search.meanings(vector, memories) if search and vector else None
            )
            chosen, near_miss = _choose(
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
                len(listed) >= size
                and sum(candidate.similarity >= self._threshold for candidate in scored) > size / 2
            )
            if (more := next(pages, None)) is not None:
                given = more
            elif crowded and size < _LONGEST_SHORTLIST:
                size *= 4
            else:
                break
        matches = self._with_named_fixes(query, chosen, admits)[:limit]
        return Citations(matches, None if matches else near_miss, scored, given)

    def _with_named_fixes(
        self, query: Analysis, chosen: Sequence[Candidate], admits: Callable[[Candidate], bool]
    ) -> tuple[Match, ...]:
        """After each match, the memory that its store names as its fix. That need share no word."""
        pool, matches = self._pool, {}
        for candidate in chosen:
            if candidate.memory.id in matches:
                continue
            matches[candidate.memory.id] = match = pool.scorer.match(query, candidate)
            for fix in pool.fetch([candidate.memory.fixed_by] if candidate.memory.fixed_by else []):
                if admits(Candidate(fix, candidate.similarity)):
                    matches[fix.id] = pool.scorer.named_fix(match, fix)
        return tuple(matches.values())

    def _search_store(
        self, session: Session, text: str, query: Analysis
    ) -> tuple[Iterator[list[Candidate]], list[Memory], Embedding | None]:
        """Rows that the store scores, rows that it only suggests, and the vector to judge those by."""
        search = self._search
        if search is None:
            return iter(()), [], None
        vector = search.vector(session, query.passage)
        if self._store_scores:
            return search.pages(text, vector, self._threshold), [], None
        hits = search.older(query, text)
        if vector and self._pool.index.rarity.has_subject(query.profile):
            return iter(()), hits + self._pool.fetch(search.nearest(vector)), vector
        return iter(()), hits, None


def _choose(
    scorer: Scorer,
    query: Analysis,
    candidates: Sequence[Candidate],
    *,
    project: str | None,
    threshold: float,
    limit: int,
    admits: Callable[[Candidate], bool],
) -> tuple[list[Candidate], Candidate | None]:
    """Distinct pieces of evidence at or above the threshold, and the best one below it.

    `admits` holds the costly rules, so it is asked only about the candidates that are reached.
    """

    def order(candidate: Candidate) -> tuple[float, bool, bool, int]:
        """The best is last. In a tie, another project is better, and then a note."""
        memory = candidate.memory
        is_note = memory.source_type not in TRANSCRIPT_TYPES
        return candidate.similarity, cross_project(project, memory.project), is_note, -memory.id.int

    waiting = sorted(candidates, key=order)
    checked = set()
    chosen: list[Candidate] = []
    while waiting and len(chosen) < limit:
        best = waiting.pop()
        if best.memory.id not in checked:
            checked.add(best.memory.id)
            if not admits(best):
                continue
            if (verified := scorer.without_secrets(query, best)) is not best:
                insort(waiting, verified, key=order)
                continue
        if (best.score and not best.similarity) or any(
            _is_same_evidence(scorer, best, cited) for cited in chosen
        ):
            continue
        if best.similarity < threshold:
            return chosen, best
        chosen.append(best)
    return chosen, None


def _is_same_evidence(scorer: Scorer, one: Candidate, other: Candidate) -> bool:
    if scorer.occasions.same(one.memory, other.memory):
        return True
    mine, theirs = (scorer.profile(memory).terms.tolist() for memory in (one.memory, other.memory))
    if len(set(mine).intersection(theirs)) * 2 < max(len(mine), len(theirs)):
        return False  # the usual case, and far quicker to see than from the texts
    return are_copies(scorer.analysis(one.memory).passage, scorer.analysis(other.memory).passage)
