"""An error line without what differs from one occasion to the next. The hook imports this."""

import re
import zlib
from functools import lru_cache

from rumen.snags.shell import file_name

MAX_LINE_CHARS = 300

_QUOTED = r"""(?<!\w)(['"`‘“])([^'"`‘’“”]{0,200})['"`’”](?!\w)"""
_PATH = r"""(?:[A-Za-z]:)?[^\s'"`(),:;=\[\]<>]*[/\\*][^\s'"`(),:;\[\]<>]*"""
_NUMBER = (
    r"\b[0-9a-f]{7,}\b(?<=\d)|\b(?=[a-f]*\d)[0-9a-f]{7,}\b|\b0x[0-9a-f]+|(?<![A-Za-z\d])\d[\d.:]*|\d{6,}"
)
_ABOUT_A_FILE = r"(?i)no such file|does not exist|did not match|path|directory|no matches|enoent"
_NAMES_A_MODULE = r"(?i)(?:module|package|crate|import|library)(?: named)? ?:? ?$"
_MISSING_MODULE = (
    r"(?i)(?:no module named|cannot find (?:module|package)|cannot load such file --|no such module"
    r"|(?:can't|could not|failed to) resolve(?: import|(?= \W)))"
    r""" ['"`‘]?(?![a-z]:)(@?[a-z][\w./-]*\w)"""
)

_ALWAYS_A_TRAILER = (
    r"(?i)exit(?:ed)?(?: with)?(?: non-zero| exit)? (?:code|status|\(\d)|to rerun|\*\*\* \["
    r"|previous errors?\b|failed to push some|a complete log|re-?run \w+ (?:using|with)"
    r"|^(?:\[\w+\] )?(?:for more information|\[help \d)|compiler error output"
)
# What a runner says after any failure. A line with no other word names no cause.
_WORDS_OF_A_TRAILER = frozenset(
    """a abort aborting above an and are at build building by cancelled cannot check checks code command
    commands compilation compile complete completed could details due during elifecycle emitted ended
    err error errored errors errs exception execute executing execution exit exited fail failed failing
    failure failures fatal finished following for found had has have hook in information is issue issues
    job jobs lifecycle lint log make many more non not occurred of on one or other pass please previous
    problem problems process recipe rerun result returned run running script see some status step stop
    subprocess suite target task tasks test testing tests the there this to too try unhandled waiting
    warning warnings was were while with zero between commit pre push applying fixes
    after collecting collection interrupted killed out timed traceback
    """.split()  # noqa: SIM905 - a word list reads better so
)


@lru_cache(maxsize=1_024)  # a failure that is not yet mended prints the same lines again
def signature_of(line: str, typed: frozenset[str] = frozenset()) -> str:
    """Blur paths and numbers, and keep names.

    `typed` holds the command's words. A missing file that the command named is a slip of that moment,
    so it is blurred. One that it did not name is the cause, and keeps its name.
    """
    if missing := re.search(_MISSING_MODULE, line[:MAX_LINE_CHARS]):  # each tool has its own words for it
        return f"missing module {missing[1].lower()}"
    about_a_file = bool(re.search(_ABOUT_A_FILE, line))

    def path(text: str, start: int) -> str:
        if text.startswith("@") or (re.search(_NAMES_A_MODULE, line[:start]) and not _is_absolute(text)):
            return text.replace("/", "∕")  # kept, and no longer a path for the next pattern
        missing = re.search(r"(?i)no such file|enoent", line) and not any(text in word for word in typed)
        return file_name(text) if missing and not _is_absolute(line[:start]) else "‹path›"

    def quoted(found: re.Match[str]) -> str:
        text = found[2]
        if 2 * len(text) > len(line) and text.count(" ") > 3:  # the message itself, as in JSON or a log
            return text
        if " " in text or (about_a_file and text in typed):
            return "‹path›" if about_a_file else "‹text›"
        return path(text, found.start()) if re.fullmatch(_PATH, text) or "://" in text else text

    line = re.sub(_QUOTED, quoted, line[:MAX_LINE_CHARS])
    line = re.sub(r"\w+://\S+|\S+ -> \S+|(?<=\bbranch )\S+(?= has| is)", "‹path›", line)
    line = re.sub(_PATH, lambda found: path(found[0], found.start()), line)
    words = ["‹path›" if word == "." else word for word in re.sub(_NUMBER, "#", line).split()]
    for at in range(1, len(words)) if about_a_file else ():
        # Within a sentence, a plain word may be in the command by chance, as `verify` or `build` is.
        is_prose = words[at].isalpha() and at + 1 < len(words) and not words[at - 1].endswith(":")
        if words[at].strip(":") in typed and not is_prose:
            words[at] = "‹path›"
    return " ".join(words).replace("‹path›:", "‹path›").lower().rstrip(".:")


def numbers_of(line: str) -> str:
    """Those that may name the cause, as a port or a status does: no place in a file, time or small count."""
    line = re.sub(r"://[^\s/]*:(\d+)\S*", r" \1", line)
    if "onnect" in line:  # then `db.local:5432` is no file and line
        line = re.sub(r":(?=\d+\b(?!:\d))", " ", line)
    line = re.sub(r"\S*[/\\][^\s:]*|\.[a-z]\w*:[\d:]+|line \d+|\d\d:\d\d:[\d:.]+", " ", line[:MAX_LINE_CHARS])
    return " ".join(re.findall(r"(?<![\w.-])(?:\d+(?:\.\d+)+|\d{2,5})(?![\w-]|\.\d)", line))


def key_of(signature: str) -> str:
    """What stands for a signature where its text may not be kept. `hashlib` is slow to import."""
    data = signature.encode("utf-8", "replace")
    return f"{zlib.crc32(data):08x}{zlib.crc32(data[::-1]):08x}"


@lru_cache(maxsize=1_024)
def is_trailer(line: str, *, spare_words: int = 1) -> bool:
    """Whether the line only says that something failed, as in `error: script "test" exited with code 1`.

    It may have `spare_words` short words of its own, since a runner gives its name or the task's.
    """
    if re.search(_ALWAYS_A_TRAILER, line):
        return True
    if re.search(r"(?i)missing|unknown|not f(?:ou|i)nd|blocked|denied|refused|invalid|[^\W\x00-\x7f]", line):
        return False
    line = re.sub(_QUOTED, lambda found: found[2] if re.fullmatch(r"[\w-]+", found[2]) else " ", line)
    bare = re.sub(rf"\([^()]*\)|{_PATH}|(?<!\w)--?[\w-]+|\S+[#:]\S+|\d\w*", " ", line)
    words = [word for word in re.findall(r"[^\W\d_]+", bare.lower()) if word not in _WORDS_OF_A_TRAILER]
    return len(words) <= spare_words and sum(map(len, words)) < 8


def _is_absolute(text: str) -> bool:
    return text.startswith(("/", "~")) or text[1:3] in (":\\", ":/")
