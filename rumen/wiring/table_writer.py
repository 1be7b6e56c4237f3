"""Writing the table that the hook answers from: after a run, after a verdict, and for `rumen refresh`."""

import json
import sqlite3
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple

import structlog

from rumen.atomic import replacing
from rumen.errors import BlockedError, UsageError
from rumen.findings.known_failures import known_failures
from rumen.ledger.database import Ledger
from rumen.ledger.finding import failure_rows
from rumen.ledger.places import places_of_sessions
from rumen.ledger.stored_rules import list_rules
from rumen.ledger.visibility import for_readers
from rumen.model import KnownFailure, Rule
from rumen.privacy.own_text import BRIEF_CLOSE, BRIEF_OPEN, defused
from rumen.projects import ProjectRules
from rumen.rules.scope import known_places
from rumen.settings import Settings
from rumen.snags.changes import FOLDER, QUOTES
from rumen.snags.harmless import as_told_unasked
from rumen.snags.wording import in_projects
from rumen.sources.library import Library
from rumen.sources.opening import open_library
from rumen.text.markup import code
from rumen.text.phrases import count
from rumen.wiring.hook import TOLD
from rumen.wiring.table_reader import FORMAT, HIDING, SCHEMA, NoTableError, Table, table_file
from rumen.wording import day

_REREAD_SECONDS = 12 * 3_600  # a refresh reads the sources, unless something did so this recently
_LOCK_SECONDS = 20
_TOLD_SECONDS = 30 * 86_400  # as long as Claude Code keeps a session that could be resumed

log = structlog.get_logger()


class _AnswerRow(NamedTuple):
    key: str
    failure: str
    words: str
    projects: str
    everywhere: bool
    from_ledger: bool  # else only transcripts show it, since too few sessions hit it for a row


@dataclass
class _TableRows:
    """The rows of `table_reader.SCHEMA`."""

    about: dict[str, Any] = field(default_factory=dict)
    answers: list[_AnswerRow] = field(default_factory=list)
    rules: list[Rule] = field(default_factory=list)
    places: dict[str, str] = field(default_factory=dict)
    proposals: list[str] = field(default_factory=list)  # the project of each


def update_hook_table(ledger: Ledger, settings: Settings, library: Library | None = None) -> None:
    """`settings` are the ledger's. A run gives its library; a verdict needs none.

    A cache that cannot be written fails neither of them.
    """
    if folder := settings.cache_folder():
        try:
            if library:
                _from_sources(folder, ledger, settings, library)
            else:
                _from_ledger(folder, ledger, settings)
        except (OSError, sqlite3.Error) as error:
            log.warning("hook_table_not_written", folder=str(folder), error=type(error).__name__)
            with suppress(OSError):  # silence is better than a remedy that was just dismissed
                Path(table_file(str(folder))).unlink()


def table_stamp(settings: Settings) -> int | None:
    """It changes whenever the table is written, damaged or deleted."""
    folder = settings.cache_folder()
    with suppress(OSError):
        return Path(table_file(str(folder))).stat().st_ctime_ns if folder else 0
    return None


def refresh_hook_table(ledger: Ledger, settings: Settings, sources: Settings | None) -> int:
    """Return how many failures the hook now knows."""
    if not (folder := settings.cache_folder()):
        raise UsageError("RUMEN_CACHE is off, so the hook has no table.", "Set RUMEN_CACHE to on.")
    try:
        table = _from_ledger(folder, ledger, settings)
        if sources and time.time() - table.about["sources_read_at"] > _REREAD_SECONDS:
            with open_library(_as_strict(sources, table)) as library:
                table = _from_sources(folder, ledger, _as_strict(settings, table), library)
    except (OSError, sqlite3.Error) as error:
        raise BlockedError(
            f"Cannot write the hook's table in {folder}: {getattr(error, 'strerror', error)}.",
            "Make room there, or set XDG_CACHE_HOME to a folder that you can write.",
        ) from None
    return len({answer.failure for answer in table.answers})


def _from_sources(folder: Path, ledger: Ledger, settings: Settings, library: Library) -> _TableRows:
    # The slow part comes before the lock, so that no verdict waits for it.
    known = known_failures(ledger, library.rules, library)
    places = places_of_sessions(reversed(library.list_sessions(None, hashed=False)), library.rules)
    with _locked(folder):
        start = _TableRows(_about(settings) | {"sources_read_at": time.time()}, places=places)
        return _write(folder, _completed(start, known, for_readers(ledger, settings), library.rules))


def _from_ledger(folder: Path, ledger: Ledger, settings: Settings) -> _TableRows:
    """What only the transcripts had shown is kept, unless a privacy setting has changed."""
    with _locked(folder):
        start = _read(folder)
        settings = _as_strict(settings, start)
        about, rules = _about(settings), ProjectRules.of(settings)
        ledger = for_readers(ledger, settings)
        if any(about[key] != start.about.get(key) for key in ("format", "settings")):
            start = _TableRows(about | {"sources_read_at": 0})
        return _write(folder, _completed(start, known_failures(ledger, rules), ledger, rules))


def as_strict_as_the_table(settings: Settings, cache: Path) -> Settings:
    return _as_strict(settings, _read(cache))


def _as_strict(settings: Settings, old: _TableRows) -> Settings:
    """The shell of a verdict may lack the privacy settings that the run had. Only a run loosens them."""
    earlier = old.about.get("settings", {})
    names = {name: tuple({*earlier.get(name, ()), *getattr(settings, name)}) for name in HIDING}
    aliases = settings.project_aliases or earlier.get("project_aliases", {})
    return settings.model_copy(update=names | {"project_aliases": aliases})


