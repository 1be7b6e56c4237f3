"""MemCommit's log, replayed. A trace is a session; notes and summaries are memories."""

import hashlib
import json
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import Any, Literal
from uuid import UUID

from pydantic import BaseModel

from rumen.checkouts import project_name
from rumen.model.sessions import DECISION_TYPES, Message, ToolCall, Turn
from rumen.settings import Settings
from rumen.sources.conversation import shorten
from rumen.sources.files.contents import SUMMARY_TYPE, Contents
from rumen.sources.files.dates import OptionalTime
from rumen.sources.files.jsonfiles import json_records, parse_json
from rumen.sources.files.names import stable_id
from rumen.sources.files.own_exports import WRITER
from rumen.sources.files.source_kind import SourceKind
from rumen.sources.files.sqlite import is_plain_database, read_database

_BOOKKEEPING = frozenset({"schema", "seal", "compaction", "dream", "receipt"})
_STEPS = frozenset({"thought", "action", "observation", "message", "result", "error", "trace_end"})
_NOT_PROSE = frozenset(
    {"trace", "agent", "run", "runs", "merged", "steps", "tools", "path", "tags", "status"}
)
_OUTLINE = _NOT_PROSE | {"task", "results", "errors"}  # all that compaction's default summary holds
_EXCEPTION = re.compile(r"""(\w+)\((['"])(.*)\2\)""", re.DOTALL)
_FIRST_FIELDS = ("title", "task", "text", "content", "errors")


def canonical(value: object) -> str:
    return json.dumps(value, sort_keys=True, separators=(",", ":"), ensure_ascii=False)


def memory_id(memory: Mapping[str, Any]) -> str:
    parts = [memory[name] for name in ("kind", "key", "body", "source", "scope")]
    parts.append(sorted(set(memory["derived_from"])))
    if memory.get("importance"):
        parts.append(float(memory["importance"]))
    return f"m:{hashlib.sha256(canonical(parts).encode('utf-8', 'replace')).hexdigest()[:16]}"


class _Memory(BaseModel):
    id: str
    kind: str
    key: Any = None
    body: Any = None
    source: str
    scope: str
    derived_from: list[str] = []
    importance: float | None = None


class _Record(BaseModel):
    lsn: int
    op: Literal["put", "restore", "stale", "retract", "move"]
    memory: _Memory
    tier: str | None = None
    time: OptionalTime = None


@dataclass(slots=True)
class _Item:
    """A memory as the log has left it so far."""

    kind: str
    key: str
    agent: str
    usable: bool  # shared, and not Rumen's own
    trace: str | None
    body: int  # in the spool
    lsn: int
    logged: datetime | None
    time: datetime | None
    state: str = "put"
    tier: str = "short"

    @property
    def live(self) -> bool:
        return self.usable and self.state in ("put", "restore")


def read(path: Path, contents: Contents, settings: Settings) -> None:
    log = _Log(path, contents)
    if is_plain_database(path) or path.suffix.lower() in (".db", ".sqlite", ".sqlite3"):
        with read_database(path, "MemCommit") as database:
            for row in database.rows("records", ("lsn", "record")):  # lsn is the rowid, so they are in order
                with contents.record(path, None, f"lsn {row['lsn']}: "):
                    log.apply(_Record.model_validate(parse_json(str(row["record"]).encode())), None)
    else:
        for line, value in json_records(path, contents.skips):
            with contents.record(path, line):
                log.apply(_Record.model_validate(value), line)
    log.add_to_contents()


KIND = SourceKind("memcommit", read, why_not_a_folder="it is a folder, not the log itself")


