"""Gathering the brief from the ledger."""

from datetime import datetime, timedelta
from itertools import islice, pairwise

from cronsim import CronSim

from rumen.ledger import brief_order, stored_jobs
from rumen.ledger.database import Ledger
from rumen.ledger.stored_insights import list_insights, with_answers
from rumen.ledger.stored_questions import list_questions
from rumen.model import Brief
from rumen.projects import ProjectRules
from rumen.run.rewording import rewording_warning
from rumen.run.snag_order import adds_nothing_to, order_snags
from rumen.settings import Settings
from rumen.text.phrases import span

BRIEF_LIMIT = 5
_SPARE = 50  # insights to draw on, in place of those that only retell a snag


def gather_brief(
    ledger: Ledger,
    settings: Settings,
    *,
    limit: int = BRIEF_LIMIT,
    project: str | None = None,
    since: datetime | None = None,
) -> Brief:
    now = ledger.now()
    rules = project_rules(ledger, settings)
    names = rules.names(project)
    ids, flows = brief_order.choose(ledger, now, names, since, rules.name)
    snags = order_snags(brief_order.snags(ledger, names, since), now)
    found = sorted(
        list_insights(ledger, ids=ids[: limit + _SPARE]), key=lambda insight: ids.index(insight.id)
    )
    others = [one for one in found if not any(adds_nothing_to(one, snag.snag) for snag in snags.leading)]
    # Snags come first, but never crowd out all of last night's other findings.
    reserved = min(sum(not insight.acted_upon for insight in others), limit * 2 // 5)
    shown = [*snags.leading[: limit - reserved], *others][:limit]
    last = stored_jobs.last_job(ledger, ours=True)
    return Brief(
        generated_at=now,
        insights=tuple(with_answers(ledger, shown)),
        questions=tuple(list_questions(ledger, states=["open"], projects=names, since=since, limit=limit)),
        warnings=_warnings(ledger, settings, last, now),
        more=len(snags.leading) + len(ids) - len(found) + len(others) - len(shown),
        flows=flows,
        project=rules.meant_by(project),
        since=since,
        last_run_at=last.started_at if last else None,
        same_linter={one.id: snags.same_linter[one.id] for one in shown if one.id in snags.same_linter},
        working_rules=tuple(snags.working_rules[:limit]),
    )


def project_rules(ledger: Ledger, settings: Settings) -> ProjectRules:
    """The rules for a command that opens no source. The last run recorded the projects' old names."""
    last = stored_jobs.last_job(ledger, ours=True, status="done")
    return ProjectRules.of(settings, last.report.get("former_names") if last else None)


def _warnings(
    ledger: Ledger, settings: Settings, last: stored_jobs.StoredJob | None, now: datetime
) -> tuple[str, ...]:
    own = (failure_warning(ledger, last, now), stale_warning(last, settings, now))
    of_the_run = last.report.get("run", {}).get("warnings", ()) if last else ()
    return tuple(filter(None, (*own, rewording_warning(ledger, settings), *of_the_run)))


def failure_warning(ledger: Ledger, last: stored_jobs.StoredJob | None, now: datetime) -> str | None:
    for job in stored_jobs.run_of(ledger, last) if last else ():
        explain = f"`rumen jobs show {str(job.id)[:8]}` explains it."
        if job.status == "failed":
            return f"The last run failed: {job.error_message or 'no reason was recorded.'} {explain}"
        if job.status == "running" and job.lease_expires_at and job.lease_expires_at < now:
            return f"The last run died before it finished. The next one takes over its sessions. {explain}"
    return None


def stale_warning(last: stored_jobs.StoredJob | None, settings: Settings, now: datetime) -> str | None:
    if not last or not last.started_at:
        return "Rumen has not run yet. Start with `rumen run --once`."
    longest_gap = max(
        later - earlier for earlier, later in pairwise(islice(CronSim(settings.schedule, now), 200))
    )
    if now - last.started_at > max(longest_gap * 1.5, timedelta(hours=1)):
        return f"The last run is stale: it was {span(now - last.started_at)} ago. Check your scheduler."
    return None
