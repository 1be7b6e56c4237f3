"""OpenCode's sessions, which are rows of one SQLite database.

That database also holds credentials. Only the tables `session`, `project`, `message` and `part` are read.
"""

import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Literal

from rumen.model.keys import text_hash
from rumen.settings import Settings
from rumen.sources.agents.transcript import (
    Agent,
    Event,
    Row,
    Transcript,
    TranscriptFile,
    is_rumens_stop,
    list_of,
    object_in,
)
from rumen.sources.calls import TOOLS, options_of, patched_files
from rumen.sources.files.contents import Contents
from rumen.sources.files.disk import BadRecordError, Skips, folder_from_variable, reason_of
from rumen.sources.files.jsonfiles import MAX_LINE_BYTES, parse_json
from rumen.sources.files.names import storable
from rumen.sources.files.source_kind import SourceKind
from rumen.sources.files.sqlite import Database, read_database

_COLUMNS = {
    "session": ("id", "project_id", "parent_id", "directory", "title", "revert"),
    "project": ("id", "vcs"),
    "message": ("id", "session_id", "time_created", "time_updated", "data"),
    "part": ("id", "message_id", "session_id", "time_updated", "data"),
}
# What shows that a session has changed, for `message` and for `part`.
_CHANGES = (
    "SELECT session_id, count(*), max(time_updated), sum(length(CAST(data AS BLOB))) FROM {} GROUP BY 1"
)
_SESSION = """
SELECT s.parent_id, s.directory, s.title, s.revert, p.vcs, {permission}
FROM session s LEFT JOIN project p ON p.id = s.project_id WHERE s.id = ?
"""
_PARTS = f"""
SELECT m.id, m.time_created, substr(CAST(m.data AS BLOB), 1, {MAX_LINE_BYTES}),
       p.id, substr(CAST(p.data AS BLOB), 1, {MAX_LINE_BYTES})
FROM message m JOIN part p ON p.message_id = m.id
WHERE m.session_id = ? ORDER BY m.time_created, m.id, p.id
"""
_TOOLS = TOOLS["opencode"]
_REFUSED = re.compile(r"The user rejected|Tool execution aborted")
# A skill that the user calls by name is stored as typed: its text, this notice, and then the request.
_END_OF_SKILL = re.compile(r"^Base directory for this skill: .*\n?(?:Relative paths .*)?", re.MULTILINE)
_UNNAMED = re.compile(r"(?:New|Child) session - \d")
_MAX_NESTING = 20  # of subagents
_MAX_TEXT_CHARS = 10_000


def _read(path: Path, contents: Contents, settings: Settings) -> None:
    with read_database(path, "OpenCode") as database:
        for table, columns in _COLUMNS.items():
            database.require(table, columns)
        changes = [
            {row[0]: row for row in database.query(_CHANGES.format(name))} for name in ("message", "part")
        ]
        for session in database.rows("session", _COLUMNS["session"]):
            version = text_hash(repr([session, *(table.get(session["id"]) for table in changes)]))
            contents.transcripts.append(
                TranscriptFile(AGENT, path, inside=str(session["id"]), version=version)
            )


def _files(folder: Path, skips: Skips) -> tuple[()]:
    return ()


def _turns(transcript: Transcript) -> Iterator[Event]:
    with read_database(transcript.path, "OpenCode") as database:
        # `opencode run` has nobody to ask, and denies the agent its tool for that.
        permission = "s.permission" if "permission" in database.columns("session") else "NULL"
        query = _SESSION.format(permission=permission)
        for parent, folder, title, revert, vcs, permissions in list(database.query(query, transcript.inside)):
            header = transcript.header
            header.session, header.parent = transcript.inside, parent and _topmost(database, str(parent))
            header.in_repository = bool(vcs)
            header.scripted = '"question","pattern":"*","action":"deny"' in str(permissions)
            transcript.works_in(str(folder or ""))
            if title and not _UNNAMED.match(str(title)):
                yield transcript.message("note", str(title))
            yield from _messages(transcript, database, object_in(revert))


def _topmost(database: Database, session: str) -> str:
    for _ in range(_MAX_NESTING):
        (parent,) = next(database.query("SELECT parent_id FROM session WHERE id = ?", session), (None,))
        if not parent:
            break
        session = str(parent)
    return session


