"""The repositories that runs have found, for the next run and for the commands that open no source.

They are stored in `places` of the newest job alone, so that an excluded folder's name stays nowhere.
A rule that is added or imported may come before any job, so it carries its repository until the next run.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from pydantic import TypeAdapter
from sqlalchemy import func, literal, select, update

from rumen.checkouts import path_parts
from rumen.known_repositories import as_on_disk, index_of, other_names, with_marks
from rumen.ledger.database import Ledger
from rumen.ledger.stored_jobs import read_single, write_single
from rumen.ledger.tables import IS_RULE, jobs, questions
from rumen.model.keys import text_hash
from rumen.model.repositories import KnownRepository
from rumen.privacy.scrub import scrub
from rumen.projects import ProjectRules
from rumen.settings import Settings


@dataclass(frozen=True)
class KnownPlaces:
    repositories: tuple[KnownRepository, ...] = ()  # oldest first
    # A privacy setting may name any folder or remote, also of an excluded project. So these are hashes.
    names: frozenset[str] = frozenset()
    shared_names: Mapping[str, frozenset[str]] = field(default_factory=dict)  # by all of a project's sessions

    def has_name(self, name: str) -> bool:
        return _hashes([name]) <= self.names

    def covers(self, name: str, project: str) -> bool:
        """Whether every session of the project went by that name."""
        return _hashes([name]) <= self.shared_names.get(_hash(project), frozenset())


_KNOWN, _CARRIED = TypeAdapter(KnownPlaces), TypeAdapter(list[KnownRepository])
_CARRIES = func.jsonb_exists(questions.c.rule, "repositories")
# Rumen's own proposals follow their evidence. Every other rule depends on its project's name.
IS_LASTING = (questions.c.rule["state"].astext != "proposed") | (questions.c.rule["author"].astext != "rumen")


def read_places(ledger: Ledger) -> KnownPlaces:
    return _KNOWN.validate_python(read_single(ledger, jobs.c.places))


def known_repositories(ledger: Ledger) -> list[KnownRepository]:
    """As they are now, hidden ones too. A project that only a rule names is known by that name."""
    known = {one.name: one for one in read_places(ledger).repositories}
    rules = select(questions.c.projects, questions.c.rule["repositories"]).where(IS_RULE)
    rows = ledger.whole().rows(rules.order_by(questions.c.created_at))
    for one in (one for _, carried in rows for one in _CARRIED.validate_python(carried or [])):
        if one.name not in known or known[one.name].is_only_a_name:
            known[one.name] = one
    found = {name for one in known.values() for name in (one.name, one.project, *one.folders.values())}
    return [
        *as_on_disk([*known.values()]),
        *map(only_a_name, sorted({name for row in rows for name in row[0]} - found)),
    ]


def only_a_name(project: str) -> KnownRepository:
    return KnownRepository(project, project, (f"name:{project.lower()}",))


def lasting_repositories(ledger: Ledger) -> list[KnownRepository]:
    """Those whose names the sources must keep. Any other is a guess, which later sessions may improve."""
    ruled = _ruled_projects(ledger)
    known = (one for one in known_repositories(ledger) if not one.is_only_a_name)
    return [one for one in known if one.marked("git") or not ruled.isdisjoint([one.name, one.project])]


def admitted_repositories(ledger: Ledger, rules: ProjectRules) -> list[KnownRepository]:
    return list(filter(None, (_admitted(one, rules) for one in known_repositories(ledger))))


def known_places(ledger: Ledger, rules: ProjectRules) -> dict[str, str]:
    """The index for `identity.project_at`: the project under each key."""
    known = admitted_repositories(ledger, rules)
    places = {key: one.project for key, one in index_of(known).items()}
    for one in known:
        places |= {f"in:{one.project}:{path}": own for path, own in one.folders.items() if own != one.project}
        if places.get(f"name:{one.name.lower()}") == one.project:
            places |= {f"name:{name.lower()}": one.project for name in rules.names(one.project)}
    return {key: rules.name(project) or project for key, project in places.items()}


def project_rules(ledger: Ledger, settings: Settings) -> ProjectRules:
    """The user's rules about projects, in which the name of a folder or a remote stands for its project."""
    rules = ProjectRules.of(settings)
    known = admitted_repositories(ledger, rules)
    paths = [pair for one in known for pair in one.folders.items()]
    paths += [(f"/{name}", one.project) for one in known for name in (one.project, *other_names(one))]
    rules.learn_folders([(path, rules.name(project) or project) for path, project in paths])
    return rules


