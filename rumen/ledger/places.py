"""Which folder is which project, as runs have found it, for the commands that open no source.

It is stored in `places` of the newest job and of no other, so that an excluded folder's name stays nowhere.
"""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field

from pydantic import TypeAdapter

from rumen.checkouts import checkout_of, is_home, path_parts, places_of, slashed
from rumen.ledger.database import Ledger
from rumen.ledger.stored_jobs import read_single, write_single
from rumen.ledger.tables import jobs
from rumen.model.keys import text_hash
from rumen.model.sessions import SessionRef
from rumen.privacy.scrub import scrub
from rumen.projects import ProjectRules
from rumen.settings import Settings


@dataclass(frozen=True)
class KnownPlaces:
    projects: Mapping[str, str] = field(default_factory=dict)  # by folder, `remote:OWNER/NAME` or `name:NAME`
    # A privacy setting may name any folder or remote, also of an excluded project. So these are hashes.
    names: frozenset[str] = frozenset()
    shared_names: Mapping[str, frozenset[str]] = field(default_factory=dict)  # by all of a project's sessions

    def has_name(self, name: str) -> bool:
        return _hashes([name]) <= self.names

    def covers(self, name: str, project: str) -> bool:
        """Whether every session of the project went by that name."""
        return _hashes([name]) <= self.shared_names.get(_hash(project), frozenset())


_KNOWN = TypeAdapter(KnownPlaces)


def read_places(ledger: Ledger) -> KnownPlaces:
    return _KNOWN.validate_python(read_single(ledger, jobs.c.places))


def project_rules(ledger: Ledger, settings: Settings) -> ProjectRules:
    """The user's rules about projects, in which a folder's name stands for its project."""
    rules = ProjectRules.of(settings)
    rules.learn_folders(admitted_places(read_places(ledger).projects, rules).items())
    return rules


def remember_places(
    ledger: Ledger,
    sessions: Iterable[SessionRef],
    names_of_sessions: Iterable[tuple[str | None, Collection[str]]],
    rules: ProjectRules,
) -> None:
    """Add to what earlier runs and other machines have found: a rule outlives its sessions."""
    stored = read_places(ledger)
    found = places_of_sessions(sessions, rules)
    # A project that is now known by its folders is no longer known by its name alone.
    kept = {
        place: project
        for place, project in admitted_places(stored.projects, rules).items()
        if not (place.startswith("name:") and project in found.values())
    }
    names = set(stored.names)
    shared: dict[str, frozenset[str]] = {}
    for project, session_names in names_of_sessions:
        hashes = _hashes(session_names)
        names |= hashes
        if project:
            shared[_hash(project)] = hashes & shared.get(_hash(project), hashes)
    known = KnownPlaces(kept | found, frozenset(names), {**stored.shared_names, **shared})
    if known != stored:
        write_single(ledger, jobs.c.places, _KNOWN.dump_python(known, mode="json"))


def new_names(ledger: Ledger, sessions: Iterable[SessionRef], rules: ProjectRules) -> dict[str, str]:
    """By the old ones. A project that was named after its folder is renamed by its first remote."""
    stored, found = read_places(ledger).projects, places_of_sessions(sessions, rules)
    still_meant = {*found.values(), *(name for place, name in stored.items() if place.startswith("remote:"))}
    return {
        name: found[place] for place, name in stored.items() if place in found and name not in still_meant
    }


def places_of_sessions(sessions: Iterable[SessionRef], projects: ProjectRules) -> dict[str, str]:
    """Where each project is found. Of two sessions in one folder, the later counts."""
    admitted = (ref for ref in sessions if projects.admits(ref.project, folder=ref.folder))
    folders = {(ref.folder, projects.name(ref.project)): None for ref in admitted}
    places: dict[str, str] = {}
    checked_out: set[str] = set()
    for folder, project in folders:
        if project and folder:
            checkout = checkout_of(folder)
            found = places_of(slashed(folder), checkout)
            places |= {place: project for place in found if not is_home(place)}
            if checkout.from_git:
                checked_out.add(project)
    # A name alone must do for a project that was worked on elsewhere. It would mix up two that are here.
    for project in sorted({project for _, project in folders if project} - checked_out):
        places |= {f"name:{name.lower()}": project for name in projects.names(project)}
    return {place: name for place, name in places.items() if scrub(f"{place} {name}") == f"{place} {name}"}


def admitted_places(places: Mapping[str, str], projects: ProjectRules) -> dict[str, str]:
    return {
        place: projects.name(project) or project
        for place, project in places.items()
        if projects.admits(project, folder=place.removeprefix("remote:").removeprefix("name:"))
    }


def _hashes(names: Iterable[str]) -> frozenset[str]:
    return frozenset(_hash(part) for name in names for part in path_parts(name))


def _hash(text: str) -> str:
    return text_hash(text)[:12]