def _completed(
    start: _TableRows, known: list[KnownFailure], ledger: Ledger, rules: ProjectRules
) -> _TableRows:
    """Add the known failures and the rules, by the verdicts as they stand now."""
    rows = failure_rows(ledger)
    in_ledger = {key for row in rows for key in row.signatures}
    decided = list_rules(ledger, states=["accepted", "rejected"])
    muted = {key for row in rows if row.dismissed for key in row.signatures}
    muted |= {key for rule in decided if not rule.accepted for key in rule.keys}
    answers = [answer for answer in start.answers if not (answer.from_ledger or answer.key in in_ledger)]
    for failure in known:
        keys, remedy = failure.keys, failure.snag.remedy
        if remedy and remedy.harmless and not failure.muted and muted.isdisjoint(keys):
            told = (keys[0], _words_for(failure), json.dumps(failure.projects), failure.everywhere)
            answers += (_AnswerRow(key, *told, not in_ledger.isdisjoint(keys)) for key in keys)
    accepted = [
        replace(
            rule, projects=tuple(rules.name(name) or name for name in rule.projects if rules.admits(name))
        )
        for rule in decided
        if rule.accepted
    ]
    remembered = places_of_sessions((hit.session for row in rows for hit in row.history.hits), rules)
    places = known_places(ledger, rules, remembered | start.places)
    waiting = (rule for rule in list_rules(ledger, states=["proposed"]) if not rule.quiet)
    proposals = [rules.name(name) or name for rule in waiting for name in rule.projects]
    return _TableRows(start.about, answers, accepted, places, proposals)


def _about(settings: Settings) -> dict[str, Any]:
    rules = ProjectRules.of(settings)
    hiding: dict[str, Any] = {name: sorted(getattr(settings, name)) for name in HIDING}
    return {
        "format": FORMAT,
        "opening": BRIEF_OPEN,
        "closing": BRIEF_CLOSE,
        "excluded": sorted(rules.excluded),
        "isolated": sorted(rules.isolated),
        "settings": hiding | {"project_aliases": settings.project_aliases},
    }


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    """Held from reading the verdicts to replacing the file, so that a run cannot undo a later verdict."""
    (folder / TOLD).mkdir(0o700, parents=True, exist_ok=True)
    folder.chmod(0o700)
    (lock := folder / "hook.lock").touch(0o600)
    if lock.stat().st_size:  # it is damaged: nothing is ever written to it
        lock.write_bytes(b"")
    # SQLite's lock works on every system, and gives up on a worker that has frozen.
    with closing(sqlite3.connect(lock, timeout=_LOCK_SECONDS, isolation_level=None)) as database:
        database.executescript("PRAGMA journal_mode = MEMORY; BEGIN EXCLUSIVE")
        yield


def _read(folder: Path) -> _TableRows:
    with suppress(NoTableError, sqlite3.Error), closing(Table(str(folder), any_format=True)) as table:
        if table.about["format"] != FORMAT:  # an upgrade must not lose its privacy settings
            return _TableRows(table.about)
        answers = [_AnswerRow(*row) for row in table.database.execute("SELECT * FROM answers")]
        return _TableRows(table.about, answers, places=dict(table.database.execute("SELECT * FROM places")))
    return _TableRows()


def _write(folder: Path, contents: _TableRows) -> _TableRows:
    with (
        replacing(Path(table_file(str(folder)))) as draft,
        closing(sqlite3.connect(draft)) as database,
        database,
    ):
        database.executescript(f"PRAGMA journal_mode = OFF; {SCHEMA}")
        database.execute("INSERT INTO about VALUES (?)", [json.dumps(contents.about)])
        database.executemany("INSERT INTO answers VALUES (?, ?, ?, ?, ?, ?)", contents.answers)
        for rule in contents.rules:
            scopes = [None] if rule.everywhere else rule.projects
            rows = [(rule.id.hex, project, defused(rule.line)) for project in scopes]
            database.executemany("INSERT INTO rules VALUES (?, ?, ?)", rows)
            database.executemany(
                "INSERT INTO rule_keys VALUES (?, ?)", [(key, rule.id.hex) for key in rule.keys]
            )
        database.executemany("INSERT INTO places VALUES (?, ?)", contents.places.items())
        database.executemany("INSERT INTO proposals VALUES (?)", zip(contents.proposals, strict=False))
    for marker in (folder / TOLD).iterdir():
        if time.time() - marker.lstat().st_mtime > _TOLD_SECONDS:
            marker.unlink()
    return contents


def _words_for(known: KnownFailure) -> str:
    """What the hook tells an agent: facts, and never orders.

    For other projects the snag has neither an error nor a failing command.
    """
    snag, remedy = known.snag, known.snag.remedy
    assert remedy
    sessions = count(snag.sessions_hit, "earlier session") + defused(in_projects(known.projects))
    happened = f"{sessions} hit this error, last on {day(snag.last_hit)}"
    failing = _quoted(snag.command) if snag.command else "the command"
    if remedy.how == "ran":
        how = f"{failing} passed after this was run"
    elif remedy.change == QUOTES:
        how = "it worked once the glob or path was quoted"
    elif remedy.without:
        how = f"it worked without {_quoted(remedy.without)}"
    elif remedy.change == FOLDER:
        how = "it worked from another folder"
    else:
        how = f"this worked in place of {failing}"
    among = f"In {count(remedy.times, 'session')}"
    error = f": {_quoted(snag.error)}" if snag.error else "."
    return f"{happened}{error}\n{among}, {how}: {_quoted(as_told_unasked(remedy))}"


def _quoted(text: str) -> str:
    return code(defused(text))
