"""Paths as a teammate can use them: relative to the repository, and without anyone's home folder."""

import os
import re
from functools import lru_cache

from rumen.checkouts import checkout_of, is_home, slashed
from rumen.model import SessionRef

_HOME = r"(?:[a-z]:|(?:/mnt)?/[a-z])?/(?:(?:var/|export/)?home|users)/[^/]+|/root\b"
_HOME_BY_NAME = r"~|\$\{?HOME\}?|%USERPROFILE%|\$env:USERPROFILE"
_TEMPORARY = r"(?:/private)?/(?:tmp|var/folders)/"
_WORKTREE = r"/(?:\.[\w-]+/worktrees|\.?worktrees?|\.conductor|\.trees)/[^/]+"
_PATH_CHAR = r"""[^\s'"`‘’“”(),:;<>|&]"""
_PATH_START = r"(?:(?<![\w.…/\\:}-])|(?<=file://)|(?<=\s-[A-Za-z])|(?<=:)(?!//))"
_ABSOLUTE = re.compile(rf"{_PATH_START}(?:[A-Za-z]:|{_HOME_BY_NAME})?[/\\]{_PATH_CHAR}*")


def relative(text: str, session: SessionRef) -> str:
    """Paths of the session's repository become relative. Other personal ones become `~/.tool` or `…`."""
    if "/" not in text and "\\" not in text:
        return text
    folder = slashed(session.folder)
    for root in _roots(folder, session.project or ""):
        text = re.sub(_below(root), _from_the_root, text)
    for home in filter(None, (_home_of(folder), slashed(os.path.expanduser("~")))):
        text = re.sub(rf"{_PATH_START}{_spellings(home)}(?![\w.-])", "~", text)
    return _ABSOLUTE.sub(lambda path: _impersonal(path[0], folder), text)


@lru_cache(maxsize=4_096)
def _roots(folder: str, project: str) -> tuple[str, ...]:
    """The top of the checkout that holds the folder, and then that of the main one. Both may be gone."""
    parts = folder.split("/")
    upwards = ["/".join(parts[:end]) for end in range(len(parts), 1, -1)]
    upwards = [above for above in upwards if not is_home(above)]
    if not upwards:
        return ()
    main = checkout_of(folder).root
    tops = [above for above in upwards if re.search(f"{_WORKTREE}$", above)]
    tops += [above for above in upwards if os.path.exists(f"{above}/.git")]
    if main == folder:  # no layout of worktrees is at work, so the project's name tells the top
        tops += [above for above in upwards if above.lower().endswith(f"/{project.lower()}")]
    top = tops[0] if tops else folder
    return tuple(sorted({top, main}, key=len, reverse=True))


def _home_of(folder: str) -> str:
    home = re.match(_HOME, folder, re.IGNORECASE)
    return home[0] if home else ""


def _spellings(folder: str) -> str:
    """A pattern for the folder with either slash, and with its drive as Git Bash and WSL write it."""
    drive, *names = folder.split("/")
    start = rf"(?i:{drive}|(?:/mnt)?/{drive[0]})" if re.fullmatch(r"\w:", drive) else re.escape(drive)
    return r"[/\\]+".join([start, *(re.escape(name).replace(r"\ ", r"\\? ") for name in names)])


def _below(root: str) -> str:
    forms = [_spellings(root)]
    for home in filter(None, (_home_of(root), slashed(os.path.expanduser("~")))):
        if root.startswith(f"{home}/"):
            forms.append(f"(?:{_HOME_BY_NAME}){_spellings(root.removeprefix(home))}")
    return rf"{_PATH_START}(?:{'|'.join(forms)})(?![\w-]|\.\w)(?P<rest>[/\\]{_PATH_CHAR}*)?"


def _from_the_root(path: re.Match[str]) -> str:
    rest = re.sub(r"\\+", "/", path["rest"] or "")
    return re.sub(f"^{_WORKTREE}", "", rest).lstrip("/") or "."


def _impersonal(path: str, folder: str) -> str:
    """A tool's hidden folder is the same for everyone. What else lies at home may be another project."""
    spelt = re.sub(r"\\+", "/", path)
    if home := re.match(f"(?:{_HOME_BY_NAME}|{_HOME})(?=/|$)", spelt, re.IGNORECASE):
        rest = spelt[home.end() :]
        is_a_tools = re.fullmatch(r"(?:/\.[\w.-]+|/go)(?:/[\w.@+]+(?:-[\w.]+){0,2})*/?", rest)
        return f"~{rest}" if is_a_tools and "worktrees" not in rest else "…"
    beside_the_repository = spelt.split("/")[:2] == folder.split("/")[:2]
    return "…" if beside_the_repository or re.match(_TEMPORARY, spelt) else path
