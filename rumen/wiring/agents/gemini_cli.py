"""Gemini CLI's events, and its set-up."""

from rumen.folders import gemini_home
from rumen.wiring.events import Command, Event, lifecycle

TYPE_CHECKING = False
if TYPE_CHECKING:
    from rumen.wiring.edits import Edit, Launcher
    from rumen.wiring.events import Raw

NAME, TITLE, SOURCE = "gemini", "Gemini CLI", "gemini-cli"
NOTE = "Gemini CLI runs hooks only in folders that you have trusted."
HOOKS = {
    "SessionStart": "",
    "BeforeTool": "invoke_agent",
    "AfterTool": "run_shell_command|invoke_agent",
    "SessionEnd": "",
}
FOR_CHECKS = ("BeforeTool", "AfterTool", "AfterAgent")
_CLOSING_LINES = 5  # Gemini CLI adds the exit code and a few other lines below the output
home = gemini_home


def read(raw: "Raw") -> Event:
    # A subagent has no event of its own, and its calls bear its parent's id. So the rules join its task.
    match raw["hook_event_name"], raw.get("tool_name"):
        case "BeforeTool", "invoke_agent":
            return Event("subagent", new_context=True, reply=lambda text: _with_longer_task(raw, text))
        case "AfterTool", "invoke_agent":
            return Event("other", new_context=True)
        case "AfterTool", "run_shell_command":
            return Event("commands", [_command(raw)])
    return lifecycle(raw)


def _with_longer_task(raw: "Raw", text: str) -> "Raw":
    """These arguments replace the call's, so none may be left out."""
    return {"tool_input": raw["tool_input"] | {"prompt": f"{raw['tool_input']['prompt']}\n\n{text}"}}


def _command(raw: "Raw") -> Command:
    framed, shown = str(raw["tool_response"].get("llmContent")), raw["tool_response"].get("returnDisplay")
    closing = framed.splitlines()[-_CLOSING_LINES:]
    failed = any(
        line.startswith("Exit Code: ") and line.split()[-1] not in ("0", "(none)") for line in closing
    )
    # On a terminal, what is shown may be a grid of coloured cells.
    output = shown if shown and isinstance(shown, str) else framed.partition("Output: ")[2]
    return Command(raw["tool_input"]["command"], output, failed=failed)


def edits(rumen: "Launcher") -> "list[Edit]":
    from pathlib import Path

    from rumen.wiring.edits import JsonEntries

    hooks = rumen.hooks(NAME, HOOKS, FOR_CHECKS, ticks_a_second=1000)
    return [JsonEntries(Path(home(), "settings.json"), hooks, rumen.server())]
