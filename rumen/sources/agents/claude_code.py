"""Claude Code's transcripts: one file is one session."""

import re
from collections import deque
from collections.abc import Iterator
from pathlib import Path

from rumen.model import Turn
from rumen.sources.agents.transcript import Agent, Row, Transcript
from rumen.sources.files.disk import files_under, folder_from_variable
from rumen.sources.files.injected import strip_injected
from rumen.sources.files.names import own_uuid
from rumen.sources.files.skips import BadRecordError, Skips, unknown_version
from rumen.sources.files.source_kind import SourceKind

_EDITING_TOOLS = frozenset({"Edit", "MultiEdit", "Write", "NotebookEdit"})
# These return files and pages, in which an error is a topic and not an event.
_READING_TOOLS = frozenset(
    {"Read", "Grep", "Glob", "LS", "NotebookRead", "WebFetch", "WebSearch", "TodoWrite", "Task", "Agent"}
    | {"Skill", "ExitPlanMode", "AskUserQuestion"}
)
# What a memory tool returns is an old error, not one that this session met.
_MEMORY_TOOL = re.compile(r"mcp__.{0,60}(?:rumen|mnestra|memory|astramem|aicx|memcommit)", re.IGNORECASE)
_RUNS_RUMEN = re.compile(r"(?:^|[\s/;&|(])rumen\s+(?:--|brief|related|insights|questions|run|demo)")
_NEVER_RAN = ("<tool_use_error>", "The user doesn't want", "[Request interrupted", "Permission to use")
_SHELL_TAG = re.compile(r"</?bash-(?:input|stdout|stderr)>")
_MAX_REMEMBERED = 1_000  # calls, rows and titles, so that a file of any size is read in bounded memory
_MAX_TEXT_REMEMBERED = 10_000


def _files(folder: Path, skips: Skips) -> Iterator[Path]:
    files = files_under(folder, (".jsonl",), skips, frozenset({"subagents"}))
    return (file for file in files if file.name != "history.jsonl" and not file.name.startswith("agent-"))


class _Rows:
    def __init__(self, transcript: Transcript) -> None:
        self._transcript = transcript
        self._calls: dict[str, tuple[str, str]] = {}  # by id: the tool, and its command or path
        self._typed_command = ""  # what the user ran with `!`; its output comes in the next row
        self._recent_rows: deque[str] = deque(maxlen=_MAX_REMEMBERED)
        self._titles: dict[str, str] = {}

    def turns(self, row: Row) -> Iterator[Turn]:
        if row.get("isSidechain") is True or row.get("agentId"):
            return
        kind = str(row.get("type")).strip().lower()
        if kind == "summary" and isinstance(row.get("summary"), str):
            yield from self._title(row["summary"], row.get("leafUuid"))
        elif kind in ("user", "assistant"):
            message = _message(row)
            yield from self._header(row)
            injected = row.get("isMeta") or row.get("isCompactSummary")
            if not injected and message.get("model") != "<synthetic>":
                yield from self._content(message["content"], by_user=kind == "user")

    def _title(self, title: str, last_row: object) -> Iterator[Turn]:
        """A file may hold other sessions' titles. One counts only if the row that it names is here."""
        if not isinstance(last_row, str) or last_row in self._recent_rows:
            yield self._transcript.turn("note", title)
        elif len(self._titles) < _MAX_REMEMBERED and len(title) < _MAX_TEXT_REMEMBERED:
            self._titles[last_row[:100]] = title

    def _header(self, row: Row) -> Iterator[Turn]:
        transcript = self._transcript
        transcript.set_time(row.get("timestamp"))
        if isinstance(session := row.get("sessionId"), str) and session.strip():
            transcript.session = session
        if isinstance(folder := row.get("cwd"), str):
            transcript.works_in(folder)
        if isinstance(uuid := row.get("uuid"), str):
            self._recent_rows.append(uuid[:100])
            if uuid in self._titles:
                yield transcript.turn("note", self._titles.pop(uuid))

    def _content(self, content: object, *, by_user: bool) -> Iterator[Turn]:
        said = []
        for block in _blocks(content):
            text = _text(block)
            if block.get("type") == "tool_use":
                self._remember_call(block)
            elif block.get("type") == "tool_result":
                yield from self._result(block)
            elif by_user and text.lstrip().startswith("<bash-input>"):
                self._typed_command = _SHELL_TAG.sub("", text).strip()
            elif text.lstrip().startswith(("<bash-stdout>", "<bash-stderr>")):
                yield self._transcript.turn("command", self._typed_command, _SHELL_TAG.sub("\n", text))
            elif text:
                said.append(strip_injected(text) if by_user else text)
        if (words := "\n".join(said)).strip():
            yield self._transcript.turn("user" if by_user else "agent", words)

    def _remember_call(self, call: Row) -> None:
        tool, given = str(call.get("name"))[:200], call.get("input")
        fields = given if isinstance(given, dict) else {}
        subject = str(fields.get("command") or fields.get("file_path") or fields.get("notebook_path") or tool)
        if "rumen" in subject and _RUNS_RUMEN.search(subject):
            tool = "mcp__rumen"
        self._calls[str(call.get("id"))[:100]] = (tool, subject[:_MAX_TEXT_REMEMBERED])
        if len(self._calls) > _MAX_REMEMBERED:
            del self._calls[next(iter(self._calls))]

    def _result(self, block: Row) -> Iterator[Turn]:
        tool, subject = self._calls.get(str(block.get("tool_use_id"))[:100], ("", ""))
        failed = block.get("is_error") is True
        if tool in _EDITING_TOOLS:
            if not failed:
                yield self._transcript.turn("edit", subject)
        elif tool not in _READING_TOOLS and not _MEMORY_TOOL.match(tool):
            output = "\n".join(map(_text, _blocks(block.get("content"))))
            if not output.startswith(_NEVER_RAN):
                yield self._transcript.turn("command", subject, strip_injected(output), failed=failed)


def _message(row: Row) -> Row:
    message = row.get("message")
    if isinstance(message, dict) and isinstance(message.get("content"), str | list):
        return message
    # Every row carries the program's version, but it matters only once the shape has changed.
    if str(version := row.get("version") or "2").partition(".")[0] not in ("0", "1", "2"):
        raise unknown_version(version, "the transcripts of Claude Code 1 and 2")
    raise BadRecordError("the field message.content is missing")


def _blocks(content: object) -> Iterator[Row]:
    for block in content if isinstance(content, list) else [content]:
        if isinstance(block, str):
            yield {"type": "text", "text": block}
        elif isinstance(block, dict):
            yield block


def _text(block: Row) -> str:
    text = block.get("text")
    return text if block.get("type") == "text" and isinstance(text, str) else ""


AGENT = Agent(
    files=_files,
    id_in_name=lambda file: own_uuid(file.stem),
    turns=lambda transcript: transcript.each_row(_Rows(transcript).turns),
)
KIND = SourceKind(
    "claude-code",
    AGENT.read,
    usual_place=lambda: folder_from_variable("CLAUDE_CONFIG_DIR", "~/.claude") / "projects",
    inside=("projects",),
)
