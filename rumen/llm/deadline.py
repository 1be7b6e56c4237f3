"""How long a call may be waited for."""

import time
from collections.abc import Callable
from threading import Event

from rumen.errors import OutageError

_POLL_SECONDS = 0.02


class Deadline:
    def __init__(self, seconds: float, stop: Event | None = None) -> None:
        self.seconds, self._end, self._stop = seconds, time.monotonic() + seconds, stop

    def wait_until(self, is_done: Callable[[], bool]) -> None:
        """Raises TimeoutError, or OutageError once `stop` is set."""
        while not is_done():
            if self._stop and self._stop.is_set():
                raise OutageError("The run was stopped before the answer came.")
            if time.monotonic() > self._end:
                raise TimeoutError
            time.sleep(_POLL_SECONDS)
