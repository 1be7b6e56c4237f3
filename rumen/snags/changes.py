"""Whether a later step does a failed one's job, and what it changed."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher
from functools import lru_cache
from itertools import product
from typing import Literal

from rumen.snags.causes import SHELL
from rumen.snags.shell import MAX_WORD_CHARS, Step, file_name, is_path, show

# The changes that are no word of the command.
QUOTES = "+‹quotes›"
FOLDER = "+cd"  # also a `cd` that was dropped, or a path from another folder
UPKEEP = ("+install", "+build", "+generate", "+repair")  # steps that are known by their purpose

_PURPOSE = re.compile(
    r"(?P<test>[a-z]*tests?|jest|rspec|mocha|phpunit)"
    r"|(?P<check>check|verify|vet|clippy|[a-z]*lint|typecheck|tsc|mypy|rubocop)"
    r"|(?P<repair>fix|write|[a-z]*fmt|format|prettier|black)|(?P<build>build|compile)"
    r"|(?P<generate>generate|codegen)|(?P<install>install|i|ci|sync|restore|tidy|add)"
)
_NO_SUCH_WORD = re.compile(
    r"(?i)unknown|recogni[sz]ed|invalid|illegal|unexpected|supported|not f(?:ou|i)nd|no such|no module"
    rf"|missing script|no rule|defined|not a \S+ command|^{SHELL}"
)
_DOES_LESS = re.compile(
    r"(?i:.*dry.?run|--?what-?if)|--(?:dry|help|version|abort|list|collect|pretend|contains|merged)"
    r"|--?(?:h|no-?op|simulate|preview(?:-only)?)$"
)
_ONLY_WATCHES = re.compile(
    r"time|g?timeout|\d+[sm]?|-v+|-q|verbose"
    r"|--?(?:verbose|debug|quiet|silent|(?:stack|back)?trace|log-?level|(?:no-)?colou?r)(?:=\w+)?"
)
_WRITING_METHODS = frozenset(("POST", "PUT", "PATCH", "DELETE"))
_PREPARES = re.compile(r"test.*[:-](?:prepare|setup|migrate|seed|reset|up)$")  # as `db:test:prepare` does
TEXT_FOLLOWS = re.compile(r"-\w*[mce]|--(?:message|title|body|jq)")
_ALIKE = 0.7


@dataclass(frozen=True, slots=True)
class Attempt:
    """A call that may have got a session past a failure."""

    how: Literal["changed", "ran"]
    command: str
    # What sets it apart from the failing call: `+word` for an addition, `-word` for an omission.
    # Sessions vote on these.
    changes: tuple[str, ...]
    failing: str = ""  # the step that had failed


@lru_cache(maxsize=256)  # each later step is compared with every pending failure
def purpose(step: Step) -> str:
    """Test, check, repair, build, generate or install, whichever tool does it. Else empty."""
    if "git" in step.job[:2]:  # `git add` installs nothing, and a branch may have any name
        return ""
    telling = [step.program, *(word for word in step.core[:5] if not (is_path(word) or " " in word))]
    if any(map(_PREPARES.search, telling)):
        return ""
    telling += (word for word in step.bare if word in ("--check", "--fix", "--write"))
    parts = [part for word in telling for part in re.split("[:-]", word)]
    found = [match.lastgroup or "" for match in map(_PURPOSE.fullmatch, parts) if match]
    if "install" in found[:1]:  # `pip install pytest` tests nothing, and `npm run ci` installs nothing
        return "" if step.bare[1:2] == ["run"] and "install" not in step.bare else "install"
    if "fix" in parts or "write" in parts:
        return "repair"
    only_lists = (
        step.program.endswith("fmt") and "-w" not in step.bare and {"-l", "-d"}.intersection(step.bare)
    )
    return "check" if only_lists or found[:2] == ["repair", "check"] else next(iter(found), "")


@lru_cache(maxsize=64)
def rejects_a_word(error: str) -> bool:
    """Whether the error says that the command, or a word of it, is not known."""
    return bool(_NO_SUCH_WORD.search(error))


@lru_cache(maxsize=64)
def words_of(error: str) -> frozenset[str]:
    return frozenset(re.findall(r"[\w.:@/-]*\w", error))


def does_the_job(step: Step, failed: Step, error: str, output: str) -> bool:
    """Whether the step is the failed one in another form. `error` is the cause's line of the `output`."""
    if _is_a_namesake(step, failed):
        return True
    if step.program == "cd" or _does_less(step, failed):
        return False
    if (step.is_read_only, step.edits) != (failed.is_read_only, failed.edits):
        return False
    if _replaces_a_quoted_word(step, failed, error, output):
        return True
    if purpose(step) != purpose(failed) or not (step.core and failed.core):
        return False
    if step.program == failed.program and _quotes(failed, step):
        return True
    old, new = (_core(failed), _core(step)) if failed.program == step.program else (failed.core, step.core)
    suggests = re.search(r"(?i)you mean|renamed|deprecated|most similar", output)
    rejected = words_of(error) if suggests or rejects_a_word(error) else frozenset()
    shared = next((word for word in old if word in new), None)
    if shared is None:
        return bool(purpose(step) and rejected.intersection(old))
    # What comes before the first shared word starts the program, or is the program.
    starts, lost = old[: old.index(shared)], [word for word in old[old.index(shared) :] if word not in new]
    new_starts, gained = (
        new[: new.index(shared)],
        [word for word in new[new.index(shared) :] if word not in old],
    )
    if starts and new_starts and not purpose(step):
        is_to_blame = starts[0] in words_of(error) or _alike(starts[-1], new_starts)
        is_absent = "not found" in error or (re.match(SHELL, error) and not is_path(starts[0]))
        if is_absent and starts[0] in rejected:  # another program needs other arguments
            return True
        return not (lost or gained) and bool(is_to_blame or (rejected and not step.prints_files))
    if lost and not gained:
        return _may_drop(lost, failed, step, rejected)
    if _between_paths(failed, step, error):
        return True
    # A look at other things, or a check of other files, passes without mending anything.
    if step.is_read_only and lost and len(old) - len(lost) < 2 + (not step.prints_files):
        return _alike(lost[-1], gained) and not is_path(lost[-1])
    if purpose(step) in ("test", "check") and any(_is_a_file(word) for word in gained) and not rejected:
        return False
    return all(word not in failed.job or _alike(word, gained) or word in rejected for word in lost)


