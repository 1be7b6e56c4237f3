"""Codex's events, and its set-up."""

from rumen.folders import codex_home
from rumen.wiring.events import Command, Event, lifecycle, transcript_row

TYPE_CHECKING = False
if TYPE_CHECKING:
    from rumen.wiring.edits import Edit, Launcher
    from rumen.wiring.events import Raw

NAME, TITLE, SOURCE = "codex", "Codex", "codex"
NOTE = "Codex will ask at its next start whether to trust the hooks. Until you agree, it skips them."
HOOKS = {
    "SessionStart": "startup|clear|compact",
    "SubagentStart": "",
    "PostToolUse": "Bash",
    "SessionEnd": "",
}
FOR_CHECKS = ("PreToolUse", "PostToolUse", "Stop")
home = codex_home


def read(raw: "Raw") -> Event:
    if raw["hook_event_name"] != "PostToolUse" or raw["tool_name"] != "Bash":
        return lifecycle(raw)
    # The event has no exit code, but the transcript has it by now.
    row = transcript_row(raw, raw["tool_use_id"], '"CommandExecution"') if raw.get("tool_use_id") else {}
    failed = bool(row.get("payload", {}).get("item", {}).get("exit_code"))
    return Event(
        "commands", [Command(raw["tool_input"]["command"], str(raw["tool_response"]), failed=failed)]
    )


def edits(rumen: "Launcher") -> "list[Edit]":
    from pathlib import Path

    from rumen.wiring.edits import JsonEntries, TomlServer

    return [
        JsonEntries(Path(home(), "hooks.json"), rumen.hooks(NAME, HOOKS, FOR_CHECKS)),
        TomlServer(Path(home(), "config.toml"), rumen.server()),
    ]
