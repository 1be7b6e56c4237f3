"""The file is the user's word: a rule ends in a repository once its line there is corrected or deleted."""

import os
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

from rumen.checkouts import checkout_of, read_git_file, slashed
from rumen.identity import project_at
from rumen.ledger.database import Ledger
from rumen.ledger.places import admitted_repositories, known_places
from rumen.ledger.stored_rules import change_rule, reject, written_rules
from rumen.model.rules import Rule
from rumen.projects import ProjectRules
from rumen.rules.block import as_markdown, current_receipts
from rumen.rules.written_lines import WrittenFiles
from rumen.settings import Settings


def follow_hand_edits(ledger: Ledger, settings: Settings) -> list[str]:
    """Look at each checkout that is known, and at the present one. Return what the user should hear."""
    if not (
        rules := {
            rule.id: rule for rule in written_rules(ledger) if current_receipts(rule) and not rule.everywhere
        }
    ):
        return []
    policy = ProjectRules.of(settings)
    places = known_places(ledger, policy)
    folders = [folder for one in admitted_repositories(ledger, policy) for folder in one.folders]
    notes = []
    with suppress(FileNotFoundError):  # a run may outlast the worktree in which it began
        folders.append(slashed(str(Path.cwd())))
    for folder in (folder for folder in folders if os.path.isdir(folder)):  # noqa: PTH112 - it never raises
        names = policy.names(project_at(folder, checkout_of(folder), places.get))
        files = WrittenFiles(folder, _came_with_a_branch)
        for rule in [rule for rule in rules.values() if rule.accepted and set(names) & set(rule.projects)]:
            if edit := files.edit_of(as_markdown(rule.line), current_receipts(rule), list(rule.written_to)):
                rules[rule.id] = _withdraw(ledger, rule, names, *edit)
                notes.append(_note(rules[rule.id], names[0], edit[0]))
    return notes


def _came_with_a_branch(top: str, name: str) -> bool:
    """Whether the user has only checked out a side branch, which may be anyone's."""
    git_folder = Path(top, read_git_file(f"{top}/.git").removeprefix("gitdir:").strip() or ".git")
    if read_git_file(f"{git_folder}/HEAD").split()[-1:] in (["refs/heads/main"], ["refs/heads/master"]):
        return False
    try:
        entries = (log := git_folder / "logs/HEAD").read_text("utf-8", "replace").splitlines()
        is_untouched = Path(top, name).stat().st_mtime_ns <= log.stat().st_mtime_ns
    except OSError:
        return False
    # Each is "OLD NEW who when\twhy". That of a new worktree has no why.
    moves = [entry.partition("\t")[2] for entry in entries if len(set(entry.split()[:2])) == 2]
    return is_untouched and bool(moves) and moves[-1].partition(":")[0] in ("checkout", "")


def _withdraw(ledger: Ledger, rule: Rule, names: list[str], file: str, receipts: list[str]) -> Rule:
    """Without those receipts, the edit does not count a second time if the user accepts the rule again."""
    others = tuple(name for name in rule.projects if name not in names)
    if not others:
        reject(ledger, rule, answer="edited in its file")
    written = tuple(receipt for receipt in rule.written if receipt not in receipts)
    written_to = tuple(name for name in rule.written_to if others or name != file)
    change = partial(replace, projects=others or rule.projects, written=written, written_to=written_to)
    return change_rule(ledger, rule.id, change)


def _note(rule: Rule, project: str, file: str) -> str:
    id_ = rule.id.hex[:8]
    note = f"Rule {id_} has ended in {project}, since its line in {file} was edited or deleted."
    return note if rule.accepted else f"{note} `rumen rules edit {id_}` keeps it in new words."