def only_watches(retry: Step, failed: Step) -> bool:
    """Whether it is the same command, at most timed or made to say more or less."""
    rest = [word for word in retry.words if word in failed.words or not _ONLY_WATCHES.fullmatch(word)]
    return rest == failed.words


def _does_less(step: Step, failed: Step) -> bool:
    """It only rehearses, lists or fetches."""
    added = [word for word in step.bare if word not in failed.bare]
    has_dry_n = step.program in ("cargo", "git", "make", "rsync")
    if any(_DOES_LESS.match(word) or (has_dry_n and re.fullmatch("-[a-z]*n[a-z]*", word)) for word in added):
        return True
    return _WRITING_METHODS.isdisjoint(step.bare) and not _WRITING_METHODS.isdisjoint(failed.bare)


def _is_a_namesake(step: Step, failed: Step) -> bool:
    """Another make of the program, with the same arguments: `gojq` for `jq`, or `bash` for `sh`."""
    is_named_so = step.program.startswith(failed.program) or step.program.endswith(failed.program)
    is_another = step.program != failed.program and not step.prints_files
    return is_named_so and is_another and step.words[1:] == failed.words[1:] != []


def _replaces_a_quoted_word(step: Step, failed: Step, error: str, output: str) -> bool:
    """In any language: the error quotes the one word that was replaced. A subcommand must be offered too."""
    lost = [word for word in failed.bare if word not in step.bare]
    gained = {word for word in step.bare if word not in failed.bare}
    if len(lost) != 1 or is_path(lost[0]) or step.program != failed.program or not gained:
        return False
    is_quoted = re.search(rf"""(?:['"`‘“„«「]|: ){re.escape(lost[0])}(?![\w:-]| \w)""", error)
    if not is_quoted or purpose(failed) not in ("", purpose(step)):
        return False
    is_offered = gained <= words_of(output)
    is_an_operand = lost[0] in failed.core[2:] and len(step.bare) == len(failed.bare)
    return is_offered or (is_an_operand and not failed.prints_files and gained <= set(step.operands))


def _core(step: Step) -> list[str]:
    """A program is the same by any path."""
    return [step.program if file_name(word) == step.program else word for word in step.core]


def _is_a_file(word: str) -> bool:
    """A project's or a configuration's file says how to work, and not on what."""
    return is_path(word) and not re.search(
        r"\.(?:slnx?|\w+proj|xcworkspace|toml|ya?ml|ini)$|config[\w.]*$", word
    )


def _quotes(failed: Step, retry: Step) -> bool:
    """Whether the retry protects a word that the shell had been free to expand."""
    if failed.words != retry.words and " ".join(failed.bare) == " ".join(retry.bare):
        return True
    naked = (word for word in failed.words if re.search(r"[][*?!({$]|^=", word) and word in failed.bare)
    protected = [bare for bare, word in zip(retry.bare, retry.words, strict=True) if bare != word]
    return any(bare.startswith(word) and word not in retry.words for word in naked for bare in protected)


def _may_drop(lost: Sequence[str], failed: Step, step: Step, rejected: frozenset[str]) -> bool:
    """Without its last operand, a command does another job. An unknown option may take its value along."""
    dropped = [word for word in failed.bare if word.startswith("-") and word not in step.bare]
    if any(option in rejected or option.lstrip("-") in rejected for option in dropped):
        return True
    return not any(word in failed.job for word in lost) and bool(
        purpose(step) or any(map(is_path, step.operands))
    )


