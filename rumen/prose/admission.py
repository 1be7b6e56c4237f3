"""Which memories one session may be told of."""

from collections.abc import Collection
from uuid import UUID

from rumen.model import Memory
from rumen.projects import ProjectRules
from rumen.prose.continued import goes_on
from rumen.prose.occasions import copies, is_own
from rumen.prose.pool import Pool
from rumen.prose.scorer import Candidate


class Admission:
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

    def is_news(self, candidate: Candidate) -> bool:
        wanted = not self._among or candidate.memory.id in self._among
        return wanted and self.admits(candidate.memory) and not self.goes_on(candidate)

    def admits(self, memory: Memory) -> bool:
        session = self._session
        if not self._rules.may_relate(session.project, memory.project):
            return False
        return not (
            self._occasions.same_line(memory, session) or is_own(memory, session) or self.is_dismissed(memory)
        )

    def goes_on(self, candidate: Candidate) -> bool:
        problem = candidate.problem
        return problem is not None and goes_on(
            self._session, candidate.memory, frozenset(problem.stems), self._clean
        )

    def is_dismissed(self, memory: Memory) -> bool:
        return memory.id in self._banned or any(
            self._occasions.same(memory, other) or copies(memory.content, other.content)
            for other in self._dismissed
        )
