"""How a checkout is recognised as a repository that Rumen knows. The hook imports this.

A name tells nothing, so a checkout is known by its marks: its Git folder, and the address of its origin.
`known_repositories.py` builds the index in which they are looked up.
"""

import os
import re
import zlib

from rumen.checkouts import Checkout, checkout_of, folder_name, is_home, read_git_file, repository_of, slashed

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable


def project_at(folder: str, checkout: Checkout, project_of: "Callable[[str], str | None]") -> str | None:
    """The project that runs have found there. `project_of` looks up a key of the index."""
    keys = keys_of(folder, checkout)
    above = checkout.root.rpartition("/")[0]
    while not checkout.from_git and above and not is_home(above):
        keys.append(f"{'plain' if os.path.isdir(folder) else 'gone'}:{above}")
        above = above.rpartition("/")[0]
    keys += (f"name:{name.lower()}" for name in (checkout.name, folder_name(checkout.root)) if name)
    project = next(filter(None, map(project_of, keys)), None)
    # An alias or an isolation may make one folder of a repository a project of its own.
    return project and (
        project_of(f"in:{project}:{folder}") or project_of(f"in:{project}:{checkout.root}") or project
    )


def keys_of(folder: str, checkout: Checkout) -> list[str]:
    """What to look up in the index, the surest first. A path counts only where no mark can."""
    if not checkout.from_git:
        return [f"{'plain' if os.path.isdir(folder) else 'gone'}:{path}" for path in (folder, checkout.root)]
    keys = marks_of(checkout)
    for remote in checkout.remotes:
        path = repository_of(remote).lower()
        if path and folder_name(path) == folder_name(checkout.remote.lower()):  # origin, or what it forks
            keys += [f"remote:{address_of(remote)}", f"remote:{path}"]
            if "." not in address_of(remote).partition("/")[0]:  # an alias in ~/.ssh/config hides the host
                keys.append(f"any-host:{path}")
    if origin := local_origin(checkout):
        keys += marks_of(checkout_of(origin))
    return [*keys, f"unmarked:{checkout.root}", f"unmarked:{folder}"]


def marks_of(checkout: Checkout) -> list[str]:
    """Those of its Git folder, which last through any change of remote, and then its origin's."""
    if not checkout.from_git:
        return []
    origin = address_of(checkout.remotes[0]) if checkout.remote else ""
    if path := local_origin(checkout):
        origin = f"local-{_digits(path)}"
    return [*_git_marks(checkout.git_folder, origin), *([f"remote:{origin}"] if origin else [])]


def address_of(remote: str) -> str:
    """`host/owner/name`, the same over SSH and HTTPS, and without a user, a password or a port."""
    remote = remote.strip().lower()
    found = re.match(r"[\w+]+://(?:[^/]*@)?([^/:]*)[^/]*([^?#]*)|(?:[^/:]*@)?([^/:]*):([^?#]*)", remote)
    if not found:
        return repository_of(remote)
    # `ssh.` is a provider's second door, and `github.com-work` the usual alias for a second key.
    host = re.sub(r"^(?:ssh|altssh|www)\.|(?<=\.(?:com|org))[-_][^.]*$", "", found[1] or found[3] or "")
    parts = (found[2] or found[4] or "").rstrip("/").removesuffix(".git").split("/")
    owners = [part for part in parts[:-2] if part not in ("v3", "scm")]  # Azure's and Bitbucket's prefixes
    return "/".join(part for part in (host, *owners, *parts[-2:]) if part not in ("", "_git"))


def local_origin(checkout: Checkout) -> str:
    """The folder on this machine that it was cloned from, if any."""
    if checkout.remote or not checkout.remotes:
        return ""
    path = os.path.join(checkout.root, os.path.expanduser(checkout.remotes[0].removeprefix("file://")))
    return slashed(os.path.normpath(path)).removesuffix("/.git")


def _git_marks(git_folder: str, origin: str) -> list[str]:
    """Git writes `description` once, so its time is the folder's birth, and a move or a backup keeps it.

    Two folders can be born in one tick of the clock, so each mark adds something: the inode, which a move
    keeps; the path, which a restore keeps; or the start of the history, which a copy keeps.
    """
    try:
        inode = os.stat(git_folder).st_ino
    except OSError:
        return []
    try:
        birth = os.stat(f"{git_folder}/description").st_mtime_ns
    except OSError:
        return [f"git:0-{inode:x}-{_digits(git_folder)}"]  # an inode alone is soon used again
    facts = [str(inode), git_folder]
    if first_move := read_git_file(f"{git_folder}/logs/HEAD", 1_000).partition("\n")[0]:
        facts.append(f"{first_move} {origin}")  # a copy with another origin has become another repository
    return [f"git:{birth:x}-{_digits(fact)}" for fact in facts]


def _digits(text: str) -> str:
    return f"{zlib.crc32(text.encode('utf-8', 'replace')):08x}"
