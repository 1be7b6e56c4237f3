"""The recurring problems and the dismissals that the ledger holds, as a batch's sessions meet them."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

from rumen.ledger.finding import Finding, Row, Rows
from rumen.ledger.traces import Trace, alike, home, sketches
from rumen.model.evidence import Evidence
from rumen.model.findings import Insight
from rumen.model.keys import fingerprint
from rumen.model.matches import Relation
from rumen.projects import ProjectRules
from rumen.prose import insights

# Across sessions, texts need this share of their words in common to count as one problem.
_SAME_PROBLEM = 0.6


@dataclass
class Problem:
    insight: Insight  # it has no evidence while its row is retracted
    row: Row | None = None
    changed: bool = False
    is_old: bool = True

    @property
    def dismissed(self) -> bool:
        return bool(self.row and self.row.dismissed)

    def add(self, sightings: Sequence[Evidence], score: float) -> None:
        known = self.insight
        evidence = insights.merge_sightings(known.evidence, sightings)
        if evidence != known.evidence:
            text, score = insights.restate("recurring", None, evidence), max(known.confidence, score)
            self.insight = replace(known, evidence=evidence, text=text, confidence=score)
            self.changed = True


class Problems:
    def __init__(self, rows: Rows, rules: ProjectRules) -> None:
        self._rules = rules
        prose = [row for row in rows if row.kind in ("prior_art", "recurring") and not row.signatures]
        self._dismissed = [row for row in prose if row.dismissed]
        # Of two that fit a sighting, the dismissed one takes it.
        recurring = sorted(
            (row for row in prose if row.kind == "recurring"),
            key=lambda row: (not row.dismissed, not row.stands),
        )
        self._problems = [
            Problem(Insight("recurring", row.key, row.finding.text, row.finding.score, row.evidence), row)
            for row in recurring
        ]

    def add(self, draft: Insight, relation: Relation, *, is_old: bool) -> Problem | None:
        """Strengthen the problem that these sightings continue, or start one."""
        problem = next((problem for problem in self._problems if self._continues(problem, draft)), None)
        if problem is None:
            if self._retells_a_dismissal(draft, relation):
                return None
            problem = Problem(draft, changed=True)
            self._problems.append(problem)
        problem.add(draft.evidence, draft.confidence)
        problem.is_old &= is_old
        return problem

    def restore(self, draft: Insight) -> None:
        """Give a problem back the sightings that it lost, also those that have been dismissed since."""
        for problem in self._problems:
            if problem.row and problem.row.trace.lost and self._continues(problem, draft):
                known = [item for item in draft.evidence if _count_known([item], problem.row.known)]
                if insights.still_recurs([*problem.insight.evidence, *known]):
                    problem.add(known, draft.confidence)

    def findings(self) -> Iterator[tuple[Insight, Finding]]:
        for problem in self._problems:
            insight, row = problem.insight, problem.row
            if problem.changed and not (row and row.forgotten):
                is_news = not row or _count_known(insight.evidence, row.known) < len(insight.evidence)
                yield insight, Finding.of_insight(insight, is_news=is_news, is_old=problem.is_old)

    def is_dismissed(self, prior_art: Insight) -> bool:
        """Whether it tells again what the user dismissed, in those words or others."""
        lead, project = prior_art.evidence[0], prior_art.subject.project if prior_art.subject else None
        told = sketches([lead])
        for row in self._dismissed:
            if row.kind == "recurring" and lead.memory_id in row.known.cited:
                return True
            applies = self._may_meet if row.kind == "recurring" else self._is_home
            if applies(row.known, project) and alike(told, row.known.evidence, _SAME_PROBLEM):
                return True
        return False

    def _continues(self, problem: Problem, draft: Insight) -> bool:
        known, row = problem.insight, problem.row
        if known.fingerprint == draft.fingerprint:
            return True
        # The sightings of one problem never cross an isolated project's border, so one of each will do.
        project = draft.evidence[0].project
        if known.evidence:
            if not self._rules.may_relate(known.evidence[0].project, project):
                return False
            if insights.same_problem(known.evidence, draft.evidence):
                return True
        elif row and not self._may_meet(row.known, project):
            return False
        if not row or (row.stands and not row.dismissed):
            return False
        # Its quotes may be gone, so its trace decides.
        similar = sum(alike(sketches([item]), row.known.evidence, _SAME_PROBLEM) for item in draft.evidence)
        if 2 * similar > len(draft.evidence):
            return True
        return _count_known(draft.evidence, row.known) > 1 and (similar > 0 or not row.known.evidence)

    def _retells_a_dismissal(self, draft: Insight, relation: Relation) -> bool:
        """A problem whose prior art was dismissed does not come back as a recurring one."""
        sessions = {fingerprint("prior_art", match.memory.session_key) for match in relation.sightings}
        for row in self._dismissed:
            if row.kind != "prior_art":
                continue
            if row.key in sessions:
                told, dismissed = sketches(draft.evidence), {*row.known.evidence, row.known.problem}
            else:
                told = sketches(item for item in draft.evidence if self._is_home(row.known, item.project))
                dismissed = set(row.known.evidence)
            if alike(told, dismissed, _SAME_PROBLEM):
                return True
        return False

    def _is_home(self, known: Trace, project: str | None) -> bool:
        return any(home(name) in known.homes for name in (project, *self._rules.names(project)))

    def _may_meet(self, known: Trace, project: str | None) -> bool:
        """`ProjectRules.may_relate`, for a row that may no longer name its projects."""
        isolated = any(self._is_home(known, name) for name in self._rules.isolated)
        return self._is_home(known, project) or not (isolated or self._rules.is_isolated(project))


def _count_known(sightings: Iterable[Evidence], known: Trace) -> int:
    return sum(item.memory_id in known.cited or item.occasion in known.occasions for item in sightings)
