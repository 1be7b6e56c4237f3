"""The health check and the webhook. Their addresses are secrets, and stay out of every message."""

from urllib.parse import urlsplit

import structlog

from rumen.ledger import stored_jobs
from rumen.ledger.database import Ledger
from rumen.ledger.visibility import for_readers
from rumen.settings import Settings

TIMEOUT_SECONDS = 10
log = structlog.get_logger()


def ping(settings: Settings, *, ok: bool) -> None:
    """Cron monitors take the address for success, and the address plus /fail for failure."""
    if settings.healthcheck_url:
        url = settings.healthcheck_url.get_secret_value()
        if not ok:
            parts = urlsplit(url)
            url = parts._replace(path=f"{parts.path.rstrip('/')}/fail").geturl()
        if reason := _send(url, None):
            log.warning("healthcheck_failed", reason=reason)


def deliver(ledger: Ledger, settings: Settings) -> str | None:
    """Send what the webhook has not had yet. Return a note if that fails: the jobs then stay pending."""
    if not settings.webhook_url or not (pending := stored_jobs.undelivered(ledger)):
        return None
    from rumen.present import slack
    from rumen.present.brief import gather_brief, mark_shown

    brief = gather_brief(for_readers(ledger, settings), settings, since=min(pending.values()))
    if brief.proposals or brief.insights or brief.questions:
        if reason := _send(settings.webhook_url.get_secret_value(), slack.payload(brief)):
            log.warning("webhook_failed", reason=reason)
            return f"The webhook did not take the brief ({reason}). The next run tries again."
        mark_shown(ledger, slack.fit(brief))
    stored_jobs.mark_delivered(ledger, pending)
    return None


def _send(url: str, payload: object) -> str | None:
    import httpx

    method = "GET" if payload is None else "POST"
    try:
        # Streamed and never read, so that an endless reply cannot hold the run.
        with httpx.stream(
            method, url, json=payload, timeout=TIMEOUT_SECONDS, follow_redirects=method == "GET"
        ) as reply:
            return None if reply.is_success else f"HTTP {reply.status_code}"
    except (httpx.HTTPError, httpx.InvalidURL, UnicodeError) as error:
        return type(error).__name__
