"""Claude Code's transcripts: one file is one session, or one subagent of a session."""

import json
import re
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import timedelta
from pathlib import Path
from typing import Any, Literal, NamedTuple, TypedDict
from uuid import UUID

from rumen.folders import claude_home
from rumen.model.sessions import Message
from rumen.privacy.own_text import BRIEF_OPEN
from rumen.sources.agents.transcript import (
    Agent,
    Event,
    Row,
    Transcript,
    is_rumens_stop,
    list_of,
    object_in,
    start_of,
)
from rumen.sources.calls import TOOLS, options_of
from rumen.sources.files.disk import (
    BadRecordError,
    Skips,
    expand,
    files_under,
    read_bytes,
    unknown_version,
)
from rumen.sources.files.names import own_uuid
from rumen.sources.files.source_kind import SourceKind, transcripts_of
from rumen.sources.typed import strip_reminders, typed_words

_USUALLY_KEPT = timedelta(days=30)
_TOOLS = TOOLS["claude"]
_INTERRUPTED = "[Request interrupted"
_BY_A_RULE = "Permission to use"
_REFUSED = ("The user doesn't want", _INTERRUPTED, "Permission for this", _BY_A_RULE)
_NEVER_RAN = re.compile(r"<tool_use_error>(.*?)(?:</tool_use_error>|\Z)", re.DOTALL)
# Before a hook's reason for refusing a call. Only newer releases mark the row too.
_BY_A_HOOK = re.compile(rf"(?:Hook )?PreToolUse:\S+ |{BRIEF_OPEN}")
_PEOPLE = (None, "human", "channel")  # as a message's `origin.kind`
_AFTER_THE_ANSWERS = re.compile(r"\. (?:You can now continue|Read the answers)(?!.*\n).*")
_ANSWER = re.compile(r'(.*?)"(?: selected preview:.*?)?(?: user notes: (.*?))?(?:, |\. [^"]*|\.)?', re.DOTALL)
_CANCELLED = ("Sibling tool call", "Cancelled")
_REASON_FOR_REFUSING = re.compile(r"(?:the user said|reason for the rejection):\s*(.+)", re.DOTALL)
_IN_BACKGROUND = re.compile(r"Command (?:running in background|was [\w ]*backgrounded[\w ]*) with ID: (\w+)")
_FINISHED = re.compile(r"<exit_code>(\d+)</exit_code>(.*)", re.DOTALL)
_NOTIFICATION = re.compile(r"<task-notification>(.*?)</task-notification>", re.DOTALL)
_NOTIFIED = re.compile(r"<(task-id|output-file|status|summary)>([^<]*)")
_LINE_NUMBER = re.compile(r"^ *\d+[\t→]", re.MULTILINE)
# Output loses its end at this length. A failure's then loses its middle too, and a pass is cut to a preview.
_MAX_OUTPUT_CHARS = 30_000
_FRAME_CHARS = 30  # for "Exit code 1" and blank lines
_MIDDLE_LOST = re.compile(r"\.\.\. \[(\d{1,9}) characters truncated\] \.\.\.")
_PREVIEW = re.compile(
    r"<persisted-output>.*?\nPreview[^\n]*\n(.*?)(?:\.\.\.\s*</persisted-output>|\Z)", re.DOTALL
)
_SHELL_TAG = re.compile(r"</?(?:bash-)?(?:input|output|stdout|stderr)>")
_MAX_REMEMBERED = 1_000  # calls and titles, so that a file of any size is read in bounded memory
_MAX_TEXT_REMEMBERED = 10_000
_ROOT = -1


# The fields that are decoded. Most of a file's bytes are in others: copies of results, thinking, usage.
class _Block(TypedDict, total=False):
    type: Any
    text: Any
    id: Any
    name: Any
    input: Any
    tool_use_id: Any
    is_error: Any
    content: Any


class _Message(TypedDict, total=False):
    model: Any
    content: str | list[_Block]


class _Row(TypedDict, total=False):
    type: Any
    uuid: Any
    parentUuid: Any
    timestamp: Any
    sessionId: Any
    forkedFrom: Any
    cwd: Any
    gitBranch: Any
    entrypoint: Any
    version: Any
    isSidechain: Any
    agentId: Any
    isMeta: Any
    origin: Any
    toolDenialKind: Any
    permissionDecision: Any
    isCompactSummary: Any
    message: _Message
    summary: Any
    leafUuid: Any
    prRepository: Any
    attachment: Any
    operation: Any
    content: Any


