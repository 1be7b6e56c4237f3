from collections.abc import Iterable

from rumen.prose.statements import reports_trouble
from rumen.sources import typed
from rumen.sources.typed import is_document, prompts

__all__ = ["Boilerplate", "is_document", "prompts"]


class Boilerplate(typed.Boilerplate):
    def __init__(self, conversations: Iterable[tuple[object, str]] = ()) -> None:
        super().__init__(conversations, reports_trouble)
