"""Staying up, and running on a crontab schedule."""

import logging
import time
from collections.abc import Callable
from datetime import UTC, datetime, tzinfo
from threading import Event
from zoneinfo import ZoneInfo

import structlog
from apscheduler.executors.pool import ThreadPoolExecutor
from apscheduler.schedulers.background import BackgroundScheduler
from apscheduler.triggers.base import BaseTrigger
from cronsim import CronSim
from tzlocal import get_localzone

from rumen.errors import RumenError
from rumen.settings import Settings

# Timers stand still while a laptop sleeps, so the wall clock is looked at this often.
CLOCK_CHECK_SECONDS = 1
log = structlog.get_logger()


class Crontab(BaseTrigger):  # type: ignore[misc]
    """cron's own rules. APScheduler's parser makes day 0 Monday, and stumbles over clock changes."""

    def __init__(self, expression: str, zone: tzinfo) -> None:
        self._expression = expression
        self._zone = zone

    def get_next_fire_time(self, previous_fire_time: datetime | None, now: datetime) -> datetime | None:
        # After the last firing and after now: however many were slept through, they make one run.
        after = max(now.astimezone(UTC), (previous_fire_time or now).astimezone(UTC))
        # Compared in UTC, because the hour that a clock change repeats has two of each local time.
        times = (due.astimezone(UTC) for due in CronSim(self._expression, after.astimezone(self._zone)))
        return next((due for due in times if due > after), None)


def serve(settings: Settings, run: Callable[[], object], stop: Event) -> None:
    """Call `run` on the schedule until `stop` is set, and then wait for it to end."""
    zone = ZoneInfo(settings.timezone) if settings.timezone else get_localzone()
    trigger = Crontab(settings.schedule, zone)

    def announce() -> None:
        upcoming = trigger.get_next_fire_time(None, datetime.now(UTC))
        log.info("next_run", at=upcoming and upcoming.astimezone(zone).isoformat())

    def run_and_survive() -> None:
        try:
            run()
        except RumenError as error:
            log.error("run_failed", error=str(error))
        except Exception as error:
            log.error("run_failed", error=type(error).__name__)
        announce()

    logging.getLogger("apscheduler").setLevel(logging.ERROR)  # it would warn, in plain text, of each overlap
    scheduler = BackgroundScheduler(timezone=UTC, executors={"default": ThreadPoolExecutor(1)})
    # No grace time: a late run is better than none.
    scheduler.add_job(run_and_survive, trigger, misfire_grace_time=None, coalesce=True, max_instances=1)
    scheduler.start()
    log.info("scheduler_started", schedule=settings.schedule, timezone=str(zone))
    announce()
    # Polled, because a signal handler that sets the event could meet its lock held by `stop.wait()`.
    while not stop.is_set():
        time.sleep(CLOCK_CHECK_SECONDS)
        scheduler.wakeup()
    scheduler.shutdown(wait=True)
    log.info("scheduler_stopped")
