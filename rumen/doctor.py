"""The checks behind `rumen doctor`, in the order in which a run would stumble over them. They only read."""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Literal

from rumen.errors import RumenError
from rumen.ledger import stored_jobs
from rumen.ledger.access import check_ledger, protections_missing
from rumen.ledger.claims import assess
from rumen.ledger.database import Ledger
from rumen.ledger.places import lasting_repositories
from rumen.model.sessions import MNESTRA
from rumen.postgres import Server
from rumen.present.run_warnings import failure_warning, rewording_warning, stale_warning
from rumen.privacy.scrub import scrub
from rumen.run.backlog import MAX_CATCH_UP
from rumen.run.privacy_checks import blind_spots, unmatched_names
from rumen.run.retraction import check_quotes
from rumen.settings import Settings
from rumen.sources.library import Library
from rumen.sources.mnestra import catalogue
from rumen.sources.mnestra.reader import QueryError, Reader
from rumen.sources.mnestra.store import Mnestra
from rumen.sources.opening import open_library
from rumen.text.phrases import count, span
from rumen.wiring.setup import (
    calls_this_rumen,
    installed_agents,
    is_wired,
    last_heard,
    launcher,
    plan,
    switched_off,
)
from rumen.wiring.table_reader import HookSettings, NoTableError, open_table
from rumen.wording import day

Level = Literal["ok", "warn", "fail"]


@dataclass(frozen=True)
class Check:
    name: str
    level: Level
    detail: str

    def as_dict(self) -> dict[str, object]:
        return {"name": self.name, "pass": self.level != "fail", "level": self.level, "detail": self.detail}


class Checks:
    def __init__(self) -> None:
        self.all: list[Check] = []
        self.exit_code = 0

    def add(self, name: str, fine: str, warning: str | None = None) -> None:
        self.all.append(Check(name, "warn" if warning else "ok", scrub(warning or fine)))

    @contextmanager
    def trying(self, name: str) -> Iterator[None]:
        """An error inside becomes a failed check of that name, and the rest of the block is skipped."""
        try:
            yield
        except RumenError as error:
            self.all.append(Check(name, "fail", scrub(str(error))))
            self.exit_code = max(self.exit_code, error.exit_code)


def examine(settings: Settings | None, ledger_settings: Settings) -> Checks:
    """`settings` lead to the sources; without them only the ledger is checked."""
    checks, server = Checks(), Server.of(ledger_settings)
    with checks.trying("connection"), closing(Reader(server)) as reader:
        _connection(checks, reader)
    if checks.exit_code:
        return checks

    with closing(Ledger(server)) as ledger:
        with checks.trying("migrations"):
            checks.add("migrations", f"Rumen's tables are at migration {check_ledger(ledger, writing=True)}.")
            exposed = " ".join(protections_missing(ledger))
            warning = exposed and f"Rumen's tables may be readable through Supabase's API. Run: {exposed}"
            checks.add("exposure", "Row security is on, and the web roles have no grant.", warning)
        migrated = not checks.exit_code
        if settings is None:
            checks.add("sources", "", "No source was checked. Pass --source, or set RUMEN_SOURCES.")
        elif _store_is_readable(checks, settings):
            known = lasting_repositories(ledger) if migrated else []
            with checks.trying("sources"), open_library(settings, known=known) as library:
                _sources(checks, settings, library, ledger.now())
                if migrated:
                    _parked(checks, ledger, library)
                    unchecked = " ".join(check_quotes(ledger, library, dry_run=True).warnings)
                    checks.add("quotes", "Every stored quote can be checked against its source.", unchecked)
        if migrated:
            with checks.trying("last_run"):
                _recent_runs(checks, ledger, ledger_settings)
                if not_reworded := rewording_warning(ledger, ledger_settings):
                    checks.add("rewording", "", not_reworded)
            hook_check(checks, ledger_settings, has_sources=bool(settings and settings.sources))
            _agents(checks, ledger_settings)
        with checks.trying("typescript_rumen"), closing(Reader(server)) as reader:
            _typescript_rumen(checks, reader, ledger if migrated else None)
    if ledger_settings.llm != "off":
        with checks.trying("model"):
            from rumen.llm.asking import Model

            (model := Model.for_insights(ledger_settings)).check()
            checks.add("model", f"{model.name} is installed and set up. No call was made.")
    return checks


