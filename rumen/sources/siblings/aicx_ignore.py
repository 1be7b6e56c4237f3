"""`.aicxignore`: the cards and the checkouts that AICX keeps out of its memory."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from rumen.errors import BlockedError
from rumen.sources.files.disk import expand, read_bytes
from rumen.sources.siblings.aicx_card import MAX_CARD_BYTES, normalised

_NAME = ".aicxignore"
_NAMES_A_CHECKOUT = re.compile(r"[/~]|[A-Za-z]:")


@dataclass(frozen=True, slots=True)
class _Pattern:
    hides: bool  # False for a line that begins with `!`
    matches: Callable[[str], bool]


class Ignored:
    """The list in `place` or the nearest folder above it. Of its lines, the last that matches decides."""

    def __init__(self, place: Path) -> None:
        self._root = next((folder for folder in (place, *place.parents) if (folder / _NAME).exists()), None)
        self._cards: list[_Pattern] = []
        self._checkouts: list[_Pattern] = []
        if self._root:
            self._read(self._root / _NAME)

    def hides_card(self, card: Path) -> bool:
        return bool(self._root and _hides(self._cards, card.relative_to(self._root).as_posix()))

    def hides_folder(self, folder: str | None) -> bool:
        return bool(folder and _hides(self._checkouts, _with_slashes(folder.strip())))

    def _read(self, file: Path) -> None:
        """If the list cannot be read, the whole source is refused: it says what must stay unread."""
        where = str(file)
        try:
            lines = normalised(read_bytes(file, MAX_CARD_BYTES)).split("\n")
            for number, line in enumerate(map(str.strip, lines), 1):
                where = f"{file}:{number}"
                if not line.startswith("#") and (pattern := line.lstrip("!").strip()):
                    self._add(pattern, hides=not line.startswith("!"))
        except (OSError, ValueError) as error:
            reason = error.strerror if isinstance(error, OSError) else error
            raise BlockedError(f"Cannot read {where}: {reason}.", "Correct or remove it.") from None

    def _add(self, pattern: str, *, hides: bool) -> None:
        glob = _with_slashes(pattern)
        self._cards.append(_Pattern(hides, _matcher(glob.lstrip("/"))))
        if _NAMES_A_CHECKOUT.match(pattern):
            self._checkouts.append(_Pattern(hides, _matcher(glob)))


def _hides(patterns: list[_Pattern], path: str) -> bool:
    return next((pattern.hides for pattern in reversed(patterns) if pattern.matches(path)), False)


def _with_slashes(path: str) -> str:
    """Spell a path one way: without `~`, `./`, backslashes, and doubled or trailing slashes."""
    return PurePosixPath(expand(path.replace("\\", "/")).as_posix()).as_posix()


def _matcher(glob: str) -> Callable[[str], bool]:
    """Match a path and all that lies under it. As in AICX, `*` crosses slashes and `**/` may be nothing."""
    from wcmatch import fnmatch
    from wcmatch._wcparse import PatternLimitException

    if glob.count("{") != glob.count("}") or glob.count("[") > glob.count("]"):
        raise ValueError("a bracket is not closed")
    glob = "*" if glob == "." else glob.replace("**/", "{,*/}")
    flags = fnmatch.BRACE | fnmatch.DOTMATCH | fnmatch.FORCEUNIX
    try:
        return fnmatch.compile([glob, f"{glob}/*"], flags=flags).match
    except PatternLimitException:
        raise ValueError("the pattern has too many alternatives") from None
