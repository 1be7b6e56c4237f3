"""One request to a model, through its maker's SDK. Nothing here retries: every call must be counted."""

import threading
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass
from typing import Literal

from rumen.errors import UsageError, install_hint
from rumen.settings import Settings

DEFAULT_MODELS = {"anthropic": "claude-haiku-4-5", "openai": "gpt-5.6-luna"}
Effort = Literal["none", "low"] | None
# One sentence needs no thought. Models differ in the least that they accept, and some refuse the option.
_EFFORTS: tuple[Effort, ...] = ("none", "low", None)
_BAD_REQUEST = (400, 422)
# Asking again would only get the same answer.
FINAL_STATUS = {
    401: "the provider refused the key (401)",
    402: "the provider wants payment (402)",
    403: "the provider refused access (403)",
    404: "the provider knows no such model or address (404); set RUMEN_SYNTH_MODEL to a current one",
    429: "the provider's quota or rate limit was reached (429)",
}


@dataclass(frozen=True, slots=True)
class Reply:
    """As the server sent it. The SDKs do not validate, so any field may hold anything."""

    text: object
    input_tokens: object
    output_tokens: object
    cut: bool  # it ran out of output tokens


class OptionRefusedError(Exception):
    """The request was refused, and the next one will be worded otherwise."""


Ask = Callable[[str, str, int], Reply]  # (instructions, data, the most output tokens)


def connect(
    settings: Settings, provider: str, model: str | None, seconds: float, *, thinking: bool = False
) -> Ask:
    model = model or settings.synth_model or DEFAULT_MODELS[provider]
    try:
        if provider == "anthropic":
            return _anthropic(settings, model, seconds)
        return _openai(settings, model, seconds, [None] if thinking else list(_EFFORTS))
    except ImportError:
        raise UsageError(
            f"The {provider} API needs the {provider} package.", install_hint(provider)
        ) from None


def within_deadline(call: Callable[[], Reply], seconds: float) -> Reply:
    """An SDK's timeout is for each read, so a server that trickles bytes would never meet it."""
    outcome: Future[Reply] = Future()

    def work() -> None:
        try:
            outcome.set_result(call())
        except Exception as error:
            outcome.set_exception(error)

    # A daemon, unlike a pool's thread, cannot keep the process from ending.
    threading.Thread(target=work, name="rumen-llm", daemon=True).start()
    return outcome.result(seconds)


def estimated_tokens(text: str) -> int:
    """On the high side: English takes about four bytes a token."""
    return len(text.encode("utf-8", "replace")) // 3 + 1


def reported_tokens(count: object) -> int:
    return count if type(count) is int and 0 < count < 10**9 else 0


def _no_key(provider: str) -> UsageError:
    return UsageError(
        f"The {provider} API needs a key.",
        f"Set {provider.upper()}_API_KEY, or unset whichever of RUMEN_LLM and RUMEN_LEARN names it.",
    )


def _address(url: str | None, provider: str) -> str | None:
    if url and not url.startswith(("http://", "https://")):
        raise UsageError(
            f"The base URL for {provider} is no web address.",
            f"Start {provider.upper()}_BASE_URL with http:// or https://.",
        )
    return url


def _anthropic(settings: Settings, model: str, seconds: float) -> Ask:
    if not settings.anthropic_api_key:
        raise _no_key("anthropic")
    import anthropic

    client = anthropic.Anthropic(
        api_key=settings.anthropic_api_key.get_secret_value(),
        base_url=_address(settings.anthropic_base_url, "anthropic"),
        timeout=seconds,
        max_retries=0,
    )

    def ask(instructions: str, data: str, limit: int) -> Reply:
        message = client.messages.create(
            model=model,
            max_tokens=limit,
            system=instructions,
            messages=[{"role": "user", "content": data}],
        )
        text = "".join(block.text for block in message.content or () if block.type == "text")
        usage = message.usage
        tokens = getattr(usage, "input_tokens", None), getattr(usage, "output_tokens", None)
        return Reply(text, *tokens, cut=message.stop_reason == "max_tokens")

    return ask


def _openai(settings: Settings, model: str, seconds: float, efforts: list[Effort]) -> Ask:
    # A local server wants no key, but the SDK insists on one.
    if not settings.openai_api_key and not settings.openai_base_url:
        raise _no_key("openai")
    import openai

    client = openai.OpenAI(
        api_key=settings.openai_api_key.get_secret_value() if settings.openai_api_key else "none",
        base_url=_address(settings.openai_base_url, "openai"),
        timeout=seconds,
        max_retries=0,
    )
    # OpenAI's newer models refuse `max_tokens`, and compatible servers may ignore its successor.
    official = client.base_url.host.endswith((".openai.com", ".azure.com"))

    def ask(instructions: str, data: str, limit: int) -> Reply:
        try:
            completion = client.chat.completions.create(
                model=model,
                max_completion_tokens=limit if official else openai.omit,
                max_tokens=openai.omit if official else limit,
                reasoning_effort=efforts[0] or openai.omit,
                messages=[{"role": "system", "content": instructions}, {"role": "user", "content": data}],
            )
        except openai.APIStatusError as error:
            if error.status_code not in _BAD_REQUEST or not efforts[0]:
                raise
            del efforts[0]
            raise OptionRefusedError from None
        choice, usage = completion.choices[0] if completion.choices else None, completion.usage
        tokens = getattr(usage, "prompt_tokens", None), getattr(usage, "completion_tokens", None)
        cut = bool(choice and choice.finish_reason == "length")
        return Reply(choice and choice.message.content, *tokens, cut=cut)

    return ask
