"""The environment and the settings file, as names and values.

Both are shared with other tools, whose lines are passed over. But a privacy setting that was passed over
would leak in silence, so whatever looks like one and cannot be read is refused. No error repeats a value.

The hook reads its settings here too, so this keeps to the standard library.
"""

import os
import re

from rumen.errors import UsageError
from rumen.folders import config_home

QUOTES = "\"'`“”„‘’«»"
MAX_FILE_CHARS = 1_000_000
GENERAL_DATABASE_NAMES = ("DATABASE_URL", "SUPABASE_DB_URL")  # an application may have set these for itself
# The last two count, since an exclusion may name an alias, and may stand in that file.
_PRIVACY = ("EXCLUDE_PROJECTS", "ISOLATE_PROJECTS", "EXCLUDE_TYPES", "PROJECT_ALIASES", "ENV_FILE")
_PRIVACY_NAMES = tuple(f"RUMEN_{name}" for name in _PRIVACY)
_PRIVACY_PARTS = ("EX", "IS", "ALI", "PRO", "TYP", "ENV", "FILE", "IGN")  # a typo leaves one of these whole

# Patterns are compiled on first use, since most calls of the hook need none.
_ENTRY = r"""(?x) \s*+ (?:export[ \t]++)? (?P<key>[^=\#\s]*+) [ \t]*+
    (?:= (?:[ \t]*+ (?P<quote>["']) (?P<quoted>(?>(?:\\[\s\S]|(?!(?P=quote))[\s\S])*)) (?P=quote)
        | (?![ \t]*+["']) (?P<bare>.*)))?
    [ \t]*+ (?:\#.*)? (?P<unread>.*)"""
_HIDING = r"EXCLU|ISOLAT|ALIAS|^IGNORED?$|^(?=.*PROJ).*(?:IGNOR|PRIVA|SKIP|HID|DENY|BLOCK|BLACK|OMIT)"
_MENTION = r"(?i)(?<![$/])(?<!\$\{)rumen[_.-][\w.-]{1,40}+(?=[\"']?(?:\s*\+?[=:：]| +\S))"


class Variables:
    """The environment over the settings file: `env_file`, RUMEN_ENV_FILE, or the one in the config folder."""

    def __init__(self, env_file: str = "") -> None:
        self.shell = _read_environment()
        self.env_file = env_file or self.shell.get("RUMEN_ENV_FILE", "")
        path = self.env_file or usual_settings_file()
        # A link that leads nowhere is an error, and an unreadable home is none.
        self.file = _read_file(path) if self.env_file or os.path.lexists(path) else {}

    def get(self, *names: str) -> str | None:
        """One setting, under any of its names."""
        return next(
            (layer[name] for layer in (self.shell, self.file) for name in names if name in layer), None
        )

    def database(self) -> str | None:
        return self.get("RUMEN_DATABASE_URL", *GENERAL_DATABASE_NAMES)

    def own_database(self) -> str | None:
        """One that was named for Rumen. A general variable in the shell may be an application's."""
        return self.get("RUMEN_DATABASE_URL") or self.database_in_file()

    def database_in_file(self) -> str | None:
        return next(filter(None, map(self.file.get, ("RUMEN_DATABASE_URL", *GENERAL_DATABASE_NAMES))), None)


def usual_settings_file() -> str:
    return os.path.join(config_home(), "rumen.env")


def unquoted(value: str) -> str:
    """Docker, Kubernetes and a CI's secrets keep the quotes that a shell would take off."""
    value = value.strip()
    wrapped = len(value) > 1 and value[0] in QUOTES and value[-1] in QUOTES and value[0] not in value[1:-1]
    return value[1:-1].strip() if wrapped else value


def parse_list(value: str) -> tuple[str, ...]:
    return tuple(filter(None, map(unquoted, value.split(","))))


def parse_names(value: str) -> tuple[str, ...]:
    """Names to hide, however the list is spelt. One that is misread would hide nothing."""
    value = re.sub(r"\s#.*", "", value).strip()  # Docker's and systemd's files keep a comment
    if value[:1] + value[-1:] in ("[]", "()", "{}"):
        value = value[1:-1]
    names = []
    for part in re.split(rf"[,;|\t\r\n，、]|[{QUOTES}] +[{QUOTES}]", value):
        name = part.strip().strip(f"{QUOTES} \u200b\ufeff")
        if re.search(r"[*?=]|^\$|^%\w+%$|\\$", name):
            raise ValueError("expected plain names with commas between, such as acme,globex (no * or $)")
        names.append(name)
        if re.match(r"[~.]*[/\\]|[A-Za-z]:[/\\]|.*/$", name):  # a path stands for its last folder
            names.append(name.replace("\\", "/").rstrip("/").rpartition("/")[2])
    return tuple(filter(None, names))