class _Call(NamedTuple):
    kind: Literal["command", "edit", "tool"]
    text: str
    tool: str
    options: tuple[tuple[str, str], ...] = ()
    folder: str = ""
    branch: str = ""
    questions: object = None  # that it asks the user


class _EndedTask(NamedTuple):
    """A command in the background, of whose end the agent was told. Its output lies in a file."""

    call: _Call
    failed: bool
    file: str


def _files(folder: Path, skips: Skips) -> Iterator[Path]:
    return (file for file in files_under(folder, (".jsonl",), skips) if file.name != "history.jsonl")


def _id_in_name(file: Path) -> UUID | None:
    return own_uuid(file.stem)


def _kept_for(source: Path) -> timedelta | None:
    """`cleanupPeriodDays` is in the settings beside `projects`."""
    for projects in (folder for folder in (source, *source.parents[:2]) if folder.name == "projects"):
        with suppress(OSError, ValueError, LookupError, TypeError, OverflowError, RecursionError):
            days = json.loads(read_bytes(projects.parent / "settings.json", 2**20))["cleanupPeriodDays"]
            return timedelta(days=max(days, 1))
    return _USUALLY_KEPT


def _turns(transcript: Transcript) -> Iterator[Event]:
    rows = _Rows(transcript)
    yield from transcript.each_row(rows.turns, _Row)
    yield from rows.unread_tasks()
    yield from rows.end_of_turn()


class _Branches:
    """A transcript is a tree. A rewind leaves no trace but a prompt whose parent is further back.

    This follows prompts, not rows: calls made side by side branch too, and nothing of them is abandoned.
    """

    def __init__(self, transcript: Transcript) -> None:
        self._transcript = transcript
        self.prompt_of: dict[str, int] = {}  # by a row's id: the number of the prompt that it came after
        self._lines: list[int] = []  # of each prompt
        self._parents: list[int] = []
        self._linked = False  # a file whose rows name no parents is one straight line

    def add(self, row: Row, *, prompt: bool) -> None:
        parent = row.get("parentUuid", "")
        known = self.prompt_of.get(parent[:100]) if isinstance(parent, str) else None
        self._linked |= known is not None
        if prompt:
            if known is None:
                edited_the_first_prompt = parent is None and self._linked
                known = _ROOT if edited_the_first_prompt else len(self._lines) - 1
            self._parents.append(known)
            self._lines.append(self._transcript.line)
        if isinstance(id_ := row.get("uuid"), str):
            self.prompt_of[id_[:100]] = len(self._lines) - 1

    def abandoned(self) -> Iterator[range]:
        """The lines that the last prompt does not descend from."""
        prompt = len(self._lines) - 1
        while prompt > _ROOT:
            parent = self._parents[prompt]
            if parent + 1 < prompt:
                yield range(self._lines[parent + 1], self._lines[prompt])
            prompt = parent


