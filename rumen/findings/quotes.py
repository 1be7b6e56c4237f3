"""A quote stays in the ledger only while its source holds it, and is looked for again when that is back.

What has expired, and what a store cannot tell, is taken to be as it was.
"""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from functools import lru_cache
from typing import NamedTuple, TypeVar
from uuid import UUID

from rumen.ledger import stored_jobs
from rumen.ledger.claims import assess
from rumen.ledger.database import Ledger
from rumen.ledger.finding import DUE, QUOTING, Finding, Row, read_rows, with_ids
from rumen.ledger.reconcile import clear_due, reconcile
from rumen.ledger.tables import insights, questions
from rumen.model.evidence import Evidence, Subject
from rumen.model.matches import MIN_SIGHTINGS
from rumen.model.sessions import SESSION_TYPE, Origin, Session, SessionRef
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

Item = TypeVar("Item", bound=Subject | Evidence)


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
    stale = [row.id for row in rows if sources.have_changed(row)]
    if stale and not dry_run:
        changes = reconcile(ledger, with_ids(stale), lambda now: filter(None, map(sources.revised, now)))
        retracted = changes.retracted

    unchecked: dict[tuple[Unknown, Origin], set[Row]] = defaultdict(set)
    for row in rows:
        for status, origin in sources.doubts(row):
            unchecked[status, origin].add(row)
    warnings = [_warning(status, origin, unchecked[status, origin]) for status, origin in unchecked]
    emptied = {origin for status, origin in unchecked if status == EMPTIED}
    mnestra = library.mnestra
    if mnestra and mnestra.origin not in emptied and _lost_its_memories(ledger, library):
        warnings.append("The mnestra source is suddenly empty, as during a restore, so its sessions wait.")
        emptied.add(mnestra.origin)
    return Checked(retracted, sorted(warnings), frozenset(emptied))


def due_again(ledger: Ledger, library: Library, *, dry_run: bool) -> dict[SessionRef, datetime]:
    """The sessions, however old, that no job has done since a source of theirs came back, with that time."""
    if not (rows := list(read_rows(ledger, DUE))):
        return {}
    refs: dict[object, SessionRef] = {}
    for ref in library.list_sessions(None):
        refs[ref.id] = refs[f"session:{ref.key}"] = ref

    def sessions_of(row: Row) -> set[SessionRef]:
        """Any session that met a recurring problem may be the one that finds it again."""
        return {refs[name] for name in (*row.known.sessions, *row.known.occasions) if name in refs}

    since: dict[SessionRef, datetime] = {}
    for row in rows:
        assert row.trace.due_at
        for ref in sessions_of(row):
            since[ref] = max(row.trace.due_at, since.get(ref, row.trace.due_at))
    assessed = assess(ledger, list(since), {ref.id: time for ref, time in since.items()})
    due = {session.ref: since[session.ref] for session in assessed if session.status in ("due", "held")}
    for row in rows:
        if not dry_run and due.keys().isdisjoint(sessions_of(row)):
            clear_due(ledger, row)
    return due


def _lost_its_memories(ledger: Ledger, library: Library) -> bool:
    return all(store.is_empty() for store in library.stores) and stored_jobs.had_memories(ledger)


def _warning(status: Unknown, origin: Origin, rows: set[Row]) -> str:
    why = status.warning.format(kind=origin.kind)
    lists = []
    for table, noun in ((insights, "insight"), (questions, "question")):
        if ids := sorted(str(row.id)[:8] for row in rows if row.table is table):
            more = f" and {len(ids) - _IDS_SHOWN:,} more" if len(ids) > _IDS_SHOWN else ""
            lists.append(f"{count(len(ids), noun)} ({', '.join(ids[:_IDS_SHOWN])}{more})")
    hint = "`rumen insights forget ID` erases an insight's."
    return f"{why} Its quotes are unchecked in {' and '.join(lists)}. {hint}"


