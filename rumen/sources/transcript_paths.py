"""A project from the text of Mnestra's `transcript_path`, where the transcript itself is not at hand.

Claude Code files a transcript under its folder's path with every mark turned into a hyphen. So nothing
tells `shop/api` from `shop-api`, and the name found here is a good guess.
"""

import re
from collections.abc import Iterable

from rumen.checkouts import flattened
from rumen.sources.repositories import COMMON_NAMES

_PATH = re.compile(r"(?:(.*)/\.claude[^/]*|.*)/projects/((?:[A-Za-z]-)?-[^/]*)")
_HOME = re.compile(
    r"(?i)(?:[a-z]-|-mnt-[a-z](?=-))?(?:(?:-var)?-(?:home|users)-[^-]+|-root|(?:-private)?-tmp)?(?:-|$)"
)
_WORKTREE = re.compile(r"(?:--[a-z]+)?-+(?:worktrees?|-conductor)-.*")
# These hold the repository's name and then the worktree's.
_POOL = re.compile(r"(?:(?:.*-)?conductor-workspaces|(?:-[a-z]+-)?-?worktrees)-(.+)")
_CODEX_POOL = re.compile(r"-codex-worktrees-[^-]+-")
# Folders in which people keep projects. Below the first, only those that hardly begin a project's name.
_KEEPS_PROJECTS = re.compile(
    r"(?i)(?:(?:code|coding|dev|developer|development|git|go|opt|srv|source|tmp|work|var-www)-)?"
    r"(?:(?:desktop|documents|downloads|onedrive|github(?:-com)?|\w*projects|repos|repositories|sites|src"
    r"|workspaces?)-)*"
)


def folder_in(transcripts_folder: str) -> tuple[str, str]:
    """Return the flattened folder and its part below the home folder. Both are empty for any other path."""
    if not (found := _PATH.fullmatch(transcripts_folder[:2_000])):
        return "", ""
    folder, home = flattened(found[2]), flattened(found[1] or "")
    if home and f"{folder}-".lower().startswith(f"{home}-".lower()):  # a user's name may hold a mark
        return folder, folder[len(home) + 1 :]
    return folder, _HOME.sub("", folder, count=1)


class NameGuesser:
    def __init__(self, known: Iterable[str], folders: Iterable[str]) -> None:
        """Take the names that projects are known to have, and all folders as they lie below home."""
        self._names = {name.lower(): name for folder in sorted(folders) if (name := _plain_guess(folder))}
        self._sure = {flattened(name).lower(): name for name in sorted(known)}
        self._names |= self._sure

    def name(self, folder: str) -> str | None:
        if not (guess := _plain_guess(folder)) or guess.lower() in self._sure:
            return self._sure.get(guess.lower())
        words = guess.lower().split("-")
        if _POOL.fullmatch(folder) and not _CODEX_POOL.match(
            folder
        ):  # a worktree's name may have several words
            shorter = ["-".join(words[:count]) for count in range(1, len(words))]
        else:  # it may lie below a folder of the user's own naming
            endings = ("-".join(words[start:]) for start in range(1, len(words)))
            shorter = [
                one for one in endings if "-" in one or (one in self._sure and one not in COMMON_NAMES)
            ]
        return next((self._names[one] for one in shorter if one in self._names), guess)


def _plain_guess(folder: str) -> str:
    if _CODEX_POOL.match(folder):
        return _CODEX_POOL.sub("", folder)
    if pool := _POOL.fullmatch(folder):
        return pool[1].rpartition("-")[0] or pool[1]
    # With the hyphen, a session begun in `~/code` itself has no project.
    return _KEEPS_PROJECTS.sub("", f"{_WORKTREE.sub('', folder)}-", count=1).strip("-")
