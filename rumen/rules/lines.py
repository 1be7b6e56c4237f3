"""What a rule's line may hold, whoever worded it. Agents obey these lines, and teammates read them."""

import re
from pathlib import Path

from rumen.errors import UsageError
from rumen.instruction_files import CODE_SPAN
from rumen.privacy.own_text import strip_own_text
from rumen.privacy.scrub import plain, scrub

MAX_LINE_CHARS = 400

_IMPORT = re.compile(r"(?<![\w`])@[\w~./\\-]")
_HOME_FOLDER = re.compile(
    r"(?:(?<![\w.…/-])(?:(?:/var)?/home/|(?:/mnt)?(?:/[a-z])?/Users/|/root/|(?i:[a-z]:[\\/]+users[\\/]+))"
    r"|file:///(?:home|Users)/|\\home\\|(?<![\w~])~(?=[a-z][\w.-]*/))\w"
)
# They print as nothing, and a row of them can spell a message.
_UNSEEN = re.compile(r"[\u034f\u115f\u1160\u2800\u3164\uffa0\U000e0100-\U000e01ef]|[\ufe00-\ufe0f]{2}")
_MARKUP = re.compile(r"^(?:#+ |[-*+>] |```|~~~|\[.*\]:)|!\[|<\||<\w+ [^<>]*=")


def flaw_of(line: str) -> str | None:
    """Why this cannot be a rule's line, with the mend. None if it can."""
    if not re.search(r"\w", line):
        return "It has no words. Say what the agent should do."
    if len(line) > MAX_LINE_CHARS:
        return f"It has {len(line):,} characters. Shorten it to {MAX_LINE_CHARS}."
    if len(line.splitlines()) > 1 or plain(line) != line or _UNSEEN.search(line):
        return "It has a line break or an invisible character. Write one plain line."
    if scrub(line) != line:
        return "It holds a credential or a private block. Say where the value comes from, and leave it out."
    if "<!--" in line or "-->" in line or strip_own_text(line) != line:
        return "It holds an HTML comment or one of Rumen's own markers. Leave that out."
    outside_code = re.sub(CODE_SPAN, " ", line)
    if _MARKUP.search(outside_code):
        return (
            "It holds a heading, a list, an image or a tag. Write a plain sentence, with code in backticks."
        )
    if _IMPORT.search(outside_code):
        return "An agent would load the file that follows its @. Put that word in backticks."
    if names_a_home_folder(line):
        return "It names a home folder. Give the path from the repository's root, or from ~."
    return None


def names_a_home_folder(line: str) -> bool:
    """This user's may lie anywhere. A short one, such as a container's `/app`, names nobody."""
    if _HOME_FOLDER.search(line):
        return True
    home = Path.home()
    return len(home.parts) > 2 and bool(re.search(rf"{re.escape(str(home))}(?![\w-])", line))


def checked_line(typed: str) -> str:
    """The user's words as a line, without the bullet that they may have copied with it."""
    line = re.sub(r"^[-*+] +", "", typed.strip())
    if flaw := flaw_of(line):
        raise UsageError("That cannot be a rule.", flaw)
    return " ".join(line.split())
