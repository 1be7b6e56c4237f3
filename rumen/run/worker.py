"""Working through the backlog. Imported only when there is work, since it loads the scorer."""

import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from threading import Event

import structlog

from rumen.errors import RumenError
from rumen.ledger import claims, stored_jobs
from rumen.ledger.claims import Job, LeaseLostError
from rumen.ledger.commit import Results, StalePlanError, Written, commit
from rumen.ledger.rows import insight_values
from rumen.ledger.stored_insights import Dismissals, dismissals
from rumen.ledger.withdrawals import revise_question
from rumen.model import Insight, Question, SessionRef
from rumen.relate.finder import Finder
from rumen.run import batch, planning
from rumen.run.backlog import Backlog
from rumen.run.context import Run
from rumen.run.loose_ends import loose_ends

PREVIEW = 10
# Past the run's budget, a job has this long to finish its session and commit.
_OVERTIME_SECONDS = 600
_RECONNECT_SECONDS = 5
log = structlog.get_logger()


class _StoppedError(Exception):
    pass


class Worker:
    def __init__(self, run: Run, backlog: Backlog) -> None:
        self._run = run
        self._backlog = backlog
        self._finder = Finder(run.library, run.settings)
        self._finished = 0
        self._polished: dict[str, Insight | None] = {}
        self._usage: dict[str, int | str] = {}
        self._rewriter = None
        if run.settings.llm != "off" and not run.report.dry_run:
            from rumen.synthesize.llm.rewrite import Rewriter

            self._rewriter = Rewriter(run.settings, stored_jobs.tokens_in_last_day(run.ledger))

    def drain(self) -> None:
        run = self._run
        # Before any claim: a store that cannot be indexed is no session's fault.
        with suppress(_StoppedError), run.timed("index"):
            self._finder.prepare(self._indexed)
        with run.timed("sessions"):
            if run.report.dry_run:
                self._preview()
            # The budget never stops the first session, so that every run makes progress.
            while not (run.report.dry_run or run.stop.is_set() or (self._finished and run.out_of_time)):
                if not (job := self._backlog.claim(run.stamp)):
                    break
                with structlog.contextvars.bound_contextvars(job_id=str(job.id)):
                    self._do(job)
        run.report.search = self._finder.stats()

    def _do(self, job: Job) -> None:
        run = self._run
        log.info("job_claimed", sessions=len(job.refs))
        run.report.job_ids.append(job.id)
        started, self._usage = time.monotonic(), {}
        with (
            self._failing(job),
            claims.leased(run.ledger, job, max(run.deadline, started) + _OVERTIME_SECONDS) as lost,
        ):
            unwanted = dismissals(run.ledger, run.library.rules.name)
            worked = self._work(job.refs, unwanted, lost)
            if worked.error:  # the first cause, in case the commit fails too
                run.add_error(run.describe(worked.error))
            left_open = self._left_open() if not (self._backlog.takeable or worked.error) else []
            while True:
                results = self._plan(worked, unwanted, left_open, job)
                details = {
                    "near_miss": worked.near_miss(),
                    "search": self._finder.stats(),
                    "llm": self._usage,
                }
                report = run.job_report(**details, seconds=round(time.monotonic() - started, 2))
                with suppress(StalePlanError):
                    written = commit(run.ledger, job, results, report, deliver=bool(run.settings.webhook_url))
                    break
            self._tally(job.refs, worked, results, written)
            if worked.error:
                raise worked.error

    @contextmanager
    def _failing(self, job: Job) -> Iterator[None]:
        """Give the job's sessions back at once. If the server stays away, the lease does it."""
        try:
            yield
        except LeaseLostError as error:
            log.warning("lease_lost")
            self._run.add_error(str(error))
        except Exception as error:
            message, until = self._run.describe(error), time.monotonic() + _RECONNECT_SECONDS
            while time.monotonic() < until:
                with suppress(RumenError):
                    claims.fail(self._run.ledger, job, message, self._run.job_report())
                    break
                time.sleep(0.5)
            raise

    def _preview(self) -> None:
        run = self._run
        unwanted, worked, refs = dismissals(run.ledger, run.library.rules.name), batch.Worked(), []
        while not (run.stop.is_set() or (self._finished and run.out_of_time)):
            if not (taken := self._backlog.take_unclaimed()):
                break
            part = self._work(taken, unwanted, None)
            if part.error:
                raise part.error
            refs += taken
            worked.add(part)
        results = self._plan(worked, unwanted, self._left_open(), None)
        self._tally(refs, worked, results, Written((), len(results.insights), 0, len(results.questions)))
        best = sorted(results.insights, key=lambda insight: -insight.confidence)[:PREVIEW]
        run.report.preview = [insight_values(insight) for insight in best]

    def _work(self, refs: Sequence[SessionRef], unwanted: Dismissals, lost: Event | None) -> batch.Worked:
        run, total = self._run, self._finished + len(refs) + self._backlog.takeable

        def go_on() -> bool:
            self._finished += 1
            run.progress("Relating sessions", self._finished, total)
            return not (run.stop.is_set() or run.out_of_time or (lost and lost.is_set()))

        vectors = run.settings.embeddings != "none"
        return batch.work(refs, run.library, self._finder, unwanted, vectors=vectors, go_on=go_on)

    def _plan(
        self, worked: batch.Worked, unwanted: Dismissals, left_open: list[Question], job: Job | None
    ) -> Results:
        run = self._run
        return planning.plan(
            run.ledger,
            worked,
            run.window,
            unwanted,
            rules=run.library.rules,
            polish=lambda insight: self._polish(insight, job),
            left_open=left_open,
            questions_allowed=planning.QUESTIONS_A_RUN - run.report.questions_generated,
        )

    def _left_open(self) -> list[Question]:
        run = self._run
        if run.stop.is_set():
            return []
        new, pointless = loose_ends(run.ledger, run.library, self._finder, run.window.now)
        for question in pointless if not run.report.dry_run else ():
            revise_question(run.ledger, question.id, None)
        return new

    def _polish(self, insight: Insight, job: Job | None) -> Insight | None:
        """The model's version. It is asked once, however often the commit is planned."""
        run = self._run
        if insight.fingerprint in self._polished:
            return self._polished[insight.fingerprint]
        if not (self._rewriter and job) or run.stop.is_set() or run.out_of_time:
            return insight
        self._rewriter.catch_up(stored_jobs.tokens_in_last_day(run.ledger))
        self._polished[insight.fingerprint] = polished = self._rewriter.rewrite(insight)
        usage = self._rewriter.take_usage()
        for totals in (self._usage, run.report.llm):
            totals.update(
                {name: n if isinstance(n, str) else int(totals.get(name, 0)) + n for name, n in usage.items()}
            )
        if tokens := int(usage["tokens"]):
            claims.count_tokens(run.ledger, job, tokens)
        return polished

    def _indexed(self, memories: int) -> None:
        if self._run.stop.is_set():
            raise _StoppedError
        self._run.progress("Indexing memories", memories, None)

    def _tally(
        self, refs: Sequence[SessionRef], worked: batch.Worked, results: Results, written: Written
    ) -> None:
        report = self._run.report
        outcomes = [*results.done.values(), *results.failed.values()]
        report.outcomes.update(one.outcome for one in outcomes)
        report.sessions_processed += len(results.done)
        report.sessions_failed += len(results.failed)
        report.sessions_remaining += len(refs) - len(outcomes)
        report.insights_generated += written.insights
        report.insights_updated += written.updated
        report.questions_generated += written.questions
        report.near_miss = batch.closest(report.near_miss, worked.near_miss())
        report.job_ids += written.job_ids[1:]
        self._run.sessions_cut += worked.sessions_cut
        self._polished.clear()
        for id_, one in results.failed.items():
            self._run.add_error(one.error or "")
            if one.outcome == "failed":
                log.error("session_failed", session_id=str(id_), error=one.error)
        log.info(
            "job_finished", sessions=len(results.done), failed=len(results.failed), insights=written.insights
        )
