"""The stretch of time that a run looks at, the sessions in it that are due, and taking them in batches."""

from collections import Counter, deque
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from uuid import UUID

from rumen.errors import UsageError
from rumen.ledger import claims
from rumen.ledger.claims import Assessment, Job, RunStamp, Status, assess
from rumen.ledger.database import Ledger
from rumen.model.sessions import Origin, SessionRef
from rumen.settings import Settings, parse_duration

MAX_CATCH_UP = timedelta(days=30)
_USUAL = timedelta(hours=72)
_WORTH_SAYING = timedelta(hours=1)
# How long a session waits for an emptied store to be filled again, since it would find nothing there.
_RESTORE_TIME = timedelta(days=7)


@dataclass(frozen=True)
class Window:
    now: datetime
    since: datetime | None  # None: all time
    processed_until: datetime  # every session that ended before this has had its turn
    caught_up: bool = False

    @property
    def old_before(self) -> datetime:
        """What a session found that ended before this is a backfill, and no news."""
        return min(self.processed_until, self.now - _USUAL)

    def processed_after_run(self, *, drained: bool) -> datetime:
        """Where the next run must start, so that a catch-up that is cut short goes on."""
        covers_all = self.since is None or self.since <= self.processed_until
        return self.now if drained and covers_all else self.processed_until

    def is_within(self, start: datetime | None) -> bool:
        """Whether a window from `start` holds this one. None stands for all time."""
        return start is None or (self.since is not None and start <= self.since)


def window(now: datetime, configured: str, explicit: str | None, last_run: datetime | None) -> Window:
    """Without an `explicit` lookback it reaches back to `last_run`, which processed all before it."""
    try:
        length = parse_duration(explicit or configured)
    except ValueError as error:
        raise UsageError(f"The lookback is wrong: {error}.", "Correct --lookback.") from None
    since = now - length if length else None
    processed_until = now - (parse_duration(configured) or _USUAL)
    if last_run:
        processed_until = min(processed_until, max(last_run, now - MAX_CATCH_UP))
    if explicit or since is None:
        return Window(now, since, processed_until)
    return Window(now, processed_until, processed_until, caught_up=since - processed_until > _WORTH_SAYING)


class Backlog:
    def __init__(
        self,
        ledger: Ledger,
        settings: Settings,
        window: Window,
        in_window: Sequence[SessionRef],
        due_again: Mapping[SessionRef, datetime],  # however old: a source that they cited is back
        emptied: Collection[Origin],
        *,
        redo: bool,
    ) -> None:
        older = sorted(due_again, key=lambda ref: (ref.end, ref.id), reverse=True)
        refs = list({ref.id: ref for ref in (*in_window, *older)}.values())
        self._ledger = ledger
        self._batch_size = settings.batch_size
        self._limit = settings.max_sessions or len(refs)
        self._taken = 0
        self._redo_before = {ref.id: time for ref, time in due_again.items()}
        self._afresh: set[UUID] = {ref.id for ref in in_window} if redo else set()
        self._redo_before |= dict.fromkeys(self._afresh, window.now)
        self._due: deque[Assessment] = deque()
        self._elsewhere: list[SessionRef] = []  # with another worker, when last seen
        self._skipped: dict[UUID, Status] = {}
        self._sort(refs)
        waiting = {ref.id for ref in refs if ref.origin in emptied and ref.end > window.now - _RESTORE_TIME}
        self._postponed = sum(session.ref.id in waiting for session in self._due)
        self._due = deque(session for session in self._due if session.ref.id not in waiting)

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

    def is_afresh(self, ref: SessionRef) -> bool:
        """Whether its text is new or it is being redone. Any other is due for a source that is back."""
        return ref.id in self._afresh

    def claim(self, run: RunStamp) -> Job | None:
        """The next batch that no other worker has. Each session is handed out once."""
        while self._taken < self._limit and (self._due or self._look_again()):
            batch = self._next_batch()
            job = claims.claim(self._ledger, run, batch)
            taken = set(job.refs if job else ())
            for session in batch:
                if session.ref not in taken:
                    self._elsewhere.append(session.ref)
                    self._skipped[session.ref.id] = "held"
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
        for session in sorted(
            assessed, key=lambda session: (session.batch_limit is not None, -(session.batch_limit or 0))
        ):
            self._skipped.pop(session.ref.id, None)
            if session.status == "due":
                self._due.append(session)
                if session.is_changed:
                    self._afresh.add(session.ref.id)
                continue
            self._skipped[session.ref.id] = session.status
            if session.status == "held":
                self._elsewhere.append(session.ref)
