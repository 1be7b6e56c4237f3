"""The sessions that a run still has to take, and taking them a batch at a time."""

from collections import Counter, deque
from collections.abc import Collection, Mapping, Sequence
from datetime import datetime, timedelta
from uuid import UUID

from rumen.ledger import claims
from rumen.ledger.attempts import Assessment, Verdict, assess
from rumen.ledger.claims import Job, RunStamp
from rumen.ledger.database import Ledger
from rumen.model import Origin, SessionRef
from rumen.run.context import Run
from rumen.run.returns import due_again
from rumen.settings import Settings

# How long a session waits for an emptied store to be filled again, since it would find nothing there.
_RESTORE_TIME = timedelta(days=7)


def backlog_of(run: Run, in_window: Sequence[SessionRef], emptied: Collection[Origin]) -> "Backlog":
    """The sessions of the window, and the older ones that cited a source which is back."""
    again = due_again(run.ledger, run.library, writing=not run.options.dry_run)
    redo_before = {ref.id: time for ref, time in again.items()}
    if run.options.redo:
        redo_before |= {ref.id: run.window.now for ref in in_window}
    older = sorted(again, key=lambda ref: (ref.end, ref.id), reverse=True)
    refs = list({ref.id: ref for ref in (*in_window, *older)}.values())
    recent = run.window.now - _RESTORE_TIME
    waiting = {ref.id for ref in refs if ref.origin in emptied and ref.end > recent}
    return Backlog(run.ledger, refs, run.settings, redo_before, waiting)


class Backlog:
    def __init__(
        self,
        ledger: Ledger,
        refs: Sequence[SessionRef],
        settings: Settings,
        redo_before: Mapping[UUID, datetime],
        waiting: Collection[UUID],
    ) -> None:
        self._ledger = ledger
        self._batch_size = settings.batch_size
        self._limit = settings.max_sessions or len(refs)
        self._taken = 0
        self._redo_before = redo_before
        self._due: deque[Assessment] = deque()
        self._elsewhere: list[SessionRef] = []  # with another worker, when last seen
        self._skipped: dict[UUID, Verdict] = {}
        self._sort(refs)
        self._postponed = sum(one.ref.id in waiting for one in self._due)
        self._due = deque(one for one in self._due if one.ref.id not in waiting)

    def __bool__(self) -> bool:
        return bool(self._due)

    def __len__(self) -> int:
        """How many sessions are left for the next run, if this one ends now."""
        return len(self._due) + self._postponed

    @property
    def position(self) -> tuple[int, int]:
        """How many sessions have been handed out, and how many will be in all."""
        return self._taken, min(self._taken + len(self._due), self._limit)

    @property
    def skipped(self) -> Counter[str]:
        return Counter(self._skipped.values())

    def claim(self, run: RunStamp) -> Job | None:
        """The next batch that no other worker has. Each session is handed out once."""
        while self._taken < self._limit and (self._due or self._look_again()):
            batch = self._next_batch()
            job = claims.claim(self._ledger, run, batch)
            taken = set(job.refs if job else ())
            for one in batch:
                if one.ref not in taken:
                    self._elsewhere.append(one.ref)
                    self._skipped[one.ref.id] = "held"
            if job:
                self._taken += len(job.refs)
                return job
        return None

    def take_unclaimed(self) -> list[SessionRef]:
        """All that a run would take, for a dry run."""
        self._taken = self.position[1]
        return [self._due.popleft().ref for _ in range(self._taken)]

    def _next_batch(self) -> list[Assessment]:
        limit = self._due[0].batch_limit
        size = min(self._batch_size, self._limit - self._taken, limit or self._batch_size)
        batch: list[Assessment] = []
        while self._due and len(batch) < size and self._due[0].batch_limit == limit:
            batch.append(self._due.popleft())
        return batch

    def _look_again(self) -> bool:
        """Take up the sessions of workers that have died since the run began. Return whether any is due."""
        if elsewhere := self._elsewhere:
            claims.fail_expired(self._ledger)
            self._elsewhere = []
            self._sort(elsewhere)
        return bool(self._due)

    def _sort(self, refs: Sequence[SessionRef]) -> None:
        # Fresh work first, and last the sessions that are most likely to kill this worker.
        assessed = assess(self._ledger, refs, self._redo_before)
        for one in sorted(assessed, key=lambda one: (one.batch_limit is not None, -(one.batch_limit or 0))):
            self._skipped.pop(one.ref.id, None)
            if one.verdict == "due":
                self._due.append(one)
                continue
            self._skipped[one.ref.id] = one.verdict
            if one.verdict == "held":
                self._elsewhere.append(one.ref)
