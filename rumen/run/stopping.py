"""Stopping cleanly."""

import signal
from threading import Event


def stop_on_signals() -> Event:
    """The first SIGTERM or Ctrl-C asks for a clean stop. A second one ends the process."""
    stop = Event()

    def ask(number: int, _frame: object) -> None:
        if stop.is_set():
            raise SystemExit(128 + number)
        stop.set()

    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, ask)
    return stop
