"""Writing the table that the hook answers from: after a run, after a verdict, and for `rumen refresh`."""

import fcntl
import json
import os
import sqlite3
import time
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import structlog

from rumen.cache.hook_reader import FORMAT, SCHEMA, NoTableError, Table, places_of
from rumen.cache.hook_settings import privacy_words, table_file
from rumen.checkouts import checkout_of, is_home, slashed
from rumen.errors import BlockedError, UsageError
from rumen.hook import TOLD
from rumen.ledger.database import Ledger
from rumen.ledger.stored_snags import failure_rows
from rumen.model import SessionRef
from rumen.present.hook_words import hook_words
from rumen.projects import ProjectRules
from rumen.run.known_failures import known_failures
from rumen.run.rules import gather_rules
from rumen.settings import Settings
from rumen.sources.library import Library
from rumen.sources.opening import open_library
from rumen.text.own_text import BRIEF_CLOSE, BRIEF_OPEN
from rumen.text.privacy import scrub

_HIDING = ("exclude_projects", "isolate_projects", "exclude_types")
_REREAD_SECONDS = 12 * 3_600  # a refresh reads the sources, unless something did so this recently
_TOLD_SECONDS = 30 * 86_400  # as long as Claude Code keeps a session that could be resumed

log = structlog.get_logger()


@dataclass
class Contents:
    """The rows of `hook_reader.SCHEMA`."""

    about: dict[str, Any] = field(default_factory=dict)
    answers: list[tuple[Any, ...]] = field(default_factory=list)
    rules: list[tuple[str, str]] = field(default_factory=list)
    places: dict[str, str] = field(default_factory=dict)


def update_hook_table(ledger: Ledger, settings: Settings, library: Library | None = None) -> None:
    """`settings` are the ledger's. A run gives its library; a verdict needs none.

    A cache that cannot be written fails neither of them.
    """
    if folder := settings.cache_folder():
        try:
            with _locked(folder):
                old = Contents() if library else _read(folder)
                _write(folder, _gather(ledger, _as_strict(settings, old), library, old))
        except (OSError, sqlite3.Error) as error:
            log.warning("hook_table_not_written", folder=str(folder), error=type(error).__name__)
            with suppress(OSError):  # silence is better than a remedy that was just dismissed
                Path(table_file(str(folder))).unlink()


def refresh_hook_table(ledger: Ledger, settings: Settings, sources: Settings | None) -> int:
    """Return how many failures the hook now knows."""
    if not (folder := settings.cache_folder()):
        raise UsageError("RUMEN_CACHE is off, so the hook has no table.", "Set RUMEN_CACHE to on.")
    try:
        with _locked(folder):
            old = _read(folder)
            _write(folder, new := _gather(ledger, _as_strict(settings, old), None, old))
        if sources and time.time() - new.about["sources_read_at"] > _REREAD_SECONDS:
            with _locked(folder, "refresh"), open_library(_as_strict(sources, old)) as library:
                library.list_sessions(None)  # the slow part, during which a verdict need not wait
                with _locked(folder):
                    _write(folder, new := _gather(ledger, _as_strict(settings, old), library, Contents()))
    except (OSError, sqlite3.Error) as error:
        raise BlockedError(
            f"Cannot write the hook's table in {folder}: {getattr(error, 'strerror', error)}.",
            "Make room there, or set XDG_CACHE_HOME to a folder that you can write.",
        ) from None
    return len({failure for _, failure, *_ in new.answers})


def _as_strict(settings: Settings, old: Contents) -> Settings:
    """The shell of a verdict may lack the privacy settings that the run had. Only a run loosens them."""
    earlier = old.about.get("settings", {})
    names = {name: tuple({*earlier.get(name, ()), *getattr(settings, name)}) for name in _HIDING}
    aliases = settings.project_aliases or earlier.get("project_aliases", {})
    return settings.model_copy(update=names | {"project_aliases": aliases})


