"""The user's rules about projects and memory types."""

import re
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from functools import lru_cache
from typing import Self

from rumen.checkouts import folded, is_named, path_parts
from rumen.errors import UsageError
from rumen.near_names import is_near
from rumen.settings import Settings

# By the name that a session's folder once gave it: the projects that such sessions are in now.
FormerNames = Mapping[str, Sequence[str]]
AS_SPELT = "!"  # after a name in a privacy setting: it is no typo, however much it resembles another
# These are on too many paths for a name that resembles them to mean them.
_PLAIN_FOLDERS = frozenset({"home", "users", "root", "code", "repos", "projects", "documents", "worktrees"})


class ProjectRules:
    """Aliases, exclusions and isolation. A rule may use any of a project's names, in any letter case."""

    def __init__(
        self,
        aliases: Mapping[str, str] | None = None,
        excluded: Collection[str] = (),
        isolated: Collection[str] = (),
        excluded_types: Iterable[str] = (),
        former_names: FormerNames | None = None,
    ) -> None:
        self._renames = {old: _last_name(old, aliases or {}) for old in aliases or {}}
        self.aliases = {folded(old): new for old, new in self._renames.items()}
        self._as_spelt = self._with_aliases(
            name for name in (*excluded, *isolated) if name.endswith(AS_SPELT)
        )
        self.excluded = self._with_aliases(excluded)
        self.isolated = self._with_aliases(isolated)
        self._excluded_types = frozenset(map(_type_name, excluded_types))
        self.former_names = former_names or {}

    @classmethod
    def of(cls, settings: Settings, former_names: FormerNames | None = None) -> Self:
        return cls(
            settings.project_aliases,
            settings.exclude_projects,
            settings.isolate_projects,
            settings.exclude_types,
            former_names,
        )

    def name(self, project: str | None) -> str | None:
        if not (project and self.aliases):
            return project
        return self._renames.get(project) or self.aliases.get(folded(project), project)

    def meant_by(self, typed: str | None) -> str | None:
        """The one project that a user means, who may still call it by its folder's name."""
        now = self.former_names.get(typed or "", ())
        return self.name(now[0] if len(now) == 1 else typed)

    def names(self, project: str | None) -> list[str]:
        """Every name of the project: a row keeps the one that it had when it was written."""
        if not project:
            return []
        now = {self.name(one) for one in (project, *self.former_names.get(project, ()))}
        former = (old for old, new in self.former_names.items() if now.issuperset(new))
        aliases = (old for old, new in self._renames.items() if new in now)
        return list(
            dict.fromkeys(
                filter(None, [self.meant_by(project), *sorted(filter(None, now)), *aliases, *former])
            )
        )

    def admits(self, project: str | None, source_type: str | None = None, folder: str = "") -> bool:
        return _type_name(source_type or "") not in self._excluded_types and not any(
            is_named(name, project, folder) for name in self.excluded
        )

    def is_isolated(self, project: str | None, folder: str = "") -> bool:
        """What a `Library` hands out needs no folder: there the project's name alone tells."""
        return any(is_named(name, project, folder) for name in self.isolated)

    def may_relate(self, one: str | None, other: str | None) -> bool:
        """An isolated project relates to itself alone, in both directions."""
        return self.name(one) == self.name(other) or not (self.is_isolated(one) or self.is_isolated(other))

    def refuse_near_misses(
        self, places: Collection[tuple[str | None, str]], exists: Callable[[str], bool] = lambda _: False
    ) -> None:
        """Stop at a name that matches none of these projects and folders, but resembles one that shows.

        `exists` knows the names that were matched elsewhere. Any other name is a project with no session yet.
        """
        shown = [(project, folder) for project, folder in places if self.admits(project, None, folder)]
        joined = [place for place in shown if not self.is_isolated(*place)]
        for setting, names, exposed in (
            ("EXCLUDE", self.excluded, shown),
            ("ISOLATE", self.isolated, joined),
        ):
            for name in sorted(names - self._as_spelt):
                if not (exists(name) or any(is_named(name, *place) for place in places)):
                    _refuse_if_near(f"RUMEN_{setting}_PROJECTS", name, exposed)

    def _with_aliases(self, names: Iterable[str]) -> frozenset[str]:
        bare = (name.removesuffix(AS_SPELT) for name in names)
        given = {folded(name): name for name in bare if name}
        targets = {folded(new) for old, new in self._renames.items() if folded(old) in given} | set(given)
        renames = (pair for pair in self._renames.items() if folded(pair[1]) in targets)
        return frozenset({*given.values(), *(name for pair in renames for name in pair)})


def _refuse_if_near(setting: str, name: str, places: Collection[tuple[str | None, str]]) -> None:
    projects = sorted({project for project, _ in places if project}, key=lambda real: (len(real), real))
    folders = sorted({part for _, folder in places for part in path_parts(folder)} - _PLAIN_FOLDERS)
    near = [real for real in projects if is_near(name, real)] or [
        real for real in folders if is_near(name, real)
    ]
    if near:
        mend = f"Write {' or '.join(near[:3])}."
    elif not set(folded(name).split()).isdisjoint(map(folded, projects)):
        mend = f"Put commas between names: {','.join(name.split())}."
    else:
        return
    raise UsageError(
        f"{setting} names {name}, but no project is called that, so it hides nothing.",
        f"{mend} If you do mean a project that has no session yet, write {name}{AS_SPELT} instead.",
    )


@lru_cache(maxsize=256)
def _type_name(spelt: str) -> str:
    """`bugfix` and `Bug-Fix` are `bug_fix`."""
    return re.sub(r"[-_ ]", "", folded(spelt))


def _last_name(name: str, aliases: Mapping[str, str]) -> str:
    """Follow a project through several renames."""
    seen = {name}
    while aliases.get(name, name) != name:
        name = aliases[name]
        if name in seen:
            raise UsageError(
                f"RUMEN_PROJECT_ALIASES leads from {name} back to {name}.",
                "Point every old name at one new name.",
            )
        seen.add(name)
    return name
