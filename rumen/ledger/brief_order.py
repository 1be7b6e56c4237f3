"""Choosing what the brief shows: the best open insights, each lesson once."""

from collections import Counter
from collections.abc import Collection
from datetime import datetime, timedelta
from typing import Any
from uuid import UUID

from sqlalchemy import cast, func, select
from sqlalchemy.dialects.postgresql import JSONPATH

from rumen.ledger.database import Ledger
from rumen.ledger.rows import read_row
from rumen.ledger.stored_insights import Rename, dismissals, narrowed
from rumen.ledger.tables import FROM_FAILURES, insights
from rumen.model.brief import Flow
from rumen.model.sessions import cross_project
from rumen.model.stored import Row

RECURRING_BONUS = 0.1
# After a week without a verdict, an insight's rank falls by this much a day, to make room for new ones.
FRESH_DAYS, DAILY_FADE = 7, 0.01

_OUTLINE = select(
    *insights.c["id", "kind", "state", "session_id", "similarity", "acted_upon", "backfilled", "created_at"],
    func.coalesce(insights.c.updated_at, insights.c.created_at).label("updated_at"),
    insights.c.subject["project"].astext.label("project"),
    insights.c.evidence[0]["project"].astext.label("lead_project"),
    insights.c.source_memory_ids[1].label("lead"),
    FROM_FAILURES.label("from_failure"),
).where(insights.c.kind.is_not(None), insights.c.state != "retracted", insights.c.snag.is_(None))


def choose(
    ledger: Ledger,
    now: datetime,
    projects: Collection[str],
    since: datetime | None,
    rename: Rename = lambda project: project,
) -> tuple[list[UUID], tuple[Flow, ...]]:
    """The ids of the insights worth showing, best first, and which projects feed which. Snags are apart."""
    rows = ledger.rows(_OUTLINE.where(*narrowed(projects, since)))
    covered = _Covered(ledger, {row.id for row in rows if _waiting(row)}, rename)
    chosen, leads = [], set()
    for row in sorted(filter(_waiting, rows), key=lambda row: (row.backfilled, -_rank(row, now), row.id)):
        if row.kind == "recurring" or row.from_failure or not (row.lead in leads or covered(row)):
            chosen.append(row.id)
            leads.add(row.lead)
    return chosen, _flows(rows, rename)


def snags(ledger: Ledger, projects: Collection[str], since: datetime | None) -> list[tuple[Row, bool]]:
    """The snags that were not dismissed, each with whether it waits to be seen."""
    wanted = (column for column in insights.c if column is not insights.c.snag_history)
    live = insights.c.snag.is_not(None) & insights.c.state.in_(["open", "useful"])
    rows = ledger.rows(select(*wanted).where(live, *narrowed(projects, since)))
    return [(read_row(row), _waiting(row)) for row in rows]


def _flows(rows: list[Any], rename: Rename) -> tuple[Flow, ...]:
    pairs = [(rename(row.lead_project), rename(row.project)) for row in rows if row.state != "dismissed"]
    counts = Counter(
        (giver, taker) for giver, taker in pairs if giver and taker and cross_project(giver, taker)
    )
    return tuple(Flow(*pair, counts[pair]) for pair in sorted(counts, key=lambda pair: (-counts[pair], pair)))


def _waiting(row: Any) -> bool:
    """Open and unseen. A backfill marks its rows as seen for TermDeck's sake alone."""
    return row.state == "open" and (not row.acted_upon or row.backfilled)


def _rank(row: Any, now: datetime) -> float:
    days = (now - row.updated_at) // timedelta(days=1)
    bonus = RECURRING_BONUS if row.kind == "recurring" else 0
    return float((row.similarity or 0) + bonus - DAILY_FADE * max(0, days - FRESH_DAYS))


class _Covered:
    """Tells whether prior art repeats a recurring insight, or another one that the user has judged."""

    def __init__(self, ledger: Ledger, waiting: set[UUID], rename: Rename) -> None:
        self._rename = rename
        self._dismissals = dismissals(ledger, rename)
        path = cast("$[*].memory_id", JSONPATH)
        sightings = func.jsonb_path_query_array(insights.c.evidence, path).label("sightings")
        covering = (insights.c.kind == "recurring") | (insights.c.state == "useful")
        self._covered: set[UUID] = set()
        self._covered_until: dict[object, datetime] = {}
        for row in ledger.rows(_OUTLINE.add_columns(sightings).where(covering).order_by("updated_at")):
            members = set(map(UUID, row.sightings or ()))
            if row.kind == "prior_art":
                self._covered_until[rename(row.project), row.lead] = row.updated_at
            elif row.id in waiting or row.state == "dismissed":
                self._covered |= members
            elif not _waiting(row):
                self._covered_until |= dict.fromkeys(members, row.updated_at)

    def __call__(self, row: Any) -> bool:
        if {row.session_id, row.lead} & self._covered or row.lead in self._dismissals.banned(row.project):
            return True
        keys = (row.session_id, row.lead, (self._rename(row.project), row.lead))
        return any(key in self._covered_until and row.created_at <= self._covered_until[key] for key in keys)
