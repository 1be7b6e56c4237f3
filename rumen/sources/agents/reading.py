"""Reading one transcript: from its start, or from where an earlier reading of it left off."""

import hashlib
import re
from bisect import bisect_right
from collections.abc import Iterable, Iterator
from contextlib import suppress
from copy import deepcopy
from dataclasses import dataclass, field, replace
from datetime import datetime

from rumen.model.sessions import ToolCall, Turn
from rumen.sources.agents.transcript import Header, LooksBackError, Transcript, TranscriptFile
from rumen.sources.conversation import Keeper, Kept
from rumen.sources.files.jsonfiles import checksum_before
from rumen.sources.files.names import MAX_NAME_CHARS, storable
from rumen.sources.typed import holds_a_dialogue, inner_openings, is_for_a_program

# Only later rows tell that earlier ones were rewound, so turns wait before they are kept. At the first
# prompt after so many characters they are kept, and a checkpoint is made.
CHECKPOINT_CHARS = 500_000
_MAX_WAITING_CHARS = 16_000_000  # with no prompt in sight
_CHARS_A_TURN = 200
# What Rumen prints is an old error, not one that this session met.
_RUNS_RUMEN = re.compile(
    r"(?:^|[\s/;&|(])rumen\s+(?:--|brief|related|insights|questions|rules|hook|run|demo|digest|learn)"
)


@dataclass(slots=True)
class Facts:
    """What is known of a transcript without its words. The cache keeps this of a hidden one too."""

    header: Header = field(default_factory=Header)
    own_start: datetime | None = None  # set in a fork: the time of its first turn that is no copy
    whole_hash: str = ""
    has_turns: bool = False
    called_tools: bool = False
    marks_private: bool = False  # a <private> block spans several turns
    steps: list[int] = field(default_factory=list)  # a hash for each turn that a fork could copy
    step_times: list[int] = field(default_factory=list)
    left_out: frozenset[int] = frozenset()  # the steps that were taken for copies
    prompts: int = 0
    # Where no tool was called: the openings of passages inside the prompts, and whether one is a dialogue.
    quoted: list[int] = field(default_factory=list)
    holds_dialogue: bool = False
    problems: list[tuple[int | None, str]] = field(default_factory=list)  # each with its line
    damaged: bool = False


@dataclass(frozen=True, slots=True)
class Checkpoint:
    """The reading as it was before a prompt's line."""

    line: int
    facts: Facts
    kept: Kept
    checksum: int | None = None  # of the lines before


@dataclass(frozen=True, slots=True)
class Reading:
    facts: Facts
    kept: Kept
    checkpoint: Checkpoint | None


def read(file: TranscriptFile, left_out: frozenset[int], checkpoint: Checkpoint | None = None) -> Reading:
    """The steps that are `left_out` belong to an earlier session, of which this one is a fork."""
    fits = checkpoint and checkpoint.facts.left_out == left_out and checkpoint.checksum is not None
    if checkpoint and fits and checkpoint.checksum == checksum_before(file.path, checkpoint.line):
        with suppress(LooksBackError):
            later = _Pass(file, checkpoint)
            reading = later.read()
            if not (later.keeper.saw_credentials or later.kept_what_was_rewound):
                return reading
    start = Checkpoint(1, Facts(left_out=left_out), Kept())
    first = _Pass(file, start)
    reading = first.read()
    if first.kept_what_was_rewound:  # a rewind went back further than turns wait
        return _Pass(file, start, list(first.transcript.taken_back())).read()
    return reading


def all_turns(file: TranscriptFile) -> Iterator[Turn]:
    """The turns as they were written, with those that were rewound or copied."""
    return (turn for turn in file.agent.turns(Transcript(file.path, file.inside)) if not _runs_rumen(turn))


