"""Holding a job while it is worked on, and writing what it found."""

import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from threading import Event

import structlog

from rumen.errors import OutageError, RumenError
from rumen.ledger import claims, stored_jobs
from rumen.ledger.claims import Job, LeaseLostError
from rumen.ledger.commit import Results, StalePlanError, Written, commit
from rumen.ledger.rows import insight_values
from rumen.ledger.stored_insights import Dismissals
from rumen.model import MAX_TEXT_CHARS, Insight
from rumen.run.batch import Batch
from rumen.run.context import Run
from rumen.run.defects import describe
from rumen.run.planning import plan
from rumen.run.report import RunReport

PREVIEW = 10
MAX_PLANS = 20
# Past the run's budget, a job has this long to finish its session and commit.
_OVERTIME_SECONDS = 600
_RECONNECT_SECONDS = 5
log = structlog.get_logger()


@contextmanager
def holding(run: Run, job: Job) -> Iterator[Event]:
    """Keep the job's lease. The event is set if it is lost. After an error, give its sessions back."""
    log.info("job_claimed", sessions=len(job.refs))
    try:
        with claims.leased(run.ledger, job, max(run.deadline, time.monotonic()) + _OVERTIME_SECONDS) as lost:
            yield lost
    except LeaseLostError:
        raise
    except Exception as error:
        until = time.monotonic() + _RECONNECT_SECONDS
        while time.monotonic() < until:  # if the server stays away, the end of the lease gives them back
            with suppress(RumenError):
                claims.fail(run.ledger, job, describe(error), run.job_report())
                break
            time.sleep(0.5)
        raise


def commit_batch(
    run: Run, job: Job, batch: Batch, dismissed: Dismissals, asked: int, started: float
) -> RunReport:
    """Plan and commit, and plan again if a verdict or another worker changed an insight in between."""
    reworded: dict[str, Insight | None] = {}
    spent = RunReport()

    def reword(insight: Insight) -> Insight | None:
        """The model is asked once about an insight, however often the commit is planned."""
        nonlocal spent
        if run.rewriter and insight.fingerprint not in reworded and not run.must_stop:
            run.rewriter.catch_up(stored_jobs.tokens_in_last_day(run.ledger))
            reworded[insight.fingerprint] = run.rewriter.rewrite(insight)
            usage = run.rewriter.take_usage()
            spent += RunReport(llm=usage)
            if tokens := int(usage["tokens"]):
                claims.count_tokens(run.ledger, job, tokens)
        return reworded.get(insight.fingerprint, insight)

    for _ in range(MAX_PLANS):
        results = plan(run, batch, dismissed, asked, reword)
        details = {"near_miss": batch.near_miss(), "search": run.finder.stats(), "llm": spent.llm}
        report = run.job_report(**details, seconds=round(time.monotonic() - started, 2))
        with suppress(StalePlanError):
            written = commit(run.ledger, job, results, report, deliver=bool(run.settings.webhook_url))
            return _tally(batch, results, written) + spent
    raise OutageError(
        f"The insights changed during each of {MAX_PLANS} tries to add to them.",
        "The next run takes these sessions. If this keeps happening, run fewer workers at once.",
    )


def preview_batch(run: Run, batch: Batch, dismissed: Dismissals) -> RunReport:
    """What `commit_batch` would write."""
    results = plan(run, batch, dismissed, 0, lambda insight: insight)
    best = sorted((one.insight for one in results.insights), key=lambda insight: -insight.confidence)[
        :PREVIEW
    ]
    report = _tally(batch, results, Written((), len(results.insights), 0, len(results.asking.new)))
    return replace(report, preview=[insight_values(insight) for insight in best])


def _tally(batch: Batch, results: Results, written: Written) -> RunReport:
    done, failed = len(results.done), len(results.failed)
    log.info("job_finished", sessions=done, failed=failed, insights=written.insights)
    return RunReport(
        sessions_processed=done,
        sessions_failed=failed,
        sessions_remaining=len(batch.refs) - done - failed,
        sessions_cut=sum(len(one.relation.session.text) >= MAX_TEXT_CHARS for one in batch.drafts),
        insights_generated=written.insights,
        insights_updated=written.updated,
        questions_generated=written.questions,
        outcomes=Counter(one.outcome for one in (*results.done.values(), *results.failed.values())),
        near_miss=batch.near_miss(),
        job_ids=list(written.job_ids[1:]),  # the first is the claimed one
    )
