"""Which remedies may be given unasked, and which outside their project.

Both are decided by what is allowed. A remedy that fits nothing here waits for the user, and stays at home.
"""

import re
from collections.abc import Sequence
from difflib import SequenceMatcher

from rumen.model.snags import Remedy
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
_BUILDERS = (
    rf"(?:{_NODE}|bazel|cabal|cargo|composer|deno|dotnet|dune|go|gradlew?|just|make|mise|mix|mvnw?|nx|rake"
    r"|rebar3|sbt|stack|swift|task|turbo|zig)"
)
# Options that change only how quickly, how loudly or how much of the project a step does.
_MODEST_OPTION = re.compile(
    r" (?:-q|-r(?! req)|-j\d*|-DskipTests|--(?:filter|workspace|group|extra|with)[ =][\w@][\w@/*.-]*"
    r"|--(?:quiet|silent|recursive|workspace|all|release|locked|frozen|immutable|dev|frozen-lockfile"
    r"|prefer-offline|ignore-scripts|no-(?:audit|fund|interaction)|all-(?:extras|groups)))(?!\S)"
)
# A project's ordinary steps, whole: any other flag, target or step, and it is none of them.
_ORDINARY_STEP = re.compile(
    "|".join(
        (
            # install
            rf"{_NODE} (?:install|i|ci)|yarn|bundle|(?:uv|pdm|poetry|pipenv|rye) sync",
            r"(?:poetry|pipenv|pdm|pixi|bundle|composer|deno|pod|mise|asdf|playwright|mvnw?) install",
            r"(?:uv )?pip3? install (?:-e \.(?:\[[\w,]+\])?|-r requirements[\w-]*\.txt)",
            r"go mod (?:tidy|download|vendor)|cargo fetch|dotnet (?:tool )?restore|(?:dart|flutter) pub get",
            r"mix deps\.(?:get|compile)|(?:terraform|tofu) init|helm dep(?:endency)? (?:build|update)",
            r"swift package resolve|git submodule update --init|git lfs pull",
            r"(?:source|\.) \.?venv/bin/activate",
            # build and generate
            rf"{_BUILDERS}(?: run| task)? (?:build|compile|assemble|generate|codegen)(?: \./\.\.\.)?",
            r"make|ninja|tsc(?: -b| --build)?|cmake --build \w+|maturin develop|dart run build_runner build",
            rf"(?:{_NODE} )?(?:prisma|buf|sqlc|templ|xcodegen) generate|composer dump-?autoload",
            # format
            rf"(?:{_BUILDERS}|dart|terraform|tofu)(?: run| task)?"
            r" (?:fmt|format|(?:lint|format)[:-]fix|spotless:?[aA]pply|ktlintFormat)(?: \.| \./\.\.\.)?",
            rf"(?:(?:gofmt|gofumpt|goimports)(?: -s)? -w|ruff format|ruff check --fix|black|isort){_FILES}",
            rf"(?:{_NODE} )?(?:(?:prettier|biome (?:format|check)) --write|eslint --fix|rubocop -a){_FILES}",
        )
    )
)
# Any other option or wrapper may hold a command back, so that it does more without it.
_SPARE = re.compile(
    r"g?timeout|time|nice|--(?:json|jq|format|(?:no-)?colou?r|quiet|verbose|progress)(?:=.*)?"
)
_ACTS_ON_ITS_FINDS = frozenset(("-delete", "-exec", "-execdir", "--exec", "xargs", "tee", "sudo"))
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
        is_a_look = _only_looks(steps[0]) and steps[0].program == failed[0].program
        return is_a_look or set(new) - {"--", "…"} <= set(old)
    return is_shown and len(failed) == 1 and _is_harmless_change(failed[0], steps[0], error)


def as_told_unasked(remedy: Remedy) -> str:
    """Its command. Where the folder is the remedy, what was run there is shown only if it changes nothing."""
    folder, _, rest = remedy.command.partition(" && ")
    if remedy.change != FOLDER or not rest:
        return remedy.command
    is_mild = all(_only_looks(step) or _only_checks(step) or _is_ordinary(step) for step in steps_of(rest))
    return remedy.command if is_mild else f"{folder} && …"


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


