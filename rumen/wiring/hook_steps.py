"""An agent's event as a step that a check can judge, named as a record names it."""

import os

from rumen.checkouts import path_in_repository
from rumen.checks.deciding import Step
from rumen.sources.calls import TOOLS, options_of, patched_files, tool_text
from rumen.wiring.events import TURN_ENDS, read_end

TYPE_CHECKING = False
if TYPE_CHECKING:
    from rumen.wiring.events import Raw

_CODEX_NAMESPACE = "collaboration"  # its hooks put this before the names of the tools for subagents
_ON_BRANCH = "ref: refs/heads/"
_MAX_LINK_BYTES = 4_096


def step_of(raw: "Raw", agent: str, folder: str, project: str) -> Step:
    if raw["hook_event_name"] in TURN_ENDS:
        return Step("finish", branch=branch_at(folder))
    tools, arguments = TOOLS[agent], raw["tool_input"]
    tool, main = raw["tool_name"].removeprefix(_CODEX_NAMESPACE), tools.main_argument(arguments)
    kind = tools.kind_of(tool, main)
    if kind == "command":
        ran_in = os.path.join(folder, arguments.get("workdir") or arguments.get("dir_path") or "")
        return Step(kind, [arguments["command"]], branch_at(ran_in))
    if kind == "tool":
        text = tool_text(tool, str(arguments.get(main, "")), options_of(arguments, main))
        return Step(kind, [text], branch_at(folder))
    patch = arguments.get("patchText") or arguments.get("command")
    named = patched_files(patch) if patch else [arguments[main]]
    files = (os.path.normpath(os.path.join(folder, name)) for name in named)
    inside = {file: path for file in files if (path := path_in_repository(file, folder, project))}
    response = raw.get("tool_response")
    failed = "error" in raw or (isinstance(response, dict) and bool(response.get("error")))
    # The file may lie in another worktree, on another branch.
    return Step(kind, list(inside.values()), branch_at(next(iter(inside), folder)), failed)


def branch_at(path: str) -> str:
    """By Git's files. Empty where HEAD is detached, or kept in a reftable."""
    path = os.path.abspath(path)
    while not os.path.exists(git_folder := os.path.join(path, ".git")):
        path, below = os.path.split(path)
        if not below:
            return ""
    if link := _line_in(git_folder):  # of a worktree or a submodule
        git_folder = os.path.join(path, link.removeprefix("gitdir:").strip())
    branch = _line_in(os.path.join(git_folder, "HEAD")).partition(_ON_BRANCH)[2]
    return "" if branch == ".invalid" else branch


def _line_in(file: str) -> str:
    return read_end(file, _MAX_LINK_BYTES).decode(errors="replace").strip()
