"""The one pass over a session's turns. It keeps the user's words, actions, failures, a short text.

Only what is kept is scrubbed. The short text has the shape that Mnestra's hook gives a session.
"""

import hashlib
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace

from rumen.model.sessions import MAX_TEXT_CHARS, Action, Message, ToolCall, Turn, TurnKind
from rumen.privacy.own_text import strip_own_text
from rumen.privacy.scrub import plain, scrub, strip_private
from rumen.privacy.secret_answers import confided_in, passwords_in, private_words
from rumen.snags.causes import Cause, causes_of_call
from rumen.snags.failures import Failure, FailureLog
from rumen.sources.actions import ActionLog, action_of
from rumen.sources.files.names import whole_words
from rumen.sources.typed import prompts, without_document
from rumen.text import cues
from rumen.text.turns import is_conversation, marker_of, said, split_lines

MAX_SHORT_CHARS = 8_000
MAX_SAID_CHARS = 2_000  # of one message
MAX_SAID = 2_000  # messages of one session
_MESSAGE_CHARS = 400
_KEY_MESSAGE_CHARS = 1_200  # the opening request, and the last reply
_END_CHARS = 2_000
_ERROR_CHARS = 300
_PAST_THE_CUT = 1_000  # enough to recognise a secret that lies across the cut
_LAST_MESSAGES = 30
_FIRST_ERRORS, _LAST_ERRORS = 6, 4
_COMPARED_CHARS = 80
_MAX_PRIVATE_DEPTH = 10
_END = " \x01"  # `plain` removes it, so no text holds it


@dataclass(frozen=True, slots=True)
class OutlineLine:
    """A line of the short text."""

    order: int
    kind: TurnKind
    text: str


@dataclass(slots=True)
class Outline:
    """The lines that may go into the short text: the opening request, the errors and the ending."""

    messages: int = 0
    lines: int = 0
    title: OutlineLine | None = None
    opening: OutlineLine | None = None
    last_reply: OutlineLine | None = None
    errors: list[OutlineLine] = field(default_factory=list)
    ending: list[OutlineLine] = field(default_factory=list)

    def add_message(self, message: Message) -> None:
        text = message.text
        self.messages += 1
        line = self._line(message.kind, text)
        self.ending = [*self.ending[1 - _LAST_MESSAGES :], line]
        if message.kind == "agent":
            self.last_reply = line
            return
        self.opening = self.opening or line
        room = _KEY_MESSAGE_CHARS if line is self.opening else _MESSAGE_CHARS
        if len(text) > room:  # a pasted log ends with its error
            self.add_errors("user", [cause for cause in _causes_in(text) if cause.line not in text[:room]])

    def add_errors(self, kind: TurnKind, causes: Iterable[Cause]) -> None:
        """A linter's findings and the names of tests say little about a session, and there are many."""
        for cause in causes:
            if cause.kind in ("shell", "error", "output") and all(
                cause.line != line.text for line in self.errors
            ):
                self.errors.append(self._line(kind, cause.line))
                del self.errors[_FIRST_ERRORS:-_LAST_ERRORS]

    def scrubbed(self, hide: Callable[[str], str]) -> "Outline":
        def short(line: OutlineLine, limit: int) -> OutlineLine:
            return OutlineLine(line.order, line.kind, _with_correction(hide(line.text), limit))

        return Outline(
            self.messages,
            self.lines,
            self.title and short(self.title, _MESSAGE_CHARS),
            self.opening and short(self.opening, _KEY_MESSAGE_CHARS),
            self.last_reply and short(self.last_reply, _KEY_MESSAGE_CHARS),
            [short(line, _ERROR_CHARS) for line in self.errors],
            [short(line, _MESSAGE_CHARS) for line in self.ending],
        )

    def chosen(self) -> list[OutlineLine]:
        """Of a scrubbed outline: the lines that fit, in their order."""
        if not (self.messages or self.title):
            return []
        by_worth = [self.opening, self.last_reply, self.title, *self.errors, *reversed(self.ending)]
        room, chosen = MAX_SHORT_CHARS - len(self._header()), {}
        for line in by_worth:
            if line and line.text and line.order not in chosen:
                room -= len(marker_of(line.kind)) + len(line.text) + 2
                if room < 0:
                    break
                chosen[line.order] = line
        return [chosen[order] for order in sorted(chosen)]

    def text(self) -> str:
        lines = [f"{marker_of(line.kind)} {line.text}" for line in self.chosen()]
        return "\n".join([self._header(), *lines]) if lines else ""

    def _header(self) -> str:
        return f"Session with {self.messages} messages.\n"

    def _line(self, kind: TurnKind, text: str) -> OutlineLine:
        self.lines += 1
        head = whole_words(text, _KEY_MESSAGE_CHARS + _PAST_THE_CUT)
        found = cues.CORRECTION.search(text[len(head) :][-_END_CHARS:])
        return OutlineLine(self.lines, kind, f"{head} {found[0]}" if found else head)


