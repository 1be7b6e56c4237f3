"""The changes that set-up makes to a file, and how each is taken back. They work on text, and touch no disk.

An edit that cannot read its file raises ValueError, with the reason.
"""

import json
import re
import shlex
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Any, Protocol

import tomlkit
from tomlkit.exceptions import TOMLKitError

from rumen.folders import enforcing_folder
from rumen.text.markup import line_ending
from rumen.wiring import json_text
from rumen.wiring.json_text import JsonPath

Json = dict[str, Any]

WHOLE_FILE = "/"
_HOOK_SECONDS = 3  # the most that Codex allows at a session's end
_OUR_HOOK = re.compile(r"rumen\S* hook --agent \w+.* \|\| true")
_IF_ENFORCING = "test -e"
_OUR_SERVER = "--from-setup"  # it tells the entry from one that the user wrote
_OUR_LINE = " # added by `rumen setup`"


@dataclass(frozen=True)
class Launcher:
    """How an agent starts this very Rumen, whatever its PATH."""

    program: tuple[str, ...]
    options: tuple[str, ...] = ()
    has_mcp: bool = False

    def hook(self, agent: str) -> list[str]:
        return [*self.program, "hook", "--agent", agent, *self.options]

    def mcp(self) -> list[str]:
        return [*self.program, "mcp", "--auto", _OUR_SERVER, *self.options]

    def hooks(
        self, agent: str, matchers: Mapping[str, str], for_checks: Sequence[str], *, ticks_a_second: int = 1
    ) -> dict[str, list[Json]]:
        """The entries for each event. `|| true` keeps an uninstalled Rumen from showing errors."""

        def entry(command: str, matcher: str = "") -> Json:
            hook = {"type": "command", "command": command, "timeout": _HOOK_SECONDS * ticks_a_second}
            return ({"matcher": matcher} if matcher else {}) | {"hooks": [hook]}

        rumen = shlex.join(self.hook(agent))
        entries = {event: [entry(f"{rumen} || true", matcher)] for event, matcher in matchers.items()}
        # `cat` takes the event, so that the agent meets no broken pipe.
        if_enforcing = (
            f"{_IF_ENFORCING} {shlex.quote(enforcing_folder())} && {rumen} || cat >/dev/null || true"
        )
        return entries | {event: [*entries.get(event, ()), entry(if_enforcing)] for event in for_checks}

    def server(self) -> Json | None:
        """None if the MCP extra is not installed."""
        if not self.has_mcp:
            return None
        program, *arguments = self.mcp()
        return {"command": program, "args": arguments}


class Edit(Protocol):
    """A missing file has the text ""."""

    @property
    def path(self) -> Path: ...

    def added(self, text: str) -> str: ...

    def removed(self, text: str, found: Collection[str]) -> str:
        """`found` is what `parts` gave before set-up. Those stay, even if nothing is left in them."""

    def parts(self, text: str) -> list[str]:
        """The names of the parts of an existing file that set-up adds to."""


@dataclass(frozen=True)
class OwnFile:
    path: Path
    text: str

    def added(self, text: str) -> str:
        return self.text

    def removed(self, text: str, found: Collection[str]) -> str:
        return ""

    def parts(self, text: str) -> list[str]:
        """Only a file that set-up has no record of is asked."""
        if text != self.text and "`rumen setup`" not in text:
            raise ValueError("it is not Rumen's")
        return []


@dataclass(frozen=True)
class JsonEntries:
    """Hooks, and perhaps an MCP server, in an agent's JSON settings."""

    path: Path
    hooks: Mapping[str, list[Json]]
    server: Json | None = None

    def added(self, text: str) -> str:
        settings = _settings(text)
        text = text if text.strip() else "{}\n"
        hooks = {
            event: [_as_adjusted(entry, settings.get("hooks", {}).get(event, ())) for entry in entries]
            for event, entries in self.hooks.items()
        }
        server = _server_as_adjusted(self.server, settings.get("mcpServers", {}).get("rumen"))
        # Entries that are right stay where they are, since Codex ties its trust to their position.
        for path, entry in reversed(_our_entries(settings)):
            if entry not in (hooks.get(str(path[1]), []) if path[0] == "hooks" else [server]):
                text = _without(text, path, keep=())
        settings = _settings(text)
        for event, entries in hooks.items():
            present = settings.get("hooks", {}).get(event, ())
            for entry in (entry for entry in entries if entry not in present):
                text = json_text.append(_with(text, "hooks", event, []), ("hooks", event), None, entry)
        return _with(text, "mcpServers", "rumen", server) if server else text

    def removed(self, text: str, found: Collection[str]) -> str:
        ours = _our_entries(_settings(text))
        for path, _ in reversed(ours):
            text = _without(text, path, keep=found)
        return "" if ours and text.strip() == "{}" and "{}" not in found else text

    def parts(self, text: str) -> list[str]:
        settings = _settings(text)
        events = [f"hooks/{event}" for event in settings.get("hooks", {})]
        return [
            WHOLE_FILE,
            *(["{}"] if text.strip() else []),
            *settings.keys() & {"hooks", "mcpServers"},
            *events,
        ]


def _settings(text: str) -> Json:
    try:
        settings = json_text.loads(text) if text.strip() else {}
    except json.JSONDecodeError as error:
        raise ValueError(f"line {error.lineno} is not valid JSON ({error.msg})") from None
    except RecursionError:
        raise ValueError("it is nested too deeply") from None
    if not isinstance(settings, dict):
        raise ValueError("it holds no JSON object")
    for key in ("hooks", "mcpServers"):
        if not isinstance(settings.get(key, {}), dict):
            raise ValueError(f'its "{key}" is no JSON object')
    for event, entries in settings.get("hooks", {}).items():
        if event[:1].isupper() and not isinstance(entries, list):
            raise ValueError(f"its hooks for {event} are no list")
    return settings


