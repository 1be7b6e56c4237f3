"""A command as a possible remedy: what sets it apart from the one that failed."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Literal

from rumen.snags.causes import Cause
from rumen.snags.likeness import CONFIG_FILE, MERELY_RUN, operands, plain_words, purposes, task
from rumen.snags.shell import Step, file_name, is_path
from rumen.snags.shortening import MAX_WORD_CHARS, show

_FILE_TOOLS = frozenset({"chmod", "cp", "ln", "mkdir", "mv", "rm", "rmdir", "touch"})
_INLINE_CODE = re.compile(
    r"(?:python[\d.]*|node|ruby|perl|bun|deno|bash|sh|php) (?:-[cep]?|<<\w*|eval)(?: |$)"
)
_ONE_OFF = re.compile(rf"{_INLINE_CODE.pattern}|curl |wget |gh (?!auth)")
_TEXT_FOLLOWS = re.compile(r"-\w*[mce]|--(?:message|title|body|jq)")
_QUOTES = "‹quotes›"  # around a pattern that the shell would otherwise expand


@dataclass(frozen=True, slots=True)
class Attempt:
    """A command that may have got a session past a failure."""

    how: Literal["changed", "ran"]
    command: str
    # What sets it apart from the failing command: `+word` for an addition, `-word` for an omission.
    # Two sessions found the same remedy if they share one of these.
    changes: tuple[str, ...]
    failing: str = ""  # the step that had failed


def culprits(steps: list[Step], cause: Cause) -> list[Step]:
    """The steps of a failed command line that the error may have come from."""
    working = [step for step in steps if not step.is_read_only] or [s for s in steps if s.program != "cd"][:1]
    if cause.signature.startswith("cd:"):  # the step that counts is the one that the `cd` was for
        return working[:1]
    named = set(re.findall(r"[^\s'\"`:,]+", cause.line))
    paths = {word for word in named if is_path(word) or "*" in word}
    blamed = [step for step in steps if cause.kind == "shell" and step.program in named]
    blamed += [step for step in steps if step.program != "cd" and not paths.isdisjoint(plain_words(step))]
    blamed += [step for step in steps if cause.kind == "shell" and _holds(step, cause.line)]
    if re.match(r"[A-Z]\w+Error", cause.line):  # an interpreter's, so inline code is the likeliest
        blamed += [step for step in steps if _INLINE_CODE.match(" ".join(step.words))]
    wanted = {"lint": "check", "test": "test"}.get(cause.kind)
    likely = [step for step in working if wanted in purposes(step)]
    if not cause.line.startswith(("fatal: ", "error: ", "! [")):  # Git's own words
        likely = likely or [step for step in working if purposes(step) - {"repair"}]
    return blamed[:1] or likely or working


def _holds(step: Step, complaint: str) -> bool:
    """Whether the step has the word that the shell stumbled over, as in `read-only variable: status`."""
    said = complaint.partition(": ")[2].split() or [""]
    return any(
        word.lstrip("=") == edge.lstrip("=") or word.startswith(f"{edge}=")
        for word in step.words
        for edge in (said[0], said[-1])
    )


def changed_form(
    failed: Step, retry: Step, moved: Step | None, *, dropped_cd: bool = False
) -> Attempt | None:
    """The retry as a remedy, if it differs from the failed step. `moved` is a `cd` that came before it."""
    old, new = _manner(failed), _manner(retry)
    changes = [f"-{word}" for word in old if word not in new and word != _QUOTES]
    changes += [f"+{word}" for word in new if word not in old]
    before, after = ({word for word in plain_words(step) if is_path(word)} for step in (failed, retry))
    if after and after < before and not (changes or purposes(failed) or failed.is_read_only):
        changes += [f"-{re.split('(?<=/)', path)[0]}" for path in sorted(before - after)[:2]]
    changes += ["+cd"] if moved else ["-cd"] if dropped_cd else []
    if not changes:
        return None
    shown = show([moved, retry] if moved else [retry], keep={change[1:] for change in changes})
    return Attempt("changed", shown, tuple(dict.fromkeys(changes)), show([failed]))


def ran_first(pipeline: Sequence[Step], failed: Step) -> Attempt | None:
    """The last step of a pipeline as a remedy, unless it looked, checked, or was a one-off script."""
    step = pipeline[-1]
    meant, job = purposes(step), task(step)
    if step.is_read_only or step.edits or meant & {"test", "check"} or _ONE_OFF.match(" ".join(step.words)):
        return None
    # Agents stash and commit all the time. That mends only Git's own complaints.
    if "git" in job[:2] and "git" not in task(failed)[:2] and {"submodule", "lfs"}.isdisjoint(job):
        return None
    if step.program in _FILE_TOOLS:
        names = (part for word in operands(step)[-2:] for part in word.rstrip("/*").split("/")[-2:])
        known_by = [f"{step.program} {name}" for name in names if name.strip(".")]
    elif "kill" in step.program:
        known_by = ["kill"]
    else:
        known_by = sorted(meant) or [" ".join([*job, *map(file_name, operands(step))][:2])]
    changes = tuple(f"+{name}" for name in dict.fromkeys(known_by))
    return Attempt("ran", show(pipeline), changes) if changes else None


def tried_in_vain(before: Sequence[Step], failed: Step) -> list[str]:
    """The changes that were in force at a failure: the steps just before it, and its own manner."""
    ran = filter(None, (ran_first([step], failed) for step in before))
    return [*(name for attempt in ran for name in attempt.changes), *(f"+{word}" for word in _manner(failed))]


@lru_cache(maxsize=64)
def _manner(step: Step) -> list[str]:
    """The words that say how it is run: not what it works on, nor numbers and texts."""
    split = (word.split("=", 1) if word[0] == "-" else [word] for word in step.words)
    words = [part for parts in split for part in parts if part]
    manner = ["''"] * ("''" in words)
    for before, word in zip(["", *words], words, strict=False):
        bare = word.strip("'\"")
        if word[0] in "'\"" and " " not in word and re.search(r"^[*=]|/.*[*?]|[\w/]\[\w", bare):
            manner.append(_QUOTES)
        elif file_name(word).lower().removesuffix(".exe") == step.program:
            manner.append("/".join(bare.replace("\\", "/").split("/")[-3:])[-MAX_WORD_CHARS:])
        elif len(word) > MAX_WORD_CHARS or (step.is_read_only and word[0] != "-"):
            continue  # what is searched for differs every time
        elif re.match(r"\w+=", word):
            manner.append(word.partition("=")[0] + "=")
        elif CONFIG_FILE.search(bare) and purposes(step):
            manner.append(file_name(bare))
        elif bare and not (is_path(word) or word in MERELY_RUN or word.isdigit()):
            is_text = re.search(r"\s", word) and (before[:1] != "-" or _TEXT_FOLLOWS.fullmatch(before))
            manner += [] if is_text else [bare]
    return manner
