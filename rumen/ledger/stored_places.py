"""Which folder is which project, for the commands that open no source."""

from collections.abc import Mapping

from sqlalchemy import select, update

from rumen.ledger.database import Ledger
from rumen.ledger.tables import jobs

_HOLDS_THEM = jobs.c.places.is_not(None)


def read_places(ledger: Ledger) -> dict[str, str]:
    rows = ledger.rows(select(jobs.c.places).where(_HOLDS_THEM))
    return dict(rows[0].places) if rows else {}


def store_places(ledger: Ledger, places: Mapping[str, str]) -> None:
    """On the newest job, and on no other, so that an excluded folder's name stays nowhere."""
    newest = select(jobs.c.id).order_by(jobs.c.started_at.desc().nulls_last()).limit(1).correlate(None)
    with ledger.locked() as connection:
        connection.execute(update(jobs).where(_HOLDS_THEM).values(places=None))
        connection.execute(update(jobs).where(jobs.c.id == newest.scalar_subquery()).values(places=places))