def _connection(checks: Checks, reader: Reader) -> None:
    version, role = reader.rows("SELECT current_setting('server_version'), current_user")[0]
    checks.add("connection", f"Connected to {reader.server.address} as {role}, PostgreSQL {version}.")
    pooled = "A pooler is in between. Rumen keeps no state on a connection, so transaction mode works."
    checks.add("pooler", pooled if reader.behind_pooler() else "No pooler was seen.")


RECENT = timedelta(days=5)
_PATHS_TRIED = 500


def _store_is_readable(checks: Checks, settings: Settings) -> bool:
    """Repeat the checks that opening Mnestra makes, each under its own name. False if one fails."""
    if not settings.database_url:
        return True
    before = len(checks.all)
    with checks.trying("store"), closing(Reader(Server.of(settings))) as reader:
        try:
            shape = catalogue.inspect(reader)
        except catalogue.NoMnestraError:
            if settings.sources and MNESTRA not in settings.sources:
                return True
            raise
        scored = (
            "its search gives the similarity"
            if shape.search.gives_similarity
            else "Rumen computes the similarity"
        )
        checks.add("store", f"The schema {shape.schema} holds {shape.generation}; {scored}.")
        with checks.trying("privileges"):
            catalogue.check_privileges(reader, shape)
            checks.add("privileges", "The role may read both tables and call the search.")
            with checks.trying("row_security"):
                catalogue.check_row_security(reader, shape)
                checks.add("row_security", "Row security does not hide Mnestra from this role.")
    return all(check.level != "fail" for check in checks.all[before:])


def _sources(checks: Checks, settings: Settings, library: Library, now: datetime) -> None:
    for store in library.stores:
        if isinstance(store, Mnestra):
            _mnestra(checks, settings, store, now)
            _transcripts(checks, library)
        else:
            sessions, memories = store.list_sessions(None), list(store.memories(settings.index_limit))
            held = f"{count(len(sessions), 'session')} and {count(len(memories), 'memory', 'memories')}"
            skipped = (
                store.skips and f"Read {held}, with {count(len(store.skips), 'problem')}: {store.skips[0]}"
            )
            checks.add(f"source_{store.origin.kind}", f"Read {held}.", skipped or None)
    unhidden = " ".join([*unmatched_names(settings, library), *blind_spots(settings, library)])
    checks.add("project_settings", "Every project that a setting names exists.", unhidden)


def _mnestra(checks: Checks, settings: Settings, store: Mnestra, now: datetime) -> None:
    with checks.trying("search"):
        store.check_search()
        checks.add(
            "search", f"The search answers, {'with' if store.shape.search_indexed else 'without'} an index."
        )

    if store.shape.edges or store.shape.edges_hidden:
        hidden = (
            f"This role cannot read {catalogue.EDGES}, so Rumen misses fixes that are linked there, "
            f"and may cite a memory that a link supersedes. {catalogue.ROLE_HINT}"
        )
        checks.add(
            "links", "The links between memories are read.", hidden if store.shape.edges_hidden else None
        )
    if store.skips:
        checks.add("dates", "", f"{count(len(store.skips), 'time')} cannot be used. {store.skips[0]}.")

    recent = store.activity(now - RECENT)
    came = f"{count(recent.memories, 'memory', 'memories')} and {count(recent.sessions, 'session')}"
    came = f"In {RECENT.days} days, {came} came in."
    stalled = recent.memories and not recent.sessions
    checks.add(
        "sessions", came, f"{came} Check that Mnestra's session-end hook still runs." if stalled else None
    )

    carrying = f"{recent.sessions_with_vector} of {count(recent.sessions, 'recent session')} carry a vector."
    if settings.embeddings == "openai":
        with checks.trying("embeddings"):
            from rumen.prose.embedder import Embedder

            Embedder(settings).embed("A check of the connection.")
            checks.add("embeddings", f"The embeddings server answers. {carrying}")
    elif settings.embeddings == "none" and recent.sessions_with_vector and not store.gives_similarity:
        checks.add("embeddings", f"{carrying} RUMEN_EMBEDDINGS=stored would find more, and needs no key.")
    elif settings.embeddings == "stored" and recent.sessions and not recent.sessions_with_vector:
        checks.add("embeddings", "", f"{carrying} So RUMEN_EMBEDDINGS=stored does nothing here; unset it.")
    else:
        checks.add("embeddings", f"RUMEN_EMBEDDINGS is {settings.embeddings}. {carrying}")