def parse_aliases(value: str) -> dict[str, str]:
    pairs = [[side.strip(f"{QUOTES} \t") for side in pair.split("=")] for pair in parse_list(value)]
    if not all(len(pair) == 2 and all(pair) for pair in pairs):
        raise ValueError("expected old=new pairs, such as shop-v1=shop,storefront=shop")
    return dict(pairs)


def _read_environment() -> dict[str, str]:
    values = {name: value for name, raw in os.environ.items() if (value := unquoted(raw))}
    for name in values:
        if name not in _PRIVACY_NAMES and (meant := _privacy_setting_like(name)):
            raise UsageError(f"The variable {name} is no setting, so it hides nothing.", f"Name it {meant}.")
    return values


class _Entry:
    """One `NAME=value` of a dotenv file, or a line that is none. A `${` in a value stays as it is."""

    def __init__(self, found: re.Match[str]) -> None:
        self.source = found[0]
        self.key: str = found["key"].strip("'")
        self.value: str | None = None
        if found["unread"]:
            self.key = self.key or found["unread"]
        elif found["quote"]:
            escapes = {"\\": "\\", found["quote"]: found["quote"]} | (
                {"n": "\n"} if found["quote"] == '"' else {}
            )
            self.value = re.sub(r"\\(.)", lambda escape: escapes.get(escape[1], escape[0]), found["quoted"])
        elif found["bare"] is not None:
            self.value = found["bare"].replace("\t#", " #").partition(" #")[0].strip()


def _read_file(path: str) -> dict[str, str]:
    text = _text_of(path)
    matches = list(re.finditer(_ENTRY, text))
    entries = list(map(_Entry, matches))
    values: dict[str, str] = {}
    for found, entry, following in zip(matches, entries, [*entries[1:], None], strict=True):
        if flaw := _flaw(entry, following, values):
            line = text.count("\n", 0, found.start("key")) + 1
            raise UsageError(f"Line {line} of {path} {flaw[0]}.", flaw[1])
        if entry.key and entry.value is not None:
            values[entry.key] = unquoted(entry.value)
    return {name: value for name, value in values.items() if value}


def _text_of(path: str) -> str:
    try:
        with open(os.path.expanduser(path), encoding="utf-8-sig") as stream:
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


def _flaw(entry: _Entry, following: _Entry | None, earlier: dict[str, str]) -> tuple[str, str] | None:
    """What keeps this entry from being read as it was meant, and the mend."""
    key, value = entry.key, entry.value
    if key in _PRIVACY_NAMES and value is not None:
        if earlier.get(key) and earlier[key] != unquoted(value):
            return f"sets {key} a second time", "Put all its names on one line, with commas between."
        stray = following and following.key and following.value is None
        if stray and value.strip()[-1:] in ("", ","):
            return f"ends before the names of {key} do", "Put them all on that line, with commas between."
    elif value and (meant := _privacy_setting_like(key) or _privacy_setting_like(f"RUMEN_{key}", exact=True)):
        return f"sets {key}, which is no setting and hides nothing", f"Name it {meant}."

    text = entry.source.replace(key, "", 1) if value is not None and key.isidentifier() else entry.source
    if "rumen" not in text.lower():
        return None
    text = re.sub(r"(?m)(?:^|\s)#.*|^\s*(?:;|//).*", "", text)
    # Also inside another entry's value, where an open quote or a missing line break may have put it.
    for name in re.findall(_MENTION, text):
        if meant := _privacy_setting_like(name):
            mend = f"Write {meant}=one,two on a line of its own, and close any quote before it."
            return f"names {name}, but not as NAME=value", mend
    return None


def _privacy_setting_like(name: str, *, exact: bool = False) -> str | None:
    if not (name.lstrip("\"'-_$ ")[:1] in "Rr" and any(part in name.upper() for part in _PRIVACY_PARTS)):
        return None
    spelt = re.sub(r"[^A-Z]+", "_", name[:80].upper()).strip("_")
    if exact:
        return spelt if spelt in _PRIVACY_NAMES[:3] else None
    from difflib import SequenceMatcher, get_close_matches

    prefix, _, rest = spelt.replace("RUMEN", "RUMEN_", 1).replace("__", "_").partition("_")
    if prefix != "RUMEN" and not (prefix[:1] == "R" and SequenceMatcher(None, prefix, "RUMEN").ratio() > 0.7):
        return None
    if close := get_close_matches(rest, _PRIVACY, n=1, cutoff=0.85):
        return f"RUMEN_{close[0]}"
    if prefix != "RUMEN" or not re.search(_HIDING, rest):
        return None
    clues = {"ISOLAT": "ISOLATE_PROJECTS", "ALIAS": "PROJECT_ALIASES", "TYPE": "EXCLUDE_TYPES"}
    return "RUMEN_" + next((meant for clue, meant in clues.items() if clue in rest), "EXCLUDE_PROJECTS")