class _Pass:
    def __init__(self, file: TranscriptFile, start: Checkpoint, rewound: list[range] | None = None) -> None:
        self._file, self._start, self._rewound = file, start, rewound
        self._facts = deepcopy(start.facts)
        self.transcript = Transcript(file.path, file.inside, self._facts.header, start.line)
        self.keeper = Keeper(start.kept, start.facts.whole_hash)
        self._steps = dict(zip(start.facts.steps, start.facts.step_times, strict=True))
        self._waiting: list[tuple[Turn, str]] = []  # each with its step
        self._kept_before: list[tuple[int, list[int]]] = []  # a line, and what was known to be rewound then
        self._checkpoint = start if start.line > 1 else None

    def read(self) -> Reading:
        transcript, chars = self.transcript, 0
        for turn in self._file.agent.turns(transcript):
            if _runs_rumen(turn):
                continue
            at_a_prompt = transcript.prompt_line == turn.line and turn.kind == "user"
            if chars > (CHECKPOINT_CHARS if at_a_prompt else _MAX_WAITING_CHARS):
                is_first_of_its_line = self._waiting[-1][0].line < turn.line if self._waiting else True
                self._keep_waiting(turn.line)
                if not at_a_prompt or (is_first_of_its_line and self._make_checkpoint(turn.line)):
                    chars = 0
            self._waiting.append((turn, transcript.header.step))
            chars += len(turn.text) + _CHARS_A_TURN + (len(turn.output) if isinstance(turn, ToolCall) else 0)
        self._keep_waiting(transcript.line + 1)
        if self._facts.has_turns and transcript.header.end is None:
            transcript.skips.lost(transcript.path, None, "no message has a timestamp")
        checkpoint = None if self.keeper.saw_credentials else self._checkpoint
        if checkpoint and checkpoint.checksum is None:
            checkpoint = replace(checkpoint, checksum=checksum_before(self._file.path, checkpoint.line))
        return Reading(self._facts_so_far(), self.keeper.kept(), checkpoint)

    @property
    def kept_what_was_rewound(self) -> bool:
        """Or left out what the user has returned to since."""
        rewound = list(self.transcript.taken_back())
        return any(_edges(rewound, line) != edges for line, edges in self._kept_before)

    def _keep_waiting(self, before_line: int) -> None:
        facts = self._facts
        rewound = self.transcript.taken_back() if self._rewound is None else self._rewound
        edges = _edges(rewound, before_line)
        self._kept_before.append((before_line, edges))
        for turn, step in self._waiting:
            if turn.kind == "note":
                self.keeper.add(turn, counts=not bisect_right(edges, turn.line) % 2)
                continue
            facts.has_turns = True
            counts = not (self._is_copied(turn, step) or bisect_right(edges, turn.line) % 2)
            if isinstance(turn, ToolCall):
                facts.called_tools = True
            elif turn.kind == "agent" and facts.header.scripted:
                counts = counts and not is_for_a_program(turn.text, scripted=True)
            elif turn.kind == "user" and counts:
                facts.prompts += 1
            if counts and facts.left_out:
                facts.own_start = facts.own_start or turn.time
            self.keeper.add(turn, counts=counts)
        self._waiting.clear()

    def _is_copied(self, turn: Turn, step: str) -> bool:
        if not step:
            return False
        # With the text, since ids such as `1` would make any two transcripts forks of each other.
        name = f"{step}\0{turn.text[:200]}".encode("utf-8", "replace")
        number = int.from_bytes(hashlib.blake2b(name, digest_size=7).digest())
        self._steps.setdefault(number, int(turn.time.timestamp()) if turn.time else 0)
        return number in self._facts.left_out

    def _make_checkpoint(self, line: int) -> bool:
        if not self.keeper.settled or self.transcript.skips.listed(self._file.path):
            return False
        self._checkpoint = Checkpoint(line, self._facts_so_far(), self.keeper.kept())
        return True

    def _facts_so_far(self) -> Facts:
        facts, skips = self._facts, self.transcript.skips
        header = deepcopy(facts.header)
        header.session, header.parent = _name(header.session), _name(header.parent)
        header.forked_from, header.step = _name(header.forked_from), storable(header.step)
        handed = [] if facts.called_tools else self.transcript.raw_prompts
        return replace(
            facts,
            header=header,
            whole_hash=self.keeper.whole_hash,
            marks_private=facts.marks_private or self.keeper.private.spanned,
            steps=list(self._steps),
            step_times=list(self._steps.values()),
            quoted=sorted({*facts.quoted, *(number for text in handed for number in inner_openings(text))}),
            holds_dialogue=facts.holds_dialogue or any(map(holds_a_dialogue, handed)),
            problems=[(skip.line, skip.reason) for skip in skips.listed(self._file.path)],
            damaged=bool(skips.losses),
        )


def _runs_rumen(turn: Turn) -> bool:
    return turn.kind == "command" and "rumen" in turn.text and bool(_RUNS_RUMEN.search(turn.text))


def _edges(ranges: Iterable[range], before_line: int) -> list[int]:
    """The ends of the ranges, joined where they overlap. A line in one has an odd number at or below it."""
    clipped = (range(lines.start, min(lines.stop, before_line)) for lines in ranges)
    edges: list[int] = []
    for lines in sorted(filter(None, clipped), key=lambda lines: lines.start):
        if edges and lines.start <= edges[-1]:
            edges[-1] = max(edges[-1], lines.stop)
        else:
            edges += lines.start, lines.stop
    return edges


def _name(text: str | None) -> str | None:
    return storable(text).strip()[:MAX_NAME_CHARS] or None if text else None
