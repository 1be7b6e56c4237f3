"""The names that the last run saw projects go by, for the commands that open no source.

A row holds its project's name and perhaps a folder. A setting may also name a remote, or a folder that
the row no longer records. The names may be private, so only their hashes are stored.
"""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from uuid import UUID

from pydantic import TypeAdapter
from sqlalchemy import func, literal, select, update
from sqlalchemy.dialects.postgresql import JSONB

from rumen.checkouts import path_parts
from rumen.ledger.database import Ledger
from rumen.ledger.tables import jobs
from rumen.model import text_hash

REPORT_KEY = "known_names"  # one job at a time holds it


@dataclass(frozen=True)
class KnownNames:
    anywhere: frozenset[str] = frozenset()
    by_project: Mapping[str, frozenset[str]] = field(default_factory=dict)  # what all its sessions share

    def exists(self, name: str) -> bool:
        return _hashes([name]) <= self.anywhere

    def covers(self, name: str, project: str) -> bool:
        """Whether every session of the project went by that name."""
        return _hashes([name]) <= self.by_project.get(_hash(project), frozenset())

    def including(self, sessions: Iterable[tuple[str | None, Collection[str]]]) -> "KnownNames":
        """Add each session's project, with all its names and paths. A project with none left stays known."""
        anywhere = set(self.anywhere)
        shared: dict[str, frozenset[str]] = {}
        for project, names in sessions:
            hashes = _hashes(names)
            anywhere |= hashes
            if project:
                shared[_hash(project)] = hashes & shared.get(_hash(project), hashes)
        return KnownNames(frozenset(anywhere), {**self.by_project, **shared})


_KNOWN = TypeAdapter(KnownNames)
_HOLDER = (
    select(jobs.c.id, jobs.c.report[REPORT_KEY].label("names"))
    .where(func.jsonb_exists(jobs.c.report, REPORT_KEY))
    .order_by(jobs.c.started_at.desc().nulls_last())
    .limit(1)
)


def known_names(ledger: Ledger) -> KnownNames:
    rows = ledger.rows(_HOLDER)
    return _KNOWN.validate_python(rows[0].names if rows else {})


def record_names(ledger: Ledger, job_id: UUID, names: KnownNames) -> None:
    earlier = [row.id for row in ledger.rows(_HOLDER)]
    without = jobs.c.report.op("-")(literal(REPORT_KEY))
    with_names = jobs.c.report.op("||")(literal({REPORT_KEY: _KNOWN.dump_python(names, mode="json")}, JSONB))
    with ledger.locked() as connection:
        connection.execute(update(jobs).where(jobs.c.id.in_(earlier)).values(report=without))
        connection.execute(update(jobs).where(jobs.c.id == job_id).values(report=with_names))


def _hashes(names: Iterable[str]) -> frozenset[str]:
    return frozenset(_hash(part) for name in names for part in path_parts(name))


def _hash(text: str) -> str:
    return text_hash(text)[:12]
