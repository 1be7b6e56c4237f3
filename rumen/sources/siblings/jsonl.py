"""The output of `mnestra export`, and a small format for anything else."""

from pathlib import Path
from typing import Any, Literal
from uuid import UUID

from pydantic import AliasChoices, BaseModel, ConfigDict, Field, field_validator

from rumen.model.sessions import TRANSCRIPT_TYPES
from rumen.settings import Settings
from rumen.sources.files.contents import SUMMARY_TYPE, Contents
from rumen.sources.files.dates import OptionalTime
from rumen.sources.files.disk import BadRecordError, files_under, unknown_version
from rumen.sources.files.jsonfiles import JSON_SUFFIXES, json_records
from rumen.sources.files.names import MAX_NAME_CHARS, own_uuid, session_key, stable_id, storable
from rumen.sources.files.own_exports import is_own_record
from rumen.sources.files.source_kind import SourceKind

_ONLY_IN_MNESTRA = {"id", "content", "source_type", "is_active"}


class _Row(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    kind: Literal["memory", "session"] = "memory"
    id: str | None = None
    content: str = Field(validation_alias=AliasChoices("content", "text", "summary"))
    source_type: str = Field("fact", validation_alias=AliasChoices("source_type", "type"))
    project: str | None = None
    created_at: OptionalTime = None
    started_at: OptionalTime = None
    ended_at: OptionalTime = None
    session: str | None = Field(None, validation_alias=AliasChoices("session", "session_id"))
    source_session_id: str | None = None
    is_active: bool = True
    archived: bool = False
    private: bool = False
    privacy_tags: Any = None
    superseded_by: str | None = None

    @field_validator("id", "project", "session", "source_session_id", "superseded_by", "source_type")
    @classmethod
    def _name(cls, value: str) -> str:
        return storable(value).strip()[:MAX_NAME_CHARS]

    @property
    def hidden(self) -> bool:
        return self.private or self.privacy_tags not in (None, False, [], "{}", "[]")


def read(path: Path, contents: Contents, settings: Settings) -> None:
    private_sessions: set[str] = set()
    for file in files_under(path, JSON_SUFFIXES, contents.skips):
        for line, value in json_records(file, contents.skips):
            with contents.record(file, line):
                if not is_own_record(value):
                    _add(row := _row(value), contents, private_sessions)
                    if value.keys() >= _ONLY_IN_MNESTRA and "privacy_tags" not in value:
                        contents.untagged.setdefault(file, set()).add(_id(row.project, row.id or ""))
    for key in private_sessions:
        contents.withdraw_session(key)


KIND = SourceKind("jsonl", read)


def _row(value: object) -> _Row:
    if not isinstance(value, dict):
        raise BadRecordError("not a JSON object")
    # Null and "" both mean "not given". A flag such as "Private" must count however it is spelled.
    fields = {name.strip().lower(): cell for name, cell in value.items() if cell is not None and cell != ""}
    if str(version := fields.get("rumen_format", 1)).partition(".")[0] != "1":
        raise unknown_version(version, "rumen_format 1")
    if value.get("content") == "":
        fields["content"] = ""
    if isinstance(kind := fields.get("kind"), str):
        fields["kind"] = kind.strip().lower()
    return _Row.model_validate(fields)


def _add(row: _Row, contents: Contents, private_sessions: set[str]) -> None:
    time = row.ended_at or row.created_at or row.started_at
    if time is None:
        raise BadRecordError("the field created_at is missing")
    id_ = _id(row.project, row.id) if row.id else stable_id("jsonl", row.project, time, row.content)
    # `source_session_id` is Mnestra's own key for the session, so it stays as it is.
    key = row.source_session_id or (session_key("jsonl", row.project, row.session) if row.session else None)
    live = row.is_active and not (row.archived or row.superseded_by or row.hidden)
    if row.kind == "session":
        key = key or session_key("jsonl", row.project, row.id or str(id_))
        if live:
            start = row.started_at or row.created_at
            contents.add_session(key, row.content, row.project, start, time, assembled=False)
        else:
            contents.withdraw_session(key)
        return
    if row.source_type == SUMMARY_TYPE:  # `mnestra export` has no sessions, but these stand for them
        key = key or str(stable_id("summarised by", id_))
        if live:
            contents.add_session(
                key, row.content, row.project, row.started_at, time, mirror=False, assembled=False
            )
    if row.hidden and key and row.source_type in TRANSCRIPT_TYPES:
        private_sessions.add(key)
    if live or (row.superseded_by and not row.hidden):
        successor = _id(row.project, row.superseded_by) if row.superseded_by else None
        contents.add_memory(id_, row.content, row.source_type, row.project, time, key, successor=successor)
    else:
        contents.withdraw(id_)


def _id(project: str | None, name: str) -> UUID:
    return own_uuid(name) or stable_id("jsonl", project, name)
