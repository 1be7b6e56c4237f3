"""OpenCode has no command hooks. Its set-up is a plugin, opencode.js, which sends the events read here."""

from rumen.folders import enforcing_folder, opencode_home
from rumen.wiring.events import Command, Event, lifecycle

TYPE_CHECKING = False
if TYPE_CHECKING:
    from rumen.wiring.edits import Edit, Launcher
    from rumen.wiring.events import Raw

NAME, TITLE, SOURCE = "opencode", "OpenCode", "opencode"
NOTE = ""
home = opencode_home


def read(raw: "Raw") -> Event:
    if raw["hook_event_name"] == "tool.execute.after":
        return Event("commands", [Command(raw["command"], raw["output"], failed=bool(raw.get("exit")))])
    return Event("idle") if raw["hook_event_name"] == "session.idle" else lifecycle(raw)


def edits(rumen: "Launcher") -> "list[Edit]":
    import json
    from pathlib import Path

    from rumen.wiring.edits import OwnFile

    mcp = rumen.mcp() if rumen.has_mcp else None
    wiring = {"hook": rumen.hook(NAME), "mcp": mcp, "enforcing": enforcing_folder()}
    plugin = Path(__file__).with_suffix(".js").read_text("utf-8")
    return [
        OwnFile(Path(home(), "plugins", "rumen.js"), plugin.replace("{/* wiring */}", json.dumps(wiring)))
    ]
