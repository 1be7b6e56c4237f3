"""One run, from top to bottom:

    check the stored quotes → snags and their rules → the sessions that are due → loose ends → report

Each step adds what it did to the report, so a run that fails halfway still knows what it had done.
"""

import signal
import time
from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property, partial
from threading import Event
from typing import TYPE_CHECKING
from uuid import uuid4

import structlog

from rumen.defects import describe, log_failure
from rumen.errors import BlockedError, RumenError, UsageError
from rumen.instruction_files import AGENTS
from rumen.ledger import claims, stored_jobs, stored_rules
from rumen.ledger.access import open_ledger
from rumen.ledger.claims import LeaseLostError, RunStamp, Trigger
from rumen.ledger.database import Ledger
from rumen.ledger.handover import Handover, read_handover, write_handover
from rumen.ledger.lessons import update_lessons
from rumen.ledger.places import lasting_repositories, only_a_name, remember_places, renamed_projects
from rumen.ledger.reconcile import Changes, reconcile
from rumen.ledger.scrubbing import scrub_ledger
from rumen.ledger.stored_rows import SNAGS_AND_RULES, Rows, Scope, questions_about
from rumen.llm.routes import names_and_hosts, route_variables
from rumen.logs import configure_logs
from rumen.model.findings import Finding
from rumen.model.keys import text_hash
from rumen.model.repositories import KnownRepository
from rumen.model.sessions import Origin, SessionRef
from rumen.privacy.scrub import scrub
from rumen.rules.hand_edits import follow_hand_edits
from rumen.rules.own_lines import retire_own_lines
from rumen.rules.proof import count_effects
from rumen.run import notify
from rumen.run.backlog import Backlog, window
from rumen.run.loose_ends import HORIZON, PATIENCE, QUESTIONS_A_RUN, LooseEnds
from rumen.run.privacy_checks import blind_spots, refuse_near_misses, secret_words
from rumen.run.report import RunReport, first_run_notes, notes, preview, seconds_since
from rumen.run.retraction import check_quotes, due_again
from rumen.run.snag_rows import find_snags, snag_inputs
from rumen.run.snag_rules import SnagRules
from rumen.settings import Settings
from rumen.sources.library import Library
from rumen.sources.opening import open_library
from rumen.sources.protocol import Progress, SessionRecord
from rumen.text.phrases import count
from rumen.wiring.table_writer import update_hook_table

if TYPE_CHECKING:
    from rumen.prose.finder import Finder

_MAX_LOOSE_ENDS = 500  # sessions
_RECORDED_SETTINGS = {
    "batch_size",
    "embeddings",
    "index_limit",
    "lease_seconds",
    "llm",
    "max_sessions",
    "min_similarity",
    "same_project_days",
    "scorer",
}
log = structlog.get_logger()


@dataclass(frozen=True)
class Options:
    lookback: str | None = None  # given for this run alone, which turns catching up off
    redo: bool = False
    dry_run: bool = False
    trigger: Trigger = "manual"
    prose_daily: bool = False  # compare no prose if a run has done so within a day
    ledger: Settings | None = None  # where the ledger is not in the store's database
    stop: Event = field(default_factory=Event)  # once set, the run commits what it has and ends
    progress: Progress = field(default=lambda *_: None)
    after_snags: Callable[[], None] = field(default=lambda: None)  # they are written, and prose comes next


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
                settings,
                options.progress,
                known=lasting_repositories(ledger),
                prune_cache=not options.dry_run,
                check_names=False,
            ) as library,
        ):
            refuse_near_misses(ledger, library)
            report = _Run(settings, options, ledger, library, deadline).run()
        ok = report.ok
        return report
    finally:
        if not options.dry_run:
            notify.ping(settings, ok=ok)


def stop_on_signals() -> Event:
    """The first SIGTERM or Ctrl-C asks for a clean stop. A second one ends the process."""
    stop = Event()

    def ask(number: int, _frame: object) -> None:
        if stop.is_set():
            raise SystemExit(128 + number)
        stop.set()

    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, ask)
    return stop


class _StoppedError(Exception):
    pass


