"""Where each tool keeps its store."""

import errno
import os
import sys
import tomllib
from pathlib import Path

from rumen.errors import BlockedError, UsageError

_ASTRAMEM_FILE = "memory.sqlite"
_SIRIUS_FILE = ".sirius/sirius.db"
# What a folder that the user names may hold, in place of being the store itself.
_INSIDE = {"astramem": (_ASTRAMEM_FILE,), "sirius": (_SIRIUS_FILE, "sirius.db"), "claude-code": ("projects",)}


def locate(kind: str, given: str) -> Path:
    """The store's real path, the same however it was spelled."""
    path = _expand(given) if given else _usual(kind)
    path = next((path / name for name in _INSIDE.get(kind, ()) if (path / name).exists()), path)
    if kind in ("sirius", "memcommit") and path.is_dir():
        reason = f"it holds no {_SIRIUS_FILE}" if kind == "sirius" else "it is a folder, not the log itself"
        raise OSError(errno.EISDIR, reason, str(path))
    return Path(os.path.realpath(path))


def _expand(path: str) -> Path:
    # The shell leaves the ~ in KIND:~/x alone. Unlike Path.expanduser, this allows an unknown user.
    return Path(os.path.expanduser(path))  # noqa: PTH111


def _variable(name: str, default: str) -> Path:
    return _expand(os.environ.get(name) or default)


def _usual(kind: str) -> Path:
    if kind == "claude-code":
        return _variable("CLAUDE_CONFIG_DIR", "~/.claude") / "projects"
    if kind == "astramem":
        return _astramem_folder() / _ASTRAMEM_FILE
    if kind == "aicx":
        return _expand(os.environ.get("AICX_HOME") or _aicx_configured_home() or "~/.aicx")
    if kind == "sirius":
        ledgers = [folder / _SIRIUS_FILE for folder in (Path.cwd(), *Path.cwd().parents)]
        return next(filter(Path.exists, ledgers), ledgers[0])
    raise UsageError(f"A {kind} source has no usual place.", f"Name its file: --source {kind}:PATH.")


def _astramem_folder() -> Path:
    if chosen := os.environ.get("ASTRA_MEMORY_DATADIR"):
        return _expand(chosen)
    if sys.platform == "darwin":
        return _expand("~/Library/Application Support/astra-memory")
    if sys.platform == "win32":
        folders = [
            _variable("LOCALAPPDATA", "~/AppData/Local") / name for name in ("Astramem", "AstraMemory")
        ]
        return next(filter(Path.exists, folders), folders[0])
    return _variable("XDG_DATA_HOME", "~/.local/share") / "astra-memory"


def _aicx_configured_home() -> str | None:
    config = _expand("~/.aicx/config.toml")
    if not config.is_file():
        return None
    try:
        storage = tomllib.loads(config.read_text("utf-8-sig")).get("storage")
    except ValueError as error:
        raise BlockedError(
            f"Cannot read {config}: {error}.", "Correct it, or name the store with --source aicx:PATH."
        ) from None
    home = storage.get("home") if isinstance(storage, dict) else None
    return home if isinstance(home, str) else None
