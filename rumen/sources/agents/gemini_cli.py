"""Gemini CLI's chats. A file is a log to replay, or in older releases one JSON document."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from datetime import datetime, timedelta
from functools import cached_property
from itertools import chain
from pathlib import Path, PurePath

from rumen.folders import gemini_home
from rumen.model.keys import text_hash
from rumen.model.sessions import Action, Message, ToolCall
from rumen.privacy.own_text import BRIEF_OPEN, strip_own_text
from rumen.sources.agents.transcript import (
    Agent,
    Event,
    Row,
    Transcript,
    is_rumens_stop,
    list_of,
    object_in,
)
from rumen.sources.calls import TOOLS, options_of
from rumen.sources.files.dates import optional_time
from rumen.sources.files.disk import (
    BadRecordError,
    Skips,
    decode,
    expand,
    files_under,
    read_bytes,
)
from rumen.sources.files.jsonfiles import MAX_LINE_BYTES, parse_json
from rumen.sources.files.source_kind import SourceKind, transcripts_of

_TOOLS = TOOLS["gemini"]
_NOTICES = ("info", "warning", "error")
_NOT_CHATS = frozenset({"checkpoints", "tool-outputs", "logs", "memory", "bin"})
_NOT_TYPED = re.compile(r"\s*(?:<session_context>|/[\w:-]*(?:\s|$)|\?|System: Please continue\.)")
_ADDED = re.compile(
    r"<(hook_context|state_snapshot)>.*?(?:</\1>|\Z)|--- Content from referenced files ---.*"
    r"|^</?untrusted_context>$",
    re.DOTALL | re.MULTILINE,
)
_HEADER = re.compile(
    r"\A(?:Command: (?s:.*?)\nDirectory: .*\n)?(?:Output|Stdout): (?:\(empty\)$)?", re.MULTILINE
)
_TRAILER = re.compile(
    r"(Exit Code|Signal|Background PIDs|Process Group PGID): (.*)|(?:Error|Stderr): \(\w+\)"
)
_NO_OUTCOME = ("Command moved to", "Command is running", "Command was", "Tool execution denied")
_BY_A_HOOK = "Tool execution blocked"
_TOO_QUICK_TO_TYPE = timedelta(seconds=1)
_DAYS = {"h": 1 / 24, "d": 1, "w": 7, "m": 30}


def _files(folder: Path, skips: Skips) -> Iterator[Path]:
    for file in files_under(folder, (".json", ".jsonl"), skips, _NOT_CHATS):
        is_chat = file.name.startswith("session-") or "chats" in file.parts[-3:-1]
        has_newer_twin = file.suffix == ".json" and file.with_suffix(".jsonl").exists()
        if is_chat and not has_newer_twin:
            yield file


def _turns(transcript: Transcript) -> Iterator[Event]:
    return _Chat(transcript).turns()


class _Chat:
    def __init__(self, transcript: Transcript) -> None:
        self._transcript = transcript
        self._messages: dict[str, list[Event]] = {}  # by id, in order
        self._header: Row = {}
        self._reply: list[Event] = []  # of the last message, if that ended a turn
        self._last_time: datetime | None = None  # of any message or notice

    def turns(self) -> Iterator[Event]:
        transcript = self._transcript
        yield from transcript.each_row(self._replay)
        if not transcript.header.session:
            if transcript.line:
                transcript.note("left out: it has no header of a Gemini CLI chat")
            return
        try:
            if root := _project_root(transcript.path, self._header.get("projectHash")):
                transcript.works_in(root)
        except (OSError, BadRecordError):  # the project might be an excluded one
            transcript.skips.lost(transcript.path, None, "left out: its .project_root cannot be read")
            return
        in_parents_folder = transcript.path.parent.parent.name == "chats"
        transcript.header.parent = transcript.path.parent.name if in_parents_folder else None
        transcript.header.scripted = self._header.get("kind") == "subagent"
        if isinstance(title := self._header.get("summary"), str):
            yield transcript.message("note", title)
        for turn in chain.from_iterable(self._messages.values()):
            if isinstance(turn, ToolCall):  # the project's folder was not known when it was made
                yield replace(
                    turn,
                    folder=str(PurePath(transcript.header.folder, turn.folder))
                    if transcript.header.folder
                    else turn.folder,
                )
            elif turn.text or isinstance(turn, Action):
                yield turn

    def _replay(self, row: Row) -> tuple[()]:
        if "$rewindTo" in row:  # as in Gemini CLI, an unknown id takes everything back
            while self._messages and self._messages.popitem()[0] != row["$rewindTo"]:
                pass
        elif "$patch" in row:
            self._revise(object_in(row["$patch"]))
        elif "id" in row:
            self._add(row)
        elif "$set" in row or "projectHash" in row or "startTime" in row:
            self._set(object_in(row.get("$set", row)))
        return ()

    def _revise(self, patch: Row) -> None:
        """A call keeps its first result: a later one is what the agent cut it down to, to save room."""
        for update in map(object_in, [patch, *list_of(patch.get("updates"))]):
            turns = self._messages.get(str(update.get("id")))
            if turns and isinstance(said := turns[0], Message) and update.get("content") is not None:
                turns[0] = replace(said, text=self._words(update["content"], by_user=said.kind == "user"))
        for id_ in map(str, list_of(patch.get("removeIds"))):
            self._messages.pop(id_, None)
        for id_ in map(str, list_of(patch.get("orderIds"))):
            if id_ in self._messages:
                self._messages[id_] = self._messages.pop(id_)

    def _words(self, content: object, *, by_user: bool) -> str:
        text = _ADDED.sub("", _text(content))
        if not by_user:
            return text
        return "" if not text or _NOT_TYPED.match(text) else self._transcript.typed(text)

    def _set(self, fields: Row) -> None:
        self._header |= {name: fields[name] for name in ("projectHash", "kind", "summary") if name in fields}
        if isinstance(session := fields.get("sessionId"), str) and session.strip():
            self._transcript.header.session = session
        if isinstance(messages := fields.get("messages"), list):
            self._messages.clear()
            errors = []
            for number, message in enumerate(messages, 1):
                try:
                    self._add(object_in(message))
                except BadRecordError as error:  # it must not cost the messages after it
                    errors.append(f"message {number}: {error}")
            if errors:
                raise BadRecordError(errors[0])

    def _add(self, message: Row) -> None:
        """A message is written again, whole, each time that it grows."""
        transcript, kind = self._transcript, str(message.get("type")).strip().lower()
        turns: list[Event] = []
        time = optional_time(message.get("timestamp"))
        if kind in ("user", "gemini"):
            transcript.set_time(message.get("timestamp"))
            words = self._words(message.get("content"), by_user=kind == "user")
            if kind == "user" and self._reply and self._is_from_a_hook(words, time):
                if is_rumens_stop(words):
                    self._reply.pop()  # the turn did not end
                words = ""
            turns.append(transcript.message("user" if kind == "user" else "agent", words))
            for call in map(object_in, list_of(message.get("toolCalls"))):
                turns += self._call(call)
            self._reply = turns if kind == "gemini" and words.strip() and not message.get("toolCalls") else []
            if self._reply:
                turns.append(transcript.end_of_turn())
        elif _text(message.get("content")).startswith("Request cancelled"):
            del self._reply[-1:]
            self._reply = []
        elif kind not in _NOTICES:
            raise BadRecordError(f"a message has the unknown type {kind[:40]!r}")
        self._messages[str(message.get("id") or len(self._messages))] = turns
        self._last_time = time

    def _is_from_a_hook(self, words: str, time: datetime | None) -> bool:
        """A hook's reason for sending the agent back is stored as if typed, but at once.

        So is a prompt that was typed while the agent was busy, which the log of prompts holds.
        """
        if words.startswith(BRIEF_OPEN) and not strip_own_text(words).strip():
            return True
        if not (time and self._last_time and timedelta() < time - self._last_time < _TOO_QUICK_TO_TYPE):
            return False
        return not any(map(words.lstrip().startswith, self._logged_prompts))

    @cached_property
    def _logged_prompts(self) -> list[str]:
        """Their first words. Only the terminal UI keeps this log."""
        with suppress(OSError, BadRecordError):
            log = parse_json(read_bytes(self._transcript.path.parent.parent / "logs.json", MAX_LINE_BYTES))
            return [str(object_in(entry).get("message") or None)[:40] for entry in list_of(log)]
        return []

    def _call(self, call: Row) -> Iterator[Event]:
        given, status = object_in(call.get("args")), call.get("status")
        if isinstance(path := given.get(_TOOLS.main_argument(given)), str):
            self._look_for_root(path)
        tool = str(call.get("name"))[:200]
        if status not in ("success", "error"):
            return
        responses = (
            object_in(object_in(part).get("functionResponse")) for part in list_of(call.get("result"))
        )
        results = (object_in(response.get("response")) for response in responses)
        text = "\n".join(_text(result.get("output") or result.get("error")) for result in results)
        if text.startswith(_NO_OUTCOME):
            return
        transcript, failed = self._transcript, status == "error"
        if tool == "run_shell_command":  # its status is `success` whatever the exit code
            output, exited_badly = _unframed(_ADDED.sub("", text).strip())
            folder = given.get("dir_path") or given.get("directory")
            yield transcript.call(
                "tool" if text.startswith(_BY_A_HOOK) and failed else "command",
                str(given.get("command") or ""),
                output,
                failed=failed or exited_badly,
                tool=tool,
                options=options_of(given, "command", "dir_path", "directory"),
                folder=str(folder or ""),
            )
        else:
            edits = tool in _TOOLS.editors
            options = () if edits else options_of(given, *_TOOLS.main_arguments)
            text = _ADDED.sub("", text) if failed or tool == "ask_user" else ""
            yield transcript.call(
                "edit" if edits else "tool",
                str(path or tool),
                text,
                failed=failed,
                tool=tool,
                options=options,
            )
            if tool == "ask_user":
                questions, answers = (
                    list_of(given.get("questions")),
                    object_in(object_in(text).get("answers")),
                )
                in_order = (answers.get(str(number)) for number in range(len(questions)))
                yield from transcript.typed_answers(questions, in_order)

    def _look_for_root(self, path: str) -> None:
        """Older releases keep only the hash of the project's folder, but their tools' paths lie in it."""
        for folder in map(str, PurePath(path[:4_096]).parents) if not self._transcript.header.folder else ():
            if text_hash(folder) == self._header.get("projectHash"):
                self._transcript.works_in(folder)


def _unframed(text: str) -> tuple[str, bool]:
    """Return what a command printed, without Gemini CLI's labels around it, and whether it failed."""
    lines, failed = _HEADER.sub("", text).rsplit("\n", 6), False
    while lines and (label := _TRAILER.fullmatch(lines[-1].strip())):
        failed |= label[1] in ("Exit Code", "Signal") and label[2] not in ("0", "(none)")
        lines.pop()
    return "\n".join(lines).replace("\nStderr: ", "\n", 1), failed