@dataclass(frozen=True, slots=True)
class Record:
    """What is kept of one transcript or conversation. All of it is scrubbed."""

    said: tuple[Message, ...] = ()
    actions: tuple[Action, ...] = ()
    failures: tuple[Failure, ...] = ()
    outline: Outline = field(default_factory=Outline)


class RecordBuilder:
    """Takes a session's turns in order, in bounded memory."""

    def __init__(self, subagent: str = "") -> None:
        self.whole_hash = ""  # changes with any turn, even one that is not kept
        self.was_told_secrets = False  # the user typed something that no pattern would find again
        self._private = PrivateBlocks()
        self._question = ""  # what the agent said last
        self._said: list[Message] = []
        self.actions = ActionLog(subagent)
        self._outline = Outline()
        self._log = FailureLog()

    def add_action(self, action: Action) -> None:
        """For an action that has no turn: the end of one, or a call whose output is not to be read."""
        if not self._private.depth:
            self.actions.add(replace(action, text=_public(action.text)) if action.text else action)

    def add(self, turn: Turn, *, counts: bool = True) -> None:
        """A turn that was rewound or copied does not count, but may open a <private> block all the same."""
        output = turn.output if isinstance(turn, ToolCall) else ""
        if output or turn.kind != "tool":
            data = f"{self.whole_hash}{turn.text}\0{output}".encode("utf-8", "replace")
            self.whole_hash = hashlib.sha256(data).hexdigest()
        was_private = self._private.depth > 0
        public = self._private.outside(turn)
        if turn.kind == "agent":
            self._question = turn.text
        elif turn.kind == "user":
            self._note_secrets(turn.text, public.text if public else "", was_private=was_private)
        if public is None or not counts:
            return
        if isinstance(public, ToolCall):
            if public.text:
                causes = self._log.add_call(public, self.actions.add(action_of(public)))
            else:
                causes = _causes_in(public.output, failed=public.failed)
            if causes and public.kind == "command":
                self._outline.add_errors("command", causes)
        elif public.kind == "note":  # a title, which the agent wrote
            self._outline.title = OutlineLine(
                0, "agent", whole_words(public.text, _KEY_MESSAGE_CHARS + _PAST_THE_CUT)
            )
        else:
            self._log.add_message(public)
            self._outline.add_message(public)
            if (
                public.kind == "user"
                and len(self._said) < MAX_SAID
                and (words := without_document(public.text))
            ):
                self._said.append(replace(public, text=_shortened(words, MAX_SAID_CHARS)))

    def _note_secrets(self, typed: str, public: str, *, was_private: bool) -> None:
        """The agent may repeat them in a command, an error or a reply."""
        if was_private or strip_private(typed := plain(typed)) != typed:
            self.was_told_secrets = True
            in_public = " ".join([public, *(message.text for message in self._said)])
            self._log.credentials.add_words(private_words(typed[:MAX_TEXT_CHARS], in_public))
        head = whole_words(without_document(public), MAX_SAID_CHARS + _PAST_THE_CUT)
        if unknown := passwords_in(self._question, head):
            self.was_told_secrets = True
            self._log.credentials.add(unknown)
        self._question = ""

    def record(self) -> Record:
        hide = self._log.credentials.hide
        said = [replace(message, text=hide(message.text)) for message in self._said]
        actions = self.actions.actions(hide)
        return Record(tuple(said), actions, self._log.failures(actions), self._outline.scrubbed(hide))


