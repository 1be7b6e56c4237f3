"""What a rule's line may hold, whoever worded it. Agents obey these lines, and teammates read them."""

import re

from rumen.errors import UsageError
from rumen.privacy.own_text import strip_own_text
from rumen.privacy.scrub import plain, scrub

MAX_LINE_CHARS = 400

_CODE_SPAN = re.compile(r"(`+)(?!`).+?(?<!`)\1(?!`)")
_IMPORT = re.compile(r"(?<![\w`])@[\w~./\\-]")
_HOME_FOLDER = re.compile(r"(?<![\w.…/-])(?:/(?:var/)?home/|/Users/|/root/|(?i:[a-z]:[\\/]+users[\\/]+))\w")


def flaw_of(line: str) -> str | None:
    """Why this cannot be a rule's line, with the mend. None if it can."""
    if not line.strip():
        return "It is empty. Say what the agent should do."
    if len(line) > MAX_LINE_CHARS:
        return f"It has {len(line):,} characters. Shorten it to {MAX_LINE_CHARS}."
    if len(line.splitlines()) > 1 or plain(line) != line:
        return "It has a line break or an invisible character. Write one plain line."
    if scrub(line) != line:
        return "It holds a credential or a private block. Say where the value comes from, and leave it out."
    if "<!--" in line or "-->" in line or strip_own_text(line) != line:
        return "It holds an HTML comment or one of Rumen's own markers. Leave that out."
    if _IMPORT.search(_CODE_SPAN.sub("", line)):
        return "An agent would load the file that follows its @. Put that word in backticks."
    if _HOME_FOLDER.search(line):
        return "It names a home folder. Give the path from the repository's root, or from ~."
    return None


def checked_line(typed: str) -> str:
    """The user's words as a line, without the bullet that they may have copied with it."""
    line = re.sub(r"^[-*+] +", "", typed.strip())
    if flaw := flaw_of(line):
        raise UsageError("That cannot be a rule.", flaw)
    return " ".join(line.split())
