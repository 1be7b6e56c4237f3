"""A source's transcripts as sessions, each with its subagents and without what it copied from another."""

import shlex
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace
from datetime import datetime, timedelta
from functools import cached_property, partial
from uuid import UUID

from rumen.checkouts import project_name
from rumen.model.keys import text_hash
from rumen.model.sessions import Origin, SessionRef
from rumen.privacy.scrub import plain
from rumen.snags.failures import Failure, merged
from rumen.sources.actions import in_time_order
from rumen.sources.agents.cache import Entry, TranscriptCache
from rumen.sources.agents.reading import Facts, all_turns
from rumen.sources.conversation import Conversation, whole_text
from rumen.sources.files.contents import Contents
from rumen.sources.files.file_store import FileStore
from rumen.sources.files.names import id_prefix, session_id, session_key
from rumen.sources.machine import Retention, note_retention
from rumen.sources.protocol import Progress, SessionRecord, Workplace
from rumen.sources.typed import opening, wording

_RETOLD_WITHIN = timedelta(days=1)  # of a session's end


class TranscriptStore(FileStore):
    """A store of an agent's whole transcripts. Sessions go by their keys here."""

    def __init__(
        self,
        origin: Origin,
        contents: Contents,
        cache: TranscriptCache,
        progress: Progress | None = None,
    ) -> None:
        self._contents = contents
        self._cache = cache
        self._all = cache.entries(contents.transcripts, progress)
        self._sessions: dict[str, Entry] = {}
        self._subagents: dict[str, list[Entry]] = {}
        self._forked_from: dict[str, str] = {}
        self._copied: dict[str, frozenset[int]] = {}  # by a fork's file
        self._hidden: set[str] = set()
        self._failures: dict[str, tuple[Failure, ...]] = {}  # a run asks for them more than once
        self._refs: dict[str, SessionRef] = {}
        # Whose absence proves nothing. None stands for anyone's.
        self._in_doubt: set[int | None] = {None} if contents.skips.losses else set()
        self._sort_into_sessions()
        self._find_forks()
        prefixes = {key: id_prefix(session_id(key)) for key in self._sessions}
        # First, since an AICX card gives way to its session's transcript.
        contents.deferred[:0] = [(key, partial(self._add, key)) for key in self._sessions]
        super().__init__(origin, contents)
        self._keys = {prefix: key for key, prefix in prefixes.items()}
        self._with_files = set(self._keys)
        for entry in self._all:
            self._report(entry)
        self._losses_in_transcripts = contents.skips.losses
        self._retention = self._note_retention(prefixes)

    @cached_property
    def workplaces(self) -> Mapping[str, Workplace]:
        """Of every session, hidden ones too."""
        headers = {key: entry.facts.header for key, entry in self._sessions.items()}
        return {
            key: Workplace(header.folder, tuple(sorted(header.repositories)), header.in_repository)
            for key, header in headers.items()
        }

    def hide(self, keys: Collection[str]) -> None:
        """Withdraw these sessions before anything is asked, and update the cache without their text."""
        self._hidden.update(keys)
        shown = [entry for key in self._sessions.keys() - self._hidden for entry in self._files_of(key)]
        self._cache.complete([(entry, self._copied_by(entry)) for entry in shown])
        self._cache.save(self._all, shown)

    def transcript(self, key: str) -> SessionRef | None:
        """The session, with the hash of all its turns."""
        if key in self._hidden or key not in self._sessions:
            return None
        if key not in self._refs:
            entry = self._sessions[key]
            header = entry.facts.header
            assert header.end  # or it would be no session
            self._refs[key] = SessionRef(
                id=session_id(key),
                key=key,
                project=project_name(header.folder),
                text_hash=text_hash(" ".join(file.facts.whole_hash for file in self._files_of(key))),
                created_at=header.end,
                started_at=entry.facts.own_start or header.start,
                ended_at=header.end,
                origin=self.origin,
                shortened=True,
                folder=header.folder,
                resume=_resume(entry),
                forked_from=self._forked_from.get(key),
            )
        return self._refs[key]

    def record(self, key: str) -> SessionRecord | None:
        """None also for a fork that adds nothing."""
        if not (ref := self.transcript(key)):
            return None
        main, *subagents = self._files_of(key)
        if len(self._copied_by(main)) >= max(len(main.facts.steps), 1):
            return None
        self._cache.complete([(entry, self._copied_by(entry)) for entry in (main, *subagents)])
        records = [self._cache.kept(entry) for entry in (main, *subagents)]
        actions, places = in_time_order([record.actions for record in records])
        if key not in self._failures:
            self._failures[key] = merged(
                (replace(failure, place=moved[failure.place]) for failure in record.failures)
                for record, moved in zip(records, places, strict=True)
            )
        said, text = ((), "") if key in self._by_programs else (records[0].said, records[0].outline.text())
        return SessionRecord(ref, said, self._failures[key], text, self._family(key), actions)

    def failures(self) -> Iterator[tuple[SessionRef, tuple[Failure, ...]]]:
        yield from super().failures()  # first, since it asks for every record
        for key in self._sessions:
            if key in self._failures and (ref := self.transcript(key)):
                yield ref, self._failures[key]

    def whole_text(self, id_: UUID) -> str:
        """With its subagents' calls, and also of a session that has no short text."""
        key = self._keys.get(id_prefix(id_))
        if key is None or key in self._hidden:
            return super().whole_text(id_)
        return "\n".join(whole_text(all_turns(entry.file)) for entry in self._files_of(key))

    def has_expired(self, id_: UUID, date: datetime) -> bool:
        """Whether its transcript is gone, at an age at which the agent deletes or used to delete them."""
        if not self._retention.has_expired(id_prefix(id_), date):
            return False
        return not (id_prefix(id_) in self._with_files or self.knows_any([id_]))

    def _note_retention(self, prefixes: Mapping[str, int]) -> Retention:
        settings = {file.agent.kept_for for file in self._contents.transcripts}
        ages = (kept_for(self._contents.path) for kept_for in settings if kept_for)
        ends = {prefixes[key]: entry.facts.header.end for key, entry in self._sessions.items()}
        present = {prefix: end for prefix, end in ends.items() if end}
        return note_retention(self.origin, min(filter(None, ages), default=None), present)

    def _is_sure_of(self, id_: UUID) -> bool:
        """A bad line says nothing about other transcripts, and must not keep its own quotes from going."""
        if id_prefix(id_) in self._keys:
            return True
        if self._contents.skips.losses > self._losses_in_transcripts or None in self._in_doubt:
            return super()._is_sure_of(id_)
        return id_prefix(id_) not in self._in_doubt

    def _sort_into_sessions(self) -> None:
        for entry in self._all:
            header = entry.facts.header
            if header.parent:
                self._subagents.setdefault(self._key(entry, header.parent), []).append(entry)
            elif entry.facts.has_turns and header.end:
                key = self._key(entry, _id(entry))
                rival = self._sessions.get(key)
                if not rival or (rival.facts.header.end or header.end) <= header.end:
                    self._sessions[key] = entry
        for key, entry in self._sessions.items():
            hides, header = entry.file.hides_folder, entry.facts.header
            if hides and any(map(hides, header.folders)):
                self._hidden.add(key)
            if header.forked_from:
                self._forked_from[key] = self._key(entry, header.forked_from)

    def _find_forks(self) -> None:
        """A subagent, too, may begin with its parent's turns."""
        entries = {entry.file.name: entry for key in self._sessions for entry in self._files_of(key)}
        for name, earlier, copied in _forks({name: entry.facts for name, entry in entries.items()}):
            self._copied[name] = copied
            fork, original = entries[name], entries[earlier]
            if not fork.facts.header.parent:
                self._forked_from[self._key(fork, _id(fork))] = self._key(original, _id(original))

    @cached_property
    def _by_programs(self) -> set[str]:
        """The sessions in which no person spoke. Their failures count, and their words do not."""
        shown = {key: entry for key, entry in self._sessions.items() if key not in self._hidden}
        by_prompt: dict[str, list[str]] = defaultdict(list)
        retellings = set()
        for key, entry in shown.items():
            facts = entry.facts
            if (
                facts.header.scripted
                and facts.prompts == 1
                and (first := self._cache.kept(entry).outline.opening)
            ):
                by_prompt[wording(first.text)[:100]].append(key)
            if not facts.called_tools and (
                (facts.header.scripted and facts.holds_dialogue) or self._retells(entry)
            ):
                retellings.add(key)
        scripts = (keys for prompt, keys in by_prompt.items() if prompt and len(keys) > 1)
        return retellings.union(*scripts)

    def _retells(self, entry: Entry) -> bool:
        """Whether its prompts hold the messages of a session that was going on, or had just ended.

        A person may paste an agent's reply into a new session, but hardly both sides of a conversation.
        """
        header, quoted = entry.facts.header, set(entry.facts.quoted)
        for other in self._sessions.values() if quoted and header.start else ():
            start, end = other.facts.header.start, other.facts.header.end
            if (
                other is not entry
                and start
                and end
                and header.start
                and start < header.start < end + _RETOLD_WITHIN
            ):
                lines = self._cache.kept(other).outline.chosen()
                speakers = {line.kind for line in lines if opening(line.text) in quoted} & {"user", "agent"}
                if len(speakers) >= (1 if header.scripted else 2):
                    return True
        return False

    def _report(self, entry: Entry) -> None:
        facts, skips = entry.facts, self._contents.skips
        for line, reason in facts.problems:
            (skips.lost if facts.damaged else skips.note)(entry.file.path, line, reason)
        self._contents.records_read += facts.has_turns
        if not facts.header.parent and not (facts.has_turns and facts.header.end):
            named = entry.file.id_in_name
            if facts.damaged or (named and not facts.header.end):  # half written, or being restored
                self._in_doubt.add(id_prefix(named) if named else None)
            elif named:
                self._with_files.add(id_prefix(named))

    def _add(self, key: str) -> None:
        if key in self._hidden:
            self._contents.withdraw_session(key)
        elif record := self.record(key):
            entry, ref = self._sessions[key], record.ref
            conversation = Conversation(entry.facts.whole_hash, partial(all_turns, entry.file))
            self._contents.add_session(
                key, record.text, ref.project, ref.started_at, ref.end, conversation=conversation
            )

    def _files_of(self, key: str) -> list[Entry]:
        """The session's own file comes first. Subagents cannot know of a <private> block around them."""
        main = self._sessions[key]
        return [main] if main.facts.marks_private else [main, *self._subagents.get(key, ())]

    def _copied_by(self, entry: Entry) -> frozenset[int]:
        return self._copied.get(entry.file.name, frozenset()) if self._copied else frozenset()

    def _family(self, key: str) -> str:
        seen = set()
        while key in self._forked_from and key not in seen:
            seen.add(key)
            key = self._forked_from[key]
        return key

    def _key(self, entry: Entry, name: str) -> str:
        return session_key(self._contents.kind, project_name(entry.facts.header.folder), name)


