"""Codex's rollouts. Messages are read from `response_item` rows, which both of its history modes have."""

import re
import shlex
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import unquote
from uuid import UUID

from rumen.folders import codex_home
from rumen.snags.shell import MAX_COMMAND_CHARS, file_name
from rumen.sources.agents.transcript import (
    Agent,
    Event,
    Row,
    Transcript,
    is_rumens_stop,
    list_of,
    object_in,
    start_of,
    without_output,
)
from rumen.sources.calls import options_of, patched_files
from rumen.sources.files.disk import BadRecordError, Skips, expand, files_under
from rumen.sources.files.names import own_uuid
from rumen.sources.files.source_kind import SourceKind, transcripts_of

_FOLDERS = ("sessions", "archived_sessions")
_NOT_ROLLOUTS = ("history.jsonl", "session_index.jsonl")
# Codex sends its context as if the user had typed it, each kind in a part of its own under a tag.
_CONTEXT = re.compile(r"\s*(?:# AGENTS\.md|</?(?:INSTRUCTIONS|skill|image|[a-z]+(?:_[a-z]+)+)[\s>])")
_NO_CHOICE = re.compile(r"\A(?:user_note: |None of the above\Z)")  # in the answer to a question
_REQUEST = "## My request for Codex:"  # an editor puts its open files and attachments before this
_BY_A_HOOK = re.compile(r"[\w ]{1,20} blocked by PreToolUse hook")
_MAX_ROLLBACK = 10_000  # turns
_SHELL_TOOLS = ("shell", "shell_command", "exec_command", "container.exec", "local_shell_call")
_SHELLS = re.compile(r"(?:(?:ba|z|da|k|fi)?sh|pwsh|powershell|cmd)(?:\.exe)?")
_HEADER = re.compile(
    r"(?:(?:Chunk ID|Wall time|Exit code|Process|Original token|Total output|Script)\b.*\n)+Output:\n?"
)
_CUT_NOTICE = re.compile(r"\A(?:(?:Warning: truncated output|Total output lines:).*\n)+\n?")
# In Codex's own header, or on a last line that a script printed.
_EXIT = re.compile(r"(?im)^\W{0,9}(?:process )?exit(?:ed with)?(?:[ _]code)?[:= ]+(-?\d{1,10})\W{0,9}$")
_PROCESS = re.compile(r"(?i)session[ _]id\W{1,3}(\d+)")
_CELL = re.compile(r"Script running with cell ID (\S+)")
_COMPUTED = re.compile(r"""["'`]\s*\+|\$\{""")
_SCRIPT_OPTION = re.compile(r"""\b(workdir|sandbox_permissions)"?\s*:\s*["']([^"'\\]{1,1000})["']""")
_SCRIPT_CALL = re.compile(r"tools\.(?:exec_command|write_stdin)\(")
_SCRIPT_ARGUMENT = re.compile(
    r"""\bcmd"?\s*:\s*(?:("(?>(?:[^"\\]|\\.)*)")|'([^'\\]*+)'|`((?>(?:[^`\\$]|\$(?!\{))*))`)\s*[,}]"""
    r"""|\bsession_id"?\s*:\s*(\d+)"""
)
_SWITCHES_BRANCH = re.compile(r"\b(?:git|gh)\b[^;&|\n]{0,200} (?:switch|checkout) (?!-- )")
_MAX_OPEN = 200  # calls and processes, so that a file of any size is read in bounded memory
_MAX_OUTPUT_CHARS = 2_000_000  # gathered from later calls. A cut in the middle could drop a <private> tag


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


def _turns(transcript: Transcript) -> Iterator[Event]:
    return _Rows(transcript).turns()


