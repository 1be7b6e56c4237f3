"""From drafts to the rows of one commit, in the light of what the ledger holds."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from datetime import timedelta
from uuid import UUID

from rumen.ledger.commit import Outcome, Results, recurring_stamp
from rumen.ledger.database import Ledger
from rumen.ledger.stored_insights import Dismissals, list_insights
from rumen.ledger.stored_questions import already_asked
from rumen.model import Insight, Question, fingerprint
from rumen.projects import ProjectRules
from rumen.run.batch import Draft, Worked
from rumen.run.window import Window
from rumen.synthesize import insights, questions

QUESTIONS_A_RUN = 5
# Nobody remembers enough of an older session to answer a question about it.
QUESTION_HORIZON = timedelta(days=30)

Polish = Callable[[Insight], Insight | None]


@dataclass
class _Problem:
    insight: Insight
    dismissed: bool = False
    changed: bool = False
    backfilled: bool = True


class RecurringProblems:
    """The stored recurring insights, as this job's sightings add to them."""

    def __init__(self, ledger: Ledger, rules: ProjectRules) -> None:
        self._rules = rules
        stored = list_insights(ledger, kind="recurring", states=["open", "useful", "dismissed"])
        self.all = [
            _Problem(
                Insight("recurring", one.fingerprint or "", one.insight_text, one.similarity, one.evidence),
                dismissed=one.state == "dismissed",
            )
            for one in reversed(stored)
        ]

    def add(self, draft: Insight, *, may_start: bool, backfill: bool) -> _Problem | None:
        problem = next((one for one in self.all if self._continues(one.insight, draft)), None)
        if problem is None:
            if not may_start:
                return None
            self.all.append(problem := _Problem(draft, changed=True))
        elif (
            evidence := insights.merge_sightings(problem.insight.evidence, draft.evidence)
        ) != problem.insight.evidence:
            text = insights.restate("recurring", None, evidence)
            confidence = max(problem.insight.confidence, draft.confidence)
            problem.insight = replace(problem.insight, evidence=evidence, text=text, confidence=confidence)
            problem.changed = True
        problem.backfilled &= backfill
        return problem

    def dismissed_members(self) -> set[UUID]:
        return {item.memory_id for one in self.all if one.dismissed for item in one.insight.evidence}

    def _continues(self, known: Insight, draft: Insight) -> bool:
        if known.fingerprint == draft.fingerprint:
            return True
        # Each side is within one border already, so any member speaks for it.
        return insights.same_problem(known.evidence, draft.evidence) and self._rules.may_relate(
            known.evidence[0].project, draft.evidence[0].project
        )


def plan(
    ledger: Ledger,
    worked: Worked,
    window: Window,
    dismissals: Dismissals,
    *,
    rules: ProjectRules,
    polish: Polish,
    left_open: Sequence[Question],
    questions_allowed: int,
) -> Results:
    # The stamp is taken first: a change after it makes the commit refuse this plan.
    results = Results(done=dict(worked.gone), failed=dict(worked.failed), stamp=recurring_stamp(ledger))
    problems = RecurringProblems(ledger, rules)
    unwanted = problems.dismissed_members()
    raised: list[Question] = []
    for draft in worked.drafts:
        ref = draft.relation.session.ref
        backfill = window.is_backfill(ref.end)
        problem = draft.recurring and problems.add(
            draft.recurring, may_start=not _retells_a_dismissal(draft, dismissals), backfill=backfill
        )
        prior, outcome = draft.prior_art, "no_match" if draft.relation.passage.strip() else "empty"
        if prior and ((problem and problem.dismissed) or prior.evidence[0].memory_id in unwanted):
            prior, outcome = None, "dismissed"
        elif prior:
            prior = polish(prior)
            outcome = "insight" if prior else "vetoed"
        elif draft.relation.met_dismissed:
            outcome = "dismissed"
        if prior:
            results.insights.append(prior)
            results.backfilled.update([prior.fingerprint] * backfill)
        results.done[ref.id] = Outcome(ref.text_hash, outcome)
        if window.now - ref.end <= QUESTION_HORIZON:
            relation = replace(draft.relation, matches=()) if outcome == "dismissed" else draft.relation
            raised += questions.questions_for(relation, prior)

    asked_about = {one.subject.session_id for one in raised if one.subject and one.kind == "apply_fix"}
    raised += [one for one in left_open if one.subject and one.subject.session_id not in asked_about]
    for problem in problems.all:
        if problem.changed:
            results.insights.append(problem.insight)
            results.backfilled.update([problem.insight.fingerprint] * problem.backfilled)
            raised += filter(None, [None if problem.dismissed else questions.make_rule(problem.insight)])

    results.still_raised = {one.fingerprint for one in raised}
    repeats = already_asked(ledger, results.still_raised)
    wanted = [one for one in raised if one.fingerprint not in repeats]
    wanted = [one for one in wanted if one.insight_fingerprint not in dismissals.fingerprints]
    results.questions = questions.rank(wanted)[:questions_allowed]
    return results


def _retells_a_dismissal(draft: Draft, dismissals: Dismissals) -> bool:
    """A problem whose prior art was dismissed does not come back as a recurring one."""
    keys = {sighting.memory.session_key for sighting in draft.relation.sightings}
    return any(key and fingerprint("prior_art", key) in dismissals.fingerprints for key in keys)
