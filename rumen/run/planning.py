"""Merging a batch's drafts with what the ledger holds, into the rows of one commit."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from uuid import UUID

from rumen.ledger import kept
from rumen.ledger.attempts import done_before
from rumen.ledger.commit import Outcome, Planned, Results, stamp_of
from rumen.ledger.kept import KeptInsight, KeptQuestion
from rumen.ledger.stored_insights import Dismissals
from rumen.ledger.traces import Trace
from rumen.model import Insight, Question, fingerprint
from rumen.prose import questions
from rumen.prose.questions import open_problem
from rumen.run.asking import Raised, settle
from rumen.run.batch import Batch, Draft
from rumen.run.context import Run
from rumen.run.defects import log_failure
from rumen.run.known_problems import KnownProblems
from rumen.run.placing import SessionRows, is_about

QUESTIONS_A_RUN = 5

# Gives the insight in the optional model's words, or None for its veto.
Reword = Callable[[Insight], Insight | None]


def plan(run: Run, batch: Batch, dismissed: Dismissals, asked: int, reword: Reword) -> Results:
    """`asked` counts the questions that the run has written already."""
    refs = [draft.relation.session.ref for draft in batch.drafts]
    ids = [ref.id for ref in refs]
    # The stamp is taken first: a change after it makes the commit refuse this plan.
    stamp = stamp_of(run.ledger, ids)
    rows = kept.bearing_on(run.ledger, ids, [fingerprint("prior_art", ref.key) for ref in refs])
    planner = _Planner(run, rows, kept.questions_about(run.ledger, ids), dismissed, reword)
    repeated, spoken_for = done_before(run.ledger, refs), kept.spoken_for(run.ledger, ids)
    done = dict(batch.gone)
    for draft, ref in zip(batch.drafts, refs, strict=True):
        outcome = planner.add(draft, changed=ref.id not in repeated, spoken_for=ref.id in spoken_for)
        done[ref.id] = Outcome(ref.text_hash, outcome)
    planner.add_recurring()

    raised = planner.raised
    stored = kept.questions_about(run.ledger, ids, [*raised.fresh, *raised.echoes])
    unwanted = {row.fingerprint for row in rows if row.verdict == "dismissed"}
    asking = settle(raised, stored, unwanted, QUESTIONS_A_RUN - asked)
    return Results(done, batch.failed, planner.planned, planner.retracted, asking, stamp)


class _Planner:
    def __init__(
        self,
        run: Run,
        rows: Sequence[KeptInsight],
        asked: Sequence[KeptQuestion],
        dismissed: Dismissals,
        reword: Reword,
    ) -> None:
        self._run, self._rows, self._asked, self._dismissed, self._reword = (
            run,
            rows,
            asked,
            dismissed,
            reword,
        )
        self._known = KnownProblems(rows, run.library.rules)
        self.planned: list[Planned] = []
        self.retracted: dict[UUID, Trace] = {}
        self.raised = Raised()

    def add(self, draft: Draft, *, changed: bool, spoken_for: bool) -> str:
        """Plan one session's rows, and return its outcome. `changed`: no job has done this text before."""
        run, ref = self._run, draft.relation.session.ref
        backfill, name = run.window.is_backfill(ref.end), fingerprint("prior_art", ref.key)
        own = [row for row in self._rows if row.stored.session_id == ref.id or row.fingerprint == name]
        rows = SessionRows(run, draft, own, self._dismissed.banned(ref.project))
        problem = draft.recurring and self._known.add(draft.recurring, draft.relation, backfill=backfill)
        prior, spare = None if spoken_for else rows.unjudged(changed=changed), rows.spare
        verdicts = {row.verdict for row in rows.judged}

        outcome = "no_match" if draft.relation.passage.strip() else "empty"
        if prior and (self._known.is_dismissed(prior) or (problem and problem.dismissed and not verdicts)):
            prior, outcome = None, "dismissed"
        elif spoken_for or (draft.prior_art and "useful" in verdicts):
            outcome = "insight"
        elif draft.relation.met_dismissed or (draft.prior_art and verdicts):
            outcome = "dismissed"

        same = bool(prior and spare and is_about(spare.known, prior.subject, prior.evidence))
        # Related again only because a source came back, a session may gain evidence but loses none.
        afresh = changed or run.options.redo
        held = list(rows.judged)
        if spare and not spoken_for and rows.keeps(spare, afresh=afresh, replaced=bool(prior) and not same):
            held.append(spare)
            prior, outcome, afresh = None, "insight", False
        elif prior:
            prior = self._reword(prior)
            outcome = "insight" if prior else "vetoed"
        if prior:
            # Nothing is known of what a row said if release 0.1.0 retracted it.
            news = not (same or (spare and not (changed or spare.known.evidence)))
            self.planned.append(Planned(prior, spare, news=news, backfilled=backfill))
        elif spare and afresh and not spare.retracted:
            self.retracted[spare.stored.id] = rows.last_trace(spare)
        self.planned += filter(None, map(rows.restored, held))

        homes = {id_: row.fingerprint for row in held for id_ in row.known.cited}
        homes |= {one.memory_id: prior.fingerprint for one in prior.evidence} if prior else {}
        self._raise_questions(draft, rows, homes, prior, wanted=outcome != "dismissed")
        if afresh:
            self.raised.replaced.add(ref.id)
        return outcome

    def _raise_questions(
        self, draft: Draft, rows: SessionRows, homes: dict[UUID, str], prior: Insight | None, *, wanted: bool
    ) -> None:
        """`homes` names, for each memory, the session's insight that cites it."""

        def hung(question: Question) -> Question:
            if question.kind != "apply_fix":
                return question
            return replace(
                question,
                insight_fingerprint=homes.get(
                    question.evidence[0].memory_id, prior.fingerprint if prior else None
                ),
            )

        session = draft.relation.session
        self.raised.fresh += [hung(one) for one in draft.questions if wanted or one.kind != "apply_fix"]
        earlier = [row.stored for row in self._asked if row.stored.session_id == session.ref.id]
        if any(one.kind != "left_open" for one in earlier):
            again = map(hung, questions.questions_for(rows.relation, draft.prior_art))
            self.raised.echoes += [
                one for one in again if wanted or one.insight_fingerprint or one.kind != "apply_fix"
            ]
        if any(one.kind == "left_open" for one in earlier) and (statement := open_problem(session)):
            self.raised.echoes.append(questions.left_open(session, statement))

    def add_recurring(self) -> None:
        for planned in self._known.planned():
            self.planned.append(planned)
            try:
                self.raised.fresh += filter(None, [questions.make_rule(planned.insight)])
            except Exception as error:  # it rests on several sessions, so a defect fails none of them
                log_failure("question_failed", error, fingerprint=planned.insight.fingerprint)
