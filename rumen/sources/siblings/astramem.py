"""AstraMem's database, and files of its atoms and capture envelopes."""

import json
import os
import re
import sys
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import Annotated, Any, Literal, Self
from uuid import UUID

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, model_validator

from rumen.checkouts import project_name
from rumen.errors import BlockedError
from rumen.model.keys import text_hash
from rumen.model.sessions import MAX_TEXT_CHARS, Message, Turn
from rumen.settings import Settings
from rumen.sources.conversation import shorten
from rumen.sources.files.contents import SUMMARY_TYPE, Contents, Entry
from rumen.sources.files.dates import OptionalTime, Time
from rumen.sources.files.disk import (
    BadRecordError,
    decode,
    expand,
    files_under,
    folder_from_variable,
    unknown_version,
)
from rumen.sources.files.jsonfiles import JSON_SUFFIXES, json_records
from rumen.sources.files.names import own_uuid, session_key, stable_id, storable
from rumen.sources.files.own_exports import WRITER, is_own_record
from rumen.sources.files.source_kind import SourceKind
from rumen.sources.files.sqlite import Database, is_plain_database, read_database, read_encrypted
from rumen.sources.typed import typed_words

_TOOL = "AstraMem"
_DATABASE = "memory.sqlite"
_TYPES = {"summary": SUMMARY_TYPE}  # decision, fact and preference are Mnestra's names already
_MEMORY_COLUMNS = ("project", "repo", "agent", "session_id", "valid_to", "superseded_by", "archived")


def data_folder() -> Path:
    chosen = os.environ.get("ASTRA_MEMORY_DATADIR") or _configured_folder()
    return expand(chosen) if chosen else _own_folder("XDG_DATA_HOME", "~/.local/share", "LOCALAPPDATA")


def _configured_folder() -> str | None:
    import yaml

    config = _own_folder("XDG_CONFIG_HOME", "~/.config", "APPDATA") / "config.yaml"
    if not config.is_file():
        return None
    try:
        # AstraMem's own parser takes much that is no YAML, so the other lines are left alone.
        lines = decode(config.read_bytes()).splitlines()
        values = yaml.safe_load("\n".join(line for line in lines if line.startswith("dataDir")))
    except (yaml.YAMLError, ValueError):  # its message would quote the file
        raise BlockedError(
            f"The dataDir in {config} is not valid YAML.",
            "Correct it, or name the store with --source astramem:PATH.",
        ) from None
    folder = values.get("dataDir") if isinstance(values, dict) else None
    return folder if isinstance(folder, str) else None


def _own_folder(xdg_variable: str, xdg_default: str, windows_variable: str) -> Path:
    if sys.platform == "darwin":
        return expand("~/Library/Application Support/astra-memory")
    if sys.platform == "win32":
        local = folder_from_variable(windows_variable, "~/AppData/Local")
        folders = [local / "Astramem", local / "AstraMemory"]
        return next(filter(Path.exists, folders), folders[0])
    return folder_from_variable(xdg_variable, xdg_default) / "astra-memory"


AtomType = Literal[
    "decision", "fact", "lesson", "command", "todo", "note", "event", "preference", "task_result", "summary"
]
_EntityKind = Literal[
    "actor",
    "team",
    "org",
    "project",
    "product",
    "workitem",
    "decision",
    "tech",
    "tool",
    "concept",
    "event",
    "other",
]
_Share = Annotated[float, Field(ge=0, le=1)]
# Pydantic cannot measure a string with half a surrogate pair, which JavaScript leaves where it cut an emoji.
_Text = Annotated[
    str, Field(min_length=1), BeforeValidator(lambda text: storable(text) if isinstance(text, str) else text)
]


class _Provenance(BaseModel):
    session_id: str | None = None
    project: str | None = None
    repo: str | None = None


class _Entity(BaseModel):
    name: _Text
    kind: _EntityKind


class Atom(BaseModel):
    id: UUID
    type: AtomType
    text: _Text
    evidence: str | list[dict[str, Any]]  # AstraMem 0.6 can write it empty, against its own schema
    confidence: _Share
    importance: _Share
    provenance: _Provenance
    valid_from: Time
    valid_to: OptionalTime
    superseded_by: UUID | None = None
    content_hash: Annotated[str, Field(pattern="^[a-f0-9]{32}([a-f0-9]{32})?$")]
    created_at: Time
    updated_at: Time
    archived: bool | None = None


class _AtomOne(Atom):
    scope: Literal["personal", "private", "team", "org"]
    entities: list[str] | None = None


