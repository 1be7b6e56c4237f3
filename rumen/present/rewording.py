"""Saying so when the optional model is on, and did not do its work."""

from collections.abc import Mapping
from typing import Any

from sqlalchemy import select

from rumen.ledger.database import Ledger
from rumen.ledger.tables import jobs
from rumen.settings import Settings


def rewording_note(usage: Mapping[str, Any]) -> str | None:
    """From a report's `llm`."""
    stopped = usage.get("stopped")
    if usage.get("fallbacks") and not (usage.get("rewritten") or usage.get("vetoed")):
        return (
            f"Nothing was reworded by the model: {stopped or usage.get('failure') or 'no reply was usable'}."
        )
    return f"The model was not called again: {stopped}." if stopped else None


def rewording_warning(ledger: Ledger, settings: Settings) -> str | None:
    """About the last run that had something to reword, since most runs have nothing."""
    newest = select(jobs.c.report).order_by(jobs.c.started_at.desc().nulls_last()).limit(1)
    # The runs may have other settings than this command, as under systemd.
    last = ledger.rows(newest.where(jobs.c.version.is_not(None)))
    if settings.llm == "off" and not (
        last and (last[0].report or {}).get("settings", {}).get("llm", "off") != "off"
    ):
        return None
    asked = ledger.rows(newest.where(jobs.c.report[("run", "llm", "fallbacks")].as_integer().is_not(None)))
    return rewording_note(asked[0].report["run"]["llm"]) if asked else None
