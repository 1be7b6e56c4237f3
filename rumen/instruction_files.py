"""Which instruction files each agent loads, and whether they hold a line.

The hook imports this, so it keeps to the standard library. docs/rules.md has the table of files.
"""

import os
import re
from functools import lru_cache

from rumen.folders import claude_home, codex_home, gemini_home, opencode_home

AGENTS = {"claude": "Claude Code", "codex": "Codex", "gemini": "Gemini CLI", "opencode": "OpenCode"}
FOLLOW_IMPORTS = ("claude", "gemini")
MAX_FILE_BYTES = 2**20
_MAX_FILES = 200
_MAX_IMPORT_DEPTH = 4
CODEX_BYTES = 2**15  # Codex reads no more of a project's files than this

# The patterns are compiled on first use, since most calls of the hook need none.
FENCED_CODE = r"(?ms:^[ \t]*+(?P<fence>`{3,}+(?![^\n]*`)|~{3,}+).*?(?:^[ \t]*+(?P=fence)[`~]*+[ \t\r]*+$|\Z))"
CODE_SPAN = r"(?<![`\\])(?P<ticks>`++)[^\n]{1,2000}?(?<!`)(?P=ticks)(?!`)"
_COMMENT = r"(?<!\\)(?P<comment><!--(?s:.*?)(?:-->|\Z))"
_IMPORT = r"(?<!\S)@((?:\\ |\S)+)"
_ONLY_FOR_SOME_PATHS = r"---\n(?:(?!---).*\n)*?paths:"
_BULLETS = r"(?m)^(?>(?:[ \t>]++|(?:[-+•]|\d{1,3}[.)]|#{1,6}|\[[ x]\])(?=\s))+)"


def loaded_text(agent: str | None, folder: str, root: str = "") -> str:
    return "\n\n".join(loaded_files(agent, folder, root).values())


def loaded_files(
    agent: str | None, folder: str, root: str = "", *, planned: dict[str, str] | None = None
) -> dict[str, str]:
    """What the agent loads when it starts in the folder: the text, without comments, by real path.

    With no agent, what any of them loads. The checkout ends at `root`, or at the nearest `.git`.
    `planned` gives files that do not exist yet, by real path.
    """
    if agent is None:
        return {
            path: text
            for name in AGENTS
            for path, text in loaded_files(name, folder, root, planned=planned).items()
        }
    files = _Files(planned or {}, follow_imports=agent in FOLLOW_IMPORTS)
    loaders = {"claude": _claude, "codex": _codex, "gemini": _gemini, "opencode": _opencode}
    if agent in loaders:
        loaders[agent](files, _folders(folder, root))
    return files.loaded


def holds_line(text: str, line: str) -> bool:
    """Whether the text says the line, whatever its bullets, case, wrapping and emphasis.

    It must stand as whole sentences: "Never use pnpm." does not hold "Use pnpm."
    """
    wanted = _bare(line).replace("\n", " ").rstrip(".!")
    lines = f"\n{_bare(text)}\n"
    joined = lines.replace("\n", " ")
    start = joined.find(wanted) if wanted else -1
    while start >= 0:
        end = start + len(wanted)
        starts_sentence = lines[start - 1] == "\n" or lines[start - 2 : start] in (
            ". ",
            ": ",
            "! ",
            "? ",
            "| ",
        )
        ends_sentence = lines[end] == "\n" or joined[end : end + 2] in (". ", "! ", "; ", " (", " |")
        if starts_sentence and ends_sentence:
            return True
        start = joined.find(wanted, start + 1)
    return False


def without_comments(text: str) -> str:
    if "<!--" not in text:
        return text
    return re.sub(
        f"{FENCED_CODE}|{CODE_SPAN}|{_COMMENT}", lambda found: "" if found["comment"] else found[0], text
    )


@lru_cache(maxsize=8)  # one text is searched for many lines
def _bare(text: str) -> str:
    text = text.casefold()
    for mark in "*_`\\":
        text = text.replace(mark, "")
    for curly, straight in zip("‘’“”", "''\"\"", strict=True):
        text = text.replace(curly, straight)
    lines = (" ".join(line.split()) for line in re.sub(_BULLETS, "", text).splitlines())
    return "\n".join(filter(None, lines))


