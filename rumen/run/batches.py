"""Doing one job: under a lease, search for each session, let a model judge the new insights, and commit."""

import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from threading import Event
from typing import Any
from uuid import UUID

import structlog
from sqlalchemy import Connection

from rumen.defects import describe, log_failure
from rumen.errors import RumenError, SessionError
from rumen.ledger import claims
from rumen.ledger.claims import Job, LeaseLostError, Outcome
from rumen.ledger.database import Ledger
from rumen.ledger.reconcile import Changes, reconcile
from rumen.ledger.stored_insights import dismissals
from rumen.ledger.stored_rows import Row, Rows, Scope, bearing_on, read_rows, searched_for
from rumen.model.findings import Finding
from rumen.model.sessions import MAX_TEXT_CHARS, Origin, Session, SessionRef
from rumen.privacy.scrub import scrub
from rumen.prose.finder import Finder
from rumen.run.backlog import Backlog, Window
from rumen.run.drafts import Draft, prior_art_rows, search
from rumen.run.loose_ends import HORIZON, QUESTIONS_A_RUN
from rumen.run.merging import Merge
from rumen.run.report import RunReport, closest_miss, preview
from rumen.settings import Settings
from rumen.sources.library import Library
from rumen.sources.protocol import Progress, Unknown

# Past the run's budget, a job has this long to finish its session and commit.
_OVERTIME_SECONDS = 600
_RECONNECT_SECONDS = 5
log = structlog.get_logger()


@dataclass
class _Batch:
    """A session in `refs` with no outcome was not reached, and stays due."""

    refs: Sequence[SessionRef]
    drafts: list[Draft] = field(default_factory=list)
    done: dict[UUID, Outcome] = field(default_factory=dict)
    failed: dict[UUID, Outcome] = field(default_factory=dict)
    outage: RumenError | None = None  # no session's fault: it ends the run

    @property
    def errors(self) -> list[str]:
        return [outcome.error for outcome in self.failed.values() if outcome.error]

    @property
    def scope(self) -> Scope:
        keys = [question.key for draft in self.drafts for question in draft.questions]
        return bearing_on([draft.ref for draft in self.drafts], keys)

    def near_miss(self) -> dict[str, Any] | None:
        """The closest call among the silent sessions. It holds no text, so there is none to retract."""
        misses = [(draft.relation.near_miss, draft.ref) for draft in self.drafts if not draft.prior_art]
        return closest_miss(
            {
                "similarity": round(miss.similarity, 3),
                "session_id": str(ref.id),
                "session_project": ref.project and scrub(ref.project),
                "memory_id": str(miss.memory.id),
                "project": miss.memory.project and scrub(miss.memory.project),
                "date": miss.memory.created_at.date().isoformat(),
            }
            for miss, ref in misses
            if miss and round(miss.similarity, 3)
        )

    def report(self) -> RunReport:
        return RunReport(
            sessions_processed=len(self.done),
            sessions_failed=len(self.failed),
            sessions_remaining=len(self.refs) - len(self.done) - len(self.failed),
            sessions_cut=sum(len(draft.relation.session.text) >= MAX_TEXT_CHARS for draft in self.drafts),
            outcomes=Counter(outcome.name for outcome in (self.done | self.failed).values()),
            near_miss=self.near_miss(),
        )


