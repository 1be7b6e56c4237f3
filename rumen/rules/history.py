"""What users typed and what failed, as items that a model can cite and that a rule can rest on."""

import base64
import hashlib
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cached_property
from typing import Literal

from rumen.model.evidence import Evidence
from rumen.model.sessions import SessionRef, known_project
from rumen.privacy.scrub import scrub
from rumen.snags.failures import Failure
from rumen.snags.grouping import Hit, shared_causes
from rumen.snags.signatures import family_signature, key_of
from rumen.snags.wording import hit_evidence, session_evidence
from rumen.sources.protocol import SessionRecord
from rumen.text.words import terms

MAX_QUOTE_CHARS = 400
MAX_QUOTES = 10  # of one rule
_ID_CHARS = 6


@dataclass(frozen=True, slots=True)
class Sighting:
    """One session's message or failure."""

    session: SessionRef
    family: str  # the same for a session and its forks
    time: datetime
    text: str  # the message on one line, or the error
    failure: Failure | None = None

    @property
    def project(self) -> str | None:
        return known_project(self.session.project)

    def evidence(self, line: str) -> Evidence:
        """Of a long message, the end that is closer to the rule's line is quoted."""
        ref = self.session
        if self.failure:
            return replace(hit_evidence(Hit(ref, self.failure)), turns=(), folder=scrub(ref.folder))
        ends = self.text[:MAX_QUOTE_CHARS], self.text[-MAX_QUOTE_CHARS:]
        quote = max(ends, key=lambda end: len(terms(end) & terms(line)))
        return replace(session_evidence(ref, quote, self.time), folder=scrub(ref.folder), typed=True)


@dataclass(frozen=True)
class Item:
    """One message however often it was typed, or the failures that have one cause."""

    id: str
    kind: Literal["said", "failed"]
    keys: tuple[str, ...]  # hashes, which a rule keeps after its quotes have gone
    sightings: tuple[Sighting, ...]  # one a session, oldest first
    wider_keys: tuple[str, ...] = ()  # for each of its signatures, that of the signature's family

    @cached_property
    def sessions(self) -> int:
        return sessions_of(self.sightings)

    @property
    def latest(self) -> Sighting:
        return self.sightings[-1]


def message_key(text: str) -> str:
    words = " ".join(text.split()).casefold().rstrip(".!?。！？ ")
    return key_of(f"said {words}")


def sessions_of(sightings: Iterable[Sighting]) -> int:
    """A fork is no new session."""
    return len({sighting.family for sighting in sightings})


class History:
    """The items of some sessions. An id comes from the item's own words, so later sessions leave it alone."""

    def __init__(self, records: Iterable[SessionRecord], muted: Collection[str] = ()) -> None:
        """A cause with a `muted` key is left out."""
        self.records = sorted(records, key=lambda record: (record.ref.start, record.ref.id))
        self._by_id: dict[str, Item] = {}
        self.said = [self._item("said", [key], found) for key, found in self._messages().items()]
        self.failed = list(self._failed_items(muted))

    @property
    def items(self) -> list[Item]:
        return [*self.said, *self.failed]

    def find(self, id_: str) -> Item | None:
        return self._by_id.get(id_.strip().strip("[]").lower())

    def _messages(self) -> dict[str, list[Sighting]]:
        messages: dict[str, list[Sighting]] = defaultdict(list)
        for record in self.records:
            for message in record.said:
                if text := " ".join(message.text.split()):
                    found = messages[message_key(text)]
                    if not found or found[-1].session is not record.ref:
                        time = message.time or record.ref.end
                        found.append(Sighting(record.ref, record.family, time, text))
        return messages

    def _failed_items(self, muted: Collection[str]) -> Iterator[Item]:
        families = {record.ref.id: record.family for record in self.records}
        hits = (Hit(record.ref, failure) for record in self.records for failure in record.failures or ())
        for cause in sorted(shared_causes(hits), key=lambda cause: (cause.hits[0].time, cause.signatures)):
            sightings = [
                Sighting(hit.session, families[hit.session.id], hit.time, hit.failure.error, hit.failure)
                for hit in cause.hits
            ]
            if not any(key in muted for key in cause.keys):
                wider_keys = tuple(key_of(family_signature(signature)) for signature in cause.signatures)
                yield self._item("failed", cause.keys, sightings, wider_keys)

    def _item(
        self,
        kind: Literal["said", "failed"],
        keys: Sequence[str],
        sightings: Sequence[Sighting],
        wider_keys: tuple[str, ...] = (),
    ) -> Item:
        # A cause answers to the id of each of its errors, since which of them is commonest may change.
        ids = [self._free_id(kind, key) for key in keys]
        item = Item(ids[0], kind, tuple(keys), tuple(sightings), wider_keys)
        self._by_id |= dict.fromkeys(ids, item)
        return item

    def _free_id(self, kind: str, key: str) -> str:
        """Where two would share an id, the older keeps the short one."""
        whole = kind[0] + base64.b32encode(hashlib.sha256(key.encode()).digest()[:10]).decode().lower()
        return whole if whole[:_ID_CHARS] in self._by_id else whole[:_ID_CHARS]
