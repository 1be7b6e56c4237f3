"""The user's rules about projects and memory types."""

import re
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from typing import Self

from rumen.checkouts import folded, is_named
from rumen.errors import UsageError
from rumen.settings import Settings

# By the name that a session's folder once gave it: the projects that such sessions are in now.
FormerNames = Mapping[str, Sequence[str]]


class ProjectRules:
    """Aliases, exclusions and isolation. A rule may use any of a project's names, in any letter case."""

    def __init__(
        self,
        aliases: Mapping[str, str] | None = None,
        excluded: Iterable[str] = (),
        isolated: Iterable[str] = (),
        excluded_types: Iterable[str] = (),
        former_names: FormerNames | None = None,
    ) -> None:
        self._renames = {old: _last_name(old, aliases or {}) for old in aliases or {}}
        self.aliases = {folded(old): new for old, new in self._renames.items()}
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

    def _with_aliases(self, names: Iterable[str]) -> frozenset[str]:
        given = {folded(name): name for name in names}
        targets = {folded(new) for old, new in self._renames.items() if folded(old) in given} | set(given)
        renames = (pair for pair in self._renames.items() if folded(pair[1]) in targets)
        return frozenset({*given.values(), *(name for pair in renames for name in pair)})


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
