"""The recurring problems and the dismissals that the ledger holds, as a batch's sessions meet them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from uuid import UUID

from rumen.ledger.commit import Planned
from rumen.ledger.kept import KeptInsight
from rumen.ledger.traces import Trace, alike, home, sketches
from rumen.model import Evidence, Insight, Relation, fingerprint
from rumen.projects import ProjectRules
from rumen.prose import insights

# Across sessions, texts need this share of their words in common to count as one problem.
_SAME_PROBLEM = 0.6


@dataclass
class Problem:
    insight: Insight  # it has no evidence while its row is retracted
    row: KeptInsight | None = None
    changed: bool = False
    backfilled: bool = True

    @property
    def dismissed(self) -> bool:
        return bool(self.row and self.row.verdict == "dismissed")


class KnownProblems:
    def __init__(self, rows: Sequence[KeptInsight], rules: ProjectRules) -> None:
        self._rules = rules
        self._dismissed = [row for row in rows if row.verdict == "dismissed"]
        self._recurring = [
            Problem(
                Insight("recurring", row.fingerprint, one.insight_text, one.similarity, one.evidence), row
            )
            for row in sorted(rows, key=lambda row: (row.verdict != "dismissed", row.retracted))
            if (one := row.stored).kind == "recurring"
        ]

    def add(self, draft: Insight, relation: Relation, *, backfill: bool) -> Problem | None:
        """Strengthen the problem that these sightings continue, or start one."""
        problem = next((one for one in self._recurring if self._continues(one, draft)), None)
        if problem is None:
            if self._retells_a_dismissal(draft, relation):
                return None
            self._recurring.append(problem := Problem(draft, changed=True))
        elif not (problem.row and problem.row.forgotten):
            known = problem.insight
            if (evidence := insights.merge_sightings(known.evidence, draft.evidence)) != known.evidence:
                text, confidence = (
                    insights.restate("recurring", None, evidence),
                    max(known.confidence, draft.confidence),
                )
                problem.insight = replace(known, evidence=evidence, text=text, confidence=confidence)
                problem.changed = True
        problem.backfilled &= backfill
        return problem

    def planned(self) -> Iterator[Planned]:
        for one in self._recurring:
            if one.changed:
                seen = one.row and (one.row.known.cited, one.row.known.occasions)
                news = not seen or any(_is_new(item, *seen) for item in one.insight.evidence)
                yield Planned(one.insight, one.row, news=news, backfilled=one.backfilled)

    def is_dismissed(self, prior: Insight) -> bool:
        """Whether the prior art tells again what the user dismissed, in those words or others."""
        lead, project = prior.evidence[0], prior.subject.project if prior.subject else None
        told = sketches([lead])
        for row in self._dismissed:
            known = row.known
            if row.stored.kind == "recurring":
                if lead.memory_id in known.cited:
                    return True
                applies = self._may_meet(known, project)
            else:
                applies = self._is_home(known, project)
            if applies and alike(told, known.evidence, _SAME_PROBLEM):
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
        if not (row and (row.retracted or problem.dismissed)):
            return False
        again = [one for one in draft.evidence if not _is_new(one, row.known.cited, row.known.occasions)]
        similar = [one for one in draft.evidence if alike(sketches([one]), row.known.evidence, _SAME_PROBLEM)]
        return (len(again) >= 2 and bool(similar or not row.known.evidence)) or 2 * len(similar) > len(
            draft.evidence
        )

    def _retells_a_dismissal(self, draft: Insight, relation: Relation) -> bool:
        """A problem whose prior art was dismissed does not come back as a recurring one."""
        keys = {fingerprint("prior_art", one.memory.session_key) for one in relation.sightings}
        for row in self._dismissed:
            if row.stored.kind != "prior_art":
                continue
            known, own = row.known, row.fingerprint in keys
            there = (
                draft.evidence
                if own
                else [one for one in draft.evidence if self._is_home(known, one.project)]
            )
            # The session may have gone on to another problem since its dismissal.
            if (own and not known.evidence) or alike(
                sketches(there), [*known.evidence, *[known.problem] * own], _SAME_PROBLEM
            ):
                return True
        return False

    def _is_home(self, known: Trace, project: str | None) -> bool:
        return any(home(name) in known.homes for name in (project, *self._rules.names(project)))

    def _may_meet(self, known: Trace, project: str | None) -> bool:
        """`ProjectRules.may_relate`, for a row that may no longer name its projects."""
        isolated = any(self._is_home(known, name) for name in self._rules.isolated)
        return self._is_home(known, project) or not (isolated or self._rules.is_isolated(project))


def _is_new(item: Evidence, cited: Sequence[UUID], occasions: frozenset[str]) -> bool:
    return item.memory_id not in cited and item.occasion not in occasions
