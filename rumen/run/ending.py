"""The end of a run: its last job gets the report, whether the run went well or not."""

from contextlib import suppress
from dataclasses import replace

import structlog

from rumen.errors import RumenError
from rumen.ledger import claims, stored_jobs
from rumen.ledger.places import remember_places
from rumen.privacy.scrub import scrub
from rumen.run import notify
from rumen.run.context import Run
from rumen.run.defects import describe, log_failure
from rumen.run.notes import notes
from rumen.run.report import RunReport

log = structlog.get_logger()


def finish(run: Run, report: RunReport) -> RunReport:
    said = notes(report, run.settings, run.library)
    if run.options.stop.is_set() and report.sessions_remaining:
        said.insert(0, "The run was told to stop before it had finished.")
    report = replace(report, notes=said + report.notes, problems=list(map(scrub, run.library.skip_lines())))
    for problem in report.problems:
        log.warning("source_problem", problem=problem)
    if report.dry_run:
        return report

    # Monitors such as TermDeck want a done job from every run, also from one with nothing to do.
    if not report.job_ids:
        report += RunReport(job_ids=[claims.record_empty(run.ledger, run.stamp, run.job_report(outcomes={}))])
    sessions = reversed(run.library.list_sessions(None, hashed=False))
    remember_places(run.ledger, sessions, run.library.names_of_sessions(), run.library.rules)
    if undelivered := notify.deliver(run.ledger, run.settings):
        report += RunReport(notes=[undelivered])
    drained = report.ok and not (report.sessions_remaining or report.skipped["held"])
    summary = {"run": report.as_dict(), "resume_from": run.window.resume_from(drained=drained).isoformat()}
    stored_jobs.extend_report(run.ledger, report.job_ids[-1], summary)
    stored_jobs.prune_idle(run.ledger, run.settings.retention_days, keep=report.job_ids)
    return report


def record_failure(run: Run, report: RunReport, error: Exception) -> RunReport:
    """Leave a failed job that says why, if the ledger can still be reached."""
    log_failure("run_failed", error)
    report += RunReport(errors=[describe(error)])
    if report.dry_run:
        return report
    with suppress(RumenError):
        last = stored_jobs.get_job(run.ledger, str(report.job_ids[-1])) if report.job_ids else None
        if not last or last.status == "done":
            failed = claims.record_empty(run.ledger, run.stamp, run.job_report(), describe(error))
            report += RunReport(job_ids=[failed])
        stored_jobs.extend_report(run.ledger, report.job_ids[-1], {"run": report.as_dict()})
    return report