class _AtomTwo(Atom):
    scope: Literal["private", "team", "org"]
    entities: list[_Entity] | None = None

    @model_validator(mode="after")
    def _has_no_repo(self) -> Self:
        if "repo" in self.provenance.model_fields_set:
            raise ValueError("atom@2 has no provenance.repo; use provenance.project")
        return self


class _Message(BaseModel):
    role: Literal["user", "assistant"]
    text: str
    ts: OptionalTime = None


class Event(BaseModel):
    type: AtomType
    text: _Text
    importance: _Share | None = None
    confidence: _Share | None = None
    occurred_at: OptionalTime = None


class Envelope(BaseModel):
    event: Literal["pre_compact", "session_end", "subagent_stop"]
    session_id: _Text
    project_id: _Text
    cwd: str | None = None
    captured_at: Time
    kind: Literal["transcript", "events"] = "transcript"
    client_scrub_applied: bool
    client_scrub_hits: Annotated[int, Field(ge=0)]
    client_version: str
    client_scrub_version: str
    wire_version: Annotated[str, Field(pattern=r"^v(0|[1-9][0-9]*)\.[0-9]+$")]
    turns: list[_Message] = []
    events: list[Event] = []

    @model_validator(mode="after")
    def _is_not_empty(self) -> Self:
        field = "events" if self.kind == "events" else "turns"
        if not getattr(self, field):
            raise ValueError(f"the field {field} is missing or empty")
        return self


def parse(value: object) -> Atom | Envelope:
    if not isinstance(value, dict):
        raise BadRecordError("not a JSON object")
    schema = str(value.get("schema")).strip()
    if version := re.fullmatch(r"astramem/atom@(\d+)(?:\.\d+)*", schema):
        if version[1] not in ("1", "2"):
            raise unknown_version(schema, "atom@1 and atom@2")
        return (_AtomOne if version[1] == "1" else _AtomTwo).model_validate(value)
    if "wire_version" not in value and "captured_at" not in value:
        raise BadRecordError("neither an atom (schema astramem/atom@1 or @2) nor a capture envelope")
    if re.match(r"v(?![01]\.)\d+\.", wire := str(value.get("wire_version"))):
        raise unknown_version(wire, "wire_version v1")
    return Envelope.model_validate(value)