def _our_entries(settings: Json) -> list[tuple[JsonPath, object]]:
    """In the order of the file. Of an entry to which the user has added a hook, only Rumen's hook counts."""
    ours: list[tuple[JsonPath, object]] = []
    for event, entries in settings.get("hooks", {}).items():
        for number, entry in enumerate(entries if isinstance(entries, list) else ()):
            for position, hook in _our_hooks(entry):
                below = () if entry["hooks"] == [hook] else ("hooks", position)
                ours.append((("hooks", event, number, *below), entry))
    if _is_our_server(server := settings.get("mcpServers", {}).get("rumen")):
        ours.append((("mcpServers", "rumen"), server))
    return ours


def _our_hooks(entry: object) -> Iterator[tuple[int, Json]]:
    hooks = entry.get("hooks") if isinstance(entry, dict) else None
    for position, hook in enumerate(hooks if isinstance(hooks, list) else ()):
        if isinstance(hook, dict) and _OUR_HOOK.search(str(hook.get("command"))):
            yield position, hook


def _as_adjusted(entry: Json, present: Iterable[object]) -> Json:
    """Set-up owns an entry's matcher and command. The rest, such as the timeout, stays as the user has it."""
    command = entry["hooks"][0]["command"]
    for _, hook in chain.from_iterable(map(_our_hooks, present)):
        if str(hook["command"]).startswith(_IF_ENFORCING) == command.startswith(_IF_ENFORCING):
            return entry | {"hooks": [hook | {"command": command}]}
    return entry


def _server_as_adjusted(server: Json | None, present: Any) -> Json | None:
    """With the keys that the user has added, such as one that switches it off."""
    return {**present, **server} if server and _is_our_server(present) else server


def _is_our_server(server: object) -> bool:
    return isinstance(server, dict) and _OUR_SERVER in str(server.get("args"))


def _with(text: str, section: str, key: str, value: object) -> str:
    """What is there already stays as it is."""
    if section not in json_text.loads(text):
        text = json_text.append(text, (), section, {})
    return text if key in json_text.loads(text)[section] else json_text.append(text, (section,), key, value)


def _without(text: str, path: JsonPath, keep: Collection[str]) -> str:
    """Also without the lists and objects that this leaves empty."""
    text = json_text.remove(text, path)
    parent = json_text.loads(text)
    for key in path[:-1]:
        parent = parent[key]
    stays = parent or len(path) == 1 or "/".join(map(str, path[:-1])) in keep
    return text if stays else _without(text, path[:-1], keep)


@dataclass(frozen=True)
class TomlServer:
    """An MCP server in Codex's settings."""

    path: Path
    server: Json | None

    def added(self, text: str) -> str:
        present = _toml(text).unwrap().get("mcp_servers", {}).get("rumen")
        server = _server_as_adjusted(self.server, present)
        if present == server or (present is not None and not _is_our_server(present)):
            return text
        text = self.removed(text, ())
        if not server:
            return text
        # Appended as text, where tomlkit would place it among the other servers and rewrite their spacing.
        newline = line_ending(text)
        text += (newline if text else "") + self._table(server).replace("\n", newline)
        _toml(text)  # an inline table of servers cannot be added to
        return text

    def removed(self, text: str, found: Collection[str]) -> str:
        document = _toml(text)
        if not _is_our_server(server := document.get("mcp_servers", {}).get("rumen")):
            return text
        newline = line_ending(text)
        table = self._table(server.unwrap()).replace("\n", newline)
        if text == table or text.endswith(newline + table):
            return text.removesuffix(table).removesuffix(newline)
        if table in text:  # more has been written below it
            return text.replace(table + newline, "").replace(table, "")
        del document["mcp_servers"]["rumen"]
        return tomlkit.dumps(document)

    def parts(self, text: str) -> list[str]:
        return [WHOLE_FILE]

    @staticmethod
    def _table(server: Json) -> str:
        return tomlkit.dumps({"mcp_servers": {"rumen": server}})


def _toml(text: str) -> Any:
    try:
        document = tomlkit.parse(text)
    except TOMLKitError as error:
        raise ValueError(f"line {getattr(error, 'line', '?')} is not valid TOML") from None
    if not isinstance(document.get("mcp_servers", {}), dict):
        raise ValueError("its mcp_servers is no table")
    return document


@dataclass(frozen=True)
class SettingsLines:
    """Variables in Rumen's own settings file, for the hooks, which may not get the user's shell."""

    path: Path
    values: Mapping[str, str]

    def added(self, text: str) -> str:
        newline = line_ending(text)
        for name, value in self.values.items():
            quoted = value.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n")
            earlier = self._ours(name).search(text)
            line = f'{name}="{quoted}"{_OUR_LINE}{newline}'
            if earlier:
                text = text[: earlier.start()] + line + text[earlier.end() :]
            else:
                text += (newline if text and not text.endswith("\n") else "") + line
        return text

    def removed(self, text: str, found: Collection[str]) -> str:
        return self._ours(r"\w+").sub("", text)

    def parts(self, text: str) -> list[str]:
        return [WHOLE_FILE]

    @classmethod
    def has_line(cls, text: str, name: str) -> bool:
        return bool(cls._ours(name).search(text))

    @staticmethod
    def _ours(name: str) -> re.Pattern[str]:
        return re.compile(rf"(?m)^{name}=.*{_OUR_LINE}(?:\r?\n|\Z)")
