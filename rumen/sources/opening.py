"""Open the stores that the settings name: read each source, place every session, and filter."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from uuid import UUID

from rumen.errors import UsageError
from rumen.model.repositories import KnownRepository
from rumen.model.sessions import MNESTRA, Origin
from rumen.postgres import Server
from rumen.projects import ProjectRules
from rumen.settings import Settings
from rumen.sources.agents.cache import drop_other_sources
from rumen.sources.files.disk import expand
from rumen.sources.files.file_store import Source
from rumen.sources.library import Library
from rumen.sources.mnestra.catalogue import NoMnestraError
from rumen.sources.mnestra.store import Mnestra
from rumen.sources.protocol import Progress

EXPORT_WITH_TAGS = "SELECT to_jsonb(m) - 'embedding' FROM memory_items m"


@contextmanager
def open_library(
    settings: Settings,
    progress: Progress | None = None,
    *,
    known: Sequence[KnownRepository] = (),
    prune_cache: bool = False,
    check_names: bool = True,
) -> Iterator[Library]:
    """Mnestra, where the database holds one, and then each file source.

    Whoever stores or counts rules gives the ledger's `known` repositories, so that both use the same names.
    With `prune_cache`, which is for a run, the cache forgets every other source. A run checks the privacy
    settings' names itself, against the ledger too.
    """
    policy = ProjectRules.of(settings)
    specs = [spec for spec in settings.sources if spec != MNESTRA]
    sources: dict[Origin, Source] = {}
    mnestra: Mnestra | None = None
    private: set[str] = set()
    with ExitStack() as stack:
        needed = not specs or MNESTRA in settings.sources
        if needed or settings.database_url:
            try:
                mnestra = stack.enter_context(closing(Mnestra(Server.of(settings), settings.scorer)))
            except NoMnestraError:
                if needed:
                    raise
            else:
                private = mnestra.private_names() if specs else private
        for spec in specs:
            from rumen.sources.kinds import read_source

            source = stack.enter_context(closing(read_source(spec, settings, progress)))
            _refuse_lost_tags(source.contents.untagged, settings, mnestra, private)
            sources.setdefault(source.origin, source)
        if settings.scorer == "store" and not mnestra:
            raise UsageError("RUMEN_SCORER is store, but files have no search.", "Set RUMEN_SCORER to auto.")
        library = Library(mnestra, list(sources.values()), policy, private, known)
        if prune_cache:
            drop_other_sources(settings.cache_folder(), sources.keys())
        if check_names and (policy.excluded or policy.isolated):
            policy.refuse_near_misses(library.names_and_folders)
        yield library


def _refuse_lost_tags(
    untagged: Mapping[Path, Collection[UUID]], settings: Settings, mnestra: Mnestra | None, private: set[str]
) -> None:
    """Only the database that an export came from can tell which of its memories are private."""
    public = [expand(path).resolve() for path in settings.public_exports]
    for file, ids in untagged.items():
        if any(file.resolve().is_relative_to(path) for path in public):
            continue
        if mnestra and (not private.isdisjoint(map(str, ids)) or mnestra.read_memories(ids)):
            continue
        raise UsageError(
            f"{file} comes from `mnestra export`, which leaves out privacy tags, so Rumen cannot tell "
            "which of its memories are private.",
            "Set RUMEN_DATABASE_URL to the database that it came from (with --local, add --source mnestra). "
            f'Or export with the tags: psql -XAt -c "{EXPORT_WITH_TAGS}" URL > FILE. '
            f"Or, if nothing in it is private, set RUMEN_PUBLIC_EXPORTS={file}.",
        )