class _Rows:
    def __init__(self, transcript: Transcript) -> None:
        self._transcript = transcript
        self._branches = _Branches(transcript)
        transcript.taken_back = self._branches.abandoned
        path = transcript.path
        self._of_subagent = path.name.startswith("agent-") or "subagents" in path.parts[-4:-1]
        self._calls: dict[str, _Call] = {}  # by id, also that of a task in the background
        self._unread: dict[str, _EndedTask] = {}  # by the task's id
        self._typed_command = ""  # what the user ran with `!`; its output comes in the next row
        self._has_replied = False  # the last row was the agent's words, with no call
        self._titles: dict[str, str] = {}
        self._queue: deque[str] = deque(maxlen=100)  # typed while the agent was busy
        self._began_in_queue = False  # its first prompt came through the queue, as a program's does
        self._last_queued: deque[str] = deque(maxlen=10)

    def turns(self, row: Row) -> list[Event]:
        kind = str(row.get("type")).strip().lower()
        aside = self._of_subagent or row.get("isSidechain") is True or bool(row.get("agentId"))
        if kind not in ("user", "assistant"):
            if aside:
                return []
            self._branches.add(row, prompt=False)
            return list(self._other(kind, row))
        message = _message(row)
        blocks, prompt = _blocks(message["content"]), False
        if row.get("isMeta") and not aside and is_rumens_stop(_all_text(blocks)):
            self._has_replied = False
        turns = self.end_of_turn(blocks) if kind == "user" and not aside else []
        self._header(row)
        self._transcript.subagent = str(row.get("agentId") or "subagent") if aside else ""
        if not (row.get("isMeta") or row.get("isCompactSummary") or message.get("model") == "<synthetic>"):
            prompt = self._content(row, blocks, turns, by_user=kind == "user")
            if kind == "assistant" and blocks and not aside:
                self._has_replied = blocks[-1].get("type") == "text"
        if aside:  # a subagent's prompt and report were written by one model for another
            return [turn for turn in turns if not isinstance(turn, Message)]
        self._branches.add(row, prompt=prompt)
        if self._titles and (title := self._titles.pop(str(row.get("uuid")), None)):
            turns.append(self._transcript.message("note", title))
        return turns

    def end_of_turn(self, next_blocks: Sequence[Row] = ()) -> list[Event]:
        """Not every release records it. A reply ended its turn unless a result or an interruption follows."""
        has_replied, self._has_replied = self._has_replied, False
        if not has_replied or any(
            block.get("type") == "tool_result" or _text(block).startswith(_INTERRUPTED)
            for block in next_blocks
        ):
            return []
        return [self._transcript.end_of_turn()]

    def _other(self, kind: str, row: Row) -> Iterator[Event]:
        transcript = self._transcript
        if kind == "summary" and isinstance(title := row.get("summary"), str):
            # A file may hold other sessions' titles. One counts only if the row that it names is here.
            last_row = row.get("leafUuid")
            if not isinstance(last_row, str) or last_row[:100] in self._branches.prompt_of:
                yield transcript.message("note", title)
            elif len(self._titles) < _MAX_REMEMBERED and len(title) < _MAX_TEXT_REMEMBERED:
                self._titles[last_row[:100]] = title
        elif kind == "pr-link" and isinstance(repository := row.get("prRepository"), str):
            if not transcript.header.ran_elsewhere:
                transcript.has_remote(repository)
        elif kind == "attachment" and isinstance(added := row.get("attachment"), dict):
            self._note_ended_tasks(_all_text(added.get("prompt")))
            is_prompt = added.get("type") == "queued_command" and added.get("commandMode") in (None, "prompt")
            if is_prompt and _is_from_a_person(added):
                yield from self._said_meanwhile(_all_text(added.get("prompt")))
        elif kind == "queue-operation":
            operation, text = row.get("operation"), _all_text(row.get("content"))
            if operation == "enqueue":
                self._queue.append(text)
            elif operation == "popAll":  # back into the editor
                self._queue.clear()
            elif self._queue:
                oldest = self._queue.popleft()
                self._began_in_queue |= operation == "dequeue" and not transcript.header.session
                # After a `dequeue` comes an ordinary row. Claude Code queues its own records as JSON.
                if operation == "remove" and not object_in(text or oldest):
                    yield from self._said_meanwhile(text or oldest)

    def _said_meanwhile(self, text: str) -> Iterator[Event]:
        """Newer releases record such a prompt twice."""
        self._note_ended_tasks(text)
        if (words := typed_words(text).strip()) and words not in self._last_queued:
            self._last_queued.append(words)
            yield self._transcript.message("user", words)

    def _header(self, row: Row) -> None:
        transcript = self._transcript
        header = transcript.header
        transcript.set_time(row.get("timestamp"))
        header.step = str(row.get("uuid") or "")
        entrypoint = row.get("entrypoint")  # older releases have none
        header.scripted = str(entrypoint).startswith("sdk") if entrypoint else self._began_in_queue
        session = row.get("sessionId")
        if session != header.session and isinstance(session, str) and session.strip():
            # If it changes, the rows so far were copied as they were.
            header.forked_from, header.session = header.session or header.forked_from, session
        if self._of_subagent:
            header.parent = header.session or transcript.path.parent.parent.name
        if isinstance(source := row.get("forkedFrom"), dict) and isinstance(source.get("sessionId"), str):
            header.forked_from = source["sessionId"]
        branch = row.get("gitBranch")
        transcript.branch = branch if isinstance(branch, str) and branch != "HEAD" else ""
        if isinstance(folder := row.get("cwd"), str):
            transcript.works_in(folder)
            if folder == header.folder and transcript.branch:
                header.in_repository = True

    def _content(self, row: Row, blocks: list[Row], turns: list[Event], *, by_user: bool) -> bool:
        """Add the turns. Return whether the user could rewind to here: notices may hang anywhere."""
        transcript, said, has_result, is_command = self._transcript, [], False, False
        was_refused = by_user and bool(
            row.get("toolDenialKind") or object_in(row.get("permissionDecision")).get("decision") == "reject"
        )
        is_typed = by_user and _is_from_a_person(row) and not any(map(_loads_tools, blocks))
        for block in blocks:
            kind = block.get("type")
            if kind == "tool_use":
                self._remember(str(block.get("id")), _call(block, transcript))
            elif kind == "tool_result":
                has_result = True
                turns += self._result(block, was_refused=was_refused)
            elif not (text := _text(block)):
                continue
            elif not by_user:
                said.append(text)
            elif text.lstrip().startswith("<bash-input>"):
                self._typed_command = _SHELL_TAG.sub("", text).strip()
            elif text.lstrip().startswith(("<bash-stdout>", "<bash-stderr>")):
                output = _SHELL_TAG.sub("\n", text)
                turns.append(transcript.call("command", self._typed_command, output, failed=None))
            else:
                self._note_ended_tasks(text)
                is_command |= text.startswith("<command-message>")
                said.append(transcript.typed(text) if is_typed else "")
        if has_words := bool((words := "\n".join(said)).strip()):
            turns += self.unread_tasks() if by_user else ()
            turns.append(transcript.message("user" if by_user else "agent", words))
        return by_user and not has_result and (has_words or is_command)

    def _remember(self, id_: str, call: _Call) -> None:
        self._calls[id_[:100]] = call
        if len(self._calls) > _MAX_REMEMBERED:
            del self._calls[next(iter(self._calls))]

    def _result(self, block: Row, *, was_refused: bool) -> Iterator[Event]:
        call = self._calls.get(str(block.get("tool_use_id"))[:100]) or _Call("command", "", "")
        failed, output = block.get("is_error") is True, _all_text(block.get("content"))
        if output.startswith(_REFUSED):
            if reason := _REASON_FOR_REFUSING.search(strip_reminders(output)):
                yield self._transcript.message("user", reason[1].partition("\n\nNote: ")[0])
            elif output.startswith(_BY_A_RULE):
                yield self._never_ran(call, output)
        elif never_ran := _NEVER_RAN.match(output):
            if not never_ran[1].startswith(_CANCELLED):
                yield self._never_ran(call, never_ran[1])
        elif failed and (was_refused or _BY_A_HOOK.match(output)):
            yield self._never_ran(call, output)
        elif call.questions and not failed:
            yield self._ended(call, "", failed=False)
            yield from self._transcript.typed_answers(call.questions, _answers(call.questions, output))
        elif call.tool in ("TaskOutput", "BashOutput") and not failed:
            if (finished := _FINISHED.search(output)) and (awaited := self._background(call.text)):
                yield self._ended(awaited, _SHELL_TAG.sub("", finished[2]), failed=finished[1] != "0")
        elif background := _IN_BACKGROUND.match(output):  # that it started does not mean that it passed
            self._remember(background[1], call)
            yield start_of(self._ended(call, "", failed=None))
        elif self._unread and not failed and (read := self._task_read_by(call)):
            task = self._unread.pop(read)
            yield self._ended(
                task.call, _LINE_NUMBER.sub("", output) if call.tool == "Read" else output, failed=task.failed
            )
        else:
            yield from self.unread_tasks() if call.kind != "tool" else ()
            yield self._ended(call, output, failed=failed)

    def _task_read_by(self, call: _Call) -> str | None:
        return next((id_ for id_, task in self._unread.items() if task.file in call.text), None)

    def _never_ran(self, call: _Call, reason: str) -> Event:
        """The reason is the agent's or a hook's, so it must not be judged as a shell's output."""
        return self._ended(
            call._replace(kind="tool") if call.kind == "command" else call, reason, failed=True
        )

    def _note_ended_tasks(self, text: str) -> None:
        """The same notification may stand in several rows."""
        for notification in _NOTIFICATION.findall(text) if "<task-notification>" in text else ():
            told = dict(_NOTIFIED.findall(notification))
            task, status = told.get("task-id", ""), told.get("status")
            if task in self._calls and status in ("completed", "failed"):
                file = re.split(r"[/\\]", told.get("output-file", ""))[-1] or f"{task}.output"
                self._unread[task] = _EndedTask(self._calls.pop(task), status == "failed", file)

    def unread_tasks(self) -> list[Event]:
        """The agent has gone on without looking at their output. Rumen opens no file that a row names."""
        tasks, self._unread = self._unread.values(), {}
        return [self._ended(task.call, "", failed=task.failed, cut=True) for task in tasks]

    def _background(self, task: str) -> _Call | None:
        if task in self._unread:
            return self._unread.pop(task).call
        return self._calls.pop(task, None)

    def _ended(self, call: _Call, output: str, *, failed: bool | None, cut: bool = False) -> Event:
        output = strip_reminders(output) if failed or call.kind == "command" else ""
        if preview := _PREVIEW.match(output):
            output, cut = preview[1], True
        elif _lost_its_end(output):
            output, cut = output.rpartition("\n")[0], True  # half a line could hold half a secret
        return self._transcript.call(
            call.kind,
            call.text,
            output,
            failed=failed,
            tool=call.tool,
            options=call.options,
            folder=call.folder,
            branch=call.branch,
            cut=cut,
        )


