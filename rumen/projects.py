"""The user's rules about projects and memory types."""

import re
import unicodedata
from collections.abc import Callable, Collection, Iterable, Mapping
from difflib import SequenceMatcher
from functools import lru_cache
from typing import Self

from rumen.checkouts import folded, folder_name, is_flattened, is_named, path_parts
from rumen.errors import UsageError
from rumen.settings import Settings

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
    ) -> None:
        self._renames = {old: _last_name(old, aliases or {}) for old in aliases or {}}
        self.aliases = {folded(old): new for old, new in self._renames.items()}
        self._as_spelt = self._with_aliases(
            name for name in (*excluded, *isolated) if name.endswith(AS_SPELT)
        )
        self.excluded = self._with_aliases(excluded)
        self.isolated = self._with_aliases(isolated)
        self._excluded_types = frozenset(map(_type_name, excluded_types))
        self._in_folders: dict[str, set[str]] = {}  # projects, by the name of a folder of theirs

    @classmethod
    def of(cls, settings: Settings) -> Self:
        return cls(
            settings.project_aliases,
            settings.exclude_projects,
            settings.isolate_projects,
            settings.exclude_types,
        )

    def name(self, project: str | None) -> str | None:
        if not (project and self.aliases):
            return project
        return self._renames.get(project) or self.aliases.get(folded(project), project)

    def learn_folders(self, projects_by_folder: Collection[tuple[str, str]]) -> None:
        """From now on a folder's name stands for its project, unless a project has that name."""
        projects = {project for _, project in projects_by_folder}
        for folder, project in projects_by_folder:
            if not is_flattened(folder) and (name := folder_name(folder)) and name not in projects:
                self._in_folders.setdefault(name, set()).add(project)

    def meant_by(self, typed: str | None) -> str | None:
        """The one project that a user means, who may call it by its folder's name."""
        projects = self._in_folders.get(typed or "", set())
        return self.name(min(projects) if len(projects) == 1 else typed)

    def names(self, project: str | None) -> list[str]:
        """Every name of the project: a row keeps the one that it had when it was written."""
        if not (meant := self.meant_by(project)):
            return []
        return list(dict.fromkeys([meant, *(old for old, new in self._renames.items() if new == meant)]))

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


_MIN_PART_CHARS = 4  # a shorter string is a part of too many names by chance
_LONG_NAME_CHARS = 8  # from here on, two slips are taken for a typo
_MAX_WORDS = 12


def is_near(typed: str, real: str) -> bool:
    """Other separators, accents or order, a typo, a part of the name, or the name with a little more."""
    typed_words, real_words = _words(typed), _words(real)[-_MAX_WORDS:]
    given, whole = "".join(typed_words), "".join(real_words)
    if not (given and whole):
        return False
    last_part = "".join(_words(re.split(r"[/\\:]", typed.rstrip("/\\"))[-1].removesuffix(".git")))
    if last_part == whole or sorted(typed_words) == sorted(real_words) or given in real_words:
        return True
    if given in whole and len(given) >= _MIN_PART_CHARS:
        return True
    # `shop-admin` is another project than `shop`, but `big-bank-repo` is hardly another than `big-bank`.
    if whole in given and len(whole) >= max(_LONG_NAME_CHARS, 0.7 * len(given)):
        return True
    parts = (
        "".join(real_words[start:end])
        for start in range(len(real_words))
        for end in range(start + 1, len(real_words) + 1)
    )
    long_parts = (part for part in parts if len(part) > _MIN_PART_CHARS + 1)
    return any(_is_typo(given, name) for name in (whole, *long_parts))


def _words(name: str) -> list[str]:
    letters = unicodedata.normalize("NFKD", name.casefold())
    return re.findall(r"[^\W_]+", "".join(char for char in letters if not unicodedata.combining(char)))


def _is_typo(typed: str, real: str) -> bool:
    allowed = 2 if len(real) >= _LONG_NAME_CHARS else 1
    if abs(len(typed) - len(real)) > allowed or max(len(typed), len(real)) < _MIN_PART_CHARS:
        return False
    if sorted(typed) == sorted(real) and sum(map(str.__ne__, typed, real)) == 2:  # two letters swapped
        return True
    edits = SequenceMatcher(None, typed, real).get_opcodes()
    return sum(max(i2 - i1, j2 - j1) for edit, i1, i2, j1, j2 in edits if edit != "equal") <= allowed
