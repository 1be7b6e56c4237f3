"""One request to a provider, through its maker's SDK. Nothing here retries: every call must be counted."""

import threading
from collections.abc import Callable
from concurrent.futures import Future
from importlib.util import find_spec
from typing import Any

from rumen.errors import RumenError, UsageError, install_hint
from rumen.llm.deadline import Deadline
from rumen.llm.replies import CallFailedError, Reply, at, tokens
from rumen.settings import Settings

DEFAULT_MODELS = {"anthropic": "claude-haiku-4-5", "openai": "gpt-5.6-luna"}
MAX_OUTPUT_TOKENS = 16_000  # thinking counts as output


def check_provider(settings: Settings, provider: str) -> None:
    """Raise if no call can work. It calls nobody."""
    url, prefix = getattr(settings, f"{provider}_base_url"), provider.upper()
    is_local_server = provider == "openai" and url
    if not (getattr(settings, f"{provider}_api_key") or is_local_server):
        raise UsageError(
            f"The {provider} API needs a key.",
            f"Set {prefix}_API_KEY, or unset whichever of RUMEN_LLM and RUMEN_LEARN names it.",
        )
    if url and not url.startswith(("http://", "https://")):
        raise UsageError(
            f"The base URL for {provider} is no web address.",
            f"Start {prefix}_BASE_URL with http:// or https://.",
        )
    if not find_spec(provider):
        raise UsageError(f"The {provider} API needs the {provider} package.", install_hint(provider))


def ask_provider(
    settings: Settings, provider: str, system: str, prompt: str, model: str | None, deadline: Deadline
) -> Reply:
    check_provider(settings, provider)
    key = getattr(settings, f"{provider}_api_key")
    client = {
        "api_key": key.get_secret_value() if key else "none",  # the SDK insists on one
        "base_url": getattr(settings, f"{provider}_base_url"),
        "timeout": deadline.seconds,
        "max_retries": 0,
    }
    ask = _anthropic if provider == "anthropic" else _openai
    try:
        return _within(deadline, lambda: ask(client, model or DEFAULT_MODELS[provider], system, prompt))
    except (CallFailedError, RumenError):
        raise
    except Exception as error:  # an SDK raises anything at all on a malformed body
        if "Timeout" in type(error).__name__:
            raise TimeoutError from None
        reason = _reason(getattr(error, "body", None)) or type(error).__name__
        raise CallFailedError(reason, getattr(error, "status_code", None)) from None


def _within(deadline: Deadline, call: Callable[[], Reply]) -> Reply:
    """An SDK's timeout is for each read, so a server that trickles bytes would never meet it."""
    outcome: Future[Reply] = Future()

    def work() -> None:
        try:
            outcome.set_result(call())
        except Exception as error:
            outcome.set_exception(error)

    # A daemon, unlike a pool's thread, cannot keep the process from ending.
    threading.Thread(target=work, name="rumen-llm", daemon=True).start()
    deadline.wait_until(outcome.done)
    return outcome.result()


def _anthropic(client: dict[str, Any], model: str, system: str, prompt: str) -> Reply:
    import anthropic

    message = anthropic.Anthropic(**client).messages.create(
        model=model,
        max_tokens=MAX_OUTPUT_TOKENS,
        system=system,
        messages=[{"role": "user", "content": prompt}],
    )
    body = message.to_dict(warnings=False)
    text = "".join(block.text for block in message.content or () if block.type == "text")
    if body.get("error"):
        raise CallFailedError(_reason(body))
    if message.stop_reason == "refusal":
        raise CallFailedError(f"refusal. {at(body, 'stop_details', 'explanation') or text}")
    sent, received = (tokens(body.get("usage"), name) for name in ("input_tokens", "output_tokens"))
    return Reply(text, sent, received, cut=message.stop_reason == "max_tokens")


def _openai(client: dict[str, Any], model: str, system: str, prompt: str) -> Reply:
    import openai

    api = openai.OpenAI(**client)
    # OpenAI's newer models refuse `max_tokens`, and compatible servers may ignore its successor.
    official = api.base_url.host.endswith((".openai.com", ".azure.com"))
    body: dict[str, Any] = api.chat.completions.create(
        model=model,
        max_completion_tokens=MAX_OUTPUT_TOKENS if official else openai.omit,
        max_tokens=openai.omit if official else MAX_OUTPUT_TOKENS,
        messages=[{"role": "system", "content": system}, {"role": "user", "content": prompt}],
    ).to_dict(warnings=False)
    choice = next(iter(body.get("choices") or ()), None)
    ending, text = at(choice, "finish_reason"), at(choice, "message", "content")
    # A gateway that has begun its answer can only report a failure with status 200.
    if error := body.get("error") or at(choice, "error"):
        raise CallFailedError(_reason(error))
    if (refusal := at(choice, "message", "refusal")) or ending == "content_filter":
        raise CallFailedError(f"refusal. {refusal or ending}")
    sent, received = (tokens(body.get("usage"), name) for name in ("prompt_tokens", "completion_tokens"))
    return Reply(text if isinstance(text, str) else "", sent, received, cut=ending == "length")


def _reason(body: object) -> object:
    return at(body, "error", "message") or at(body, "message") or at(body, "error") or body
