"""Where AstraMem keeps its database, found in the order in which AstraMem itself looks."""

import os
import sys
from pathlib import Path

from rumen.errors import BlockedError
from rumen.sources.files.disk import decode, expand, folder_from_variable


def data_folder() -> Path:
    chosen = os.environ.get("ASTRA_MEMORY_DATADIR") or _configured_folder()
    return expand(chosen) if chosen else _own_folder("XDG_DATA_HOME", "~/.local/share", "LOCALAPPDATA")


def _configured_folder() -> str | None:
    import yaml

    config = _own_folder("XDG_CONFIG_HOME", "~/.config", "APPDATA") / "config.yaml"
    if not config.is_file():
        return None
    try:
        # AstraMem's own parser takes much that is no YAML, so the other lines are left alone.
        lines = decode(config.read_bytes()).splitlines()
        values = yaml.safe_load("\n".join(line for line in lines if line.startswith("dataDir")))
    except (yaml.YAMLError, ValueError):  # its message would quote the file
        raise BlockedError(
            f"The dataDir in {config} is not valid YAML.",
            "Correct it, or name the store with --source astramem:PATH.",
        ) from None
    folder = values.get("dataDir") if isinstance(values, dict) else None
    return folder if isinstance(folder, str) else None


def _own_folder(xdg_variable: str, xdg_default: str, windows_variable: str) -> Path:
    if sys.platform == "darwin":
        return expand("~/Library/Application Support/astra-memory")
    if sys.platform == "win32":
        local = folder_from_variable(windows_variable, "~/AppData/Local")
        folders = [local / "Astramem", local / "AstraMemory"]
        return next(filter(Path.exists, folders), folders[0])
    return folder_from_variable(xdg_variable, xdg_default) / "astra-memory"
