"""A source's transcripts as sessions, each with its subagents and without what it copied from another."""

import shlex
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import timedelta
from functools import cache
from uuid import UUID

from rumen.checkouts import project_name
from rumen.privacy.scrub import plain
from rumen.sources.agents.cache import Reading
from rumen.sources.agents.reading import Facts
from rumen.sources.files.names import session_id, session_key
from rumen.sources.protocol import Workplace

_RETOLD_WITHIN = timedelta(days=1)  # of a session's end


@dataclass(slots=True, eq=False)
class TranscriptSession:
    key: str
    id: UUID
    project: str | None  # by its folder's name alone
    agents_id: str  # what its agent calls it
    main: Reading
    subagents: list[Reading] = field(default_factory=list)
    forked_from: str | None = None  # a key
    folders: set[str] = field(default_factory=set)  # all that it and its subagents worked in

    @property
    def readings(self) -> list[Reading]:
        return [self.main, *self.subagents]

    @property
    def workplace(self) -> Workplace:
        header = self.main.facts.header
        return Workplace(
            header.folder, tuple(sorted(header.repositories)), header.in_repository, frozenset(self.folders)
        )

    @property
    def is_mere_copy(self) -> bool:
        """A fork that adds nothing."""
        return len(self.main.copied) >= max(len(self.main.facts.steps), 1)

    @property
    def resume(self) -> str:
        """The command that reopens it. An agent looks for a session among those of the present folder."""
        if not (command := self.main.file.agent.resume.format(id=shlex.quote(self.agents_id))):
            return ""
        folder = self.main.facts.header.folder
        return plain(f"cd {shlex.quote(folder)} && {command}" if folder else command)


def sessions_in(readings: Sequence[Reading], kind: str) -> dict[str, TranscriptSession]:
    """By key. This also tells each reading which steps it copied."""
    project_of = cache(project_name)

    def key_of(reading: Reading, name: str) -> str:
        return session_key(kind, project_of(reading.facts.header.folder), name)

    sessions: dict[str, TranscriptSession] = {}
    for reading in readings:
        header = reading.facts.header
        if reading.facts.has_turns and header.end and not header.parent:
            key = key_of(reading, name := _agents_id(reading))
            rival = sessions.get(key)
            if not rival or (rival.main.facts.header.end or header.end) <= header.end:
                forked_from = key_of(reading, header.forked_from) if header.forked_from else None
                sessions[key] = TranscriptSession(
                    key,
                    session_id(key),
                    project_of(header.folder),
                    name,
                    reading,
                    [],
                    forked_from,
                    {*header.folders},
                )
    for reading in readings:
        parent = reading.facts.header.parent
        if parent and (session := sessions.get(key_of(reading, parent))):
            session.folders.update(reading.facts.header.folders)
            # A subagent may be handed those secrets, and its transcript does not show that they are such.
            if not session.main.facts.was_told_secrets:
                session.subagents.append(reading)
    # A subagent, too, may begin with its parent's turns.
    for fork, original, copied in _forks([one for session in sessions.values() for one in session.readings]):
        fork.copied = copied
        if not fork.facts.header.parent:
            sessions[key_of(fork, _agents_id(fork))].forked_from = key_of(original, _agents_id(original))
    return sessions


def family_of(key: str, sessions: Mapping[str, TranscriptSession]) -> str:
    """The key of the first session, through any number of forks."""
    seen = set()
    while key not in seen and (session := sessions.get(key)) and session.forked_from:
        seen.add(key)
        key = session.forked_from
    return key


def led_by_programs(sessions: Sequence[TranscriptSession]) -> set[str]:
    """The keys of those in which no person spoke. Their failures count, and their words do not."""
    by_prompt: dict[int, list[str]] = defaultdict(list)
    for session in sessions:
        facts, wording = session.main.facts, session.main.gist.prompt_wording
        if facts.header.scripted and facts.prompts == 1 and wording is not None:
            by_prompt[wording].append(session.key)
    scripts = (keys for keys in by_prompt.values() if len(keys) > 1)
    return set(_retellings(sessions)).union(*scripts)


def _retellings(sessions: Sequence[TranscriptSession]) -> Iterator[str]:
    """Those whose prompts hold a dialogue, or the messages of a session that was going on or had just ended.

    A person may paste an agent's reply into a new session, but hardly both sides of a conversation.
    """
    without_tools = [session for session in sessions if not session.main.facts.called_tools]
    quoted = {opening for session in without_tools for opening in session.main.facts.quoted}
    said_in: dict[int, list[tuple[TranscriptSession, str]]] = defaultdict(list)
    for session in sessions if quoted else ():
        gist = session.main.gist
        for speaker, openings in (("user", gist.user_openings), ("agent", gist.agent_openings)):
            for opening in quoted.intersection(openings):
                said_in[opening].append((session, speaker))
    for session in without_tools:
        facts = session.main.facts
        speakers: dict[TranscriptSession, set[str]] = defaultdict(set)
        for other, speaker in (pair for opening in facts.quoted for pair in said_in.get(opening, ())):
            if other is not session and _began_during(facts, other.main.facts):
                speakers[other].add(speaker)
        most = max(map(len, speakers.values()), default=0)
        if most == 2 or (facts.header.scripted and (most or facts.holds_dialogue)):
            yield session.key


def _began_during(facts: Facts, other: Facts) -> bool:
    began, start, end = facts.header.start, other.header.start, other.header.end
    return bool(began and start and end and start < began and began - end < _RETOLD_WITHIN)


def _forks(readings: Sequence[Reading]) -> Iterator[tuple[Reading, Reading, frozenset[int]]]:
    """Yield each fork, the transcript that it has most from, and the steps that it copied."""
    first_steps = {reading.facts.steps[0] for reading in readings if reading.facts.steps}
    # After a compaction, a fork begins in the middle of the other session.
    holding: dict[int, list[Reading]] = defaultdict(list)
    for reading in readings:
        for step in first_steps.intersection(reading.facts.steps):
            holding[step].append(reading)

    def age(reading: Reading) -> tuple[bool, bool, list[int], str]:
        """A copy need not say that it is one. Then the earlier is the one that ended, or went on, first."""
        facts = reading.facts
        return (
            bool(facts.header.parent),
            bool(facts.header.forked_from),
            facts.times_of_steps(),
            reading.file.name,
        )

    for first, family in holding.items():
        owners: dict[int, Reading] = {}
        for reading in sorted(family, key=age) if len(family) > 1 else ():
            steps = reading.facts.steps
            if steps[0] == first and (copied := [step for step in steps if step in owners]):
                yield reading, owners[copied[-1]], frozenset(copied)
            owners.update({step: reading for step in steps if step not in owners})


def _agents_id(reading: Reading) -> str:
    """The file's name wins: a resumed session begins with rows that carry the earlier session's id."""
    return str(reading.file.id_in_name or reading.facts.header.session or reading.file.path.stem)
