"""Sessions as lists of turns, and the hits that they give."""

from datetime import UTC, datetime, timedelta
from uuid import uuid4

from rumen.model.sessions import SessionRef, ToolCall
from rumen.snags.failures import FailureLog
from rumen.snags.grouping import Hit, shared_causes
from rumen.snags.lessons import lessons
from rumen.snags.remedies import how_it_ended
from rumen.snags.tally import Calendar

START = datetime(2026, 1, 1, tzinfo=UTC)


def fails(command, output):
    return ToolCall("command", command, output, failed=True)


def passes(command, output=""):
    return ToolCall("command", command, output)


def after(failing, error, step):
    return [fails(failing, error), passes(step), passes(failing)]


def instead(failing, error, passing):
    return [fails(failing, error), passes(passing)]


def hits(*sessions, project="shop", folder=None):
    found = []
    for number, turns in enumerate(sessions):
        log = FailureLog()
        for turn in turns:
            log.add(turn)
        start, place = START + timedelta(days=number), folder or f"/home/sam/code/{project}"
        ref = SessionRef(uuid4(), str(number), project, "", start, folder=place)
        found += [Hit(ref, failure) for failure in log.failures()]
    return found


def ending(*sessions):
    return how_it_ended(shared_causes(hits(*sessions))[0].hits)


def remedy_of(session):
    return ending(session, session, session)[1]


def taught(found):
    return lessons(shared_causes(found), Calendar({hit.session for hit in found}, ()))
