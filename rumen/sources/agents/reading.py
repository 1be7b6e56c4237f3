"""One pass over one transcript, and all that Rumen keeps of it."""

import hashlib
import re
from bisect import bisect_right
from collections.abc import Container, Iterable, Iterator
from dataclasses import dataclass
from datetime import datetime

from rumen.checkouts import repository_of
from rumen.model import Turn
from rumen.snags.failures import Failure, FailureLog
from rumen.sources.agents.transcript import Transcript, TranscriptFile
from rumen.sources.files.conversation import hashed, leaves_private_open, public_turns
from rumen.sources.files.digest import digest
from rumen.sources.files.injected import is_one_element
from rumen.sources.files.names import MAX_NAME_CHARS, storable

# What Rumen prints is an old error, not one that this session met.
_RUNS_RUMEN = re.compile(
    r"(?:^|[\s/;&|(])rumen\s+(?:--|brief|related|insights|questions|rules|hook|run|demo)"
)


@dataclass(frozen=True, slots=True)
class Facts:
    """What a transcript says about its session. It holds nothing that was said there."""

    session: str | None
    parent: str | None
    forked_from: str | None
    folder: str
    folders: tuple[str, ...]
    repositories: tuple[str, ...]  # as `owner/name`
    in_repository: bool
    start: datetime | None
    end: datetime | None
    whole_hash: str
    has_turns: bool
    marks_private: bool  # a <private> block spans several turns
    steps: tuple[int, ...]  # a hash for each turn that a fork could copy
    step_times: tuple[int, ...]
    problems: tuple[tuple[int | None, str], ...]  # each with its line
    damaged: bool


@dataclass(frozen=True, slots=True)
class Texts:
    """All of it is scrubbed."""

    digest: str
    failures: tuple[Failure, ...]


def read(file: TranscriptFile, copied: Container[int] = ()) -> tuple[Facts, Texts]:
    """The steps in `copied` belong to an earlier session, and are left out of the texts."""
    first = _Pass(file, copied, [])
    result = first.read()
    # Only later rows tell that earlier ones were rewound, and a file may be too large to hold.
    taken_back = first.transcript.taken_back
    return _Pass(file, copied, taken_back).read() if taken_back else result


def all_turns(file: TranscriptFile) -> Iterator[Turn]:
    """The turns as they were written, with those that were rewound or copied."""
    return _not_rumens(file.agent.turns(Transcript(file.path)))


def _not_rumens(turns: Iterable[Turn]) -> Iterator[Turn]:
    return (
        t for t in turns if not (t.kind == "command" and "rumen" in t.text and _RUNS_RUMEN.search(t.text))
    )


class _Pass:
    def __init__(self, file: TranscriptFile, copied: Container[int], taken_back: list[range]) -> None:
        self.transcript = Transcript(file.path)
        self._agent = file.agent
        self._copied = copied
        self._edges = _edges(taken_back)
        self._log = FailureLog()
        self._steps: dict[int, int] = {}
        self._has_turns = self._marks_private = self._skipped_copies = False
        self._own_start: datetime | None = None

    def read(self) -> tuple[Facts, Texts]:
        transcript, whole = self.transcript, hashlib.sha256()
        turns = hashed(self._watched(_not_rumens(self._agent.turns(transcript))), whole)
        text = self._log.credentials.hide(digest(self._own(public_turns(turns))))
        if self._has_turns and transcript.end is None:
            transcript.skips.lost(transcript.path, None, "no message has a timestamp")
        facts = Facts(
            session=_name(transcript.session),
            parent=_name(transcript.parent),
            forked_from=_name(transcript.forked_from),
            folder=transcript.folder or "",
            folders=tuple(sorted(transcript.folders)),
            repositories=tuple(
                sorted(set(filter(None, map(repository_of, map(storable, transcript.remotes)))))
            ),
            in_repository=transcript.in_repository,
            start=self._own_start if self._skipped_copies else transcript.start,
            end=transcript.end,
            whole_hash=whole.hexdigest(),
            has_turns=self._has_turns,
            marks_private=self._marks_private,
            steps=tuple(self._steps),
            step_times=tuple(self._steps.values()),
            problems=tuple((skip.line, skip.reason) for skip in transcript.skips.listed(transcript.path)),
            damaged=bool(transcript.skips.losses),
        )
        return facts, Texts("" if transcript.parent else text, self._log.failures())

    def _watched(self, turns: Iterable[Turn]) -> Iterator[Turn]:
        for turn in turns:
            self._has_turns |= turn.kind != "note"
            self._marks_private |= turn.kind == "user" and leaves_private_open(turn.text)
            yield turn

    def _own(self, turns: Iterable[Turn]) -> Iterator[Turn]:
        """Leave out what was copied, rewound, or written for a program. Log the failures in the rest."""
        for turn in turns:
            if turn.kind != "note" and self._is_copied(turn):
                self._skipped_copies = True
            elif not (bisect_right(self._edges, turn.line) % 2 or self._answers_a_program(turn)):
                if turn.kind != "note":
                    self._own_start = self._own_start or turn.time
                    self._log.add(turn)
                yield turn

    def _is_copied(self, turn: Turn) -> bool:
        if not self.transcript.step:
            return False
        # With the text, since ids such as `1` would make any two transcripts forks of each other.
        name = f"{self.transcript.step}\0{turn.text[:200]}".encode("utf-8", "replace")
        step = int.from_bytes(hashlib.blake2b(name, digest_size=7).digest())
        self._steps.setdefault(step, int(turn.time.timestamp()) if turn.time else 0)
        return step in self._copied

    def _answers_a_program(self, turn: Turn) -> bool:
        return self.transcript.scripted and turn.kind == "agent" and is_one_element(turn.text)


def _edges(ranges: list[range]) -> list[int]:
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
