"""How Rumen's exports are recognised: readers skip them, and only they may be overwritten."""

from pathlib import Path
from typing import Any

from rumen.sources.files.disk import open_file

WRITER = "rumen"
ROW_SCHEMA_PREFIX = "rumen/"
MARKDOWN_MARK = "<!-- Written by `rumen export`, which replaces this file. -->"


def is_own_row(value: Any) -> bool:
    return isinstance(value, dict) and str(value.get("schema")).startswith(ROW_SCHEMA_PREFIX)


def is_own_atom(value: Any) -> bool:
    provenance = value.get("provenance") if isinstance(value, dict) else None
    return isinstance(provenance, dict) and provenance.get("tool") == WRITER


def is_own_log_record(value: Any) -> bool:
    memory = value.get("memory") if isinstance(value, dict) else None
    if not isinstance(memory, dict):
        return False
    # MemCommit demands its own name as the source of a schema.
    own_schema = memory.get("kind") == "schema" and memory.get("key") == WRITER
    return own_schema or memory.get("source") == WRITER == value.get("agent")


def is_own_record(value: Any) -> bool:
    """A record of any export in JSON, since a folder of them may be given as a source."""
    card = isinstance(value, dict) and value.get("agent") == WRITER and "content_sha256" in value
    return card or is_own_row(value) or is_own_atom(value) or is_own_log_record(value)


def is_own_markdown(path: Path) -> bool:
    with open_file(path) as stream:
        return MARKDOWN_MARK.encode() in stream.read(len(MARKDOWN_MARK) + 10)
