"""Small sessions and matches, as the scorer would hand them over."""

import re
from datetime import UTC, datetime, timedelta
from uuid import uuid4

from rumen.model.keys import text_hash
from rumen.model.matches import Match, Relation
from rumen.model.sessions import Memory, Session, SessionRef
from rumen.privacy.scrub import scrub
from rumen.text.words import terms

NOW = datetime(2026, 6, 30, 12, tzinfo=UTC)
PROBLEM = "Invoice export times out under load"
OPEN = f"{PROBLEM}; not resolved yet."
FIX = "Fixed the invoice export timeout by raising statement_timeout to 60s."


def session(text=OPEN, project="shop", key=None):
    return Session(SessionRef(uuid4(), key or str(uuid4()), project, text_hash(text), NOW), text)


def match(text=FIX, project="billing", days=30, kind="bug_fix", similarity=0.9, about=PROBLEM, passage=None):
    memory = Memory(uuid4(), text, kind, project, NOW - timedelta(days=days))
    passage = scrub(text) if passage is None else passage
    shared = tuple(word for word in re.findall(r"\w+", about) if terms(word) & terms(passage))
    return Match(memory, similarity, {}, shared, passage, str(memory.id))


def relation(*matches, text=OPEN, project="shop", **others):
    return Relation(session(text, project), scrub(text), matches, **others)


def transcript(*messages):
    lines = [f"[{('user', 'assistant')[n % 2]}] {message}" for n, message in enumerate(messages)]
    return f"Session with {len(lines)} messages.\n\n" + "\n".join(lines)


def sightings(text=PROBLEM, kind="bug_fix", projects=("a", "b", "c"), days=(3, 2, 1)):
    return tuple(
        match(text, project, age, kind, about=text) for project, age in zip(projects, days, strict=True)
    )
