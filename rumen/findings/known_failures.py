"""Every failure that sessions met: those in the transcripts, and those that only the ledger remembers."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from uuid import UUID

from rumen.ledger.database import Ledger
from rumen.ledger.finding import Row, failure_rows
from rumen.model.sessions import SESSION_TYPE, Origin, SessionRef
from rumen.model.snags import KnownFailure, Remedy, Snag
from rumen.projects import ProjectRules
from rumen.snags.failures import without_credentials
from rumen.snags.grouping import Hit, SharedCause, by_project, projects_of, shared_causes
from rumen.snags.public_words import in_public_words
from rumen.snags.signatures import key_of
from rumen.snags.tally import Calendar, tally
from rumen.sources.library import Library
from rumen.sources.machine import on_any_machine


@dataclass(frozen=True)
class Failures:
    causes: Sequence[SharedCause]  # the commonest first. None crosses an isolated project's border
    calendar: Calendar


def group_failures(rules: ProjectRules, library: Library | None, rows: Sequence[Row]) -> Failures:
    """Without a library, the stored hits are taken as they are."""
    present: dict[UUID, SessionRef] = {}
    hits: list[Hit] = []
    for ref, failures in library.failures() if library else ():
        present[ref.id] = ref
        hits += (Hit(ref, failure) for failure in failures)
    stored = _stored_hits(rows)
    hits += remembered_hits(rules, library, rows, present)

    within: dict[str | None, list[Hit]] = defaultdict(list)
    for hit in hits:
        if rules.admits(hit.session.project, SESSION_TYPE, hit.session.folder):
            within[hit.session.project if _is_isolated(rules, hit) else None].append(hit)
    keys = {key for row in rows for key in row.signatures}
    causes = [cause for together in within.values() for cause in shared_causes(together, keys, stored)]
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


def remembered_hits(
    rules: ProjectRules, library: Library | None, rows: Sequence[Row], present: Collection[UUID]
) -> list[Hit]:
    """The stored hits of sessions whose transcripts are neither present nor withdrawn."""
    stored = _stored_hits(rows)
    withdrawn = _withdrawn(library, {hit.session for hit in stored}, present) if library else set()
    return [
        Hit(replace(hit.session, project=rules.name(hit.session.project)), without_credentials(hit.failure))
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


def keys_of(cause: SharedCause) -> tuple[str, ...]:
    return tuple(map(key_of, cause.signatures))


def known_failures(ledger: Ledger, rules: ProjectRules, library: Library | None = None) -> list[KnownFailure]:
    """The failures with a remedy: once for each project that found its own, and then for all of them."""
    rows = failure_rows(ledger)
    muted = {key for row in rows if row.dismissed for key in row.signatures}
    met = group_failures(rules, library, rows)
    known = []
    for cause in met.causes:
        if not any(hit.failure.attempts for hit in cause.hits):
            continue
        keys = keys_of(cause)
        is_muted = not muted.isdisjoint(keys)
        snag = tally(cause.hits, met.calendar)
        for hits in by_project(cause.hits).values():
            own = snag if len(hits) == len(cause.hits) else tally(hits, met.calendar)
            if own.remedy:
                known.append(KnownFailure(keys, own, projects_of(hits), everywhere=False, muted=is_muted))
        if snag.remedy and snag.remedy.portable and not _is_isolated(rules, cause.hits[0]):
            known.append(
                KnownFailure(keys, _for_anyone(snag, snag.remedy), (), everywhere=True, muted=is_muted)
            )
    return known


def _for_anyone(snag: Snag, remedy: Remedy) -> Snag:
    """Without a word of the projects that met it. Whoever is told has the error and the command at hand."""
    command, without = in_public_words(remedy.command), in_public_words(remedy.without).strip("… ")
    public = replace(remedy, command=command, without=without, example="", failing="", projects=())
    return replace(snag, error="", command="", remedy=public)
