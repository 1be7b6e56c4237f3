"""The block of rules inside an instruction file, which teammates share and anyone may edit.

Each line that Rumen writes gets a receipt: a hash of the line, and a random part. The block lists the
receipts in a comment, and the ledger that wrote the line keeps a copy. So a line is a ledger's own only while
both have the receipt and the hash still fits. A receipt without its line shows that someone edited, moved or
deleted that line.
"""

import re
import secrets
from collections.abc import Collection
from dataclasses import dataclass

from rumen.errors import UsageError
from rumen.instruction_files import CODE_SPAN, FENCED_CODE
from rumen.model.keys import text_hash
from rumen.model.rules import Rule
from rumen.privacy.own_text import RULES_CLOSE, RULES_OPEN, defused
from rumen.text.markup import line_ending

_OPEN = f"<!-- {RULES_OPEN}. Edit freely: `rumen rules --output` keeps your edits. -->"
_CLOSE = f"<!-- {RULES_CLOSE} -->"
_MARKER = re.compile(
    rf"{FENCED_CODE}|(?m:^[ \t]*+(?P<marker><!-- *+(?:(?P<open>{RULES_OPEN})|End of Rumen.s rules)[^\n>]*+>))"
)
_RECEIPTS = re.compile(r"\s*<!-- Receipts: ([0-9a-f ]*)-->\s*")
_BULLET = re.compile(r"[-*+] +(?=\S)")
_CONFLICT = re.compile(r"(?m)^(?:<{7}|>{7}) ")
_HASH_DIGITS = 6
_MARKUP = re.compile(
    rf"(?P<kept>{CODE_SPAN}|\\[^\w\s])|[`<]|(?<![^\W_])@|\](?=[(:])"
    r"|^[#>~]|^[-+*](?=[ -])|(?P<number>^\d+)(?=[.)] )"
)


def as_markdown(line: str) -> str:
    """The line with its code spans, but with no comment, import, tag, link, heading or fence."""

    def as_text(found: re.Match[str]) -> str:
        return found["kept"] or (f"{found[0]}\\" if found["number"] else f"\\{found[0]}")

    return _MARKUP.sub(as_text, " ".join(defused(line).split()))


def current_receipts(rule: Rule) -> list[str]:
    """Those for the words that the rule has now."""
    return [receipt for receipt in rule.written if is_receipt_for(receipt, as_markdown(rule.line))]


def is_receipt_for(receipt: str, line: str) -> bool:
    return receipt.startswith(_hash(line))


def _hash(line: str) -> str:
    return text_hash(line)[:_HASH_DIGITS]


@dataclass
class Block:
    """A file's text, cut at the block's markers."""

    before: str
    rows: list[str]  # between the markers, as they stand, with their line ends
    receipts: list[str]
    after: str
    newline: str

    @classmethod
    def read(cls, text: str, name: str) -> "Block":
        """With no block in the text, an empty one at its end."""
        newline = line_ending(text)
        markers = [found for found in _MARKER.finditer(text) if found["marker"]]
        if not markers:
            ended = text if text.endswith("\n") or not text else text + newline
            if not any(found["marker"] for found in _MARKER.finditer(ended + _OPEN)):
                raise UsageError(f"{name} ends inside a code block.", "Close that block, and try again.")
            gap = "" if not text or ended.endswith(newline * 2) else newline
            return cls(ended + gap, [], [], newline, newline)
        if [bool(marker["open"]) for marker in markers] != [True, False]:
            lines = ", ".join(str(text.count("\n", 0, marker.start()) + 1) for marker in markers[:10])
            raise UsageError(
                f"The markers of Rumen's rules in {name} are not one opening and one end (line {lines}).",
                "Nothing was changed. Leave one pair of markers around the rules, and try again.",
            )
        opening, closing = markers
        inside = re.sub(r"\A[ \t]*\r?\n", "", text[opening.end() : closing.start()])
        if _CONFLICT.search(inside):
            raise UsageError(
                f"The rules in {name} hold a merge conflict.", "Keep the lines of both sides, and try again."
            )
        block = cls(text[: opening.start("marker")], [], [], text[closing.end() :], newline)
        for row in re.findall(r".*\n", inside):
            if listed := _RECEIPTS.fullmatch(row):  # a merge may leave several such comments
                block.receipts += listed[1].split()
            else:
                block.rows.append(row)
        return block

    def text(self) -> str:
        receipts = "".join(f"{receipt} " for receipt in dict.fromkeys(self.receipts))
        comment = f"<!-- Receipts: {receipts}-->{self.newline}"
        return "".join([self.before, _OPEN, self.newline, *self.rows, comment, _CLOSE, self.after])

    def lines(self) -> list[str]:
        return [line for _, line in self._items()]

    def receipts_for(self, line: str) -> list[str]:
        hashed = _hash(line)
        return [receipt for receipt in self.receipts if receipt.startswith(hashed)]

    def add(self, line: str, position: int | None = None) -> str:
        """Return its receipt."""
        if position is None:
            position = max((number + 1 for number, row in enumerate(self.rows) if row.strip()), default=0)
        self.rows.insert(position, f"- {line}{self.newline}")
        self.receipts.append(_hash(line) + secrets.token_hex(2))
        return self.receipts[-1]

    def remove(self, line: str, own_receipts: Collection[str]) -> int:
        """Return where it stood. After a merge, a teammate's copy and its receipt may stand beside it."""
        position = next(number for number, item in self._items() if item == line)
        del self.rows[position]
        self.receipts = [receipt for receipt in self.receipts if receipt not in own_receipts]
        return position

    def _items(self) -> list[tuple[int, str]]:
        """Each bullet's row and text. What is indented below a bullet is part of it, and so an edit of it."""
        items: list[tuple[int, str]] = []
        for number, row in enumerate(self.rows):
            if bullet := _BULLET.match(row):
                items.append((number, row[bullet.end() :].strip()))
            elif items and row[0] in " \t" and row.strip():
                items[-1] = (items[-1][0], f"{items[-1][1]}\n{row.strip()}")
        return items
