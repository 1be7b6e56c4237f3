"""A quote stays in the ledger only while its source holds it. A row is due again when a source is back.

A source whose fate is unknown is taken to be as it was.
"""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from functools import lru_cache
from typing import TypeVar
from uuid import UUID

from rumen.ledger import stored_jobs
from rumen.ledger.claims import assess
from rumen.ledger.database import Ledger
from rumen.ledger.reconcile import clear_due, reconcile
from rumen.ledger.stored_rows import DUE, QUOTING, Row, read_rows, session_names, with_ids
from rumen.ledger.tables import insights, questions
from rumen.model.evidence import Evidence, Subject
from rumen.model.findings import Finding
from rumen.model.matches import MIN_SIGHTINGS
from rumen.model.sessions import SESSION_TYPE, Origin, SessionRef
from rumen.privacy.scrub import REDACTED, scrub
from rumen.projects import ProjectRules
from rumen.prose.insights import restate, still_recurs
from rumen.sources.library import Library
from rumen.sources.protocol import EMPTIED, SourceState, SourceStatus, Unknown
from rumen.text.phrases import count

# Where a quote may skip part of its source.
_JOINT = re.compile(rf"[.!?:]\W*\s|[。！？…—]|{re.escape(REDACTED)}")
_MAX_GAP_CHARS = 200  # room for the markup or the link that a quote left out
_IDS_SHOWN = 10
Quote = TypeVar("Quote", bound=Subject | Evidence)


@dataclass(frozen=True)
class Checked:
    retracted: int
    warnings: Sequence[str]  # which quotes had to be left as they are, and why
    emptied: frozenset[Origin]  # the stores that suddenly hold nothing, as during a restore


def check_quotes(ledger: Ledger, library: Library, *, dry_run: bool = False) -> Checked:
    """Take out every quote whose source is gone, changed, private or excluded, and note what is back."""
    rows = list(read_rows(ledger, QUOTING))
    sources, retracted = _Sources(library, rows, ledger.now()), 0
    # Only these are reconciled, so that other workers' commits do not make it start again.
    if not dry_run and (stale := [row.id for row in rows if sources.revised(row)]):
        changes = reconcile(ledger, with_ids(stale), lambda now: filter(None, map(sources.revised, now)))
        retracted = changes.retracted

    unchecked: dict[tuple[Origin, Unknown], set[Row]] = defaultdict(set)
    for row in rows:
        for id_, item in _by_source(row).items():
            status = sources.statuses[_origin(item), id_]
            if isinstance(status, Unknown) and status.warning and id_ in sources.usable(row):
                unchecked[_origin(item), status].add(row)
    warnings = [_warning(origin, status, held) for (origin, status), held in unchecked.items()]
    emptied = {origin for origin, status in unchecked if status == EMPTIED}
    mnestra = library.mnestra
    if mnestra and mnestra.origin not in emptied and _lost_its_memories(ledger, library):
        warnings.append("The mnestra source is suddenly empty, as during a restore, so its sessions wait.")
        emptied.add(mnestra.origin)
    return Checked(retracted, sorted(warnings), frozenset(emptied))


def due_again(ledger: Ledger, library: Library, *, dry_run: bool) -> dict[SessionRef, datetime]:
    """The sessions, however old, that no job has done since a source of theirs came back, with that time."""
    rows = list(read_rows(ledger, DUE))
    refs = {name: ref for ref in (library.list_sessions(None) if rows else ()) for name in session_names(ref)}
    sessions = {row: {refs[name] for name in row.sessions if name in refs} for row in rows}
    since: dict[SessionRef, datetime] = {}
    for row in rows:
        due_at = row.trace.due_at
        assert due_at
        since |= {ref: max(due_at, since.get(ref, due_at)) for ref in sessions[row]}
    assessed = assess(ledger, list(since), {ref.id: time for ref, time in since.items()})
    due = {session.ref: since[session.ref] for session in assessed if session.status in ("due", "held")}
    for row in rows:
        if not dry_run and due.keys().isdisjoint(sessions[row]):
            clear_due(ledger, row)
    return due


def _lost_its_memories(ledger: Ledger, library: Library) -> bool:
    return all(store.is_empty() for store in library.stores) and stored_jobs.had_memories(ledger)


def _warning(origin: Origin, status: Unknown, rows: set[Row]) -> str:
    lists = []
    for table, noun in ((insights, "insight"), (questions, "question")):
        if ids := sorted(str(row.id)[:8] for row in rows if row.table is table):
            more = f" and {len(ids) - _IDS_SHOWN:,} more" if len(ids) > _IDS_SHOWN else ""
            lists.append(f"{count(len(ids), noun)} ({', '.join(ids[:_IDS_SHOWN])}{more})")
    why, hint = status.warning.format(kind=origin.kind), "`rumen insights forget ID` erases an insight's."
    return f"{why} Its quotes are unchecked in {' and '.join(lists)}. {hint}"


