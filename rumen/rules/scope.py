"""Whose rules a command is about: by default, those of the repository that it runs in."""

from collections.abc import Mapping
from dataclasses import dataclass
from difflib import get_close_matches
from pathlib import Path

from rumen.checkouts import checkout_of, folded, is_home, project_at, slashed
from rumen.errors import UsageError
from rumen.ledger.database import Ledger
from rumen.ledger.places import admitted_places, project_rules, read_places
from rumen.ledger.stored_rules import list_rules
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
    projects = project_rules(ledger, settings)
    places = known_places(ledger, projects)
    folder = folder or Path.cwd()
    here = project_at(slashed(str(folder)), checkout_of(str(folder)), places.get)
    known = set(places.values())
    meant = here
    if project:
        meant = project if project in known else _known_name(projects.meant_by(project) or project, known)
    if not meant:
        return Scope()
    # A project with no session yet may share its name with another's folder, so only aliases count here.
    return Scope(
        meant, tuple(ProjectRules.of(settings).names(meant)), top_of(folder) if meant == here else None
    )


def top_of(folder: Path) -> Path:
    """The top of the checkout or worktree that holds the folder, or else the folder."""
    above = (top for top in (folder, *folder.parents) if not is_home(slashed(str(top))))
    return next((top for top in above if (top / ".git").exists()), folder)


def known_places(
    ledger: Ledger, projects: ProjectRules, more: Mapping[str, str] | None = None
) -> dict[str, str]:
    """A project that only a rule names is found by that name."""
    places = admitted_places({**read_places(ledger).projects, **(more or {})}, projects)
    named = {projects.name(name) or name for rule in list_rules(ledger) for name in rule.projects}
    return {f"name:{name.lower()}": name for name in named - set(places.values())} | places


def _known_name(typed: str, known: set[str]) -> str:
    spellings = {folded(name): name for name in known}
    if typed in known or folded(typed) in spellings:
        return typed if typed in known else spellings[folded(typed)]
    near = [spellings[name] for name in get_close_matches(folded(typed), spellings, n=1)]
    hint = f"Did you mean {near[0]}?" if near else "`rumen rules list --all-projects` shows the projects."
    raise UsageError(f"Rumen knows no project called {typed[:80]}.", hint)
