"""Keeping a repository's accepted rules in one of its instruction files, and touching nothing else."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from uuid import UUID

from rumen.atomic import replacing
from rumen.errors import UsageError
from rumen.instruction_files import (
    MAX_FILE_BYTES,
    holds_line,
    loaded_files,
    without_comments,
)
from rumen.model.rules import Rule
from rumen.privacy.scrub import plain
from rumen.rules.block import Block, as_markdown, is_receipt_for
from rumen.rules.hiding import imports_needed, unread_by_codex
from rumen.rules.lines import flaw_of

_BOM = "\ufeff"
_MEANT_FOR = {
    "CLAUDE.md": "claude",
    "CLAUDE.local.md": "claude",
    "AGENTS.md": "codex",
    "AGENTS.override.md": "codex",
    "GEMINI.md": "gemini",
}


@dataclass
class FileChanges:
    file: Path
    added: list[str] = field(default_factory=list)
    removed: list[str] = field(default_factory=list)
    reworded: list[tuple[str, str]] = field(default_factory=list)  # before and after
    imported: list[str] = field(default_factory=list)  # files that the new one would have hidden
    left_alone: list[tuple[str, str]] = field(default_factory=list)  # a line, and why
    warnings: list[str] = field(default_factory=list)
    written: dict[UUID, str] = field(default_factory=dict)  # receipts, for the ledger to keep

    @property
    def changed(self) -> bool:
        return bool(self.added or self.removed or self.reworded)

    def lines(self) -> list[str]:
        report = [f"Wrote {self.file}." if self.changed else f"Nothing to change in {self.file}."]
        report += [f"  Imported {name}, which the new file would have hidden." for name in self.imported]
        report += [f"  Added: {line}" for line in self.added]
        report += [f"  Reworded: {before} → {after}" for before, after in self.reworded]
        report += [f"  Removed: {line}" for line in self.removed]
        report += [f"  {why}: {' '.join(line.split())}" for line, why in self.left_alone]
        return [plain(line) for line in (*report, *self.warnings)]


def write_rules(file: Path, rules: Sequence[Rule]) -> FileChanges:
    """`rules` are all those of the repository that holds the file, in every state."""
    path = file.expanduser().absolute()
    changes = FileChanges(file)
    try:
        text = _read(path)
        block = Block.read(text.removeprefix(_BOM), str(file))
        elsewhere = _loaded_elsewhere(path)
        strays = [] if block.receipts else block.lines()
        # Withdrawals go first, since another rule may now have the same words.
        for rule in sorted(rules, key=_belongs_in_file):
            _update(block, rule, elsewhere, changes)
        # Nothing says who wrote a block without receipts, and it may hold guesses that nobody accepted.
        for line in strays:
            if not any(
                holds_line(line, as_markdown(rule.line)) for rule in rules if rule.state != "proposed"
            ):
                changes.left_alone.append((line, "No rule of yours, so delete it by hand if it is wrong"))
        if changes.changed:
            if not path.exists():
                changes.imported = imports_needed(path, _folder_served(path), block.text())
                block.before = "".join(f"@{name}\n\n" for name in changes.imported)
            bom = _BOM if text.startswith(_BOM) else ""
            _replace(path, bom + block.text())
        changes.warnings += unread_by_codex(path, block.lines())
    except UnicodeError:
        raise UsageError(f"{file} is not UTF-8, so it was left alone.", "Save it as UTF-8.") from None
    except OSError as error:
        raise UsageError(f"Cannot write {file}: {error.strerror}.", "Check --output.") from None
    return changes


def is_outdated_in_file(rule: Rule) -> bool:
    """Whether a file may hold a line of this rule that writing it again would remove or reword."""
    current = rule.written and is_receipt_for(rule.written[-1], as_markdown(rule.line))
    return bool(rule.written) and not (_belongs_in_file(rule) and current)


def _belongs_in_file(rule: Rule) -> bool:
    return rule.accepted and not rule.everywhere and bool(rule.line)


def _update(block: Block, rule: Rule, elsewhere: dict[str, str], changes: FileChanges) -> None:
    """Bring one rule's line up to date."""
    line = as_markdown(rule.line)
    wanted = _belongs_in_file(rule)
    own = _own_line(block, rule)
    if wanted and own == line:
        return
    if wanted and not (obstacle := _obstacle(block, rule, own, elsewhere)):
        changes.written[rule.id] = block.add(line, block.remove(own, rule.written) if own else None)
        if own:
            changes.reworded.append((own, line))
        else:
            changes.added.append(line)
        return
    if own:
        block.remove(own, rule.written)
        changes.removed.append(own)
    if wanted:
        changes.left_alone.append((line, obstacle))
    elif rule.state == "rejected" and holds_line(without_comments(block.text()), line):
        changes.left_alone.append((line, "Rejected, but not Rumen's to remove, so delete it by hand"))


