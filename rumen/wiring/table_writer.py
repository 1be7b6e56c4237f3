"""Writing the table that the hook answers from. It is a projection of the ledger, always built whole."""

import json
import sqlite3
import time
import zlib
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any

import structlog

from rumen.atomic import replacing
from rumen.errors import BlockedError, UsageError
from rumen.folders import enforcing_folder
from rumen.ledger.database import Ledger
from rumen.ledger.places import known_places
from rumen.ledger.stored_rules import list_rules
from rumen.ledger.visibility import for_readers
from rumen.model.rules import Rule
from rumen.privacy.own_text import BRIEF_CLOSE, BRIEF_OPEN, defused
from rumen.projects import ProjectRules
from rumen.rules.block import as_markdown, current_receipts
from rumen.rules.figures import is_back
from rumen.rules.lines import names_a_home_folder
from rumen.settings import Settings
from rumen.wiring.hook_markers import TOLD
from rumen.wiring.hook_notices import TIMES
from rumen.wiring.table_reader import FORMAT, HIDING, SCHEMA, NoTableError, Table, table_file

_LOCK_SECONDS = 20
_TOLD_SECONDS = 30 * 86_400  # as long as Claude Code keeps a session that could be resumed

log = structlog.get_logger()


def update_hook_table(ledger: Ledger, settings: Settings, *, may_loosen: bool = False) -> None:
    """After a run or a decision, neither of which fails for a cache that cannot be written.

    `settings` are the ledger's. Only a run `may_loosen` the privacy settings that the table was made with.
    """
    if folder := settings.cache_folder():
        try:
            _build(folder, ledger, settings, may_loosen=may_loosen)
        except (OSError, sqlite3.Error) as error:
            log.warning("hook_table_not_written", folder=str(folder), error=type(error).__name__)
            with suppress(OSError):  # silence is better than a rule that was just rejected
                Path(table_file(str(folder))).unlink()


def refresh_hook_table(ledger: Ledger, settings: Settings) -> int:
    """Return how many rules now answer a failure."""
    if not (folder := settings.cache_folder()):
        raise UsageError("RUMEN_CACHE is off, so the hook has no table.", "Set RUMEN_CACHE to on.")
    try:
        return _build(folder, ledger, settings, may_loosen=False)
    except (OSError, sqlite3.Error) as error:
        raise BlockedError(
            f"Cannot write the hook's table in {folder}: {getattr(error, 'strerror', error)}.",
            "Make room there, or set XDG_CACHE_HOME to a folder that you can write.",
        ) from None


def as_strict_as_the_table(settings: Settings, folder: Path) -> Settings:
    """A shell may lack the privacy settings that the last run had, so they are added to its own."""
    earlier: dict[str, Any] = {}
    with suppress(NoTableError), closing(Table(str(folder), any_format=True)) as table:
        earlier = table.about["settings"]
    names = {name: tuple({*earlier.get(name, ()), *getattr(settings, name)}) for name in HIDING}
    aliases = settings.project_aliases or earlier.get("project_aliases", {})
    return settings.model_copy(update=names | {"project_aliases": aliases})


def _build(folder: Path, ledger: Ledger, settings: Settings, *, may_loosen: bool) -> int:
    with (
        _locked(folder),
        replacing(Path(table_file(str(folder)))) as draft,
        closing(sqlite3.connect(draft)) as database,
        database,
    ):
        if not may_loosen:
            settings = as_strict_as_the_table(settings, folder)
        database.executescript(f"PRAGMA journal_mode = OFF; {SCHEMA}")
        failures = _fill(database, for_readers(ledger, settings), settings, folder)
    for marker in (folder / TOLD).iterdir():
        if time.time() - marker.lstat().st_mtime > _TOLD_SECONDS:
            marker.unlink()
    return failures


