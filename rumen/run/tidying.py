"""The first step of a run: what is stored must still be fit to keep."""

import time
from collections.abc import Collection
from functools import partial
from uuid import UUID

import structlog

from rumen.ledger import claims, stored_jobs
from rumen.ledger.scrubbing import hidden_words, scrub_ledger
from rumen.model import Origin
from rumen.privacy.scrub import scrub
from rumen.run.blind_spots import blind_spots
from rumen.run.context import Run
from rumen.run.report import RunReport, seconds_since
from rumen.run.retraction import follow_sources, unchecked_notes
from rumen.sources.library import Library
from rumen.text.phrases import count

log = structlog.get_logger()


def tidy(run: Run) -> tuple[RunReport, frozenset[Origin]]:
    """Return its report, and the stores that are suddenly empty."""
    unhidden = list(map(scrub, blind_spots(run.settings, run.library)))
    if run.options.dry_run:
        return RunReport(warnings=unhidden + unchecked_notes(run.ledger, run.library)), frozenset()
    if died := claims.fail_expired(run.ledger):
        log.warning("jobs_expired", jobs=died)
    started = time.monotonic()
    mark, scrubbed = scrub_ledger(
        run.ledger, stored_jobs.last_scrub(run.ledger), partial(_secret_words, run.library)
    )
    followed = follow_sources(run.ledger, run.library)
    for warning in followed.warnings:
        log.warning("quotes_unchecked", warning=warning)
    warnings, emptied = [*unhidden, *followed.warnings], followed.emptied
    if (mnestra := run.library.searchable) and mnestra.origin not in emptied and _lost_its_memories(run):
        warnings.append("The mnestra source is suddenly empty, as during a restore, so its sessions wait.")
        emptied |= {mnestra.origin}
    report = RunReport(insights_retracted=followed.retracted, warnings=warnings, scrubbed=dict(mark))
    if scrubbed:
        report.notes.append(f"Redacted secrets in {count(scrubbed, 'stored row')}.")
    return report + seconds_since(started, "retraction"), emptied


def _lost_its_memories(run: Run) -> bool:
    return all(store.is_empty() for store in run.library.stores) and stored_jobs.had_memories(run.ledger)


def _secret_words(library: Library, ids: Collection[UUID]) -> dict[UUID, frozenset[str]]:
    """A quote may have left out the name that shows a word to be a secret. Its source has not."""
    texts = {one.id: one.content for one in library.read_memories(ids)}
    for store in library.stores if ids else ():
        texts |= {one.ref.id: one.text for one in store.read_sessions(ids)}
    return {id_: hidden_words(text) for id_, text in texts.items()}
