"""What has become of the memories and sessions that the ledger cites."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple
from uuid import UUID

from rumen.ledger.withdrawals import Citation
from rumen.model import Evidence, Origin, Session, Subject
from rumen.privacy.scrub import REDACTED, scrub
from rumen.projects import ProjectRules
from rumen.sources.library import Library
from rumen.sources.protocol import Fate, Standing

# Where a quote may skip part of its source.
_JOINT = re.compile(rf"[.!?:]\W*\s|[。！？…—]|{re.escape(REDACTED)}")
_MAX_GAP_CHARS = 200  # room for the markup or the link that a quote left out


class Member(NamedTuple):
    """One of a row's sources, as far as the user's rules are concerned."""

    id: UUID
    is_subject: bool
    now: Standing


def allowed(rules: ProjectRules, members: Iterable[Member]) -> set[UUID]:
    """Those of one row's sources that the user's rules do not keep out of it."""
    admitted = [
        one
        for one in members
        if rules.admits(one.now.project, None if one.is_subject else one.now.source_type, one.now.folder)
    ]
    if not (rules.isolated and admitted):
        return {one.id for one in admitted}

    def side(one: Member) -> str | None:
        """Empty for all that is not isolated. An expired transcript may be so by its folder alone."""
        if rules.is_isolated(one.now.project):
            return rules.name(one.now.project)
        return f"{one.now.project}/" if rules.is_isolated(one.now.project, one.now.folder) else ""

    # The row belongs to its session's project, or else to one that is not isolated.
    home = side(min(admitted, key=lambda one: (not one.is_subject, bool(side(one)))))
    return {one.id for one in admitted if side(one) == home}


class Cited:
    """What has expired, and what a store cannot tell, is taken to be as it was."""

    def __init__(self, library: Library, citations: Iterable[Citation]) -> None:
        self._library = library
        self._texts = lru_cache(maxsize=8)(self._read)
        wanted: dict[Origin, dict[UUID, Citation]] = defaultdict(dict)
        for one in sorted(citations, key=lambda one: one.date):  # a session's last date tells its age
            wanted[one.origin][one.id] = one
        self._fates = {
            origin: library.fates(
                origin,
                {id_: one.date for id_, one in cited.items()},
                quotes={id_: one.quote for id_, one in cited.items()},
            )
            for origin, cited in wanted.items()
        }

    def fate(self, citation: Citation) -> Fate:
        return self._fates[citation.origin][citation.id]

    def all_stand(self, citations: Sequence[Citation]) -> bool:
        for one in citations:
            now = self.fate(one)
            if isinstance(now, Standing) and not (is_same(now, one.text_hash) and self._in_place(one, now)):
                return False
        return not self.barred(citations)

    def barred(self, citations: Sequence[Citation]) -> set[UUID]:
        """Those of one row's sources that are gone, or that the user's rules keep out of it."""
        return {one.id for one in citations} - allowed(self._library.rules, self.members(citations))

    def members(self, citations: Iterable[Citation]) -> Iterable[Member]:
        for one in citations:
            if isinstance(now := self.fate(one), Standing):
                yield Member(one.id, one.is_subject, replace(now, folder=now.folder or one.folder or ""))
            elif now != "withdrawn":
                then = Standing(one.text_hash, one.project, one.source_type, folder=one.folder or "")
                yield Member(one.id, one.is_subject, then)

    def subject(self, subject: Subject, *, settled: bool) -> Subject:
        """The subject as its session is now, and without its quote if that is gone."""
        origin = Origin(subject.source, subject.place)
        now = self._fates[origin][subject.session_id]
        if not isinstance(now, Standing):
            return subject
        subject = replace(
            subject,
            project=now.project,
            folder=scrub(now.folder) or subject.folder,
            place=(now.origin or origin).place,
        )
        if is_same(now, subject.text_hash):
            return subject
        quote = subject.quote if self._stays(subject, subject.session_id, now, settled) else ""
        return replace(subject, text_hash=now.whole_hash or now.text_hash, quote=quote)

    def evidence(self, item: Evidence, *, settled: bool) -> Evidence | None:
        """The item as its source is now. None if that no longer holds the quote."""
        origin = Origin(item.source, item.place)
        if not isinstance(now := self._fates[origin][item.memory_id], Standing):
            return item
        item = replace(
            item,
            project=now.project,
            folder=scrub(now.folder) or item.folder,
            place=(now.origin or origin).place,
        )
        if is_same(now, item.content_hash):
            return item
        if not self._stays(item, item.memory_id, now, settled):
            return None
        text = self._texts(origin, item.memory_id, bool(now.whole_hash)).public
        item = replace(
            item, shared_words=tuple(word for word in item.shared_words if holds_quote(text, word))
        )
        # An edited note keeps its old hash until its session is related again, and quotes it afresh.
        grew = item.is_session or now.whole_hash
        return replace(item, content_hash=now.whole_hash or now.text_hash) if grew else item

    def _in_place(self, cited: Citation, now: Standing) -> bool:
        same_folder = not now.folder or cited.folder in (now.folder, scrub(now.folder))
        return cited.project == now.project and same_folder and now.origin in (None, cited.origin)

    def _stays(self, cited: Subject | Evidence, id_: UUID, now: Standing, settled: bool) -> bool:
        texts = self._texts(Origin(cited.source, cited.place), id_, bool(now.whole_hash))
        if holds_quote(texts.public, cited.quote):
            return True
        # A hook replaces the summary of a session that goes on. That takes back nothing that the user judged.
        resumed = texts.session is not None and texts.session.ref.end > cited.date
        return settled and resumed and not holds_quote(texts.raw, cited.quote)

    def _read(self, origin: Origin, id_: UUID, shortened: bool) -> "_Texts":
        """A digest is no proof that a sentence is gone: a new release may just leave it out."""
        if shortened:
            return _Texts(self._library.whole_text(origin, id_).casefold(), "", None)
        stores = sorted(self._library.stores, key=lambda store: store.origin != origin)
        session = next((one for store in stores for one in store.read_sessions([id_])), None)
        memories = (one.content for store in stores for one in store.read_memories([id_]))
        raw = session.text if session else next(memories, "")
        return _Texts(scrub(raw).casefold(), raw.casefold(), session)


class _Texts(NamedTuple):
    public: str
    raw: str
    session: Session | None


def is_same(now: Standing, then: str | None) -> bool:
    return then is not None and then in (now.text_hash, now.whole_hash)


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