def _fill(database: sqlite3.Connection, ledger: Ledger, settings: Settings, folder: Path) -> int:
    """Return how many rules answer a failure."""
    policy = ProjectRules.of(settings)
    hiding: dict[str, Any] = {name: sorted(getattr(settings, name)) for name in HIDING}
    rules = list_rules(ledger, states=["accepted", "proposed"])
    rules = [rule for rule in rules if not names_a_home_folder(rule.line)]  # 0.1.0 accepted any words
    failures = sum(rule.accepted and rule.kind == "snag" for rule in rules)
    about = {
        "format": FORMAT,
        "failures": failures,
        "back": [mark for rule in rules for mark in _if_it_keeps_coming_back(rule, policy)],
        "opening": BRIEF_OPEN,
        "closing": BRIEF_CLOSE,
        "excluded": sorted(policy.excluded),
        "isolated": sorted(policy.isolated),
        "settings": hiding | {"project_aliases": settings.project_aliases},
    }
    database.execute("INSERT INTO about VALUES (?)", [json.dumps(about)])
    database.executemany("INSERT INTO places VALUES (?, ?)", known_places(ledger, policy).items())
    database.executemany("INSERT INTO enforced VALUES (?, ?, ?)", _mark_enforced(rules, folder))
    for rule in rules:
        projects = [policy.name(name) or name for name in rule.projects if policy.admits(name)]
        if rule.accepted:
            scopes = [None] if rule.everywhere else projects
            rows = [(rule.id.hex, project, defused(rule.line)) for project in scopes]
            database.executemany("INSERT INTO rules VALUES (?, ?, ?)", rows)
            database.executemany(
                "INSERT INTO rule_keys VALUES (?, ?)", [(key, rule.id.hex) for key in rule.keys]
            )
            if (receipts := current_receipts(rule)) and not rule.everywhere:
                facts = json.dumps([as_markdown(rule.line), receipts, rule.written_to])
                database.execute("INSERT INTO written VALUES (?, ?)", [rule.id.hex, facts])
        elif not rule.quiet:
            database.executemany("INSERT INTO proposals VALUES (?)", [[project] for project in projects])
    return failures


def _if_it_keeps_coming_back(rule: Rule, policy: ProjectRules) -> list[tuple[str | None, str]]:
    """Each of its projects, with a name under which the user is told once. New words get a new name."""
    if not (rule.accepted and rule.effect and rule.effect.hit_since >= TIMES and is_back(rule)):
        return []
    name = f"{rule.id.hex}-{rule.effect.accepted_at.timestamp():.0f}"
    return (
        [(None, name)]
        if rule.everywhere
        else [(policy.name(one) or one, name) for one in rule.projects if policy.admits(one)]
    )


def _mark_enforced(rules: Sequence[Rule], folder: Path) -> list[tuple[str, str, str]]:
    """Keep a file in the enforcing folder for each enforced check, and return its row of the table.

    The file's time names the period, since the hook misses a session's calls between two periods.
    """
    marks, rows, kept = Path(enforcing_folder()), [], set()
    for rule in rules:
        if rule.accepted and rule.enforced and rule.check:
            check = json.dumps(rule.check, sort_keys=True)
            kept.add(mark := marks / f"{folder.name}-{rule.id.hex}-{zlib.crc32(check.encode())}")
            if not mark.exists():
                marks.mkdir(0o700, parents=True, exist_ok=True)
                mark.touch(0o600)
            rows.append((rule.id.hex, f"{rule.id.hex}-{mark.stat().st_mtime_ns}", check))
    for mark in set(marks.glob(f"{folder.name}-*")) - kept:
        mark.unlink()
    with suppress(OSError):  # unless a rule of any database is enforced
        marks.rmdir()
    return rows


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    """Held from reading the rules to replacing the file, so that a run cannot undo a later decision."""
    (folder / TOLD).mkdir(0o700, parents=True, exist_ok=True)
    folder.chmod(0o700)
    (lock := folder / "hook.lock").touch(0o600)
    if lock.stat().st_size:  # it is damaged: nothing is ever written to it
        lock.write_bytes(b"")
    # SQLite's lock works on every system, and gives up on a worker that has frozen.
    with closing(sqlite3.connect(lock, timeout=_LOCK_SECONDS, isolation_level=None)) as database:
        database.executescript("PRAGMA journal_mode = MEMORY; BEGIN EXCLUSIVE")
        yield
