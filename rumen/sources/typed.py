"""What a person typed, and what a program wrote in their place.

One message tells by its structure: wrappers, notices, plans. Sessions together tell more: a script repeats
its prompt, and a tool that retells a session is handed that session's messages.
"""

import re
import zlib
from collections import defaultdict
from collections.abc import Callable, Iterable

from rumen.text.turns import marker_of, split_at_markers

MIN_REPEATS = 3
_LEAST_WORDS = 6
_MAX_PASSAGES = 300
_USER = marker_of("user")

_NOTICE = re.compile(
    r"\s*(?:<(?:local-command|bash)-\w+>|Base directory for this skill:|\[Request interrupted by user"
    r"|Caveat: The messages below were generated|This session is being continued from a previous conv"
    r"|[A-Z]\w+(?::\S+)? hook (?:feedback|success|additional context|blocking error|stopped))"
)
_REMINDER = re.compile(
    r"<(system-reminder|ide_opened_file|ide_selection|ide_diagnostics|task-notification"
    r"|hook_context|[a-z-]{1,40}-hook)>.*?(?:</\1>|\Z)"
    # A task's notification ends with a line that says where its result is.
    r"(?:(?<=</task-notification>)\s*(?:Read the|Full transcript)[\w ]{0,40}(?:: \S*|\s*\Z))?",
    re.DOTALL,
)
# Programs mark their additions with a tag that has a name of several words, and opens a line or, where
# lines were joined, a sentence. That spares pasted HTML, and the one-word tags with which people arrange
# a prompt.
_WRAPPER = re.compile(
    r"(?:^[ \t]*|(?<=[.:>] ))<((?:[a-z]{1,30}[_-]){1,6}[a-z]{1,30}|system|skill|INSTRUCTIONS)"
    r"(?: [^<>\n]{0,500})?>",
    re.MULTILINE,
)
# Such a tag may also hold the request itself, or something that the user pasted.
_THE_USERS_OWN = re.compile(
    r"paste|args|query|request|question|user.(?:message|prompt|input)|error|trace|problem|bug|issue"
    r"|(?:^|[_-])(?:logs?|output)$"
)
_TALKED_ABOUT = re.compile(r" [a-z]|\W*\Z")  # after a tag, as in "<date-picker> does not open"
_PRIVATE_TAG = re.compile(r"(?i)</?private>")
_PASTE = re.compile(r"</?pasted_content(?: [^<>\n]{0,200})?>")
_ELEMENT = re.compile(r"\s*(?:```\w*\s*)?<([\w-]{1,60})[ >].*</[\w-]{1,60}>\s*(?:```\s*)?", re.DOTALL)
_RECORD = re.compile(r"\s*<([a-z]\w{0,30})>\s*<[a-z].*</\1>\s*", re.DOTALL)
# A program's record has a field that holds an id, a number or a time.
_FIELD = re.compile(r"[_-]id>|<[a-z]{1,30}[_-][\w-]{1,60}>\d[^\s<]{0,100}</")
# A title, after a short introduction at most, and then a heading or a paragraph. Lines may have been joined.
_DOCUMENT = re.compile(r"(.{0,300}?)(?<!\S)(?:# [^\n#]{1,200}(?:\n\n|\s## )|## [A-Z]{4,}\s)", re.DOTALL)
_IN_CODE = re.compile(r"(?:(?!```).)*```(?!md|markdown)(?:(?!```).)*", re.DOTALL)
# What only hands a document over, as in "Implement the following plan:", and a skill's front matter.
_LEAD_IN = re.compile(r"\s*(?:(?:\w+ ){0,3}\w+:|[\w ]* following \w+[.:]|---\s.*)\s*", re.DOTALL)
# Nobody addresses their agent with an account of "the user".
_ACCOUNT = re.compile(
    r"(?:conversation|session)\b.{0,300}\b(?:Summary|Analysis):\s.{0,400}(?:\b[Uu]ser\b|\b1\. )", re.DOTALL
)
_SPEAKER = re.compile(r"(?im)(?:^\W{0,3}|[<\[\"])(?:(user|human)|assistant|agent)\W{0,3}?[:>\]\"]")
_PLAIN_WORD = re.compile(r"(?<!\S)[^\W\d_]+(?=[,.:;!?]?(?!\S))")
_PASSAGE_START = re.compile(r"""[\n:>\]"“]\W*(?=\w)""")


def typed_words(message: str, *, cut: bool = False) -> str:
    """Only what the user typed or pasted. A message that may be `cut` has lost its closing tags."""
    message = strip_reminders(message)
    if _NOTICE.match(message):
        return ""
    if "<" not in message:
        return message
    if _RECORD.fullmatch(message) and _FIELD.search(message):
        return "".join(_PRIVATE_TAG.findall(message))
    if message.lstrip().startswith(("<command-message>", "<command-name>")):
        arguments = message.partition("<command-args>")[2].partition("</command-args>")[0]
        # One word is an option, as in `/model opus`.
        message = arguments if " " in arguments.strip() or not arguments.isascii() else ""
    return _PASTE.sub("", _without_wrappers(message, cut=cut))


