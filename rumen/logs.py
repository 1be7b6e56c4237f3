"""Logs go to stderr: readable on a terminal, JSON lines elsewhere. They never hold memory text."""

import logging
import os
import sys
from typing import TextIO

import structlog


def write_or_drop(stream: TextIO, text: str) -> bool:
    """False if the stream takes no more, as on a full disk. All that follows is then dropped."""
    try:
        stream.write(text)
        stream.flush()
    except OSError:
        # Or Python would try the buffer again at its exit, print a trace and change the exit code.
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
        return False
    return True


class _Stderr:
    """A log that cannot be written is no reason to fail a run."""

    def msg(self, line: str) -> None:
        write_or_drop(sys.stderr, f"{line}\n")  # looked up each time: the progress bar swaps stderr

    debug = info = warning = error = critical = msg


def configure_logs(level: int = logging.INFO) -> None:
    on_terminal = sys.stderr.isatty()
    renderer = (
        structlog.dev.ConsoleRenderer() if on_terminal else structlog.processors.JSONRenderer(default=str)
    )
    structlog.configure(
        processors=[
            structlog.contextvars.merge_contextvars,
            structlog.processors.add_log_level,
            structlog.processors.TimeStamper(fmt="%H:%M:%S" if on_terminal else "iso", utc=not on_terminal),
            renderer,
        ],
        wrapper_class=structlog.make_filtering_bound_logger(level),
        logger_factory=lambda *_: _Stderr(),
    )
