"""What Rumen asks of a memory store. Nothing here can write."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Literal, Protocol
from uuid import UUID

from rumen.model.sessions import Action, Memory, Message, Origin, Replacement, Session, SessionRef
from rumen.snags.failures import Failure


@dataclass(frozen=True, slots=True)
class Skip:
    """A file or line that was skipped or cut. `reason` never repeats the text."""

    path: str
    line: int | None
    reason: str

    def __str__(self) -> str:
        return f"{self.path}{f':{self.line}' if self.line else ''}: {self.reason}"


@dataclass(frozen=True, slots=True)
class SourceState:
    """A memory or session as it is now, for checking what was cited earlier."""

    text_hash: str  # `text_hash(memory.content)`, or a session's `SessionRef.text_hash`
    project: str | None
    source_type: str
    whole_hash: str | None = None  # where the text is a digest: a hash of all that it was made from
    folder: str = ""  # where its session began, if known
    origin: Origin | None = None  # the store that holds it now
    withdrawn_with: str = ""  # how a `joined_hash` begins, if its transcript was taken back

    def is_as_cited(self, cited_hash: str | None) -> bool:
        """A transcript that has expired, or that another machine has, is taken to be as it was."""
        if cited_hash is None:
            return False
        if not self.whole_hash and cited_hash.startswith(f"{self.text_hash}+"):
            return not (self.withdrawn_with and cited_hash.startswith(self.withdrawn_with))
        return cited_hash in (self.text_hash, self.whole_hash)


@dataclass(frozen=True, slots=True)
class Unknown:
    """No store can tell what became of a source, so it is taken to be as it was."""

    warning: str = ""  # none for a transcript that has expired, or that another machine read


UNREAD = Unknown("A {kind} source is not part of this run, or could not be read whole.")
EMPTIED = Unknown("The {kind} source is suddenly empty, as during a restore, so nothing was retracted.")
# What became of something that was cited: it is present, it is gone (or private, or excluded), or unknown.
SourceStatus = SourceState | Literal["withdrawn"] | Unknown
# Takes a stage's name, how far it is, and its total where known.
Progress = Callable[[str, int, int | None], None]


@dataclass(frozen=True, slots=True)
class SessionRecord:
    """All that Rumen keeps of one session. It is scrubbed, and without what was rewound or copied."""

    ref: SessionRef
    said: Sequence[Message]  # all that a person typed, in order
    failures: tuple[Failure, ...] | None  # None where no tool call was recorded
    load_text: Callable[[], str] = field(compare=False, repr=False)
    family: str  # the key of the session that it was forked from, through any number of forks; or its own
    actions: Sequence[Action] = ()  # in order, with its subagents'. Each failure has a `place` among them

    @property
    def text(self) -> str:
        """Shortened, for comparing prose."""
        return self.load_text()


class MemoryStore(Protocol):
    """One store, opened for one run.

    Opening a store that is missing or unreadable raises `BlockedError`. No method returns a memory or
    session that is private, and only `replacements` returns a memory that is not live. Text is cut to
    `MAX_TEXT_CHARS`, and times carry a zone.
    """

    @property
    def origin(self) -> Origin: ...

    @property
    def skips(self) -> Sequence[Skip]:
        """What had to be skipped so far."""

    def list_sessions(self, since: datetime | None) -> list[SessionRef]:
        """Sessions created or ended at or after `since`; all of them for None."""

    def read_sessions(self, ids: Collection[UUID], *, vectors: bool = False) -> list[Session]:
        """Those of the sessions that still exist."""

    def memories(self, limit: int) -> Iterator[Memory]:
        """The newest `limit` live memories, newest first."""

    def read_memories(self, ids: Collection[UUID]) -> list[Memory]:
        """Those of the memories that are live."""

    def replacements(self) -> list[Replacement]:
        """Superseded decisions, each with its live successor."""

    def states(self, ids: Collection[UUID]) -> Mapping[UUID, SourceState | None]:
        """Memories or sessions by id. None means gone, not live, or private.

        An id is left out when the store cannot tell, because part of it could not be read.
        """

    def states_despite_damage(self, quotes: Mapping[UUID, str]) -> Mapping[UUID, SourceState | None]:
        """The state of those ids whose quotes are in none of the lines that could not be read."""

    def knows_any(self, ids: Collection[UUID]) -> bool:
        """Whether it holds one of these, or holds it as withdrawn, and so can speak for another origin."""

    def has_expired(self, id_: UUID, date: datetime) -> bool:
        """Whether it is gone only because its agent cleans up transcripts of that age."""

    def whole_text(self, id_: UUID) -> str:
        """The scrubbed conversation behind a session or its summary; empty if that was not shortened."""

    def is_empty(self) -> bool:
        """Whether it holds no record at all, not even a private or withdrawn one."""

    def close(self) -> None: ...


@dataclass(frozen=True, slots=True, order=True)
class Workplace:
    """Where a session began, as its transcript records it."""

    folder: str
    remotes: tuple[str, ...] = ()  # as `owner/name`
    in_repository: bool = False
    visited: frozenset[str] = frozenset()  # every folder that it or a subagent worked in