def _own_line(block: Block, rule: Rule) -> str | None:
    """The line that this ledger wrote for the rule, if nobody has edited it."""
    receipts = [receipt for receipt in rule.written if receipt in block.receipts]
    for line in block.lines() if receipts else ():
        if any(is_receipt_for(receipt, line) for receipt in receipts):
            return line
    return None


def _obstacle(block: Block, rule: Rule, own: str | None, elsewhere: dict[str, str]) -> str:
    """Why the rule's line is not to be written. Empty if it is."""
    line = as_markdown(rule.line)
    others = [f"- {other}" for other in block.lines() if other != own]
    here = without_comments("\n".join([block.before, *others, block.after]) if own else block.text())
    if holds_line(here, line):
        return "Already there"
    for name, text in elsewhere.items():
        if holds_line(text, line):
            return f"Already in {name}"
    if own:
        return ""
    if block.receipts_for(line) or not set(rule.written).isdisjoint(block.receipts):
        return "Not added again, since its line was edited or deleted by hand"
    if flaw := flaw_of(rule.line):  # an earlier release accepted any words
        return f"{flaw} Not added until `rumen rules accept {rule.id.hex[:8]} --line TEXT` rewords it"
    return ""


def _loaded_elsewhere(path: Path) -> dict[str, str]:
    """The other files that this one's agent loads, by the names under which the user knows them."""
    folder = _folder_served(path)
    agent = "claude" if folder != path.parent else _MEANT_FOR.get(path.name)
    loaded = loaded_files(agent, str(folder))
    loaded.pop(os.path.realpath(path), None)
    start = folder.resolve()
    return {
        str(Path(name).relative_to(start)) if Path(name).is_relative_to(start) else name: text
        for name, text in loaded.items()
    }


def _folder_served(path: Path) -> Path:
    """The folder in which an agent gets the file's instructions."""
    if path.match(".claude/rules/*"):
        return path.parents[2]
    return path.parents[1] if path.match(".claude/*") else path.parent


def _read(path: Path) -> str:
    if not path.exists():
        return ""
    if not path.is_file() or path.stat().st_size > MAX_FILE_BYTES:
        raise UsageError(f"{path} is not a text file of at most 1 MiB.", "Check --output.")
    text = path.read_bytes().decode()
    if "\0" in text:  # UTF-16 without a byte order mark
        raise UnicodeError
    if "\r" in text and "\n" not in text:
        raise UsageError(f"The lines of {path} end in CR alone.", "Save it with LF or CRLF line ends.")
    return text


def _replace(path: Path, text: str) -> None:
    if _folder_served(path) != path.parent:
        path.parent.mkdir(parents=True, exist_ok=True)
    if path.exists():
        path.open("ab").close()  # a read-only file is refused
    with replacing(path.resolve(), private=False) as draft:  # CLAUDE.md is often a link to AGENTS.md
        draft.write_bytes(text.encode())
