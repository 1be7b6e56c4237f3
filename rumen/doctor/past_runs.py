"""Checks of what past runs did."""

from datetime import timedelta

from rumen.doctor.check import Checks
from rumen.ledger import stored_jobs
from rumen.ledger.attempts import assess
from rumen.ledger.database import Ledger
from rumen.present.brief import failure_warning, stale_warning
from rumen.run.window import MAX_CATCH_UP
from rumen.settings import Settings
from rumen.sources.library import Library
from rumen.sources.mnestra.reader import QueryError, Reader
from rumen.text.phrases import count, span
from rumen.wording import day

# Six nightly runs span five days.
STREAK = timedelta(days=5) - timedelta(hours=2)
STREAK_RUNS = 3
# TermDeck's upgrade recreates the job if it is removed, so it is made inactive instead.
TURN_OFF = "SELECT cron.alter_job(jobid, active := false) FROM cron.job WHERE jobname = 'rumen-tick';"


def parked(checks: Checks, ledger: Ledger, library: Library) -> None:
    assessed = assess(ledger, library.list_sessions(ledger.now() - MAX_CATCH_UP))
    ids = [str(one.ref.id) for one in assessed if one.verdict == "parked"]
    warning = (
        f"Parked after three failures: {count(len(ids), 'session')} ({', '.join(ids[:5])}). "
        "`rumen jobs` shows the errors, and `rumen run --once --redo` tries again."
    )
    checks.add("parked_sessions", "No session is parked.", warning if ids else None)


def recent_runs(checks: Checks, ledger: Ledger, settings: Settings) -> None:
    now, last = ledger.now(), stored_jobs.last_job(ledger, ours=True)
    warnings = filter(None, (failure_warning(ledger, last, now), stale_warning(last, settings, now)))
    age = span(now - last.started_at) if last and last.started_at else ""
    checks.add("last_run", f"The last run was {age} ago.", " ".join(warnings))

    streak, warning = stored_jobs.empty_streak(ledger), None
    if streak.since and streak.runs >= STREAK_RUNS and now - streak.since >= STREAK:
        why = "They had no session to read: check the database URL and Mnestra's session-end hook."
        if streak.sessions:
            closest = (
                f", and the closest match scored {streak.best_near_miss:.2f}" if streak.best_near_miss else ""
            )
            why = f"They read {count(streak.sessions, 'session')}{closest}. See `rumen jobs show`."
        warning = f"{count(streak.runs, 'run')} since {day(streak.since)} found nothing. {why}"
    checks.add("empty_runs", "There is no long streak of empty runs.", warning)

    if settings.webhook_url:
        waiting = stored_jobs.undelivered(ledger)
        late = (
            f"The webhook has yet to take what {count(len(waiting), 'job')} found. Check RUMEN_WEBHOOK_URL."
        )
        checks.add("webhook", "Everything was delivered.", late if waiting else None)


def typescript_rumen(checks: Checks, reader: Reader, ledger: Ledger | None) -> None:
    try:
        scheduled = [
            active for (active,) in reader.rows("SELECT active FROM cron.job WHERE jobname = 'rumen-tick'")
        ]
    except QueryError:  # no pg_cron here, or not for this role to see
        scheduled = []
    running = any(scheduled)
    if not scheduled and ledger and (last := stored_jobs.last_job(ledger, ours=False)) and last.started_at:
        running = ledger.now() - last.started_at < timedelta(hours=1)
    warning = f"The TypeScript Rumen is still running, and marks each session first. Turn it off: {TURN_OFF}"
    checks.add("typescript_rumen", "The TypeScript Rumen is not running.", warning if running else None)
