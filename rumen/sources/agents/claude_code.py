"""Claude Code's transcripts: one file is one session, or one subagent of a session."""

import json
import re
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from datetime import timedelta
from pathlib import Path

from rumen.model import Turn
from rumen.sources.agents.branches import Branches
from rumen.sources.agents.transcript import Agent, Row, Transcript
from rumen.sources.files.disk import (
    BadRecordError,
    Skips,
    files_under,
    folder_from_variable,
    read_bytes,
    unknown_version,
)
from rumen.sources.files.file_store import SourceKind
from rumen.sources.files.injected import strip_injected, strip_reminders
from rumen.sources.files.names import own_uuid

_USUALLY_KEPT = timedelta(days=30)
_EDITING_TOOLS = frozenset({"Edit", "MultiEdit", "Write", "NotebookEdit"})
_SHELL_TOOLS = frozenset({"Bash", "PowerShell", ""})  # a result whose call is not in the file has no name
# What a memory tool returns is an old error, not one that this session met.
_MEMORY_TOOL = re.compile(r"mcp__.{0,60}(?:rumen|mnestra|memory|astramem|aicx|memcommit)", re.IGNORECASE)
_NEVER_RAN = (
    "<tool_use_error>",
    "The user doesn't want",
    "[Request interrupted",
    "Permission to use",
    "Permission for this",
)
_REASON_FOR_REFUSING = re.compile(r"(?:the user said|reason for the rejection):\s*(.+)", re.DOTALL)
_IN_BACKGROUND = re.compile(r"Command (?:running in background|was [\w ]*backgrounded[\w ]*) with ID: (\w+)")
_FINISHED = re.compile(r"<exit_code>(\d+)</exit_code>(.*)", re.DOTALL)
_SHELL_TAG = re.compile(r"</?(?:bash-)?(?:input|output|stdout|stderr)>")
_MAX_REMEMBERED = 1_000  # calls and titles, so that a file of any size is read in bounded memory
_MAX_TEXT_REMEMBERED = 10_000


def _files(folder: Path, skips: Skips) -> Iterator[Path]:
    return (file for file in files_under(folder, (".jsonl",), skips) if file.name != "history.jsonl")


def _kept_for(source: Path) -> timedelta | None:
    """`cleanupPeriodDays` is in the settings beside `projects`."""
    for folder in (one.parent for one in (source, *source.parents[:2]) if one.name == "projects"):
        with suppress(OSError, ValueError, LookupError, TypeError, OverflowError, RecursionError):
            days = json.loads(read_bytes(folder / "settings.json", 2**20))["cleanupPeriodDays"]
            return timedelta(days=max(days, 1))
    return _USUALLY_KEPT


def _turns(transcript: Transcript) -> Iterator[Turn]:
    rows = _Rows(transcript)
    yield from transcript.each_row(rows.turns)
    transcript.taken_back += rows.branches.abandoned()


