"""AICX's catalog. Since 0.12 it writes no cards, only a line that names each session's transcript."""

import os
from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

from pydantic import BaseModel, Field, StringConstraints

from rumen.sources.agents import claude_code, codex, gemini_cli
from rumen.sources.files.contents import Contents
from rumen.sources.files.disk import expand
from rumen.sources.files.jsonfiles import json_records
from rumen.sources.files.names import session_key
from rumen.sources.files.skips import unknown_version
from rumen.sources.siblings.aicx_ignore import Ignored

_SCHEMA = "aicx.catalog.session.v1"
_AGENTS = {"claude": claude_code.AGENT, "codex": codex.AGENT, "gemini": gemini_cli.AGENT}


class _Line(BaseModel):
    version: str = Field(_SCHEMA, alias="schema")
    session_id: str
    agent: Annotated[str, StringConstraints(strip_whitespace=True, to_lower=True)]
    source_path: str = Field(max_length=4_096, pattern=r"^[^\x00]+$")
    cwd: str | None = None


def find_catalog(place: Path) -> Path | None:
    candidates = (place / "catalog" / "sessions.jsonl", place / "sessions.jsonl", place)
    return next((file for file in candidates if file.suffix.lower() == ".jsonl" and file.exists()), None)


def read_catalog(path: Path, contents: Contents, ignored: Ignored) -> None:
    files: defaultdict[str, list[Path]] = defaultdict(list)  # by agent, as is the next
    unread: Counter[str] = Counter()
    gone = 0
    for line in _lines(path, contents):
        if ignored.hides_folder(line.cwd):
            contents.withdraw_session(session_key(contents.kind, None, line.session_id))
        elif line.agent not in _AGENTS:
            unread[line.agent[:40]] += 1
        elif file := _present(expand(line.source_path)):
            files[line.agent] += [file, *file.with_suffix("").glob("subagents/**/*.jsonl")]  # Claude Code's
        else:
            gone += 1
    for agent, listed in files.items():
        _AGENTS[agent].add(sorted(set(listed)), contents, ignored.hides_folder)
    if unread:
        counts = ", ".join(f"{agent!a} ({count:,})" for agent, count in unread.most_common(10))
        contents.skips.note(
            path, None, f"the sessions of agents that Rumen cannot read are left out: {counts}"
        )
    if gone:
        contents.skips.note(path, None, f"{gone:,} of the transcripts that it names are not on this machine")


def _lines(path: Path, contents: Contents) -> Iterator[_Line]:
    for number, value in json_records(path, contents.skips):
        with contents.record(path, number):
            line = _Line.model_validate(value)
            if line.version != _SCHEMA:
                raise unknown_version(line.version, _SCHEMA)
            yield line


def _present(file: Path) -> Path | None:
    """Since the catalog was built, Gemini CLI may have converted the file, or Codex compressed it."""
    forms = (f"{file}l" if file.suffix == ".json" else file, file, f"{file}.zst")
    return next((Path(form) for form in forms if os.path.exists(form)), None)  # noqa: PTH110 - never raises
