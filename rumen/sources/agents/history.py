"""One source's transcripts: all of them as they were read, and then the sessions that may be shown."""

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import cached_property, partial
from typing import Any, TypeVar
from uuid import UUID

from rumen.model.keys import text_hash
from rumen.model.sessions import Action, Origin, SessionRef
from rumen.snags.failures import Failure, merged
from rumen.sources.actions import in_time_order
from rumen.sources.agents.cache import ACTIONS, FAILURES, SAID, TEXT, Reading, TranscriptCache
from rumen.sources.agents.reading import all_turns
from rumen.sources.agents.sessions import TranscriptSession, family_of, led_by_programs, sessions_in
from rumen.sources.conversation import Conversation, whole_text
from rumen.sources.files.contents import Contents
from rumen.sources.files.names import id_prefix
from rumen.sources.machine import Retention, note_retention
from rumen.sources.protocol import Progress, SessionRecord

_T = TypeVar("_T")


@dataclass
class History:
    """Hidden sessions are in it too. Where a session goes by a number, that is the prefix of its id."""

    origin: Origin
    cache: TranscriptCache
    readings: Sequence[Reading]
    sessions: dict[str, TranscriptSession]  # by key
    keys: dict[int, str]
    retention: Retention
    without_turns: set[int] = field(default_factory=set)  # the file is there, but holds no session
    in_doubt: set[int | None] = field(default_factory=set)  # their absence proves nothing. None: anyone's

    def has_expired(self, id_: UUID, date: datetime) -> bool:
        """Whether its transcript is gone, at an age at which the agent deletes or used to delete them."""
        prefix = id_prefix(id_)
        is_there = prefix in self.keys or prefix in self.without_turns
        return not is_there and self.retention.has_expired(prefix, date)


def read_history(
    origin: Origin, contents: Contents, cache: TranscriptCache, progress: Progress | None
) -> History:
    """Read the transcripts that a reader has listed in `contents`, and report their problems there."""
    readings = cache.readings(contents.transcripts, progress)
    sessions = sessions_in(readings, contents.kind)
    keys = {id_prefix(session.id): key for key, session in sessions.items()}
    ends = {prefix: end for prefix, key in keys.items() if (end := sessions[key].main.facts.header.end)}
    settings = {file.agent.kept_for for file in contents.transcripts}
    ages = filter(None, (kept_for(contents.path) for kept_for in settings if kept_for))
    retention = note_retention(origin, min(ages, default=None), ends)
    history = History(origin, cache, readings, sessions, keys, retention)
    for reading in readings:
        facts, skips = reading.facts, contents.skips
        for line, reason in facts.problems:
            (skips.lost if facts.damaged else skips.note)(reading.file.path, line, reason)
        contents.records_read += facts.has_turns
        if not facts.header.parent and not (facts.has_turns and facts.header.end):
            named = reading.file.id_in_name
            if facts.damaged or (named and not facts.header.end):  # half written, or being restored
                history.in_doubt.add(id_prefix(named) if named else None)
            elif named:
                history.without_turns.add(id_prefix(named))
    return history


@dataclass
class ShownSession:
    """A session that may be shown. Each part of its record is loaded when it is first used."""

    ref: SessionRef  # with the hash of all its turns
    family: str
    has_words: bool  # a person spoke in it
    session: TranscriptSession
    cache: TranscriptCache

    @cached_property
    def failures(self) -> tuple[Failure, ...]:
        of_each_file = [self.cache.load(reading, FAILURES) for reading in self.session.readings]
        if not (self.session.subagents and any(of_each_file)):
            return of_each_file[0]
        _, places = in_time_order(self._actions_of_each_file())
        return merged(
            # A file that had to be read again in between may have lost actions.
            [
                replace(failure, place=moved[failure.place])
                for failure in failures
                if failure.place < len(moved)
            ]
            for failures, moved in zip(of_each_file, places, strict=True)
        )

    def text(self) -> str:
        return self.cache.load(self.session.main, TEXT) if self.has_words else ""

    def whole_text(self) -> str:
        """With its subagents' calls."""
        return "\n".join(whole_text(all_turns(reading.file)) for reading in self.session.readings)

    def record(self, ref: SessionRef) -> SessionRecord:
        said = _Lazy(partial(self.cache.load, self.session.main, SAID)) if self.has_words else ()
        return SessionRecord(ref, said, self.failures, self.text, self.family, _Lazy(self._actions))

    def _actions(self) -> tuple[Action, ...]:
        of_each_file = self._actions_of_each_file()
        return in_time_order(of_each_file)[0] if self.session.subagents else of_each_file[0]

    def _actions_of_each_file(self) -> list[tuple[Action, ...]]:
        return [self.cache.load(reading, ACTIONS) for reading in self.session.readings]


def show_sessions(history: History, hidden: Collection[str], contents: Contents) -> dict[str, ShownSession]:
    """Add the sessions to `contents`, and return them by key. The hidden ones leave it, and the cache."""
    hides_folder = contents.hides_folder
    sessions = [
        session
        for key, session in history.sessions.items()
        if key not in hidden and not (hides_folder and any(map(hides_folder, session.folders)))
    ]
    history.cache.keep_only([one for session in sessions for one in session.readings], history.readings)
    by_programs = led_by_programs(sessions)
    shown = {}
    for session in sessions:
        key, main, ref = session.key, session.main, _ref(session, history.origin)
        family = family_of(key, history.sessions)
        shown[key] = ShownSession(ref, family, key not in by_programs, session, history.cache)
        if main.gist.text_hash and key not in by_programs and not session.is_mere_copy:
            conversation = Conversation(main.facts.whole_hash, partial(all_turns, main.file))
            contents.add_transcript(ref, main.gist.text_hash, shown[key].text, conversation)
    contents.hide_sessions(history.sessions.keys() - shown.keys())
    return shown


def _ref(session: TranscriptSession, origin: Origin) -> SessionRef:
    facts = session.main.facts
    header = facts.header
    assert header.end  # or it would be no session
    return SessionRef(
        id=session.id,
        key=session.key,
        project=session.project,
        text_hash=text_hash(" ".join(reading.facts.whole_hash for reading in session.readings)),
        created_at=header.end,
        started_at=facts.own_start or header.start,
        ended_at=header.end,
        origin=origin,
        shortened=True,
        folder=header.folder,
        resume=session.resume,
        forked_from=session.forked_from,
    )


class _Lazy(Sequence[_T]):
    """A tuple that is loaded when it is first used."""

    def __init__(self, load: Callable[[], tuple[_T, ...]]) -> None:
        self._load = load

    @cached_property
    def _items(self) -> tuple[_T, ...]:
        return self._load()

    def __getitem__(self, index: Any) -> Any:
        return self._items[index]

    def __iter__(self) -> Iterator[_T]:
        return iter(self._items)

    def __len__(self) -> int:
        return len(self._items)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Sequence) and self._items == tuple(other)

    def __hash__(self) -> int:
        return hash(self._items)

    def __repr__(self) -> str:
        return repr(self._items)