class _Rows:
    def __init__(self, transcript: Transcript) -> None:
        self.branches = Branches()
        self._transcript = transcript
        path = transcript.path
        self._of_subagent = path.name.startswith("agent-") or "subagents" in path.parts[-4:-1]
        self._calls: dict[str, tuple[str, str]] = {}  # by id: the tool, and its command, path or task
        self._typed_command = ""  # what the user ran with `!`; its output comes in the next row
        self._titles: dict[str, str] = {}
        self._queue: deque[str] = deque(maxlen=100)  # typed while the agent was busy
        self._last_queued: deque[str] = deque(maxlen=10)

    def turns(self, row: Row) -> Iterator[Turn]:
        kind = str(row.get("type")).strip().lower()
        aside = self._of_subagent or row.get("isSidechain") is True or bool(row.get("agentId"))
        if kind in ("user", "assistant"):
            message = _message(row)
            self._header(row)
            injected = (
                row.get("isMeta") or row.get("isCompactSummary") or message.get("model") == "<synthetic>"
            )
            turns = [] if injected else list(self._content(message["content"], by_user=kind == "user"))
            if aside:  # a subagent's prompt and report were written by one model for another
                yield from (turn for turn in turns if turn.kind in ("command", "edit"))
                return
            self.branches.add(
                row, self._transcript.line, prompt=kind == "user" and not injected and _typed(message)
            )
            yield from turns
            if title := self._titles.pop(str(row.get("uuid")), None):
                yield self._transcript.turn("note", title)
        elif not aside:
            self.branches.add(row, self._transcript.line, prompt=False)
            yield from self._other(kind, row)

    def _other(self, kind: str, row: Row) -> Iterator[Turn]:
        transcript = self._transcript
        if kind == "summary" and isinstance(title := row.get("summary"), str):
            # A file may hold other sessions' titles. One counts only if the row that it names is here.
            if not isinstance(last_row := row.get("leafUuid"), str) or last_row in self.branches:
                yield transcript.turn("note", title)
            elif len(self._titles) < _MAX_REMEMBERED and len(title) < _MAX_TEXT_REMEMBERED:
                self._titles[last_row[:100]] = title
        elif kind == "pr-link" and isinstance(row.get("prRepository"), str) and not transcript.ran_elsewhere:
            transcript.remotes.append(row["prRepository"])
        elif kind == "attachment" and isinstance(added := row.get("attachment"), dict):
            if added.get("type") == "queued_command" and added.get("commandMode") in (None, "prompt"):
                yield from self._said_meanwhile(_all_text(added.get("prompt")))
        elif kind == "queue-operation":
            operation, text = row.get("operation"), _all_text(row.get("content"))
            if operation == "enqueue":
                self._queue.append(text)
            elif operation == "popAll":  # back into the editor
                self._queue.clear()
            elif self._queue:
                oldest = self._queue.popleft()
                if operation == "remove":  # after a `dequeue` comes an ordinary row
                    yield from self._said_meanwhile(text or oldest)

    def _said_meanwhile(self, text: str) -> Iterator[Turn]:
        """Newer releases record such a prompt twice."""
        if (words := strip_injected(text).strip()) and words not in self._last_queued:
            self._last_queued.append(words)
            yield self._transcript.turn("user", words)

    def _header(self, row: Row) -> None:
        transcript = self._transcript
        transcript.set_time(row.get("timestamp"))
        transcript.step = str(row.get("uuid") or "")
        transcript.scripted = str(row.get("entrypoint")).startswith("sdk")
        if isinstance(session := row.get("sessionId"), str) and session.strip():
            if transcript.session not in (None, session):  # the rows so far were copied as they were
                transcript.forked_from = transcript.session
            transcript.session = session
        if self._of_subagent:
            transcript.parent = transcript.session or transcript.path.parent.parent.name
        if isinstance(source := row.get("forkedFrom"), dict) and isinstance(source.get("sessionId"), str):
            transcript.forked_from = source["sessionId"]
        if isinstance(folder := row.get("cwd"), str):
            transcript.works_in(folder)
            if folder == transcript.folder and row.get("gitBranch") not in (None, "", "HEAD"):
                transcript.in_repository = True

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
                output = _SHELL_TAG.sub("\n", text)
                yield self._transcript.turn("command", self._typed_command, output, failed=None)
            elif text:
                said.append(strip_injected(text) if by_user else text)
        if (words := "\n".join(said)).strip():
            yield self._transcript.turn("user" if by_user else "agent", words)

    def _remember_call(self, call: Row) -> None:
        tool, given = str(call.get("name"))[:200], call.get("input")
        fields = given if isinstance(given, dict) else {}
        if tool.startswith("mcp__") and fields.get("command") and not _MEMORY_TOOL.match(tool):
            tool = "Bash"  # a shell that a server offers
        names = ("command", "file_path", "notebook_path", "task_id", "bash_id")
        self._remember(str(call.get("id")), tool, str(next(filter(None, map(fields.get, names)), tool)))

    def _remember(self, id_: str, tool: str, subject: str) -> None:
        self._calls[id_[:100]] = (tool, subject[:_MAX_TEXT_REMEMBERED])
        if len(self._calls) > _MAX_REMEMBERED:
            del self._calls[next(iter(self._calls))]

    def _result(self, block: Row) -> Iterator[Turn]:
        """Only commands and edits are turns. In a file or a page, an error is a topic and not an event."""
        tool, subject = self._calls.get(str(block.get("tool_use_id"))[:100], ("", ""))
        failed, output, turn = (
            block.get("is_error") is True,
            _all_text(block.get("content")),
            self._transcript.turn,
        )
        if output.startswith(_NEVER_RAN):
            if reason := _REASON_FOR_REFUSING.search(strip_reminders(output)):
                yield turn("user", reason[1].partition("\n\nNote: ")[0])
        elif tool in _EDITING_TOOLS:
            if not failed:
                yield turn("edit", subject)
        elif tool in ("TaskOutput", "BashOutput"):
            if (ended := _FINISHED.search(output)) and (started := self._calls.pop(subject, None)):
                yield turn(
                    "command",
                    started[1],
                    _SHELL_TAG.sub("", strip_reminders(ended[2])),
                    failed=ended[1] != "0",
                )
        elif background := _IN_BACKGROUND.match(output):  # that it started does not mean that it passed
            self._remember(background[1], tool, subject)
        elif tool in _SHELL_TOOLS or (failed and tool.startswith("mcp__") and not _MEMORY_TOOL.match(tool)):
            yield turn("command", subject, strip_reminders(output), failed=failed)


def _message(row: Row) -> Row:
    message = row.get("message")
    if isinstance(message, dict) and isinstance(message.get("content"), str | list):
        return message
    # Every row carries the program's version, but it matters only once the shape has changed.
    if str(version := row.get("version") or "2").partition(".")[0] not in ("0", "1", "2"):
        raise unknown_version(version, "the transcripts of Claude Code 1 and 2")
    raise BadRecordError("the field message.content is missing")


def _typed(message: Row) -> bool:
    """Whether the user could rewind to this message. The program's own notices may hang anywhere."""
    blocks = list(_blocks(message["content"]))
    if any(block.get("type") == "tool_result" for block in blocks):
        return False
    return bool(strip_injected(text := _all_text(blocks)).strip()) or text.startswith("<command-message>")


def _blocks(content: object) -> Iterator[Row]:
    for block in content if isinstance(content, list) else [content]:
        if isinstance(block, str):
            yield {"type": "text", "text": block}
        elif isinstance(block, dict):
            yield block


def _text(block: Row) -> str:
    text = block.get("text")
    return text if block.get("type") == "text" and isinstance(text, str) else ""


def _all_text(content: object) -> str:
    return "\n".join(map(_text, _blocks(content)))


AGENT = Agent(
    files=_files,
    id_in_name=lambda file: own_uuid(file.stem),
    turns=_turns,
    resume="claude --resume {id}",
    kept_for=_kept_for,
)
KIND = SourceKind(
    "claude-code",
    AGENT.read,
    usual_place=lambda: folder_from_variable("CLAUDE_CONFIG_DIR", "~/.claude") / "projects",
    inside=("projects",),
)
