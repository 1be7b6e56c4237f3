"""What a reader of an agent's transcripts is given and declares. It only finds files and yields turns."""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any
from uuid import UUID

from rumen.model import Message, ToolCall, Turn, TurnKind
from rumen.settings import Settings
from rumen.sources.files.contents import Contents
from rumen.sources.files.dates import optional_time
from rumen.sources.files.disk import Skips, reason_of
from rumen.sources.files.jsonfiles import json_records
from rumen.sources.files.names import project_name, storable

Row = dict[str, Any]

_MAX_FOLDERS = 1_000
# What Git prints for a push, and for `git remote -v`. A fetch is often from somebody else's repository.
_OWN_REMOTE = re.compile(r"^(?:To (\S+)|origin\s+(\S+) \(fetch\))$", re.MULTILINE)
_LEAVES_THE_FOLDER = re.compile(r"(?i)\b(?:cd|pushd|set-location) |\s(?-i:-C|-R|--repo)\b")


class Transcript:
    """One file while it is read. Its reader tells it the session, folder and time as rows reveal them."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.skips = Skips()
        self.session: str | None = None  # the agent's own id for it
        self.parent: str | None = None  # set in a subagent's file: the session that it worked for
        self.forked_from: str | None = None  # the session whose turns it says it began with
        self.scripted = False  # a program began it, so nobody may have typed its prompts
        self.folder: str | None = None  # where it began
        self.folders: set[str] = set()  # all that it worked in
        self.remotes: list[str] = []  # addresses of its repository, or `owner/name`
        self.in_repository = False  # the agent saw a Git branch there
        self.start: datetime | None = None
        self.end: datetime | None = None
        self.step = ""  # the id of the row or turn being read, which a fork's copy of it has too
        self.line = 0  # being read; a reader that replays a log sets it before each turn
        self.taken_back: list[range] = []  # lines
        self.ran_elsewhere = False  # the last command may have worked on another repository
        self._file = storable(str(path))
        self._time: datetime | None = None
        self._present_folder = ""

    def each_row(self, turns_in: Callable[[Row], Iterable[Turn]]) -> Iterator[Turn]:
        """Yield the turns of every row. A row that raises `ValueError` is reported and skipped."""
        for line, row in json_records(self.path, self.skips):
            self.line = line
            try:
                if isinstance(row, dict):
                    yield from turns_in(row)
                else:
                    self.skips.lost(self.path, line, "not a JSON object")
            except ValueError as error:
                self.skips.lost(self.path, line, storable(reason_of(error)))

    def note(self, reason: str) -> None:
        """Report something odd about the whole file."""
        self.skips.note(self.path, None, reason)

    def set_time(self, value: object) -> None:
        """Date the turns that follow, and stretch the session to include this time."""
        if time := optional_time(value):
            self._time = time
            self.start, self.end = min(self.start or time, time), max(self.end or time, time)

    def works_in(self, folder: str) -> None:
        """The first folder that names a project is the session's: later ones are its subfolders."""
        if (folder := storable(folder)) != self._present_folder:
            self._present_folder = folder
            if len(self.folders) < _MAX_FOLDERS:
                self.folders.add(folder)
            if self.folder is None and project_name(folder):
                self.folder = folder

    def take_back(self, first_line: int) -> None:
        """The user rewound: the turns from that line up to the present one no longer count."""
        self.taken_back.append(range(first_line, self.line))

    def turn(self, kind: TurnKind, text: str, output: str = "", *, failed: bool | None = False) -> Turn:
        """Make a turn that knows its time, file and line."""
        if kind == "command" and ("git " in text or "gh " in text):
            self.ran_elsewhere = self._present_folder != self.folder or bool(_LEAVES_THE_FOLDER.search(text))
            if not self.ran_elsewhere and ("git push" in text or "git remote" in text):
                self.remotes += map("".join, _OWN_REMOTE.findall(output)[-1:])
        if kind in ("user", "agent", "note"):
            return Message(kind, text, self._time, self._file, self.line)
        return ToolCall(kind, text, output, failed, self._time, self._file, self.line)


@dataclass(frozen=True, slots=True)
class Agent:
    files: Callable[[Path, Skips], Iterable[Path]]  # the transcripts under a folder, subagents' too
    id_in_name: Callable[[Path], UUID | None]  # the session's id, if the file's name holds it
    turns: Callable[[Transcript], Iterable[Turn]]
    resume: str = ""  # the command that reopens a session, with {id} for its id
    # Given the source's path: the age at which the agent deletes a transcript, if it does.
    kept_for: Callable[[Path], timedelta | None] = lambda _: None

    def read(self, path: Path, contents: Contents, settings: Settings) -> tuple[()]:
        self.add(self.files(path, contents.skips) if path.is_dir() else [path], contents)
        return ()

    def add(
        self, files: Iterable[Path], contents: Contents, hides_folder: Callable[[str], bool] | None = None
    ) -> None:
        """Have these transcripts read. A session that ever worked in a hidden folder is withdrawn."""
        contents.transcripts += (TranscriptFile(self, path, hides_folder) for path in files)


@dataclass(frozen=True, slots=True)
class TranscriptFile:
    agent: Agent
    path: Path
    hides_folder: Callable[[str], bool] | None = None
