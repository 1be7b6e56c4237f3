"""AICX's home: its catalog, and its cards, of which those that share a session id are one session."""

import os
import tomllib
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from datetime import datetime
from functools import partial
from pathlib import Path

from rumen.errors import BlockedError
from rumen.model import Turn, text_hash
from rumen.privacy.scrub import plain, strip_private
from rumen.settings import Settings
from rumen.sources.files.contents import Contents
from rumen.sources.files.conversation import shorten
from rumen.sources.files.digest import claims_fix
from rumen.sources.files.disk import expand, files_under, modified, read_bytes
from rumen.sources.files.file_store import UnreadSession
from rumen.sources.files.injected import strip_injected
from rumen.sources.files.names import id_prefix, id_within, project_name, session_id, session_key
from rumen.sources.files.own_exports import WRITER, is_own_markdown
from rumen.sources.files.skips import BadRecordError
from rumen.sources.files.source_kind import SourceKind
from rumen.sources.siblings import aicx_card
from rumen.sources.siblings.aicx_card import MAX_CARD_BYTES, Facts, Signal
from rumen.sources.siblings.aicx_catalog import find_catalog, read_catalog
from rumen.sources.siblings.aicx_ignore import Ignored
from rumen.text import cues

_CARD_FOLDERS = ("store", "non-repository-contexts")
_NOT_CARDS = frozenset({"context-corpus", "canonical-projection-v1", "extracts"})
_MEMORY_SIGNALS = frozenset({"decision", "insight", "outcome", "result"})
_MAX_SIGNALS = 200  # of one session


def read(path: Path, contents: Contents, settings: Settings) -> Iterable[UnreadSession]:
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
        names = [name for _, name in sorted(cards)]
        newest = max(modified(Path(name)) for name in names)
        yield UnreadSession(id_prefix(session_id(key)), newest, partial(_read_session, key, names, contents))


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


def _facts(card: Path, contents: Contents) -> Facts | None:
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

    def add(self, facts: Facts, body: str) -> None:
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
        if session_id(key) in self._contents.sessions:  # its transcript has all that the cards cut short
            return
        summary, conversation = shorten(self._turns(), self._turns)
        if not summary:
            turns = [Turn("user" if kind == "intent" else "agent", text) for kind, text in signals]
            summary, conversation = shorten(turns, turns.copy)
        start, end = min(self._times), max(self._times)
        self._contents.add_session(key, summary, self._project, start, end, conversation=conversation)

    def _in_order(self) -> Iterator[tuple[str, str]]:
        for _, (role, offset) in sorted(self._messages.items(), key=lambda item: item[0][0]):
            yield role, self._contents.spool.get(offset)

    def _turns(self) -> Iterator[Turn]:
        for role, text in self._in_order():
            if role == "user":
                yield Turn("user", strip_injected(text))
            elif role == "assistant":
                yield Turn("agent", text)
            elif role.startswith("tool"):
                yield Turn("command", "", text)

    def _taken_back(self) -> set[str]:
        """Find the signals that claim a fix, where a correction follows the message that they came from."""
        claims = {text for _, text in self._signals if claims_fix(text)}
        found: set[str] = set()
        for role, text in self._in_order() if claims else ():
            if role in ("user", "assistant"):
                found = claims if cues.CORRECTION.search(text) else {c for c in found if c not in text}
        return found

    def _add_signal(self, signal: Signal, time: datetime) -> None:
        if signal.kind in (*_MEMORY_SIGNALS, "intent") and len(self._signals) < _MAX_SIGNALS:
            self._signals.setdefault((signal.kind, signal.text.strip()), time)
