"""What keeps instructions from an agent: a file that hides another, or more text than it reads."""

import os
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path

from rumen.errors import UsageError
from rumen.instruction_files import AGENTS, CODEX_BYTES, FOLLOW_IMPORTS, holds_line, loaded_files
from rumen.text.phrases import count

_CAN_BE_HIDDEN = {"AGENTS.md", "CLAUDE.md"}
_MAX_FOLDERS = 5_000
_MAX_DEPTH = 3


def imports_needed(path: Path, folder_served: Path, text: str) -> list[str]:
    """The files that this new one must import, so as to hide none. Raises where no import would help."""
    new = Path(os.path.realpath(path))
    home = folder_served.resolve()
    imports: list[str] = []
    for folder in (home, *_folders_with_instructions(home)):
        for agent, agent_name in AGENTS.items():
            loaded = loaded_files(agent, str(folder))
            for name, instructions in loaded.items():
                planned = "".join(f"@{imported}\n" for imported in imports) + text
                if name in loaded_files(agent, str(folder), planned={str(new): planned}):
                    continue
                if all(holds_line(text, line) for line in instructions.splitlines() if line.strip()):
                    continue
                # An import from a folder below would put its instructions in force everywhere.
                if agent not in FOLLOW_IMPORTS or folder != home:
                    hidden = os.path.relpath(name, home)
                    raise UsageError(
                        f"A new {path.name} would hide {hidden} from {agent_name}, so it was not written.",
                        f"Use --output {Path(name).name}, or make {path.name} yourself and try again.",
                    )
                imports.append(Path(os.path.relpath(name, new.parent)).as_posix().replace(" ", "\\ "))
    return imports


def unread_by_codex(path: Path, lines: Sequence[str]) -> Iterator[str]:
    """A teammate's Codex has only the file, which it cuts off without a word."""
    real, home = os.path.realpath(path), path.parent
    if not lines or real not in (
        os.path.realpath(home / name) for name in ("AGENTS.md", "AGENTS.override.md")
    ):
        return
    loaded = loaded_files("codex", str(home))
    limit = f"Codex reads only the first {CODEX_BYTES // 1024} KiB of a repository's instructions"
    if real not in loaded:
        yield f"Codex reads AGENTS.override.md in place of {path.name}, so it misses these rules."
    elif unread := sum(not holds_line(loaded[real], line) for line in lines):
        yield f"{limit}, so it misses {count(unread, 'rule')}. Move the block up, or shorten the file."
    else:
        for folder in _folders_with_instructions(home):
            below = (
                name
                for name in loaded_files("codex", str(folder))
                if Path(name).is_relative_to(home.resolve())
            )
            if sum(Path(name).stat().st_size for name in below) > CODEX_BYTES:
                yield f"{limit}, and in {folder.relative_to(home)} they are longer. Shorten a file."
                return


def _folders_with_instructions(top: Path) -> Iterator[Path]:
    """Those below `top`, such as a monorepo's packages."""
    for parent, folders, files in islice(os.walk(top), _MAX_FOLDERS):
        depth = len(Path(parent).relative_to(top).parts)
        searched = [name for name in folders if not name.startswith(".") and name != "node_modules"]
        folders[:] = sorted(searched) if depth < _MAX_DEPTH else []
        if depth and not _CAN_BE_HIDDEN.isdisjoint(files):
            yield Path(parent)