class PrivateBlocks:
    """Follows <private> blocks, which may span several messages."""

    def __init__(self) -> None:
        self.depth = 0

    def outside(self, turn: Turn) -> Turn | None:
        """The turn without private blocks, terminal controls and Rumen's own output."""
        if isinstance(turn, ToolCall):
            if self.depth:
                return None
            # A progress bar's carriage returns would otherwise join it to the error that follows.
            text, output = _public(turn.text), turn.output and _public(turn.output.replace("\r", "\n"))
            options = turn.options and tuple((name, _public(value)) for name, value in turn.options)
            if (text, output, options) == (turn.text, turn.output, turn.options):
                return turn
            return replace(turn, text=text, output=output, options=options)
        text = _public(turn.text) if turn.kind == "note" else strip_own_text(self._message(turn.text)).strip()
        if not text:
            return None
        return turn if text == turn.text else replace(turn, text=text)

    def _message(self, text: str) -> str:
        text = "<private>" * self.depth + plain(text)
        for still_open in range(_MAX_PRIVATE_DEPTH + 1):
            self.depth = still_open
            if (kept := strip_private(text + " </private>" * still_open + _END)).endswith(_END):
                return kept.removesuffix(_END)
        return strip_private(text)


@dataclass(frozen=True, slots=True)
class Conversation:
    """The way back from a short text to all of its turns."""

    whole_hash: str
    turns: Callable[[], Iterable[Turn]]  # reads them again
    failures: tuple[Failure, ...] | None = None  # None where no command was recorded
    actions: tuple[Action, ...] = ()

    def whole_text(self) -> str:
        return whole_text(self.turns())


def whole_text(turns: Iterable[Turn]) -> str:
    """Every turn uncut, without secrets and private blocks."""
    parts = []
    for turn in filter(None, map(PrivateBlocks().outside, turns)):
        parts += [turn.text, turn.output] if isinstance(turn, ToolCall) else [turn.text]
    return "\n".join(map(scrub, filter(None, parts)))


def shorten(turns: Iterable[Turn], again: Callable[[], Iterable[Turn]]) -> tuple[str, Conversation]:
    """The short text of a conversation that is no agent's transcript."""
    builder, ran_commands = RecordBuilder(), False
    for turn in turns:
        builder.add(turn)
        ran_commands |= turn.kind == "command" and bool(turn.text)
    record = builder.record()
    failures = record.failures if ran_commands else None
    return record.outline.text(), Conversation(builder.whole_hash, again, failures, record.actions)


def said_in(summary: str) -> list[str]:
    """What the user typed, by a summary with `[user]` lines."""
    typed, hide = map(without_document, prompts(_public(summary))), confided_in(summary).hide
    return list(filter(None, (hide(_shortened(prompt, MAX_SAID_CHARS)) for prompt in typed)))


def joined_text(summary: str, short_text: str) -> str:
    """Mnestra's hook keeps only the last messages. This adds those that only the transcript has."""
    known = " ".join(summary.split())
    turns = [line for line in split_lines(short_text)[0] if said(line)[:_COMPARED_CHARS] not in known]
    if not turns:
        return summary
    own = split_lines(summary)[0]
    return "\n".join([*turns, *own] if is_conversation(summary) else [*own, *turns])[:MAX_TEXT_CHARS]


def _causes_in(output: str, *, failed: bool | None = False) -> list[Cause]:
    """For output whose command is not known."""
    return causes_of_call("", "run", output, failed=failed or None)


def _public(text: str) -> str:
    return strip_own_text(strip_private(plain(text)))


def _with_correction(text: str, limit: int) -> str:
    """Shortened, but with the few words of the rest that take a claim back. Else a fix would stand."""
    shortened = _shortened(text, limit)
    found = shortened.endswith("…") and cues.CORRECTION.search(text[max(len(shortened) - 30, 0) :])
    return f"{shortened} {scrub(found[0])} …" if found else shortened


def _shortened(text: str, limit: int) -> str:
    # Secrets go first: their patterns rely on line breaks and on what follows them.
    text = " ".join(scrub(whole_words(text, limit + _PAST_THE_CUT)).split())
    return text if len(text) <= limit else f"{whole_words(text, limit).rstrip() or text[:limit]} …"
