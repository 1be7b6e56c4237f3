"""What a reader declares about itself: its name, where its tool keeps the store, and how to read it."""

import errno
import os
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path

from rumen.errors import UsageError
from rumen.settings import Settings
from rumen.sources.files.contents import Contents
from rumen.sources.files.disk import expand
from rumen.sources.files.file_store import UnreadSession


@dataclass(frozen=True, slots=True)
class SourceKind:
    name: str  # the KIND in `--source KIND[:PATH]`
    # Fills the contents, and returns the sessions whose reading can wait.
    read: Callable[[Path, Contents, Settings], Iterable[UnreadSession]]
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
