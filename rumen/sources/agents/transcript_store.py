"""A source's transcripts as sessions, each with its subagents and without what it copied from another."""

import shlex
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import replace
from datetime import datetime
from functools import cached_property, partial
from uuid import UUID

from rumen.model import Origin, SessionRef, text_hash
from rumen.privacy.scrub import plain
from rumen.snags.failures import Failure
from rumen.sources.agents.cache import TranscriptCache
from rumen.sources.agents.forks import forks
from rumen.sources.agents.reading import all_turns
from rumen.sources.agents.readings import Reading, Readings
from rumen.sources.files.contents import Contents
from rumen.sources.files.conversation import Conversation
from rumen.sources.files.file_store import FileStore, UnreadSession
from rumen.sources.files.names import id_prefix, project_name, session_id, session_key
from rumen.sources.machine import Retention, note_retention
from rumen.sources.protocol import Progress, Workplace


class TranscriptStore(FileStore):
    def __init__(
        self,
        origin: Origin,
        contents: Contents,
        unread: Iterable[UnreadSession],
        cache: TranscriptCache,
        progress: Progress | None = None,
    ) -> None:
        self._contents = contents
        self._cache = cache
        self._readings = Readings(cache, contents.spool)
        self._all: list[Reading] = []
        self._sessions: dict[str, Reading] = {}
        self._subagents: dict[str, list[Reading]] = {}
        self._forked_from: dict[str, str] = {}
        self._hidden: set[str] = set()
        # Whose absence proves nothing. None stands for anyone's.
        self._in_doubt: set[int | None] = {None} if contents.skips.losses else set()
        for done, file in enumerate(contents.transcripts, 1):
            self._all.append(self._readings.of(file))
            if progress:
                progress("Reading transcripts", done, len(contents.transcripts))
        self._sort_into_sessions()
        waiting = (
            UnreadSession(id_prefix(session_id(key)), float("inf"), partial(self._add, key))
            for key in self._sessions
        )
        super().__init__(origin, contents, [*waiting, *unread])
        self._of_sessions = {id_prefix(session_id(key)) for key in self._sessions}
        self._with_files = set(self._of_sessions)
        for reading in self._all:
            self._report(reading)
        self._losses_in_transcripts = contents.skips.losses
        self._retention = self._note_retention()

    @cached_property
    def workplaces(self) -> Mapping[str, Workplace]:
        facts = ((key, reading.facts) for key, reading in self._sessions.items())
        return {key: Workplace(one.folder, one.repositories, one.in_repository) for key, one in facts}

    def hide(self, keys: Collection[str]) -> None:
        """Withdraw these sessions, and bring the cache up to date without their text."""
        self._hidden.update(keys)
        shown = self._sessions.keys() - self._hidden
        in_use = [reading for key in shown for reading in self._files_of(key)]
        for reading in in_use:
            if reading.texts is None or reading.copied or reading.read_without:
                self._readings.texts(reading)  # now, so that the cache gets them
        with_text = set(map(id, in_use))
        for reading in self._all:
            self._readings.save(reading, hidden=id(reading) not in with_text)
        self._cache.keep_only([reading.file.path for reading in self._all if reading.stamp])

    def transcript(self, key: str) -> SessionRef | None:
        if key in self._hidden or not (reading := self._sessions.get(key)):
            return None
        facts = reading.facts
        assert facts.end  # or it would be no session
        return SessionRef(
            id=session_id(key),
            key=key,
            project=project_name(facts.folder),
            text_hash=text_hash(" ".join(one.facts.whole_hash for one in self._files_of(key))),
            created_at=facts.end,
            started_at=facts.start,
            ended_at=facts.end,
            origin=self.origin,
            shortened=True,
            folder=facts.folder,
            resume=_resume(reading),
            forked_from=self._forked_from.get(key),
        )

    def failures(self) -> Iterator[tuple[SessionRef, tuple[Failure, ...]]]:
        for key, main in self._sessions.items():
            if key not in self._hidden:
                found = [self._readings.texts(reading).failures for reading in self._files_of(key)]
                # A fork that adds nothing is no session.
                if len(main.copied) < max(len(main.facts.steps), 1) and (ref := self.transcript(key)):
                    yield ref, _merged(found)
        yield from super().failures()

    def has_expired(self, id_: UUID, date: datetime) -> bool:
        if not self._retention.has_expired(id_prefix(id_), date):
            return False
        return not (id_prefix(id_) in self._with_files or self.knows_any([id_]))

    def _note_retention(self) -> Retention:
        agents = {file.agent for file in self._contents.transcripts}
        kept_for = min(filter(None, (agent.kept_for(self._contents.path) for agent in agents)), default=None)
        ends = {id_prefix(session_id(key)): reading.facts.end for key, reading in self._sessions.items()}
        return note_retention(self.origin, kept_for, {id_: end for id_, end in ends.items() if end})

    def _is_sure_of(self, id_: UUID) -> bool:
        """A bad line says nothing about other transcripts, and must not keep its own quotes from going."""
        if id_prefix(id_) in self._of_sessions:
            return True
        if self._contents.skips.losses > self._losses_in_transcripts or None in self._in_doubt:
            return super()._is_sure_of(id_)
        return id_prefix(id_) not in self._in_doubt

    def _sort_into_sessions(self) -> None:
        for reading in self._all:
            facts = reading.facts
            if facts.parent:
                self._subagents.setdefault(self._key(reading, facts.parent), []).append(reading)
            elif facts.has_turns and facts.end:
                key = self._key(reading, _id(reading))
                if key not in self._sessions or (self._sessions[key].facts.end or facts.end) <= facts.end:
                    self._sessions[key] = reading
        for key, reading in self._sessions.items():
            hides = reading.file.hides_folder
            if hides and any(map(hides, reading.facts.folders)):
                self._hidden.add(key)
            if reading.facts.forked_from:
                self._forked_from[key] = self._key(reading, reading.facts.forked_from)
        # A subagent, too, may begin with its parent's turns.
        readings = {str(one.file.path): one for key in self._sessions for one in self._files_of(key)}
        for path, earlier, copied in forks({path: one.facts for path, one in readings.items()}):
            fork, original = readings[path], readings[earlier]
            fork.copied = copied
            if not fork.facts.parent:
                self._forked_from[self._key(fork, _id(fork))] = self._key(original, _id(original))

    def _report(self, reading: Reading) -> None:
        facts, path, skips = reading.facts, reading.file.path, self._contents.skips
        for line, reason in facts.problems:
            (skips.lost if facts.damaged else skips.note)(path, line, reason)
        self._contents.records_read += facts.has_turns
        if not facts.parent and not (facts.has_turns and facts.end):
            named = reading.file.agent.id_in_name(path)
            if facts.damaged or (named and not facts.end):  # half written, or being restored
                self._in_doubt.add(id_prefix(named) if named else None)
            elif named:
                self._with_files.add(id_prefix(named))

    def _add(self, key: str) -> None:
        if key in self._hidden:
            self._contents.withdraw_session(key)
            return
        reading = self._sessions[key]
        text, facts = self._readings.texts(reading).digest, reading.facts
        if facts.end and len(reading.copied) < max(len(facts.steps), 1):
            conversation = Conversation(facts.whole_hash, partial(all_turns, reading.file))
            project = project_name(facts.folder)
            self._contents.add_session(key, text, project, facts.start, facts.end, conversation=conversation)

    def _files_of(self, key: str) -> list[Reading]:
        """The session's own file comes first. Subagents cannot know of a <private> block around them."""
        main = self._sessions[key]
        return [main] if main.facts.marks_private else [main, *self._subagents.get(key, ())]

    def _key(self, reading: Reading, name: str) -> str:
        return session_key(self._contents.kind, project_name(reading.facts.folder), name)


def _merged(of_each_file: list[tuple[Failure, ...]]) -> tuple[Failure, ...]:
    """One failure for each signature: the first with a remedy, or else the first that failed."""
    merged: dict[str, Failure] = {}
    for failure in (failure for failures in of_each_file for failure in failures):
        if earlier := merged.get(failure.signature):
            both = [one for one in (earlier, failure) if one.kind != "logged"] or [earlier]
            best = max(both, key=lambda one: one.ending == "remedy")
            failure = replace(best, times=sum(one.times for one in both))
        merged[failure.signature] = failure
    return tuple(merged.values())


def _id(reading: Reading) -> str:
    """The file's name wins: a resumed session begins with rows that carry the earlier session's id."""
    file = reading.file
    return str(file.agent.id_in_name(file.path) or reading.facts.session or file.path.stem)


def _resume(reading: Reading) -> str:
    """An agent looks for a session among those of the present folder."""
    if not (command := reading.file.agent.resume.format(id=shlex.quote(_id(reading)))):
        return ""
    folder = reading.facts.folder
    return plain(f"cd {shlex.quote(folder)} && {command}" if folder else command)
