"""AstraMem's atoms and capture envelopes. What its schemas forbid is refused; new fields are not."""

import re
from typing import Annotated, Any, Literal, Self
from uuid import UUID

from pydantic import BaseModel, BeforeValidator, Field, model_validator

from rumen.sources.files.dates import OptionalTime, Time
from rumen.sources.files.names import storable
from rumen.sources.files.skips import BadRecordError, unknown_version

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
