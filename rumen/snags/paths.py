"""Paths as a teammate can use them: relative to the repository, and without anyone's home folder."""

import re
from functools import lru_cache, partial
from pathlib import Path

from rumen.checkouts import path_in_repository, slashed, tops_of
from rumen.model.sessions import SessionRef

REPOSITORY = "‹repository›"  # `cd .` would stay wherever the shell is

_HOME = r"(?:[a-z]:|(?:/mnt)?/[a-z])?/(?:(?:var/|export/)?home|users)/[^/]+|/root\b"
_HOME_BY_NAME = r"~[\w.-]*|\$\{?HOME\}?|%USERPROFILE%|\$env:USERPROFILE"
_TEMPORARY = r"(?:/private)?/(?:tmp|var/folders)/"
_PATH_CHAR = r"""[^\s'"`‘’“”(),:;<>|&]"""
_PATH_START = r"(?:(?<![\w.…/\\:}-])|(?<=file://)|(?<=\s-[A-Za-z])|(?<=:)(?!//))"
_ABSOLUTE = re.compile(rf"{_PATH_START}(?:[A-Za-z]:|{_HOME_BY_NAME})?[/\\]{_PATH_CHAR}*")


def relative(text: str, session: SessionRef) -> str:
    """Paths of the session's repository become relative. Other personal ones become `~/.tool` or `…`."""
    if "/" not in text and "\\" not in text:
        return text
    folder = slashed(session.folder)
    for root in tops_of(folder, session.project or ""):
        text = re.sub(_below(root), partial(_from_the_root, root), text)
    for home in _homes(folder):
        text = re.sub(rf"{_PATH_START}{_spellings(home)}(?![\w.-])", "~", text)
    return _ABSOLUTE.sub(lambda path: _impersonal(path[0], folder), text)


def _homes(folder: str) -> list[str]:
    """The one that holds the folder, which may be another machine's, and this machine's."""
    theirs = re.match(_HOME, folder, re.IGNORECASE)
    return [home for home in (theirs and theirs[0], slashed(str(Path.home()))) if home]


@lru_cache(maxsize=4_096)
def _spellings(folder: str) -> str:
    """A pattern for the folder with either slash, and with its drive as Git Bash and WSL write it."""
    drive, *names = folder.split("/")
    start = rf"(?i:{drive}|(?:/mnt)?/{drive[0]})" if re.fullmatch(r"\w:", drive) else re.escape(drive)
    return r"[/\\]+".join([start, *(re.escape(name).replace(r"\ ", r"\\? ") for name in names)])


@lru_cache(maxsize=4_096)
def _below(root: str) -> str:
    forms = [_spellings(root)]
    for home in _homes(root):
        if root.startswith(f"{home}/"):
            forms.append(f"(?:{_HOME_BY_NAME}){_spellings(root.removeprefix(home))}")
    return rf"{_PATH_START}(?:{'|'.join(forms)})(?![\w-]|\.\w)(?P<rest>[/\\]{_PATH_CHAR}*)?"


def _from_the_root(root: str, path: re.Match[str]) -> str:
    rest = re.sub(r"\\+", "/", path["rest"] or "")
    follows_cd = re.search(r"\bcd ['\"]?$", path.string[: path.start()])
    # It may lie in a worktree below the root, or be one. So ask for the path of its own `.` entry.
    inside = (path_in_repository(f"{root}{rest}/.", root) or rest).removesuffix(".").removesuffix("/")
    return inside.lstrip("/") or (REPOSITORY if follows_cd else ".")


def _impersonal(path: str, folder: str) -> str:
    """A tool's hidden folder is the same for everyone. What else lies at home may be another project."""
    spelt = re.sub(r"\\+", "/", path)
    script = re.search(r"\w(\.(?:py|js|ts|rb|sh|ps1))$", spelt)
    blurred = f"FILE{script[1]}" if script else "…"
    if home := re.match(f"(?:{_HOME_BY_NAME}|{_HOME})(?=/|$)", spelt, re.IGNORECASE):
        rest = spelt[home.end() :]
        is_a_tools = re.fullmatch(r"(?:/\.[\w.-]+|/go)(?:/[\w.@+]+(?:-[\w.]+){0,2})*/?", rest)
        return f"~{rest}" if is_a_tools and "worktrees" not in rest else blurred
    beside_the_repository = spelt.split("/")[:2] == folder.split("/")[:2]
    return blurred if beside_the_repository or re.match(_TEMPORARY, spelt) else path
