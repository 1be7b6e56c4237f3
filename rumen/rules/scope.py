"""Whose rules a command is about: by default, those of the repository that it runs in."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from difflib import get_close_matches
from pathlib import Path

from rumen.checkouts import checkout_of, folded, is_home, places_of, project_at, repository_of, slashed
from rumen.errors import UsageError
from rumen.ledger import stored_jobs
from rumen.ledger.database import Ledger
from rumen.ledger.stored_places import read_places, store_places
from rumen.ledger.stored_rules import list_rules
from rumen.model import SessionRef
from rumen.privacy.scrub import scrub
from rumen.projects import ProjectRules
from rumen.settings import Settings


@dataclass(frozen=True)
class Scope:
    """With no `project`, it is about all of them."""

    project: str | None = None
    names: tuple[str, ...] = ()  # every name that the project's rows may have
    root: Path | None = None  # the top of the checkout, if the folder is in that project


def scope_of(
    ledger: Ledger,
    settings: Settings,
    *,
    project: str | None = None,
    all_projects: bool = False,
    folder: Path | None = None,
) -> Scope:
    if project and all_projects:
        raise UsageError("--project and --all-projects contradict each other.", "Give one of them.")
    if all_projects:
        return Scope()
    last = stored_jobs.last_job(ledger, ours=True, status="done")
    projects = ProjectRules.of(settings, last.report.get("former_names") if last else None)
    places = known_places(ledger, projects)
    folder = folder or Path.cwd()
    here = project_at(slashed(str(folder)), checkout_of(str(folder)), places.get)
    meant = _known_name(projects.meant_by(project) or project, set(places.values())) if project else here
    if not meant:
        return Scope()
    return Scope(meant, tuple(projects.names(meant)), top_of(folder) if meant == here else None)


def top_of(folder: Path) -> Path:
    """The top of the checkout or worktree that holds the folder, or else the folder."""
    above = (top for top in (folder, *folder.parents) if not is_home(slashed(str(top))))
    return next((top for top in above if (top / ".git").exists()), folder)


def name_of_repository(folder: Path) -> str | None:
    """What sessions in this Git repository will be filed under."""
    checkout = checkout_of(str(folder))
    names = [*filter(None, map(repository_of, checkout.remotes[:1])), checkout.root]
    return names[0].rpartition("/")[2] if checkout.from_git else None


def known_places(
    ledger: Ledger, projects: ProjectRules, more: Mapping[str, str] | None = None
) -> dict[str, str]:
    """A project that only a rule names is found by that name."""
    places = _admitted(read_places(ledger) | dict(more or {}), projects)
    named = {projects.name(name) or name for rule in list_rules(ledger) for name in rule.projects}
    return {f"name:{name.lower()}": name for name in named - set(places.values())} | places


def remember_places(ledger: Ledger, sessions: Iterable[SessionRef], projects: ProjectRules) -> None:
    """Add to what earlier runs and other machines have found: a rule outlives its sessions."""
    stored = read_places(ledger)
    found = places_of_sessions(sessions, projects)
    # A project that is now known by its folders is no longer known by its name alone.
    kept = {
        place: project
        for place, project in _admitted(stored, projects).items()
        if not (place.startswith("name:") and project in found.values())
    }
    if kept | found != stored:
        store_places(ledger, kept | found)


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


def _admitted(places: Mapping[str, str], projects: ProjectRules) -> dict[str, str]:
    return {
        place: projects.name(project) or project
        for place, project in places.items()
        if projects.admits(project, folder=place.removeprefix("remote:").removeprefix("name:"))
    }


def _known_name(typed: str, known: set[str]) -> str:
    spellings = {folded(name): name for name in known}
    if typed in known or folded(typed) in spellings:
        return typed if typed in known else spellings[folded(typed)]
    near = [spellings[name] for name in get_close_matches(folded(typed), spellings, n=1)]
    hint = f"Did you mean {near[0]}?" if near else "`rumen rules list --all-projects` shows the projects."
    raise UsageError(f"Rumen knows no project called {typed[:80]}.", hint)
