"""AICX's home: its catalog, and its cards, of which those that share a session id are one session."""

import os
import tomllib
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from typing import Annotated

from pydantic import BaseModel, Field, StringConstraints

from rumen.checkouts import project_name
from rumen.errors import BlockedError
from rumen.model.keys import text_hash
from rumen.model.sessions import Message, ToolCall, Turn
from rumen.privacy.scrub import plain, strip_private
from rumen.settings import Settings
from rumen.sources.agents import claude_code, codex, gemini_cli
from rumen.sources.agents.transcript import TranscriptFile
from rumen.sources.conversation import shorten
from rumen.sources.files.contents import Contents
from rumen.sources.files.disk import (
    BadRecordError,
    expand,
    files_under,
    read_bytes,
    unknown_version,
)
from rumen.sources.files.jsonfiles import json_records
from rumen.sources.files.names import id_within, session_id, session_key
from rumen.sources.files.own_exports import WRITER, is_own_markdown
from rumen.sources.files.source_kind import SourceKind
from rumen.sources.siblings import aicx_card
from rumen.sources.siblings.aicx_card import MAX_CARD_BYTES, CardFacts, Signal
from rumen.sources.siblings.aicx_ignore import Ignored
from rumen.sources.typed import typed_words
from rumen.text import cues

_CARD_FOLDERS = ("store", "non-repository-contexts")
_NOT_CARDS = frozenset({"context-corpus", "canonical-projection-v1", "extracts"})
_MEMORY_SIGNALS = frozenset({"decision", "insight", "outcome", "result"})
_MAX_SIGNALS = 200  # of one session
# Since 0.12 AICX writes no cards, only a catalog with a line that names each session's transcript.
_SCHEMA = "aicx.catalog.session.v1"
_AGENTS = {"claude": claude_code.AGENT, "codex": codex.AGENT, "gemini": gemini_cli.AGENT}


def read(path: Path, contents: Contents, settings: Settings) -> None:
    ignored = Ignored(path)
    if catalog := find_catalog(path):
        read_catalog(catalog, contents, ignored)
        if not any(card for name in _CARD_FOLDERS for card in (path / name).rglob("*.md")):
            return
    sessions: defaultdict[str, list[tuple[datetime, str]]] = defaultdict(list)
    for card in _cards(path, contents):
        facts = None if ignored.hides_card(card) else _facts(card, contents)
        if facts and facts.agent != WRITER and facts.is_history and not ignored.hides_folder(facts.cwd):
            key = session_key("aicx", f"{facts.project}:{facts.agent}", facts.session_id)
            sessions[key].append((facts.date, str(card)))
    for key, cards in sessions.items():
        with contents.losses_of(key):
            _read_session(key, [name for _, name in sorted(cards)], contents)


def _usual_place() -> Path:
    return expand(os.environ.get("AICX_HOME") or _configured_home() or "~/.aicx")


def _configured_home() -> str | None:
    config = expand("~/.aicx/config.toml")
    if not config.is_file():
        return None
    try:
        storage = tomllib.loads(config.read_text("utf-8-sig")).get("storage")
    except ValueError as error:
        raise BlockedError(
            f"Cannot read {config}: {error}.", "Correct it, or name the store with --source aicx:PATH."
        ) from None
    home = storage.get("home") if isinstance(storage, dict) else None
    return home if isinstance(home, str) else None


KIND = SourceKind("aicx", read, _usual_place)


def _cards(root: Path, contents: Contents) -> Iterator[Path]:
    if root.name.endswith(".meta.json"):
        root = root.with_name(f"{root.name.removesuffix('.meta.json')}.md")
    has_layout = any((root / name).is_dir() for name in _CARD_FOLDERS)
    for card in files_under(root, (".md",), contents.skips, _NOT_CARDS):
        if not has_layout or card.relative_to(root).parts[0] in _CARD_FOLDERS:
            yield card


@contextmanager
def _reading(file: Path, contents: Contents) -> Iterator[None]:
    with contents.record(file, None):
        try:
            yield
        except OSError as error:
            raise BadRecordError(f"cannot be read: {error.strerror}") from None


def _facts(card: Path, contents: Contents) -> CardFacts | None:
    """A card whose sidecar is broken is not read: the sidecar may mark it as an example, or as stale."""
    sidecar = aicx_card.sidecar_of(card)
    with _reading(sidecar if sidecar.exists() else card, contents):
        fields = aicx_card.read_sidecar(card)
        if fields or not is_own_markdown(card):
            return aicx_card.read_facts(card, fields)
    return None


