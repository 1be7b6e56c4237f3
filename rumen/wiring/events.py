"""What the hook makes of an agent's event, and the reading that the agents' modules share."""

import json
import os

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Sequence
    from typing import Any, Literal

    Raw = dict[str, Any]  # an event as its agent sent it

# The events at which a check is applied, as the agents name them.
BEFORE_CALLS = ("PreToolUse", "BeforeTool")
AFTER_CALLS = ("PostToolUse", "PostToolUseFailure", "AfterTool", "tool.execute.after")
TURN_ENDS = ("Stop", "AfterAgent")
_TRANSCRIPT_TAILS = (2**17, 2**23)  # bytes: first the end, where the row nearly always is


class Command:
    __slots__ = ("failed", "output", "text", "tool")

    def __init__(self, text: str, output: str, *, failed: bool, tool: str = "") -> None:
        self.tool = tool  # empty for a shell. Of any other tool, `text` is the main argument
        self.text = text
        self.output = output
        self.failed = failed  # as recorded. A pipe may have hidden a failure


class Event:
    __slots__ = ("attended", "commands", "kind", "loads_files", "new_context", "reply")

    def __init__(
        self,
        kind: "Literal['start', 'subagent', 'commands', 'idle', 'end', 'other']",
        commands: "Sequence[Command]" = (),
        *,
        loads_files: bool = True,
        new_context: bool = False,
        reply: "Callable[[str], Raw] | None" = None,
    ) -> None:
        self.kind = kind
        self.commands = commands
        self.attended = True  # false where the agent is known to run with no user to read a notice
        self.loads_files = loads_files  # whether the listener gets the instruction files
        self.new_context = new_context  # what the session was told is out of the listener's sight from now on
        self.reply = reply  # for an event that takes no `additionalContext`


def lifecycle(raw: "Raw") -> Event:
    """The events that the agents have in common."""
    match raw["hook_event_name"]:
        case "SessionStart":
            return Event("start", new_context=raw.get("source") == "compact")
        case "SubagentStart":
            return Event("subagent")
        case "SessionEnd":
            return Event("end")
    return Event("other")


def read_end(path: str, size: int) -> bytes:
    if not os.path.isfile(path):  # opening a pipe could wait for ever
        return b""
    with open(path, "rb") as file:
        file.seek(max(os.fstat(file.fileno()).st_size - size, 0))
        return file.read(size)


def transcript_row(raw: "Raw", *marks: str) -> "Raw":
    """The last row of the session's transcript that holds all the marks. Empty if it is not near the end."""
    for size in _TRANSCRIPT_TAILS:
        tail = read_end(raw.get("transcript_path") or "", size)
        for line in reversed(tail.split(b"\n")):
            if all(mark.encode() in line for mark in marks):
                try:
                    return dict(json.loads(line))
                except ValueError:  # cut at either end
                    continue
        if len(tail) < size:
            break
    return {}
