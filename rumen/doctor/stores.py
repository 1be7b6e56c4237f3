"""Checks of Mnestra and the file sources."""

import os
from contextlib import closing
from datetime import datetime, timedelta
from pathlib import Path

from rumen.doctor.check import Checks
from rumen.model import MNESTRA
from rumen.postgres.connect import Server
from rumen.run.blind_spots import blind_spots, unmatched_names
from rumen.settings import Settings
from rumen.sources.library import Library
from rumen.sources.mnestra import catalogue
from rumen.sources.mnestra.reader import Reader
from rumen.sources.mnestra.store import Mnestra
from rumen.text.phrases import count

RECENT = timedelta(days=5)
_PATHS_TRIED = 500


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
