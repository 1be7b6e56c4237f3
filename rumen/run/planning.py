"""Merging a batch's drafts with what the ledger holds, into the rows of one commit."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from uuid import UUID

from rumen.ledger.commit import Outcome, Results, recurring_stamp
from rumen.ledger.database import Ledger
from rumen.ledger.stored_insights import Dismissals, from_failures, list_insights
from rumen.ledger.stored_questions import already_asked, with_known_fingerprints
from rumen.model import Insight, Question, fingerprint
from rumen.projects import ProjectRules
from rumen.run.batch import Batch, Draft
from rumen.run.context import Run
from rumen.run.defects import log_failure
from rumen.synthesize import insights, questions

QUESTIONS_A_RUN = 5

# Gives the insight in the optional model's words, or None for its veto.
Reword = Callable[[Insight], Insight | None]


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
        snags = from_failures(ledger)
        self.all = [
            _Problem(
                Insight("recurring", one.fingerprint or "", one.insight_text, one.similarity, one.evidence),
                dismissed=one.state == "dismissed",
            )
            for one in reversed(stored)
            if one.id not in snags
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
        # The sightings of one problem never cross an isolated project's border, so one of each will do.
        return insights.same_problem(known.evidence, draft.evidence) and self._rules.may_relate(
            known.evidence[0].project, draft.evidence[0].project
        )


def plan(run: Run, batch: Batch, dismissed: Dismissals, asked: int, reword: Reword) -> Results:
    """`asked` counts the questions that the run has written already."""
    # The stamp is taken first: a change after it makes the commit refuse this plan.
    stamp = recurring_stamp(run.ledger)
    problems = RecurringProblems(run.ledger, run.library.rules)
    unwanted = problems.dismissed_members()
    spoken_for = set(from_failures(run.ledger).values())
    done, found, backfilled = dict(batch.gone), [], set()
    raised: list[Question] = []
    for draft in batch.drafts:
        ref = draft.relation.session.ref
        backfill = run.window.is_backfill(ref.end)
        problem = draft.recurring and problems.add(
            draft.recurring, may_start=not _retells_a_dismissal(draft, dismissed), backfill=backfill
        )
        prior, outcome = draft.prior_art, "no_match" if draft.relation.passage.strip() else "empty"
        if prior and ((problem and problem.dismissed) or prior.evidence[0].memory_id in unwanted):
            prior, outcome = None, "dismissed"
        elif ref.id in spoken_for:
            prior, outcome = None, "insight"
        elif prior:
            prior = reword(prior)
            outcome = "insight" if prior else "vetoed"
        elif draft.relation.met_dismissed:
            outcome = "dismissed"
        if prior:
            found.append(prior)
            if backfill:
                backfilled.add(prior.fingerprint)
        done[ref.id] = Outcome(ref.text_hash, outcome)
        raised += [
            one if prior else replace(one, insight_fingerprint=None)
            for one in draft.questions
            if not (outcome == "dismissed" and one.kind == "apply_fix")
        ]

    for problem in problems.all:
        if problem.changed:
            found.append(problem.insight)
            if problem.backfilled:
                backfilled.add(problem.insight.fingerprint)
            if not problem.dismissed and (rule := _rule_question(problem.insight)):
                raised.append(rule)

    raised = with_known_fingerprints(run.ledger, raised)
    still_raised = frozenset(one.fingerprint for one in raised)
    repeats = already_asked(run.ledger, still_raised)
    wanted = [one for one in raised if one.fingerprint not in repeats]
    wanted = [one for one in wanted if one.insight_fingerprint not in dismissed.fingerprints]
    best = questions.rank(wanted)[: QUESTIONS_A_RUN - asked]
    return Results(done, batch.failed, found, backfilled, best, still_raised, stamp)


def _rule_question(problem: Insight) -> Question | None:
    """It rests on several sessions, so a defect in its wording fails none of them."""
    try:
        return questions.make_rule(problem)
    except Exception as error:
        log_failure("question_failed", error, fingerprint=problem.fingerprint)
        return None


def _retells_a_dismissal(draft: Draft, dismissed: Dismissals) -> bool:
    """A problem whose prior art was dismissed does not come back as a recurring one."""
    keys = {sighting.memory.session_key for sighting in draft.relation.sightings}
    return any(key and fingerprint("prior_art", key) in dismissed.fingerprints for key in keys)
