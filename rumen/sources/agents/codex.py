"""Codex's rollouts. Messages are read from `response_item` rows, which both of its history modes have."""

import re
from collections import deque
from collections.abc import Iterator
from pathlib import Path
from uuid import UUID

from rumen.model import Turn
from rumen.sources.agents.codex_commands import Commands, texts_in
from rumen.sources.agents.transcript import Agent, Row, Transcript
from rumen.sources.files.disk import BadRecordError, Skips, files_under, folder_from_variable
from rumen.sources.files.file_store import SourceKind
from rumen.sources.files.injected import strip_injected
from rumen.sources.files.names import own_uuid

_FOLDERS = ("sessions", "archived_sessions")
_NOT_ROLLOUTS = ("history.jsonl", "session_index.jsonl")
# Codex sends its context as if the user had typed it, each kind in a part of its own under a tag.
_CONTEXT = re.compile(r"\s*(?:# AGENTS\.md|</?(?:INSTRUCTIONS|skill|image|[a-z]+(?:_[a-z]+)+)[\s>])")
_REQUEST = "## My request for Codex:"  # an editor puts its open files and attachments before this
_MAX_ROLLBACK = 10_000  # turns


def _files(folder: Path, skips: Skips) -> Iterator[Path]:
    """Codex's home also holds worktrees and plugins, whose files are no sessions."""
    places = [folder / name for name in _FOLDERS if (folder / name).is_dir()]
    others = frozenset(path.name for path in folder.iterdir() if places and path not in places)
    for file in files_under(folder, (".jsonl", ".jsonl.zst"), skips, others):
        has_plain_twin = file.suffix == ".zst" and file.with_suffix("").exists()
        if not (has_plain_twin or file.name in _NOT_ROLLOUTS or (places and file.parent == folder)):
            yield file


def _id_in_name(file: Path) -> UUID | None:
    return own_uuid(file.name.removesuffix(".zst").removesuffix(".jsonl")[-36:])


class _Rows:
    def __init__(self, transcript: Transcript) -> None:
        self._transcript = transcript
        self._commands = Commands(transcript)
        self._prompt_lines: deque[int] = deque(maxlen=_MAX_ROLLBACK)

    def turns(self) -> Iterator[Turn]:
        yield from self._transcript.each_row(self._row)
        yield from self._commands.flush()
        if self._transcript.line and not (self._transcript.session or self._transcript.end):
            self._transcript.note("left out: it has no header of a Codex rollout")

    def _row(self, row: Row) -> Iterator[Turn]:
        kind, payload = row.get("type"), row.get("payload")
        if kind not in ("session_meta", "turn_context", "response_item", "event_msg"):
            return
        if not isinstance(payload, dict):
            raise BadRecordError("the field payload is missing")
        if kind == "response_item":
            self._transcript.set_time(row.get("timestamp"))
            yield from self._item(payload)
        elif kind == "event_msg":
            yield from self._event(payload)
        elif kind == "turn_context":
            yield from self._begin_turn(payload)
        elif not self._transcript.session:  # a later header is a repeat, or a forked session's
            self._header(payload)
        if kind in ("session_meta", "turn_context") and isinstance(payload.get("cwd"), str):
            self._transcript.works_in(payload["cwd"])

    def _header(self, meta: Row) -> None:
        transcript, source = self._transcript, meta.get("source")
        named = _id_in_name(transcript.path)
        transcript.session = _field(meta, "id") or (str(named) if named else None)
        transcript.forked_from = _field(meta, "forked_from_id")
        transcript.scripted = source == "exec" or (isinstance(source, dict) and "subagent" in source)
        parent = _field(meta, "parent_thread_id") or _field(
            source, "subagent", "thread_spawn", "parent_thread_id"
        )
        # A review's rollout may be filed under its parent's id, and is then all there is of that session.
        transcript.parent = None if parent == str(named) else parent
        transcript.in_repository = bool(meta.get("git"))
        if remote := _field(meta, "git", "repository_url"):
            transcript.remotes.append(remote)

    def _begin_turn(self, payload: Row) -> Iterator[Turn]:
        """A fork's copies of its parent's turns get new times, but keep their ids."""
        yield from self._commands.flush()
        transcript, id_ = self._transcript, _field(payload, "turn_id") or "0"
        if own_uuid(id_):
            transcript.step = id_
        else:  # not unique, so it tells a copy only among relatives; a counter starts afresh even there
            origin = transcript.forked_from or transcript.parent or transcript.session
            transcript.step = "" if id_.isdigit() else f"{origin} {id_}"

    def _event(self, event: Row) -> Iterator[Turn]:
        kind = event.get("type")
        if kind == "task_started":
            yield from self._begin_turn(event)
        elif kind == "exec_command_end":
            yield from self._commands.record(event)
        elif kind == "item_completed" and _field(event, "item", "type") == "CommandExecution":
            yield from self._commands.record(event["item"])
        elif kind == "thread_rolled_back" and isinstance(count := event.get("num_turns"), int):
            self._commands = Commands(self._transcript)
            if lines := [self._prompt_lines.pop() for _ in range(min(count, len(self._prompt_lines)))]:
                self._transcript.take_back(lines[-1])

    def _item(self, item: Row) -> Iterator[Turn]:
        kind, role = item.get("type"), str(item.get("role")).strip().lower()
        if kind in ("function_call", "custom_tool_call", "local_shell_call"):
            yield from self._commands.call(item)
        elif kind in ("function_call_output", "custom_tool_call_output"):
            yield from self._commands.result(item)
        elif kind == "message" and role == "assistant":
            yield self._transcript.turn("agent", "\n".join(texts_in(item.get("content"))))
        elif kind == "message" and role == "user":
            yield from self._prompt(
                [text for text in texts_in(item.get("content")) if not _CONTEXT.match(text)]
            )
        elif kind == "message" and role not in ("developer", "system"):
            raise BadRecordError("the field role is unknown")

    def _prompt(self, typed: list[str]) -> Iterator[Turn]:
        if typed:
            self._prompt_lines.append(self._transcript.line)
            yield self._transcript.turn("user", strip_injected("\n".join(typed).rpartition(_REQUEST)[2]))


def _field(value: object, *names: str) -> str | None:
    for name in names:
        value = value.get(name) if isinstance(value, dict) else None
    return value if isinstance(value, str) and value.strip() else None


AGENT = Agent(_files, _id_in_name, lambda transcript: _Rows(transcript).turns(), resume="codex resume {id}")
KIND = SourceKind("codex", AGENT.read, usual_place=lambda: folder_from_variable("CODEX_HOME", "~/.codex"))