def _transcripts(checks: Checks, library: Library) -> None:
    """Only whether a file is there is looked at. Rumen never opens one because a row names it."""
    # Unlike `Path.is_file`, this raises nothing for a folder that may not be entered.
    here = list(map(Path, filter(os.path.isfile, library.unread_transcripts()[:_PATHS_TRIED])))
    if here:
        warning = (
            "Mnestra's sessions have transcripts on this machine, and only those hold the failed commands. "
            f"Add claude-code:{here[0].parent.parent} to RUMEN_SOURCES."
        )
        checks.add("transcripts", "", warning)


# Six nightly runs span five days.
STREAK = timedelta(days=5) - timedelta(hours=2)
STREAK_RUNS = 3
# TermDeck's upgrade recreates the job if it is removed, so it is made inactive instead.
TURN_OFF = "SELECT cron.alter_job(jobid, active := false) FROM cron.job WHERE jobname = 'rumen-tick';"


def _parked(checks: Checks, ledger: Ledger, library: Library) -> None:
    assessed = assess(ledger, library.list_sessions(ledger.now() - MAX_CATCH_UP))
    ids = [str(session.ref.id) for session in assessed if session.status == "parked"]
    warning = (
        f"Parked after three failures: {count(len(ids), 'session')} ({', '.join(ids[:5])}). "
        "`rumen jobs` shows the errors, and `rumen run --once --redo` tries again."
    )
    checks.add("parked_sessions", "No session is parked.", warning if ids else None)


def _recent_runs(checks: Checks, ledger: Ledger, settings: Settings) -> None:
    now, last = ledger.now(), stored_jobs.last_job(ledger, ours=True)
    warnings = filter(None, (failure_warning(ledger, last, now), stale_warning(last, settings, now)))
    age = span(now - last.started_at) if last and last.started_at else ""
    checks.add("last_run", f"The last run was {age} ago.", " ".join(warnings))

    streak, warning = stored_jobs.empty_streak(ledger), None
    if streak.since and streak.runs >= STREAK_RUNS and now - streak.since >= STREAK:
        why = "They had no session to read: check the database URL and Mnestra's session-end hook."
        if streak.sessions:
            closest = (
                f", and the closest match scored {streak.best_near_miss:.2f}" if streak.best_near_miss else ""
            )
            why = f"They read {count(streak.sessions, 'session')}{closest}. See `rumen jobs show`."
        warning = f"{count(streak.runs, 'run')} since {day(streak.since)} found nothing. {why}"
    checks.add("empty_runs", "There is no long streak of empty runs.", warning)

    if settings.webhook_url:
        waiting = stored_jobs.undelivered(ledger)
        late = (
            f"The webhook has yet to take what {count(len(waiting), 'job')} found. Check RUMEN_WEBHOOK_URL."
        )
        checks.add("webhook", "Everything was delivered.", late if waiting else None)


