"""What a check may hold, whether a user, a model or an import gives it."""

import json
import re
from difflib import get_close_matches

from rumen.checks.patterns import commands_in, words_of
from rumen.errors import UsageError
from rumen.model.rules import Check
from rumen.privacy.own_text import defused
from rumen.privacy.scrub import plain, scrub

MAX_PATTERNS = 20
MAX_PATTERN_CHARS = 200
MAX_CHECK_BYTES = 2**16
EXAMPLE = '{"before_command": ["git commit"], "if_edited": ["*.py"], "unless_ran": ["make lint"]}'
_MOMENTS = ("before_command", "before_edit", "before_finish")
OF_COMMANDS = ("before_command", "unless_ran")
OF_PATHS = ("before_edit", "if_edited", "unless_edited")
_KEYS = (*_MOMENTS, "if_edited", "on_branch", "unless_ran", "unless_edited")


def read_check(text: str) -> Check:
    if len(text) > MAX_CHECK_BYTES:
        raise _bad("it is longer than 64 KiB")
    try:
        return checked(json.loads(text.removeprefix("\ufeff")))
    except json.JSONDecodeError as error:
        raise _bad(f"it is no JSON ({error.msg}, at line {error.lineno}, column {error.colno})") from None
    except (RecursionError, ValueError):
        raise _bad("it is nested too deeply, or holds a huge number") from None


def checked(value: object) -> Check:
    """The check without its null keys. Raises `UsageError`, which names the key at fault."""
    if not isinstance(value, dict):
        raise _bad("it is no object")
    check = {key: given for key, given in value.items() if given is not None}
    for key, given in check.items():
        if key not in _KEYS:
            shown = plain(scrub(str(key)[:200]))[:40]
            meant = " or ".join(get_close_matches(shown, _KEYS, n=1) or _KEYS)
            raise _bad(f"{shown} is no key", f"Write {meant}.")
        if key == "before_finish":
            if given is not True:
                raise _bad("before_finish is not true", "Write true, or leave it out.")
        elif not (isinstance(given, list) and 0 < len(given) <= MAX_PATTERNS):
            raise _bad(f"{key} is no list of 1 to {MAX_PATTERNS} patterns")
        else:
            for place, pattern in enumerate(given):
                if flaw := _flaw(key, pattern):
                    raise _bad(f"{key}[{place}] {flaw}")
    if sum(moment in check for moment in _MOMENTS) != 1:
        raise _bad(f"it needs exactly one of {', '.join(_MOMENTS)}")
    return check


def _flaw(key: str, pattern: object) -> str | None:
    if not (isinstance(pattern, str) and pattern.strip() and len(pattern) <= MAX_PATTERN_CHARS):
        return f"is no text of 1 to {MAX_PATTERN_CHARS} characters"
    if not pattern.isprintable() or pattern != defused(plain(scrub(pattern))):
        return "holds a credential, a tag or an invisible character"
    if key in OF_COMMANDS:
        if commands_in(pattern) != (words_of(pattern),) or re.match(r"\s*\w+=", pattern):
            return "is not the words of one command, without variables, operators or redirections"
        if not words_of(pattern)[0].strip("*./"):
            return "has only a wildcard for its first word"
    if key in OF_PATHS and re.search(r"^(?:[/~ ]|[A-Za-z]:|\.\./)|\\|[/ ]$", pattern):
        return "is no file's path from the top of the repository, such as src/*"
    return None


def _bad(why: str, hint: str = f"A check looks like {EXAMPLE}.") -> UsageError:
    return UsageError(f"The check is wrong: {why}.", hint)
