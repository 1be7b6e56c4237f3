"""The one way to ask a model, be it one of the user's agents or a provider's API: a prompt in, JSON out."""

import re
import time
from dataclasses import dataclass
from threading import Event
from typing import Any, Self
from urllib.parse import urlsplit

from rumen.errors import BlockedError, OutageError, RumenError, UsageError
from rumen.instruction_files import AGENTS
from rumen.llm.agents import SYSTEM, ask_agent, program_of
from rumen.llm.apis import MAX_OUTPUT_TOKENS, ask_provider, check_provider
from rumen.llm.deadline import Deadline
from rumen.llm.replies import CallFailedError, Reply, json_with_list
from rumen.llm.routes import names_and_hosts, route_variables
from rumen.privacy.scrub import REDACTED, scrub
from rumen.settings import Settings
from rumen.text.sentences import clip

_OUT_OF_QUOTA = re.compile(
    r"(?i)quota|rate.?limit|(?:usage|your|hour|weekly) limit|credit|balance\b|billing|\b4(?:02|29)\b"
)
_LOGGED_OUT = re.compile(
    r"(?i)\blog(?:ged)? ?in|sign(?:ed)? in|auth(?:enticat|oriz|[ _]method)|api.?key|\b401\b"
)
_TOO_OLD = re.compile(r"(?i)(?:unknown|unexpected|unrecognized) (?:option|argument)")
_TOO_LONG = re.compile(r"(?i)too (?:long|large)|context (?:length|window|size)|\b413\b")


@dataclass(frozen=True)
class Usage:
    """Tokens that were not reported are estimated."""

    input_tokens: int
    output_tokens: int
    dollars: float | None
    seconds: float

    @property
    def tokens(self) -> int:
        return self.input_tokens + self.output_tokens


@dataclass(frozen=True)
class Answer:
    json: dict[str, Any]
    usage: Usage


class UnusableAnswerError(OutageError):
    """The model answered, so `usage` was spent."""

    def __init__(self, message: str, hint: str, usage: Usage) -> None:
        super().__init__(message, hint)
        self.usage = usage