def _typescript_rumen(checks: Checks, reader: Reader, ledger: Ledger | None) -> None:
    try:
        scheduled = [
            active for (active,) in reader.rows("SELECT active FROM cron.job WHERE jobname = 'rumen-tick'")
        ]
    except QueryError:  # no pg_cron here, or not for this role to see
        scheduled = []
    running = any(scheduled)
    if not scheduled and ledger and (last := stored_jobs.last_job(ledger, ours=False)) and last.started_at:
        running = ledger.now() - last.started_at < timedelta(hours=1)
    warning = f"The TypeScript Rumen is still running, and marks each session first. Turn it off: {TURN_OFF}"
    checks.add("typescript_rumen", "The TypeScript Rumen is not running.", warning if running else None)


_MAKE_TABLE = "A run or `rumen refresh` makes it, in a cache folder that can be written."


def hook_check(checks: Checks, ledger_settings: Settings, *, has_sources: bool = True) -> None:
    """Without a file source there are no failed commands, so a silent hook is no cause for a warning."""

    def warn(why: str) -> None:
        checks.add("hook", why, why if has_sources else None)

    if ledger_settings.cache == "off":
        checks.add("hook", "The hook is silent, because RUMEN_CACHE is off.")
        return
    try:
        settings = HookSettings([f"--env-file={ledger_settings.env_file or ''}"])
        with closing(open_table(settings)) as table:
            if table.database.execute("PRAGMA quick_check").fetchone() != ("ok",):
                raise sqlite3.DatabaseError
            known = table.about["failures"]
            excluded = table.locate(str(Path.cwd())).excluded
    except (NoTableError, sqlite3.Error, OSError) as error:
        why = error if isinstance(error, NoTableError) else "its table is damaged"
        warn(f"The hook is silent: {why}. {_MAKE_TABLE}")
        return
    if Path(table.folder) != ledger_settings.cache_folder():
        warn(
            "The hook answers from another database than this one. It takes RUMEN_DATABASE_URL, "
            "then the settings file, then DATABASE_URL, and then the --local ledger."
        )
    elif excluded:
        checks.add("hook", "The hook is silent in this folder, which RUMEN_EXCLUDE_PROJECTS covers.")
    elif known:
        checks.add("hook", f"The hook has a rule for {count(known, 'failure')}.")
    else:
        checks.add("hook", "No accepted rule answers a failure yet. `rumen learn` proposes some.")


def _agents(checks: Checks, ledger_settings: Settings) -> None:
    for agent in installed_agents():
        heard, wired = last_heard(agent), is_wired(agent)
        ran = (
            f"Its hook last ran {span(datetime.now(UTC) - heard)} ago."
            if heard
            else "Its hook has not run yet."
        )
        unreadable = " ".join(plan(agent.edits(launcher()), remove=True).problems[:1])
        if wired:
            said = f"{agent.TITLE} is wired. {ran} {'' if heard else agent.NOTE}"
        elif heard:  # by the plugin, by hand, or until it was removed
            said = f"{agent.TITLE} is not wired by `rumen setup`. {ran}"
        else:
            said = f"{agent.TITLE} is not wired. `rumen setup` does that."
        warning = f"{said} {unreadable}" if unreadable and not wired else None
        if wired and not calls_this_rumen(agent):
            warning = f"{agent.TITLE} is wired to a Rumen elsewhere. {ran} `rumen setup` wires this one."
        if (wired or heard) and (switch := switched_off(agent)):
            warning = f"{warning or said.strip()} {switch}"
        checks.add(f"agent_{agent.NAME}", said.strip(), warning)
    if (cache := ledger_settings.cache_folder()) and (log := cache / "run.log").is_file():
        errors = [line for line in log.read_text(errors="replace").splitlines() if line.startswith("Error: ")]
        failed = f"The run after the last session failed. {errors[-1]} See {log}." if errors else None
        checks.add("background_run", "A run started when the last session ended.", failed)
