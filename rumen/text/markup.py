"""Turning Markdown into lines of prose and lines of code. Code, and anything else, stays as written."""

import re
from collections.abc import Iterator

_FENCE = re.compile(r"```[\w+-]{0,20}(?=\s|\Z)|```")
# A hook joins a message's lines, so a heading may begin in the middle of one.
_MARKUP = re.compile(
    r"(?P<code>`[^`\n]{1,400}`)|(?P<heading>(?<!\S)#{2,6} )"
    r"|(?<![\w*/])\*\*(?P<bold>[\w`][^*\n]{0,200})\*\*(?![\w*/])"
    r"|(?<![^\s(])\*(?P<italic>\w[^*\n]{0,200})(?<! )\*(?![\w*/])"
    r"|!?\[(?P<link>[^\[\]\n]{1,200})\]\(https?://[^\s()]{1,400}\)"
)
_BULLET = re.compile(r"(?:(?:[-*#>•=]{1,6}|\d{1,2}[.)]|\[[ x]\])\s+)+")
_CODE_START = re.compile(
    r"<!DOCTYPE|File \"|//|/\*|\$ |[})\]]|(?:var|const|let) \w+ ?=|\[?(?:TRACE|DEBUG|INFO)\b"
)
_STACK_FRAME = re.compile(r"at (?<!\wat )[\w.$<>]{1,200} ?\(")
_PLAIN_WORD = re.compile(r"""[("'`]?[^\W\d_]+(?:['’-][^\W\d_]+)*[.,:;!?)"'`]{0,3}""")


def readable_lines(message: str) -> Iterator[tuple[str, bool]]:
    """Yield each line without its Markdown, and whether it is code."""
    for number, part in enumerate(_FENCE.split(message)):
        fenced = number % 2 == 1
        is_marked = not fenced and ("*" in part or "##" in part or "](" in part)
        for raw in (_MARKUP.sub(_shown, part) if is_marked else part).split("\n"):
            line = " ".join(raw.split())
            if not fenced and (bullet := _BULLET.match(line)):
                line = line[bullet.end() :]
            if any(map(str.isalnum, line)):
                yield line, _is_code(line, fenced)


def _shown(markup: re.Match[str]) -> str:
    return "\n" if markup["heading"] else markup[markup.lastindex or 0]


def _is_code(line: str, fenced: bool) -> bool:
    """Fences alone do not tell: many people use none, and one of a pair is lost when a message is cut."""
    if " " not in line and 2 * sum(map(str.isdigit, line)) > len(line):  # an id or a checksum
        return True
    marked = fenced or line[-1] in "{};" or _CODE_START.match(line) or _STACK_FRAME.search(line)
    if not marked and sum(map(line.count, "{};=")) < 3:
        return False
    words = line[:400].split()
    prose = sum(len(word) for word in words if _PLAIN_WORD.fullmatch(word)) / sum(map(len, words))
    return (len(words) < 6 or prose <= 0.7) if marked else prose < 0.4


def code(text: str) -> str:
    """A Markdown code span that the text, which is one line, cannot close."""
    fence = "`" * (max(map(len, re.findall("`+", text)), default=0) + 1)
    padding = " " if len(fence) > 1 else ""
    return f"{fence}{padding}{text}{padding}{fence}"


def line_ending(text: str) -> str:
    """The one to use for lines that are added to this text."""
    return "\r\n" if "\r\n" in text else "\n"
