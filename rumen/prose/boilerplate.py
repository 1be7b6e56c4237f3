"""Text that no person wrote for the occasion. It is told by its structure, and by repeating verbatim."""

import re
from collections import defaultdict
from collections.abc import Iterable

from rumen.prose.statements import reports_trouble
from rumen.text.turns import marker_of, split_at_markers

MIN_REPEATS = 3
_LEAST_WORDS = 6
_USER = marker_of("user")

# Programs wrap what they add in tags. HTML's own have no `-` or `_`, and a cut message loses the closing one.
_WRAPPED = re.compile(
    r"\s*<(?P<tag>[a-z]{1,30}(?:[-_][a-z]{1,30}){1,6})(?: [^<>\n]{0,300})?>"
    r"(?P<body>.*?)(?:</(?P=tag)\b[^<>\n]{0,80}>|\Z)",
    re.DOTALL,
)
_WRAPPER_START = re.compile(r"(?:^|(?<=[.:>] ))[ \t]{0,40}(?=<[a-z]{1,30}[-_])", re.MULTILINE)
_PERSONS_TAG = re.compile(r"paste|args|^user_(?:query|message|input)$")
_RECORD = re.compile(r"\s*<([a-z]\w{0,30})>\s*<[a-z].*</\1>\s*\Z", re.DOTALL)
# A title, after a short introduction at most, and then a heading or a paragraph. Lines may have been joined.
_DOCUMENT = re.compile(r".{0,300}?(?<!\S)(?:# [^\n#]{1,200}(?:\n\n|\s## )|## [A-Z]{4,}\s)", re.DOTALL)
# Nobody addresses their agent with an account of "the user".
_RETELLING = re.compile(
    r"(?:conversation|session)\b.{0,300}\b(?:Summary|Analysis):\s.{0,400}(?:\b[Uu]ser\b|\b1\. )", re.DOTALL
)
_PLAIN_WORD = re.compile(r"(?<!\S)[^\W\d_]+(?=[,.:;!?]?(?!\S))")


class Boilerplate:
    """Knows the lines with which many sessions' prompts open: a script's, a skill's or a wrapper's."""

    def __init__(self, conversations: Iterable[tuple[object, str]] = ()) -> None:
        """Each conversation comes after what tells its session from others."""
        sessions: dict[str, set[object]] = defaultdict(set)
        for session, text in conversations:
            for prompt in prompts(text):
                for line in prompt.split("\n"):
                    sessions[_wording(line)].add(session)
        self._repeated = frozenset(
            wording for wording, seen in sessions.items() if wording and len(seen) >= MIN_REPEATS
        )

    def strip(self, text: str) -> str:
        """The conversation as its people wrote it. Any other text stays as it is."""
        parts = split_at_markers(text)
        for at in range(2, len(parts), 2):
            message = parts[at]
            kept = self._typed(message) if parts[at - 1].startswith(_USER) else _RECORD.sub("", message, 1)
            if kept != message:
                parts[at - 1 : at + 1] = (parts[at - 1], f"{kept.strip()}\n") if kept.strip() else ("", "")
        return "".join(parts)

    def _typed(self, prompt: str) -> str:
        prompt = _unwrapped(prompt)
        if is_document(prompt):
            return ""
        lines = prompt.split("\n") if self._repeated else [prompt]
        return "\n".join(map(self._without_formula, lines))

    def _without_formula(self, line: str) -> str:
        """A problem that is reported in the same words again is the opposite of boilerplate."""
        return "" if _wording(line) in self._repeated and not reports_trouble(line) else line


def prompts(text: str) -> list[str]:
    """The user's messages, without what programs wrapped around them."""
    parts = split_at_markers(text)
    return [_unwrapped(said) for who, said in zip(parts[1::2], parts[2::2], strict=True) if _USER in who]


def is_document(prompt: str) -> bool:
    """Whether the message is a plan, a skill or an account of an earlier conversation."""
    return bool(("# " in prompt and _DOCUMENT.match(prompt)) or _RETELLING.search(prompt[:800]))


def _unwrapped(prompt: str) -> str:
    kept, position = [], 0
    while "<" in prompt and (start := _WRAPPER_START.search(prompt, position)):
        if wrapped := _WRAPPED.match(prompt, start.start()):
            kept += [
                prompt[position : start.start()],
                wrapped["body"] * bool(_PERSONS_TAG.search(wrapped["tag"])),
            ]
            position = wrapped.end()
        else:
            kept.append(prompt[position : start.end() + 1])
            position = start.end() + 1
    return "".join([*kept, prompt[position:]])


def _wording(line: str) -> str:
    """The line without the names, paths and numbers that a template is filled with. Empty if it is short."""
    words = _PLAIN_WORD.findall(line[:400])
    return " ".join(words) if len(words) >= _LEAST_WORDS else ""
