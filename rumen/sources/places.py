"""Where each session took place, by all that the stores know of it together."""

import re
import statistics
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import PurePosixPath

from rumen.checkouts import (
    checkout_of,
    flattened,
    flattened_worktree,
    folded,
    folder_name,
    is_flattened,
    is_named,
    slashed,
)
from rumen.known_repositories import bare_name, session_mark
from rumen.model.repositories import KnownRepository
from rumen.model.sessions import SessionRef, known_project
from rumen.projects import ProjectRules
from rumen.sources.protocol import Workplace
from rumen.sources.repositories import COMMON_NAMES, Repository, find_repositories


@dataclass(frozen=True, slots=True)
class Place:
    project: str | None
    folder: str = ""
    admitted: bool = True
    also_called: tuple[str, ...] = ()  # every name and path that a privacy setting is tried on


class Places:
    def __init__(
        self,
        policy: ProjectRules,
        workplaces: Mapping[str, Workplace],
        in_mnestra: Mapping[str, SessionRef],
        mnestras_projects: Callable[[], Iterable[str]],
        known: Sequence[KnownRepository] = (),
    ) -> None:
        """Both mappings go by the session's key."""
        self._policy = policy
        self._workplaces = workplaces
        self._in_mnestra = in_mnestra
        self._of_sessions = find_repositories(workplaces, known)
        self._repositories = {workplaces[key].folder: one for key, one in self._of_sessions.items()}
        self._by_flattened = {flattened(folder): folder for folder in sorted(self._repositories)}
        paths = {_transcripts_folder(ref) for ref in in_mnestra.values() if not known_project(ref.project)}
        folders = {folder_in(path)[1] for path in paths} - {""}
        names = {
            *(repository.name for repository in self._repositories.values()),
            *(mnestras_projects() if folders else ()),
        }
        self._guesser = NameGuesser(filter(known_project, names), folders)
        self._known: dict[tuple[str | None, str, str, Repository | None], Place] = {}

    def of_session(self, key: str, ref: SessionRef | None = None) -> Place | None:
        """None if neither Mnestra nor a transcript holds it. `ref` is Mnestra's, if it was just read."""
        ref, workplace = ref or self._in_mnestra.get(key), self._workplaces.get(key)
        if not (ref or workplace):
            return None
        path = _transcripts_folder(ref) if ref else ""
        facts = (
            ref.project if ref else None,
            workplace.folder if workplace else "",
            path,
            self._of_sessions.get(key),
        )
        if facts not in self._known:
            self._known[facts] = self._place(*facts)
        place = self._known[facts]
        visited = filter(None, map(self._guarded.get, workplace.visited if workplace else ()))
        return replace(place, admitted=False) if any(self._crosses(place, to) for to in visited) else place

    def of_note(self, project: str | None, key: str | None) -> Place:
        """The place of something that a store files under a project of its own."""
        session = self.of_session(key) if key else None
        admitted = self._policy.admits(project) and (not session or session.admitted)
        if not session:
            return Place(self._policy.name(project), admitted=admitted)
        stays = self._is_meant(project) and not self._policy.is_isolated(session.project)
        stays |= self._policy.is_isolated(project)
        return Place(
            self._policy.name(project) if stays else session.project or project, session.folder, admitted
        )

    def projects_by_folder(self) -> set[tuple[str, str]]:
        places = filter(None, map(self.of_session, {*self._workplaces, *self._in_mnestra}))
        return {(place.folder, place.project) for place in places if place.admitted and place.project}

    def repositories(self) -> list[KnownRepository]:
        """Those in which an admitted session took place."""
        sessions: dict[str, list[tuple[str, Repository, Place]]] = defaultdict(list)
        for key, repository in sorted(self._of_sessions.items()):
            if (place := self.of_session(key)) and place.admitted and known_project(place.project):
                sessions[repository.name].append((key, repository, place))
        found = []
        for name, within in sessions.items():
            folders = {slashed(place.folder): place.project or name for _, _, place in within}
            at_the_top = [folders[one.root] for _, one, _ in within if one.root in folders]
            project = statistics.mode(at_the_top or folders.values())
            folders = {one.root: project for _, one, _ in within} | folders
            keys = " ".join(session_mark(key) for key, _, _ in within)
            found.append(KnownRepository(name, project, within[0][1].marks, folders, keys))
        return found

    def names_of_sessions(self) -> set[tuple[str | None, tuple[str, ...]]]:
        places = filter(None, map(self.of_session, {*self._workplaces, *self._in_mnestra}))
        return {(place.project, place.also_called) for place in places}

    def names_and_folders(self) -> set[tuple[str | None, str]]:
        """All that a privacy setting could match."""
        places = filter(None, map(self.of_session, {*self._workplaces, *self._in_mnestra}))
        found = {(place.project, place.folder) for place in places}
        found |= {(name, "") for place in self._guarded.values() for name in place.also_called}
        found |= {(folder_name(folder), folder) for folder in self._repositories}
        return found | {(repo.remote or repo.name, repo.root) for repo in self._of_sessions.values()}

    def _place(
        self, stored: str | None, folder: str, transcripts_folder: str, repository: Repository | None
    ) -> Place:
        flat, below_home = folder_in(transcripts_folder)
        folder = folder or self._by_flattened.get(flat, "")
        repository = repository or self._repositories.get(folder, Repository("", ""))
        own_name, root_name = folder_name(folder), folder_name(repository.root)
        name: str | None
        if stored and self._is_meant(stored):
            name = stored
        elif folder:
            names = (own_name, root_name, repository.name, repository.name.rpartition("/")[2])
            name = next((alias for alias in names if alias and folded(alias) in self._policy.aliases), None)
            name = name or self._chosen_names.get(repository.name, repository.name) or stored
        else:
            name = self._guesser.name(below_home) or stored
        is_bare = folded(name or "") == bare_name(repository.name) != folded(repository.name)
        if is_bare and self._policy.name(name) == name:  # Mnestra gives namesakes one name
            name = repository.name
        name, folder = self._policy.name(name), folder or flat
        also_called = [(name, folder), (stored, repository.root), (own_name, ""), (repository.remote, "")]
        also_called.append((repository.name, ""))
        admitted = all(self._policy.admits(project, None, path) for project, path in also_called)
        every_name = tuple(text for pair in also_called for text in pair if text)
        project = self._within_border(name, folder, repository.root, also_called)
        return Place(project, folder, admitted, every_name)

    @cached_property
    def _guarded(self) -> dict[str, Place]:
        """The excluded or isolated ones among all the folders that sessions worked in."""
        if not (self._policy.excluded or self._policy.isolated):
            return {}
        by_root = {one.root: one for one in self._of_sessions.values()}
        guarded = {}
        for folder in {folder for one in self._workplaces.values() for folder in one.visited}:
            checkout = checkout_of(folder)
            # A folder that is gone belongs to the repository above it.
            roots = [
                checkout.root,
                *map(str, () if checkout.from_git else PurePosixPath(checkout.root).parents),
            ]
            unknown = Repository(checkout.name or "", checkout.root, checkout.remote)
            place = self._place(None, folder, "", next(filter(None, map(by_root.get, roots)), unknown))
            if not place.admitted or self._policy.is_isolated(place.project):
                guarded[folder] = place
        return guarded

    def _crosses(self, start: Place, guarded: Place) -> bool:
        """A session that enters an isolated project from outside holds both sides, so neither may have it."""
        return not guarded.admitted or not any(
            is_named(border, start.project) and is_named(border, guarded.project)
            for border in self._policy.isolated
        )

    def _is_meant(self, project: str | None) -> bool:
        """`global` is no project, unless a setting makes it one."""
        return bool(known_project(self._policy.name(project))) or self._policy.is_isolated(project)

    def _within_border(
        self, name: str | None, folder: str, root: str, also_called: list[tuple[str | None, str]]
    ) -> str | None:
        """Give an isolated session a name that shows it, so that whoever knows the name knows the border."""
        borders = [
            border
            for border in sorted(self._policy.isolated)
            if any(is_named(border, *pair) for pair in also_called)
        ]
        inside = "" if is_flattened(folder) else slashed(folder).removeprefix(root.rpartition("/")[0])
        parts = inside.split("/") if inside != slashed(folder) else [folder_name(folder), folder_name(root)]
        # A subfolder or a clone that is isolated by its own name stays apart from the rest of its repository.
        for part in reversed(parts):
            if part and any(is_named(border, part) for border in borders):
                return name if is_named(part, name) else self._policy.name(part)
        if not borders or self._policy.is_isolated(name):
            return name
        return f"{borders[0]}/{name}" if name else borders[0]

    @cached_property
    def _chosen_names(self) -> dict[str, str]:
        """By a repository's name: what Mnestra's sessions there, or an alias, call it."""
        votes: dict[str, Counter[str]] = defaultdict(Counter)
        targets = set(self._policy.aliases.values())
        for key, repository in sorted(self._of_sessions.items()):
            ref, root_name = self._in_mnestra.get(key), folder_name(repository.root)
            if name := (ref and known_project(ref.project)) or (root_name if root_name in targets else None):
                votes[repository.name][name] += 1
        return {name: counted.most_common(1)[0][0] for name, counted in votes.items()}


