"""Claude Code's events, and its set-up: hooks in its settings, and a plugin for the skill and MCP."""

import os

from rumen.folders import claude_home
from rumen.wiring.events import Command, Event, lifecycle, read_end, transcript_row

TYPE_CHECKING = False
if TYPE_CHECKING:
    from rumen.wiring.edits import Edit, Launcher
    from rumen.wiring.events import Raw

NAME, TITLE, SOURCE = "claude", "Claude Code", "claude-code"
NOTE = ""
HOOKS = {  # each event, with its matcher
    "SessionStart": "startup|clear|compact",
    "SubagentStart": "",
    "PostToolUse": "Bash|PowerShell",
    "PostToolUseFailure": "",
    "UserPromptSubmit": "",  # the end of a background command comes as a prompt
    "SessionEnd": "",
}
FOR_CHECKS = ("PreToolUse", "PostToolUse", "Stop")
_SKIP_INSTRUCTION_FILES = ("Explore", "Plan")
_MAX_BACKGROUND_COMMANDS = 5
_MAX_OUTPUT_BYTES = 2**16
home = claude_home


def read(raw: "Raw") -> Event:
    name = raw["hook_event_name"]
    if name == "UserPromptSubmit":
        notices = raw["prompt"].split("<task-notification>")[1 : _MAX_BACKGROUND_COMMANDS + 1]
        return Event("commands", [command for notice in notices if (command := _in_background(raw, notice))])
    if name == "SubagentStart":
        return Event("subagent", loads_files=raw.get("agent_type") not in _SKIP_INSTRUCTION_FILES)
    tool = "" if raw.get("tool_name") in ("Bash", "PowerShell") else raw.get("tool_name", "none")
    if name == "PostToolUseFailure" and not raw.get("is_interrupt"):
        texts = (value for value in raw["tool_input"].values() if isinstance(value, str))
        text = next(texts, tool) if tool else raw["tool_input"]["command"]
        return Event("commands", [Command(text, str(raw["error"]), failed=True, tool=tool)])
    if name != "PostToolUse" or tool:
        event = lifecycle(raw)
        event.attended = not os.environ.get("CLAUDE_CODE_ENTRYPOINT", "").startswith("sdk")
        return event
    response = raw["tool_response"]
    streams = [response] if isinstance(response, str) else [response.get("stdout"), response.get("stderr")]
    output = "\n".join(filter(None, streams))
    return Event("commands", [Command(raw["tool_input"]["command"], output, failed=False)])


def _in_background(raw: "Raw", notice: str) -> Command | None:
    """The notice names the file with the output. Only the transcript has the command."""
    call_id, file, status = (
        notice.partition(f"<{tag}>")[2].partition(f"</{tag}>")[0].strip()
        for tag in ("tool-use-id", "output-file", "status")
    )
    is_command = "Background command" in notice and call_id and file.endswith(".output")
    if not (is_command and status in ("failed", "completed")):
        return None
    blocks = transcript_row(raw, call_id, '"tool_use"', '"assistant"').get("message", {}).get("content", ())
    text = next((block["input"].get("command", "") for block in blocks if block.get("id") == call_id), "")
    output = read_end(file, _MAX_OUTPUT_BYTES).decode(errors="replace")
    return Command(text, output, failed=status == "failed")


def edits(rumen: "Launcher") -> "list[Edit]":
    import json
    from pathlib import Path

    from rumen.bundled import bundled
    from rumen.wiring.edits import JsonEntries, OwnFile

    # Claude Code loads a plugin that lies among the user's skills, with no marketplace.
    shipped, plugin = bundled("deploy/claude-code/plugin"), Path(home(), "skills", "rumen")
    copied = [shipped / ".claude-plugin/plugin.json", *sorted(shipped.glob("skills/**/*.md"))]
    server = rumen.server()
    servers = {"mcpServers": {"rumen": server} if server else {}}
    return [
        JsonEntries(Path(home(), "settings.json"), rumen.hooks(NAME, HOOKS, FOR_CHECKS)),
        *(OwnFile(plugin / file.relative_to(shipped), file.read_text("utf-8")) for file in copied),
        OwnFile(plugin / ".mcp.json", json.dumps(servers, indent=2) + "\n"),
    ]