def _messages(transcript: Transcript, database: Database, revert: Row) -> Iterator[Event]:
    """After `/undo`, the rows stay until the next prompt, and `revert` names the first that was undone."""
    finish: list[Event] = []  # held back until the next message shows that Rumen did not send the agent back
    for message_id, created, message, part_id, data in database.query(_PARTS, transcript.inside):
        if message_id == revert.get("messageID") and revert.get("partID") in (None, part_id):
            break
        transcript.line += 1
        try:
            part = _record(data)
            events = list(_part(transcript, created, _record(message), part))
        except ValueError as error:
            transcript.skips.lost(
                transcript.path, None, storable(f"part {part_id!s:.40}: {reason_of(error)}")
            )
            continue
        if part.get("synthetic") and is_rumens_stop(str(part.get("text"))):
            finish = []
        elif events:
            yield from finish
            finish = [events.pop()] if events[-1].kind == "finish" else []
            yield from events
    yield from finish


def _part(transcript: Transcript, created: object, message: Row, part: Row) -> Iterator[Event]:
    header, role, text = transcript.header, message.get("role"), part.get("text")
    created = object_in(message.get("time")).get("created") or created
    transcript.set_time(created)
    header.step = f"{created} {part.get('callID')}"  # a fork's copies get new ids, but keep their times
    if isinstance(folder := object_in(message.get("path")).get("cwd"), str):
        transcript.works_in(folder)
    if part.get("type") == "tool":
        yield from _call(transcript, str(part.get("tool"))[:200], object_in(part.get("state")))
    elif part.get("type") == "step-finish" and part.get("reason") == "stop":
        if not (message.get("error") or message.get("summary") is True):
            yield transcript.end_of_turn()
    # A subagent's prompt and report were written by one model for another.
    elif part.get("type") == "text" and isinstance(text, str) and not header.parent:
        if part.get("synthetic") or part.get("ignored") or message.get("summary") is True:
            return
        if role == "user":
            if header.scripted and text[:1] + text[-1:] == '""':  # `opencode run` quotes its argument
                text = text[1:-1].replace('\\"', '"')
            yield transcript.message("user", transcript.typed(_END_OF_SKILL.split(text)[-1]))
        else:
            yield transcript.message("agent", text)


def _call(transcript: Transcript, tool: str, state: Row) -> Iterator[Event]:
    status, arguments = state.get("status"), object_in(state.get("input"))
    output = str(state.get("output") or state.get("error") or "")
    if status == "error" and _REFUSED.match(output):
        if feedback := output.partition("feedback: ")[2]:
            yield transcript.message("user", feedback)
    elif status in ("completed", "error"):
        main = _TOOLS.main_argument(arguments)
        kind: Literal["command", "edit", "tool"] = "edit" if tool in _TOOLS.editors else "tool"
        failed: bool | None = status == "error"
        if tool == "bash" and status == "completed":  # whatever its exit code
            code = object_in(state.get("metadata")).get("exit")
            kind, failed = "command", None if code is None else code != 0
        patched = patched_files(str(arguments.get("patchText"))) if kind == "edit" else []
        for text in patched or [str(arguments[main])[:_MAX_TEXT_CHARS] if main else tool]:
            yield transcript.call(
                kind,
                text,
                output,
                failed=failed,
                tool=tool,
                options=() if kind == "edit" else options_of(arguments, main, "workdir"),
                folder=str(arguments.get("workdir") or ""),
            )
        if tool == "question":
            answers = object_in(state.get("metadata")).get("answers")
            yield from transcript.typed_answers(arguments.get("questions"), list_of(answers))


def _record(data: bytes | None) -> Row:
    record = parse_json(data or b"")
    if not isinstance(record, dict):
        raise BadRecordError("not a JSON object")
    return record


def _usual_place() -> Path:
    """A build from another channel than the stable one has a database of its own."""
    folder = folder_from_variable("XDG_DATA_HOME", "~/.local/share") / "opencode"
    if (named := os.environ.get("OPENCODE_DB")) and named != ":memory:":
        return folder / named
    stable = folder / "opencode.db"
    channels = () if stable.exists() else filter(Path.exists, folder.glob("opencode-*.db"))
    return max(channels, key=os.path.getmtime, default=stable)


AGENT = Agent(_files, _turns, resume="opencode --session {id}")
KIND = SourceKind(
    "opencode",
    _read,
    usual_place=_usual_place,
    inside=("opencode.db",),
    why_not_a_folder="it is a folder without an opencode.db",
)
