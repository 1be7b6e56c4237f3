"""The user's rules about projects and memory types."""

from collections.abc import Iterable, Mapping
from typing import Self

from rumen.errors import UsageError
from rumen.settings import Settings


class ProjectRules:
    """Aliases, exclusions and isolation. A rule may use any of a project's names."""

    def __init__(
        self,
        aliases: Mapping[str, str] | None = None,
        excluded: Iterable[str] = (),
        isolated: Iterable[str] = (),
        excluded_types: Iterable[str] = (),
    ) -> None:
        self._names = {old: _last_name(old, aliases or {}) for old in aliases or {}}
        self.excluded = frozenset(self._names.get(name, name) for name in excluded)
        self.isolated = frozenset(self._names.get(name, name) for name in isolated)
        self.excluded_types = frozenset(excluded_types)

    @classmethod
    def of(cls, settings: Settings) -> Self:
        return cls(
            settings.project_aliases,
            settings.exclude_projects,
            settings.isolate_projects,
            settings.exclude_types,
        )

    def name(self, project: str | None) -> str | None:
        return self._names.get(project, project) if project else project

    def names(self, project: str | None) -> list[str]:
        """Every name of the project: a row keeps the one that it had when it was written."""
        name = self.name(project)
        return [name, *(old for old, new in self._names.items() if new == name)] if name else []

    def admits(self, project: str | None, source_type: str | None = None) -> bool:
        return self.name(project) not in self.excluded and source_type not in self.excluded_types

    def may_relate(self, one: str | None, other: str | None) -> bool:
        """An isolated project relates to itself alone, in both directions."""
        one, other = self.name(one), self.name(other)
        return one == other or not (one in self.isolated or other in self.isolated)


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
