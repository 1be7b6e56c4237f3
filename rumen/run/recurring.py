"""The recurring problems and the dismissals that the ledger holds, as a batch's sessions meet them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from rumen.ledger.stored_rows import Row, Rows
from rumen.ledger.traces import Trace, home
from rumen.model.evidence import Evidence
from rumen.model.findings import Finding
from rumen.model.keys import fingerprint
from rumen.projects import ProjectRules
from rumen.prose import insights
from rumen.run.drafts import Draft


@dataclass
class _Problem:
    finding: Finding  # it has no evidence while its row is retracted
    row: Row | None = None
    is_old: bool = True

    def add(self, sightings: Sequence[Evidence], score: float) -> None:
        known = self.finding
        if (evidence := insights.merge_sightings(known.evidence, sightings)) != known.evidence:
            text = insights.restate("recurring", None, evidence)
            self.finding = replace(known, evidence=evidence, text=text, score=max(known.score, score))


class Problems:
    def __init__(self, rows: Rows, rules: ProjectRules) -> None:
        self._rules = rules
        prose = [row for row in rows if row.kind in ("prior_art", "recurring") and not row.signatures]
        self._dismissed = [row for row in prose if row.dismissed]
        # Of two that fit a sighting, the dismissed one takes it.
        prose.sort(key=lambda row: (not row.dismissed, not row.stands))
        self._problems = {row.key: _Problem(row.finding, row) for row in prose if row.kind == "recurring"}

    def add(self, draft: Draft) -> bool:
        """Strengthen the problem that the sightings continue, or start one. True if that is dismissed."""
        if not (found := draft.recurring):
            return False
        problem = next((known for known in self._problems.values() if self._continues(known, found)), None)
        if problem is None:
            if self._was_dismissed_as_prior_art(draft, found):
                return False
            problem = self._problems[found.key] = _Problem(found)
        problem.add(found.evidence, found.score)
        problem.is_old &= draft.is_old
        return bool(problem.row and problem.row.dismissed)

    def restore(self, row: Row, found: Finding) -> None:
        """Give a problem back the sightings that it lost."""
        problem, known = self._problems[row.key], list(filter(row.known.has_cited, found.evidence))
        if self._continues(problem, found) and insights.still_recurs([*problem.finding.evidence, *known]):
            problem.add(known, found.score)

    def findings(self) -> Iterator[Finding]:
        for problem in self._problems.values():
            finding, row = problem.finding, problem.row
            if not row or finding.evidence != row.evidence:
                is_news = not (row and all(map(row.known.has_cited, finding.evidence)))
                yield replace(finding, is_news=is_news, is_old=problem.is_old)

    def is_dismissed(self, prior_art: Finding) -> bool:
        """Whether it tells again what the user dismissed, in those words or others."""
        lead, project = prior_art.evidence[0], prior_art.subject.project if prior_art.subject else None
        for row in self._dismissed:
            if row.kind == "recurring" and lead.memory_id in row.known.cited:
                return True
            applies = self._may_meet if row.kind == "recurring" else self._is_home
            if applies(row.known, project) and row.known.is_retold_by(lead):
                return True
        return False

    def _continues(self, problem: _Problem, found: Finding) -> bool:
        known, row = problem.finding, problem.row
        if known.key == found.key:
            return True
        # The sightings of one problem never cross an isolated project's border, so one of each will do.
        project = found.evidence[0].project
        if known.evidence:
            if not self._rules.may_relate(known.evidence[0].project, project):
                return False
            if insights.same_problem(known.evidence, found.evidence):
                return True
        elif row and not self._may_meet(row.known, project):
            return False
        if not row or (row.stands and not row.dismissed):
            return False
        # Its quotes may be gone, so its trace decides.
        similar = sum(map(row.known.is_retold_by, found.evidence))
        cited = sum(map(row.known.has_cited, found.evidence))
        return 2 * similar > len(found.evidence) or (cited > 1 and (similar > 0 or not row.known.evidence))

    def _was_dismissed_as_prior_art(self, draft: Draft, found: Finding) -> bool:
        """In one of the sessions that met the problem, or in one of their projects."""
        sessions = {fingerprint("prior_art", match.memory.session_key) for match in draft.relation.sightings}
        return any(
            row.known.is_about(None, [item])
            if row.key in sessions
            else self._is_home(row.known, item.project) and row.known.is_retold_by(item)
            for row in self._dismissed
            if row.kind == "prior_art"
            for item in found.evidence
        )

    def _is_home(self, known: Trace, project: str | None) -> bool:
        return any(home(name) in known.homes for name in (project, *self._rules.names(project)))

    def _may_meet(self, known: Trace, project: str | None) -> bool:
        """`ProjectRules.may_relate`, for a row that may no longer name its projects."""
        isolated = any(self._is_home(known, name) for name in self._rules.isolated)
        return self._is_home(known, project) or not (isolated or self._rules.is_isolated(project))