def _read_session(key: str, names: list[str], contents: Contents) -> None:
    session = _Session(contents)
    for card in map(Path, names):
        if facts := _facts(card, contents):
            with _reading(card, contents):
                data = read_bytes(card, MAX_CARD_BYTES)
                text = aicx_card.normalised(data)
                if not aicx_card.hash_matches(facts, data, text):
                    reason = "does not match its sidecar's content_sha256; it was read as it is now"
                    contents.skips.note(card, None, reason)
                session.add(facts, aicx_card.split_header(plain(text))[1])
    session.add_to_contents(key)


class _Session:
    def __init__(self, contents: Contents) -> None:
        self._contents = contents
        self._project: str | None = None
        self._times: set[datetime] = set()
        # AICX may give each role cards of its own, so messages wait in the spool to be put in order.
        self._messages: dict[tuple[datetime, str, str], tuple[str, int]] = {}
        self._signals: dict[tuple[str, str], datetime] = {}
        self._has_private = False

    def add(self, facts: CardFacts, body: str) -> None:
        if facts.project and not facts.project.startswith("non-repository"):
            self._project = self._project or project_name(facts.project)
        block, rest = aicx_card.split_signals(body)
        found = list(aicx_card.messages(rest, facts.date))
        times = [time for time, role, _ in found if role]
        times = [*times, *filter(None, (facts.started_at, facts.completed_at))] or [facts.date]
        self._times |= {min(times), max(times)}
        self._has_private |= strip_private(body) != body
        if facts.frame_kind in ("internal_thought", "system_note"):
            return
        for time, role, text in found:
            role = "tool" if facts.frame_kind == "tool_call" else role or "assistant"
            if (mark := (time, role, text_hash(text))) not in self._messages:  # chunks overlap
                planned = facts.kind == "plans" and role == "assistant"
                self._messages[mark] = (
                    role,
                    self._contents.spool.put(f"Plan: {text.lstrip()}" if planned else text),
                )
        for signal in facts.signals or aicx_card.signals_in(block):
            self._add_signal(signal, max(times))

    def add_to_contents(self, key: str) -> None:
        if not self._times or session_id(key) in self._contents.withdrawn:
            return
        taken_back = self._taken_back()
        # A signal is a line lifted from a message, perhaps from between a <private> block's tags.
        signals = {} if self._has_private else self._signals
        for (kind, text), time in signals.items():
            if kind in _MEMORY_SIGNALS and text not in taken_back:
                self._contents.add_memory(
                    id_within(key, "aicx", kind, text), text, kind, self._project, time, key
                )
        summary, conversation = shorten(self._turns(), self._turns)
        if not summary:
            turns = [Message("user" if kind == "intent" else "agent", text) for kind, text in signals]
            summary, conversation = shorten(turns, turns.copy)
        start, end = min(self._times), max(self._times)
        self._contents.add_session(key, summary, self._project, start, end, conversation=conversation)

    def _in_order(self) -> Iterator[tuple[str, str]]:
        for _, (role, offset) in sorted(self._messages.items(), key=lambda item: item[0][0]):
            yield role, self._contents.spool.get(offset)

    def _turns(self) -> Iterator[Turn]:
        for role, text in self._in_order():
            if role == "user":
                yield Message("user", typed_words(text))
            elif role == "assistant":
                yield Message("agent", text)
            elif role.startswith("tool"):
                yield ToolCall("command", "", text)

    def _taken_back(self) -> set[str]:
        """Find the signals that claim a fix, where a correction follows the message that they came from."""
        claims = {text for _, text in self._signals if cues.FIX.search(text)}
        found: set[str] = set()
        for role, text in self._in_order() if claims else ():
            if role in ("user", "assistant"):
                found = claims if cues.CORRECTION.search(text) else {c for c in found if c not in text}
        return found

    def _add_signal(self, signal: Signal, time: datetime) -> None:
        if signal.kind in (*_MEMORY_SIGNALS, "intent") and len(self._signals) < _MAX_SIGNALS:
            self._signals.setdefault((signal.kind, signal.text.strip()), time)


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
    contents.hides_folder = ignored.hides_folder
    for agent, listed in files.items():
        contents.transcripts += (TranscriptFile(_AGENTS[agent], file) for file in sorted(set(listed)))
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
