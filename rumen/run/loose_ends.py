"""Asking about problems that a session left open, and that no later one took up."""

from collections.abc import Sequence
from datetime import timedelta

from rumen.errors import RumenError
from rumen.ledger import claims, stored_jobs
from rumen.ledger.attempts import assess
from rumen.ledger.commit import add_questions
from rumen.ledger.stored_questions import list_questions, sessions_asked_about
from rumen.ledger.withdrawals import revise_question
from rumen.model import Question, SessionRef, StoredQuestion, text_hash
from rumen.prose import questions
from rumen.prose.questions import open_problem
from rumen.run.context import Run
from rumen.run.defects import describe, log_failure
from rumen.run.planning import QUESTIONS_A_RUN
from rumen.run.report import RunReport
from rumen.run.window import QUESTION_HORIZON

# Long enough that a long weekend does not count as forgetting.
PATIENCE = timedelta(days=5)
MAX_SESSIONS = 500
# In a job's report: a hash of the sessions that were old enough to ask about.
_CHECKED = "loose_ends_checked"


def ask_about_loose_ends(run: Run, so_far: RunReport) -> RunReport:
    """Time alone makes a problem forgotten, so this also happens in a run with no session to relate."""
    if run.options.stop.is_set() or so_far.sessions_remaining:
        return RunReport()
    ledger, now = run.ledger, run.window.now
    refs = run.library.list_sessions(now - QUESTION_HORIZON)[:MAX_SESSIONS]
    if not (old_enough := [ref for ref in refs if now - ref.end >= PATIENCE]):
        return RunReport()
    checked = text_hash(" ".join(f"{ref.id} {ref.text_hash}" for ref in old_enough))
    last = stored_jobs.last_job(ledger, ours=True)
    # Looking may take the index, which an idle run builds only when there is something new to look at.
    nothing_new = not so_far.job_ids and last and last.report.get(_CHECKED) == checked
    new, pointless, errors = ([], [], []) if nothing_new else _loose_ends(run, refs)
    chosen = questions.rank(new)[: QUESTIONS_A_RUN - so_far.other_questions]
    if so_far.dry_run:
        return RunReport(questions_generated=len(chosen), errors=errors)

    for question in pointless:
        revise_question(ledger, question.id, None)
    own_job = [] if so_far.job_ids else [claims.record_empty(ledger, run.stamp, run.job_report(outcomes={}))]
    job_id = [*so_far.job_ids, *own_job][-1]
    asked = add_questions(ledger, job_id, chosen, deliver=bool(run.settings.webhook_url)) if chosen else 0
    if len(chosen) == len(new):
        stored_jobs.extend_report(ledger, job_id, {_CHECKED: checked})
    return RunReport(questions_generated=asked, job_ids=own_job, errors=errors)


def _loose_ends(
    run: Run, refs: Sequence[SessionRef]
) -> tuple[list[Question], list[StoredQuestion], list[str]]:
    """New questions to ask, open ones that a later session has made pointless, and errors on the way."""
    # A session that fails or kills its worker is not read a second time here.
    safe = [one.ref for one in assess(run.ledger, refs) if one.verdict != "parked" and not one.batch_limit]
    sessions = run.library.read_sessions(safe)
    asked = sessions_asked_about(run.ledger, [ref.id for ref in safe])
    still_open = list_questions(run.ledger, states=["open"])
    waiting = {one.session_id: one for one in still_open if one.kind == "left_open"}

    new, pointless, errors = [], [], []
    for session in sessions:
        ref = session.ref
        if run.window.now - ref.end < PATIENCE or (ref.id in asked and ref.id not in waiting):
            continue
        try:
            if statement := open_problem(session):
                later = [other for other in sessions if other.ref.end > ref.end]
                returned = run.finder.returned_to(session, statement, later)
                if returned and ref.id in waiting:
                    pointless.append(waiting[ref.id])
                elif not returned and ref.id not in asked:
                    new.append(questions.left_open(session, statement))
        except RumenError:
            raise
        except Exception as error:
            log_failure("question_failed", error, session_id=str(ref.id))
            errors.append(describe(error))
    return new, pointless, errors
