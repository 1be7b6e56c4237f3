"""Telling of an exception without quoting a memory."""

import traceback
from pathlib import Path

import structlog

from rumen.errors import RumenError
from rumen.privacy.scrub import scrub

log = structlog.get_logger()


def describe(error: Exception) -> str:
    """Rumen's own errors in full. Of any other only the type, since its message could hold any text."""
    if isinstance(error, RumenError):
        return scrub(str(error))
    return f"Rumen hit a defect: {type(error).__name__}."


def log_failure(event: str, error: Exception, **details: object) -> None:
    """Log the error, and for a defect the frames in which it was raised."""
    if not isinstance(error, RumenError):
        details["frames"] = [
            f"{'/'.join(Path(frame.filename).parts[-2:])}:{frame.lineno} in {frame.name}"
            for frame in traceback.extract_tb(error.__traceback__)
        ]
    log.error(event, error=describe(error), **details)
