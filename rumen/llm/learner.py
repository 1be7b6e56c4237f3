"""The model that words the rules: one of the user's agents, or a provider's API."""

import time
from dataclasses import dataclass, replace
from urllib.parse import urlsplit

from rumen.errors import OutageError, UsageError
from rumen.instruction_files import AGENTS
from rumen.llm.agents import SYSTEM, ModelAnswer, ask_agent
from rumen.llm.providers import (
    FINAL_STATUS,
    connect,
    estimated_tokens,
    reported_tokens,
    within_deadline,
)
from rumen.settings import Settings

MAX_OUTPUT_TOKENS = 16_000  # thinking counts as output


@dataclass(frozen=True)
class Learner:
    settings: Settings
    choice: str  # an agent, or a provider

    @classmethod
    def named(cls, choice: str, settings: Settings) -> "Learner":
        return cls(settings, _provider(settings) if choice == "api" else choice)

    @property
    def name(self) -> str:
        if self.choice in AGENTS:
            return AGENTS[self.choice]
        address = (
            self.settings.anthropic_base_url if self.choice == "anthropic" else self.settings.openai_base_url
        )
        return f"The {self.choice} API{f' at {urlsplit(address).hostname}' if address else ''}"

    def ask(self, prompt: str) -> ModelAnswer:
        """Tokens that were not reported are estimated."""
        settings, started = self.settings, time.monotonic()
        seconds = settings.learn_timeout_ms / 1000
        if self.choice in AGENTS:
            answer = ask_agent(self.choice, prompt, settings.learn_model, seconds)
        else:
            answer = self._ask_provider(prompt, seconds)
        return replace(
            answer,
            input_tokens=answer.input_tokens or estimated_tokens(prompt),
            output_tokens=answer.output_tokens or estimated_tokens(answer.text),
            seconds=time.monotonic() - started,
        )

    def _ask_provider(self, prompt: str, seconds: float) -> ModelAnswer:
        ask = connect(self.settings, self.choice, self.settings.learn_model, seconds, thinking=True)
        try:
            reply = within_deadline(lambda: ask(SYSTEM, prompt, MAX_OUTPUT_TOKENS), seconds)
        except Exception as error:  # an SDK raises anything at all on a malformed body
            raise self._failure(error, seconds) from None
        if reply.cut:
            raise OutageError(
                f"{self.name} spent {MAX_OUTPUT_TOKENS:,} tokens and did not finish its answer.",
                "Lower --max-chars, or name a model that thinks less in RUMEN_LEARN_MODEL.",
            )
        text = reply.text if isinstance(reply.text, str) else ""
        return ModelAnswer(text, reported_tokens(reply.input_tokens), reported_tokens(reply.output_tokens))

    def _failure(self, error: Exception, seconds: float) -> OutageError:
        """Only the type and the status are told: a server's message may repeat the key or the prompt."""
        if "Timeout" in type(error).__name__:
            return OutageError(
                f"{self.name} gave no answer within {seconds:g} seconds.",
                "Lower --max-chars, or raise RUMEN_LEARN_TIMEOUT_MS.",
            )
        status = getattr(error, "status_code", 0)
        why = FINAL_STATUS.get(status, str(status or type(error).__name__))
        hint = "The model's context may be too small: lower --max-chars." if status in (400, 413) else ""
        return OutageError(f"{self.name} failed: {why}.", hint or "Nothing changed. Try again later.")


def _provider(settings: Settings) -> str:
    """Never a guess between two: one may be a local server, and the other a company."""
    if settings.llm != "off":
        return settings.llm
    usable = {
        "anthropic": settings.anthropic_api_key,
        "openai": settings.openai_api_key or settings.openai_base_url,
    }
    if len(found := [provider for provider, is_set in usable.items() if is_set]) == 1:
        return found[0]
    if found:
        raise UsageError("Both providers are set up.", "Name anthropic or openai in place of api.")
    raise UsageError("No provider is set up.", "Set ANTHROPIC_API_KEY, OPENAI_API_KEY or OPENAI_BASE_URL.")
