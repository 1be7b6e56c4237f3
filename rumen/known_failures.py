"""Every failure that sessions met: those in the transcripts, and those that only the ledger remembers."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from uuid import UUID

from rumen.ledger.stored_rows import Row
from rumen.model.sessions import SESSION_TYPE, Origin, SessionRef
from rumen.projects import ProjectRules
from rumen.snags.grouping import Hit, SharedCause, shared_causes
from rumen.snags.remedies import Routine
from rumen.snags.tally import Calendar
from rumen.sources.library import Library
from rumen.sources.machine import on_any_machine


@dataclass(frozen=True)
class Failures:
    causes: Sequence[SharedCause]  # the commonest first. None crosses an isolated project's border
    calendar: Calendar


def group_failures(library: Library, rows: Sequence[Row]) -> Failures:
    rules = library.policy
    present: dict[UUID, SessionRef] = {}
    hits: list[Hit] = []
    for ref, failures in library.failures():
        present[ref.id] = ref
        hits += (Hit(ref, failure) for failure in failures)
    stored = _stored_hits(rows)
    hits += remembered_hits(library, rows, present)

    within: dict[str | None, list[Hit]] = defaultdict(list)
    for hit in hits:
        if rules.admits(hit.session.project, SESSION_TYPE, hit.session.folder):
            within[hit.session.project if _is_isolated(rules, hit) else None].append(hit)
    keys = {key for row in rows for key in row.signatures}
    causes = [cause for together in within.values() for cause in shared_causes(together, keys)]
    routine = Routine(((record.ref, record.actions) for record in library.records()), hits)
    causes = [routine.taken_out(cause) for cause in causes]
    # A source that was moved, or whose machine has a new id, must not have its days counted twice.
    moved = {on_any_machine(ref.origin): ref.origin for ref in present.values()}
    moved |= {
        ref.origin: present[ref.id].origin
        for ref in {hit.session for hit in stored}
        if ref.id in present and ref.origin.kind == present[ref.id].origin.kind
    }
    days = {
        replace(day, project=rules.name(day.project), origin=moved.get(day.origin, day.origin))
        for row in rows
        for day in row.history.days
    }
    return Failures(
        sorted(causes, key=lambda cause: (-len(cause.hits), cause.signatures, cause.hits[0].session.id)),
        Calendar(present.values(), days),
    )


def remembered_hits(library: Library, rows: Sequence[Row], present: Collection[UUID]) -> list[Hit]:
    """The stored hits of sessions whose transcripts are neither present nor withdrawn."""
    stored = _stored_hits(rows)
    withdrawn = _withdrawn(library, {hit.session for hit in stored}, present)
    return [
        Hit(replace(hit.session, project=library.policy.name(hit.session.project)), hit.failure)
        for hit in stored
        if hit.session.id not in present and hit.session.id not in withdrawn
    ]


def _stored_hits(rows: Sequence[Row]) -> Collection[Hit]:
    return {(hit.session.id, hit.failure.signature): hit for row in rows for hit in row.history.hits}.values()


def _withdrawn(library: Library, sessions: Collection[SessionRef], present: Collection[UUID]) -> set[UUID]:
    """Those whose transcripts were taken back. Those that are present show a source to be the same."""
    by_source: dict[tuple[Origin, Origin | None], dict[UUID, datetime]] = defaultdict(dict)
    for ref in sessions:
        by_source[ref.origin, ref.read_from][ref.id] = ref.end
    withdrawn: set[UUID] = set()
    for (origin, read_from), ends in by_source.items():
        if any(id_ not in present for id_ in ends):
            statuses = library.statuses(origin, ends, transcripts=True, read_from=read_from)
            withdrawn.update(id_ for id_, status in statuses.items() if status == "withdrawn")
    return withdrawn


def _is_isolated(rules: ProjectRules, hit: Hit) -> bool:
    return rules.is_isolated(hit.session.project, hit.session.folder)
