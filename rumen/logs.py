"""Logs go to stderr: readable on a terminal, JSON lines elsewhere. They never hold memory text."""

import logging
import sys

import structlog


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
        # Looked up each time, because the progress bar swaps stderr while it shows.
        logger_factory=lambda *_: structlog.WriteLogger(sys.stderr),
    )