def _transcripts_folder(ref: SessionRef) -> str:
    return slashed(ref.transcript_path).rpartition("/")[0]


# Where a transcript is not at hand, Mnestra's `transcript_path` is all that tells its folder. Claude Code
# turns every mark of the folder's path into a hyphen, so nothing tells `shop/api` from `shop-api`.
_PATH = re.compile(r"(?:(.*)/\.claude[^/]*|.*)/projects/((?:[A-Za-z]-)?-[^/]*)")
_HOME = re.compile(
    r"(?i)(?:[a-z]-|-mnt-[a-z](?=-))?(?:(?:-var)?-(?:home|users)-[^-]+|-root|(?:-private)?-tmp)?(?:-|$)"
)
# Folders in which people keep projects. Below the first, only those that hardly begin a project's name.
_KEEPS_PROJECTS = re.compile(
    r"(?i)(?:(?:code|coding|dev|developer|development|git|go|opt|srv|source|tmp|work|var-www)-)?"
    r"(?:(?:desktop|documents|downloads|onedrive|github(?:-com)?|\w*projects|repos|repositories|sites|src"
    r"|workspaces?)-)*"
)
# Codex puts an id before the repository's name.
_BELOW_A_POOL = re.compile(r"(?:codex-worktrees-[^-]+|worktrees?|conductor-workspaces)-(.+)")
_WORKTREES_OWN_NAME = re.compile(r"-(?:(?:feat|feature|fix|bugfix|hotfix|chore|issue|pr)-.*|[^-]*)$")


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
        guesses = {folder: guess for folder in sorted(folders) if (guess := _plain_guess(folder))}
        self._sure = {flattened(name).lower(): name for name in sorted(known)}
        self._names = {guess.lower(): guess for guess in guesses.values()} | self._sure
        outside_pools = (guess for folder, guess in guesses.items() if not _BELOW_A_POOL.search(folder))
        self._checkouts = {*map(str.lower, outside_pools), *self._sure}

    def name(self, folder: str) -> str | None:
        guess = _plain_guess(folder)
        lies_in_its_checkout = guess and "--" in folder and "root" in flattened_worktree(folder)
        is_settled = lies_in_its_checkout or guess.lower() in self._checkouts
        if not is_settled and (checkout := self._checkout_of_worktree(folder)):
            guess = self._names[checkout]
        elif "both" in flattened_worktree(folder):  # a worktree's name may have several words
            return next((self._names[name] for name in _beginnings(guess) if name in self._names), guess)
        if not guess or guess.lower() in self._sure:
            return self._sure.get(guess.lower())
        words = guess.lower().split("-")  # it may lie below a folder of the user's own naming
        endings = ("-".join(words[start:]) for start in range(1, len(words)))
        shorter = (end for end in endings if "-" in end or (end in self._sure and end not in COMMON_NAMES))
        return next((self._names[name] for name in shorter if name in self._names), guess)

    def _checkout_of_worktree(self, folder: str) -> str | None:
        """Below a tool's `worktrees`, the path begins with the name with which its checkout's path ends."""
        below = _BELOW_A_POOL.search(folder)
        for name in reversed(_beginnings(below[1]) if below else []):
            ending_so = [checkout for checkout in self._checkouts if checkout.endswith(f"-{name}")]
            if name in self._checkouts:
                return name
            if len(ending_so) == 1 and name not in COMMON_NAMES:
                return ending_so[0]
        return None


def _beginnings(name: str) -> list[str]:
    """In lower case, the shortest first."""
    words = name.lower().split("-")
    return ["-".join(words[: count + 1]) for count in range(len(words))]


def _plain_guess(folder: str) -> str:
    told = flattened_worktree(folder)
    if "name" in told:
        return told["name"]
    if "both" in told:
        return _WORKTREES_OWN_NAME.sub("", told["both"]) or told["both"]
    # With the hyphen, a session begun in `~/code` itself has no project.
    return _KEEPS_PROJECTS.sub("", f"{told['root']}-", count=1).strip("-")
