"""Replacing a file in one step, so that neither a reader nor a full disk ever leaves half of it."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path


@contextmanager
def replacing(path: Path, *, private: bool = True, overwrite: bool = True) -> Iterator[Path]:
    """Yield an empty draft, which becomes the file if the block ends well.

    An existing file keeps its mode. A new one is for its owner alone if `private`.
    Without `overwrite`, an existing file raises FileExistsError.
    """
    with tempfile.TemporaryDirectory(prefix=".rumen-", dir=path.parent) as folder:
        draft = Path(folder, "draft")
        draft.touch(0o600 if private else 0o666)
        yield draft
        with draft.open("ab") as stream:
            os.fsync(stream.fileno())
        with suppress(FileNotFoundError):
            shutil.copymode(path, draft)
        (os.replace if overwrite else os.link)(draft, path)
