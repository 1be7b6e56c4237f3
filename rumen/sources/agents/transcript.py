"""What a reader of an agent's transcripts is given and declares. It only finds files and yields turns."""

import posixpath
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any, Literal
from uuid import UUID

from rumen.checkouts import project_name, repository_of, slashed
from rumen.model.sessions import MAX_TEXT_CHARS, Action, Message, ToolCall, Turn
from rumen.privacy.own_text import BRIEF_OPEN
from rumen.sources.actions import action_of, whole_path
from rumen.sources.files.dates import optional_time
from rumen.sources.files.disk import Skips, reason_of
from rumen.sources.files.jsonfiles import json_records, parse_json
from rumen.sources.files.names import storable
from rumen.sources.typed import typed_words

Row = dict[str, Any]
# A bare action has no words and no output to read: the end of a turn, or a call whose result is left out.
Event = Turn | Action

# What such a tool returns is an old error, not one that this session met.
_MEMORY_TOOL = re.compile(r"rumen|mnestra|memory|astramem|aicx|memcommit", re.IGNORECASE)
_MAX_FOLDERS, _MAX_PATH_CHARS = 1_000, 1_000
_RAW_PROMPTS = 20
# What Git prints for a push, and for `git remote -v`. A fetch is often from somebody else's repository.
_OWN_REMOTE = re.compile(r"^(?:To (\S+)|origin\s+(\S+) \(fetch\))$", re.MULTILINE)
_GOES_TO = re.compile(
    r"""(?:(?<![^\s;&|(])(?:cd|pushd)|\b(?:git|make) -C) +"""
    r"""("[^"\n]{1,500}"|'[^'\n]{1,500}'|(?:\\ |[^\s;&|)]){1,500})"""
)
_LEAVES_THE_FOLDER = re.compile(r"(?i)\b(?:cd|pushd|set-location) |\s(?-i:-C|-R|--repo)\b")


@dataclass(slots=True)
class Header:
    """What the rows reveal about their session. It holds nothing that was said there."""

    session: str | None = None  # the agent's own id for it
    parent: str | None = None  # set in a subagent's file: the session that it worked for
    forked_from: str | None = None  # the session whose turns it says it began with
    scripted: bool = False  # a program began it, so nobody may have typed its prompts
    folder: str = ""  # where it began
    present_folder: str = ""
    folders: list[str] = field(default_factory=list)  # all that it worked in
    repositories: list[str] = field(default_factory=list)  # its remotes, as `owner/name`
    in_repository: bool = False  # the agent saw a Git branch there
    ran_elsewhere: bool = False  # the last Git command may have worked on another repository
    start: datetime | None = None
    end: datetime | None = None
    step: str = ""  # the id of the row or turn being read, which a fork's copy of it has too


