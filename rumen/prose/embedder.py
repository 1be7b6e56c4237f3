"""Embeddings from OpenAI, or from any server that speaks its protocol."""

import math

from pgvector import Vector

from rumen.errors import BlockedError, OutageError, SessionError, UsageError, install_hint
from rumen.settings import Settings

DIMENSIONS = 1536
# The models take about 8,000 tokens, and a character of Japanese can cost more than one.
_MAX_BYTES = 8_000
_BAD_INPUT = (400, 413, 422)


class Embedder:
    def __init__(self, settings: Settings) -> None:
        try:
            import openai
        except ImportError:
            raise UsageError(
                "RUMEN_EMBEDDINGS is openai, but the openai package is not installed.",
                f"{install_hint('openai')} Or set RUMEN_EMBEDDINGS to stored.",
            ) from None
        key = settings.openai_api_key
        if key is None and not settings.openai_base_url:
            raise UsageError(
                "RUMEN_EMBEDDINGS is openai, but there is no key.",
                "Set OPENAI_API_KEY, or OPENAI_BASE_URL for a local server.",
            )
        self._client = openai.OpenAI(
            api_key=key.get_secret_value() if key else "none",
            base_url=settings.openai_base_url,
            timeout=settings.llm_timeout_ms / 1000,
            max_retries=1,
        )
        self._model = settings.embedding_model
        self.marker = f"{self._model}@{DIMENSIONS}"

    def embed(self, scrubbed: str) -> str:
        """A pgvector literal. No error repeats the server's reply, which may quote the text or the key."""
        import openai

        text = scrubbed.encode("utf-8", "replace")[:_MAX_BYTES].decode("utf-8", "ignore")
        try:
            reply = self._client.embeddings.create(
                model=self._model, input=text, dimensions=DIMENSIONS, encoding_format="float"
            )
            vector = [float(number) for number in reply.data[0].embedding]
        except openai.APIStatusError as error:
            message = f"The embeddings server answered {error.status_code}."
            if error.status_code in _BAD_INPUT:
                raise SessionError(message, "Check that RUMEN_EMBEDDING_MODEL takes `dimensions`.") from None
            raise OutageError(message, "Check OPENAI_API_KEY, its quota and RUMEN_EMBEDDING_MODEL.") from None
        except openai.APIConnectionError:
            raise OutageError("The embeddings server did not answer.", "Check OPENAI_BASE_URL.") from None
        except (openai.OpenAIError, AttributeError, IndexError, TypeError, ValueError):
            raise OutageError("The embeddings server sent no embedding.", "Check OPENAI_BASE_URL.") from None
        if len(vector) != DIMENSIONS or not all(map(math.isfinite, vector)):
            raise BlockedError(
                f"{self._model} sent {len(vector)} numbers, but the store holds {DIMENSIONS} finite ones.",
                "Set RUMEN_EMBEDDING_MODEL to the model that filled the store.",
            )
        return Vector(vector).to_text()