def _alike(word: str, others: Sequence[str]) -> bool:
    name = file_name(word)
    is_extended = any(other.startswith(f"{name}:") for other in others)  # as `test:unit` is
    return is_extended or any(
        SequenceMatcher(None, name, file_name(other)).ratio() >= _ALIKE for other in others
    )


def changes_between(failed: Step, retry: Step, error: str) -> list[str]:
    """What differs in how the two are run. Which files they work on, or a message's text, is no change."""
    if only_watches(retry, failed):
        return []
    old, new = manner(failed), manner(retry)
    changes = [f"-{word}" for word in old if word not in new] + [
        f"+{word}" for word in new if word not in old
    ]
    if _quotes(failed, retry):
        return [QUOTES]
    changes += _between_paths(failed, retry, error)
    lost = [word for word in failed.operands if is_path(word) and word not in retry.bare]
    if set(retry.bare) < set(failed.bare) and not (changes or purpose(failed) or failed.is_read_only):
        changes += [f"-{re.split('(?<=/)', path)[0]}" for path in lost[:2]]
    return changes


def _between_paths(failed: Step, retry: Step, error: str) -> list[str]:
    """One file from another folder, or one part of a path or an address put right."""
    lost, gained = (
        [
            re.split(r"[/\\]+", word.removeprefix("./"))
            for word in step.operands
            if word not in other.bare and is_path(word)
        ]
        for step, other in ((failed, retry), (retry, failed))
    )
    for old, new in product(lost[:1], gained):
        short, long = sorted((old, new), key=len)
        if short != long and long[-len(short) :] == short and short[-1].strip("."):
            return [FOLDER]
        differing = [(was, now) for was, now in zip(old, new, strict=False) if was != now]
        if len(old) == len(new) > 1 and len(differing) == 1:
            [(was, now)] = differing
            # A check or a look may just have moved on to the next file.
            is_the_same_thing = old[-1] == new[-1] and not (purpose(failed) or failed.prints_files)
            if is_the_same_thing or was in re.split(r"[^\w.-]", error):
                return [f"-{was}", f"+{now}"]
    return []


@lru_cache(maxsize=64)
def manner(step: Step) -> list[str]:
    """The words that say how it is run: not what it works on, nor numbers and texts."""
    words = [part for word in step.bare for part in (word.split("=", 1) if word[:1] == "-" else [word])]
    found = []
    for before, word in zip(["", *words], words, strict=False):
        is_value = before[:1] == "-" and not TEXT_FOLLOWS.fullmatch(before)
        if "<<" in word:  # a here-document needs a temporary file, and shows its text to a guard
            found.append("<<")
        elif file_name(word).lower().removesuffix(".exe") == step.program:
            found.append("/".join(word.replace("\\", "/").split("/")[-3:])[-MAX_WORD_CHARS:])
        elif re.match(r"\w+=", word) and not is_value:
            found.append(word.partition("=")[0] + "=")
        elif (
            len(word) > MAX_WORD_CHARS
            or word.isdigit()
            or word == "--"
            or (step.prints_files and word[:1] not in "-")
        ):
            continue  # what is searched for differs every time
        elif is_path(word):
            found += [file_name(word)] if purpose(step) and not _is_a_file(word) else []
        elif is_value or not re.search(r"\s", word):
            found.append(word or "''")
    return found


@lru_cache(maxsize=256)
def names_as_a_step(step: Step) -> list[str]:
    """What it is known by if it ran first. Nothing if it only looked, checked, or was a one-off script."""
    if step.program in ("export", "unset"):
        return [f"+{step.program} {word.partition('=')[0]}" for word in step.bare[1:3]]
    if step.is_read_only or step.edits:
        return []
    is_one_off = step.program in ("curl", "wget") or any(
        re.match(r"-[ce]?$|<<", word) for word in step.bare[1:2]
    )
    if is_one_off or purpose(step) in ("test", "check"):
        return []
    if "kill" in step.program:
        return ["+kill"]
    if step.program in ("chmod", "cp", "ln", "mkdir", "mv", "rm", "touch"):
        names = (part for word in step.operands[-2:] for part in word.rstrip("/*").split("/")[-2:])
        return [f"+{step.program} {name}" for name in names if name.strip(".")]
    words = [word for word in step.job if word != "origin" and not re.search(r"\d\d", word)][:3]
    words += map(file_name, step.operands[:1] if len(words) == 1 else ())
    return [f"+{purpose(step) or ' '.join(words)}"]


def as_a_step(pipeline: Sequence[Step]) -> Attempt | None:
    names = names_as_a_step(pipeline[-1])
    return Attempt("ran", show(pipeline), tuple(dict.fromkeys(names))) if names else None