class _Quote(NamedTuple):
    """A row's subject, or an item of its evidence."""

    id: UUID
    origin: Origin
    then: SourceState  # its source, as it was
    item: Subject | Evidence


def _quotes(row: Row) -> Iterator[_Quote]:
    if subject := row.subject:
        then = SourceState(subject.text_hash, subject.project, SESSION_TYPE, folder=subject.folder)
        yield _Quote(subject.session_id, Origin(subject.source, subject.place), then, subject)
    for item in row.evidence:
        then = SourceState(item.content_hash, item.project, item.source_type, folder=item.folder)
        yield _Quote(item.memory_id, Origin(item.source, item.place), then, item)


class _Texts(NamedTuple):
    """Of one source, casefolded."""

    public: str
    raw: str
    session: Session | None


class _Sources:
    """What has become of all that some rows quote or have lost."""

    def __init__(self, library: Library, rows: Sequence[Row], now: datetime) -> None:
        self._library, self._now = library, now
        self._texts = lru_cache(maxsize=8)(self._read)
        cited: dict[Origin, dict[UUID, Subject | Evidence]] = defaultdict(dict)
        quotes = (quote for row in rows for quote in _quotes(row))
        for quote in sorted(quotes, key=lambda quote: quote.item.date):  # a session's last date tells its age
            cited[quote.origin][quote.id] = quote.item
        self._statuses: dict[tuple[Origin, UUID], SourceStatus] = {}
        for origin, items in cited.items():
            dates = {id_: item.date for id_, item in items.items()}
            statuses = library.statuses(
                origin, dates, quotes={id_: item.quote for id_, item in items.items()}
            )
            self._statuses |= {(origin, id_): status for id_, status in statuses.items()}
        # A lost source may be back in any store.
        lost = {id_: now for row in rows for id_ in row.trace.lost}
        self._back: dict[UUID, SourceState] = {}
        for store in library.stores if lost else ():
            statuses = library.statuses(store.origin, lost)
            self._back |= {id_: status for id_, status in statuses.items() if isinstance(status, SourceState)}

    def doubts(self, row: Row) -> Iterator[tuple[Unknown, Origin]]:
        for quote in _quotes(row):
            status = self._statuses[quote.origin, quote.id]
            if isinstance(status, Unknown) and status.warning and quote.id in self._usable(row):
                yield status, quote.origin

    def have_changed(self, row: Row) -> bool:
        usable = self._usable(row)
        for quote in _quotes(row):
            now = usable.get(quote.id)
            if not now or not now.is_as_cited(quote.then.text_hash) or _moved(quote.item, now) != quote.item:
                return True
        return any(_hash_of(usable.get(id_), seen) != seen for id_, seen in row.trace.lost.items())

    def revised(self, row: Row) -> Finding | None:
        quotes = list(_quotes(row))
        if any((quote.origin, quote.id) not in self._statuses for quote in quotes):
            return None  # another worker has just rewritten it
        usable = self._usable(row)
        finding = self._what_is_left(row, usable)
        before = {quote.id: quote.then.text_hash for quote in quotes} | dict(row.trace.lost)
        now = {id_: _hash_of(usable.get(id_), seen) for id_, seen in before.items()}
        changed = {id_ for id_, seen in before.items() if now[id_] not in (None, seen)}
        changed -= {item.memory_id for item in finding.evidence if item.content_hash == now[item.memory_id]}
        if row.session_id not in row.trace.lost:  # when a session merely goes on, the window decides
            changed -= {row.session_id}
        return replace(finding, lost=now, due_at=self._now if changed else None)

    def _usable(self, row: Row) -> dict[UUID, SourceState]:
        """The row's sources, also the lost ones, that are there and that the settings allow in it."""
        present = {id_: self._back[id_] for id_ in row.trace.lost if id_ in self._back}
        for quote in _quotes(row):
            status = self._statuses[quote.origin, quote.id]
            if isinstance(status, SourceState):
                present[quote.id] = status if status.folder else replace(status, folder=quote.then.folder)
            elif status != "withdrawn":
                present[quote.id] = quote.then
        return _allowed(self._library.rules, present, row.session_id)

    def _what_is_left(self, row: Row, usable: Mapping[UUID, SourceState]) -> Finding:
        subject = row.subject
        if not row.stands or (subject and subject.session_id not in usable):
            return row.retraction()
        if subject:
            subject = self._subject(subject, usable[subject.session_id], judged=bool(row.verdict))
        items = (
            self._evidence(item, usable[item.memory_id], judged=bool(row.verdict))
            for item in row.evidence
            if item.memory_id in usable
        )
        left = replace(row.finding, subject=subject, evidence=tuple(filter(None, items)))
        if row.rule:
            rule = replace(row.rule, sessions=row.rule.sessions - len(row.evidence) + len(left.evidence))
            is_backed = left.evidence and (rule.state != "proposed" or rule.sessions >= MIN_SIGHTINGS)
            return replace(left, rule=rule) if is_backed else row.retraction()
        if left.quotes == row.finding.quotes:
            return left
        # A question is never reworded. A dismissed problem stays with fewer sightings, to be recognised.
        if left.kind not in ("prior_art", "recurring") or not left.evidence:
            return row.retraction()
        if left.kind == "recurring" and not row.dismissed and not still_recurs(left.evidence):
            return row.retraction()
        score = min(left.score, max(item.similarity for item in left.evidence))
        return replace(left, text=restate(left.kind, subject, left.evidence), summary=None, score=score)

    def _subject(self, subject: Subject, now: SourceState, *, judged: bool) -> Subject:
        """As its session is now, and without its quote if that is gone."""
        if not now.is_as_cited(subject.text_hash):
            quote = subject.quote if self._stays(subject, subject.session_id, now, judged) else ""
            subject = replace(subject, text_hash=now.whole_hash or now.text_hash, quote=quote)
        return _moved(subject, now)

    def _evidence(self, item: Evidence, now: SourceState, *, judged: bool) -> Evidence | None:
        """As its source is now. None if that no longer holds the quote."""
        if not now.is_as_cited(item.content_hash):
            if not self._stays(item, item.memory_id, now, judged):
                return None
            text = self._texts(Origin(item.source, item.place), item.memory_id, bool(now.whole_hash)).public
            words = tuple(word for word in item.shared_words if holds_quote(text, word))
            item = replace(item, shared_words=words)
            # An edited note keeps its old hash until its session is related again, and quotes it afresh.
            if item.is_session or now.whole_hash:
                item = replace(item, content_hash=now.whole_hash or now.text_hash)
        return _moved(item, now)

    def _stays(self, item: Subject | Evidence, id_: UUID, now: SourceState, judged: bool) -> bool:
        texts = self._texts(Origin(item.source, item.place), id_, bool(now.whole_hash))
        if holds_quote(texts.public, item.quote):
            return True
        # A hook replaces the summary of a session that goes on. That takes back nothing that the user judged.
        resumed = texts.session is not None and texts.session.ref.end > item.date
        return judged and resumed and not holds_quote(texts.raw, item.quote)

    def _read(self, origin: Origin, id_: UUID, shortened: bool) -> _Texts:
        """A shortened text is no proof that a sentence is gone: a new release may just leave it out."""
        if shortened:
            return _Texts(self._library.whole_text(origin, id_).casefold(), "", None)
        stores = sorted(self._library.stores, key=lambda store: store.origin != origin)
        session = next((session for store in stores for session in store.read_sessions([id_])), None)
        memories = (memory.content for store in stores for memory in store.read_memories([id_]))
        raw = session.text if session else next(memories, "")
        return _Texts(scrub(raw).casefold(), raw.casefold(), session)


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


def _moved(item: Item, now: SourceState) -> Item:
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
