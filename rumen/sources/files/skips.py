"""What could not be read, kept within bounds."""

from collections import Counter
from pathlib import Path

from pydantic import ValidationError

from rumen.sources.protocol import Skip

MAX_PER_FILE = 20
MAX_SKIPS = 1_000
UNREADABLE = "cannot be read"


class BadRecordError(ValueError):
    """One record cannot be used. The message names the cause and never repeats remembered text."""


def reason_of(error: ValueError) -> str:
    if not isinstance(error, ValidationError):
        return str(error)
    first = error.errors(include_input=False)[0]
    field = ".".join(map(str, first["loc"]))
    if first["type"] == "missing":
        return f"the field {field} is missing"
    if first["type"] == "model_type":  # its message would name a class
        return f"the field {field} is no JSON object" if field else "not a JSON object"
    reason = first["msg"].removeprefix("Value error, ")
    return f"the field {field} is wrong: {reason}" if field else reason


def unknown_version(name: object, known: str) -> BadRecordError:
    return BadRecordError(f"version {str(name)[:40]!a} is unknown; Rumen reads {known}, so upgrade Rumen")


class Skips:
    def __init__(self) -> None:
        self.losses = 0
        self.lost_at: list[tuple[Path, int | None]] = []  # the first of them
        self._listed: list[Skip] = []
        self._per_file: Counter[Path] = Counter()
        self._unlisted = 0

    def lost(self, path: Path, line: int | None, reason: str) -> None:
        """Report a skipped record. After that, a memory's absence no longer proves that it is gone."""
        self.losses += 1
        if self.losses <= MAX_SKIPS:
            self.lost_at.append((path, line))
        self.note(path, line, reason)

    def unreadable(self, path: Path, error: OSError) -> None:
        self.lost(path, None, f"{UNREADABLE}: {error.strerror or type(error).__name__}")

    def note(self, path: Path, line: int | None, reason: str) -> None:
        """Report something odd that was read all the same."""
        if len(self._listed) < MAX_SKIPS and self._per_file[path] < MAX_PER_FILE:
            self._per_file[path] += 1
            # A file name need not be UTF-8, but the report is stored as text.
            self._listed.append(Skip(str(path).encode("utf-8", "replace").decode(), line, reason))
        else:
            self._unlisted += 1

    def listed(self, source: Path) -> list[Skip]:
        more = Skip(str(source), None, f"{self._unlisted:,} more problems are not listed")
        return [*self._listed, more] if self._unlisted else list(self._listed)
