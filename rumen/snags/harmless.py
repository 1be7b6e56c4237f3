"""Which remedies may be given unasked, and which outside their project.

Both are decided by what is allowed. A remedy that fits nothing here waits for the user, and stays at home.
"""

import re
from collections.abc import Sequence
from difflib import SequenceMatcher

from rumen.snags.changes import FOLDER, QUOTES, Attempt, purpose, rejects_a_word, words_of
from rumen.snags.paths import REPOSITORY
from rumen.snags.public_words import PUBLIC_WORDS, in_public_words
from rumen.snags.shell import Step, is_path, steps_of

# What starts a tool in the project's own environment.
_LAUNCHER = re.compile(
    r"(?:(?:uv|poetry|pipenv|pdm|hatch) run |(?:bundle|pnpm|npm|yarn) exec |npx |bunx |xcrun "
    r"|(?:\./)?(?:\.?venv/bin|node_modules/\.bin|vendor/bin|bin)/)?(?:python[\d.]* -m |\./(?=gradlew|mvnw))?"
)
_NODE = r"(?:npm|pnpm|yarn|bun)"
_FILES = r"(?: (?![-/~])(?!\S*\.\./)[\w./*…-]+)*"
# A project's ordinary steps, whole: one more flag, target or step, and it is none of them.
_ORDINARY_STEP = re.compile(
    "|".join(
        (
            # install
            rf"{_NODE} (?:install|i|ci)(?: --frozen-lockfile| --immutable)?|yarn|bundle",
            r"(?:poetry|pipenv|pdm|bundle|composer|pod|mise|playwright) install",
            r"uv sync(?: --(?:all-extras|all-groups|dev|frozen|locked))*",
            r"(?:uv )?pip3? install (?:-e \.(?:\[[\w,]+\])?|-r requirements[\w-]*\.txt)",
            r"go mod (?:tidy|download)|cargo fetch|dotnet restore|mix deps\.get|(?:dart|flutter) pub get",
            r"swift package resolve|git submodule update --init(?: --recursive)?",
            r"(?:source|\.) \.?venv/bin/activate",
            # build and generate
            rf"(?:{_NODE}|make|just|task|mise|turbo|rake|composer)(?: run)?"
            r" (?:build|compile|generate|codegen|fmt|format|(?:lint|format)[:-]fix)",
            r"(?:cargo|swift|dotnet|gradlew?) build|(?:mvnw?|mix) compile",
            r"go (?:build|generate)(?: \./\.\.\.)?",
            rf"(?:{_NODE} )?(?:prisma|buf|sqlc) generate|composer dump-?autoload",
            # format
            r"(?:cargo|go|deno|terraform) fmt(?: --all| \./\.\.\.)?|(?:dotnet|mix) format",
            rf"(?:(?:gofmt|gofumpt|goimports)(?: -s)? -w|ruff format|ruff check --fix|black|isort){_FILES}",
            rf"(?:{_NODE} )?(?:(?:prettier|biome (?:format|check)) --write|eslint --fix|rubocop -a){_FILES}",
        )
    )
)
# These make a step quieter, or choose among the project's own packages.
_MODEST_OPTION = re.compile(r" (?:--silent|--quiet|-q|--(?:filter|workspace)[ =][\w@/*.-]+)(?= |$)")
# An option that holds a command back. Without it the command does more, even where it was misspelt.
_RESTRAINS = re.compile(r"(?i)^-n$|dry|check|only|lease|interactive|confirm|safe|lock|verify|^--no-|what-?if")
_MISSPELT = 0.85


def is_harmless(attempt: Attempt, error: str) -> bool:
    """Whether it is harmless by its kind. The attempt's paths are relative to the repository."""
    if any(change.endswith(":") for change in attempt.changes):  # an option of the tool, such as its sandbox
        return False
    steps = steps_of(attempt.command)
    if steps and steps[0].program == "cd" and _is_in_the_repository(steps[0]):
        del steps[0]
    if len(steps) != 1 or re.search(r"\$\(|`", attempt.command):
        return False
    if attempt.how == "ran":
        return _is_ordinary(steps[0])
    failed = steps_of(attempt.failing)
    # Where the two read alike, what differs was cut off.
    is_shown = attempt.command != attempt.failing or attempt.changes in ((FOLDER,), ("-cd",))
    if is_shown and len(failed) == 1 and set(attempt.changes) <= {FOLDER, QUOTES}:
        # The paths may differ with the folder, as long as they stay in the repository.
        old, new = ([word for word in step.bare if not _is_relative(word)] for step in (failed[0], steps[0]))
        is_a_look = steps[0].is_read_only and steps[0].program == failed[0].program
        return is_a_look or set(new) - {"--", "…"} <= set(old)
    return is_shown and len(failed) == 1 and _is_harmless_change(failed[0], steps[0], error)


