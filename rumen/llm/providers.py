"""One request to a model, through its maker's SDK. Nothing here retries: every call must be counted."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from rumen.errors import UsageError, install_hint
from rumen.settings import Settings

DEFAULT_MODELS = {"anthropic": "claude-haiku-4-5", "openai": "gpt-5.6-luna"}
# One sentence needs no thought. Models differ in the least that they accept, and some refuse the option.
_EFFORTS: tuple[Literal["none", "low"] | None, ...] = ("none", "low", None)
_BAD_REQUEST = (400, 422)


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


def connect(settings: Settings) -> Ask:
    try:
        return _anthropic(settings) if settings.llm == "anthropic" else _openai(settings)
    except ImportError:
        raise UsageError(
            f"RUMEN_LLM={settings.llm} needs the {settings.llm} package.",
            f"{install_hint(settings.llm)} Or unset RUMEN_LLM.",
        ) from None


def _no_key(provider: str) -> UsageError:
    return UsageError(
        f"RUMEN_LLM={provider} needs a key.", f"Set {provider.upper()}_API_KEY, or unset RUMEN_LLM."
    )


def _address(url: str | None, provider: str) -> str | None:
    if url and not url.startswith(("http://", "https://")):
        raise UsageError(
            f"The base URL for {provider} is no web address.",
            f"Start {provider.upper()}_BASE_URL with http:// or https://.",
        )
    return url


def _anthropic(settings: Settings) -> Ask:
    if not settings.anthropic_api_key:
        raise _no_key("anthropic")
    import anthropic

    client = anthropic.Anthropic(
        api_key=settings.anthropic_api_key.get_secret_value(),
        base_url=_address(settings.anthropic_base_url, "anthropic"),
        timeout=settings.llm_timeout_ms / 1000,
        max_retries=0,
    )

    def ask(instructions: str, data: str, limit: int) -> Reply:
        message = client.messages.create(
            model=settings.synth_model or DEFAULT_MODELS["anthropic"],
            max_tokens=limit,
            system=instructions,
            messages=[{"role": "user", "content": data}],
        )
        text = "".join(block.text for block in message.content or () if block.type == "text")
        usage = message.usage
        tokens = getattr(usage, "input_tokens", None), getattr(usage, "output_tokens", None)
        return Reply(text, *tokens, cut=message.stop_reason == "max_tokens")

    return ask


def _openai(settings: Settings) -> Ask:
    # A local server wants no key, but the SDK insists on one.
    if not settings.openai_api_key and not settings.openai_base_url:
        raise _no_key("openai")
    import openai

    client = openai.OpenAI(
        api_key=settings.openai_api_key.get_secret_value() if settings.openai_api_key else "none",
        base_url=_address(settings.openai_base_url, "openai"),
        timeout=settings.llm_timeout_ms / 1000,
        max_retries=0,
    )
    # OpenAI's newer models refuse `max_tokens`, and compatible servers may ignore its successor.
    official = client.base_url.host.endswith((".openai.com", ".azure.com"))
    efforts = list(_EFFORTS)

    def ask(instructions: str, data: str, limit: int) -> Reply:
        try:
            completion = client.chat.completions.create(
                model=settings.synth_model or DEFAULT_MODELS["openai"],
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
