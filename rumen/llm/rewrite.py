"""The optional model, kept within its caps. Whatever goes wrong, the plain text stands."""

from collections import Counter

import structlog

from rumen.llm.prompt import INSTRUCTIONS, BadReply, apply_reply, data_for
from rumen.llm.providers import (
    FINAL_STATUS,
    OptionRefusedError,
    Reply,
    connect,
    estimated_tokens,
    reported_tokens,
    within_deadline,
)
from rumen.model.findings import Finding
from rumen.settings import Settings

MAX_OUTPUT_TOKENS = 400
# Thinking counts as output, and some models cannot be told to go without.
MAX_THINKING_TOKENS = 4_000
_COUNTS = ("calls", "input_tokens", "output_tokens", "tokens", "rewritten", "vetoed", "fallbacks")
_MAX_FAILURES_IN_A_ROW = 3

log = structlog.get_logger()


class Rewriter:
    """Rewrites insights for one run."""

    def __init__(self, settings: Settings, tokens_used_today: int) -> None:
        self._settings = settings
        self._seconds = settings.llm_timeout_ms / 1000
        self._ask = connect(settings, settings.llm, None, self._seconds)
        self._tokens_today = tokens_used_today
        self._calls = 0
        self._failures_in_a_row = 0
        self._limit = MAX_OUTPUT_TOKENS
        self._failure = self._stopped = ""
        self._usage: Counter[str] = Counter()

    def rewrite(self, insight: Finding) -> Finding | None:
        """The insight in better words, None if a weak one was vetoed, and unchanged after any failure."""
        data = data_for(insight)
        while self._may_call(data):
            try:
                reply = self._call(data)
            except OptionRefusedError:
                continue
            if reply is None:
                break
            try:
                result = apply_reply(insight, reply.text)
            except BadReply as error:
                log.warning("llm_reply_rejected", reason=str(error), cut=reply.cut)
                if reply.cut and self._limit < MAX_THINKING_TOKENS:
                    self._limit = MAX_THINKING_TOKENS
                    continue
                if reply.cut:
                    self._failed(
                        f"the model spent its {self._limit:,} tokens on thinking; "
                        "set RUMEN_SYNTH_MODEL to one that thinks less"
                    )
                else:
                    self._failures_in_a_row, self._failure = 0, f"a reply was rejected ({error})"
                break
            self._failures_in_a_row = 0
            self._usage["rewritten" if result else "vetoed"] += 1
            return result
        self._usage["fallbacks"] += 1
        return insight

    def catch_up(self, tokens_used_today: int) -> None:
        """Other workers spend from the same day's tokens."""
        self._tokens_today = max(self._tokens_today, tokens_used_today)

    def take_usage(self) -> dict[str, int | str]:
        """The counts since this was last called, and why a call last failed or calls have stopped."""
        usage: dict[str, int | str] = {name: self._usage[name] for name in _COUNTS}
        self._usage.clear()
        reasons = {"failure": self._failure, "stopped": self._stopped}
        return usage | {name: reason for name, reason in reasons.items() if reason}

    def _may_call(self, data: str) -> bool:
        settings = self._settings
        if self._calls >= settings.max_llm_calls_hard:
            self._stop(f"the hard cap of {settings.max_llm_calls_hard} calls a run was reached")
        elif (
            self._tokens_today + estimated_tokens(INSTRUCTIONS + data) + self._limit
            > settings.max_llm_tokens_per_day
        ):
            self._stop(f"the cap of {settings.max_llm_tokens_per_day} tokens a day was reached")
        return not self._stopped

    def _call(self, data: str) -> Reply | None:
        if self._calls == self._settings.max_llm_calls_soft:
            log.warning("llm_soft_cap_passed", calls=self._calls, hard_cap=self._settings.max_llm_calls_hard)
        self._calls += 1
        self._usage["calls"] += 1
        sent = estimated_tokens(INSTRUCTIONS + data)
        try:
            reply = within_deadline(lambda: self._ask(INSTRUCTIONS, data, self._limit), self._seconds)
        except OptionRefusedError:
            raise
        except Exception as error:  # an SDK raises anything at all on a malformed body
            # Only the type and status are logged: a server's message may repeat the key or the prompt.
            status = getattr(error, "status_code", None)
            log.warning("llm_call_failed", error=type(error).__name__, status=status)
            if status is None:  # with no refusal, the work may have been done and billed
                self._count(sent, self._limit)
            if status in FINAL_STATUS:
                self._stop(FINAL_STATUS[status])
            else:
                self._failed(f"a call failed ({status or type(error).__name__})")
            return None
        received = estimated_tokens(reply.text) if isinstance(reply.text, str) and reply.text else self._limit
        self._count(
            reported_tokens(reply.input_tokens) or sent, reported_tokens(reply.output_tokens) or received
        )
        return reply

    def _count(self, sent: int, received: int) -> None:
        self._usage.update(input_tokens=sent, output_tokens=received, tokens=sent + received)
        self._tokens_today += sent + received

    def _failed(self, reason: str) -> None:
        self._failure = reason
        self._failures_in_a_row += 1
        if self._failures_in_a_row >= _MAX_FAILURES_IN_A_ROW:
            self._stop(f"{_MAX_FAILURES_IN_A_ROW} times in a row, {reason}")

    def _stop(self, reason: str) -> None:
        if not self._stopped:
            self._stopped = reason
            log.warning("llm_stopped", reason=reason)
