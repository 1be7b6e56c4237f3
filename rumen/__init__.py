"""A nightly worker on Postgres that reads Mnestra and coding agents' transcripts,
never writes to them, and gives insights and rules.

These four names are the Python API. Everything else in the package is private.
"""

from rumen.errors import RumenError
from rumen.version import __version__

TYPE_CHECKING = False  # importing `typing` for it would slow the hook down
if TYPE_CHECKING:
    from rumen.run.job import run_once
    from rumen.run.report import RunReport
    from rumen.settings import Settings

__all__ = ["RumenError", "RunReport", "Settings", "__version__", "run_once"]

_HOMES = {"run_once": "rumen.run.job", "RunReport": "rumen.run.report", "Settings": "rumen.settings"}


def __getattr__(name: str) -> object:
    # Imported on first use, so that `rumen --help` does not load the database drivers.
    from importlib import import_module

    if name not in _HOMES:
        raise AttributeError(f"module 'rumen' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)
