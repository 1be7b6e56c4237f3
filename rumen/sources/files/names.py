"""Ids and session keys, which stay the same when a file is moved or grows, and text fit to store."""

import re
from uuid import UUID, uuid5

_NAMESPACE = UUID("6f1d3c52-8a47-4b0e-9d35-52756d656e21")
_UUID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}", re.IGNORECASE)
_LOW_BITS = (1 << 64) - 1
_WORD = re.compile(r"[!-~]*")  # keys are ASCII, and Chinese has no spaces to cut at
MAX_NAME_CHARS = 300


def storable(text: str) -> str:
    """JSON can spell NUL and half a surrogate pair; Postgres can store neither."""
    text = text.replace("\0", "")
    return text if text.isascii() else text.encode("utf-8", "replace").decode()


def whole_words(text: str, limit: int) -> str:
    """The head of the text. It is cut between words, since half a key is no longer known for one."""
    if len(text) <= limit:
        return text
    broken = _WORD.match(text[limit::-1])
    return text[: limit + 1 - (broken.end() if broken else 0)]


def stable_id(*parts: object) -> UUID:
    return uuid5(_NAMESPACE, storable("\x1f".join(map(str, parts))))


def own_uuid(text: str) -> UUID | None:
    return UUID(text) if _UUID.fullmatch(text) else None


def session_key(kind: str, project: str | None, name: str) -> str:
    """A name with a UUID is unique across stores. Any other, such as `s1`, gets its kind and project."""
    name = storable(name.strip())[:MAX_NAME_CHARS]
    if _UUID.fullmatch(name):
        return name.lower()
    return name if _UUID.search(name) else f"{kind}:{storable(project or '')[:MAX_NAME_CHARS]}:{name}"


def session_id(key: str) -> UUID:
    return own_uuid(key) or stable_id("session", key)


def id_within(key: str, *parts: object) -> UUID:
    """Make an id that begins like the session's, so that the id alone tells which files to read."""
    return UUID(int=session_id(key).int & ~_LOW_BITS | stable_id(key, *parts).int & _LOW_BITS)


def id_prefix(id_: UUID) -> int:
    return id_.int >> 64