def strip_reminders(text: str) -> str:
    """Drop what the program and its hooks append to a message or to a tool's result."""
    return _REMINDER.sub(" ", text) if "<" in text else text


def is_document(prompt: str) -> bool:
    """Whether the message is a plan, a skill or an account of an earlier conversation."""
    return without_document(prompt) != prompt


def without_document(prompt: str) -> str:
    """The message, or of one that holds a document, what the user wrote before that."""
    if _ACCOUNT.search(prompt[:800]):
        return ""
    # In a block of code, `#` opens a comment.
    if "# " in prompt and (found := _DOCUMENT.match(prompt)) and not _IN_CODE.fullmatch(found[1]):
        return "" if _LEAD_IN.fullmatch(found[1]) else found[1].strip()
    return prompt


def is_for_a_program(reply: str, *, scripted: bool) -> bool:
    """Whether an agent's reply is all markup. A person may ask for one element, but hardly for a record."""
    return bool((_ELEMENT if scripted else _RECORD).fullmatch(reply))


def prompts(conversation: str) -> list[str]:
    """The user's words in a text with `[user]` lines."""
    parts = split_at_markers(conversation)
    spoken = zip(parts[1::2], parts[2::2], strict=True)
    return [typed_words(message, cut=True) for marker, message in spoken if _USER in marker]


def wording(line: str) -> str:
    """The line without the names, paths and numbers that a template is filled with. Empty if it is short."""
    words = _PLAIN_WORD.findall(line[:400])
    return " ".join(words) if len(words) >= _LEAST_WORDS else ""


def opening(message: str) -> int | None:
    """A hash of the first words, by which a message is recognised inside another."""
    words = re.findall(r"\w+", message[:120].lower())[:_LEAST_WORDS]
    return zlib.crc32(" ".join(words).encode("utf-8", "replace")) if len(words) == _LEAST_WORDS else None


def inner_openings(prompt: str) -> set[int]:
    """The openings of the passages that a label, tag or quote sets apart within a prompt."""
    text = prompt.replace("\\n", "\n")  # it may hold JSON
    starts = [found.end() for found in _PASSAGE_START.finditer(text)]
    found = (opening(text[start : start + 120]) for start in starts[:_MAX_PASSAGES])
    return {number for number in found if number is not None}


def holds_a_dialogue(prompt: str) -> bool:
    """Whether it labels some words as the user's, and others as the agent's."""
    return len({bool(label[1]) for label in _SPEAKER.finditer(prompt)}) == 2


class Boilerplate:
    """Knows the lines with which many sessions' prompts open: a script's, a skill's or a wrapper's."""

    def __init__(
        self,
        conversations: Iterable[tuple[object, str]] = (),
        stays: Callable[[str], bool] = lambda _: False,
    ) -> None:
        """Each conversation comes after what tells its session from others.

        A line that `stays`, such as a problem that is reported in the same words again, is a person's.
        """
        sessions: dict[str, set[object]] = defaultdict(set)
        for session, text in conversations:
            for prompt in prompts(text):
                for line in prompt.split("\n"):
                    sessions[wording(line)].add(session)
        self._repeated = {words for words, seen in sessions.items() if words and len(seen) >= MIN_REPEATS}
        self._stays = stays

    def strip(self, text: str) -> str:
        """The conversation as its people wrote it. Any other text stays as it is."""
        parts = split_at_markers(text)
        for at in range(2, len(parts), 2):
            marker, message = parts[at - 1], parts[at]
            if marker.startswith(_USER):
                kept = self._typed(message)
            else:
                kept = "" if is_for_a_program(message, scripted=False) else message
            if kept != message:
                parts[at - 1 : at + 1] = (marker, f"{kept.strip()}\n") if kept.strip() else ("", "")
        return "".join(parts)

    def _typed(self, message: str) -> str:
        prompt = typed_words(message, cut=True)
        if is_document(prompt):
            return ""
        if not self._repeated:
            return prompt
        lines = prompt.split("\n")
        return "\n".join(
            "" if wording(line) in self._repeated and not self._stays(line) else line for line in lines
        )


def _without_wrappers(text: str, *, cut: bool) -> str:
    kept, position = [], 0
    unclosed: set[str] = set()
    while (tag := _WRAPPER.search(text, position)) and len(unclosed) < 20:
        name = tag[1]
        end = -1 if name in unclosed else text.find(f"</{name}", tag.end())
        if end < 0 and cut and not _TALKED_ABOUT.match(text, tag.end()):
            end = len(text)
        if end < 0:
            unclosed.add(name)
            kept.append(text[position : tag.end()])
            position = tag.end()
            continue
        kept.append(text[position : tag.start()])
        body = text[tag.end() : end]
        if _THE_USERS_OWN.search(name):
            kept.append(body)
        elif "vate" in body.lower():
            kept += _PRIVATE_TAG.findall(body)  # they may reach beyond it
        position = text.find(">", end) + 1 or len(text)
    return "".join([*kept, text[position:]])