class _Rows:
    def __init__(self, transcript: Transcript) -> None:
        self._transcript = transcript
        self._commands = _Commands(transcript)
        self._prompt_lines: deque[int] = deque(maxlen=_MAX_ROLLBACK)
        self._taken_back: list[range] = []
        self._has_replied = False  # the last item was the agent's answer
        transcript.taken_back = self._taken_back.copy

    def turns(self) -> Iterator[Event]:
        yield from self._transcript.each_row(self._row)
        yield from self._end_turn()
        if self._transcript.line and not (self._transcript.header.session or self._transcript.header.end):
            self._transcript.note("left out: it has no header of a Codex rollout")

    def _row(self, row: Row) -> Iterator[Event]:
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
        elif not self._transcript.header.session:  # a later header is a repeat, or a forked session's
            self._header(payload)
        if kind in ("session_meta", "turn_context") and isinstance(payload.get("cwd"), str):
            self._transcript.works_in(payload["cwd"])

    def _header(self, meta: Row) -> None:
        transcript, source = self._transcript, meta.get("source")
        named = _id_in_name(transcript.path)
        transcript.header.session = _field(meta, "id") or (str(named) if named else None)
        transcript.header.forked_from = _field(meta, "forked_from_id")
        transcript.header.scripted = source == "exec" or (isinstance(source, dict) and "subagent" in source)
        parent = _field(meta, "parent_thread_id") or _field(
            source, "subagent", "thread_spawn", "parent_thread_id"
        )
        # A review's rollout may be filed under its parent's id, and is then all there is of that session.
        transcript.header.parent = None if parent == str(named) else parent
        transcript.header.in_repository = bool(meta.get("git"))
        transcript.branch = _field(meta, "git", "branch") or ""
        if remote := _field(meta, "git", "repository_url"):
            transcript.has_remote(remote)

    def _begin_turn(self, payload: Row) -> Iterator[Event]:
        """A fork's copies of its parent's turns get new times, but keep their ids."""
        yield from self._end_turn()
        transcript, id_ = self._transcript, _field(payload, "turn_id") or "0"
        if own_uuid(id_):
            transcript.header.step = id_
        else:  # not unique, so it tells a copy only among relatives; a counter starts afresh even there
            origin = transcript.header.forked_from or transcript.header.parent or transcript.header.session
            transcript.header.step = "" if id_.isdigit() else f"{origin} {id_}"

    def _end_turn(self) -> Iterator[Event]:
        yield from self._commands.flush()
        if self._has_replied:
            yield self._transcript.end_of_turn()
        self._has_replied = False

    def _event(self, event: Row) -> Iterator[Event]:
        kind = event.get("type")
        if kind == "task_started":
            yield from self._begin_turn(event)
        elif kind == "turn_aborted":
            self._has_replied = False
        elif kind == "exec_command_end":
            yield from self._commands.record(event)
        elif kind == "item_completed" and _field(event, "item", "type") == "CommandExecution":
            yield from self._commands.record(event["item"])
        elif kind == "item_completed" and _field(event, "item", "type") == "FileChange":
            yield from self._commands.file_change(event["item"])
        elif kind == "thread_rolled_back" and isinstance(count := event.get("num_turns"), int):
            self._commands = _Commands(self._transcript)
            if lines := [self._prompt_lines.pop() for _ in range(min(count, len(self._prompt_lines)))]:
                self._taken_back.append(range(lines[-1], self._transcript.line))

    def _item(self, item: Row) -> Iterator[Event]:
        kind, role = (str(item.get(name)).strip().lower() for name in ("type", "role"))
        if kind in ("function_call", "custom_tool_call", "local_shell_call"):
            self._has_replied = False
            yield from self._commands.call(item)
        elif kind in ("function_call_output", "custom_tool_call_output"):
            yield from self._commands.result(item)
        elif kind == "message" and role == "assistant":
            self._has_replied = item.get("phase") != "commentary"
            yield self._transcript.message("agent", "\n".join(_texts_in(item.get("content"))))
        elif kind == "message" and role == "user":
            texts = _texts_in(item.get("content"))
            if any(text.startswith("<hook_prompt") and is_rumens_stop(text) for text in texts):
                self._has_replied = False
            if not _is_from_codex(item):
                yield from self._prompt([text for text in texts if not _CONTEXT.match(text)])
        elif kind == "message" and role not in ("developer", "system"):
            raise BadRecordError("the field role is unknown")

    def _prompt(self, typed: list[str]) -> Iterator[Event]:
        if typed:
            yield from self._end_turn() if self._has_replied else ()
            self._prompt_lines.append(self._transcript.line)
            yield self._transcript.message(
                "user", self._transcript.typed("\n".join(typed).rpartition(_REQUEST)[2])
            )


