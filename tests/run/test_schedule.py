"""The scheduler: cron's rules, clock changes, late wake-ups and SIGTERM."""

import json
import signal
import subprocess
import sys
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

from rumen.run.schedule import Crontab
from tests.support.servers import eventually

BERLIN = ZoneInfo("Europe/Berlin")


def _firings(expression, start, days):
    trigger, times = Crontab(expression, BERLIN), []
    time = trigger.get_next_fire_time(None, start)
    while time < start + timedelta(days=days):
        times.append(time.astimezone(BERLIN))
        time = trigger.get_next_fire_time(time, time)
    return times


@pytest.mark.parametrize("sunday", ["0", "7", "sun"])
def test_day_zero_is_sunday_in_the_given_zone(sunday):
    times = _firings(f"0 3 * * {sunday}", datetime(2026, 6, 1, tzinfo=UTC), days=14)
    assert [f"{time:%a %d %H:%M %Z}" for time in times] == ["Sun 07 03:00 CEST", "Sun 14 03:00 CEST"]


@pytest.mark.parametrize(
    "eve", [datetime(2026, 3, 27, 12, tzinfo=UTC), datetime(2026, 10, 23, 12, tzinfo=UTC)]
)
def test_a_time_that_a_clock_change_skips_or_repeats_runs_once_that_night(eve):
    assert [time.day - eve.day for time in _firings("30 2 * * *", eve, days=3)] == [1, 2, 3]


def test_a_restart_in_the_repeated_hour_does_not_run_the_night_again():
    second_half_past_two = datetime(2026, 10, 25, 1, 10, tzinfo=UTC)
    assert _firings("30 2 * * *", second_half_past_two, days=2)[0].day == 26


def test_nights_that_were_slept_through_make_one_run():
    due, woke = datetime(2026, 6, 1, 1, tzinfo=UTC), datetime(2026, 6, 4, 9, tzinfo=UTC)
    assert Crontab("0 3 * * *", BERLIN).get_next_fire_time(due, woke) == datetime(2026, 6, 5, 1, tzinfo=UTC)


def _await(scheduler, event):
    return next(entry for entry in map(json.loads, scheduler.stderr) if entry["event"] == event)


def test_it_is_nightly_by_default_and_stops_cleanly_on_sigterm(db):
    with db.spawn("run", "--timezone", "Asia/Tokyo") as scheduler:
        upcoming = _await(scheduler, "next_run")["at"]
        scheduler.send_signal(signal.SIGTERM)
        assert _await(scheduler, "scheduler_stopped")
        assert (scheduler.wait(), upcoming[10:]) == (0, "T03:00:00+09:00")


# One firing a year, shortly after the imports. Only that firing ends the process with 0.
_SLEEPER = """
import os, threading
from datetime import UTC, datetime, timedelta
from rumen.run.schedule import serve
from rumen.settings import Settings

stop, due = threading.Event(), datetime.now(UTC) + timedelta(seconds=3)
threading.Timer(60, os._exit, [1]).start()
print(due.isoformat())
serve(Settings(schedule=f"{due:%S %M %H %d %m} *", timezone="UTC"), stop.set, stop)
os._exit(0)
"""


def test_a_scheduler_that_slept_through_its_time_runs_on_waking():
    with subprocess.Popen([sys.executable, "-uc", _SLEEPER], stdout=subprocess.PIPE, text=True) as sleeper:
        due = datetime.fromisoformat(sleeper.stdout.readline().strip())
        assert any("next_run" in line for line in sleeper.stdout)
        sleeper.send_signal(signal.SIGSTOP)
        eventually(lambda: datetime.now(UTC) > due + timedelta(seconds=1.2))  # APScheduler's own grace is 1 s
        sleeper.send_signal(signal.SIGCONT)
        assert sleeper.wait() == 0


def test_a_failed_run_does_not_end_the_scheduler(db):
    with db.spawn("run", "--schedule", "* * * * * *") as scheduler:
        try:
            _await(scheduler, "run_finished")
            db.execute("ALTER TABLE memory_sessions RENAME TO away")
            _await(scheduler, "run_failed")
            db.execute("ALTER TABLE away RENAME TO memory_sessions")
            assert _await(scheduler, "run_finished")["ok"]
        finally:
            scheduler.terminate()
