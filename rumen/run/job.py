"""One run, from top to bottom:

    sources → turns → problems → relate → synthesize → ledger

Each step yields a report of what it did, and the run's report is their sum. So a run that fails
halfway still knows what it had done.
"""

import time
from collections.abc import Collection, Iterator
from dataclasses import replace
from uuid import uuid4

import structlog

from rumen.errors import BlockedError, RumenError, UsageError
from rumen.ledger import claims, stored_jobs
from rumen.ledger.access import open_ledger
from rumen.ledger.claims import Job, LeaseLostError
from rumen.ledger.stored_insights import dismissals
from rumen.logs import configure_logs
from rumen.model import Origin
from rumen.run import notify
from rumen.run.backlog import Backlog, backlog_of
from rumen.run.batch import draft_batch
from rumen.run.blind_spots import refuse_near_misses
from rumen.run.committing import commit_batch, holding, preview_batch
from rumen.run.context import Options, Run
from rumen.run.ending import finish, record_failure
from rumen.run.loose_ends import ask_about_loose_ends
from rumen.run.report import RunReport, seconds_since
from rumen.run.snag_step import update_snags
from rumen.run.tidying import tidy
from rumen.run.window import window
from rumen.settings import Settings
from rumen.sources.opening import open_library
from rumen.wiring.table_writer import update_hook_table

log = structlog.get_logger()


def run_once(
    settings: Settings | None = None,
    *,
    lookback: str | None = None,
    redo: bool = False,
    dry_run: bool = False,
) -> RunReport:
    """Relate every session that is due, and return what happened.

    Raises `RumenError` when the run cannot start. A failure after that is in the report, whose `ok`
    is then false.
    """
    if not structlog.is_configured():
        configure_logs()  # structlog would write to the caller's stdout
    return run_job(settings or Settings(), Options(lookback, redo, dry_run))


def run_job(settings: Settings, options: Options) -> RunReport:
    """Open the ledger and the sources, run, and tell the monitor how it went."""
    ok, deadline = False, time.monotonic() + settings.tick_budget_ms / 1000
    try:
        with (
            open_ledger(options.ledger or settings, writing=not options.dry_run, whole=True) as ledger,
            open_library(
                settings, options.progress, prune_cache=not options.dry_run, check_names=False
            ) as library,
        ):
            refuse_near_misses(ledger, library)
            last_done = stored_jobs.last_job(ledger, ours=True, status="done")
            last_done = last_done or stored_jobs.last_job(ledger, status="done")
            span = window(ledger.now(), settings.lookback, options.lookback, last_done)
            stamp = claims.RunStamp(uuid4(), options.trigger)
            report = _run(Run(settings, options, ledger, library, stamp, span, deadline))
        ok = report.ok
        return report
    finally:
        if not options.dry_run:
            notify.ping(settings, ok=ok)


def _run(run: Run) -> RunReport:
    started, span = time.monotonic(), run.window
    report = RunReport(dry_run=run.options.dry_run, window_start=span.since, caught_up=span.caught_up)
    log.info("run_started", run_id=str(run.stamp.id), since=span.since, dry_run=report.dry_run)
    try:
        tidied, emptied = tidy(run)
        report += tidied
        report += update_snags(run)
        if not report.dry_run:
            update_hook_table(run.ledger, run.options.ledger or run.settings, run.library)
        for step in _relate_due_sessions(run, report.other_questions, emptied):
            report += step
        report += ask_about_loose_ends(run, report)
        report = finish(run, report + seconds_since(started, "total"))
    except (BlockedError, UsageError):
        raise
    except Exception as error:
        report = record_failure(run, report + seconds_since(started, "total"), error)
        if not isinstance(error, RumenError):
            raise
    counts = {"sessions": report.sessions_processed, "insights": report.insights_generated}
    log.info("run_finished", ok=report.ok, **counts, questions=report.questions_generated)
    return report


def _relate_due_sessions(run: Run, asked: int, emptied: Collection[Origin]) -> Iterator[RunReport]:
    refs = run.library.list_sessions(run.window.since)
    yield RunReport(sessions_in_window=len(refs))
    backlog = backlog_of(run, refs, emptied)
    try:
        if backlog:
            # Before any claim: a store that cannot be indexed is no session's fault.
            started = time.monotonic()
            run.prepare()
            yield seconds_since(started, "index")
            started = time.monotonic()
            yield from _preview(run, backlog) if run.options.dry_run else _work_through(run, backlog, asked)
            yield replace(seconds_since(started, "sessions"), search=run.finder.stats())
    finally:
        yield RunReport(sessions_remaining=len(backlog), skipped=backlog.skipped)


def _work_through(run: Run, backlog: Backlog, asked: int) -> Iterator[RunReport]:
    """Claim a batch, do it, and claim the next. The budget never stops the first one."""
    while not run.options.stop.is_set() and (job := backlog.claim(run.stamp)):
        yield RunReport(job_ids=[job.id])
        try:
            with structlog.contextvars.bound_contextvars(job_id=str(job.id)):
                for step in _do_job(run, job, backlog, asked):
                    asked += step.questions_generated
                    yield step
        except LeaseLostError as error:
            log.warning("lease_lost")
            yield RunReport(errors=[str(error)])
        if run.must_stop:
            return


def _do_job(run: Run, job: Job, backlog: Backlog, asked: int) -> Iterator[RunReport]:
    started = time.monotonic()
    with holding(run, job) as lease_lost:
        dismissed = dismissals(run.ledger, run.library.rules.name)
        batch = draft_batch(run, job.refs, dismissed, backlog.position, lease_lost)
        yield RunReport(errors=batch.errors)  # now, in case the commit fails too
        yield commit_batch(run, job, batch, dismissed, asked, started)
        if batch.outage:
            raise batch.outage


def _preview(run: Run, backlog: Backlog) -> Iterator[RunReport]:
    dismissed = dismissals(run.ledger, run.library.rules.name)
    refs = [] if run.options.stop.is_set() else backlog.take_unclaimed()
    batch = draft_batch(run, refs, dismissed, backlog.position)
    if batch.outage:
        raise batch.outage
    yield preview_batch(run, batch, dismissed) + RunReport(errors=batch.errors)