def _lost_its_end(output: str) -> bool:
    """Earlier releases kept the end of a longer output, and left out only its middle."""
    if len(output) < _MAX_OUTPUT_CHARS // 4:
        return False
    middle = _MIDDLE_LOST.search(output)
    whole = len(output) - len(middle[0]) + int(middle[1]) if middle else len(output)
    return 0 <= whole - _MAX_OUTPUT_CHARS < _FRAME_CHARS


def _call(block: Row, transcript: Transcript) -> _Call:
    folder, branch = transcript.header.present_folder, transcript.branch
    tool, given = str(block.get("name"))[:200], block.get("input")
    arguments = given if isinstance(given, dict) else {}
    main = _TOOLS.main_argument(arguments)
    text = str(arguments[main])[:_MAX_TEXT_REMEMBERED] if main else tool
    if (kind := _TOOLS.kind_of(tool, main)) == "edit":
        return _Call("edit", text, tool, (), folder, branch)
    if tool == "AskUserQuestion":
        return _Call("tool", text, tool, (), folder, branch, arguments.get("questions"))
    return _Call(kind, text, tool, options_of(arguments, main), folder, branch)


def _answers(questions: object, result: str) -> Iterator[list[str]]:
    """For each question, its answer and the user's note on it. The result lists them as `"Q"="A", …`."""
    openings = [f'"{object_in(question).get("question")}"="' for question in list_of(questions)]
    result = _AFTER_THE_ANSWERS.sub("", strip_reminders(result)[:_MAX_TEXT_REMEMBERED]).strip()
    for opening in openings:
        rest = result.partition(opening)[2]
        for other in openings:
            rest = rest.partition(other)[0]
        found = _ANSWER.fullmatch(rest)
        yield list(dict.fromkeys(found.groups())) if found and '"="' not in rest else []


