"""Where Rumen and the agents keep their files. The hook imports this, so it keeps to the standard library."""

import os
import sys
import zlib

# How the embedded Postgres's URL begins. The rest changes with each start.
_EMBEDDED = b"postgresql://rumen@/rumen?host=/tmp/rumen-socket-"


def config_home() -> str:
    return _home("XDG_CONFIG_HOME", linux="~/.config", macos="~/Library/Application Support")


def data_home() -> str:
    return _home("XDG_DATA_HOME", linux="~/.local/share", macos="~/Library/Application Support")


def cache_home() -> str:
    return _home("XDG_CACHE_HOME", linux="~/.cache", macos="~/Library/Caches")


def cache_folder(database_url: str | None) -> str:
    """The folder for one database. Without a URL, it is the folder of the `--local` ledger."""
    url = (database_url or "").strip().strip("'\"").encode("utf-8", "replace")
    is_local = not url or url.startswith(_EMBEDDED)
    name = "local" if is_local else f"{zlib.crc32(url):08x}{zlib.crc32(url[::-1]):08x}"
    return os.path.join(cache_home(), "databases", name)


def enforcing_folder() -> str:
    """It exists only while a rule is enforced. Without it, the events of checks do not even start Rumen."""
    return os.path.join(cache_home(), "enforcing")


def local_sources_file() -> str:
    """It lies beside the `--local` ledger, and lists the sources of that ledger's last run."""
    return os.path.join(data_home(), "local.sources")


def local_choice_file() -> str:
    """It exists once the user has chosen the local ledger, which plain commands then use."""
    return os.path.join(data_home(), "local.chosen")


def setup_record_file() -> str:
    """It exists while `rumen setup` has agents wired."""
    return os.path.join(data_home(), "setup.json")


def claude_home() -> str:
    return _chosen_or("CLAUDE_CONFIG_DIR", "~/.claude")


def codex_home() -> str:
    return _chosen_or("CODEX_HOME", "~/.codex")


def gemini_home() -> str:
    return os.path.join(_chosen_or("GEMINI_CLI_HOME", "~"), ".gemini")


def opencode_home() -> str:
    """It holds the settings. The sessions are elsewhere."""
    return os.path.join(_chosen_or("XDG_CONFIG_HOME", "~/.config"), "opencode")


def _chosen_or(variable: str, usual: str) -> str:
    return os.environ.get(variable) or os.path.expanduser(usual)


def _home(variable: str, *, linux: str, macos: str) -> str:
    if chosen := os.environ.get(variable, "").strip():
        return os.path.join(chosen, "rumen")
    if sys.platform == "win32":  # the maker's name, and then the program's
        parent = os.environ.get("LOCALAPPDATA") or os.path.expanduser("~/AppData/Local")
        return os.path.join(parent, "rumen", "rumen")
    return os.path.join(os.path.expanduser(macos if sys.platform == "darwin" else linux), "rumen")
