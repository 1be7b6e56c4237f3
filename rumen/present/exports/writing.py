"""Files are replaced in one step, and only if Rumen wrote them."""

import json
import os
from collections.abc import Callable, Iterable
from datetime import UTC, datetime
from pathlib import Path

from rumen.atomic import replacing
from rumen.errors import UsageError
from rumen.sources.files.disk import Skips
from rumen.sources.files.jsonfiles import json_records

# JSON allows these raw, but many programs end a line at them.
_LINE_BREAKS = str.maketrans({character: f"\\u{ord(character):04x}" for character in "\x85\u2028\u2029"})


def json_line(value: object) -> str:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":")).translate(_LINE_BREAKS) + "\n"


def timestamp(time: datetime) -> str:
    return time.astimezone(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")


def encoded(text: str) -> bytes:
    return text.encode("utf-8", "replace")


def holds_only(is_own: Callable[[object], bool]) -> Callable[[Path], bool]:
    """Every record counts: another tool may have added its own to an earlier export."""

    def check(path: Path) -> bool:
        skips = Skips()
        own = all(is_own(value) for _, value in json_records(path, skips))
        with path.open("rb") as stream:
            stream.seek(-1, os.SEEK_END)
            # The reader passes over an unfinished last line, which Rumen never leaves.
            return own and not skips.losses and stream.read(1) == b"\n"

    return check


def replace_export(output: Path, name: str, is_export: Callable[[Path], bool], parts: Iterable[str]) -> None:
    if output.exists() and not output.is_file():
        raise UsageError(f"{output} is not a regular file.", f"The {name} export is one file: name a file.")
    if output.exists() and output.stat().st_size and not is_export(output):
        raise UsageError(
            f"{output} holds something other than Rumen's own {name} export, so it was left alone.",
            "Choose another --output, or remove the file.",
        )
    write_atomically(Path(os.path.realpath(output)), parts)


def write_atomically(path: Path, parts: Iterable[str]) -> None:
    """A new file is for its owner alone, since it quotes memories."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with replacing(path) as draft, draft.open("wb") as stream:
        stream.writelines(map(encoded, parts))
