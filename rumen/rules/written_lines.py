"""Whether the user has corrected or deleted a line that Rumen wrote. The hook imports this.

The line's receipt tells an edit from a branch that never had the line. An edit can only take a rule away:
anyone may have changed a repository's file, so its words never become a rule.
"""

import re

from rumen.checkouts import read_git_file, tops_of
from rumen.instruction_files import MAX_FILE_BYTES, holds_line, without_comments

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

# Rules that 0.2.0 wrote do not name their file.
_USUAL_FILES = (
    "CLAUDE.md",
    "CLAUDE.local.md",
    ".claude/CLAUDE.md",
    "AGENTS.md",
    "AGENTS.override.md",
    "GEMINI.md",
)
_OPENING, _CLOSING, _RECEIPTS = "<!-- Rumen rules", "<!-- End of Rumen", "<!-- Receipts:"


class WrittenFiles:
    """Those of the checkout that holds a folder, and of its main checkout."""

    def __init__(self, folder: str, is_ignored: "Callable[[str, str], bool]" = lambda *_: False) -> None:
        """`is_ignored` gets the top of a checkout, and the name of a file there that has lost a line."""
        self._tops = tops_of(folder)
        self._is_ignored = is_ignored
        self._texts: dict[str, str] = {}

    def edit_of(self, line: str, receipts: list[str], written_to: list[str]) -> tuple[str, list[str]] | None:
        """The file that has lost the line, and the receipts that it still has for it."""
        names = dict.fromkeys([*written_to, *_USUAL_FILES])
        for top in self._tops:
            texts = {name: self._read(f"{top}/{name}") for name in names}
            for name, text in texts.items():
                block = _cut(text)[1]
                left = [receipt for receipt in receipts if receipt in text]
                # Rumen writes that comment into every block, so one without it was rewritten by hand.
                is_rewritten = name in written_to and "Edit freely" in block and _RECEIPTS not in block
                if (left or is_rewritten) and not (_has_bullet(block, line) or self._is_ignored(top, name)):
                    outside = (without_comments(_cut(other)[0]) for other in texts.values())
                    if not any(holds_line(other, line) for other in outside):  # or it was only moved
                        return name, left
        return None

    def _read(self, path: str) -> str:
        if path not in self._texts:
            self._texts[path] = read_git_file(path, MAX_FILE_BYTES)
        return self._texts[path]


def _cut(text: str) -> tuple[str, str]:
    """The text around the block, and the block."""
    before, opening, rest = text.rpartition(_OPENING)
    block, closing, after = rest.partition(_CLOSING)
    return (before + closing + after, opening + block) if opening else (text, "")


def _has_bullet(block: str, line: str) -> bool:
    """A formatter may wrap the line, or change its emphasis. Any further word is a correction."""
    is_as_written = f"\n- {line}\n- " in block or f"\n- {line}\n{_RECEIPTS}" in block
    if is_as_written and block.count("<!--") == 2:  # the usual case, which spares the hook the patterns
        return True
    bullets = re.split(r"\n(?:[-*+]|\d+[.)]) +|\n\s*\n(?=\S)|\n(?=[<=>]{7})", without_comments(block))
    texts = (" ".join(bullet.split()) for bullet in bullets)
    return any(holds_line(text, line) and holds_line(line, text) for text in texts)
