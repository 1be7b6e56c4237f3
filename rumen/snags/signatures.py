"""An error line without what differs from one occasion to the next. The hook imports this.

Accepted rules hold the keys of signatures. A change that gives a line another signature needs a migration.
"""

import re
import zlib
from functools import lru_cache

from rumen.snags.shell import file_name

MAX_LINE_CHARS = 300
_IN_A_FILE = r" in \S+\.\w+$"  # how the signature of a fault in the code ends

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


def narrow_signature(signature: str, line: str) -> str:
    """The signature with the line's numbers, so that port 5432 is told from port 6379. Empty without any."""
    numbers = _numbers_of(line)
    return numbers and f"{signature} with {numbers}"


def loose_signature(signature: str, operands: set[str]) -> str:
    """The signature without its details and the command's operands. Empty where it has none."""
    if re.search(_IN_A_FILE, signature):
        return ""
    # What follows a whole clause and its colon is a detail. `Error from the server:` is only a label.
    head = re.match(r"(?!error )(?:\S+ ){3,}?\S+:(?= )|.*", signature)
    words = [
        "‹word›" if word.strip(":,.#") in operands else word for word in (head[0] if head else "").split()
    ]
    # In `unknown skill: deploy`, the operand is all that there is to tell.
    is_telling = len(words) - words.count("‹word›") >= 4
    return " ".join(words) if is_telling and " ".join(words) != signature else ""


def family_signature(signature: str) -> str:
    """What it shares with the fault in another file, a test of the same suite, or any missing module."""
    if suite := re.match(r"test (.+?)(?: [>›] |::|/(?!\S*::))", signature):
        return f"test {suite[1]}"
    return (
        "missing module"
        if signature.startswith("missing module ")
        else re.sub(_IN_A_FILE, " in any file", signature)
    )


def _numbers_of(line: str) -> str:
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


def _is_absolute(text: str) -> bool:
    return text.startswith(("/", "~")) or text[1:3] in (":\\", ":/")
