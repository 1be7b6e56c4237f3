"""Reading one transcript, from its start to its end."""

import hashlib
import re
import zlib
from array import array
from bisect import bisect_right
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from datetime import datetime

from rumen.model.keys import text_hash
from rumen.model.sessions import Action, ToolCall, Turn
from rumen.sources.agents.transcript import (
    Event,
    Header,
    Transcript,
    TranscriptFile,
    is_rumens_stop,
    without_output,
)
from rumen.sources.conversation import Outline, Record, RecordBuilder
from rumen.sources.files.names import MAX_NAME_CHARS, storable
from rumen.sources.typed import holds_a_dialogue, inner_openings, is_for_a_program, opening, wording

# Only later rows tell that earlier ones were rewound, so turns are held until the file ends. A file with
# more than this is read twice instead.
MAX_HELD_CHARS = 16_000_000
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
    was_told_secrets: bool = False  # such as a <private> block or a bare password
    steps: list[int] = field(default_factory=list)  # a hash for each turn that a fork could copy
    step_times: bytes = b""  # packed, since only forks need them
    left_out: frozenset[int] = frozenset()  # the steps that were taken for copies
    prompts: int = 0
    # Where no tool was called: the openings of passages inside the prompts, and whether one is a dialogue.
    quoted: list[int] = field(default_factory=list)
    holds_dialogue: bool = False
    problems: list[tuple[int | None, str]] = field(default_factory=list)  # each with its line
    damaged: bool = False

    def times_of_steps(self) -> list[int]:
        return array("q", self.step_times).tolist()


@dataclass(frozen=True, slots=True)
class Gist:
    """Hashes of a transcript's words: what every run needs of them."""

    text_hash: str = ""  # of the short text; empty if there is none
    prompt_wording: int | None = None  # of the first prompt, without what a script would fill in
    user_openings: tuple[int, ...] = ()  # of the messages in the short text
    agent_openings: tuple[int, ...] = ()


def gist_of(outline: Outline) -> Gist:
    text, lines = outline.text(), outline.chosen()
    prompt = wording(outline.opening.text)[:100] if outline.opening else ""
    user, agent = (
        tuple(number for line in lines if line.kind == kind and (number := opening(line.text)) is not None)
        for kind in ("user", "agent")
    )
    return Gist(text and text_hash(text), zlib.crc32(prompt.encode()) if prompt else None, user, agent)


def read(file: TranscriptFile, left_out: frozenset[int]) -> tuple[Facts, Record]:
    """The steps that are `left_out` belong to an earlier session, of which this one is a fork."""
    transcript = Transcript(file.path, file.inside)
    held = _held(_events(file, transcript))
    rewound = _edges(transcript.taken_back())
    subagent = (file.inside or file.path.stem) if transcript.header.parent else ""
    if held is None:
        transcript = Transcript(file.path, file.inside)
    facts, builder = Facts(transcript.header, left_out=left_out), RecordBuilder(subagent)
    step_times: dict[int, int] = {}
    is_own = True  # the last turn was neither rewound nor copied
    for event, step in _events(file, transcript) if held is None else held:
        if isinstance(event, Action):
            if is_own:
                builder.add_action(event)
            continue
        is_rewound = bisect_right(rewound, event.line) % 2 == 1
        if event.kind == "note":
            builder.add(event, counts=not is_rewound)
            continue
        number = _step_number(step, event) if step else None
        if number is not None:
            step_times.setdefault(number, int(event.time.timestamp()) if event.time else 0)
        is_own = not (is_rewound or number in left_out)
        is_markup = (
            event.kind == "agent" and facts.header.scripted and is_for_a_program(event.text, scripted=True)
        )
        facts.has_turns = True
        facts.called_tools |= isinstance(event, ToolCall)
        facts.prompts += is_own and event.kind == "user"
        if is_own and left_out and not is_markup:
            facts.own_start = facts.own_start or event.time
        builder.add(event, counts=is_own and not is_markup)
    facts.steps, facts.step_times = list(step_times), array("q", step_times.values()).tobytes()
    return _completed(facts, transcript, builder), builder.record()


def all_turns(file: TranscriptFile) -> Iterator[Turn]:
    """The turns as they were written, with those that were rewound or copied."""
    events = _events(file, Transcript(file.path, file.inside))
    return (event for event, _ in events if not isinstance(event, Action))


def _events(file: TranscriptFile, transcript: Transcript) -> Iterator[tuple[Event, str]]:
    """Yield what the reader finds, each with its step."""
    for event in file.agent.turns(transcript):
        # A call that never ran is no `command`. Beside a command's own output, Rumen's text is only a hint.
        if isinstance(event, ToolCall) and event.kind != "command" and is_rumens_stop(event.output):
            continue
        if isinstance(event, ToolCall):
            transcript.reaches(event)
        runs_rumen = event.kind == "command" and "rumen" in event.text and _RUNS_RUMEN.search(event.text)
        yield (
            without_output(event) if runs_rumen else event,
            transcript.header.step,
        )


def _held(events: Iterable[tuple[Event, str]]) -> list[tuple[Event, str]] | None:
    """All the events, or None if they are too many to hold. Either way the file is read to its end."""
    held, chars = [], 0
    for event, step in events:
        chars += _CHARS_A_TURN + len(event.text) + (len(event.output) if isinstance(event, ToolCall) else 0)
        if chars <= MAX_HELD_CHARS:
            held.append((event, step))
    return held if chars <= MAX_HELD_CHARS else None


def _step_number(step: str, turn: Turn) -> int:
    # With the text, since ids such as `1` would make any two transcripts forks of each other.
    name = f"{step}\0{turn.text[:200]}".encode("utf-8", "replace")
    return int.from_bytes(hashlib.blake2b(name, digest_size=7).digest())


def _completed(facts: Facts, transcript: Transcript, builder: RecordBuilder) -> Facts:
    """Add what is known only at the end of the file."""
    header, skips = facts.header, transcript.skips
    if facts.has_turns and header.end is None:
        skips.lost(transcript.path, None, "no message has a timestamp")
    if builder.actions.is_cut:
        transcript.note("it has more actions than Rumen keeps, so the last ones are left out")
    header.session, header.parent = _name(header.session), _name(header.parent)
    header.forked_from, header.step = _name(header.forked_from), ""
    prompts = [] if facts.called_tools else transcript.raw_prompts
    return replace(
        facts,
        whole_hash=builder.whole_hash,
        was_told_secrets=builder.was_told_secrets,
        quoted=sorted({number for text in prompts for number in inner_openings(text)}),
        holds_dialogue=any(map(holds_a_dialogue, prompts)),
        problems=[(skip.line, skip.reason) for skip in skips.listed(transcript.path)],
        damaged=bool(skips.losses),
    )


def _edges(ranges: Iterable[range]) -> list[int]:
    """The ends of the ranges, joined where they overlap. A line in one has an odd number at or below it."""
    edges: list[int] = []
    for lines in sorted(filter(None, ranges), key=lambda lines: lines.start):
        if edges and lines.start <= edges[-1]:
            edges[-1] = max(edges[-1], lines.stop)
        else:
            edges += lines.start, lines.stop
    return edges


def _name(text: str | None) -> str | None:
    return storable(text).strip()[:MAX_NAME_CHARS] or None if text else None
