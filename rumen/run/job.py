"""One run: retract, list, then claim, work and commit until nothing is due, then report."""

import time
from contextlib import suppress
from dataclasses import dataclass, field
from threading import Event
from uuid import uuid4

import structlog

from rumen.errors import BlockedError, RumenError, UsageError
from rumen.ledger import claims, stored_jobs
from rumen.ledger.access import open_ledger
from rumen.logs import configure_logs
from rumen.run import notify
from rumen.run.backlog import Backlog
from rumen.run.context import Progress, Run
from rumen.run.notes import notes
from rumen.run.report import RunReport
from rumen.run.retraction import follow_sources
from rumen.run.window import window
from rumen.settings import Settings
from rumen.sources.opening import open_library
from rumen.text.privacy import scrub

log = structlog.get_logger()


@dataclass(frozen=True)
class Options:
    lookback: str | None = None  # given for this run alone, which turns catching up off
    redo: bool = False
    dry_run: bool = False
    trigger: claims.Trigger = "manual"
    ledger: Settings | None = None  # where the ledger is not in the store's database
    stop: Event = field(default_factory=Event)  # once set, the run commits what it has and ends
    progress: Progress = field(default=lambda *_: None)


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
    ok = False
    try:
        report = _open_and_run(settings, options)
        ok = report.ok
        return report
    finally:
        if not options.dry_run:
            notify.ping(settings, ok=ok)


def _open_and_run(settings: Settings, options: Options) -> RunReport:
    deadline = time.monotonic() + settings.tick_budget_ms / 1000
    with (
        open_ledger(options.ledger or settings, writing=not options.dry_run) as ledger,
        open_library(settings) as library,
    ):
        last_done = stored_jobs.last_job(ledger, ours=True, status="done") or stored_jobs.last_job(
            ledger, status="done"
        )
        span = window(ledger.now(), settings.lookback, options.lookback, last_done)
        report = RunReport(dry_run=options.dry_run, window_start=span.since, caught_up=span.caught_up)
        stamp = claims.RunStamp(uuid4(), options.trigger)
        run = Run(settings, ledger, library, stamp, span, report, deadline, options.stop, options.progress)
        log.info("run_started", run_id=str(stamp.id), since=span.since, dry_run=options.dry_run)
        try:
            with run.timed("total"):
                _steps(run, redo=options.redo)
            _finish(run)
        except (BlockedError, UsageError):
            raise
        except Exception as error:
            _record_failure(run, error)
            if not isinstance(error, RumenError):
                raise
    counts = {"sessions": report.sessions_processed, "insights": report.insights_generated}
    log.info("run_finished", ok=report.ok, **counts, questions=report.questions_generated)
    return report


def _steps(run: Run, *, redo: bool) -> None:
    report = run.report
    if not report.dry_run:
        if died := claims.fail_expired(run.ledger):
            log.warning("jobs_expired", jobs=died)
        with run.timed("retraction"):
            report.insights_retracted = follow_sources(run.ledger, run.library)

    refs = run.library.list_sessions(run.window.since)
    report.sessions_in_window = len(refs)
    backlog = Backlog(run.ledger, refs, run.settings, redo_before=run.window.now if redo else None)
    try:
        if backlog:
            from rumen.run.worker import Worker

            Worker(run, backlog).drain()
    finally:
        report.sessions_remaining += len(backlog)
        report.skipped = backlog.skipped


def _finish(run: Run) -> None:
    report = run.report
    report.notes = notes(report, run.settings, run.library, sessions_cut=run.sessions_cut)
    if run.stop.is_set() and report.sessions_remaining:
        report.notes.insert(0, "The run was told to stop before it had finished.")
    report.problems = [scrub(line) for line in run.library.skip_lines()]
    for problem in report.problems:
        log.warning("source_problem", problem=problem)
    if report.dry_run:
        return

    # Monitors such as TermDeck want a done job from every run, also from one with nothing to do.
    if not report.job_ids:
        report.job_ids.append(claims.record_empty(run.ledger, run.stamp, run.job_report(outcomes={})))
    report.notes += filter(None, [notify.deliver(run.ledger, run.settings)])
    drained = report.ok and not (report.sessions_remaining or report.skipped["held"])
    resume_from = run.window.resume_from(drained=drained).isoformat()
    stored_jobs.extend_report(
        run.ledger, report.job_ids[-1], {"run": report.as_dict(), "resume_from": resume_from}
    )
    stored_jobs.prune_idle(run.ledger, run.settings.retention_days, keep=report.job_ids)


def _record_failure(run: Run, error: Exception) -> None:
    """Leave a failed job that says why, if the ledger can still be reached."""
    message = run.describe(error)
    run.add_error(message)
    log.error("run_failed", error=message)
    with suppress(RumenError):
        if run.report.dry_run:
            return
        last = stored_jobs.get_job(run.ledger, str(run.report.job_ids[-1])) if run.report.job_ids else None
        if not last or last.status == "done":
            run.report.job_ids.append(claims.record_empty(run.ledger, run.stamp, run.job_report(), message))
        stored_jobs.extend_report(run.ledger, run.report.job_ids[-1], {"run": run.report.as_dict()})
