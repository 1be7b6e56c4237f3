"""From a folder to its checkout and project. The hook imports this, so it keeps to the standard library.

Git's files are read, and Git is never run: a repository's settings can make it run other programs.
"""

import os
import re
import unicodedata
from functools import lru_cache

_MAX_FILE_BYTES = 2**18
_MAX_NAME_CHARS = 300
_HOME = r"(?i)(?:[a-z]:|/mnt/[a-z])?(?:/(?:var/)?(?:home|users)(?:/[^/]+)?|/root|(?:/private)?/tmp)?|~"
# Where tools put worktrees: the one list of them. Each has a pattern for a path, which ends at the worktree's
# top, and one for a `flattened` folder below home. `root` is the main checkout. Where only its `name` is
# known, it is in a `pool`. Flattened, that name runs into the worktree's own: `both`.
_LAYOUTS = {
    "codex": (
        r"(?P<pool>.*/\.codex/worktrees)/[^/]+/(?P<name>[^/]+)",
        r"-codex-worktrees-[^-]+-(?P<name>.*)",
    ),
    "in a tool's own folder": (
        r"(?P<pool>.*/(?:\.config|\.local|\.cache|Library|AppData)(?:/[^./][^/]*){1,3}/worktrees)"
        r"/(?P<name>[^/]+)/[^/]+",
        r"(?:-config|-local|-cache|Library|AppData)(?:-[^-]+){1,4}-worktrees-(?P<both>.+)",
    ),
    "beside its checkout": (
        r"(?P<root>.+?)(?:/\.[\w-]+/worktrees|/\.(?:worktrees?|conductor|trees)|[._-]+worktrees|/worktrees)/[^/]+",
        r"(?P<root>.*?)(?:--[a-z]+)?-+(?:worktrees?|-conductor|-trees)-.*",
    ),
    "in a pool": (
        r"(?P<pool>.*?/(?:conductor/workspaces|[\w.-]*worktrees))/(?P<name>[^/]+)/[^/]+",
        r"(?:(?:.*-)?conductor-workspaces|(?:-[a-z]+-)?-?worktrees)-(?P<both>.+)",
    ),
}


class Checkout:
    __slots__ = ("from_git", "git_folder", "remotes", "root")

    def __init__(self, root: str, git_folder: str = "") -> None:
        self.root = root  # the main checkout, with forward slashes; the folder itself if nothing tells
        self.git_folder = git_folder  # the one that its worktrees share
        self.from_git = bool(git_folder)
        self.remotes = _remotes(git_folder) if git_folder else ()  # origin's first. They may hold passwords

    @property
    def remote(self) -> str:
        """Origin, as `owner/name`."""
        return repository_of(self.remotes[0]) if self.remotes else ""

    @property
    def name(self) -> str | None:
        """What its project is called, unless it has a namesake or a store knows it by another name."""
        return folder_name(self.remote or self.root)


def checkout_of(folder: str) -> Checkout:
    """Ask Git's files where the folder is on this machine, and else the well-known layouts."""
    folder = slashed(folder)
    guess = root_by_layout(folder)
    # Once a worktree is removed, the folders above it say nothing about it.
    return _from_git(folder if os.path.isdir(folder) else guess) or Checkout(guess)


def project_name(folder: str | None) -> str | None:
    """The project of a folder or an `owner/name`, by its text alone. A worktree's is that of its checkout."""
    return folder_name(root_by_layout(slashed(folder or "")))


def folder_name(folder: str) -> str | None:
    if is_home(folder := slashed(folder)):
        return None
    return folder.rpartition("/")[2].removesuffix(".git")[:_MAX_NAME_CHARS] or None


def repository_of(remote: str) -> str:
    """`owner/name` from a remote's address in any spelling; empty for a path on this machine."""
    if re.match(r"[/\\.~]|[A-Za-z]:[/\\]|file:", remote := remote.strip()):
        return ""
    path = re.sub(r"^(?:[\w+]+://[^/]*|[^/]*:)|[?#].*", "", remote).strip("/").removesuffix(".git")
    parts = [part for part in path.split("/") if part != "_git"][-2:]
    return "/".join(parts) if all(re.fullmatch(r"[\w.~% -]{1,100}", part) for part in parts) else ""


def slashed(folder: str) -> str:
    """One spelling for a path of any system."""
    folder = folder.strip().replace("\\", "/").removeprefix("//?/").rstrip("/")
    return folder[0].upper() + folder[1:] if folder[1:2] == ":" else folder


def is_home(folder: str) -> bool:
    """Whether the folder is one in which people start without meaning a project."""
    return bool(re.fullmatch(_HOME, folder)) or folder == slashed(os.path.expanduser("~"))


def root_by_layout(folder: str) -> str:
    """The main checkout of a folder in a well-known kind of worktree, and else the folder."""
    return (_worktree_of(folder) or ("", folder))[1]


