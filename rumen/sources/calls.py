"""How a tool's call is named, in a record and in the hook. The hook imports this."""

import re

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping
    from typing import Literal

    CallKind = Literal["command", "edit", "tool"]

# Beside a call's main argument, these tell which skill, agent or search it was.
_TELLING_OPTIONS = ("subagent_type", "name", "args", "query", "pattern")
_PATCHED = r"\*\*\* (?:(?:Add|Update|Delete) File|Move to): (.{1,1000}?)(?:\n|\\n)"
_MAX_OPTIONS, _MAX_OPTION_CHARS = 8, 100


class Tools:
    """One agent's tools, by what they do."""

    def __init__(self, shells: str, editors: str, main_arguments: str) -> None:
        self.shells = shells.split()
        self.editors = editors.split()
        self.main_arguments = main_arguments.split()  # a call's is the first of these that it has

    def main_argument(self, arguments: "Mapping[str, object]") -> str:
        return next(filter(arguments.get, self.main_arguments), "")

    def kind_of(self, tool: str, main_argument: str) -> "CallKind":
        if tool in self.shells or (main_argument == "command" and tool.startswith("mcp__")):
            return "command"
        return "edit" if tool in self.editors else "tool"


TOOLS = {
    "claude": Tools(
        "Bash PowerShell",
        "Edit MultiEdit Write NotebookEdit",
        "command file_path notebook_path task_id bash_id skill url pattern",
    ),
    "codex": Tools("Bash", "apply_patch", ""),  # as its hooks name them
    "gemini": Tools("run_shell_command", "replace write_file", "file_path absolute_path"),
    "opencode": Tools("bash", "edit write multiedit patch apply_patch", "command filePath name url pattern"),
}


def tool_text(tool: str, main: str, options: tuple[tuple[str, str], ...]) -> str:
    """A call that is no command and no edit, as `Skill simplify`. `main` is its main argument's value."""
    words = (tool, main if main != tool else "", *map(dict(options).get, _TELLING_OPTIONS))
    return " ".join(filter(None, words))


def patched_files(patch: str) -> list[str]:
    """The paths that a patch of the tool `apply_patch` adds, changes or deletes."""
    return [path.strip() for path in re.findall(_PATCHED, patch)]


def options_of(arguments: "Mapping[str, object]", *but: str) -> tuple[tuple[str, str], ...]:
    """A call's short, plain arguments. Its description is the model's own remark, and changes nothing."""
    options = []
    for name, value in arguments.items():
        if name not in but and name != "description" and isinstance(value, str | int | float):
            spelt = str(value).lower() if isinstance(value, bool) else str(value)
            if len(name) + len(spelt) <= _MAX_OPTION_CHARS and name.isprintable():
                options.append((name, spelt))
    return tuple(sorted(options)[:_MAX_OPTIONS])
