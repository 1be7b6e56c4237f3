"""The environment and the settings file, as names and values.

Both are shared with other tools, whose lines are passed over. But a privacy setting that was passed over
would leak in silence, so whatever looks like one and cannot be read is refused. No error repeats a value.
"""

import io
import os
import re
from difflib import SequenceMatcher, get_close_matches
from pathlib import Path

import platformdirs
from dotenv.parser import Binding, parse_stream

from rumen.errors import UsageError

QUOTES = "\"'`“”„‘’«»"
MAX_FILE_CHARS = 1_000_000
# The last two count, since an exclusion may name an alias, and may stand in that file.
_PRIVACY = ("EXCLUDE_PROJECTS", "ISOLATE_PROJECTS", "EXCLUDE_TYPES", "PROJECT_ALIASES", "ENV_FILE")
_PRIVACY_NAMES = tuple(f"RUMEN_{name}" for name in _PRIVACY)
_HIDING = re.compile(
    r"EXCLU|ISOLAT|ALIAS|^IGNORED?$|^(?=.*PROJ).*(?:IGNOR|PRIVA|SKIP|HID|DENY|BLOCK|BLACK|OMIT)"
)
_MENTION = re.compile(
    r"(?<![$/])(?<!\$\{)rumen[_.-][\w.-]{1,40}+(?=[\"']?(?:\s*\+?[=:：]| +\S))", re.IGNORECASE
)


def unquoted(value: str) -> str:
    """Docker, Kubernetes and a CI's secrets keep the quotes that a shell would take off."""
    value = value.strip()
    wrapped = len(value) > 1 and value[0] in QUOTES and value[-1] in QUOTES and value[0] not in value[1:-1]
    return value[1:-1].strip() if wrapped else value


def read_environment() -> dict[str, str]:
    values = {name: value for name, raw in os.environ.items() if (value := unquoted(raw))}
    for name in values:
        if name not in _PRIVACY_NAMES and (meant := _privacy_setting_like(name)):
            raise UsageError(f"The variable {name} is no setting, so it hides nothing.", f"Name it {meant}.")
    return values


def read_file(path: Path | None) -> dict[str, str]:
    """The dotenv file at `path`, or else the one in the config folder. A `${` in a value stays as it is."""
    if path is None:
        path = platformdirs.user_config_path("rumen") / "rumen.env"
        if not os.path.lexists(path):  # a link that leads nowhere is an error, and an unreadable home is none
            return {}
    bindings = list(parse_stream(io.StringIO(_text_of(path))))
    values: dict[str, str] = {}
    for binding, following in zip(bindings, [*bindings[1:], None], strict=False):
        if flaw := _flaw(binding, following, values):
            text = binding.original.string
            line = binding.original.line + text[: len(text) - len(text.lstrip())].count("\n")
            raise UsageError(f"Line {line} of {path} {flaw[0]}.", flaw[1])
        if binding.key and binding.value is not None:
            values[binding.key] = unquoted(binding.value)
    return {name: value for name, value in values.items() if value}


def _text_of(path: Path) -> str:
    try:
        with path.expanduser().open(encoding="utf-8-sig") as stream:
            text = stream.read(MAX_FILE_CHARS + 1)
    except OSError as error:
        raise UsageError(
            f"Cannot read the settings file {path}: {error.strerror}.", "Check --env-file."
        ) from None
    except UnicodeDecodeError:
        text = "\0"
    if "\0" in text:  # UTF-16 without a BOM passes for UTF-8, as does what PowerShell's >> appends
        raise UsageError(f"The settings file {path} is not UTF-8.", "Save it as UTF-8.")
    if len(text) > MAX_FILE_CHARS:
        raise UsageError(
            f"The settings file {path} has over {MAX_FILE_CHARS:,} characters.", "Check --env-file."
        )
    return text


def _flaw(binding: Binding, following: Binding | None, earlier: dict[str, str]) -> tuple[str, str] | None:
    """What keeps this entry from being read as it was meant, and the mend."""
    key, value = binding.key or "", binding.value
    if key in _PRIVACY_NAMES and value is not None:
        if earlier.get(key) and earlier[key] != unquoted(value):
            return f"sets {key} a second time", "Put all its names on one line, with commas between."
        stray = following and (following.error or (following.key and following.value is None))
        if stray and value.strip()[-1:] in ("", ","):
            return f"ends before the names of {key} do", "Put them all on that line, with commas between."
    elif value and (meant := _privacy_setting_like(key) or _privacy_setting_like(f"RUMEN_{key}", exact=True)):
        return f"sets {key}, which is no setting and hides nothing", f"Name it {meant}."

    text = re.sub(r"(?m)(?:^|\s)#.*|^\s*(?:;|//).*", "", binding.original.string)
    if value is not None and key.isidentifier():
        text = text.replace(key, "", 1)
    # Also inside another entry's value, where an open quote or a missing line break may have put it.
    for name in _MENTION.findall(text):
        if meant := _privacy_setting_like(name):
            mend = f"Write {meant}=one,two on a line of its own, and close any quote before it."
            return f"names {name}, but not as NAME=value", mend
    return None


def _privacy_setting_like(name: str, *, exact: bool = False) -> str | None:
    spelt = re.sub(r"[^A-Z]+", "_", name[:80].upper()).strip("_")
    if exact:
        return spelt if spelt in _PRIVACY_NAMES[:3] else None
    prefix, _, rest = spelt.replace("RUMEN", "RUMEN_", 1).replace("__", "_").partition("_")
    if prefix != "RUMEN" and not (prefix[:1] == "R" and SequenceMatcher(None, prefix, "RUMEN").ratio() > 0.7):
        return None
    if close := get_close_matches(rest, _PRIVACY, n=1, cutoff=0.85):
        return f"RUMEN_{close[0]}"
    if prefix != "RUMEN" or not _HIDING.search(rest):
        return None
    clues = {"ISOLAT": "ISOLATE_PROJECTS", "ALIAS": "PROJECT_ALIASES", "TYPE": "EXCLUDE_TYPES"}
    return "RUMEN_" + next((meant for clue, meant in clues.items() if clue in rest), "EXCLUDE_PROJECTS")