@lru_cache(maxsize=4_096)
def tops_of(folder: str, project: str = "") -> tuple[str, ...]:
    """The top of the checkout that holds the folder, and that of the main one, longest first.

    Both may be gone. Then a folder above that has the project's name is taken for the top.
    """
    folder = slashed(folder)
    parts = folder.split("/")
    upwards = [above for end in range(len(parts), 1, -1) if not is_home(above := "/".join(parts[:end]))]
    if not upwards:
        return ()
    main, worktree = checkout_of(folder).root, _worktree_of(folder)
    tops = [above for above in upwards if not above.startswith("//") and os.path.exists(f"{above}/.git")]
    if worktree:
        tops = [*(top for top in tops if len(top) > len(worktree[0])), worktree[0]]
    elif main == folder:
        tops += [above for above in upwards if above.lower().endswith(f"/{project.lower()}")]
        main = tops[0] if tops else folder
    return tuple(sorted({tops[0] if tops else folder, main}, key=len, reverse=True))


def path_in_repository(path: str, folder: str, project: str = "") -> str | None:
    """A file's path from the top of the repository that holds the folder, or None if it lies outside."""
    path = slashed(path)
    tops = tops_of(folder, project)
    worktree = _worktree_of(path.rpartition("/")[0])
    if worktree and worktree[1] in tops:  # the session may edit another worktree of its repository
        tops = (worktree[0],)
    return next((path[len(top) + 1 :] for top in tops if path.startswith(f"{top}/")), None)


def _worktree_of(folder: str) -> tuple[str, str] | None:
    """By the folder's text alone: the top of the worktree that holds it, and its main checkout."""
    if "tree" not in folder and "conductor" not in folder:
        return None
    for layout, _ in _LAYOUTS.values():
        if found := re.match(layout, folder):
            if "name" in found.groupdict():
                return found[0], f"{found['pool']}/{found['name']}"
            if not is_home(found["root"].removesuffix("/.claude").rstrip("/")):
                return found[0], found["root"].rstrip("/")
    return None


def is_named(name: str, project: str | None, folder: str = "") -> bool:
    """Whether a privacy setting's name is the project's, or that of a folder on the path."""
    if folder and is_flattened(folder):
        if f"-{flattened(slashed(name).lstrip('~/')).lower()}-" in f"{folder.lower()}-":
            return True
    elif folder and _as_path(name) in _as_path(folder):
        return True
    return _as_path(name) in _as_path(project) if project else False


def flattened(folder: str) -> str:
    """The name under which Claude Code files a folder's transcripts."""
    return re.sub(r"[^A-Za-z0-9]", "-", folder)


def flattened_worktree(folder: str) -> dict[str, str]:
    """What a flattened folder below home tells of its main checkout: its `name`, `both` or its `root`."""
    # A pool's name would pass for a checkout's.
    for kind in ("codex", "in a tool's own folder", "in a pool", "beside its checkout"):
        if found := re.fullmatch(_LAYOUTS[kind][1], folder):
            return found.groupdict()
    return {"root": folder}


def is_flattened(folder: str) -> bool:
    """Mnestra records no more of a folder than that name, in which a hyphen may have been a slash."""
    return "/" not in folder and "\\" not in folder


def folded(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()


def path_parts(name: str) -> list[str]:
    """The folders on a path, or the parts of `owner/name`, as privacy settings compare them."""
    parts = re.split(r"[/\\]+", folded(name).strip().removeprefix("~").strip("/\\"))
    return [part.removesuffix(".git") for part in parts]


@lru_cache(maxsize=10_000)
def _as_path(name: str) -> str:
    return f"/{'/'.join(path_parts(name))}/"


def _from_git(folder: str) -> Checkout | None:
    if not os.path.isabs(folder) or folder.startswith("//"):  # another system's, or a network share
        return None
    while not is_home(folder):  # a repository of dotfiles is not the project of all below it
        dot_git = f"{folder}/.git"
        if os.path.isfile(f"{dot_git}/HEAD"):
            return Checkout(folder, dot_git)
        if link := re.match(r"gitdir: *(.+)", read_git_file(dot_git)):
            return _linked(folder, slashed(os.path.normpath(os.path.join(folder, link[1].strip()))))
        folder = folder.rpartition("/")[0]
    return None


def _linked(folder: str, git_folder: str) -> Checkout:
    """A worktree points into its main checkout's .git, or into a bare one. A submodule stands alone."""
    common, is_worktree, below = git_folder.rpartition("/worktrees/")
    if not is_worktree or "/modules/" in below:
        return Checkout(folder, git_folder)
    return Checkout(re.sub(r"/\.(?:git|bare)$", "", common), common)


def _remotes(git_folder: str) -> tuple[str, ...]:
    section = r'(?m)^[ \t]*\[remote "([^"\n]+)"\][^\[]*?^[ \t]*url[ \t]*=[ \t]*"?([^"\r\n]+)'
    found = re.findall(section, read_git_file(f"{git_folder}/config"))
    return tuple(url.strip() for _, url in sorted(found, key=lambda remote: remote[0] != "origin"))


def read_git_file(path: str, limit: int = _MAX_FILE_BYTES) -> str:
    if not os.path.isfile(path):  # opening a pipe could wait for ever
        return ""
    try:
        with open(path, encoding="utf-8", errors="replace") as file:
            return file.read(limit)
    except OSError:
        return ""