class Transcript:
    """One file while it is read. Its reader fills in the header as rows reveal it."""

    def __init__(self, path: Path, inside: str = "") -> None:
        self.path = path
        self.inside = inside  # which session, in a file that holds many
        self.header = Header()
        self.line = 0  # being read
        self.skips = Skips()
        # The lines that the user has rewound, as far as the rows so far tell.
        self.taken_back: Callable[[], Iterable[range]] = tuple
        self.branch = ""  # in Git, where the agent records it
        self.subagent = ""  # its name, where a subagent's row stands in its parent's file
        self.raw_prompts: list[str] = []  # the first, as a program may have assembled them
        self._file = storable(str(path))
        self._time: datetime | None = None

    def each_row(self, turns_in: Callable[[Row], Iterable[Event]], shape: Any = Row) -> Iterator[Event]:
        """Yield the turns of every row. A row that raises `ValueError` is reported and skipped.

        With a TypedDict as the `shape`, the fields that it does not name are not even decoded.
        """
        for line, row in json_records(self.path, self.skips, shape):
            self.line = line
            try:
                if isinstance(row, dict):
                    yield from turns_in(row)
                else:
                    self.skips.lost(self.path, line, "not a JSON object")
            except ValueError as error:
                self.skips.lost(self.path, line, storable(reason_of(error)))
            except RecursionError:
                self.skips.lost(self.path, line, "nested too deeply")

    def note(self, reason: str) -> None:
        """Report something odd about the whole file."""
        self.skips.note(self.path, None, reason)

    def set_time(self, value: object) -> None:
        """Date the turns that follow, and stretch the session to include this time."""
        if time := optional_time(value):
            header, self._time = self.header, time
            if header.start is None or time < header.start:
                header.start = time
            if header.end is None or time > header.end:
                header.end = time

    def works_in(self, folder: str) -> None:
        """The first folder that names a project is the session's: later ones are its subfolders."""
        header = self.header
        if folder != header.present_folder:
            header.present_folder = folder = storable(folder)
            self._visit(folder)
            if not header.folder and project_name(folder):
                header.folder = folder

    def reaches(self, call: ToolCall) -> None:
        """Note the folders that a call worked in: its own, an edited file's, and those of `cd` and `-C`.

        A subfolder of the session's repository is left out, since it may bear any other project's name.
        """
        header = self.header
        if call.kind == "edit":
            paths = [posixpath.dirname(slashed(call.text[:_MAX_PATH_CHARS]))]
        else:
            found = (
                _GOES_TO.findall(call.text)
                if "cd " in call.text or " -C " in call.text or "pushd " in call.text
                else ()
            )
            paths = [path.strip("'\"").replace("\\ ", " ") for path in found]
        for path in ["", *paths] if call.folder != header.present_folder else paths:
            folder = whole_path(path, whole_path(call.folder, header.present_folder))
            if not (header.in_repository and f"{folder}/".startswith(f"{slashed(header.folder)}/")):
                self._visit(storable(folder))

    def _visit(self, folder: str) -> None:
        if folder not in self.header.folders and len(self.header.folders) < _MAX_FOLDERS:
            self.header.folders.append(folder)

    def has_remote(self, address: str) -> None:
        repository = repository_of(storable(address))  # the address may hold a password
        if repository and repository not in self.header.repositories:
            self.header.repositories.append(repository)

    def typed(self, prompt: str) -> str:
        """What a person typed of a message in the user's name."""
        if len(self.raw_prompts) < _RAW_PROMPTS:
            self.raw_prompts.append(prompt[:MAX_TEXT_CHARS])
        return typed_words(prompt)

    def message(self, kind: Literal["user", "agent", "note"], text: str) -> Message:
        return Message(kind, text, self._time, self._file, self.line)

    def typed_answers(self, questions: object, answers: Iterable[object]) -> Iterator[Message]:
        """Each answer that the user typed to a tool's questions, after its question. A choice is left out."""
        for question, answer in zip(map(object_in, list_of(questions)), answers, strict=False):
            labels = [f"{object_in(option).get('label')}, " for option in list_of(question.get("options"))]
            words = "".join(f"{part}, " for part in list_of(answer) if part)
            while chosen := next(filter(words.startswith, labels), ""):
                words = words.removeprefix(chosen)
            if words:
                yield self.message("agent", str(question.get("question") or ""))
                yield self.message("user", typed_words(words.removesuffix(", ")))

    def end_of_turn(self) -> Action:
        """The agent has finished its reply, and the user did not interrupt it."""
        return Action("finish", "", False, self._time, self.header.present_folder, self.branch)

    def call(
        self,
        kind: Literal["command", "edit", "tool"],
        text: str,
        output: str = "",
        *,
        failed: bool | None = False,
        tool: str = "",
        options: tuple[tuple[str, str], ...] = (),
        folder: str = "",
        branch: str | None = None,
        cut: bool = False,
    ) -> Event:
        """Make a call that knows its time and place. Only a command or a failure keeps its output."""
        header = self.header
        if kind == "command" and ("git " in text or "gh " in text):
            moved = header.present_folder != header.folder
            header.ran_elsewhere = moved or bool(_LEAVES_THE_FOLDER.search(text))
            if not header.ran_elsewhere and ("git push" in text or "git remote" in text):
                for address in _OWN_REMOTE.findall(output)[-1:]:
                    self.has_remote("".join(address))
        output = output if kind == "command" or failed else ""
        folder = storable(folder) or header.present_folder
        call = ToolCall(
            kind,
            text,
            output,
            failed,
            self._time,
            self._file,
            self.line,
            tool,
            options,
            folder,
            cut,
            branch=self.branch if branch is None else branch,
            agent=self.subagent,
        )
        return action_of(call) if _MEMORY_TOOL.search(tool) else call


def is_rumens_stop(reason: str) -> bool:
    """Of the reason for which a hook refused a call or sent the agent back."""
    return BRIEF_OPEN in reason


def without_output(event: Event) -> Event:
    """A call as a bare action, which is neither a failure nor a pass."""
    return action_of(event) if isinstance(event, ToolCall) else event


def start_of(command: Event) -> Event:
    """The start of a command that goes on in the background."""
    return replace(action_of(command), still_running=True) if isinstance(command, ToolCall) else command


def object_in(value: object) -> Row:
    """A JSON object, also one that is held in a string. Anything else is an empty one."""
    if isinstance(value, str) and value.lstrip().startswith("{"):
        try:
            value = parse_json(value.encode("utf-8", "replace"))
        except ValueError:
            return {}
    return value if isinstance(value, dict) else {}


def list_of(value: object) -> list[Any]:
    return value if isinstance(value, list) else [value]


@dataclass(frozen=True, slots=True)
class Agent:
    """Its functions are sent to other processes, so none may be a lambda."""

    files: Callable[[Path, Skips], Iterable[Path]]  # the transcripts under a folder, subagents' too
    turns: Callable[[Transcript], Iterable[Event]]
    id_in_name: Callable[[Path], UUID | None] | None = None  # the session's id, if a file's name holds it
    resume: str = ""  # the command that reopens a session, with {id} for its id
    # Given the source's path: the age at which the agent deletes a transcript, if it does.
    kept_for: Callable[[Path], timedelta | None] | None = None


@dataclass(frozen=True, slots=True)
class TranscriptFile:
    agent: Agent
    path: Path
    inside: str = ""  # which session, in a file that holds many
    version: str = ""  # there: what changes with that session

    @property
    def name(self) -> str:
        return f"{self.path}#{self.inside}" if self.inside else str(self.path)

    @property
    def id_in_name(self) -> UUID | None:
        return self.agent.id_in_name(self.path) if self.agent.id_in_name else None
