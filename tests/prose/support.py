"""Running the finder on a test's store."""

# ruff: noqa: E501 (a sample text reads best on one line)

from contextlib import contextmanager

from rumen.prose.finder import Finder
from rumen.sources.opening import open_library
from tests.prose.cases import NOTES

PROBLEM = (
    "The worker fails behind PgBouncer with DuplicatePreparedStatement: prepared statement already exists, "
    "but only in transaction pooling mode."
)
# One lesson, in words that differ enough not to be copies.
FIXES = [
    "DuplicatePreparedStatement behind PgBouncer: transaction pooling mode breaks prepared statements in the worker.",
    "PgBouncer transaction pooling made the worker raise DuplicatePreparedStatement, so prepared statements are off.",
    "Prepared statement already exists (DuplicatePreparedStatement) comes from PgBouncer pooling by transaction.",
    "In transaction mode PgBouncer shares backends, hence DuplicatePreparedStatement for each prepared statement.",
    "Set prepare_threshold=None: with PgBouncer transaction pooling a prepared statement is a DuplicatePreparedStatement.",
    "The worker's DuplicatePreparedStatement went away once PgBouncer pooling tracked prepared statements per transaction.",
    "Never use prepared statements through PgBouncer in transaction mode, or DuplicatePreparedStatement follows.",
]


def fill(db, **columns):
    """Memories on other subjects."""
    for at, note in enumerate(note for name, note in NOTES.items() if name != "pooler"):
        db.memory(note, "misc", days=200 + at, **columns)


@contextmanager
def opened(db, **settings):
    settings = db.settings(**settings)
    with open_library(settings) as library:
        sessions = library.read_sessions(library.list_sessions(None), vectors=settings.embeddings != "none")
        yield Finder(library, settings), {session.ref.id: session for session in sessions}


def relate(db, session, banned=(), **settings):
    with opened(db, **settings) as (finder, sessions):
        return finder.prior_art_for(sessions[session], banned)


def ids(matches):
    return [match.memory.id for match in matches]


def cited(db, session, banned=(), **settings):
    return ids(relate(db, session, banned, **settings).matches)
