"""What a source holds: sessions, their turns, and memories."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import Literal
from uuid import UUID

# A store hands over at most this much of one summary or memory. The head is kept, because a cut
# anywhere else could drop the opening tag of a <private> block.
MAX_TEXT_CHARS = 100_000
MNESTRA = "mnestra"

# The `source_type` of a session that stands in for a memory, as a sighting of a recurring problem.
SESSION_TYPE = "session"
TRANSCRIPT_TYPES = frozenset({"session_summary", "pre_compact_snapshot", SESSION_TYPE})
DERIVED_TYPES = frozenset({"consolidation_summary"})
PLAN_TYPES = frozenset({"todo", "plan"})
DECISION_TYPES = frozenset({"decision", "architecture", "preference", "convention"})

TurnKind = Literal["user", "agent", "command", "edit", "tool", "note"]


def known_project(project: str | None) -> str | None:
    """The project's name, or None where the store does not know it (`global` means unknown)."""
    return None if not project or project == "global" else project


def cross_project(one: str | None, other: str | None) -> bool:
    return bool(known_project(one) and known_project(other)) and one != other


@dataclass(frozen=True, slots=True)
class Origin:
    """Which store something came from. `place` tells two stores of one kind apart."""

    kind: str = MNESTRA
    place: str = ""


@dataclass(frozen=True, slots=True)
class Message:
    """Something that was said. From a reader its text is raw: it may hold secrets and <private> blocks."""

    kind: Literal["user", "agent", "note"]  # a note is a title or a summary
    text: str
    time: datetime | None = None
    file: str = ""  # the transcript that holds it
    line: int = 0  # in that file, or in the text that it was parsed from


@dataclass(frozen=True, slots=True)
class ToolCall:
    """A call of any tool, with its result. Its texts are raw."""

    kind: Literal["command", "edit", "tool"]  # it ran in a shell, it changes a file, or neither
    text: str  # the command line, the file's path, or else the main argument
    output: str = ""  # only of a command or a failure: in a file or a page, an error is a topic and no event
    failed: bool | None = False  # what the agent's own record says; None if it has none
    time: datetime | None = None
    file: str = ""
    line: int = 0
    tool: str = ""  # as the agent names it
    options: tuple[tuple[str, str], ...] = ()  # its other short arguments, such as a sandbox's flag, by name
    folder: str = ""  # where it ran
    cut: bool = False  # the agent dropped the end of the output
    branch: str = ""
    agent: str = ""  # the subagent that made it, where the row says so


Turn = Message | ToolCall


@dataclass(frozen=True, slots=True)
class Action:
    """What an agent did, as a record keeps it: scrubbed, and without an edit's text or any output.

    An edit's path is whole, with forward slashes: `checkouts.path_in_repository` makes it relative. A command
    in the background stands twice: where it began, and where its end was seen.
    """

    kind: Literal["command", "edit", "tool", "finish"]  # `finish` ends a turn that the user did not interrupt
    text: str = ""  # the command line, the edited path, or another tool's name and main arguments
    failed: bool | None = False  # what the agent's own record says; None if it has none
    time: datetime | None = None
    folder: str = ""  # where it ran
    branch: str = ""  # empty where the agent does not record it
    agent: str = ""  # the subagent that made it, or empty for the session's own agent
    switches: tuple[str, ...] = ()  # the call's options that were on, such as one that leaves the sandbox
    still_running: bool = False  # this is where a command in the background began


@dataclass(frozen=True, slots=True)
class Memory:
    """A live memory. `content` is raw: it may hold secrets and <private> blocks."""

    id: UUID
    content: str
    source_type: str
    project: str | None
    created_at: datetime
    session_key: str | None = None  # the `Session.key` that the store links it to
    origin: Origin = Origin()
    folder: str = ""  # where its session began, if known
    statement: str = ""  # the failing line of its problem, where the store keeps that apart. Raw
    fixed_by: UUID | None = None  # the memory that the store names as its fix
    saved_again: tuple[datetime, ...] = ()  # when the same note was saved once more


@dataclass(frozen=True, slots=True)
class SessionRef:
    """A session without its text: enough to tell whether it is due."""

    id: UUID
    key: str  # the agent's own session id where known, so one session has one key in every store
    project: str | None
    text_hash: str
    created_at: datetime
    started_at: datetime | None = None
    ended_at: datetime | None = None
    marked_at: datetime | None = None  # when the TypeScript Rumen finished it
    origin: Origin = Origin()
    shortened: bool = False  # Rumen made its short text, so its hash may change with a release
    folder: str = ""  # where it began, if known
    transcript_path: str = ""  # as Mnestra records it. Only its text is used: the file is never opened
    resume: str = ""  # the shell command that reopens it in its agent
    forked_from: str | None = None  # the key of the session whose turns it began with
    read_from: Origin | None = None  # the source of its transcript, where that is not `origin`

    @property
    def start(self) -> datetime:
        return self.started_at or self.created_at

    @property
    def end(self) -> datetime:
        return self.ended_at or self.created_at


@dataclass(frozen=True, slots=True)
class Session:
    """A session with its raw text: the summary, or else its items' content."""

    ref: SessionRef
    text: str
    vector: str | None = None  # the stored embedding as a pgvector literal, when asked for
    vector_model: str | None = None


@dataclass(frozen=True, slots=True)
class Replacement:
    """A decision that was superseded, and the live memory that took its place."""

    old: Memory
    new: Memory


def last_successors(successors: Mapping[UUID, UUID]) -> dict[UUID, UUID]:
    """For each replaced memory, the end of its chain of replacements."""
    last: dict[UUID, UUID] = {}
    for first in successors:
        current, chain = first, set()
        while current in successors and current not in chain:
            chain.add(current)
            current = last.get(current, successors[current])
        last.update(dict.fromkeys(chain, current))
    return last