class _Files:
    """The files that one agent has loaded so far."""

    def __init__(self, planned: dict[str, str], *, follow_imports: bool) -> None:
        self.loaded: dict[str, str] = {}
        self._planned = planned
        self._follow_imports = follow_imports

    def existing(self, folders: list[str], *names: str) -> list[str]:
        paths = [os.path.join(folder, name) for folder in folders for name in names]
        return [path for path in paths if os.path.isfile(path) or self._is_planned(path)]

    def markdown_below(self, folder: str) -> list[str]:
        paths = [path for path in self._planned if path.startswith(os.path.realpath(folder) + os.sep)]
        for count, (parent, _, names) in enumerate(os.walk(folder, followlinks=True)):
            if count > _MAX_FILES:  # links may form a circle
                break
            paths += [os.path.join(parent, name) for name in names]
        return sorted(path for path in paths if path.endswith(".md"))

    def load(self, paths: list[str], depth: int = 0) -> None:
        imported = []
        for path in paths:
            if len(self.loaded) >= _MAX_FILES or not self.existing([""], path):
                continue
            if (real := os.path.realpath(path)) not in self.loaded:
                self.loaded[real] = text = without_comments(self.read(real))
                if self._follow_imports and depth < _MAX_IMPORT_DEPTH:
                    imported += [os.path.join(os.path.dirname(real), name) for name in _imports(text)]
        if imported:
            self.load(imported, depth + 1)

    def read(self, path: str, limit: int = MAX_FILE_BYTES) -> str:
        if self._is_planned(path):
            return self._planned[os.path.realpath(path)]
        if not os.path.isfile(path):  # opening a pipe could wait for ever
            return ""
        try:
            with open(path, "rb") as file:
                return file.read(limit).decode(errors="replace").removeprefix("\ufeff").replace("\r\n", "\n")
        except OSError:
            return ""

    def _is_planned(self, path: str) -> bool:
        return bool(self._planned) and os.path.realpath(path) in self._planned


def _claude(files: _Files, folders: list[str]) -> None:
    home = claude_home()
    own = files.existing(_above_checkout(folders[0]), "CLAUDE.md", "CLAUDE.local.md")
    own += files.existing(folders, "CLAUDE.md", ".claude/CLAUDE.md", "CLAUDE.local.md")
    files.load([os.path.join(home, "CLAUDE.md"), *(own or files.existing(folders, "AGENTS.md"))])
    for settings in (home, *(os.path.join(folder, ".claude") for folder in folders)):
        rules = files.markdown_below(os.path.join(settings, "rules"))[:_MAX_FILES]
        files.load([path for path in rules if not re.match(_ONLY_FOR_SOME_PATHS, files.read(path))])


def _above_checkout(top: str) -> list[str]:
    """Claude Code goes on to the root of the disk, but passes over the checkout around a worktree."""
    above: list[str] = []
    while (parent := os.path.dirname(top)) != top:
        above.insert(0, top := parent)
    return [folder for folder in above if not os.path.exists(os.path.join(folder, ".git"))]


def _codex(files: _Files, folders: list[str]) -> None:
    names = ("AGENTS.override.md", "AGENTS.md")
    files.load(files.existing([codex_home()], *names)[:1])
    room = CODEX_BYTES
    for folder in folders:
        for path in files.existing([folder], *names)[:1]:
            text = files.read(path, max(room, 0))
            files.loaded[os.path.realpath(path)] = without_comments(text)
            room -= len(text.encode())


def _gemini(files: _Files, folders: list[str]) -> None:
    home = gemini_home()
    files.load(files.existing([home, *folders], "GEMINI.md"))
    parent, projects, _ = next(os.walk(os.path.join(home, "tmp")), ("", [], []))
    for project in (os.path.join(parent, name) for name in projects):
        memory = files.existing([project], "memory/MEMORY.md")
        if memory and files.read(os.path.join(project, ".project_root")).strip() == folders[-1]:
            files.load(memory)


def _opencode(files: _Files, folders: list[str]) -> None:
    personal = files.existing([opencode_home()], "AGENTS.md")
    files.load(personal or [os.path.expanduser("~/.claude/CLAUDE.md")])
    files.load(files.existing(folders, "AGENTS.md") or files.existing(folders, "CLAUDE.md"))


def _folders(folder: str, root: str) -> list[str]:
    """From the top of the checkout down to the folder. A worktree has its own files, wherever `root` is."""
    folders = [os.path.abspath(folder)]
    while folders[0] != root and not os.path.exists(os.path.join(folders[0], ".git")):
        parent = os.path.dirname(folders[0])
        if parent == folders[0]:
            return folders[-1:]
        folders.insert(0, parent)
    return folders


def _imports(text: str) -> list[str]:
    if "@" not in text:
        return []
    names = re.findall(_IMPORT, re.sub(f"{FENCED_CODE}|{CODE_SPAN}", "`", text))[:_MAX_FILES]
    return [
        os.path.expanduser(name.partition("#")[0].replace("\\ ", " ")) for name in names if "\0" not in name
    ]
