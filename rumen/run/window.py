"""Which stretch of time a run looks at."""

from dataclasses import dataclass
from datetime import datetime, timedelta

from rumen.errors import UsageError
from rumen.ledger.stored_jobs import StoredJob
from rumen.settings import parse_duration

MAX_CATCH_UP = timedelta(days=30)
# Nobody remembers enough of an older session to answer a question about it.
QUESTION_HORIZON = timedelta(days=30)
_USUAL = timedelta(hours=72)
_WORTH_SAYING = timedelta(hours=1)


@dataclass(frozen=True)
class Window:
    now: datetime
    since: datetime | None  # None: all time
    owed: datetime  # every session that ended before this has had its turn
    caught_up: bool = False

    def is_backfill(self, ended: datetime) -> bool:
        return ended < min(self.owed, self.now - _USUAL)

    def may_ask(self, ended: datetime) -> bool:
        return self.now - ended <= QUESTION_HORIZON

    def resume_from(self, *, drained: bool) -> datetime:
        """Where the next run must start. Each job keeps it, so a catch-up that is cut short goes on."""
        return self.now if drained and (self.since is None or self.since <= self.owed) else self.owed


def window(now: datetime, standing: str, explicit: str | None, last_done: StoredJob | None) -> Window:
    try:
        length = parse_duration(explicit or standing)
    except ValueError as error:
        raise UsageError(f"The lookback is wrong: {error}.", "Correct --lookback.") from None
    since = now - length if length else None
    owed = now - (parse_duration(standing) or _USUAL)
    if last_done and last_done.started_at:
        resume = datetime.fromisoformat(last_done.report.get("resume_from") or now.isoformat())
        owed = min(owed, max(min(last_done.started_at, resume), now - MAX_CATCH_UP))
    if explicit or since is None:
        return Window(now, since, owed)
    return Window(now, owed, owed, caught_up=since - owed > _WORTH_SAYING)