def _is_from_a_person(row: Row) -> bool:
    return not row.get("isMeta") and object_in(row.get("origin")).get("kind") in _PEOPLE


def _loads_tools(block: Row) -> bool:
    """Claude Code adds a notice beside such a result. Beside any other, a text is the user's."""
    content = block.get("content")
    return isinstance(content, list) and any(
        part.get("type") == "tool_reference" for part in _blocks(content)
    )


def _message(row: Row) -> Row:
    message = row.get("message")
    if isinstance(message, dict) and isinstance(message.get("content"), (str, list)):
        return message
    # Every row carries the program's version, but it matters only once the shape has changed.
    if str(version := row.get("version") or "2").partition(".")[0] not in ("0", "1", "2"):
        raise unknown_version(version, "the transcripts of Claude Code 1 and 2")
    raise BadRecordError("the field message.content is missing")


def _blocks(content: object) -> list[Row]:
    blocks = []
    for part in list_of(content):
        if isinstance(part, dict):
            blocks.append(part)
        elif isinstance(part, str):
            blocks.append({"type": "text", "text": part})
    return blocks


def _text(block: Row) -> str:
    text = block.get("text")
    return text if block.get("type") == "text" and isinstance(text, str) else ""


def _all_text(content: object) -> str:
    return content if isinstance(content, str) else "\n".join(map(_text, _blocks(content)))


AGENT = Agent(_files, _turns, _id_in_name, resume="claude --resume {id}", kept_for=_kept_for)
KIND = SourceKind(
    "claude-code",
    transcripts_of(AGENT),
    usual_place=lambda: expand(claude_home()) / "projects",
    inside=("projects",),
)
