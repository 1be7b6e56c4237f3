"""The variables that decide where a prompt goes and who pays for it, so that the user can be told."""

import os
import re
from contextlib import suppress
from pathlib import Path
from urllib.parse import urlsplit

from rumen.folders import claude_home, codex_home, gemini_home, opencode_home

_CLOUDS = r"(?:AWS|AZURE|GOOGLE|CLOUD_ML|VERTEX)_\w+"
_READ_BY = {
    "claude": r"ANTHROPIC_\w+|CLAUDE_CODE_(?:OAUTH_TOKEN|(?:USE|SKIP|CLIENT)_\w+)",
    "codex": r"(?:AZURE_)?OPENAI_\w+|CODEX_(?:API_KEY|ACCESS_TOKEN)",
    "gemini": r"GEMINI_(?:API_\w+|MODEL)|GOOGLE_\w+",
    "opencode": rf"(?!RUMEN_)\w+_(?:API_KEY|BASE_URL)|OPENCODE_(?:CONFIG|AUTH)\w*|{_CLOUDS}",
    "anthropic": r"(?:RUMEN_)?ANTHROPIC_(?:API_KEY|BASE_URL)",
    "openai": r"(?:RUMEN_)?OPENAI_(?:API_KEY|BASE_URL)",
}
# How the agents' settings name a variable: `env_key = "NAME"`, `{env:NAME}`, `$NAME` or `${NAME}`.
_NAMED_IN_SETTINGS = r"""(?:env_key\s*=\s*["']|\{env:|\$\{?)(\w+)"""
_NO_ROUTE = re.compile(r"HOME|PATH|PWD|USER|SHELL|TMPDIR|XDG_\w+|\w+_(?:HOME|DIR)")


def route_variables(choice: str) -> dict[str, str]:
    """Those of this environment, for an agent or a provider."""
    settings = _settings_text(choice)
    pattern, named = _READ_BY[choice], set(re.findall(_NAMED_IN_SETTINGS, settings))
    if choice == "claude" and "CLAUDE_CODE_USE_" in " ".join([settings, *os.environ]):
        pattern += f"|{_CLOUDS}"
    return {
        name: value
        for name, value in sorted(os.environ.items())
        if value and (re.fullmatch(pattern, name) or (name in named and not _NO_ROUTE.fullmatch(name)))
    }


def names_and_hosts(variables: dict[str, str]) -> str:
    """The names, and of an address its host. No other value is shown."""
    return ", ".join(f"{name}{_host(name, value)}" for name, value in variables.items())


def _host(name: str, value: str) -> str:
    with suppress(ValueError):
        if name.endswith("_URL") and (host := urlsplit(value).hostname):
            return f" ({host})"
    return ""


def _settings_text(choice: str) -> str:
    files = {
        "claude": [Path(claude_home(), "settings.json")],
        "codex": [Path(codex_home(), "config.toml")],
        "gemini": [Path(gemini_home(), "settings.json")],
        "opencode": [Path(opencode_home(), name) for name in ("opencode.json", "opencode.jsonc")],
    }
    text = ""
    for file in filter(Path.is_file, files.get(choice, [])):
        with suppress(OSError):
            text += file.read_text(errors="replace")
    return text
