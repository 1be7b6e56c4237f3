"""Sessions as lists of turns, and the hits that they give."""

from datetime import UTC, datetime, timedelta
from uuid import uuid4

from rumen.model.sessions import SessionRef, ToolCall
from rumen.rules.lessons import lessons
from rumen.snags.grouping import Hit, shared_causes
from rumen.snags.remedies import Routine
from rumen.sources.conversation import RecordBuilder

START = datetime(2026, 1, 1, tzinfo=UTC)
SHOP = "/home/sam/code/shop"


def fails(command, output, **more):
    return ToolCall("command", command, output, failed=True, **more)


def passes(command, output="", **more):
    return ToolCall("command", command, output, **more)


def after(failing, error, step):
    return [fails(failing, error), passes(step), passes(failing)]


def record_of(turns):
    builder = RecordBuilder()
    for turn in turns:
        builder.add(turn)
    return builder.record()


def causes(*sessions):
    refs = [
        SessionRef(uuid4(), str(day), "shop", "", START + timedelta(days=day), folder=SHOP)
        for day in range(len(sessions))
    ]
    records = list(zip(refs, map(record_of, sessions), strict=True))
    hits = [Hit(ref, failure) for ref, record in records for failure in record.failures]
    routine = Routine(((ref, record.actions) for ref, record in records), hits)
    return [routine.taken_out(cause) for cause in shared_causes(hits)]


def proposed(*sessions):
    return [lesson.line for lesson in lessons([cause for cause in causes(*sessions) if cause.is_named])]
