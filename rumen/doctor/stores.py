"""Checks of Mnestra and the file sources."""

from contextlib import closing
from datetime import datetime, timedelta
from difflib import get_close_matches

from rumen.doctor.check import Checks
from rumen.model import MNESTRA
from rumen.postgres.connect import Server
from rumen.settings import Settings
from rumen.sources.library import Library
from rumen.sources.mnestra import catalogue
from rumen.sources.mnestra.reader import Reader
from rumen.sources.mnestra.store import Mnestra
from rumen.text.phrases import count

RECENT = timedelta(days=5)


def readable(checks: Checks, settings: Settings) -> bool:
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


def contents(checks: Checks, settings: Settings, library: Library, now: datetime) -> None:
    projects: set[str | None] = set()
    for store in library.stores:
        if isinstance(store, Mnestra):
            _mnestra(checks, settings, store, now)
            projects |= store.projects()
        else:
            sessions, memories = store.list_sessions(None), list(store.memories(settings.index_limit))
            projects |= {one.project for one in sessions} | {one.project for one in memories}
            held = f"{count(len(sessions), 'session')} and {count(len(memories), 'memory', 'memories')}"
            skipped = (
                store.skips and f"Read {held}, with {count(len(store.skips), 'problem')}: {store.skips[0]}"
            )
            checks.add(f"source_{store.origin.kind}", f"Read {held}.", skipped or None)
    _project_settings(checks, settings, library, set(filter(None, projects)))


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
    if settings.embeddings == "none" and recent.sessions_with_vector and not store.gives_similarity:
        checks.add("embeddings", f"{carrying} RUMEN_EMBEDDINGS=stored would find more, and needs no key.")
    elif settings.embeddings == "stored" and recent.sessions and not recent.sessions_with_vector:
        checks.add("embeddings", "", f"{carrying} So RUMEN_EMBEDDINGS=stored does nothing here; unset it.")
    else:
        checks.add("embeddings", f"RUMEN_EMBEDDINGS is {settings.embeddings}. {carrying}")


def _project_settings(checks: Checks, settings: Settings, library: Library, projects: set[str]) -> None:
    """A misspelt name would quietly protect nothing."""
    name = library.rules.name
    joined = {name(project) for project in projects}
    unmatched = [
        *(("RUMEN_EXCLUDE_PROJECTS", one) for one in settings.exclude_projects if name(one) not in joined),
        *(("RUMEN_ISOLATE_PROJECTS", one) for one in settings.isolate_projects if name(one) not in joined),
        *(("RUMEN_PROJECT_ALIASES", one) for one in settings.project_aliases if one not in projects),
    ]
    warnings = [
        f"{setting} names {project}, which matches no row."
        + "".join(f" Did you mean {near}?" for near in get_close_matches(project.lower(), projects, n=1))
        for setting, project in unmatched
    ]
    checks.add("project_settings", "Every project that a setting names exists.", " ".join(warnings))