@dataclass(frozen=True)
class Model:
    settings: Settings
    choice: str  # an agent, or a provider
    model: str | None
    seconds: float
    # What a failure's hint tells the user to change.
    model_setting: str
    timeout_setting: str
    size_setting: str

    @classmethod
    def for_learning(cls, choice: str, settings: Settings) -> Self:
        choice = _provider(settings) if choice == "api" else choice
        shares_model = choice not in AGENTS and settings.llm in (choice, "off")
        model = settings.learn_model or (settings.synth_model if shares_model else None)
        seconds = settings.learn_timeout_ms / 1000
        return cls(
            settings, choice, model, seconds, "RUMEN_LEARN_MODEL", "RUMEN_LEARN_TIMEOUT_MS", "--max-chars"
        )

    @classmethod
    def for_insights(cls, settings: Settings) -> Self:
        names = ("RUMEN_SYNTH_MODEL", "RUMEN_LLM_TIMEOUT_MS", "RUMEN_BATCH_SIZE")
        return cls(settings, settings.llm, settings.synth_model, settings.llm_timeout_ms / 1000, *names)

    @property
    def name(self) -> str:
        if self.choice in AGENTS:
            return AGENTS[self.choice]
        address = getattr(self.settings, f"{self.choice}_base_url")
        return f"The {self.choice} API{f' at {urlsplit(address).hostname}' if address else ''}"

    @property
    def who_pays(self) -> str:
        if self.choice not in AGENTS:
            has_key = getattr(self.settings, f"{self.choice}_api_key")
            return f"The account of {self.choice.upper()}_API_KEY pays." if has_key else "No key is sent."
        if variables := route_variables(self.choice):
            return (
                f"This shell sets {names_and_hosts(variables)}, "
                f"which {self.name} may use in place of your login: "
                "then that decides where the text goes and who pays. Unset it to use your login."
            )
        return f"{self.name}'s own login and settings decide where the text goes and who pays."

    def check(self) -> None:
        """Raise if no call can work. It calls nobody."""
        if self.choice in AGENTS:
            program_of(self.choice)
        else:
            check_provider(self.settings, self.choice)

    def ask(self, prompt: str, key: str, stop: Event | None = None) -> Answer:
        """One call, never retried, whose JSON has a list under `key`. Any failure is a RumenError."""
        started = time.monotonic()
        reply = self._call(prompt, Deadline(self.seconds, stop))
        sent = reply.input_tokens or estimated_tokens(prompt)
        received = reply.output_tokens or (MAX_OUTPUT_TOKENS if reply.cut else estimated_tokens(reply.text))
        usage = Usage(sent, received, reply.dollars, time.monotonic() - started)
        if reply.cut:
            raise UnusableAnswerError(
                f"{self.name} spent {received:,} tokens and did not finish its answer.",
                f"Lower {self.size_setting}, or name a model that thinks less in {self.model_setting}.",
                usage,
            )
        try:
            return Answer(json_with_list(reply.text, key), usage)
        except ValueError as error:
            words = f" {self._quoted(reply.text)}" if reply.text.strip() and "{" not in reply.text else ""
            raise UnusableAnswerError(
                f"{self.name} did not answer with {key}: {error}.{words}",
                f"Try again, or name another model in {self.model_setting}.",
                usage,
            ) from None

    def _call(self, prompt: str, deadline: Deadline) -> Reply:
        try:
            if self.choice in AGENTS:
                return ask_agent(self.choice, prompt, self.model, deadline)
            return ask_provider(self.settings, self.choice, SYSTEM, prompt, self.model, deadline)
        except TimeoutError:
            raise OutageError(
                f"{self.name} gave no answer within {self.seconds:g} seconds.",
                f"Check the network, lower {self.size_setting}, or raise {self.timeout_setting}.",
            ) from None
        except OSError as error:
            raise BlockedError(
                f"Cannot start {self.name}: {error.strerror}.", "Check its installation."
            ) from None
        except CallFailedError as error:
            raise self._explained(error) from None

    def _explained(self, error: CallFailedError) -> RumenError:
        words = f"{error.status}: {error.reason}" if error.status else error.reason
        quoted, is_agent = self._quoted(words), self.choice in AGENTS
        if _OUT_OF_QUOTA.search(words):
            return OutageError(f"{self.name} is out of quota. {quoted}", "Try later, or choose another.")
        if is_agent and _LOGGED_OUT.search(words):
            return BlockedError(
                f"{self.name} is not logged in. {quoted}", f"Start `{self.choice}`, and log in."
            )
        if is_agent and _TOO_OLD.search(words):
            return BlockedError(
                f"{self.name} lacks an option that keeps it from acting. {quoted}", "Update it."
            )
        if _TOO_LONG.search(words):
            hint = f"Lower {self.size_setting}."
        elif is_agent:
            hint = f"Check that `{self.choice}` works by itself."
        elif error.status in (401, 403):
            hint = f"Check {self.choice.upper()}_API_KEY."
        elif error.status == 404:
            hint = f"Check {self.model_setting} and {self.choice.upper()}_BASE_URL."
        else:
            hint = "Try again later."
        return OutageError(f"{self.name} failed. {quoted}", hint)

    def _quoted(self, words: str) -> str:
        """A server may repeat the key, in a shape that the scrubber does not know."""
        for key in filter(None, (self.settings.anthropic_api_key, self.settings.openai_api_key)):
            words = words.replace(key.get_secret_value(), REDACTED)
        return f"It said: “{clip(' '.join(scrub(words[:2_000]).split()), 300)}”"


def estimated_tokens(text: str) -> int:
    """On the high side: English takes about four bytes a token."""
    return len(text.encode("utf-8", "replace")) // 3 + 1


def _provider(settings: Settings) -> str:
    """Never a guess between two: one may be a local server, and the other a company."""
    usable = {
        "anthropic": settings.anthropic_api_key,
        "openai": settings.openai_api_key or settings.openai_base_url,
    }
    if settings.llm in usable:
        return settings.llm
    if len(found := [provider for provider, is_set in usable.items() if is_set]) == 1:
        return found[0]
    if found:
        raise UsageError("Both providers are set up.", "Name anthropic or openai in place of api.")
    raise UsageError("No provider is set up.", "Set ANTHROPIC_API_KEY, OPENAI_API_KEY or OPENAI_BASE_URL.")
