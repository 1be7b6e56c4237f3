"""The environment of all that the hook starts. It owes nothing to the project whose session it was.

A project can give its sessions a gateway, a key, a PATH or a PYTHONPATH, and the run reads every project.
So the run gets what `rumen setup` recorded of the user's own shell, for each profile of the agents.
The hook imports this, so it keeps to the standard library.
"""

import json
import os
import re

from rumen.folders import data_home
from rumen.variables import GENERAL_DATABASE_NAMES, Variables, parse_aliases, parse_names

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import TypedDict

    class Profile(TypedDict):
        machine: dict[str, str]
        model: dict[str, str] | None  # where a prompt goes, as the user was told. None if they never were


PROFILE_VARIABLES = {"claude": "CLAUDE_CONFIG_DIR", "codex": "CODEX_HOME", "gemini": "GEMINI_CLI_HOME"}
# The hook has found its table and this record by these, and the run must find the same.
_RUMENS_FOLDERS = r"HOME|XDG_(?:DATA|CACHE)_HOME"
_MACHINE = (
    r"PATH|USER|LOGNAME|SHELL|LANG|LC_\w+|TZ|LD_LIBRARY_PATH|XDG_(?:CONFIG_HOME|STATE_HOME|RUNTIME_DIR)"
    r"|DBUS_SESSION_BUS_ADDRESS|VOLTA_HOME|(?:ASDF|MISE)_DATA_DIR"  # an agent's keyring, and its launcher
    r"|CLAUDE_CONFIG_DIR|CODEX_HOME|GEMINI_CLI_HOME|OPENCODE_DB|AICX_HOME|ASTRA_MEMORY_DATADIR"
    r"|DO_NOT_TRACK|(?:CLAUDE_CODE_|OPENCODE_)?DISABLE_\w+"
)
_NETWORK = r"(?i:(?:https?|all|no)_proxy)|SSL_CERT_(?:FILE|DIR)|NODE_EXTRA_CA_CERTS|\w+_CA_BUNDLE"
_POSTGRES = r"PG[A-Z]+"
_HIDING = ("RUMEN_EXCLUDE_PROJECTS", "RUMEN_ISOLATE_PROJECTS", "RUMEN_EXCLUDE_TYPES")
_NO_MODEL = {"RUMEN_LEARN": "off", "RUMEN_LLM": "off", "RUMEN_EMBEDDINGS": "none"}


def record_file() -> str:
    return os.path.join(data_home(), "environment.json")


def enter(agent: str, *, is_plugin: bool) -> None:
    """Replace this process's environment."""
    profiles = _read_record()
    clean = _matching(_RUMENS_FOLDERS)
    if profiles:
        name = PROFILE_VARIABLES.get(agent, "")
        fitting = [one for one in profiles if one["machine"].get(name) == os.environ.get(name)]
        profile = max(fitting or profiles, key=lambda one: one["model"] is not None)
        clean |= profile["machine"] | (profile["model"] or {})
        if profile["model"] is None and any(one["model"] is not None for one in profiles):
            clean |= _NO_MODEL  # the user agreed to another profile's login
    else:
        clean |= _matching(_MACHINE)
    if is_plugin and not profiles:  # nothing else says which database and sources are meant
        clean |= _matching("|".join([r"RUMEN_\w+", _POSTGRES, *GENERAL_DATABASE_NAMES]))
    clean |= _matching("PYTHONPATH")  # `main` has left it only if Rumen itself is found through it
    os.environ.clear()
    os.environ.update(clean)


def hiding_more(session: Variables, own: Variables) -> dict[str, str]:
    """The session's settings, as far as they keep more back than `own` do."""
    stricter = {name: value for name, value in _NO_MODEL.items() if session.get(name) == value}
    aliases = parse_aliases(session.get("RUMEN_PROJECT_ALIASES") or "")
    for setting in _HIDING:
        if names := parse_names(session.get(setting) or ""):
            other_names = [name for pair in aliases.items() if set(pair) & set(names) for name in pair]
            own_names = parse_names(own.get(setting) or "")
            stricter[setting] = ",".join(dict.fromkeys([*own_names, *names, *other_names]))
    return stricter


def has_recorded_a_model() -> bool:
    return any(profile["model"] is not None for profile in _read_record())


def recorded(route: dict[str, str] | None, *, uses_own_database: bool, more: dict[str, str]) -> str:
    """The record's text, with this shell in it. Without a `route`, the profile keeps the one that it had."""
    machine = _matching(f"{_MACHINE}|{_POSTGRES}" if uses_own_database else _MACHINE) | more
    folders = [folder for folder in os.get_exec_path() if os.path.isabs(folder)]
    # Some version managers put a link on PATH that ends with the shell.
    machine["PATH"] = os.pathsep.join(dict.fromkeys([*folders, *map(os.path.realpath, folders)]))
    profiles = _read_record()
    for profile in profiles:
        if all(profile["machine"].get(name) == machine.get(name) for name in PROFILE_VARIABLES.values()):
            break
    else:
        profile = {"machine": {}, "model": None}
        profiles.append(profile)
    profile["machine"] = machine
    if route is not None:
        profile["model"] = _matching(_NETWORK) | route
    return json.dumps(profiles, indent=2)


def _read_record() -> "list[Profile]":
    """A damaged one counts as none, which leaves out every key and gateway."""
    try:
        with open(record_file(), "rb") as file:
            return [{"machine": dict(one["machine"]), "model": one["model"]} for one in json.load(file)]
    except (OSError, ValueError, TypeError, KeyError):
        return []


def _matching(pattern: str) -> dict[str, str]:
    return {name: value for name, value in os.environ.items() if re.fullmatch(pattern, name)}
