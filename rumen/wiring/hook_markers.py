"""Empty files by which the hook remembers what it has already said."""

import os
import zlib

TYPE_CHECKING = False
if TYPE_CHECKING:
    from rumen.wiring.events import Raw

TOLD = "told"  # the folder that has a marker for each thing that a session was told


class Told:
    """Markers of what one listener has heard. Of several hooks at once, only one can make a marker."""

    def __init__(self, cache: str, raw: "Raw") -> None:
        # A subagent has a context of its own, without what its parent was told.
        self._listener = short_name(f"{raw.get('session_id')} {raw.get('agent_id')}")
        self._folder = os.path.join(cache, TOLD)

    def is_first_time(self, failure: str) -> bool:
        marker = os.path.join(self._folder, f"{self._listener}-{_digits(failure)}")
        try:
            os.close(os.open(marker, os.O_CREAT | os.O_EXCL | os.O_WRONLY, 0o600))
        except OSError as error:  # in a cache that cannot be written, twice is better than never
            return not isinstance(error, FileExistsError)
        return True

    def is_first_wiring(self, wiring: str) -> bool:
        """With both `rumen setup` and the plugin, the one that a session calls first gives it the rules."""
        marker = os.path.join(self._folder, f"rules-{self._listener}")
        try:
            os.symlink(wiring, marker)
        except OSError as error:
            return not isinstance(error, FileExistsError) or os.readlink(marker) == wiring
        return True

    def forget_failures(self) -> None:
        try:
            for name in os.listdir(self._folder):
                if name.startswith(f"{self._listener}-"):
                    os.unlink(os.path.join(self._folder, name))
        except OSError:
            return


def short_name(text: str) -> str:
    return f"{_digits(text)}-{_digits(text[::-1])}"


def touch(path: str) -> bool:
    try:
        os.makedirs(os.path.dirname(path), 0o700, exist_ok=True)
        os.close(os.open(path, os.O_CREAT | os.O_WRONLY, 0o600))
        os.utime(path)
    except OSError:
        return False
    return True


def _digits(text: str) -> int:
    return zlib.crc32(text.encode("utf-8", "replace"))
