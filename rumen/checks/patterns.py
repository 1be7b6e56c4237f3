"""Whether a check's pattern fits a command, a path or a branch. The hook imports this."""

from functools import lru_cache

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Sequence

Words = tuple[str, ...]

_KEYWORDS = frozenset({"!", "{", "do", "elif", "else", "if", "then", "time", "until", "while"})


def fits(pattern: str, text: str) -> bool:
    """`*` stands for any characters, slashes too, and is the only wildcard."""
    if "*" not in pattern:
        return pattern == text
    first, *middle, last = pattern.split("*")
    start, end = len(first), len(text) - len(last)
    if start > end or not (text.startswith(first) and text.endswith(last)):
        return False
    for part in middle:
        if (found := text.find(part, start, end)) < 0:
            return False
        start = found + len(part)
    return True


def any_fits(patterns: "Iterable[str]", texts: "Sequence[str]") -> bool:
    return any(fits(pattern.removeprefix("./"), text) for pattern in patterns for text in texts)


def may_fit(patterns: "Iterable[str]", line: str) -> bool:
    """A quick test that spares most command lines the parsing."""
    return any(all(map(line.__contains__, literal_parts(pattern))) for pattern in patterns)


def longest_fit(patterns: "Iterable[str]", command: Words) -> int:
    """The number of words in the longest pattern that fits the command, or 0."""
    longest = 0
    for pattern in patterns:
        if literal_parts(pattern)[0] in command[0] and _fits_command(words_of(pattern), command):
            longest = max(longest, len(words_of(pattern)))
    return longest


@lru_cache(maxsize=64)  # every check asks about the same line
def commands_in(line: str) -> tuple[Words, ...]:
    """The commands of a chain or pipeline, without their variables. A line that cannot be parsed has none."""
    from rumen.snags.shell import MAX_COMMAND_CHARS, steps_of

    steps = steps_of(line)
    was_cut = len(line) > MAX_COMMAND_CHARS or line.endswith(" …")
    if steps and not steps[-1].operator and not was_cut:
        return ()
    return tuple(filter(None, (_from_its_program(step.bare) for step in steps)))


@lru_cache(maxsize=4_096)
def words_of(pattern: str) -> Words:
    if "'" in pattern or '"' in pattern:
        return next(iter(commands_in(pattern)), ("",))
    return tuple(pattern.split())


@lru_cache(maxsize=4_096)
def literal_parts(pattern: str) -> Words:
    """Texts that every fitting command holds. The first is in its program's name."""
    program, *others = words_of(pattern)
    return tuple(max(word.split("*"), key=len) for word in (program.rpartition("/")[2], *others))


def _fits_command(pattern: Words, command: Words) -> bool:
    """The command begins with the first word, by any path, and has the others later, in that order."""
    first = pattern[0].removeprefix("./")
    program = "/".join(command[0].replace("\\", "/").split("/")[-1 - first.count("/") :])
    if not (fits(first, program) or fits(first, program.removesuffix(".exe"))):
        return False
    later = iter(command[1:])
    return all(any(fits(wanted, word) for word in later) for wanted in pattern[1:])


def _from_its_program(words: list[str]) -> Words:
    for start, word in enumerate(words):
        sets_variables = word == "env" and any(map(_is_variable, words[start + 1 : start + 2]))
        if not (word in _KEYWORDS or sets_variables or _is_variable(word)):
            return tuple(words[start:])
    return ()


def _is_variable(word: str) -> bool:
    name, equals, _ = word.partition("=")
    return bool(equals) and name.isidentifier()
