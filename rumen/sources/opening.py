"""Open the stores that the settings name."""

from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager

from rumen.errors import UsageError
from rumen.model import MNESTRA
from rumen.postgres.connect import Server
from rumen.projects import ProjectRules
from rumen.settings import Settings
from rumen.sources.library import Library
from rumen.sources.mnestra.catalogue import NoMnestraError
from rumen.sources.mnestra.store import Mnestra
from rumen.sources.protocol import MemoryStore, Progress
from rumen.sources.shielded import Shielded


@contextmanager
def open_library(
    settings: Settings, progress: Progress | None = None, *, prune_cache: bool = False
) -> Iterator[Library]:
    """Mnestra, where the database holds one, and then each file source."""
    rules = ProjectRules.of(settings)
    specs = [spec for spec in settings.sources if spec != MNESTRA]
    stores: list[MemoryStore] = []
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
                stores.append(mnestra)
                private = mnestra.private_names() if specs else private
        for spec in specs:
            from rumen.sources.kinds import open_source

            store = stack.enter_context(closing(open_source(spec, settings)))
            if store.origin not in {known.origin for known in stores}:
                stores.append(Shielded(store, private) if private else store)
        if settings.scorer == "store" and stores[0].origin.kind != MNESTRA:
            raise UsageError("RUMEN_SCORER is store, but files have no search.", "Set RUMEN_SCORER to auto.")
        yield Library(stores, rules)