def renamed_projects(
    ledger: Ledger, found: Sequence[KnownRepository], rules: ProjectRules
) -> dict[str, list[str]]:
    """Where Mnestra or a setting now calls a repository otherwise: the old name, and who had its rules."""
    now = {one.name: one for one in found}
    renamed: dict[str, list[str]] = defaultdict(list)
    for old in read_places(ledger).repositories:
        if not old.is_only_a_name:
            new = now.get(old.name, old)
            is_same = rules.name(old.project) in (new.project, *new.folders.values())
            renamed[old.project].append(old.project if is_same else new.project)
    return {old: new for old, new in renamed.items() if set(new) != {old}}


def remember_places(
    ledger: Ledger,
    found: Sequence[KnownRepository],
    names_of_sessions: Iterable[tuple[str | None, Collection[str]]],
    rules: ProjectRules,
) -> None:
    """Add to what earlier runs and other machines have found: a rule outlives its sessions."""
    stored, ruled = read_places(ledger), _ruled_projects(ledger)
    carrying = [row.id for row in ledger.rows(select(questions.c.id).where(_CARRIES))]
    repositories = []
    for one in _merged(known_repositories(ledger), found, ruled):
        if admitted := _admitted(one, rules):
            repositories.append(admitted)
        elif one.project in ruled and not one.is_only_a_name:  # its rules hold its name anyway
            marks = tuple(f"git:{mark}" for mark in one.marked("git"))
            repositories.append(replace(one, marks=marks, folders={}))
    names = set(stored.names)
    shared: dict[str, frozenset[str]] = {}
    for project, session_names in names_of_sessions:
        hashes = _hashes(session_names)
        names |= hashes
        if project:
            shared[_hash(project)] = hashes & shared.get(_hash(project), hashes)
    known = KnownPlaces(tuple(repositories), frozenset(names), {**stored.shared_names, **shared})
    if known != stored:
        write_single(ledger, jobs.c.places, _KNOWN.dump_python(known, mode="json"))
    if carrying:
        without = questions.c.rule.op("-")(literal("repositories"))
        with ledger.locked() as connection:
            connection.execute(update(questions).where(questions.c.id.in_(carrying)).values(rule=without))


def _merged(
    known: Sequence[KnownRepository], found: Sequence[KnownRepository], ruled: set[str]
) -> list[KnownRepository]:
    merged, index = {one.name: one for one in known}, index_of(known)
    folders = {folder for one in found for folder in one.folders}
    for one in known:  # a guess gives way to a better one
        is_outdated = not (folders.isdisjoint(one.folders) and (one.folders or one.marks))
        if is_outdated and not (one.marked("git") or one.project in ruled):
            del merged[one.name]
    for one in found:
        old = merged.get(one.name)
        if one.is_only_a_name:
            merged.setdefault(one.name, one)
        elif not old or old.is_only_a_name:
            merged[one.name] = one
        else:
            # A recorded remote is less sure than a checkout's, and no repository takes another's mark.
            marks = one.marks if one.marked("git") or not old.marks else ()
            old = with_marks(old, [mark for mark in marks if index.get(mark, old).name == old.name])
            merged[one.name] = replace(one, marks=old.marks, folders={**old.folders, **one.folders})
    placed = {one.project for one in merged.values() if not one.is_only_a_name}
    return [one for one in merged.values() if not (one.is_only_a_name and one.project in placed)]


def _admitted(one: KnownRepository, rules: ProjectRules) -> KnownRepository | None:
    """Without its excluded folders, and without a path or an address that holds a secret."""
    folders = {
        folder: project
        for folder, project in one.folders.items()
        if rules.admits(project, folder=folder) and scrub(folder) == folder
    }
    paths = (f"/{path}" for path in (one.name, *other_names(one)))
    if not all(rules.admits(one.project, folder=path) for path in paths) or (one.folders and not folders):
        return None
    marks = tuple(mark for mark in one.marks if mark.startswith("git:") or scrub(mark) == mark)
    return replace(one, marks=marks, folders=folders) if scrub(one.project) == one.project else None


def _ruled_projects(ledger: Ledger) -> set[str]:
    return {
        name for row in ledger.whole().rows(select(questions.c.projects).where(IS_LASTING)) for name in row[0]
    }


def _hashes(names: Iterable[str]) -> frozenset[str]:
    return frozenset(_hash(part) for name in names for part in path_parts(name))


def _hash(text: str) -> str:
    return text_hash(text)[:12]
