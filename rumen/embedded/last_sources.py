"""The sources of the last `--local` run. They lie beside its ledger, so that a lookup starts no server."""

import json
import os
from collections.abc import Iterable
from pathlib import Path

from rumen.wiring.hook_settings import local_sources_file


def last_sources() -> tuple[str, ...]:
    try:
        return tuple(map(str, json.loads(Path(local_sources_file()).read_bytes())))
    except (OSError, ValueError, TypeError):
        return ()


def remember_sources(specs: Iterable[str]) -> None:
    file = Path(local_sources_file())
    draft = file.with_suffix(f".{os.getpid()}")
    draft.write_text(json.dumps([_from_anywhere(spec) for spec in specs]))
    draft.replace(file)


def _from_anywhere(spec: str) -> str:
    kind, _, path = (part.strip() for part in spec.partition(":"))
    return f"{kind}:{os.path.realpath(os.path.expanduser(path))}" if path else kind  # noqa: PTH111
