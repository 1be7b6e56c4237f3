"""What the brief and `rumen doctor` say when the last run failed, is stale, or could not use its model."""

from datetime import datetime, timedelta
from itertools import islice, pairwise
from pathlib import Path

from cronsim import CronSim

from rumen.folders import cache_folder, setup_record_file
from rumen.ledger import stored_jobs
from rumen.ledger.database import Ledger
from rumen.present.cards import short_id
from rumen.settings import Settings
from rumen.text.phrases import span
from rumen.wording import rewording_note


def run_warnings(ledger: Ledger, settings: Settings) -> list[str]:
    now, last = ledger.now(), stored_jobs.last_job(ledger, ours=True)
    own = (failure_warning(ledger, last, now), stale_warning(last, settings, now))
    of_the_run = last.report.get("run", {}).get("warnings", ()) if last else ()
    return list(filter(None, (*own, rewording_warning(ledger, settings), *of_the_run)))


def failure_warning(ledger: Ledger, last: stored_jobs.StoredJob | None, now: datetime) -> str | None:
    for job in stored_jobs.run_of(ledger, last) if last else ():
        explain = f"`rumen jobs show {short_id(job.id)}` explains it."
        if job.status == "failed":
            return f"The last run failed: {job.error_message or 'no reason was recorded.'} {explain}"
        if job.status == "running" and job.lease_expires_at and job.lease_expires_at < now:
            return f"The last run died before it finished. The next one takes over its sessions. {explain}"
    return None


def stale_warning(last: stored_jobs.StoredJob | None, settings: Settings, now: datetime) -> str | None:
    if not last or not last.started_at:
        return "Rumen has not run yet. Start with `rumen run --once`."
    if Path(setup_record_file()).exists() and settings.cache_folder() == Path(cache_folder(None)):
        return None  # runs follow the sessions, and no schedule
    longest_gap = max(
        later - earlier for earlier, later in pairwise(islice(CronSim(settings.schedule, now), 200))
    )
    if now - last.started_at > max(longest_gap * 1.5, timedelta(hours=1)):
        return f"The last run is stale: it was {span(now - last.started_at)} ago. Check your scheduler."
    return None


def rewording_warning(ledger: Ledger, settings: Settings) -> str | None:
    last = stored_jobs.last_job(ledger, ours=True)
    # The runs may have other settings than this command, as under systemd.
    of_the_run = last.report.get("settings", {}).get("llm", "off") if last else "off"
    if settings.llm == of_the_run == "off":
        return None
    return rewording_note(stored_jobs.last_model_use(ledger))