def _by_source(row: Row) -> dict[UUID, Subject | Evidence]:
    subject = {row.subject.session_id: row.subject} if row.subject else {}
    return {**subject, **{item.memory_id: item for item in row.evidence}}


def _origin(item: Subject | Evidence) -> Origin:
    return Origin(item.source, item.place)


def _as_quoted(item: Subject | Evidence) -> SourceState:
    if isinstance(item, Subject):
        return SourceState(item.text_hash, item.project, SESSION_TYPE, folder=item.folder)
    return SourceState(item.content_hash, item.project, item.source_type, folder=item.folder)


class _Sources:
    """What has become of all that some rows quote or have lost."""

    def __init__(self, library: Library, rows: Sequence[Row], now: datetime) -> None:
        self._library, self._now = library, now
        self._texts = lru_cache(maxsize=8)(self._read)
        cited: dict[Origin, dict[UUID, Subject | Evidence]] = defaultdict(dict)
        quotes = (pair for row in rows for pair in _by_source(row).items())
        for id_, item in sorted(quotes, key=lambda pair: pair[1].date):  # a session's last date tells its age
            cited[_origin(item)][id_] = item
        self.statuses: dict[tuple[Origin, UUID], SourceStatus] = {}
        for origin, items in cited.items():
            dates = {id_: item.date for id_, item in items.items()}
            found = library.statuses(origin, dates, quotes={id_: item.quote for id_, item in items.items()})
            self.statuses |= {(origin, id_): status for id_, status in found.items()}
        # A lost source may be back in any store.
        lost = {id_: now for row in rows for id_ in row.trace.lost}
        self._back: dict[UUID, SourceState] = {}
        for store in library.stores if lost else ():
            found = library.statuses(store.origin, lost)
            self._back |= {id_: status for id_, status in found.items() if isinstance(status, SourceState)}

    def usable(self, row: Row) -> dict[UUID, SourceState]:
        """The row's sources, also the lost ones, that are not gone and that the settings allow in it."""
        present = {id_: self._back[id_] for id_ in row.trace.lost if id_ in self._back}
        for id_, item in _by_source(row).items():
            status = self.statuses.get((_origin(item), id_))  # None if another worker has just cited it
            if isinstance(status, SourceState):
                present[id_] = status if status.folder else replace(status, folder=item.folder)
            elif status != "withdrawn":
                present[id_] = _as_quoted(item)
        return _allowed(self._library.policy, present, row.session_id)

    def revised(self, row: Row) -> Finding | None:
        """What the row should say now. None if neither its quotes nor its lost sources have changed."""
        usable = self.usable(row)
        subject = row.subject and self._subject(row, row.subject, usable.get(row.subject.session_id))
        items = (self._evidence(row, item, usable.get(item.memory_id)) for item in row.evidence)
        evidence = tuple(filter(None, items))
        before = {id_: _as_quoted(item).text_hash for id_, item in _by_source(row).items()} | dict(
            row.trace.lost
        )
        now = {id_: _hash_of(usable.get(id_), seen) for id_, seen in before.items()}
        if (subject, evidence, now) == (row.subject, row.evidence, before):
            return None
        back = {id_ for id_, seen in before.items() if now[id_] not in (None, seen)}
        back -= {item.memory_id for item in evidence if item.content_hash == now[item.memory_id]}
        if row.session_id not in row.trace.lost:  # when a session merely goes on, the window decides
            back -= {row.session_id}
        left = _what_is_left(row, subject, evidence, is_changed=now != before)
        return replace(left, lost=now, due_at=self._now if back else None)

    def _subject(self, row: Row, subject: Subject, now: SourceState | None) -> Subject | None:
        """As its session is now, and without its quote if that is gone."""
        if now and not now.is_as_cited(subject.text_hash):
            quote = subject.quote if self._holder(row, subject, subject.session_id, now) is not None else ""
            subject = replace(subject, text_hash=now.whole_hash or now.text_hash, quote=quote)
        return _moved(subject, now) if now else None

    def _evidence(self, row: Row, item: Evidence, now: SourceState | None) -> Evidence | None:
        """As its source is now. None if that no longer holds the quote."""
        if now and not now.is_as_cited(item.content_hash):
            if (text := self._holder(row, item, item.memory_id, now)) is None:
                return None
            item = replace(item, shared_words=tuple(w for w in item.shared_words if holds_quote(text, w)))
            # An edited note keeps its old hash until its session is related again, and quotes it afresh.
            if item.is_session or now.whole_hash:
                item = replace(item, content_hash=now.whole_hash or now.text_hash)
        return _moved(item, now) if now else None

    def _holder(self, row: Row, item: Subject | Evidence, id_: UUID, now: SourceState) -> str | None:
        """The changed source's public text, if the quote may stay."""
        public, raw, end = self._texts(_origin(item), id_, bool(now.whole_hash))
        if holds_quote(public, item.quote):
            return public
        # A hook replaces the summary of a session that goes on. That takes back nothing that the user judged.
        return (
            public if row.verdict and end and end > item.date and not holds_quote(raw, item.quote) else None
        )

    def _read(self, origin: Origin, id_: UUID, shortened: bool) -> tuple[str, str, datetime | None]:
        """A source's scrubbed and raw text, both casefolded, and its end if it is a session."""
        if shortened:  # a shortened text is no proof that a sentence is gone: a new release may leave it out
            return self._library.whole_text(origin, id_).casefold(), "", None
        stores = sorted(self._library.stores, key=lambda store: store.origin != origin)
        session = next((session for store in stores for session in store.read_sessions([id_])), None)
        memories = (memory.content for store in stores for memory in store.read_memories([id_]))
        raw = session.text if session else next(memories, "")
        return scrub(raw).casefold(), raw.casefold(), session.ref.end if session else None