def _is_from_codex(message: Row) -> bool:
    """Newer releases record who wrote each part of a message."""
    parts = object_in(message.get("internal_chat_message_metadata_passthrough")).get("content_item_metadata")
    return {_field(part, "provenance", "type") for part in list_of(parts)} == {"harness"}


def _field(value: object, *names: str) -> str | None:
    for name in names:
        value = value.get(name) if isinstance(value, dict) else None
    return value if isinstance(value, str) and value.strip() else None


@dataclass(slots=True)
class _Process:
    command: str
    arguments: Row = field(default_factory=dict)  # the others of its call
    output: str = ""
    told: bool = False  # it has become a turn


@dataclass(slots=True)
class _Call:
    processes: list[_Process]  # those that it starts, or waits for
    patched: list[str] = field(default_factory=list)
    printed: list[str] = field(default_factory=list)  # by a script that is still running
    other: Event | None = None  # the call, if it is of another tool
    questions: object = None  # that it asks the user


class _Commands:
    """Tool calls as commands and edits. A command's output may come many rows after its call."""

    def __init__(self, transcript: Transcript) -> None:
        self._transcript = transcript
        self._calls: dict[str, _Call] = {}  # by the call's id, or the cell in which its script goes on
        self._running: dict[str, _Process] = {}
        self._polled: _Process | None = None  # its script did not print whether it has ended
        self._told: deque[str] = deque(maxlen=_MAX_OPEN)  # the ids of the last calls that ended

    def call(self, call: Row) -> Iterator[Event]:
        tool, given = call.get("name") or call.get("type"), call.get("arguments") or call.get("action")
        text = str(call.get("input") or "")
        fields = object_in(given)
        if tool in _SHELL_TOOLS:
            text = _command_line(fields.get("cmd") or fields.get("command"))
        made = _Call([], patched_files(text or str(fields.get("input"))))
        if tool == "exec":
            made.patched = [path for path in made.patched if not _COMPUTED.search(path)]
        if tool == "wait":
            made = self._calls.pop(f"cell {fields.get('cell_id')}", made)
        elif tool == "write_stdin":
            made.processes = [self._process(fields.get("session_id"))]
        elif tool == "exec":
            made.processes = self._in_script(text)
        elif tool in _SHELL_TOOLS and not made.patched:
            made.processes = [_Process(text[:MAX_COMMAND_CHARS], _slim(fields))]
        elif not made.patched:  # Codex records no outcome of its other tools
            name = str(tool)[:200]
            other = self._transcript.call("tool", name, failed=None, tool=name, options=options_of(fields))
            made.other = without_output(other)
            made.questions = fields.get("questions") if tool == "request_user_input" else None
        if made.patched or any(process is not self._polled for process in made.processes):
            yield from self.flush()
        _remember(self._calls, str(call.get("call_id") or call.get("id")), made)

    def result(self, result: Row) -> Iterator[Event]:
        id_, output = str(result.get("call_id")), result.get("output")
        call = self._calls.pop(id_, None) or _Call([])
        first, *rest = _texts_in(output) or [""]
        if call.other and not _BY_A_HOOK.match(first):
            yield call.other
        if call.questions:
            yield from self._transcript.typed_answers(call.questions, _answers(call.questions, first))
        if not (call.processes or call.patched):
            return
        header = found[0] if (found := _HEADER.match(first)) else ""
        if sum(map(len, call.printed)) < _MAX_OUTPUT_CHARS:
            call.printed += filter(None, (first[len(header) :], *rest))
        if cell := _CELL.match(header):
            _remember(self._calls, f"cell {cell[1]}", call)
            return
        self._told.append(id_[:100])
        if header.startswith("Script completed"):
            yield from self._edits(call)
            yield from self._script_ended(call)
        elif outcome := _outcome(header, "\n".join(call.printed)):
            yield from self._edits(call) if outcome.get("exit_code") == 0 else ()
            for process in call.processes:
                yield from self._advance(process, outcome)

    def record(self, record: Row) -> Iterator[Event]:
        """Take Codex's own record of a command's end. Only some files have it, but it has the exit code."""
        command = _command_line(record.get("command"))
        if patched_files(command) or record.get("source") == "unified_exec_interaction":
            return
        if str(record.get("call_id") or record.get("id")) in self._told and not self._running:
            return
        process = _Process(command[:MAX_COMMAND_CHARS])
        for call in (*self._calls.values(), _Call(list(self._running.values()))):
            for same in call.processes:
                if same.command == process.command:
                    same.told, process.arguments = True, same.arguments
        if folder := _field(record, "cwd"):
            process.arguments = process.arguments | {"workdir": unquote(folder.removeprefix("file://"))}
        if str(record.get("status")).lower() != "declined":
            code = record.get("exit_code")
            code = int(record.get("status") == "failed") if code is None else code
            yield from self._advance(process, {"output": record.get("aggregated_output"), "exit_code": code})

    def file_change(self, change: Row) -> Iterator[Event]:
        """Take Codex's own record of a patch. It has the real paths, also where a script computed them."""
        for call in self._calls.values():
            call.patched = []
        status = str(change.get("status")).lower()
        for path in object_in(change.get("changes")) if status != "declined" else ():
            error = str(change.get("stderr") or "")
            yield self._transcript.call("edit", path, error, failed=status == "failed", tool="apply_patch")

    def flush(self) -> Iterator[Event]:
        """Codex has moved on, so the process that it last waited for is taken to have ended."""
        if process := self._polled:
            yield from self._tell(process, failed=None)

    def _process(self, id_: object) -> _Process:
        return self._running.get(str(id_)) or _Process("")

    def _in_script(self, script: str) -> list[_Process]:
        """Newer models call their tools from JavaScript. A command that it computes stays unknown."""
        processes = []
        for call in _SCRIPT_CALL.split(script, _MAX_OPEN)[1:]:
            found = _SCRIPT_ARGUMENT.search(call)
            if not found or found[4]:
                processes.append(self._process(found and found[4]))
            else:
                command = object_in(f'{{"cmd": {found[1]}}}').get("cmd") if found[1] else found[2] or found[3]
                processes.append(
                    _Process(str(command or "")[:MAX_COMMAND_CHARS], dict(_SCRIPT_OPTION.findall(call)))
                )
        return processes

    def _script_ended(self, call: _Call) -> Iterator[Event]:
        """A script prints what it likes of each command: the whole result, or only the output."""
        processes, printed = call.processes, call.printed
        if len(processes) == 1 and not any("output" in object_in(part) for part in printed):
            printed = ["\n".join(printed)]
        elif len(printed) != len(processes):
            printed = [part for part in printed if "output" in object_in(part)]
        for process, part in zip(processes, printed, strict=True) if len(printed) == len(processes) else ():
            whole = object_in(part)
            yield from self._advance(process, whole if "output" in whole else _from_last_lines(part))

    def _advance(self, process: _Process, outcome: Row) -> Iterator[Event]:
        if len(process.output) < _MAX_OUTPUT_CHARS:
            process.output += _CUT_NOTICE.sub("", str(outcome.get("output") or ""))
        if (code := outcome.get("exit_code")) is not None:
            yield from self._tell(process, failed=str(code) != "0")
        elif id_ := outcome.get("session_id"):
            if process.command and self._running.get(str(id_)) is not process:
                yield start_of(self._call_of(process, failed=None))
            _remember(self._running, str(id_), process)
            self._polled = None if process is self._polled else self._polled
        elif any(process is running for running in self._running.values()):
            self._polled = process
        else:
            yield from self._tell(process, failed=None)

    def _tell(self, process: _Process, *, failed: bool | None) -> Iterator[Event]:
        self._running = {id_: other for id_, other in self._running.items() if other is not process}
        self._polled = None if process is self._polled else self._polled
        if process.command and not process.told:
            process.told = True
            yield self._call_of(process, failed=failed)
            if not failed and _SWITCHES_BRANCH.search(process.command):
                self._transcript.branch = ""  # Codex records only the branch on which it began

    def _call_of(self, process: _Process, *, failed: bool | None) -> Event:
        return self._transcript.call(
            "command",
            process.command,
            process.output,
            failed=failed,
            tool="exec_command",
            options=options_of(process.arguments, "workdir"),
            folder=str(process.arguments.get("workdir") or ""),
        )

    def _edits(self, call: _Call) -> Iterator[Event]:
        return (self._transcript.call("edit", path, tool="apply_patch") for path in call.patched)


