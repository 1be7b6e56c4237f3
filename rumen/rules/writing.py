"""Choosing the rules that a file gets: those of the repository that holds it, and no others."""

from pathlib import Path

from rumen.errors import UsageError
from rumen.ledger import stored_rules
from rumen.ledger.database import Ledger
from rumen.rules.file import FileChanges, write_rules
from rumen.rules.scope import Scope, scope_of
from rumen.settings import Settings


def write_file(ledger: Ledger, settings: Settings, file: Path, project: str | None = None) -> FileChanges:
    scope = scope_of_file(ledger, settings, file, project)
    changes = write_rules(file.expanduser(), stored_rules.list_rules(ledger, projects=scope.names))
    stored_rules.note_written(ledger, changes.written)
    return changes


def scope_of_file(ledger: Ledger, settings: Settings, file: Path, project: str | None) -> Scope:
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
