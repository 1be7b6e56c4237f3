"""The lines of a command's output that say what went wrong."""

import re

MAX_LINES = 3
_EACH_END = 20_000  # errors come first or last; the middle of a long log is progress
_MAX_LINE_CHARS = 2_000

_CODES = (
    "ECONN",
    "EADDR",
    "EACCES",
    "ENOENT",
    "EPERM",
    "EPIPE",
    "EMFILE",
    "ENOSPC",
    "ETIMEDOUT",
    "ENOTFOUND",
)
# Looking for these first spares most lines the slow pattern.
_CLUES = ("error", "err!", "exc", "fail", "fatal", "panic", "critical", "denied", "refused", "not found")
_ALL_CLUES = (*_CLUES, "no such", "segmentation", *map(str.lower, _CODES))
_ERROR = re.compile(
    r"\b[A-Z]\w{0,60}(?:Error|Exception)(?: \[\w+\])?: \S"
    r"|\b[a-z_]\w{0,40}\.(?:errors|exceptions|exc)\.[A-Z]\w+: \S"
    r"|(?:^|[\s\]])(?i:error|fatal(?: error)?|panic)(?:\[\w+\]| [A-Z]{1,4}\d+)?: +\S"
    r"|^(?:\S+ ){0,3}\[?(?:ERROR|FATAL|CRITICAL)\]? +\S"
    r"|^(?:FAILED|FAIL|--- FAIL:|npm (?:ERR!|error)) +\S"
    rf"|\b(?:{'|'.join(_CODES)})"
    r"|: (?i:command not found|permission denied|no such file or directory|connection refused)"
    r"|\bSegmentation fault\b|' panicked at "
)
# Source code, a diff or a search result mentions errors without having met one.
_NOT_AN_EVENT = re.compile(
    r"^(?:[+>#*]|-(?!-- FAIL)|//|\d+\s*[→|:]|\S+:\d+:\s\s)"
    r"|^(?:raise|throw|except|catch|return|def|class|if|at) "
    r"|^error: (?:\w+[;,]|\w+\(|[{\[\"'])|(?:console|log|logger|logging)\.\w+\(|print(?:ln|f)?\("
    r"|complete log of this run|[Ee]xit (?:code|status) \d+\.?$"
)


def error_lines(output: str, *, failed: bool = False) -> list[str]:
    """Return the first error lines and the last. If a `failed` command has none, return its last line."""
    lines = output.split("\n") if len(output) <= 2 * _EACH_END else _ends(output)
    short = [line.strip() for line in lines if len(line) <= _MAX_LINE_CHARS]  # longer ones are data
    lowered = "\n".join(short).lower()
    clues = [clue for clue in _ALL_CLUES if clue in lowered]
    likely = (line for line in short if clues and any(map(line.lower().__contains__, clues)))
    found = list(dict.fromkeys(filter(_is_error, likely)))
    if failed and not found:
        return [line for line in short[-5:] if line.count(" ") >= 3 and not _NOT_AN_EVENT.search(line)][-1:]
    return found if len(found) <= MAX_LINES else [*found[: MAX_LINES - 1], found[-1]]


def _is_error(line: str) -> bool:
    return bool(_ERROR.search(line)) and not _NOT_AN_EVENT.search(line)


def _ends(output: str) -> list[str]:
    """Whole lines only: half a line could hold half a secret."""
    return [*output[:_EACH_END].split("\n")[:-1], *output[-_EACH_END:].split("\n")[1:]]
