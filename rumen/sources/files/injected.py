"""Text that an agent's program, or a wrapper around it, adds to the user's messages."""

import re

_WHOLE_MESSAGE = re.compile(
    r"\s*(?:<(?:local-command|bash)-\w+>|Base directory for this skill:|\[Request interrupted by user"
    r"|Caveat: The messages below were generated|This session is being continued from a previous conv"
    r"|[A-Z]\w+(?::\S+)? hook (?:feedback|success|additional context|blocking error|stopped))"
)
_REMINDER = re.compile(
    r"<(system-reminder|ide_opened_file|ide_selection|ide_diagnostics|task-notification"
    r"|hook_context|[a-z-]{1,40}-hook)>.*?(?:</\1>|\Z)",
    re.DOTALL,
)
# Programs mark their additions with a tag that opens a line and has a name of several words. That spares
# pasted HTML, and the one-word tags with which people arrange a prompt.
_OPENING = re.compile(
    r"^[ \t]*<((?:[a-z]{1,30}[_-]){1,6}[a-z]{1,30}|system|skill|INSTRUCTIONS)(?: [^<>\n]{0,500})?>",
    re.MULTILINE,
)
# Such a tag may also hold the request itself, or something that the user pasted.
_THE_USERS_OWN = re.compile(
    r"pasted|args|query|request|question|user.(?:message|prompt|input)|error|trace|problem|bug|issue"
    r"|(?:^|[_-])(?:logs?|output)$"
)
_PASTE = re.compile(r"</?pasted_content(?: [^<>\n]{0,200})?>")
_ELEMENT = re.compile(r"\s*(?:```\w*\s*)?<([\w-]{1,60})[ >].*</[\w-]{1,60}>\s*(?:```\s*)?", re.DOTALL)


def strip_injected(text: str) -> str:
    """Return only what the user typed or pasted."""
    text = strip_reminders(text)
    if _WHOLE_MESSAGE.match(text):
        return ""
    if "<" not in text:
        return text
    if text.lstrip().startswith(("<command-message>", "<command-name>")):
        arguments = text.partition("<command-args>")[2].rpartition("</command-args>")[0]
        # One word is an option, as in `/model opus`.
        text = arguments if " " in arguments.strip() or not arguments.isascii() else ""
    return _PASTE.sub("", _without_wrappers(text))


def strip_reminders(text: str) -> str:
    """Drop what the program and its hooks append to a message or to a tool's result."""
    return _REMINDER.sub(" ", text) if "<" in text else text


def is_one_element(text: str) -> bool:
    """Whether the text is all markup, as a reply is that a program will parse."""
    return bool(_ELEMENT.fullmatch(text))


def _without_wrappers(text: str) -> str:
    kept, position = [], 0
    unclosed: set[str] = set()
    while (opening := _OPENING.search(text, position)) and len(unclosed) < 20:
        name, end = opening[1], -1
        if name not in unclosed and (end := text.find(f"</{name}", opening.end())) < 0:
            unclosed.add(name)
        if end < 0:
            kept.append(text[position : opening.end()])
            position = opening.end()
            continue
        kept.append(text[position : opening.start()])
        if _THE_USERS_OWN.search(name):
            kept.append(text[opening.end() : end])
        elif "vate" in text[opening.end() : end].lower():
            kept += re.findall(r"(?i)</?private>", text[opening.end() : end])  # they may reach beyond it
        position = text.find(">", end) + 1 or len(text)
    return "".join([*kept, text[position:]])
