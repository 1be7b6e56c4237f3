"""Which folders are one repository, and what that repository is called."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from rumen.checkouts import checkout_of, folded, folder_name, is_home, repository_of, slashed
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


@dataclass(slots=True, eq=False)
class _Root:
    path: str
    from_git: bool = False
    is_repository: bool = False
    cloned_from: str = ""  # another checkout on this machine
    configured: str = ""  # origin, in Git's files
    recorded: list[tuple[str, ...]] = field(default_factory=list)  # the remotes of each session
    remotes: list[str] = field(default_factory=list)  # those that are this repository, the best first

    @property
    def name(self) -> str:
        return folder_name(self.path) or ""


def find_repositories(workplaces: Iterable[Workplace]) -> dict[str, Repository]:
    """By folder, as it was given."""
    root_of = _roots([place for place in workplaces if place.folder])
    roots = sorted({*root_of.values()}, key=lambda root: (-len(root.recorded), root.path))
    groups = _grouped([root for root in roots if root.name])
    found = {
        root: Repository(name, root.path, _remote(group))
        for name, group in _named(groups).items()
        for root in group
    }
    return {folder: found[root] for folder, root in root_of.items() if root in found}


def _roots(workplaces: list[Workplace]) -> dict[str, _Root]:
    roots: dict[str, _Root] = {}
    root_of: dict[str, _Root] = {}
    for place in workplaces:
        if place.folder not in root_of:
            checkout = checkout_of(place.folder)
            root = root_of[place.folder] = roots.setdefault(checkout.root, _Root(checkout.root))
            root.from_git |= checkout.from_git
            root.is_repository |= checkout.from_git or checkout.root != slashed(place.folder)
            for origin in checkout.remotes[:1]:
                root.configured = repository_of(origin)
                root.cloned_from = slashed(origin).removesuffix("/.git")
        root = root_of[place.folder]
        root.is_repository |= place.in_repository or bool(place.remotes)
        root.recorded.append(place.remotes)
    for root in roots.values():
        root.remotes = _own_remotes(root)
    return {folder: _enclosing(root, roots) for folder, root in root_of.items()}


def _own_remotes(root: _Root) -> list[str]:
    """A session may push to, or open a pull request in, a repository that is not its own."""
    votes = Counter(remote for remotes in root.recorded for remote in remotes)
    ranked = sorted(votes, key=lambda remote: (_last(remote) != folded(root.name), -votes[remote], remote))
    if not (best := root.configured or next(iter(ranked), "")):
        return []

    def is_the_same(other: str) -> bool:
        """A fork keeps the name. A renamed repository keeps its owner, and sessions record both names."""
        together = sum(best in remotes and other in remotes for remotes in root.recorded)
        return _last(other) == _last(best) or (together > 1 and other.split("/")[0] == best.split("/")[0])

    return [best, *filter(is_the_same, ranked)]


def _enclosing(root: _Root, roots: Mapping[str, _Root]) -> _Root:
    """A folder that is gone belongs to the repository above it, unless it shows itself to be another."""
    above = root.path
    while not root.from_git and not is_home(above := above.rpartition("/")[0]):
        outer = roots.get(above)
        if outer and outer.is_repository and (not root.remotes or root.remotes[0] in outer.remotes):
            root = outer
    return root


def _grouped(roots: list[_Root]) -> list[list[_Root]]:
    leaders: dict[str, str] = {}

    def leader(key: str) -> str:
        while leaders.get(key, key) != key:
            key = leaders[key]
        return key

    def join(root: _Root, key: str) -> None:
        leaders[leader(root.path)] = leader(key)

    for root in roots:
        for key in [f"remote {folded(remote)}" for remote in root.remotes] or filter(
            None, [root.cloned_from]
        ):
            join(root, key)
    known: dict[str, set[str]] = defaultdict(set)
    for root in roots:
        for name in {folded(root.name), *map(_last, root.remotes)} if root.remotes or root.from_git else ():
            known[name].add(leader(root.path))
    # Where nothing else tells, a folder's name does, as it does in Mnestra.
    for root in roots:
        if not (root.remotes or root.from_git or (name := folded(root.name)) in COMMON_NAMES):
            join(root, next(iter(known[name])) if len(known[name]) == 1 else f"name {root.name}")
    groups: dict[str, list[_Root]] = defaultdict(list)
    for root in roots:
        groups[leader(root.path)].append(root)
    return list(groups.values())


def _named(groups: list[list[_Root]]) -> dict[str, list[_Root]]:
    """Namesakes are told apart by their owners, or else by the folders above them."""
    namesakes: dict[str, list[list[_Root]]] = defaultdict(list)
    for group in groups:
        remote = _remote(group)
        spelt = next((root.name for root in group if folded(root.name) == _last(remote)), None)
        namesakes[spelt or remote.rpartition("/")[2] or group[0].name].append(group)
    named: dict[str, list[_Root]] = {}
    for name, rivals in namesakes.items():
        paths = [(_remote(group) or group[0].path).split("/")[:-1] for group in rivals]
        for depth in range(max(map(len, paths)) + 1):
            names = ["/".join([*filter(None, path[max(len(path) - depth, 0) :]), name]) for path in paths]
            if len(set(names)) == len(names):
                break
        for qualified, group in zip(names, rivals, strict=True):
            named[qualified] = [*named.get(qualified, ()), *group]
    return named


def _remote(group: list[_Root]) -> str:
    return next((root.remotes[0] for root in group if root.remotes), "")


def _last(remote: str) -> str:
    return folded(remote.rpartition("/")[2])