def _only_looks(step: Step) -> bool:
    return step.is_read_only and _ACTS_ON_ITS_FINDS.isdisjoint(step.bare)


def _only_checks(step: Step) -> bool:
    """By its program, or by a builder's subcommand. Anywhere else, `test` may be what it deletes."""
    told = _MODEST_OPTION.sub("", " ".join(_launched(step)))
    name = re.match(rf"(?:\w+=\S* )*(?:(?:{_BUILDERS}|ruff|biome|playwright)(?: run| task)? )?(\w*)", told)
    assert name
    return purpose(Step([name[1]], "")) in ("test", "check", "build")


def _launched(step: Step) -> list[str]:
    """Its words, without quotes and without what only starts it."""
    words = list(step.bare)
    launcher = _LAUNCHER.match(" ".join(words))
    assert launcher
    del words[: launcher[0].count(" ")]
    return [words[0].removeprefix(launcher[0].rpartition(" ")[2]), *words[1:]] if words else []


def _is_harmless_change(failed: Step, passed: Step, error: str) -> bool:
    old, new = _launched(failed), _launched(passed)
    if _only_looks(passed) or _only_checks(passed):  # on whichever files, it changes none
        old, new = ([*words[:1], *(word for word in words[1:] if not is_path(word))] for words in (old, new))
    named = words_of(error)
    for kind, start, end, new_start, new_end in SequenceMatcher(None, old, new).get_opcodes():
        dropped, added = old[start:end], new[new_start:new_end]
        if kind == "equal" or (added == [""] and not dropped):  # `sed -i ''`
            continue
        if not (dropped and rejects_a_word(error) and _is_named(dropped, named)):
            return False
        if not (_may_replace(dropped, added, passed) if added else _may_go(dropped[0], passed)):
            return False
    return True


def _is_named(dropped: Sequence[str], named: frozenset[str]) -> bool:
    """The error names the first word, and the second is at most its value."""
    word = dropped[0].partition("=")[0]
    names = {*word.split(","), word.lstrip("-"), *(word[1:] if re.fullmatch(r"-\w+", word) else ())}
    return not named.isdisjoint(names) and len(dropped) <= 2 and not "".join(dropped[1:]).startswith("-")


def _may_go(word: str, passed: Step) -> bool:
    """A command without an operand may work on everything."""
    is_mild = _only_checks(passed) or _is_ordinary(passed)
    return _only_looks(passed) or bool(_SPARE.fullmatch(word)) or (is_mild and word.startswith("-"))


def _may_replace(dropped: Sequence[str], added: Sequence[str], passed: Step) -> bool:
    """By the same word in another spelling, or in a command that does no more than look or check."""
    old, new = " ".join(dropped), " ".join(added)
    # Of an operand, a name that is one letter off may be another host, bucket or package.
    may_be_a_slip = old.startswith("-") or _only_looks(passed) or _only_checks(passed)
    if _is_respelt(old, new, may_be_a_slip=may_be_a_slip) or _is_ordinary(passed):
        return True
    if _only_looks(passed):
        return len(added) <= len(dropped) + 1 and all(map(_is_a_plain_word, added))
    is_one_word = len(added) == 1 and _is_a_plain_word(added[0]) and not added[0].startswith("-")
    return _only_checks(passed) and (is_one_word or PUBLIC_WORDS.issuperset(added))


def _is_a_plain_word(word: str) -> bool:
    """No variable, path or address."""
    return bool(re.fullmatch(r"-{0,2}\w[\w:,-]*", word)) and word != "sudo"


def _is_respelt(old: str, new: str, *, may_be_a_slip: bool) -> bool:
    """As `python3`, `docker compose` and `gsed` are, or a word with a slip of the pen mended."""
    if new in PUBLIC_WORDS and new.rstrip("3") in (old, f"g{old}"):
        return True
    if re.search(r"\d", old + new):  # another number is another host, version or record
        return False
    old, new = (re.sub(r"[\W_]", "", word) for word in (old, new))
    if not may_be_a_slip:
        return old == new
    is_close = sorted(old) == sorted(new) or SequenceMatcher(None, old, new).ratio() >= _MISSPELT
    return is_close and len(old) > 3 and abs(len(old) - len(new)) <= 1
