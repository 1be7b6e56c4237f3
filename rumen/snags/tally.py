"""How often a snag is hit, out of how many sessions, and whether it has stopped."""

from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta

from rumen.model.sessions import Origin, SessionRef
from rumen.model.snags import Snag
from rumen.snags.grouping import Hit, typical_hit
from rumen.snags.paths import relative
from rumen.snags.remedies import came_next, remedy_of, usual_ending

# A snag has stopped once enough sessions went without it that, at its old rate, three would have hit it.
_QUIET_SESSIONS, _MISSING_HITS = 10, 3
_FORGOTTEN_AFTER = timedelta(days=45)
_SHORTEST_LIFE = timedelta(days=6)  # of a transcript that is left to expire


@dataclass(frozen=True, slots=True)
class Day:
    """How many of a project's sessions began on one day."""

    origin: Origin
    project: str | None
    day: date
    sessions: int


class Calendar:
    """When each project's sessions began, with those whose transcripts have expired since."""

    def __init__(self, present: Iterable[SessionRef], remembered: Iterable[Day]) -> None:
        self._starts: dict[str | None, list[datetime]] = defaultdict(list)
        self._days: Counter[tuple[Origin, str | None, date]] = Counter()
        oldest: dict[Origin, date] = {}
        for ref in present:
            self._starts[ref.project].append(ref.start)
            self._days[ref.origin, ref.project, _day_of(ref.start)] += 1
            oldest[ref.origin] = min(_day_of(ref.end), oldest.get(ref.origin, date.max))
        recent = max((day for *_, day in self._days), default=date.max) - _SHORTEST_LIFE
        for old in remembered:
            key, edge = (old.origin, old.project, old.day), oldest.get(old.origin, date.max)
            # Transcripts expire oldest first. One that is missing from a later day was withdrawn.
            if (old.day < edge or old.day == edge < recent) and old.sessions > self._days[key]:
                noon = datetime.combine(old.day, time(12), UTC)
                self._starts[old.project] += [noon] * (old.sessions - self._days[key])
                self._days[key] = old.sessions
        for starts in self._starts.values():
            starts.sort()

    def days(self, projects: Collection[str | None]) -> list[Day]:
        found = (Day(*key, sessions) for key, sessions in self._days.items() if key[1] in projects)
        return sorted(found, key=lambda row: (row.day, row.project or "", row.origin.kind, row.origin.place))

    def sessions(self, projects: Collection[str | None], after: datetime | None = None) -> int:
        lists = [self._starts[project] for project in projects]
        return sum(len(starts) - (bisect_right(starts, after) if after else 0) for starts in lists)


def tally(hits: Sequence[Hit], calendar: Calendar) -> Snag:
    """What the hits of one cause add up to. They come oldest first, one a session."""
    projects = {hit.session.project for hit in hits}
    shown, remedy = typical_hit(hits), remedy_of(hits)
    last_hit = max(hit.time for hit in hits)
    sessions = max(calendar.sessions(projects), len(hits))
    return Snag(
        error=relative(shown.failure.error, shown.session),
        command=relative(shown.failure.command, shown.session),
        sessions_hit=len(hits),
        sessions=sessions,
        sessions_since=calendar.sessions(projects, last_hit),
        last_hit=last_hit,
        ending="remedy" if remedy else usual_ending(hits),
        remedy=remedy,
        lint_rule=shown.failure.rule,
        came_next=came_next(shown),
    )


def has_stopped(snag: Snag, now: datetime) -> bool:
    rate = snag.sessions_hit / max(snag.sessions - snag.sessions_since, snag.sessions_hit)
    quiet = snag.sessions_since >= _QUIET_SESSIONS and rate * snag.sessions_since >= _MISSING_HITS
    return quiet or now - snag.last_hit > _FORGOTTEN_AFTER


def _day_of(moment: datetime) -> date:
    return moment.astimezone(UTC).date()
