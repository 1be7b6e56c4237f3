"""From `KIND[:PATH]` to a source that has been read."""

import hashlib
import os
from importlib import import_module
from pathlib import Path

from rumen.errors import BlockedError, UsageError
from rumen.model.sessions import Origin
from rumen.settings import Settings
from rumen.sources.agents import claude_code, codex, gemini_cli, opencode
from rumen.sources.agents.cache import TranscriptCache
from rumen.sources.agents.history import read_history
from rumen.sources.files.contents import Contents
from rumen.sources.files.disk import Skips, expand, open_file
from rumen.sources.files.file_store import Source
from rumen.sources.files.source_kind import SourceKind
from rumen.sources.machine import on_this_machine
from rumen.sources.protocol import Progress

_AGENTS = (claude_code, codex, gemini_cli, opencode)
_AGENT_KINDS: dict[str, SourceKind] = {agent.KIND.name: agent.KIND for agent in _AGENTS}
KINDS = ("astramem", "aicx", "memcommit", "sirius", *_AGENT_KINDS, "jsonl")


def kind_named(name: str) -> SourceKind:
    """One of the `KINDS`. A sibling's models are slow to build, so it is imported only when it is named."""
    return _AGENT_KINDS.get(name) or import_module(f"rumen.sources.siblings.{name}").KIND


def usual_histories() -> list[str]:
    """Name the agents that have left a transcript in their usual place. Each name is a source's spec."""
    places = ((reader, reader.KIND.locate("")) for reader in _AGENTS)
    return [
        reader.KIND.name
        for reader, place in places
        if place.is_file() or (place.is_dir() and any(reader.AGENT.files(place, Skips())))
    ]


def is_missing_history(spec: str) -> bool:
    """Whether the spec means an agent's usual place, and nothing is there."""
    return spec in _AGENT_KINDS and not os.path.lexists(_AGENT_KINDS[spec].locate(""))


def kind_and_path(spec: str) -> tuple[str, str]:
    kind, _, path = spec.partition(":")
    return kind.strip().lower().replace("_", "-"), path.strip()


def from_anywhere(spec: str) -> str:
    """The spec with a path that does not depend on the working folder."""
    kind, path = kind_and_path(spec)
    return f"{kind}:{os.path.realpath(expand(path))}" if path else kind


def read_source(spec: str, settings: Settings, progress: Progress | None = None) -> Source:
    kind, given = kind_and_path(spec)
    if kind not in KINDS:
        raise UsageError(
            f"There is no kind of source called {kind!r}.",
            f"Write KIND or KIND:PATH, where KIND is one of {', '.join(KINDS)}.",
        )
    try:
        path = kind_named(kind).locate(given)
        (os.scandir(path) if path.is_dir() else open_file(path)).close()
    except OSError as error:
        where = f" at {error.filename or given}" if error.filename or given else ""
        raise BlockedError(
            f"Cannot read the {kind} source{where}: {error.strerror}.",
            f"Check the path and its permissions, or name another place with --source {kind}:PATH.",
        ) from None
    contents = Contents(kind, path)
    try:
        return _read(kind_named(kind), contents, settings, progress)
    except BaseException:
        contents.spool.close()
        raise


def _read(kind: SourceKind, contents: Contents, settings: Settings, progress: Progress | None) -> Source:
    path = contents.path
    origin = Origin(kind.name, hashlib.sha256(os.fsencode(path)).hexdigest()[:12])
    with contents.losses_of(None):
        if path.is_file() and not path.stat().st_size:
            # More likely an export that failed than a history that was erased.
            contents.skips.lost(path, None, "is empty")
        else:
            kind.read(path, contents, settings)
    history = None
    if contents.transcripts or kind.name in _AGENT_KINDS:
        origin = on_this_machine(origin)
        history = read_history(origin, contents, TranscriptCache(settings.cache_folder(), origin), progress)
    skips = contents.skips
    if contents.is_empty and skips.losses and path.stat().st_size:
        _refuse(contents)
    elif contents.is_empty and not skips.listed(path):
        skips.note(path, None, f"holds nothing that a {kind.name} source would; check its kind and path")
    elif not (skips.listed(path) or (history and history.sessions) or contents.sessions or contents.memories):
        skips.note(path, None, "yields no session or memory: its records are private, dead or unused")
    return Source(origin, contents, history)


def _refuse(contents: Contents) -> None:
    first = contents.skips.listed(contents.path)[0]
    if not Path(first.path).is_dir():  # a folder that is still empty must not stop the other sources
        raise BlockedError(
            f"Nothing in the {contents.kind} source could be read. {first}.",
            "Correct that, or check the source's kind and path.",
        )
