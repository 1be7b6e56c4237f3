"""Rules as one marked block of Markdown, and keeping that block in a file of the user's."""

import os
import re
import shutil
from collections.abc import Sequence
from pathlib import Path

from rumen.errors import UsageError
from rumen.model import Rule, known_project
from rumen.present.cards import one_line
from rumen.present.markdown import escape
from rumen.text.own_text import RULES_CLOSE, RULES_OPEN

_OPEN = f"<!-- {RULES_OPEN}. `rumen rules --output` rewrites this block. -->"
_CLOSE = f"<!-- {RULES_CLOSE} -->"
_MARKER = re.compile(rf"(?m)^\ufeff?[ \t]*+(<!-- *(?:({RULES_OPEN})|End of Rumen.s rules)[^\n>]*>)")


def block(rules: Sequence[Rule], *, name_projects: bool) -> str:
    """With `name_projects`, each line says where it holds, unless all hold in one place."""
    several = name_projects and len({project for rule in rules for project in rule.projects}) > 1
    lines = []
    for rule in rules:
        names = ", ".join(escape(name) for name in rule.projects if several and known_project(name))
        lines.append(f"- {names and f'In {names}: '}{one_line(rule.line)}")
    return "\n".join([_OPEN, *lines, _CLOSE])


def keep_in(file: Path, new: str, *, start: bool) -> bool:
    """Replace the file's block, or with `start` add one at its end. Return whether it has one now."""
    path = file.expanduser().resolve()  # CLAUDE.md is often a link to AGENTS.md
    try:
        before = path.read_bytes().decode() if path.exists() else ""
        if "\0" in before:  # UTF-16 without a byte order mark
            raise UnicodeError
        after = _with_block(before, new, file) if start or _MARKER.search(before) else None
        if after and after != before:
            _replace(path, after.encode())
    except UnicodeError:
        raise UsageError(f"{file} is not UTF-8, so it was left alone.", "Save it as UTF-8.") from None
    except OSError as error:
        raise UsageError(f"Cannot write {file}: {error.strerror}.", "Check --output.") from None
    return after is not None


def _with_block(text: str, new: str, file: Path) -> str:
    newline = "\r\n" if "\r\n" in text else "\n"
    new = new.replace("\n", newline)
    markers = list(_MARKER.finditer(text))
    if not markers:
        ended = text if text.endswith("\n") or not text else text + newline
        return f"{ended}{newline * bool(text)}{new}{newline}"
    if [bool(marker[2]) for marker in markers] != [True, False]:
        lines = ", ".join(str(text.count("\n", 0, marker.start()) + 1) for marker in markers)
        raise UsageError(
            f"The markers of Rumen's rules in {file} are not one opening and one end (line {lines}).",
            "Nothing was changed. Delete the markers and the rules between them, and try again.",
        )
    return text[: markers[0].start(1)] + new + text[markers[1].end() :]


def _replace(path: Path, content: bytes) -> None:
    """Through a draft, so that a full disk cannot cost the user their file."""
    draft = path.with_name(f".{path.name}.{os.getpid()}.tmp")
    try:
        draft.write_bytes(content)
        if path.exists():
            path.open("ab").close()  # a read-only file is refused
            shutil.copymode(path, draft)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