def _forks(sessions: Mapping[str, Facts]) -> Iterator[tuple[str, str, frozenset[int]]]:
    """Yield each fork's name, the name of the session that it has most from, and the steps that it copied."""
    first_steps = {facts.steps[0] for facts in sessions.values() if facts.steps}
    # After a compaction, a fork begins in the middle of the other session.
    holding: dict[int, list[str]] = defaultdict(list)
    for name, facts in sessions.items():
        for step in first_steps.intersection(facts.steps):
            holding[step].append(name)

    def age(name: str) -> tuple[bool, bool, list[int], str]:
        """A copy need not say that it is one. Then the earlier is the one that ended, or went on, first."""
        facts = sessions[name]
        return bool(facts.header.parent), bool(facts.header.forked_from), facts.step_times, name

    for first, family in holding.items():
        owners: dict[int, str] = {}
        for name in sorted(family, key=age) if len(family) > 1 else ():
            steps = sessions[name].steps
            if steps[0] == first and (copied := [step for step in steps if step in owners]):
                yield name, owners[copied[-1]], frozenset(copied)
            owners.update({step: name for step in steps if step not in owners})


def _id(entry: Entry) -> str:
    """The file's name wins: a resumed session begins with rows that carry the earlier session's id."""
    return str(entry.file.id_in_name or entry.facts.header.session or entry.file.path.stem)


def _resume(entry: Entry) -> str:
    """An agent looks for a session among those of the present folder."""
    if not (command := entry.file.agent.resume.format(id=shlex.quote(_id(entry)))):
        return ""
    folder = entry.facts.header.folder
    return plain(f"cd {shlex.quote(folder)} && {command}" if folder else command)
