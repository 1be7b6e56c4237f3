"""Undoing a retraction: when a source is back or edited, the sessions that cited it are due again."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from datetime import datetime
from uuid import UUID

from rumen.ledger import watching
from rumen.ledger.attempts import assess
from rumen.ledger.database import Ledger
from rumen.ledger.traces import Watched
from rumen.ledger.watching import Waiting
from rumen.ledger.withdrawals import RowName
from rumen.model import Origin, SessionRef
from rumen.run.cited import Member, allowed, is_same
from rumen.sources.library import Library
from rumen.sources.protocol import Standing


def notice_returns(
    ledger: Ledger, library: Library, still_cited: Callable[[RowName], Iterable[Member]]
) -> None:
    if not (rows := watching.waiting(ledger)):
        return
    time = ledger.now()
    standing = _standing(library, [one for row in rows for one in row.trace.watched], time)
    changes = {}
    for row in rows:
        present = [
            Member(one.id, one.is_subject, standing[one.id])
            for one in row.trace.watched
            if one.id in standing
        ]
        usable = allowed(library.rules, [*present, *still_cited(row.row)])
        watched = tuple(
            _as_now(one, standing.get(one.id) if one.id in usable else None) for one in row.trace.watched
        )
        if watched != row.trace.watched or row.column is None:
            back = any(
                now.text_hash and now != then for then, now in zip(row.trace.watched, watched, strict=True)
            )
            changes[row.row] = (
                row,
                replace(row.trace, watched=watched, due_at=time if back else row.trace.due_at),
            )
    watching.note(ledger, changes)


def _standing(library: Library, watched: Sequence[Watched], time: datetime) -> dict[UUID, Standing]:
    wanted: dict[Origin, dict[UUID, datetime]] = defaultdict(dict)
    for one in watched:
        for origin in [one.origin] if one.origin else [store.origin for store in library.stores]:
            wanted[origin][one.id] = time
    fates = (pair for origin, dates in wanted.items() for pair in library.fates(origin, dates).items())
    return {id_: fate for id_, fate in fates if isinstance(fate, Standing)}


def _as_now(watched: Watched, now: Standing | None) -> Watched:
    if now and is_same(now, watched.text_hash):
        return watched
    return replace(watched, text_hash=(now.whole_hash or now.text_hash) if now else None)


def due_again(ledger: Ledger, library: Library, *, writing: bool) -> dict[SessionRef, datetime]:
    """The sessions, however old, that no job has done since a source of theirs came back, with that time."""
    rows = [(row, row.trace.due_at) for row in watching.waiting(ledger) if row.trace.due_at]
    if not rows:
        return {}
    named: dict[object, SessionRef] = {}
    for ref in library.list_sessions(None):
        named[ref.id] = named[f"session:{ref.key}"] = ref
    since = {
        ref: time for row, time in sorted(rows, key=lambda pair: pair[1]) for ref in _sessions(row, named)
    }
    assessed = assess(ledger, list(since), {ref.id: time for ref, time in since.items()})
    due = {one.ref: since[one.ref] for one in assessed if one.verdict in ("due", "held")}
    if writing:
        served = (row for row, _ in rows if not any(ref in due for ref in _sessions(row, named)))
        watching.note(ledger, {row.row: (row, replace(row.trace, due_at=None)) for row in served})
    return due


def _sessions(row: Waiting, named: Mapping[object, SessionRef]) -> set[SessionRef]:
    """Any session that met a recurring problem may be the one that finds it again."""
    return {named[name] for name in (*row.trace.sessions, *row.trace.occasions) if name in named}