def is_portable(attempt: Attempt) -> bool:
    """Whether what it does can be told in public words alone."""
    if attempt.changes == (QUOTES,):
        return True
    told = in_public_words(attempt.command)
    if attempt.how == "ran":
        return told == attempt.command
    steps, failing = steps_of(attempt.command), attempt.failing.split()
    if len(steps) != 1 or FOLDER in attempt.changes or told == in_public_words(attempt.failing):
        return False
    program, *arguments = steps[0].words
    # A check is the same check on any files.
    words = [program, *(word for word in arguments if not (is_path(word) and purpose(steps[0])))]
    return all(word in told.split() or word in failing for word in words)


def _is_in_the_repository(cd: Step) -> bool:
    folder = " ".join(cd.bare[1:])
    return folder in (REPOSITORY, "..") or bool(re.fullmatch(r"(?!.*\.\.)[\w.@][\w.@/ -]*", folder))


def _is_relative(word: str) -> bool:
    return is_path(word) and not re.match(r"[/~…$]|\w+:|\.$|\*$", word) and "../" not in word


def _is_ordinary(step: Step) -> bool:
    return bool(_ORDINARY_STEP.fullmatch(_MODEST_OPTION.sub("", " ".join(_launched(step)))))


def _launched(step: Step) -> list[str]:
    """Its words, without quotes and without what only starts it."""
    words = list(step.bare)
    launcher = _LAUNCHER.match(" ".join(words))
    assert launcher
    del words[: launcher[0].count(" ")]
    return [words[0].removeprefix(launcher[0].rpartition(" ")[2]), *words[1:]] if words else []


def _is_harmless_change(failed: Step, passed: Step, error: str) -> bool:
    old, new = _launched(failed), _launched(passed)
    if passed.is_read_only or purpose(passed) in ("test", "check"):  # on whichever files, it changes none
        old, new = ([*words[:1], *(word for word in words[1:] if not is_path(word))] for words in (old, new))
    named = words_of(error)
    for kind, start, end, new_start, new_end in SequenceMatcher(None, old, new).get_opcodes():
        dropped, added = old[start:end], new[new_start:new_end]
        if kind == "equal" or (added == [""] and not dropped):  # `sed -i ''`
            continue
        if not (dropped and rejects_a_word(error) and _is_named(dropped, named)):
            return False
        if not (_may_replace(dropped, added, passed) if added else _may_go(dropped[0], passed, start)):
            return False
    return True


def _is_named(dropped: Sequence[str], named: set[str]) -> bool:
    """The error names the first word, and the second is at most its value."""
    word = dropped[0].partition("=")[0]
    names = {*word.split(","), word.lstrip("-"), *(word[1:] if re.fullmatch(r"-\w+", word) else ())}
    return not named.isdisjoint(names) and len(dropped) <= 2 and not "".join(dropped[1:]).startswith("-")


def _may_go(word: str, passed: Step, place: int) -> bool:
    """A command without an operand may work on everything."""
    is_option_or_wrapper = word.startswith("-") or place == 0
    return passed.is_read_only or (is_option_or_wrapper and not _RESTRAINS.search(word))


def _may_replace(dropped: Sequence[str], added: Sequence[str], passed: Step) -> bool:
    """By the same word in another spelling, or in a command that does no more than look or check."""
    if _is_respelt(" ".join(dropped), " ".join(added)) or _is_ordinary(passed):
        return True
    if passed.is_read_only:
        return len(added) <= len(dropped) + 1 and all(map(_is_a_plain_word, added))
    is_one_word = len(added) == 1 and _is_a_plain_word(added[0]) and not added[0].startswith("-")
    return purpose(passed) in ("test", "check") and (is_one_word or PUBLIC_WORDS.issuperset(added))


def _is_a_plain_word(word: str) -> bool:
    """No variable, path or address."""
    return bool(re.fullmatch(r"-{0,2}\w[\w:,-]*", word)) and word != "sudo"


def _is_respelt(old: str, new: str) -> bool:
    """As `python3`, `docker compose` and `gsed` are, or a word with a slip of the pen mended."""
    if new in PUBLIC_WORDS and new.rstrip("3") in (old, f"g{old}"):
        return True
    if re.search(r"\d", old + new):  # another number is another host, version or record
        return False
    old, new = (re.sub(r"[\W_]", "", word) for word in (old, new))
    is_close = sorted(old) == sorted(new) or SequenceMatcher(None, old, new).ratio() >= _MISSPELT
    return is_close and len(old) > 3 and abs(len(old) - len(new)) <= 1
