"""Turning Markdown, wiki markup and HTML into lines of prose and lines of code."""

import html
import re
from collections.abc import Iterator

_FENCE = re.compile(
    r"```[\w+-]{0,20}(?=\s|\Z)|```|\{(?:code|noformat)(?::[^{}\n]{0,80})?\}|</?pre\b[^<>]{0,80}>"
)
# Without one of these, `<div>` is what the text is about, and stays.
_IS_HTML = re.compile(r"<p>|</p>|<br ?/?>|\{html\}|</li>")
_PARAGRAPH = re.compile(r"<(?:p|li)>[^<]*+(?>(?:<(?!/?(?:p|li|pre)\b)[^<]*+)*)")
_BLOCK_TAG = re.compile(r"</?(?:p|div|br|hr|[uo]l|li|h[1-6]|table|tbody|t[rdh]|blockquote)\b[^<>]{0,400}>")
_INLINE_TAG = re.compile(r"</?(?:a|b|i|u|em|strong|span|code|tt|font|img)\b[^<>]{0,400}(?:>|\Z)|</?\w{0,6}\Z")
_BREAK = re.compile(
    r"\{(?:html|quote|panel)(?::[^{}\n]{0,80})?\}|(?<!\S)h[1-6]\.(?=[ *A-Z])|(?<!\S)#{2,6} |\{\{\{|\}\}\}"
    r"|\[\[BR\]\]|\ASession with \d+ messages\.|\[CHECKPOINT[^\]\n]{0,300}\]"
)
_DEBRIS = re.compile(r"\{color(?::[^{}\n]{0,20})?\}|!\S{1,80}\.(?:png|jpe?g|gif)[^!\n]{0,40}!|'''")
_WRAPPED = re.compile(
    r"(?<![\w*/])\*\*(?=\w|`)([^*\n]{1,200})\*\*|(?<![^\s(])\*(\w[^*\n]{0,200})(?<! )\*(?![\w*/])"
    r"|(?<![$\w\"'>])\{\{([^\s{}][^{}\n]{0,200})\}\}"
    r"|!?\[([^\[\]\n]{1,200})\]\(https?://[^\s()]{1,400}\)|\[([^\[\]|\n]{1,200})\|https?://[^\s\]]{1,400}\]"
)
_BULLET = re.compile(r"(?:(?:[-*#>•=]{1,6}|\d{1,2}[.)]|\[[ x]\])\s+)+")
_CODE_LINE = re.compile(
    r"[{};]$|^(?:<!DOCTYPE|File \"|//|/\*|\$ |[})\]]|(?:var|const|let) \w+ ?=|\[?(?:TRACE|DEBUG|INFO)\b)"
    r"|\bat [\w.$<>]{1,200} ?\("
)
_PLAIN_WORD = re.compile(r"""[("'`]?[^\W\d_]+(?:['’-][^\W\d_]+)*[.,:;!?)"'`]{0,3}""")


def readable_lines(message: str) -> Iterator[tuple[str, bool]]:
    """Each line without its markup, and whether it is code."""
    is_html = bool(_IS_HTML.search(message))
    if is_html:
        message = _PARAGRAPH.sub(lambda paragraph: paragraph[0].replace("\n", " "), message)
    for number, part in enumerate(_FENCE.split(message)):
        fenced = number % 2 == 1
        if is_html:
            part = html.unescape(_INLINE_TAG.sub("", _BLOCK_TAG.sub("\n", part)))
        part = _DEBRIS.sub("", _BREAK.sub("\n", part))
        if not fenced:
            part = _WRAPPED.sub(lambda found: found[found.lastindex or 0], part)
        for raw in part.split("\n"):
            line = " ".join(raw.split())
            if bullet := _BULLET.match(line):
                line = line[bullet.end() :]
            if any(map(str.isalnum, line)):
                yield line, _is_code(line, fenced)


def _is_code(line: str, fenced: bool) -> bool:
    """Fences alone do not tell: many people use none, and one of a pair is lost when a message is cut."""
    words = line[:400].split()
    prose = sum(len(word) for word in words if _PLAIN_WORD.fullmatch(word)) / sum(map(len, words))
    if len(words) == 1 and 2 * sum(map(str.isdigit, line)) > len(line):  # an id or a checksum
        return True
    if len(words) >= 6 and prose > 0.7:
        return False
    return fenced or bool(_CODE_LINE.search(line)) or (prose < 0.4 and sum(map(line.count, "{};=")) >= 3)