def _texts_in(content: object) -> list[str]:
    texts = (part.get("text") if isinstance(part, dict) else part for part in list_of(content))
    return [text for text in texts if isinstance(text, str)]


def _answers(questions: object, result: str) -> Iterator[list[str]]:
    by_id = object_in(object_in(result).get("answers"))
    for question in map(object_in, list_of(questions)):
        answers = _texts_in(object_in(by_id.get(str(question.get("id")))).get("answers"))
        yield [_NO_CHOICE.sub("", answer) for answer in answers if not question.get("isSecret")]


def _slim(arguments: Row) -> Row:
    """Without the command, and without what only says how long Codex waits and how much it reads."""
    unwanted = ("cmd", "command", "justification", "yield_time_ms", "max_output_tokens")
    return {name: value for name, value in arguments.items() if name not in unwanted}


def _command_line(command: object) -> str:
    """`bash -lc LINE` is LINE, as another agent would have recorded it."""
    if not isinstance(command, list):
        return command if isinstance(command, str) else ""
    words = list(map(str, command))
    in_shell = len(words) > 2 and _SHELLS.fullmatch(file_name(words[0]).lower())
    return (
        words[-1] if in_shell and words[-2].lower() in ("-lc", "-c", "-command", "/c") else shlex.join(words)
    )


