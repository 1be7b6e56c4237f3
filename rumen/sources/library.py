"""All of a run's stores as one, with the user's privacy settings and aliases applied."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import datetime
from functools import cached_property, partial
from heapq import merge
from itertools import islice
from uuid import UUID

from rumen.model.repositories import KnownRepository
from rumen.model.sessions import MNESTRA, Memory, Message, Origin, Replacement, Session, SessionRef
from rumen.privacy.own_text import clean
from rumen.privacy.scrub import scrub
from rumen.projects import ProjectRules
from rumen.snags.failures import Failure
from rumen.sources.agents.history import ShownSession
from rumen.sources.conversation import Conversation, joined_text, said_in
from rumen.sources.files.file_store import FileStore, Source
from rumen.sources.machine import joined_hash
from rumen.sources.mnestra.store import Mnestra
from rumen.sources.places import Place, Places
from rumen.sources.protocol import (
    MemoryStore,
    SessionRecord,
    Skip,
    SourceStatus,
)
from rumen.sources.status import StatusCheck

MAX_SKIPS_SHOWN = 200
_SESSIONS_AT_ONCE = 200


class Library:
    """Projects come out under their one name, and nothing excluded or private comes out at all.

    A session that Mnestra and a transcript both hold is one session, with Mnestra's id and privacy.
    """

    def __init__(
        self,
        mnestra: Mnestra | None,
        sources: Sequence[Source],
        policy: ProjectRules,
        private: Collection[str] = (),
        known: Sequence[KnownRepository] = (),
    ) -> None:
        """`private` is Mnestra's: ids of memories, which an export keeps, and keys of sessions."""
        self.mnestra = mnestra
        self.policy = policy
        self.capped = False  # the limit of `memories` left some out
        self._private = private
        self._known = known
        self._placed: dict[tuple[UUID, str, Origin], SessionRef | None] = {}
        # A session that several sources hold comes from the first of them.
        histories = [source.history for source in reversed(sources) if source.history]
        self._workplaces = {
            key: one.workplace for history in histories for key, one in history.sessions.items()
        }
        places = {key: self._places.of_session(key) for key in self._workplaces}
        hidden = {key for key, place in places.items() if key in private or not (place and place.admitted)}
        self._files = [FileStore(source, hidden) for source in sources]
        self._agents = {store.origin: store for store in self._files if store.history}
        self._transcripts = {
            key: one for store in reversed(self._files) for key, one in store.transcripts.items()
        }
        self.stores: Sequence[MemoryStore] = [*([mnestra] if mnestra else []), *self._files]
        if histories:
            policy.learn_folders(self._places.projects_by_folder())

    @property
    def skips(self) -> list[Skip]:
        return [skip for store in self.stores for skip in store.skips]

    def skip_lines(self) -> list[str]:
        lines = [str(skip) for skip in self.skips]
        if len(lines) > MAX_SKIPS_SHOWN:
            lines[MAX_SKIPS_SHOWN:] = [f"and {len(lines) - MAX_SKIPS_SHOWN:,} more"]
        return lines

    def list_sessions(self, since: datetime | None, *, hashed: bool = True) -> list[SessionRef]:
        """Newest first. A session that several stores hold comes from the first of them."""
        by_key: dict[str, SessionRef] = {}
        for store in self.stores:
            if self.mnestra and store is self.mnestra:
                refs = self.mnestra.list_sessions(since, hashed=hashed)
            else:
                refs = [ref for ref in store.list_sessions(since) if ref.key not in self._in_mnestra]
            for ref in refs:
                by_key.setdefault(ref.key, ref)
        placed = filter(None, map(self._placed_session, by_key.values()))
        return sorted(placed, key=lambda ref: (ref.end, ref.id), reverse=True)

    def read_sessions(self, refs: Sequence[SessionRef], *, vectors: bool = False) -> list[Session]:
        found: dict[UUID, Session] = {}
        for store in self.stores:
            if ids := [ref.id for ref in refs if ref.origin == store.origin]:
                for session in store.read_sessions(ids, vectors=vectors):
                    if ref := self._placed_session(session.ref):
                        found[ref.id] = replace(session, ref=ref, text=self._whole_session(session))
        return [found[ref.id] for ref in refs if ref.id in found]

    def failures(self) -> Iterator[tuple[SessionRef, tuple[Failure, ...]]]:
        """Every admitted session that records its calls, with its failures, which may be none."""
        return ((ref, recorded.failures or ()) for ref, recorded in self._with_calls.values())

    def records(self) -> Iterator[SessionRecord]:
        """Every admitted session of every store, once. A transcript's words and actions load when used."""
        listed = {ref.key: ref for ref in self.list_sessions(None)}
        conversations = {}
        for key, (ref, recorded) in self._with_calls.items():
            if isinstance(recorded, Conversation):
                conversations[key] = ref, recorded.failures, recorded.actions
            else:
                yield recorded.record(replace(ref, text_hash=listed[key].text_hash) if key in listed else ref)
        refs = [ref for ref in listed.values() if ref.key not in self._transcripts]
        for start in range(0, len(refs), _SESSIONS_AT_ONCE):
            for session in self.read_sessions(refs[start : start + _SESSIONS_AT_ONCE]):
                ref, failures, actions = conversations.get(session.ref.key, (session.ref, None, ()))
                said = tuple(Message("user", text, ref.start) for text in said_in(session.text))
                yield SessionRecord(ref, said, failures, partial(clean, session.text), ref.key, actions)

    def memories(self, limit: int) -> Iterator[Memory]:
        """The newest `limit` memories of all stores together, newest first. Excluded ones count too."""
        _ = self._places  # it asks Mnestra, so before the stream keeps the connection busy
        streams = [store.memories(limit + 1) for store in self.stores]
        merged = merge(*streams, key=lambda memory: memory.created_at, reverse=True)
        newest = _once_each(merged) if len(streams) > 1 else iter(merged)
        yield from self._admitted(islice(newest, limit))
        self.capped = next(newest, None) is not None

    def read_memories(self, ids: Collection[UUID]) -> list[Memory]:
        return list(self._admitted(m for store in self.stores if ids for m in store.read_memories(ids)))

    def replacements(self) -> list[Replacement]:
        pairs = (pair for store in self.stores for pair in store.replacements())
        admitted = (list(self._admitted((pair.old, pair.new))) for pair in pairs)
        return [Replacement(*pair) for pair in admitted if len(pair) == 2]

    def statuses(
        self,
        origin: Origin,
        dates: Mapping[UUID, datetime],
        *,
        transcripts: bool = False,
        read_from: Origin | None = None,
        quotes: Mapping[UUID, str] | None = None,
    ) -> dict[UUID, SourceStatus]:
        """What became of memories and sessions that were cited with these dates and quotes.

        With `transcripts` the ids are sessions', and it is their transcripts that are judged. Mnestra's
        sessions had theirs `read_from` another source.
        """
        statuses = StatusCheck(
            self.stores,
            list(self._agents.values()),
            self._workplaces,
            self._private,
            self._in_mnestra,
            self._place,
            self._transcript,
        )
        return (
            statuses.of_transcripts(origin, dates, read_from)
            if transcripts
            else statuses.of(origin, dates, quotes or {})
        )

    def whole_text(self, origin: Origin, id_: UUID) -> str:
        """The scrubbed conversation behind a session or its summary; empty if that is no digest."""
        if self.mnestra and origin == self.mnestra.origin:
            for session in self.mnestra.read_sessions([id_]):
                if own := self._transcript(session.ref.key):
                    return f"{scrub(session.text)}\n{self.whole_text(own.origin, own.id)}"
        stores = StatusCheck.stores_for(origin, self.stores)
        return next(filter(None, (store.whole_text(id_) for store in stores)), "")

    def projects(self) -> set[str]:
        """The names of the projects in all stores, excluded ones too."""
        return {name for name, _ in self.names_and_folders if name}

    def unmatched(self, names: Iterable[str]) -> list[str]:
        """Those of a setting's names that no project or folder answers to."""
        alone = {name: ProjectRules(self.policy.aliases, isolated=[name]) for name in names}
        return [
            name
            for name in alone
            if not any(alone[name].is_isolated(*place) for place in self.names_and_folders)
        ]

    def repositories(self) -> list[KnownRepository]:
        return self._places.repositories()

    def names_of_sessions(self) -> list[tuple[str | None, tuple[str, ...]]]:
        """Each session's project, with every name and path that a setting could hide the session by."""
        found = self._places.names_of_sessions()
        others = self.names_and_folders if self.policy.excluded or self.policy.isolated else ()
        return [*found, *((None, (name,)) for name, _ in others if name)]

    def without_a_folder(self) -> int:
        """How many transcripts do not say where their session took place."""
        refs = (ref for agent in self._agents.values() for ref in agent.list_sessions(None))
        return sum(not (place := self._place(ref)).folder and not place.project for ref in refs)

    def unread_transcripts(self) -> list[str]:
        """The paths that Mnestra gives for those of its sessions that no source has a transcript of."""
        refs = self._in_mnestra.values()
        return [ref.transcript_path for ref in refs if ref.transcript_path and not self._transcript(ref.key)]

    @cached_property
    def names_and_folders(self) -> set[tuple[str | None, str]]:
        """All that a privacy setting could match, in every store."""
        found: set[tuple[str | None, str]] = {(name, "") for name in self._mnestras_projects()}
        for store in self.stores:
            if store is not self.mnestra:
                found |= {(ref.project, "") for ref in store.list_sessions(None)}
                found |= {(memory.project, "") for memory in store.memories(2**31)}
        return found | self._places.names_and_folders()

    @cached_property
    def _in_mnestra(self) -> dict[str, SessionRef]:
        refs = self.mnestra.list_sessions(None, hashed=False) if self.mnestra else ()
        return {ref.key: ref for ref in refs}

    @cached_property
    def _places(self) -> Places:
        return Places(self.policy, self._workplaces, self._in_mnestra, self._mnestras_projects, self._known)

    @cached_property
    def _with_calls(self) -> dict[str, tuple[SessionRef, ShownSession | Conversation]]:
        """By key. A session has Mnestra's id if Mnestra holds it, and the hash of all its turns."""
        found: dict[str, tuple[SessionRef, ShownSession | Conversation]] = {}
        for store in self._files:
            transcripts = (
                (one.ref, one) for one in store.transcripts.values() if not one.session.is_mere_copy
            )
            both: list[tuple[SessionRef, ShownSession | Conversation]] = [
                *store.conversations(),
                *transcripts,
            ]
            for own, recorded in both:
                if own.key not in found and (ref := self._placed_session(self._in_mnestra.get(own.key, own))):
                    if ref.origin != own.origin:
                        ref = replace(ref, text_hash=own.text_hash, read_from=own.origin)
                    found[own.key] = ref, self._transcripts.get(own.key, recorded)
        return found

    def _mnestras_projects(self) -> Iterable[str]:
        return self.mnestra.projects() if self.mnestra else ()

    def _place(self, item: Memory | SessionRef) -> Place:
        key = item.session_key if isinstance(item, Memory) else item.key
        in_mnestra = self.mnestra and item.origin == self.mnestra.origin
        if self._private and not in_mnestra and (key in self._private or str(item.id) in self._private):
            return Place(None, admitted=False)
        place = None
        if in_mnestra and isinstance(item, SessionRef):
            place = self._places.of_session(item.key, item)
        elif (
            key
            and (agent := self._agents.get(item.origin))
            and agent.history
            and key in agent.history.sessions
        ):
            place = self._places.of_session(key)
        return place or self._places.of_note(item.project, key)

    def _placed_session(self, ref: SessionRef) -> SessionRef | None:
        """None if it is not admitted. A run asks often, and only Mnestra's sessions change meanwhile."""
        if ref.origin.kind == MNESTRA:
            return self._with_place(ref)
        if (same := (ref.id, ref.text_hash, ref.origin)) not in self._placed:
            self._placed[same] = self._with_place(ref)
        return self._placed[same]

    def _with_place(self, ref: SessionRef) -> SessionRef | None:
        if not (place := self._place(ref)).admitted:
            return None
        if not (own := self._transcript(ref.key)):
            return replace(ref, project=place.project, folder=place.folder)
        if own is ref and (place.project, place.folder) == (ref.project, ref.folder):
            return ref
        hashed = joined_hash(ref.text_hash, own.text_hash) if ref.origin.kind == MNESTRA else ref.text_hash
        return replace(
            ref,
            project=place.project,
            folder=place.folder,
            text_hash=hashed,
            resume=own.resume,
            forked_from=own.forked_from,
        )

    def _transcript(self, key: str) -> SessionRef | None:
        return shown.ref if (shown := self._transcripts.get(key)) else None

    def _whole_session(self, session: Session) -> str:
        if session.ref.origin.kind == MNESTRA and (own := self._transcript(session.ref.key)):
            for digest in self._agents[own.origin].read_sessions([own.id]):
                return joined_text(session.text, digest.text)
        return session.text

    def _admitted(self, memories: Iterable[Memory]) -> Iterator[Memory]:
        for memory in memories:
            if (place := self._place(memory)).admitted and self.policy.admits(None, memory.source_type):
                unchanged = place.project == memory.project and not place.folder
                yield memory if unchanged else replace(memory, project=place.project, folder=place.folder)


def _once_each(memories: Iterable[Memory]) -> Iterator[Memory]:
    """An export keeps the ids of the store that it came from."""
    seen: set[UUID] = set()
    for memory in memories:
        if memory.id not in seen:
            seen.add(memory.id)
            yield memory
