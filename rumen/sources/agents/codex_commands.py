"""Codex's tool calls as commands and edits. A command's output may come many rows after its call."""

import re
import shlex
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, field

from rumen.model import Turn
from rumen.snags.shell import MAX_COMMAND_CHARS, file_name
from rumen.sources.agents.transcript import Row, Transcript
from rumen.sources.files.jsonfiles import parse_json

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
_PATCHED = re.compile(r"\*\*\* (?:Add|Update|Delete) File: (.{1,1000}?)(?:\n|\\n)")
_SCRIPT_CALL = re.compile(r"tools\.(?:exec_command|write_stdin)\(")
_SCRIPT_ARGUMENT = re.compile(
    r"""\bcmd"?\s*:\s*(?:("(?>(?:[^"\\]|\\.)*)")|'([^'\\]*+)'|`((?>(?:[^`\\$]|\$(?!\{))*))`)\s*[,}]"""
    r"""|\bsession_id"?\s*:\s*(\d+)"""
)
_MAX_OPEN = 200  # calls and processes, so that a file of any size is read in bounded memory
_MAX_OUTPUT_CHARS = 2_000_000  # gathered from later calls. A cut in the middle could drop a <private> tag


@dataclass(slots=True)
class _Process:
    command: str
    output: str = ""
    told: bool = False  # it has become a turn


@dataclass(slots=True)
class _Call:
    processes: list[_Process]  # those that it starts, or waits for
    patched: list[str] = field(default_factory=list)
    printed: list[str] = field(default_factory=list)  # by a script that is still running


class Commands:
    def __init__(self, transcript: Transcript) -> None:
        self._transcript = transcript
        self._calls: dict[str, _Call] = {}  # by the call's id, or the cell in which its script goes on
        self._running: dict[str, _Process] = {}
        self._polled: _Process | None = None  # its script did not print whether it has ended
        self._told: deque[str] = deque(maxlen=_MAX_OPEN)  # the ids of the last calls that ended

    def call(self, call: Row) -> Iterator[Turn]:
        tool, given = call.get("name") or call.get("type"), call.get("arguments") or call.get("action")
        text = str(call.get("input") or "")
        fields = _object(given)
        if tool in _SHELL_TOOLS:
            text = _command_line(fields.get("cmd") or fields.get("command"))
        made = _Call([], _PATCHED.findall(text or str(fields.get("input"))))
        if tool == "wait":
            made = self._calls.pop(f"cell {fields.get('cell_id')}", made)
        elif tool == "write_stdin":
            made.processes = [self._process(fields.get("session_id"))]
        elif tool == "exec":
            made.processes = self._in_script(text)
        elif tool in _SHELL_TOOLS and not made.patched:
            made.processes = [_Process(text[:MAX_COMMAND_CHARS])]
        if made.patched or any(process is not self._polled for process in made.processes):
            yield from self.flush()
        _remember(self._calls, str(call.get("call_id") or call.get("id")), made)

    def result(self, result: Row) -> Iterator[Turn]:
        id_, output = str(result.get("call_id")), result.get("output")
        if not (call := self._calls.pop(id_, None)) or not (call.processes or call.patched):
            return
        first, *rest = texts_in(output) or [""]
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

    def record(self, record: Row) -> Iterator[Turn]:
        """Take Codex's own record of a command's end. Only some files have it, but it has the exit code."""
        command = _command_line(record.get("command"))
        if _PATCHED.search(command) or record.get("source") == "unified_exec_interaction":
            return
        if str(record.get("call_id") or record.get("id")) in self._told and not self._running:
            return
        process = _Process(command[:MAX_COMMAND_CHARS])
        for call in (*self._calls.values(), _Call(list(self._running.values()))):
            for same in call.processes:
                same.told |= same.command == process.command
        if str(record.get("status")).lower() != "declined":
            code = record.get("exit_code")
            code = int(record.get("status") == "failed") if code is None else code
            yield from self._advance(process, {"output": record.get("aggregated_output"), "exit_code": code})

    def flush(self) -> Iterator[Turn]:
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
                command = _object(f'{{"cmd": {found[1]}}}').get("cmd") if found[1] else found[2] or found[3]
                processes.append(_Process(str(command or "")[:MAX_COMMAND_CHARS]))
        return processes

    def _script_ended(self, call: _Call) -> Iterator[Turn]:
        """A script prints what it likes of each command: the whole result, or only the output."""
        processes, printed = call.processes, call.printed
        if len(processes) == 1 and not any("output" in _object(part) for part in printed):
            printed = ["\n".join(printed)]
        elif len(printed) != len(processes):
            printed = [part for part in printed if "output" in _object(part)]
        for process, part in zip(processes, printed, strict=True) if len(printed) == len(processes) else ():
            whole = _object(part)
            yield from self._advance(process, whole if "output" in whole else _from_last_lines(part))

    def _advance(self, process: _Process, outcome: Row) -> Iterator[Turn]:
        if len(process.output) < _MAX_OUTPUT_CHARS:
            process.output += _CUT_NOTICE.sub("", str(outcome.get("output") or ""))
        if (code := outcome.get("exit_code")) is not None:
            yield from self._tell(process, failed=str(code) != "0")
        elif id_ := outcome.get("session_id"):
            _remember(self._running, str(id_), process)
            self._polled = None if process is self._polled else self._polled
        elif any(process is running for running in self._running.values()):
            self._polled = process
        else:
            yield from self._tell(process, failed=None)

    def _tell(self, process: _Process, *, failed: bool | None) -> Iterator[Turn]:
        self._running = {id_: other for id_, other in self._running.items() if other is not process}
        self._polled = None if process is self._polled else self._polled
        if process.command and not process.told:
            process.told = True
            yield self._transcript.turn("command", process.command, process.output, failed=bool(failed))

    def _edits(self, call: _Call) -> Iterator[Turn]:
        return (self._transcript.turn("edit", path.strip()) for path in call.patched)


def texts_in(content: object) -> list[str]:
    parts = content if isinstance(content, list) else [content]
    texts = (part.get("text") if isinstance(part, dict) else part for part in parts)
    return [text for text in texts if isinstance(text, str)]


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
    older = _object(text)
    return {"output": older.get("output")} | _object(older["metadata"]) if "metadata" in older else None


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


def _object(value: object) -> Row:
    """Return a JSON object, also one that is held in a string; anything else is an empty one."""
    if isinstance(value, str) and value.lstrip().startswith("{"):
        try:
            value = parse_json(value.encode("utf-8", "replace"))
        except ValueError:
            return {}
    return value if isinstance(value, dict) else {}


def _remember(held: Row, key: str, value: object) -> None:
    held[key] = value
    if len(held) > _MAX_OPEN:
        del held[next(iter(held))]
