"""One module for each agent: its events, and its set-up. `sources/agents/` has its reader, by the same name.

The hook imports these, so they keep to the standard library, and import the means of set-up only for set-up.
"""

import os

from rumen.folders import cache_home

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Protocol

    from rumen.wiring.edits import Edit, Launcher
    from rumen.wiring.events import Event, Raw

    class Agent(Protocol):
        NAME: str  # its program, which is also its name in flags
        TITLE: str
        SOURCE: str  # the kind of source that reads its history
        NOTE: str  # what the user still has to do after set-up

        def home(self) -> str: ...
        def read(self, raw: Raw) -> Event: ...
        def edits(self, rumen: Launcher) -> list[Edit]: ...


MODULES = {"claude": "claude_code", "codex": "codex", "gemini": "gemini_cli", "opencode": "opencode"}


def agent_named(name: str) -> "Agent":
    return __import__(f"{__name__}.{MODULES[name]}", fromlist=["NAME"])  # importlib takes longer to load


def sender_of(raw: "Raw") -> str:
    """For a hook that was wired without `--agent`, by hand or by the plugin."""
    if "turn_id" in raw or os.path.basename(raw.get("transcript_path") or "").startswith("rollout-"):
        return "codex"
    return "gemini" if "timestamp" in raw or raw["hook_event_name"] == "AfterTool" else "claude"


def last_heard_file(name: str) -> str:
    """An empty file, whose time says when the agent last ran the hook."""
    return os.path.join(cache_home(), "agents", name)
