"""The caps on what a run asks of a model, be it to judge insights or to learn rules."""

import structlog

from rumen.ledger import stored_jobs
from rumen.ledger.database import Ledger
from rumen.llm.apis import MAX_OUTPUT_TOKENS
from rumen.llm.asking import estimated_tokens
from rumen.settings import Settings

log = structlog.get_logger()


def cap_reached(ledger: Ledger, settings: Settings, calls: int, prompt: str) -> str | None:
    """The cap that forbids one more call, after the run's `calls` so far."""
    if calls >= settings.max_llm_calls_hard:
        return f"the hard cap of {settings.max_llm_calls_hard} calls a run"
    at_most = stored_jobs.tokens_in_last_day(ledger) + estimated_tokens(prompt) + MAX_OUTPUT_TOKENS
    if at_most > settings.max_llm_tokens_per_day:
        return f"the cap of {settings.max_llm_tokens_per_day} tokens a day"
    if calls == settings.max_llm_calls_soft:
        log.warning("llm_soft_cap_passed", calls=calls, hard_cap=settings.max_llm_calls_hard)
    return None
