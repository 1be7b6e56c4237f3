"""Reading the rules that a model's answer offers. `vetting.py` decides which of them to take."""

from typing import Any

from pydantic import BaseModel, ConfigDict, ValidationError

from rumen.errors import UsageError
from rumen.llm.replies import json_with_list

SHAPE = '{"rules": [{"line": "…", "evidence": ["ID", "ID", "ID"]}]}'


class Offer(BaseModel):
    """One rule, as a model gives it."""

    model_config = ConfigDict(strict=True)

    line: str
    evidence: list[str]
    replaces: str | None = None
    corrects: str | None = None  # a line of the user's own file that prescribes what fails
    check: Any = None  # a bad one does not cost the line


def read_offers(answer: str) -> list[Offer | UsageError]:
    """Each rule of the answer, or what is malformed about it. A fence or words around the JSON may stay."""
    try:
        return offers_in(json_with_list(answer, "rules"))
    except ValueError as error:
        raise _malformed(str(error)) from None


def offers_in(answer: dict[str, Any]) -> list[Offer | UsageError]:
    """For a model that has gone: one malformed rule does not cost the others."""
    return [_offer(entry, place) for place, entry in enumerate(answer["rules"])]


def _offer(entry: object, place: int) -> Offer | UsageError:
    try:
        return Offer.model_validate(entry)
    except ValidationError as error:
        first = error.errors()[0]
        path = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in first["loc"])
        return _malformed(f"rules[{place}]{path}: {first['msg'] if path else 'it should be an object'}")


def _malformed(why: str) -> UsageError:
    return UsageError(f"The answer is malformed: {why}.", f"Expected {SHAPE}.")