class _Row(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    id: str
    project: str | None
    repo: str | None


class _SessionRow(_Row):
    started_at: OptionalTime
    ended_at: OptionalTime


class _MemoryRow(_Row):
    type: str
    text: str
    agent: str | None
    session_id: str | None
    created_at: Time
    valid_to: Any
    superseded_by: str | None
    archived: bool | None


@dataclass(slots=True)
class _Session:
    project: str | None
    start: datetime | None = None
    end: datetime | None = None
    captures: list[tuple[datetime, int]] = field(default_factory=list)  # turns, in the spool

    def spans(self, *times: datetime | None) -> None:
        known = [time for time in (self.start, self.end, *times) if time]
        self.start, self.end = min(known, default=None), max(known, default=None)


def read(path: Path, contents: Contents, settings: Settings) -> None:
    reader = _Reader(contents)
    if path.is_dir() or path.suffix.lower() in JSON_SUFFIXES:
        for file in files_under(path, JSON_SUFFIXES, contents.skips):
            reader.read_file(file)
    else:
        key = settings.astramem_key.get_secret_value() if settings.astramem_key else None
        plain = is_plain_database(path)
        with read_database(path, _TOOL) if plain else read_encrypted(path, _TOOL, key) as database:
            reader.read_tables(path, database)
    reader.add_sessions()


KIND = SourceKind("astramem", read, lambda: data_folder() / _DATABASE, inside=(_DATABASE,))


class _Reader:
    def __init__(self, contents: Contents) -> None:
        self._contents = contents
        self._sessions: dict[str, _Session] = {}
        self._updated: dict[UUID, datetime] = {}

    def read_tables(self, path: Path, database: Database) -> None:
        contents, keys = self._contents, {}
        memories = database.rows("memories", ("id", "type", "text", "created_at"), _MEMORY_COLUMNS)
        contents.records_read += 1
        if database.columns("sessions"):
            for row in database.rows("sessions", ("id",), ("project", "repo", "started_at", "ended_at")):
                with contents.record(path, None, f"session {row['id']!s:.40}: "):
                    session = _SessionRow.model_validate(row)
                    project = project_name(session.project or session.repo)
                    keys[session.id] = key = self._session(session.id, project)
                    self._sessions[key].spans(session.started_at, session.ended_at)
        for row in memories:
            with contents.record(path, None, f"memory {row['id']!s:.40}: "):
                memory = _MemoryRow.model_validate(row)
                id_, project = _id(memory.id), project_name(memory.project or memory.repo)
                link = memory.session_id and (
                    keys.get(memory.session_id) or self._session(memory.session_id, project)
                )
                successor = _id(memory.superseded_by) if memory.superseded_by else None
                ended = memory.valid_to is not None or memory.archived
                if memory.agent == WRITER or (ended and not successor):
                    contents.withdraw(id_)
                else:
                    type_, time = _TYPES.get(memory.type, memory.type), memory.created_at
                    contents.add_memory(
                        id_, memory.text, type_, project, time, link or None, successor=successor
                    )

    def read_file(self, file: Path) -> None:
        for line, value in self._records(file):
            with self._contents.record(file, line):
                if not is_own_record(value):
                    record = parse(value)
                    if isinstance(record, Atom):
                        self._add_atom(record)
                    else:
                        self._add_envelope(record)

    def add_sessions(self) -> None:
        contents = self._contents
        linked: defaultdict[str | None, list[Entry]] = defaultdict(list)
        for _, entry in sorted(contents.memories.items(), key=lambda item: (item[1].time, item[0])):
            linked[entry.key].append(entry)
        for key, session in self._sessions.items():
            session.spans(*(entry.time for entry in linked[key]))
            summaries = [entry for entry in linked[key] if entry.source_type == SUMMARY_TYPE]
            if not session.end:
                continue
            add = partial(
                contents.add_session, key, project=session.project, start=session.start, end=session.end
            )
            turns = partial(self._turns, session)
            text, conversation = ("", None) if summaries else shorten(turns(), turns)
            if text:
                add(text, conversation=conversation)
            else:  # not mirrored, or its memories would count as evidence twice
                add(self._joined(summaries[-1:] or linked[key]), mirror=False)

    def _records(self, file: Path) -> Iterator[tuple[int, Any]]:
        for line, value in json_records(file, self._contents.skips):
            atoms = value.get("atoms") if isinstance(value, dict) else None
            yield from ((line, record) for record in (atoms if isinstance(atoms, list) else [value]))

    def _add_atom(self, atom: Atom) -> None:
        if self._updated.get(atom.id, atom.updated_at) > atom.updated_at:
            return
        self._updated[atom.id] = atom.updated_at
        if (atom.valid_to or atom.archived) and not atom.superseded_by:
            self._contents.withdraw(atom.id)
            return
        origin, type_ = atom.provenance, _TYPES.get(atom.type, atom.type)
        project = project_name(origin.project or origin.repo)
        key = self._session(origin.session_id, project) if origin.session_id else None
        self._contents.add_memory(
            atom.id, atom.text, type_, project, atom.created_at, key, successor=atom.superseded_by
        )

    def _add_envelope(self, envelope: Envelope) -> None:
        project = project_name(envelope.project_id)
        key = self._session(envelope.session_id, project)
        session = self._sessions[key]
        session.spans(envelope.captured_at, *(turn.ts for turn in envelope.turns))
        for event in envelope.events:
            id_, time = stable_id("astramem", key, event.type, event.text), event.occurred_at
            type_ = _TYPES.get(event.type, event.type)
            self._contents.add_memory(id_, event.text, type_, project, time or envelope.captured_at, key)
        if envelope.turns:
            turns = json.dumps([(turn.role, turn.text) for turn in envelope.turns])
            session.captures.append((envelope.captured_at, self._contents.spool.put(turns)))

    def _session(self, name: str, project: str | None) -> str:
        key = session_key("astramem", project, name)
        self._sessions.setdefault(key, _Session(project))
        return key

    def _turns(self, session: _Session) -> Iterator[Turn]:
        seen = set()
        for _, offset in sorted(session.captures):
            for role, text in json.loads(self._contents.spool.get(offset)):
                if (mark := (role, text_hash(text))) not in seen:  # a later capture repeats the earlier
                    seen.add(mark)
                    yield Message("user" if role == "user" else "agent", typed_words(text))

    def _joined(self, entries: list[Entry]) -> str:
        texts, room = [], MAX_TEXT_CHARS
        for entry in entries:
            text = self._contents.text(entry)
            if len(text) <= room:
                texts.append(text)
                room -= len(text) + 2
        return "\n\n".join(texts)


def _id(name: str) -> UUID:
    return own_uuid(name) or stable_id("astramem", name)