def _outcome(header: str, text: str) -> Row | None:
    """Return None for a call that Codex, a hook or the user refused: its answer has no header."""
    if header.startswith("Script"):
        return None
    if header:
        code, process = _EXIT.search(header), _PROCESS.search(header)
        return {"output": text, "exit_code": code and int(code[1]), "session_id": process and process[1]}
    if text.startswith("failed in sandbox"):
        return {"output": text.partition(": ")[2], "exit_code": 1}
    older = object_in(text)
    return {"output": older.get("output")} | object_in(older["metadata"]) if "metadata" in older else None


def _from_last_lines(text: str) -> Row:
    outcome: Row = {}
    for _ in range(2):
        before, _, last = text.rstrip().rpartition("\n")
        if code := _EXIT.fullmatch(last):
            outcome["exit_code"] = int(code[1])
        elif process := _PROCESS.fullmatch(last):
            outcome["session_id"] = process[1]
        elif not last.endswith("=undefined"):
            break
        text = before
    return outcome | {"output": text}


def _remember(held: Row, key: str, value: object) -> None:
    held[key] = value
    if len(held) > _MAX_OPEN:
        del held[next(iter(held))]


AGENT = Agent(_files, _turns, _id_in_name, resume="codex resume {id}")
KIND = SourceKind("codex", transcripts_of(AGENT), usual_place=lambda: expand(codex_home()))