def _gather(ledger: Ledger, settings: Settings, library: Library | None, old: Contents) -> Contents:
    """What the ledger and the library know, and from `old` what only transcripts had shown."""
    rules, rows = ProjectRules.of(settings), failure_rows(ledger)
    about = _about(settings, rules)
    if about["privacy"] != old.about.get("privacy"):
        old = Contents()
    about["sources_read_at"] = time.time() if library else old.about.get("sources_read_at", 0)

    in_ledger = {key for row in rows for key in row.keys}
    answers = [row for row in old.answers if not (row[-1] or row[0] in in_ledger)]
    for known in known_failures(ledger, rules, library):
        if not known.muted:
            told = (known.keys[0], hook_words(known), json.dumps(known.projects), known.everywhere)
            answers += ((key, *told, not in_ledger.isdisjoint(known.keys)) for key in known.keys)

    lines = [
        (rules.name(project) or project, rule.line)
        for rule in gather_rules(ledger, current=True)
        if all(rules.admits(one) and rules.may_relate(one, rule.projects[0]) for one in rule.projects)
        for project in rule.projects
    ]
    sessions = [hit.session for row in rows for hit in row.history.hits]
    sessions += reversed(library.list_sessions(None, hashed=False)) if library else ()
    places = _places(sessions, rules)
    return Contents(about, answers, lines, places | old.places)


def _about(settings: Settings, rules: ProjectRules) -> dict[str, Any]:
    hiding: dict[str, Any] = {name: sorted(getattr(settings, name)) for name in _HIDING}
    spelt = {f"RUMEN_{name.upper()}": ",".join(names) for name, names in hiding.items()}
    spelt["RUMEN_PROJECT_ALIASES"] = ",".join(map("=".join, settings.project_aliases.items()))
    return {
        "format": FORMAT,
        "opening": BRIEF_OPEN,
        "closing": BRIEF_CLOSE,
        "excluded": sorted(rules.excluded),
        "isolated": sorted(rules.isolated),
        "settings": hiding | {"project_aliases": settings.project_aliases},
        "privacy": sorted(privacy_words(spelt)),
    }


def _places(sessions: Iterable[SessionRef], rules: ProjectRules) -> dict[str, str]:
    """Where the hook finds each project. Of two sessions in one folder, the later counts."""
    admitted = (ref for ref in sessions if rules.admits(ref.project, folder=ref.folder))
    folders = {(ref.folder, rules.name(ref.project)): None for ref in admitted}
    places: dict[str, str] = {}
    checked_out: set[str] = set()
    for folder, project in folders:
        if project and folder:
            checkout = checkout_of(folder)
            found = places_of(slashed(folder), checkout)
            places |= {place: project for place in found if not is_home(place) and scrub(place) == place}
            checked_out |= {project} if checkout.from_git else set()
    # A name alone must do for a project that was worked on elsewhere. It would mix up two that are here.
    for project in sorted({project for _, project in folders if project} - checked_out):
        places |= {f"name:{name.lower()}": project for name in rules.names(project)}
    return places


@contextmanager
def _locked(folder: Path, name: str = "hook") -> Iterator[None]:
    """Held from reading the ledger to replacing the file, so that a run cannot undo a later verdict."""
    (folder / TOLD).mkdir(0o700, parents=True, exist_ok=True)
    folder.chmod(0o700)
    with os.fdopen(os.open(folder / f"{name}.lock", os.O_CREAT | os.O_WRONLY, 0o600), "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def _read(folder: Path) -> Contents:
    with suppress(NoTableError, sqlite3.Error), closing(Table(str(folder))) as table:
        answers = table.database.execute("SELECT * FROM answers").fetchall()
        return Contents(table.about, answers, places=dict(table.database.execute("SELECT * FROM places")))
    return Contents()


def _write(folder: Path, contents: Contents) -> None:
    draft = folder / "hook.draft"
    draft.unlink(missing_ok=True)
    draft.touch(0o600)
    with closing(sqlite3.connect(draft)) as database, database:
        database.executescript(f"PRAGMA journal_mode = OFF; {SCHEMA}")
        database.execute("INSERT INTO about VALUES (?)", [json.dumps(contents.about)])
        database.executemany("INSERT INTO answers VALUES (?, ?, ?, ?, ?, ?)", contents.answers)
        database.executemany("INSERT INTO rules VALUES (?, ?)", contents.rules)
        database.executemany("INSERT INTO places VALUES (?, ?)", contents.places.items())
    draft.replace(table_file(str(folder)))
    for marker in (folder / TOLD).iterdir():
        if time.time() - marker.stat().st_mtime > _TOLD_SECONDS:
            marker.unlink()
