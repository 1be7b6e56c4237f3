"""Whose rules a command or a file is about: by default, those of the repository around it."""

import os
from collections import Counter
from dataclasses import dataclass, replace
from difflib import get_close_matches
from pathlib import Path

from rumen.checkouts import checkout_of, folded, folder_name, is_home, slashed
from rumen.errors import UsageError
from rumen.identity import project_at
from rumen.known_repositories import bare_name, index_of, new_repository, repository_at
from rumen.ledger.database import Ledger
from rumen.ledger.places import admitted_repositories, known_places, known_repositories, project_rules
from rumen.ledger.stored_rules import list_rules, note_written
from rumen.model.repositories import KnownRepository
from rumen.projects import ProjectRules
from rumen.rules.file import FileChanges, write_rules
from rumen.settings import Settings


@dataclass(frozen=True)
class ProjectScope:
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
) -> ProjectScope:
    if project and all_projects:
        raise UsageError("--project and --all-projects contradict each other.", "Give one of them.")
    if all_projects:
        return ProjectScope()
    projects = project_rules(ledger, settings)
    places = known_places(ledger, projects)
    folder = folder or Path.cwd()
    here = project_at(slashed(str(folder)), checkout_of(str(folder)), places.get)
    meant = here
    if project:
        known = {projects.name(one.project) or one.project for one in admitted_repositories(ledger, projects)}
        known.update(places.values())
        meant = project if project in known else _known_name(projects.meant_by(project) or project, known)
    if not meant:
        return ProjectScope()
    # A project with no session yet may share its name with another's folder, so only aliases count here.
    return ProjectScope(
        meant, tuple(ProjectRules.of(settings).names(meant)), top_of(folder) if meant == here else None
    )


def write_file(ledger: Ledger, settings: Settings, file: Path, project: str | None = None) -> FileChanges:
    """A file gets the rules of the repository that holds it, and no others."""
    scope = scope_of_file(ledger, settings, file, project)
    changes = write_rules(file.expanduser(), list_rules(ledger, projects=scope.names))
    path = file.expanduser().resolve()
    note_written(ledger, changes.written, path.relative_to(top_of(path.parent)).as_posix())
    return changes


def scope_of_file(ledger: Ledger, settings: Settings, file: Path, project: str | None) -> ProjectScope:
    holder = scope_of(ledger, settings, folder=file.expanduser().resolve().parent)
    scope = scope_of(ledger, settings, project=project) if project else holder
    if holder.project not in (None, scope.project):
        raise UsageError(
            f"{file} belongs to {holder.project}, so it cannot get the rules of {scope.project}.",
            "Nothing was changed. Leave out --project, or name a file in that repository.",
        )
    if not scope.project:
        raise UsageError(
            f"{file} is in no repository that Rumen knows, so it was left alone.",
            "Run Rumen on a session from there first, or say whose rules it gets with --project.",
        )
    return scope


def adopt_checkout(
    ledger: Ledger, settings: Settings, folder: Path
) -> tuple[str | None, list[KnownRepository]]:
    """The project that a rule made in this folder gets, and its repository if no run has seen that yet."""
    checkout, known = checkout_of(str(folder)), known_repositories(ledger)
    project = scope_of(ledger, settings, folder=folder).project
    if not checkout.from_git or repository_at(slashed(str(folder)), checkout, index_of(known)):
        return project, []
    new = new_repository(checkout, known)
    project = project or new.project
    return project, [replace(new, project=project, folders=dict.fromkeys(new.folders, project))]


def unplaced_rules(ledger: Ledger, settings: Settings, folder: Path) -> dict[str, int]:
    """By project, how many accepted rules reach no checkout, and may be meant for the one in this folder.

    Outside a repository, those whose name several bear.
    """
    known = admitted_repositories(ledger, ProjectRules.of(settings))
    index, here = index_of(known), checkout_of(str(folder))
    names = {bare_name(name) for name in (here.name, folder_name(here.root)) if name}

    def is_settled(one: KnownRepository) -> bool:
        if here.from_git and bare_name(one.project) not in names and here.root not in one.folders:
            return True
        if not one.folders:
            return any(index.get(mark) is one for mark in one.marks)
        has_address = any(address.count("/") > 1 for address in one.marked("remote"))  # any clone has it
        on_disk = (path for path in one.folders if os.path.isdir(path))  # noqa: PTH112 - it never raises
        is_on_disk = any(repository_at(path, checkout_of(path), index) is one for path in on_disk)
        return has_address or is_on_disk or not here.from_git

    settled = {
        scope_of(ledger, settings, folder=folder).project,
        *(one.project for one in known if is_settled(one)),
    }
    unplaced = {one.project for one in known} - settled
    rules = list_rules(ledger, states=["accepted"]) if unplaced else []
    return Counter(name for rule in rules if not rule.everywhere for name in unplaced & set(rule.projects))


def top_of(folder: Path) -> Path:
    """The top of the checkout or worktree that holds the folder, or else the folder."""
    above = (top for top in (folder, *folder.parents) if not is_home(slashed(str(top))))
    return next((top for top in above if (top / ".git").exists()), folder)


def _known_name(typed: str, known: set[str]) -> str:
    spellings = {folded(name): name for name in known}
    if typed in known or folded(typed) in spellings:
        return typed if typed in known else spellings[folded(typed)]
    near = [spellings[name] for name in get_close_matches(folded(typed), spellings, n=1)]
    hint = f"Did you mean {near[0]}?" if near else "`rumen rules list --all-projects` shows the projects."
    raise UsageError(f"Rumen knows no project called {typed[:80]}.", hint)
