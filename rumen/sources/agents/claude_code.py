"""Claude Code's transcripts: one file is one session."""

import re
from collections import deque
from collections.abc import Iterable, Iterator
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import Any

from rumen.settings import Settings
from rumen.sources.files.contents import Contents
from rumen.sources.files.dates import optional_time
from rumen.sources.files.digest import Digest, Role
from rumen.sources.files.file_store import Part
from rumen.sources.files.folders import files_under, modified
from rumen.sources.files.injected import spoken
from rumen.sources.files.jsonfiles import json_records
from rumen.sources.files.names import family, own_uuid, project_name, session_key
from rumen.sources.files.skips import BadRecordError, unknown_version

_SUBAGENT_FOLDERS = frozenset({"subagents"})
# These return files and pages, in which an error is a topic and not an event.
_READING_TOOLS = frozenset(
    {"Read", "Grep", "Glob", "LS", "Edit", "MultiEdit", "Write", "NotebookRead", "NotebookEdit", "WebFetch"}
    | {"WebSearch", "TodoWrite", "Task", "Agent", "Skill", "ExitPlanMode", "AskUserQuestion"}
)
_RECALLING_TOOL = re.compile(r"mcp__.{0,60}(?:rumen|mnestra|memory|astramem|aicx|memcommit)", re.IGNORECASE)
_RUNS_RUMEN = re.compile(r"(?:^|[\s/;&|(])rumen\s+(?:--|brief|related|insights|questions|run|demo)")
_NOT_OUTPUT = ("<tool_use_error>", "The user doesn't want", "[Request interrupted", "Permission to use")
_SHELL_OUTPUT = re.compile(r"</?bash-std(?:out|err)>")
_RECENT = 1_000


def read(path: Path, contents: Contents, settings: Settings) -> Iterable[Part]:
    for file in files_under(path, (".jsonl",), contents.skips, _SUBAGENT_FOLDERS):
        if file != path and (file.name == "history.jsonl" or file.name.startswith("agent-")):
            continue
        if file != path and (id_ := own_uuid(file.stem)):
            yield Part(family(id_), modified(file), partial(_read_file, str(file), contents))
        else:  # only its rows say which session it is
            _read_file(str(file), contents)


def _read_file(name: str, contents: Contents) -> None:
    file, transcript = Path(name), _Transcript()
    for line, row in json_records(file, contents.skips):
        with contents.record(file, line):
            if not isinstance(row, dict):
                raise BadRecordError("not a JSON object")
            transcript.add(row)
    if not transcript.session or not (text := transcript.text()):
        return
    if transcript.end is None:
        contents.skips.lost(file, None, "no message has a timestamp")
        return
    # A resumed session's file begins with rows that carry the earlier session's id.
    key = session_key(
        contents.kind, transcript.project, file.stem if own_uuid(file.stem) else transcript.session
    )
    contents.add_session(key, text, transcript.project, transcript.start, transcript.end)


class _Transcript:
    def __init__(self) -> None:
        self.session: str | None = None
        self.project: str | None = None
        self.start: datetime | None = None
        self.end: datetime | None = None
        self._digest = Digest()
        self._muted_calls: deque[object] = deque(maxlen=_RECENT)
        self._recent_rows: deque[object] = deque(maxlen=_RECENT)
        self._summaries: dict[str, str] = {}

    def add(self, row: dict[str, Any]) -> None:
        if row.get("isSidechain") is True or row.get("agentId"):
            return
        kind = str(row.get("type")).strip().lower()
        if kind == "summary" and isinstance(row.get("summary"), str):
            self._add_summary(row["summary"], row.get("leafUuid"))
        elif kind in ("user", "assistant"):
            self._add_message(row, "user" if kind == "user" else "assistant")

    def text(self) -> str:
        return self._digest.text()

    def _add_summary(self, summary: str, leaf: object) -> None:
        """A file may hold other sessions' summaries. The message that one names tells whose it is."""
        if not isinstance(leaf, str) or leaf in self._recent_rows:
            self._digest.title(summary)
        elif len(self._summaries) < _RECENT and len(summary) < 10 * _RECENT:
            self._summaries[leaf[:100]] = summary

    def _add_message(self, row: dict[str, Any], role: Role) -> None:
        message = row.get("message")
        if not isinstance(message, dict) or not isinstance(message.get("content"), str | list):
            # Rows carry the program's version, which says nothing until their shape changes.
            if str(version := row.get("version") or "2").partition(".")[0] not in ("0", "1", "2"):
                raise unknown_version(version, "the transcripts of Claude Code 1 and 2")
            raise BadRecordError("the field message.content is missing")
        if time := optional_time(row.get("timestamp")):
            self.start, self.end = min(self.start or time, time), max(self.end or time, time)
        if isinstance(session := row.get("sessionId"), str) and session.strip():
            self.session = session
        if self.project is None and isinstance(cwd := row.get("cwd"), str):
            self.project = project_name(cwd)  # the first: later ones are subfolders
        if isinstance(uuid := row.get("uuid"), str):
            self._recent_rows.append(uuid[:100])
            if uuid in self._summaries:
                self._digest.title(self._summaries.pop(uuid))
        if row.get("isMeta") or row.get("isCompactSummary") or message.get("model") == "<synthetic>":
            return
        said = []
        for block in _blocks(message["content"]):
            if block.get("type") == "tool_use" and _is_muted(block):
                self._muted_calls.append(str(block.get("id"))[:100])
            elif block.get("type") == "tool_result":
                self._add_result(block)
            elif (text := _text(block)).lstrip().startswith(("<bash-stdout>", "<bash-stderr>")):
                self._digest.output(_SHELL_OUTPUT.sub("\n", text))
            elif text:
                said.append(spoken(text) if role == "user" else text)
        if said:
            self._digest.say(role, "\n".join(said))

    def _add_result(self, block: dict[str, Any]) -> None:
        if block.get("tool_use_id") not in self._muted_calls:
            output = "\n".join(map(_text, _blocks(block.get("content"))))
            if not output.startswith(_NOT_OUTPUT):
                self._digest.output(spoken(output), failed=block.get("is_error") is True)


def _blocks(content: object) -> Iterator[dict[str, Any]]:
    for block in content if isinstance(content, list) else [content]:
        if isinstance(block, str):
            yield {"type": "text", "text": block}
        elif isinstance(block, dict):
            yield block


def _text(block: dict[str, Any]) -> str:
    text = block.get("text")
    return text if block.get("type") == "text" and isinstance(text, str) else ""


def _is_muted(call: dict[str, Any]) -> bool:
    """What a memory tool returns is an old error, not one that this session met."""
    name, arguments = str(call.get("name")), call.get("input")
    command = arguments.get("command") if isinstance(arguments, dict) else None
    runs_rumen = isinstance(command, str) and "rumen" in command and _RUNS_RUMEN.search(command)
    return name in _READING_TOOLS or bool(_RECALLING_TOOL.match(name) or runs_rumen)