class _Run:
    def __init__(
        self, settings: Settings, options: Options, ledger: Ledger, library: Library, deadline: float
    ) -> None:
        self._settings, self._options, self._ledger, self._library = settings, options, ledger, library
        self._deadline, self._dry_run = deadline, options.dry_run
        last_done = stored_jobs.last_job(ledger, ours=True, status="done")
        self._is_first = not last_done
        last_done = last_done or stored_jobs.last_job(ledger, status="done")
        self._handover = read_handover(ledger)
        # The TypeScript Rumen hands nothing over, so the start of its last job stands in.
        known = filter(None, (self._handover.processed_until, last_done.started_at if last_done else None))
        self._window = window(ledger.now(), settings.lookback, options.lookback, min(known, default=None))
        recorded = settings.model_dump(include=_RECORDED_SETTINGS)
        recorded["sources"] = [store.origin.kind for store in library.stores]
        self._stamp = RunStamp(uuid4(), options.trigger, {"settings": recorded}, bool(settings.webhook_url))
        self._report = RunReport(
            dry_run=options.dry_run, window_start=self._window.since, caught_up=self._window.caught_up
        )

    def run(self) -> RunReport:
        started = time.monotonic()
        log.info("run_started", run_id=str(self._stamp.id), since=self._window.since, dry_run=self._dry_run)
        for agent in sorted(AGENTS.keys() & {self._settings.llm, self._settings.learn}):
            if variables := route_variables(agent):
                log.warning(
                    "agent_may_bill_these_in_place_of_login", agent=agent, set=names_and_hosts(variables)
                )
        try:
            emptied = self._check_stored_rows()
            inputs = self._update_snags()
            if not self._dry_run:
                self._options.after_snags()
            self._relate_due_sessions(emptied)
            is_idle = self._is_worked_out(inputs) and not self._report.job_ids
            all_asked = is_idle or self._ask_about_loose_ends()
            self._report += seconds_since(started, "total")
            self._finish(inputs if all_asked else None)
        except (BlockedError, UsageError):
            raise
        except Exception as error:
            self._report = replace(self._report, seconds=seconds_since(started, "total").seconds)
            self._record_failure(error)
            if not isinstance(error, RumenError):
                raise
        report = self._report
        counts = {"sessions": report.sessions_processed, "insights": report.insights_generated}
        log.info("run_finished", ok=report.ok, **counts, questions=report.questions_generated)
        return report

    def _check_stored_rows(self) -> Collection[Origin]:
        """Scrub the ledger and check its quotes. Return the stores that are suddenly empty."""
        ledger, library, started = self._ledger, self._library, time.monotonic()
        if not self._dry_run:
            if died := claims.fail_expired(ledger):
                log.warning("jobs_expired", jobs=died)
            self._scrub()
            if self._window.caught_up:  # so that the next run goes on with it, if this one is killed
                write_handover(ledger, replace(self._handover, processed_until=self._window.processed_until))
            retire_own_lines(ledger)
            self._report.notes += follow_hand_edits(ledger, self._settings)
            stored_rules.move_rules(ledger, renamed_projects(ledger, self._repositories, library.policy))
        checked = check_quotes(ledger, library, dry_run=self._dry_run)
        if not self._dry_run:
            update_lessons(ledger)  # now too, since the run may yet fail
        for warning in checked.warnings:
            log.warning("quotes_unchecked", warning=warning)
        warnings = [*map(scrub, blind_spots(self._settings, library)), *checked.warnings]
        self._report += RunReport(insights_retracted=checked.retracted, warnings=warnings)
        self._report += seconds_since(started, "retraction")
        return checked.emptied

    def _scrub(self) -> None:
        mark, rows = scrub_ledger(self._ledger, self._handover.scrubbed, partial(secret_words, self._library))
        self._handover = replace(self._handover, scrubbed=mark)
        self._report.scrubbed = asdict(mark)
        if rows:
            self._report.notes.append(f"Redacted secrets in {count(rows, 'stored row')}.")

    def _update_snags(self) -> str | None:
        """Return the hash of the inputs, where a later run can rely on it."""
        ledger, library, span, started = self._ledger, self._library, self._window, time.monotonic()
        inputs = None

        def find(rows: Rows) -> list[Finding]:
            snags = find_snags(rows, ledger, library, since=span.since, old_before=span.old_before)
            return [*snags.findings, *SnagRules(rows, snags, library.policy, span.now).findings()]

        try:
            if not self._dry_run:
                if self._is_worked_out(inputs := self._inputs()):
                    return inputs
                count_effects(ledger, lambda: self._records)
                inputs = self._inputs()
            changes = self._reconcile_unclaimed(SNAGS_AND_RULES, find)
        except RumenError:
            raise
        except Exception as error:  # a defect here must not cost the sessions their turn
            log_failure("snags_failed", error)
            self._report += RunReport(errors=[describe(error)])
            inputs = None
        else:
            self._report += RunReport(rules_proposed=changes.questions) + seconds_since(started, "snags")
        return inputs

    def _inputs(self) -> str | None:
        """A hash of all that snags, the rules' effects and loose ends are worked out from."""
        if self._leaves_prose:  # a session has just ended, so they have changed
            return None
        of_snags = snag_inputs(self._ledger, self._library, self._settings, self._window.now.date())
        sessions = [(ref.id, ref.project, ref.end) for ref in self._all_sessions]
        loose_ends = [(ref.id, ref.text_hash) for ref in self._recent_sessions if self._is_old_enough(ref)]
        return text_hash(repr((of_snags, sessions, loose_ends)))

    def _is_worked_out(self, inputs: str | None) -> bool:
        """Whether the last run finished its work on the same inputs, in a window at least as wide."""
        is_same = inputs is not None and inputs == self._handover.inputs
        return is_same and self._window.is_within(self._handover.window_start) and not self._options.redo

    def _relate_due_sessions(self, emptied: Collection[Origin]) -> None:
        in_window = self._library.list_sessions(self._window.since)
        self._report += RunReport(sessions_in_window=len(in_window))
        again = due_again(self._ledger, self._library, dry_run=self._dry_run)
        backlog = Backlog(
            self._ledger, self._settings, self._window, in_window, again, emptied, redo=self._options.redo
        )
        try:
            if backlog and not self._leaves_prose:
                self._work_through(backlog)
        finally:
            self._report += RunReport(sessions_remaining=len(backlog), skipped=backlog.skipped)

    def _work_through(self, backlog: Backlog) -> None:
        """Claim a batch, do it, and claim the next. The budget never stops the first one."""
        from rumen.run.batches import Batches

        options, started = self._options, time.monotonic()
        batches = Batches(
            self._ledger,
            self._library,
            self._finder,
            self._settings,
            self._window,
            backlog,
            stop=options.stop,
            deadline=self._deadline,
            progress=options.progress,
            dry_run=options.dry_run,
        )
        # Before any claim: a store that cannot be indexed is no session's fault.
        with suppress(_StoppedError):
            self._finder.prepare(self._indexed)
        self._report += seconds_since(started, "index")
        started = time.monotonic()
        if options.dry_run and not options.stop.is_set():
            self._report += batches.preview()
        while not options.dry_run and not options.stop.is_set() and (job := backlog.claim(self._stamp)):
            self._report += RunReport(job_ids=[job.id])
            try:
                with structlog.contextvars.bound_contextvars(job_id=str(job.id)):
                    for step in batches.do(job, self._questions_left):
                        self._report += step
            except LeaseLostError as error:
                log.warning("lease_lost")
                self._report += RunReport(errors=[str(error)])
            if batches.must_stop:
                break
        self._report += replace(seconds_since(started, "sessions"), search=self._finder.stats())

    def _ask_about_loose_ends(self) -> bool:
        """Time alone makes a problem forgotten, so this needs no new session. Return whether all is asked."""
        if self._options.stop.is_set() or self._report.sessions_remaining or self._leaves_prose:
            return False
        if not any(map(self._is_old_enough, self._recent_sessions)):
            return True
        # A session that fails or kills its worker is not read a second time here.
        assessed = claims.assess(self._ledger, self._recent_sessions)
        safe = [found.ref for found in assessed if found.status != "parked" and not found.batch_limit]
        sessions = self._library.read_sessions(safe)
        loose_ends = LooseEnds(sessions, lambda: self._finder, self._window.now, self._questions_left)
        self._reconcile_unclaimed(questions_about([ref.id for ref in safe]), loose_ends.find)
        self._report += RunReport(errors=loose_ends.errors)
        return loose_ends.all_asked

    def _is_old_enough(self, ref: SessionRef) -> bool:
        return self._window.now - ref.end >= PATIENCE

    def _finish(self, inputs: str | None) -> None:
        """`inputs` is the hash of what this run has worked out in full."""
        ledger, library, report = self._ledger, self._library, self._report
        said = notes(report, self._settings, library)
        if self._is_first:
            said += first_run_notes(self._all_sessions, self._window.since, self._settings)
        if self._options.stop.is_set() and report.sessions_remaining:
            said.insert(0, "The run was told to stop before it had finished.")
        report.notes[:0], report.problems = said, list(map(scrub, library.skip_lines()))
        for problem in report.problems:
            log.warning("source_problem", problem=problem)
        if self._dry_run:
            return
        # Monitors such as TermDeck want a done job from every run, also from one with nothing to do.
        if not report.job_ids:
            report.job_ids.append(claims.record_empty(ledger, self._stamp))
        remember_places(ledger, self._repositories, library.names_of_sessions(), library.policy)
        if self._settings.learn != "off":
            self._learn()
        update_lessons(ledger)
        self._scrub()  # what this run wrote, before any of it is sent
        update_hook_table(ledger, self._options.ledger or self._settings, may_loosen=True)
        if undelivered := notify.deliver(ledger, self._settings):
            report.notes.append(undelivered)
        drained = report.ok and not (report.sessions_remaining or report.skipped["held"])
        processed_until = self._window.processed_after_run(drained=drained)
        if self._leaves_prose and not self._window.caught_up:  # or the next run would seem to be catching up
            processed_until = self._handover.processed_until or processed_until
        stored_jobs.add_run_report(ledger, report.job_ids[-1], report.as_dict())
        write_handover(ledger, Handover(processed_until, self._handover.scrubbed, inputs, self._window.since))
        stored_jobs.prune_idle(ledger, self._settings.retention_days, keep=report.job_ids)

    def _learn(self) -> None:
        from rumen.run.nightly_learning import Learning

        report = self._report
        calls = int(report.llm.get("calls", 0))
        stop = self._options.stop
        learning = Learning(self._ledger, self._settings, self._library, report.job_ids[-1], calls, stop)
        learning.run(self._records, lambda: stop.is_set() or time.monotonic() > self._deadline)
        report.rules_proposed += learning.proposed
        report.questions_generated += learning.proposed
        report.notes += learning.notes
        report.warnings += learning.warnings

    def _record_failure(self, error: Exception) -> None:
        """Leave a failed job that says why, if the ledger can still be reached."""
        log_failure("run_failed", error)
        self._report += RunReport(errors=[describe(error)])
        if self._dry_run:
            return
        job_ids = self._report.job_ids
        with suppress(RumenError):
            if not job_ids or stored_jobs.get_job(self._ledger, str(job_ids[-1])).status == "done":
                job_ids.append(claims.record_empty(self._ledger, self._stamp, describe(error)))
            stored_jobs.add_run_report(self._ledger, job_ids[-1], self._report.as_dict())
            update_hook_table(self._ledger, self._options.ledger or self._settings)

    def _reconcile_unclaimed(self, scope: Scope, find: Callable[[Rows], list[Finding]]) -> Changes:
        """Findings that rest on no claim go under the run's last job, or else under a new one."""
        job_ids = self._report.job_ids[-1:] or [uuid4()]
        record = partial(claims.record_unclaimed, self._stamp, job_ids[0])
        changes = reconcile(self._ledger, scope, find, record, dry_run=self._dry_run)
        step = RunReport(insights_generated=changes.insights, questions_generated=changes.questions)
        if self._dry_run:
            step.preview = preview(changes.new)
        else:
            step.insights_updated, step.insights_retracted = changes.updated, changes.retracted
            step.job_ids = job_ids if changes.changes and not self._report.job_ids else []
        self._report += step
        return changes

    @property
    def _questions_left(self) -> int:
        return QUESTIONS_A_RUN - self._report.questions_generated + self._report.rules_proposed

    @cached_property
    def _leaves_prose(self) -> bool:
        """Comparing prose indexes the whole history, which is too much for the end of each session."""
        return self._options.prose_daily and stored_jobs.processed_sessions_in_last_day(self._ledger)

    @cached_property
    def _records(self) -> list[SessionRecord]:
        return list(self._library.records())

    @cached_property
    def _all_sessions(self) -> list[SessionRef]:
        """Oldest first."""
        return self._library.list_sessions(None, hashed=False)[::-1]

    @cached_property
    def _repositories(self) -> list[KnownRepository]:
        """A project whose sessions record no folder is known by its name."""
        found = self._library.repositories()
        placed = {project for one in found for project in one.folders.values()}
        names = {ref.project for ref in self._all_sessions if ref.project}
        return [*found, *map(only_a_name, sorted(names - placed))]

    @cached_property
    def _recent_sessions(self) -> list[SessionRef]:
        """Those that are looked at for loose ends, newest first."""
        return self._library.list_sessions(self._window.now - HORIZON)[:_MAX_LOOSE_ENDS]

    @cached_property
    def _finder(self) -> "Finder":
        from rumen.prose.finder import Finder  # loads NumPy, which a run with nothing to do is spared

        return Finder(self._library, self._settings)

    def _indexed(self, memories: int) -> None:
        if self._options.stop.is_set():
            raise _StoppedError
        self._options.progress("Indexing memories", memories, None)
