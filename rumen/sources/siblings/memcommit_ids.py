"""MemCommit's canonical JSON, and the ids that it derives from it."""

import hashlib
import json
from collections.abc import Mapping
from typing import Any


def canonical(value: object) -> str:
    return json.dumps(value, sort_keys=True, separators=(",", ":"), ensure_ascii=False)


def memory_id(memory: Mapping[str, Any]) -> str:
    parts = [memory[name] for name in ("kind", "key", "body", "source", "scope")]
    parts.append(sorted(set(memory["derived_from"])))
    if memory.get("importance"):
        parts.append(float(memory["importance"]))
    return f"m:{hashlib.sha256(canonical(parts).encode('utf-8', 'replace')).hexdigest()[:16]}"
