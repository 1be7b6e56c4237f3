"""What the agents' readers share. A reader finds its files and yields their turns; the rest is here."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import partial
from pathlib import Path
from typing import Any
from uuid import UUID

from rumen.model import Turn, TurnKind
from rumen.settings import Settings
from rumen.sources.files.contents import Contents
from rumen.sources.files.conversation import shorten
from rumen.sources.files.dates import optional_time
from rumen.sources.files.disk import modified
from rumen.sources.files.file_store import UnreadSession
from rumen.sources.files.jsonfiles import json_records
from rumen.sources.files.names import id_prefix, project_name, session_key
from rumen.sources.files.skips import BadRecordError, Skips

Row = dict[str, Any]


class Transcript:
    """One file while it is read. Its reader tells it the session, folder and time as rows reveal them."""

    def __init__(self, path: Path, contents: Contents) -> None:
        self.path = path
        self.session: str | None = None  # the agent's own id for it
        self.folder: str | None = None  # where it began
        self.folders: set[str] = set()  # all that it worked in
        self.parent: str | None = None  # set in a subagent's file: the session that it worked for
        self.forked_from: str | None = None  # the session whose turns it says it began with
        self.remotes: list[str] = []  # addresses of its repository, or `owner/name`
        self.in_repository = False  # the agent saw a Git branch there
        self.scripted = False  # a program began it, so nobody may have typed its prompts
        self.step = ""  # the id of the row or turn being read, which a fork's copy of it has too
        self.line = 0  # being read; a reader that replays a log sets it before each turn
        self.taken_back: list[range] = []
        self.start: datetime | None = None
        self.end: datetime | None = None
        self._contents = contents
        self._time: datetime | None = None

    def each_row(self, turns_in: Callable[[Row], Iterable[Turn]]) -> Iterator[Turn]:
        """Yield the turns of every row. A row that raises `ValueError` is reported and skipped."""
        for line, row in json_records(self.path, self._contents.skips):
            self.line = line
            with self._contents.record(self.path, line):
                if not isinstance(row, dict):
                    raise BadRecordError("not a JSON object")
                yield from turns_in(row)

    def set_time(self, value: object) -> None:
        """Date the turns that follow, and stretch the session to include this time."""
        if time := optional_time(value):
            self._time = time
            self.start, self.end = min(self.start or time, time), max(self.end or time, time)

    def works_in(self, folder: str) -> None:
        """The first folder that names a project is the session's: later ones are its subfolders."""
        self.folders.add(folder)
        if self.folder is None and project_name(folder):
            self.folder = folder

    def take_back(self, first_line: int) -> None:
        """The user rewound: the turns from that line up to the present one no longer count."""
        self.taken_back.append(range(first_line, self.line))

    def turn(self, kind: TurnKind, text: str, output: str = "", *, failed: bool = False) -> Turn:
        """Make a turn that knows its time, file and line."""
        return Turn(kind, text, output, failed, self._time, str(self.path), self.line)


@dataclass(frozen=True, slots=True)
class Agent:
    files: Callable[[Path, Skips], Iterable[Path]]  # the transcripts under a folder
    id_in_name: Callable[[Path], UUID | None]  # the session's id, if the file's name holds it
    turns: Callable[[Transcript], Iterable[Turn]]
    resume: str = ""  # the command that reopens a session, with {id} for its id
    # Given the source's path: the age at which the agent deletes a transcript, if it does.
    kept_for: Callable[[Path], timedelta | None] = lambda _: None

    def read(self, path: Path, contents: Contents, settings: Settings) -> Iterator[UnreadSession]:
        """A file whose name says which session it is can wait until someone asks for that session."""
        for file in self.files(path, contents.skips) if path.is_dir() else [path]:
            if file != path and (id_ := self.id_in_name(file)):
                yield UnreadSession(id_prefix(id_), modified(file), partial(self._add, str(file), contents))
            else:
                self._add(str(file), contents)

    def add(
        self, files: Iterable[Path], contents: Contents, hides_folder: Callable[[str], bool] | None = None
    ) -> None:
        """Add these transcripts. A session that ever worked in a hidden folder is withdrawn."""
        for file in files:
            self._add(str(file), contents, hides_folder)

    def turns_of(self, file: str) -> Iterator[Turn]:
        """Read one file's turns, without reporting its bad lines again."""
        contents = Contents("", Path(file))
        with closing(contents.spool):
            yield from self.turns(Transcript(Path(file), contents))

    def _add(self, file: str, contents: Contents, hides_folder: Callable[[str], bool] | None = None) -> None:
        transcript = Transcript(Path(file), contents)
        text, conversation = shorten(self.turns(transcript), partial(self.turns_of, file))
        if not transcript.session or transcript.parent or not text:
            return
        if transcript.end is None:
            contents.skips.lost(transcript.path, None, "no message has a timestamp")
            return
        project = project_name(transcript.folder)
        # The name wins: a resumed session's file begins with rows that carry the earlier session's id.
        key = session_key(contents.kind, project, str(self.id_in_name(transcript.path) or transcript.session))
        contents.add_session(key, text, project, transcript.start, transcript.end, conversation=conversation)
        if hides_folder and any(map(hides_folder, transcript.folders)):
            contents.withdraw_session(key)