class Batches:
    def __init__(
        self,
        ledger: Ledger,
        library: Library,
        finder: Finder,
        settings: Settings,
        window: Window,
        backlog: Backlog,
        *,
        stop: Event,
        deadline: float,  # on the monotonic clock
        progress: Progress,
        dry_run: bool,
    ) -> None:
        self._ledger, self._library, self._finder, self._settings = ledger, library, finder, settings
        self._window, self._backlog = window, backlog
        self._stop, self._deadline, self._progress = stop, deadline, progress
        self._judge = None
        if settings.llm != "off" and not dry_run:
            from rumen.run.judging import Judge

            self._judge = Judge(ledger, settings, library.policy, finder.rarity, stop, deadline)

    @property
    def must_stop(self) -> bool:
        return self._stop.is_set() or time.monotonic() >= self._deadline

    def do(self, job: Job, max_questions: int) -> Iterator[RunReport]:
        started = time.monotonic()
        with self._holding(job) as lease_lost:
            batch = self._relate(job.refs, lease_lost)
            yield RunReport(errors=batch.errors)  # now, in case the commit fails too
            usage = RunReport() if lease_lost.is_set() else self._ask_model(job, batch)
            yield usage
            yield self._commit(job, batch, self._find(batch, max_questions), usage, started)
            if batch.outage:
                raise batch.outage

    def preview(self) -> RunReport:
        """What the whole backlog would give."""
        batch = self._relate(self._backlog.take_unclaimed(), Event())
        if batch.outage:
            raise batch.outage
        changes = reconcile(self._ledger, batch.scope, self._find(batch, QUESTIONS_A_RUN), dry_run=True)
        found = [finding for finding in changes.findings if finding.is_insight and finding.stands]
        return batch.report() + RunReport(
            insights_generated=len(found),
            questions_generated=changes.questions,
            errors=batch.errors,
            preview=preview(sorted(found, key=lambda finding: -finding.score)),
        )

    @contextmanager
    def _holding(self, job: Job) -> Iterator[Event]:
        """Keep the job's lease. The event is set if it is lost. After an error, give its sessions back."""
        log.info("job_claimed", sessions=len(job.refs))
        until = max(self._deadline, time.monotonic()) + _OVERTIME_SECONDS
        until += self._settings.llm_timeout_ms / 1000 if self._judge else 0
        try:
            with claims.leased(self._ledger, job, until) as lost:
                yield lost
        except LeaseLostError:
            raise
        except Exception as error:
            until = time.monotonic() + _RECONNECT_SECONDS
            while time.monotonic() < until:  # if the server stays away, the end of the lease gives them back
                with suppress(RumenError):
                    claims.give_back(self._ledger, job, describe(error))
                    break
                time.sleep(0.5)
            raise

    def _relate(self, refs: Sequence[SessionRef], lease_lost: Event) -> _Batch:
        batch, waiting = _Batch(refs), {ref.id: ref for ref in refs}
        dismissed = dismissals(self._ledger, self._library.policy.name)
        rows = read_rows(self._ledger, searched_for(refs))
        taken, total = self._backlog.position
        try:
            sessions = self._library.read_sessions(refs, vectors=self._settings.embeddings != "none")
            for id_ in waiting.keys() - {session.ref.id for session in sessions}:
                batch.done[id_] = Outcome(waiting.pop(id_), "gone")
            self._finder.expect(sessions)
            for session in sessions:
                try:
                    batch.drafts.append(self._draft(session, rows, dismissed.banned(session.ref.project)))
                except Exception as error:  # a defect that one text sets off must not cost the others
                    if isinstance(error, RumenError) and not isinstance(error, SessionError):
                        raise
                    log_failure("session_failed", error, session_id=str(session.ref.id))
                    batch.failed[session.ref.id] = Outcome(session.ref, "failed", describe(error))
                del waiting[session.ref.id]
                self._progress("Relating sessions", taken - len(waiting), total)
                if self.must_stop or lease_lost.is_set():
                    break
        except RumenError as error:
            batch.outage = error
            batch.failed |= {id_: Outcome(ref, "postponed", describe(error)) for id_, ref in waiting.items()}
        return batch

    def _draft(self, session: Session, rows: Rows, banned: frozenset[UUID]) -> Draft:
        ref = session.ref
        return replace(
            search(self._finder, session, rows, banned),
            is_old=ref.end < self._window.old_before,
            is_recent=self._window.now - ref.end <= HORIZON,
            afresh=self._backlog.is_afresh(ref),
            cites_unreadable=any(map(self._cites_unreadable, prior_art_rows(rows, ref))),
        )

    def _cites_unreadable(self, row: Row) -> bool:
        if row.verdict or not (row.subject and row.subject.quote):
            return False
        cited = ((Origin(item.source, item.place), {item.memory_id: item.date}) for item in row.evidence)
        statuses = (status for source in cited for status in self._library.statuses(*source).values())
        return any(isinstance(status, Unknown) for status in statuses)

    def _ask_model(self, job: Job, batch: _Batch) -> RunReport:
        """Let the optional model judge the drafts. No lock is held, and `reconcile` does not repeat this."""
        if not self._judge:
            return RunReport()
        batch.drafts, usage = self._judge.judged(job, batch.drafts, read_rows(self._ledger, batch.scope))
        return RunReport(llm=usage)

    def _find(self, batch: _Batch, max_questions: int) -> Callable[[Rows], list[Finding]]:
        """The batch's findings. Each time that they are worked out, its sessions' outcomes are noted anew."""

        def find(rows: Rows) -> list[Finding]:
            merge = Merge(rows, batch.drafts, self._library.policy)
            batch.done |= {
                draft.ref.id: Outcome(draft.ref, merge.outcomes[draft.ref.id]) for draft in batch.drafts
            }
            return merge.findings(max_questions)

        return find

    def _commit(
        self, job: Job, batch: _Batch, find: Callable[[Rows], list[Finding]], usage: RunReport, started: float
    ) -> RunReport:
        report = RunReport()

        def close(connection: Connection, changes: Changes) -> UUID:
            details: dict[str, Any] = {"near_miss": batch.near_miss(), "search": self._finder.stats()}
            details["llm"] = usage.llm
            details |= {"seconds": round(time.monotonic() - started, 2), "insights_updated": changes.updated}
            report.job_ids = claims.close(connection, job, batch.done, batch.failed, changes, details)
            return job.id

        changes = reconcile(self._ledger, batch.scope, find, close, record_always=True)
        log.info(
            "job_finished", sessions=len(batch.done), failed=len(batch.failed), insights=changes.insights
        )
        report.insights_generated, report.insights_updated = changes.insights, changes.updated
        report.questions_generated = changes.questions
        return batch.report() + report