def _project_root(chat: Path, project_hash: object) -> str | None:
    project = next((folder.parent for folder in chat.parents if folder.name == "chats"), chat.parent)
    with suppress(FileNotFoundError):
        return decode(read_bytes(project / ".project_root", MAX_LINE_BYTES)).strip()
    known = object_in(_settings(project.parent.parent / "projects.json").get("projects"))
    roots = (root for root, name in known.items() if name == project.name or text_hash(root) == project_hash)
    return next(roots, None)


def _kept_for(source: Path) -> timedelta | None:
    home = next((folder.parent for folder in (source, *source.parents) if folder.name == "tmp"), source)
    retention = object_in(object_in(_settings(home / "settings.json").get("general")).get("sessionRetention"))
    age = re.fullmatch(r"(\d{1,5})([hdwm])", str(retention.get("maxAge")))
    if retention.get("enabled") is False:
        return None
    return timedelta(days=int(age[1]) * _DAYS[age[2]] if age else 30)


def _settings(file: Path) -> Row:
    with suppress(OSError, BadRecordError):
        return object_in(parse_json(read_bytes(file, MAX_LINE_BYTES)))
    return {}


def _text(content: object) -> str:
    parts = ({"text": part} if isinstance(part, str) else object_in(part) for part in list_of(content))
    return "\n".join(str(part["text"]) for part in parts if part.get("text") and not part.get("thought"))


AGENT = Agent(
    files=_files,
    turns=_turns,
    resume="gemini --resume {id}",
    kept_for=_kept_for,
)
KIND = SourceKind(
    "gemini-cli",
    transcripts_of(AGENT),
    usual_place=lambda: expand(gemini_home()) / "tmp",
    inside=(".gemini/tmp", "tmp"),
)
