"""The few settings that the hook needs. `Settings` takes ten times as long to import as the hook may run."""

import os
import re
import sys

from rumen.folders import cache_folder

_GENERAL_NAMES = ("DATABASE_URL", "SUPABASE_DB_URL")
_LINE = r"""\s*(?:export +)?(\w+)\s*[=:]\s*(?:(["'])(.*?)\2\s*(?:#.*)?|(.*?)(?:\s+#.*)?)\s*"""
_PRIVACY = ("EXCLU", "ISOLAT", "ALIAS")  # parts of names, so that a misspelt setting counts too
_MAX_FILE_BYTES = 1_000_000


class HookSettings:
    """`url` is None for the `--local` ledger. An unreadable file raises OSError or ValueError."""

    def __init__(self, arguments: list[str]) -> None:
        shell = _set_ones(dict(os.environ))
        self.env_file = _option(arguments, "--env-file") or shell.get("RUMEN_ENV_FILE", "")
        in_file = _read_file(self.env_file)
        self._values = in_file | shell
        self.cache_is_on = self._values.get("RUMEN_CACHE", "on") == "on"
        self.url = None if "--local" in arguments else _database(arguments, shell, in_file)

    def privacy(self) -> set[str]:
        return privacy_words({k: v for k, v in self._values.items() if k.upper().startswith("RUMEN_")})


def privacy_words(variables: dict[str, str]) -> set[str]:
    """What the privacy settings name, in a form that does not depend on how a list is spelt."""
    return {
        f"{name} {word}"
        for name, value in variables.items()
        if any(part in name.upper() for part in _PRIVACY)
        for word in re.findall(r"[\w.-]+", value.partition(" #")[0].casefold())
    }


def _database(arguments: list[str], shell: dict[str, str], in_file: dict[str, str]) -> str | None:
    named = [_option(arguments, "--database-url"), (in_file | shell).get("RUMEN_DATABASE_URL")]
    if url := next(filter(None, [*named, *map(in_file.get, _GENERAL_NAMES)]), None):
        return url
    # An agent hands its whole environment on, so this one may be its application's.
    url = next(filter(None, map(shell.get, _GENERAL_NAMES)), None)
    has_local = os.path.exists(local_sources_file())
    return None if has_local and not os.path.exists(table_file(cache_folder(url))) else url


def table_file(folder: str) -> str:
    return os.path.join(folder, "hook.sqlite")


def local_sources_file() -> str:
    """It lies beside the `--local` ledger, and lists the sources of that ledger's last run."""
    return os.path.join(_usual_folder("XDG_DATA_HOME", "~/.local/share"), "local.sources")


def _usual_folder(variable: str, fallback: str) -> str:
    """Rumen's folder for settings or data, where platformdirs puts it."""
    usual = "~/Library/Application Support" if sys.platform == "darwin" else fallback
    return os.path.join(os.environ.get(variable, "").strip() or os.path.expanduser(usual), "rumen")


def _read_file(given: str) -> dict[str, str]:
    path = os.path.expanduser(given) or os.path.join(
        _usual_folder("XDG_CONFIG_HOME", "~/.config"), "rumen.env"
    )
    if not (given or os.path.exists(path)):
        return {}
    with open(path, "rb") as stream:
        lines = stream.read(_MAX_FILE_BYTES).decode().removeprefix("\ufeff").splitlines()
    found = (re.fullmatch(_LINE, line) for line in lines if "RUMEN_" in line.upper() or "_URL" in line)
    return _set_ones({line[1]: line[3] or line[4] or "" for line in found if line})


def _set_ones(variables: dict[str, str]) -> dict[str, str]:
    return {name: bare for name, value in variables.items() if (bare := value.strip().strip("'\"").strip())}


def _option(arguments: list[str], name: str) -> str:
    for argument, following in zip(arguments, [*arguments[1:], ""], strict=False):
        if argument.partition("=")[0] == name:
            return argument.partition("=")[2] or following
    return ""
