"""What a step of a command line is for, and whether two steps do the same job."""

import re
from functools import lru_cache

from rumen.snags.shell import Step, file_name, is_path

# Words that only start another program or a script.
MERELY_RUN = frozenset({"run", "exec", "x", "npx", "bunx", "uvx", "-m"})
CONFIG_FILE = re.compile(r"\.(?:slnx?|\w+proj|xcworkspace|toml|ya?ml|ini|cfg)$|config[\w.]*$")

_PURPOSE = re.compile(
    r"(?P<test>[a-z]*tests?|jest|rspec|mocha|phpunit)"
    r"|(?P<check>check|verify|vet|clippy|[a-z]*lint|typecheck|tsc|mypy|pyright|rubocop)"
    r"|(?P<repair>fix|write|autocorrect|[a-z]*fmt|format|prettier|black)"
    r"|(?P<build>build|compile|assemble)"
    r"|(?P<generate>generate|codegen)"
)
_INSTALLS = frozenset(
    {"install", "i", "ci", "sync", "restore", "tidy", "add", "get", "update", "upgrade", "remove"}
)
_TELLING_FLAGS = frozenset({"--check", "--fix", "--write", "--autocorrect"})
_PAGERS = frozenset({"cat", "head", "ls", "nl", "sed", "tail", "wc"})


@lru_cache(maxsize=256)  # each later step is compared with every pending failure
def purposes(step: Step) -> frozenset[str]:
    """Of test, check, repair, build, install and generate, whichever tool does it."""
    words = [step.program, *(word for word in plain_words(step)[1:] if not (is_path(word) or " " in word))]
    if "git" in words[:2]:  # `git add` installs nothing, and a branch may have any name
        return frozenset()
    # `pip install pytest` tests nothing, and `npm run ci` installs nothing.
    said = (word for word in task(step)[1:3] if word in _INSTALLS or _PURPOSE.fullmatch(word))
    if next(said, "") in _INSTALLS and words[1:2] != ["run"] and step.program not in ("gh", "kubectl"):
        return frozenset({"install"})
    telling = (word for word in words if word[:1] != "-" or word in _TELLING_FLAGS)
    parts = {part for word in telling for part in re.split("[:-]", word)}
    found = frozenset(match.lastgroup or "" for match in map(_PURPOSE.fullmatch, parts) if match)
    if "repair" not in found:
        return found
    # `fmt --check` and `gofmt -l` repair nothing, and `lint --fix` is there to repair.
    only_lists = step.program.endswith("fmt") and not {"-l", "-d"}.isdisjoint(words) and "-w" not in words
    if parts.isdisjoint({"fix", "write", "autocorrect"}) and (only_lists or parts & {"check", "lint"}):
        return (found | {"check"}) - {"repair"}
    return found - {"check"}


def is_same(step: Step, failed: Step) -> bool:
    return step.words == failed.words


def resembles(step: Step, failed: Step, *, any_tool: bool = False) -> bool:
    """Whether the step does the failed one's job in a changed form. With `any_tool`, its purpose tells."""
    if step.is_read_only != failed.is_read_only or step.edits != failed.edits or step.program == "cd":
        return False
    if "--abort" in step.words:
        return False
    mine, theirs = operands(step), operands(failed)
    if failed.is_read_only:  # another look at the same things
        if step.program == failed.program and not (mine and theirs):
            return True
        return not set(mine).isdisjoint(theirs) and step.program not in _PAGERS - {failed.program}
    if (meant := purposes(step)) != purposes(failed):
        return False
    if task(step)[0] == task(failed)[0]:
        if meant & {"test", "check"} and _files(mine) - _files(theirs):
            return False  # it may pass only because it leaves out what failed
        return bool(meant) or task(step)[1:2] == task(failed)[1:2]

    short, long = sorted((task(step), task(failed)), key=len)
    wrapped = long[-len(short) :] == short or "-".join(long) == "-".join(short)
    through_a_runner = not MERELY_RUN.isdisjoint(step.words) and bool(set(theirs[:1]) & set(mine))
    same_packages = meant == {"install"} and bool(set(mine[1:]) & set(theirs[1:]))
    return bool(
        wrapped or through_a_runner or same_packages or (mine and mine == theirs) or (meant and any_tool)
    )


def task(step: Step) -> list[str]:
    """Its program without a version, and its subcommands, as in `docker compose up`."""
    words = [word for word in plain_words(step) if not re.match(r"\w+=", word)]
    start = next((at for at, word in enumerate(words) if step.program in word.lower()), 0)
    found = [step.program.rstrip("0123456789.")]
    for word in words[start + 1 :]:
        if word in MERELY_RUN or word == "--" or word.isdigit():
            continue
        if not re.fullmatch(r"[A-Za-z][\w:-]*", word):
            break
        found.append(word)
    return found


def plain_words(step: Step) -> list[str]:
    return [word.strip("'\"") for word in step.words]


def operands(step: Step) -> list[str]:
    words = plain_words(step)[1:]
    return [word for word in words if not (re.match(r"-|\d+$|\.?$", word) or word in MERELY_RUN)]


def _files(words: list[str]) -> set[str]:
    return {file_name(word) for word in words if is_path(word) and not CONFIG_FILE.search(word)} - {"..."}
