"""What became of something that was cited: it is present, it is gone, or no store can tell."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from uuid import UUID

from rumen.model.sessions import MNESTRA, SESSION_TYPE, Memory, Origin, SessionRef
from rumen.sources.files.names import id_prefix, session_id
from rumen.sources.machine import is_elsewhere, joined_hash, on_any_machine
from rumen.sources.places import Place
from rumen.sources.protocol import EMPTIED, UNREAD, MemoryStore, SourceState, SourceStatus, Unknown


@dataclass(frozen=True)
class StatusCheck:
    stores: Sequence[MemoryStore]
    agents: Sequence[MemoryStore]  # those of the stores that have transcripts
    with_transcripts: Collection[str]  # the keys of their sessions, hidden ones too
    private: Collection[str]
    in_mnestra: Mapping[str, SessionRef]
    place_of: Callable[[Memory | SessionRef], Place]
    transcript_of: Callable[[str], SessionRef | None]

    @staticmethod
    def stores_for(origin: Origin, stores: Sequence[MemoryStore]) -> list[MemoryStore]:
        """The store of that origin. If there is none, those of its kind: the source may have been moved."""
        of_its_kind = [store for store in stores if store.origin.kind == origin.kind]
        return [store for store in of_its_kind if store.origin == origin] or of_its_kind

    def of(
        self, origin: Origin, dates: Mapping[UUID, datetime], quotes: Mapping[UUID, str]
    ) -> dict[UUID, SourceStatus]:
        statuses = self._judge(origin, self.stores_for(origin, self.stores), dates, quotes)
        return self._joined(statuses) if origin.kind == MNESTRA else self._without_private(statuses)

    def of_transcripts(
        self, origin: Origin, dates: Mapping[UUID, datetime], read_from: Origin | None
    ) -> dict[UUID, SourceStatus]:
        """`read_from` is where the transcripts of Mnestra's sessions were, if that was recorded."""
        if origin.kind != MNESTRA:
            # Mnestra may have taken the session up since, and another source may hold the same transcript.
            held = {session_id(key): key for key in self.with_transcripts}
            lost = self.of(origin, dates, {}) if dates.keys() - held.keys() else {}
            return {id_: self._transcript(held[id_]) if id_ in held else lost[id_] for id_ in dates}
        refs = {ref.id: ref for ref in self.in_mnestra.values() if ref.id in dates}
        statuses = self.of(origin, {id_: date for id_, date in dates.items() if id_ not in refs}, {})
        own = {session_id(ref.key): max(dates[id_], ref.end) for id_, ref in refs.items()}
        sources = [read_from] if read_from else [on_any_machine(agent.origin) for agent in self.agents]
        judged = [self._judge(source, self.stores_for(source, self.agents), own, {}) for source in sources]
        for id_, ref in refs.items():
            if not self.place_of(ref).admitted or ref.key in self.with_transcripts:
                statuses[id_] = self._transcript(ref.key)
            else:
                said = {by_source[session_id(ref.key)] for by_source in judged}
                statuses[id_] = "withdrawn" if said == {"withdrawn"} else Unknown()
        return statuses

    def _judge(
        self,
        origin: Origin,
        stores: Sequence[MemoryStore],
        dates: Mapping[UUID, datetime],
        quotes: Mapping[UUID, str],
    ) -> dict[UUID, SourceStatus]:
        statuses: dict[UUID, SourceStatus] = dict.fromkeys(
            dates, Unknown() if is_elsewhere(origin) else UNREAD
        )
        for store in stores:
            found = _to_be_believed(store, origin, self._in(store, dates, quotes))
            statuses |= {
                id_: status for id_, status in found.items() if not isinstance(statuses[id_], SourceState)
            }
        return statuses

    def _transcript(self, key: str) -> SourceStatus:
        own = self.transcript_of(key)
        if not own or not (place := self.place_of(own)).admitted:
            return "withdrawn"
        return SourceState(own.text_hash, place.project, SESSION_TYPE, own.text_hash, place.folder)

    def _in(
        self, store: MemoryStore, dates: Mapping[UUID, datetime], quotes: Mapping[UUID, str]
    ) -> dict[UUID, SourceStatus]:
        known = dict(store.states(dates))
        known |= store.states_despite_damage({i: quotes.get(i, "") for i in dates if i not in known})
        places = self._places(store, [id_ for id_, now in known.items() if now])
        emptied = len(places) < len(dates) and store.is_empty()
        statuses: dict[UUID, SourceStatus] = {}
        for id_, date in dates.items():
            if (now := known.get(id_)) and (place := places.get(id_)):
                statuses[id_] = (
                    replace(now, project=place.project, folder=place.folder, origin=store.origin)
                    if place.admitted
                    else "withdrawn"
                )
            elif store.has_expired(id_, date):
                statuses[id_] = Unknown()
            else:
                statuses[id_] = EMPTIED if emptied else "withdrawn" if id_ in known else UNREAD
        return statuses

    def _places(self, store: MemoryStore, ids: list[UUID]) -> dict[UUID, Place]:
        if not ids:
            return {}
        listed = self.in_mnestra.values() if store.origin.kind == MNESTRA else ()
        wanted = set(ids)
        found: list[Memory | SessionRef] = [ref for ref in listed if ref.id in wanted]
        found += store.read_memories(wanted - {item.id for item in found})
        if rest := wanted - {item.id for item in found}:
            found += (session.ref for session in store.read_sessions(rest))
        return {item.id: self.place_of(item) for item in found}

    def _joined(self, statuses: dict[UUID, SourceStatus]) -> dict[UUID, SourceStatus]:
        """What was quoted of a session of Mnestra's may have come from its transcript."""
        cited = [ref for ref in self.in_mnestra.values() if isinstance(statuses.get(ref.id), SourceState)]
        absent = {session_id(ref.key): ref.end for ref in cited if not self.transcript_of(ref.key)}
        judged = [self._in(agent, absent, {}) for agent in self.agents]
        for ref in cited:
            now = statuses[ref.id]
            assert isinstance(now, SourceState)
            if own := self.transcript_of(ref.key):
                statuses[ref.id] = replace(now, whole_hash=joined_hash(now.text_hash, own.text_hash))
            elif {by_agent[session_id(ref.key)] for by_agent in judged} == {"withdrawn"}:
                statuses[ref.id] = replace(now, withdrawn_with=joined_hash(now.text_hash, ""))
        return statuses

    def _without_private(self, statuses: dict[UUID, SourceStatus]) -> dict[UUID, SourceStatus]:
        """Mnestra's word holds also for a copy that has expired, or that cannot be read."""
        hidden = [
            *self.private,
            *(k for k, ref in self.in_mnestra.items() if not self.place_of(ref).admitted),
        ]
        sessions = {id_prefix(session_id(key)) for key in hidden}
        return {
            id_: "withdrawn" if not isinstance(status, SourceState) and id_prefix(id_) in sessions else status
            for id_, status in statuses.items()
        }


def _to_be_believed(
    store: MemoryStore, cited: Origin, found: dict[UUID, SourceStatus]
) -> dict[UUID, SourceStatus]:
    """Of what a store says about things that were cited from `cited`, the part that it can know."""
    if store.origin == cited:
        return found
    if is_elsewhere(cited):  # it may hold copies, but what it lacks may never have been here
        return {id_: status for id_, status in found.items() if store.knows_any([id_])}
    # It was moved, or was stored without a machine. It is the same source if it holds some of them.
    if store.knows_any(found):
        return found
    if on_any_machine(store.origin) == cited:
        return {id_: status for id_, status in found.items() if status in (Unknown(), EMPTIED)}
    return {}