class _Log:
    def __init__(self, path: Path, contents: Contents) -> None:
        self._path, self._contents = path, contents
        self._items: dict[str, _Item] = {}
        self._made_up_titles: set[tuple[str, str]] = set()  # each after its note's key
        self._last_time: datetime | None = None
        # The log has no projects, but it usually lies in one.
        repository = next((folder for folder in path.parents if (folder / ".git").exists()), None)
        self._project = project_name(str(repository)) if repository else None

    def apply(self, record: _Record, line: int | None) -> None:
        memory = record.memory
        self._last_time = record.time or self._last_time
        if memory.kind in _BOOKKEEPING:
            return
        if memory.id not in self._items:
            if memory.id != memory_id(dict(memory)):
                reason = f"lsn {record.lsn}: the id does not match the memory; it was read as it is now"
                self._contents.skips.note(self._path, line, reason)
            own = memory.source == WRITER or any(ref.startswith(f"{WRITER}:") for ref in memory.derived_from)
            trace = memory.body.get("trace") if isinstance(memory.body, dict) else None
            body = self._without_made_up_title(memory)
            self._items[memory.id] = _Item(
                kind=memory.kind,
                key=str(memory.key or ""),
                agent=memory.source,
                usable=memory.scope == "shared" and not own,
                trace=trace if isinstance(trace, str) else None,
                body=self._contents.spool.put(json.dumps(body)),
                lsn=record.lsn,
                logged=record.time,
                time=self._last_time,
            )
        item = self._items[memory.id]
        if record.lsn >= item.lsn:  # a line that was written twice must not undo what came between
            item.lsn = record.lsn
            item.state = item.state if record.op == "move" else record.op
            item.tier = record.tier or item.tier

    def _without_made_up_title(self, memory: _Memory) -> Any:
        """A note without a title gets the start of its first line as one, and an update keeps that."""
        note = memory.body
        if not (isinstance(note, dict) and (title := _prose(note.get("title")))):
            return note
        if _prose(note.get("text")).strip().lstrip("#").lstrip().startswith(title.removesuffix("…")):
            self._made_up_titles.add((str(memory.key), title))
        return note | {"title": ""} if (str(memory.key), title) in self._made_up_titles else note

    def add_to_contents(self) -> None:
        first_time = next((item.time for item in self._items.values() if item.time), None)
        undated = first_time or datetime.fromtimestamp(self._path.stat().st_mtime, UTC)
        by_trace: defaultdict[str | None, list[_Item]] = defaultdict(list)
        newest = {(item.kind, item.key): id_ for id_, item in self._items.items() if item.key and item.live}
        for item in self._items.values():
            if item.live:
                by_trace[item.trace].append(item)
        for id_, item in self._items.items():
            if self._only_outlines(item, by_trace[item.trace]):
                self._contents.withdraw(_uuid(id_))
            elif item.kind not in _STEPS and item.kind != "trace":
                self._add_memory(id_, item, item.time or undated, newest.get((item.kind, item.key)))
        for id_, item in self._items.items():
            if item.kind == "trace" and item.live:
                self._add_session(id_, item, by_trace[id_], item.time or undated)
            elif item.kind == "trace":
                self._contents.withdraw_session(self._key(id_))

    def _only_outlines(self, item: _Item, items: list[_Item]) -> bool:
        """The default summary lists a few of its trace's steps, and adds nothing while those are there."""
        if item.kind != "summary" or not item.trace or not any(step.kind in _STEPS for step in items):
            return False
        return bool(self._body(item).keys() <= _OUTLINE)

    def _add_memory(self, id_: str, item: _Item, time: datetime, newest: str | None) -> None:
        replaced = item.usable and item.state == "stale" and item.kind in DECISION_TYPES and newest
        if not replaced and (not item.live or item.tier == "archive"):
            self._contents.withdraw(_uuid(id_))
            return
        type_ = item.kind
        if item.kind == "summary":
            type_ = SUMMARY_TYPE if item.trace else "consolidation_summary"
        key = self._key(item.trace) if item.trace else None
        successor = _uuid(newest) if replaced and newest else None
        self._contents.add_memory(
            _uuid(id_), self._prose(item), type_, self._project, time, key, successor=successor
        )

    def _add_session(self, id_: str, trace: _Item, items: list[_Item], start: datetime) -> None:
        steps = [item for item in items if item.kind in _STEPS]
        summaries = [item for item in items if item.kind == "summary" and item.tier != "archive"]
        summaries = [item for item in summaries if not self._only_outlines(item, steps)]
        turns = partial(self._turns, trace, steps, summaries[-1:])
        digest, conversation = shorten(turns(), turns)
        text = self._prose(summaries[-1]) if summaries else digest
        end = max([start, *(step.time for step in steps if step.time)])
        self._contents.add_session(
            self._key(id_), text, self._project, start, end, conversation=conversation, mirror=not summaries
        )

    def _turns(self, trace: _Item, steps: list[_Item], summaries: list[_Item]) -> Iterator[Turn]:
        yield from (Message("note", self._prose(summary)) for summary in summaries)
        root = self._body(trace)
        if not isinstance(root, dict) or root.get("task") != "session":  # whose input is its user's name
            yield Message("user", self._prose(trace), time=trace.time)
        last_error = ""
        for step in steps:
            body = self._body(step)
            time, tool = step.time, _prose(body.get("tool"))
            command = ".".join(filter(None, (step.agent, tool)))  # a bare `find` would pass for the shell's
            if step.kind == "message":
                yield Message(
                    "user" if body.get("role") == "user" else "agent", _prose(body.get("content")), time
                )
            elif step.kind == "result":
                yield Message("agent", _prose(body.get("value")), time)
            elif step.kind == "observation" and not tool.endswith("_memory"):  # those return old errors
                yield ToolCall("command", command, _prose(body.get("content")), time=time)
            elif error := _prose(body.get("error")):
                # A crash is in the trace's end, and in a step too if a tool raised it.
                if step.kind != "trace_end" or error != last_error:
                    yield ToolCall("command", command, _as_printed(error), failed=True, time=time)
                last_error = error

    def _key(self, trace_id: str) -> str:
        """An id is a hash of the content, so two logs can share one. Adding the time tells them apart."""
        trace = self._items.get(trace_id)
        return f"memcommit:{stable_id(trace_id, trace and trace.logged)}"

    def _body(self, item: _Item) -> Any:
        return json.loads(self._contents.spool.get(item.body))

    def _prose(self, item: _Item) -> str:
        body = self._body(item)
        if isinstance(body, dict):
            skipped = _NOT_PROSE | ({"task"} if body.get("task") == "session" else set())
            body = {name: value for name, value in body.items() if name not in skipped}
        return _prose(body)


def _as_printed(error: str) -> str:
    """MemCommit keeps an exception's `repr`. As a traceback spells it, it matches other sources' errors."""
    return f"{found[1]}: {found[3]}" if (found := _EXCEPTION.fullmatch(error)) else error


def _uuid(id_: str) -> UUID:
    return stable_id("memcommit", id_)


def _prose(value: object) -> str:
    return "\n".join(_strings(value))


def _strings(value: object, name: str = "") -> Iterator[str]:
    """Yield the text in any JSON. A field keeps its name, so that a password can be recognised."""
    if isinstance(value, str) and value.strip():
        yield f"{name}: {value}" if name else value
    elif isinstance(value, list):
        for part in value:
            yield from _strings(part, name)
    elif isinstance(value, dict):
        for field in [
            *(field for field in _FIRST_FIELDS if field in value),
            *sorted(value.keys() - _FIRST_FIELDS),
        ]:
            yield from _strings(value[field], "" if field in (*_FIRST_FIELDS, "results", "inputs") else field)
