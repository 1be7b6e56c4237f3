"""What a reader of files declares about itself."""

import errno
import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from rumen.errors import UsageError
from rumen.settings import Settings
from rumen.sources.agents.transcript import Agent, TranscriptFile
from rumen.sources.files.contents import Contents
from rumen.sources.files.disk import expand


@dataclass(frozen=True, slots=True)
class SourceKind:
    name: str  # the KIND in `--source KIND[:PATH]`
    read: Callable[[Path, Contents, Settings], None]
    usual_place: Callable[[], Path] | None = None
    inside: tuple[str, ...] = ()  # where the store lies, if the user names the folder around it
    why_not_a_folder: str = ""  # set where the store is always one file

    def locate(self, given: str) -> Path:
        """Return the store's real path, which is the same however the user spelled it."""
        if given:
            path = expand(given)
        elif self.usual_place:
            path = self.usual_place()
        else:
            raise UsageError(
                f"A {self.name} source has no usual place.", f"Name its file: --source {self.name}:PATH."
            )
        path = next((path / name for name in self.inside if (path / name).exists()), path)
        if self.why_not_a_folder and path.is_dir():
            raise OSError(errno.EISDIR, self.why_not_a_folder, str(path))
        return Path(os.path.realpath(path))


def transcripts_of(agent: Agent) -> Callable[[Path, Contents, Settings], None]:
    """The `read` of a source that is one agent's folder, or one of its files."""

    def read(path: Path, contents: Contents, settings: Settings) -> None:
        files = agent.files(path, contents.skips) if path.is_dir() else [path]
        contents.transcripts += (TranscriptFile(agent, file) for file in files)

    return read
