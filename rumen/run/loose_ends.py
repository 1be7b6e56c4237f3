"""Problems that a session left open, and that no later one took up."""

from datetime import datetime, timedelta

from rumen.ledger.attempts import assess
from rumen.ledger.database import Ledger
from rumen.ledger.stored_questions import list_questions, sessions_asked_about
from rumen.model import Question, StoredQuestion
from rumen.relate.finder import Finder
from rumen.run.planning import QUESTION_HORIZON
from rumen.sources.library import Library
from rumen.synthesize import questions

# Long enough that a long weekend does not count as forgetting.
PATIENCE = timedelta(days=5)
MAX_SESSIONS = 500


def loose_ends(
    ledger: Ledger, library: Library, finder: Finder, now: datetime
) -> tuple[list[Question], list[StoredQuestion]]:
    """New questions to ask, and open ones that a later session has made pointless."""
    refs = library.list_sessions(now - QUESTION_HORIZON)[:MAX_SESSIONS]
    if not any(now - ref.end >= PATIENCE for ref in refs):
        return [], []
    # A session that fails or kills its worker is not read a second time here.
    safe = [one.ref for one in assess(ledger, refs) if one.verdict != "parked" and one.batch_limit is None]
    sessions = library.read_sessions(safe)
    asked = sessions_asked_about(ledger, [ref.id for ref in safe])
    waiting = {
        one.session_id: one for one in list_questions(ledger, states=["open"]) if one.kind == "left_open"
    }

    new, pointless = [], []
    for session in sessions:
        ref = session.ref
        if now - ref.end < PATIENCE or (ref.id in asked and ref.id not in waiting):
            continue
        if statement := questions.open_problem(session):
            later = [other for other in sessions if other.ref.end > ref.end]
            returned = finder.returned_to(session, statement, later)
            if returned and ref.id in waiting:
                pointless.append(waiting[ref.id])
            elif not returned and ref.id not in asked:
                new.append(questions.left_open(session, statement))
    return new, pointless