def _what_is_left(
    row: Row, subject: Subject | None, evidence: tuple[Evidence, ...], *, is_changed: bool
) -> Finding:
    if not row.stands or (row.subject and not subject):
        return row.retraction()
    left = replace(row.finding, subject=subject, evidence=evidence)
    if row.rule:
        rule = replace(row.rule, sessions=row.rule.sessions - len(row.evidence) + len(evidence))
        is_backed = evidence and (rule.state != "proposed" or rule.sessions >= MIN_SIGHTINGS)
        return replace(left, rule=rule) if is_backed else row.retraction()
    # A model's sentence may tell any part of its sources, so it goes with any change to them.
    is_stale = is_changed and left.summary and any(item.summarised for item in row.evidence)
    if left.quotes == row.finding.quotes and not is_stale:
        return left
    # A question is never reworded. A dismissed problem stays with fewer sightings, to be recognised.
    if left.kind not in ("prior_art", "recurring") or not evidence:
        return row.retraction()
    if left.kind == "recurring" and not row.dismissed and not still_recurs(evidence):
        return row.retraction()
    score = min(left.score, max(item.similarity for item in evidence))
    return replace(left, text=restate(left.kind, subject, evidence), summary=None, score=score)


def _allowed(
    rules: ProjectRules, sources: Mapping[UUID, SourceState], subject: UUID | None
) -> dict[UUID, SourceState]:
    """Those of one row's sources that the user's settings do not keep out of it."""
    admitted = {
        id_: now
        for id_, now in sources.items()
        if rules.admits(now.project, None if id_ == subject else now.source_type, now.folder)
    }
    if not (rules.isolated and admitted):
        return admitted

    def side(id_: UUID) -> str:
        """Empty for all that is not isolated. An expired transcript may be so by its folder alone."""
        now = admitted[id_]
        if rules.is_isolated(now.project):
            return rules.name(now.project) or ""
        return f"{now.project}/" if rules.is_isolated(now.project, now.folder) else ""

    # The row belongs to its session's project, or else to one that is not isolated.
    home = side(subject) if subject and subject in admitted else min(map(side, admitted))
    return {id_: now for id_, now in admitted.items() if side(id_) == home}


def _moved(item: Quote, now: SourceState) -> Quote:
    """With the project, the folder and the store that its source has now."""
    folder = item.folder if now.folder in ("", item.folder) else scrub(now.folder)
    place = now.origin.place if now.origin else item.place
    if (now.project, folder, place) == (item.project, item.folder, item.place):
        return item
    return replace(item, project=now.project, folder=folder, place=place)


def _hash_of(now: SourceState | None, seen: str | None) -> str | None:
    """`seen` while the source is the same, and None while it is away."""
    if not now:
        return None
    return seen if now.is_as_cited(seen) else now.whole_hash or now.text_hash


def holds_quote(text: str, quote: str) -> bool:
    """Whether each sentence of the quote is in the casefolded text: its words in order, and close together.

    A quote is no substring of its source, since it leaves out markup and joins distant sentences.
    """
    sentences = (re.findall(r"\w+", part) for part in _JOINT.split(quote.casefold()))
    return all(_in_order(text, words) for words in sentences if words)


def _in_order(text: str, words: Sequence[str]) -> bool:
    for first in re.finditer(re.escape(words[0]), text):
        end = first.end()
        for word in words[1:]:
            if (start := text.find(word, end, end + len(word) + _MAX_GAP_CHARS)) < 0:
                break
            end = start + len(word)
        else:
            return True
    return False
