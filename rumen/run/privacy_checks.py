"""Where a privacy setting may hide less than the user thinks, and which stored words are secrets."""

from collections.abc import Collection, Iterator
from uuid import UUID

from rumen.ledger.database import Ledger
from rumen.ledger.places import read_places
from rumen.ledger.scrubbing import hidden_words
from rumen.ledger.visibility import contents
from rumen.settings import Settings
from rumen.sources.library import Library
from rumen.text.phrases import count


def refuse_near_misses(ledger: Ledger, library: Library) -> None:
    """A project whose transcripts have all expired is known to the ledger alone."""
    if library.policy.excluded or library.policy.isolated:
        stored = {(part.project, part.folder) for part in contents(ledger)}
        library.policy.refuse_near_misses(library.names_and_folders | stored, read_places(ledger).has_name)


def unmatched_names(settings: Settings, library: Library) -> Iterator[str]:
    named = {
        "RUMEN_EXCLUDE_PROJECTS": settings.exclude_projects,
        "RUMEN_ISOLATE_PROJECTS": settings.isolate_projects,
        "RUMEN_PROJECT_ALIASES": tuple(settings.project_aliases),
    }
    for setting, names in named.items():
        for name in library.unmatched(names) if names else ():
            yield f"{setting} names {name}, which matches no row."


def blind_spots(settings: Settings, library: Library) -> Iterator[str]:
    if (settings.exclude_projects or settings.isolate_projects) and (homeless := library.without_a_folder()):
        yield f"No project's setting can hide {count(homeless, 'transcript')} whose folder is not recorded."


def secret_words(library: Library, ids: Collection[UUID]) -> dict[UUID, frozenset[str]]:
    """A quote may have left out the name that shows a word to be a secret. Its source has not."""
    texts = {memory.id: memory.content for memory in library.read_memories(ids)}
    for store in library.stores if ids else ():
        texts |= {session.ref.id: session.text for session in store.read_sessions(ids)}
    return {id_: hidden_words(text) for id_, text in texts.items()}
