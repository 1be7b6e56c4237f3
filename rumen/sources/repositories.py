"""Which folders are one repository, and what that repository is called."""

import os
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache

from rumen.checkouts import Checkout, checkout_of, folded, folder_name, is_home, slashed
from rumen.identity import address_of, keys_of, local_origin, marks_of
from rumen.known_repositories import free_names, index_of, repository_at, session_mark
from rumen.model.repositories import KnownRepository
from rumen.sources.protocol import Workplace

# So many repositories are called this that the name alone joins no two folders.
COMMON_NAMES = frozenset(
    """admin android api app apps backend cli client code config core demo docs frontend infra ios lib main
    master mobile project repo scripts sdk server service site src test tests tools ui web website worker www
    """.split()  # noqa: SIM905 - a word list reads better so
)


@dataclass(frozen=True, slots=True)
class Repository:
    name: str  # no other repository has it
    root: str  # the checkout that the folder belongs to
    remote: str = ""  # `owner/name`
    marks: tuple[str, ...] = ()  # of all its checkouts


@dataclass(slots=True, eq=False)
class _Root:
    checkout: Checkout
    known_as: str = ""  # the name that the ledger has for it
    is_repository: bool = False
    recorded: list[tuple[str, ...]] = field(default_factory=list)  # the remotes of each session
    remotes: list[str] = field(default_factory=list)  # those that are this repository, the best first

    @property
    def path(self) -> str:
        return self.checkout.root

    @property
    def name(self) -> str:
        return folder_name(self.path) or ""

    @property
    def is_on_disk(self) -> bool:
        return os.path.isabs(self.path) and os.path.isdir(self.path)  # noqa: PTH112, PTH117 - no error

    @property
    def address(self) -> str:
        return address_of(self.checkout.remotes[0]) if self.checkout.remote else ""


def find_repositories(
    workplaces: Mapping[str, Workplace], known: Sequence[KnownRepository] = ()
) -> dict[str, Repository]:
    """By the session's key. One of the `known` keeps its name and its sessions."""
    root_of = _roots({key: place for key, place in workplaces.items() if place.folder}, known)
    roots = sorted({*root_of.values()}, key=lambda root: (-len(root.recorded), root.path, root.known_as))
    found: dict[_Root, Repository] = {}
    for name, group in _named(_grouped([root for root in roots if root.name]), known).items():
        marks = _marks(group)
        found |= {root: Repository(name, root.path, _remote(group), marks) for root in group}
    return {key: found[root] for key, root in root_of.items() if root in found}


def _roots(workplaces: Mapping[str, Workplace], known: Sequence[KnownRepository]) -> dict[str, _Root]:
    index = index_of(known)
    owners = {session: one.name for one in known for session in one.sessions.split()}

    @cache
    def found_at(folder: str) -> tuple[Checkout, str]:
        one = repository_at(slashed(folder), checkout := checkout_of(folder), index)
        return checkout, one.name if one else ""

    roots: dict[tuple[str, str], _Root] = {}
    root_of: dict[str, _Root] = {}
    for key, place in workplaces.items():
        checkout, name = found_at(place.folder)
        if (owner := owners.get(session_mark(key), name)) != name:  # its folder holds another repository now
            checkout = Checkout(checkout.root)
        root = root_of[key] = roots.setdefault((checkout.root, owner), _Root(checkout, owner))
        if checkout.from_git:
            root.checkout = checkout
        root.is_repository |= checkout.from_git or checkout.root != slashed(place.folder)
        root.is_repository |= place.in_repository or bool(place.remotes)
        root.recorded.append(place.remotes)
    for root in roots.values():
        root.remotes = _own_remotes(root)
    by_path = {root.path: root for root in sorted(roots.values(), key=lambda root: root.checkout.from_git)}
    enclosing = {root: _enclosing(root, by_path) for root in roots.values()}
    return {key: enclosing[root] for key, root in root_of.items()}


def _own_remotes(root: _Root) -> list[str]:
    """A session may push to, or open a pull request in, a repository that is not its own."""
    votes = Counter(remote for remotes in root.recorded for remote in remotes)
    ranked = sorted(votes, key=lambda remote: (_last(remote) != folded(root.name), -votes[remote], remote))
    if not (best := root.checkout.remote or next(iter(ranked), "")):
        return []

    def is_the_same(other: str) -> bool:
        """A fork keeps the name. A renamed repository keeps its owner, and sessions record both names."""
        together = sum(best in remotes and other in remotes for remotes in root.recorded)
        return _last(other) == _last(best) or (together > 1 and other.split("/")[0] == best.split("/")[0])

    return [best, *filter(is_the_same, ranked)]


