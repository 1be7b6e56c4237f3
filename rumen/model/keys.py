"""Hashes that stored rows are known by."""

import hashlib


def text_hash(text: str) -> str:
    return hashlib.sha256(text.encode("utf-8", "replace")).hexdigest()


def fingerprint(kind: str, *parts: str | None) -> str:
    """The stored identity of an insight or a question. Changing this would double every row."""
    return f"{kind}:" + text_hash("\n".join(part or "" for part in parts))
