"""What comes back from an agent or a provider, and the one way to find the JSON in it."""

import json
import re
from dataclasses import dataclass
from typing import Any

MAX_ANSWER_BYTES = 2**20
_MAX_BROKEN_OBJECTS = 200  # each may cost a pass over the text
_OBJECT_OR_THOUGHT = re.compile(r'\{\s*+"|<(?P<closing>/?)(?:think|thinking|thought|reasoning)>')


@dataclass(frozen=True)
class Reply:
    text: str
    input_tokens: int = 0  # 0 where it was not reported
    output_tokens: int = 0
    dollars: float | None = None
    cut: bool = False  # it ran out of output tokens


class CallFailedError(Exception):
    """`reason` is in the agent's or the provider's own words, and is not scrubbed yet."""

    def __init__(self, reason: object, status: int | None = None) -> None:
        super().__init__()
        self.reason, self.status = str(reason), status


def json_with_list(text: str, key: str) -> dict[str, Any]:
    """The JSON object in which `key` is a list. Raises ValueError, which says what is wrong.

    Fences and words around it are passed over, and so is a draft in the model's thinking, whose opening tag
    some servers leave out. Of several objects the longest counts, since the others repeat the example.
    """
    if len(text) > MAX_ANSWER_BYTES:
        raise ValueError("it is longer than 1 MiB")
    found: list[tuple[int, dict[str, Any]]] = []
    flaws: list[str] = []
    position, thinking = 0, False
    while len(flaws) < _MAX_BROKEN_OBJECTS and (mark := _OBJECT_OR_THOUGHT.search(text, position)):
        position = mark.end()
        if mark["closing"]:
            found, flaws, thinking = [], [], False
        elif mark["closing"] is not None:
            thinking = thinking or not text[: mark.start()].strip()
        else:
            try:
                value, position = json.JSONDecoder(strict=False).raw_decode(text, mark.start())
            except json.JSONDecodeError as error:
                flaws.append(f"{error.msg}, at line {error.lineno}, column {error.colno}")
            except (RecursionError, ValueError):
                flaws.append("it is nested too deeply, or holds a huge number")
            else:
                found.append((position - mark.start(), value))
    if thinking:
        raise ValueError("it ends before the model's thinking does")
    if fitting := [entry for entry in found if isinstance(entry[1].get(key), list)]:
        return dict(max(reversed(fitting), key=lambda entry: entry[0])[1])
    if flaws:
        raise ValueError(flaws[0])
    if found:
        raise ValueError(f'"{key}" is missing, or is no list')
    raise ValueError(f'it holds no JSON object with "{key}"' if text.strip() else "it is empty")


def at(value: object, *path: str) -> Any:
    """A field of JSON that nobody has validated, or None."""
    for name in path:
        value = value.get(name) if isinstance(value, dict) else None
    return value


def tokens(usage: object, *names: str) -> int:
    counts = (at(usage, name) for name in names)
    return sum(count for count in counts if type(count) is int and 0 < count < 10**9)
