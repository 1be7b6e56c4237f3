"""What a session did between a failure and the moment that its command passed."""

import re
from dataclasses import dataclass
from typing import Literal

from rumen.problems.causes import Cause
from rumen.problems.shell import Step, file_name, is_path

MAX_SHOWN_CHARS = 160
_MAX_WORD_CHARS = 70
_ALIKE = 0.5
_CHECKS = re.compile(
    r"\b(?:tests?|check|lint|vet|clippy|typecheck|tsc|verify|[a-z]*(?:test|lint)|rspec|mypy)\b"
)
_REPAIRS = re.compile(r"fix|write|fmt|format|install|update|autocorrect|clean")
_RISKY = re.compile(
    # Destroys
    r"\brm\b[^&;|]* -\w*[rRf]|\bp?kill|\bprune\b|\bdown\b.* -v\b|-delete\b|\bdropdb\b"
    r"|\b(?:db|migrate)[: ]reset"
    r"|\bgit\b[^&;|]* (?:reset --hard|checkout --|branch -D|restore|clean|stash (?:drop|clear))"
    r"|(?i:\bdrop (?:table|database)|\btruncate\b|remove-item\b.* -recurse)"
    # Bypasses
    r"|--force|\bgit\b[^&;|]* (?:add|push|checkout) (?:[^&;|]* )?-\w*f\b|--no-verify|--no-gpg-sign|\bsudo\b"
    r"|\|\s*(?:ba|z)?sh\b|--insecure|\bcurl\b[^&;|]* -\w*k\b|\bchmod\b[^&;|]* 777|\bHUSKY=0|\bSKIP\w*="
    r"|--break-system-packages|--legacy-peer-deps|--dangerous|\bcommit\b[^&;|]* -n\b|hooksPath"
    r"|(?i:ssl_?(?:no_)?verify|reject_unauthorized|gpgsign=false|-ExecutionPolicy bypass)"
)


@dataclass(frozen=True, slots=True)
class Attempt:
    """A command that may have got a session past a failure."""

    how: Literal["changed", "ran"]
    command: str
    # What sets it apart from the failing command: `+word` for an addition, `-word` for an omission.
    # Two sessions found the same remedy if they share one of these.
    changes: tuple[str, ...]


def is_risky(command: str) -> bool:
    """Whether the command destroys or bypasses something."""
    return bool(_RISKY.search(command))


def is_portable(attempt: Attempt) -> bool:
    """Whether the remedy could work in a project with other folders and files."""
    if attempt.how == "changed":
        return not {"+cd", "-cd"} & set(attempt.changes)
    return not any(map(is_path, attempt.command.split()))


def culprits(steps: list[Step], cause: Cause) -> list[Step]:
    """The steps of a failed command line that the error may have come from."""
    working = [step for step in steps if not step.only_looks] or [s for s in steps if s.program != "cd"]
    named = set(re.findall(r"[^\s'\"`:,]+", cause.line))
    if cause.line.startswith("cd:"):  # the step that counts is the one that the `cd` was for
        return working[:1]
    blamed = [step for step in steps if cause.kind == "shell" and step.program in named]
    operands = {word for word in named if is_path(word)}
    blamed = blamed or [step for step in steps if any(word.strip("'\"") in operands for word in step.words)]
    return blamed[:1] or working


def is_same(step: Step, failed: Step) -> bool:
    return _plain(step) == _plain(failed)


def resembles(step: Step, failed: Step) -> bool:
    """Whether the step is the failed one in a changed form."""
    mine, theirs = set(_plain(step)), set(_plain(failed))
    if step.only_looks and not failed.only_looks:
        return False
    if step.program == failed.program and (failed.only_looks or len(theirs) <= 2):
        return True
    return len(mine & theirs) > _ALIKE * max(len(mine), len(theirs)) or _bare(step) == _bare(failed)


def changed_form(before: list[Step], failed: Step, after: list[Step], retry: Step) -> Attempt | None:
    """The retry as a remedy, if it differs from the failed step, or runs in another folder."""
    old_folder, new_folder = _cd_before(before, failed), _cd_before(after, retry)
    old, new = _telling(failed), _telling(retry)
    changes = [f"-{word}" for word in old if word not in new] + [
        f"+{word}" for word in new if word not in old
    ]
    if (old_folder and old_folder.words) != (new_folder and new_folder.words):
        changes.append("+cd" if new_folder else "-cd")
    shown = [*filter(None, [new_folder if "+cd" in changes else None]), retry]
    return Attempt("changed", show(shown, keep=changes), tuple(changes)) if changes else None


def ran_first(step: Step, failed: Step) -> Attempt | None:
    """A step that ran before the retry as a remedy, unless it only looked around or checked something."""
    line = " ".join(step.words[:6])
    if step.only_looks or (_CHECKS.search(line) and not _REPAIRS.search(line)) or "--check" in step.words:
        return None
    words = [word for word in _telling(step) if not word.startswith("-") or _REPAIRS.search(word)]
    changes = tuple(f"+{word}" for word in words[:4] if word not in _telling(failed))
    return Attempt("ran", show([step]), changes) if changes else None


def show(steps: list[Step], keep: list[str] | None = None) -> str:
    """The steps on one short line. Long texts and lists of files give way, and the words in `keep` never."""
    kept = {change[1:] for change in keep or ()}
    parts = []
    for step in steps:
        words: list[str] = []
        files = 0
        for word in step.words:
            files += is_path(word)
            long = "\n" in word or len(word) > (MAX_SHOWN_CHARS if step.program == "cd" else _MAX_WORD_CHARS)
            if word not in kept and (long or (files > 2 and is_path(word))):
                word = f"…/{file_name(word)}" if is_path(word) and files <= 2 and " " not in word else "…"
            if word != "…" or words[-1:] != ["…"]:
                words.append(word)
        while len(" ".join(words)) > MAX_SHOWN_CHARS and len(words) > 2 and words[-2] not in kept:
            words[-2:] = ["…"]
        parts.append(" ".join(words))
    return " && ".join(parts)


def _cd_before(steps: list[Step], step: Step) -> Step | None:
    return next((each for each in reversed(steps[: steps.index(step)]) if each.program == "cd"), None)


def _plain(step: Step) -> list[str]:
    return [word.strip("'\"") for word in step.words]


def _bare(step: Step) -> list[str]:
    return [word for word in _plain(step) if not (is_path(word) or word.startswith("-") or " " in word)]


def _telling(step: Step) -> list[str]:
    """Its words without the files that it works on and without long texts. `--flag=value` is two words."""
    words = [step.program if word.endswith(step.program) else word for word in step.words]
    split = (part for word in words for part in (word.split("=", 1) if word.startswith("-") else [word]))
    return [
        word for word in split if word == step.program or not (is_path(word) or len(word) > _MAX_WORD_CHARS)
    ]