def _enclosing(root: _Root, roots: Mapping[str, _Root]) -> _Root:
    """A folder that is gone belongs to the repository above it, unless it shows itself to be another."""
    above = root.path
    while not (root.checkout.from_git or root.known_as) and not is_home(above := above.rpartition("/")[0]):
        outer = roots.get(above)
        if outer and outer.is_repository and (not root.remotes or root.remotes[0] in outer.remotes):
            root = outer
    return root


def _grouped(roots: list[_Root]) -> list[list[_Root]]:
    leaders: dict[str, str] = {}
    kinds: dict[str, str] = {}  # by leader: its known name, or else its host. No guess joins two that differ

    def node(root: _Root) -> str:
        return f"known {root.known_as}" if root.known_as else root.path

    def leader(key: str) -> str:
        while leaders.get(key, key) != key:
            key = leaders[key]
        return key

    def join(root: _Root, key: str, *, is_sure: bool = False) -> None:
        own, other = leader(node(root)), leader(key)
        told = {kinds[one] for one in (own, other) if one in kinds}
        if is_sure or len(told) < 2:
            leaders[own] = other
            kinds.update((other, kind) for kind in sorted(told))

    for root in roots:
        if root.known_as or root.checkout.from_git:
            kinds[node(root)] = node(root) if root.known_as else f"at {root.address.partition('/')[0]}"
    new = [root for root in roots if root.checkout.from_git and not root.known_as]
    marks = {mark for root in new for mark in marks_of(root.checkout)}
    hosts = {f"any-host:{folded(root.checkout.remote)}": root for root in new if "." in kinds[root.path]}
    for root in new:
        for key in keys_of(root.path, root.checkout):
            if key in marks or key in hosts:
                join(root, hosts[key].path if key in hosts else key, is_sure=True)
    for root in roots:
        remotes = [f"remote {folded(remote)}" for remote in root.remotes]
        for key in remotes or filter(None, [local_origin(root.checkout)]):
            join(root, key)
    certain = {root for root in roots if root.remotes or root.known_as or root.is_on_disk}
    bearers: dict[str, set[str]] = defaultdict(set)
    for root in certain:
        for name in {folded(root.name), *map(_last, root.remotes)}:
            bearers[name].add(leader(node(root)))
    # Where a folder is gone and nothing else tells, its name does, as it does in Mnestra.
    for root in roots:
        if root not in certain and (name := folded(root.name)) not in COMMON_NAMES:
            join(root, next(iter(bearers[name])) if len(bearers[name]) == 1 else f"name {root.name}")
    groups: dict[str, list[_Root]] = defaultdict(list)
    for root in roots:
        groups[leader(node(root))].append(root)
    return list(groups.values())


def _named(groups: list[list[_Root]], known: Sequence[KnownRepository]) -> dict[str, list[_Root]]:
    named: dict[str, list[_Root]] = {}
    namesakes: dict[str, list[list[_Root]]] = defaultdict(list)
    for group in groups:
        if name := max(root.known_as for root in group):
            named[name] = group
            continue
        remote = _remote(group)
        spelt = next((root.name for root in group if folded(root.name) == _last(remote)), None)
        # A worktree of a separate Git folder knows only that folder's name.
        own = min(group, key=lambda root: root.path == root.checkout.git_folder).name
        namesakes[spelt or remote.rpartition("/")[2] or own].append(group)
    for name, rivals in namesakes.items():
        paths = [max(root.address for root in group) or _remote(group) or group[0].path for group in rivals]
        named |= zip(free_names(name, paths, known), rivals, strict=True)
    return named


def _marks(group: list[_Root]) -> tuple[str, ...]:
    """A remote that a transcript records has no host, and counts only where no checkout was ever seen."""
    marks = {mark for root in group for mark in marks_of(root.checkout)}
    return tuple(sorted(marks or {f"remote:{folded(remote)}" for root in group for remote in root.remotes}))


def _remote(group: list[_Root]) -> str:
    return next((root.remotes[0] for root in group if root.remotes), "")


def _last(remote: str) -> str:
    return folded(remote.rpartition("/")[2])
