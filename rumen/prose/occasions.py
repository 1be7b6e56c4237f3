"""Which memories are one piece of evidence: by link, by time, by their text, or as work that goes on."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import lru_cache
from operator import attrgetter

from rumen.model.sessions import TRANSCRIPT_TYPES, Memory, SessionRef, cross_project, known_project
from rumen.prose.fixes import find_fix
from rumen.prose.statements import same_problem
from rumen.sources.typed import is_document, prompts
from rumen.text import cues
from rumen.text.sentences import sentences
from rumen.text.turns import is_conversation, split_lines
from rumen.text.words import rough_words, terms

# A terminal left open for a month must not turn that month into one occasion.
LONGEST = timedelta(days=1)
# The hook writes a session's memory just before the session's row.
_HOOK_DELAY = timedelta(minutes=2)
_WITHOUT_A_USER = {"sirius"}  # in these sources, a program records what it met by itself
_COPY_SHARE = 0.8
_SHINGLE = 3
_COMPARED_CHARS = 20_000


# Within one sitting a user remembers what they did. After two weeks, even an open problem is news again.
SITTING = timedelta(hours=6)
REMEMBERED = timedelta(days=14)


@dataclass(slots=True)
class _Stretch:
    start: datetime
    end: datetime
    name: str


class Occasions:
    """Names the stretch of work that something belongs to, after the first session in it."""

    def __init__(self, sessions: Iterable[SessionRef]) -> None:
        sessions = list(sessions)
        self._parents = {ref.key: ref.forked_from for ref in sessions if ref.forked_from}
        self._names: dict[str, str] = {}
        self._stretches: dict[str | None, list[_Stretch]] = defaultdict(list)
        self._ends: dict[str | None, list[tuple[datetime, str]]] = defaultdict(list)
        for ref in sorted(sessions, key=lambda ref: (_start(ref), ref.key)):
            name = f"session:{ref.key}"
            if known_project(ref.project) and _start(ref) < ref.end:
                stretches = self._stretches[ref.project]
                if stretches and _start(ref) < min(stretches[-1].end, stretches[-1].start + LONGEST):
                    stretches[-1].end, name = max(stretches[-1].end, ref.end), stretches[-1].name
                else:
                    stretches.append(_Stretch(_start(ref), ref.end, name))
            self._names[ref.key] = name
            self._ends[ref.project].append((ref.end, ref.key))
        for ends in self._ends.values():
            ends.sort()

    def of_session(self, key: str) -> str:
        key = self.lineage(key)[-1]
        return self._names.get(key, f"session:{key}")

    def lineage(self, key: str) -> list[str]:
        """The session, the one that it was forked from, and so on."""
        keys = [key]
        while (parent := self._parents.get(keys[-1])) and parent not in keys:
            keys.append(parent)
        return keys

    def same_session_or_fork(self, one: Memory, other: Memory) -> bool:
        """Whether both come from one session, or from its forks."""
        first, second = self.session_key(one), self.session_key(other)
        return bool(first and second and self.lineage(first)[-1] == self.lineage(second)[-1])

    def session_key(self, memory: Memory) -> str | None:
        """The session that a memory is linked to, or else the one whose hook must have written it."""
        if memory.session_key or memory.source_type not in TRANSCRIPT_TYPES:
            return memory.session_key
        ends = self._ends.get(memory.project, [])
        at = bisect_left(ends, (memory.created_at, ""))
        near = [(abs(end - memory.created_at), key) for end, key in ends[max(at - 1, 0) : at + 1]]
        return min(near)[1] if near and min(near)[0] <= _HOOK_DELAY else None

    def of(self, memory: Memory) -> str:
        if key := self.session_key(memory):
            return self.of_session(key)
        stretches = self._stretches.get(memory.project, [])
        at = bisect_left(stretches, memory.created_at, key=lambda stretch: stretch.start)
        if at and memory.created_at <= stretches[at - 1].end:
            return stretches[at - 1].name
        return f"memory:{memory.id}"

    def same(self, one: Memory, other: Memory) -> bool:
        """Whether both are from one occasion. A note repeated weeks later, or elsewhere, is a second."""
        if self.of(one) == self.of(other):
            return True
        if one.project != other.project:
            return False
        close = abs(one.created_at - other.created_at) <= LONGEST
        if one.source_type in TRANSCRIPT_TYPES and other.source_type in TRANSCRIPT_TYPES:
            return are_one_transcript(one.content, other.content)
        return close and are_copies(one.content, other.content)


def _start(ref: SessionRef) -> datetime:
    return min(max(ref.start, ref.end - LONGEST), ref.end)


def belongs_to_session(memory: Memory, session: Memory) -> bool:
    """Whether the memory is linked to the session, or is in its project and repeats its text."""
    if memory.id == session.id or memory.session_key == session.session_key:
        return True
    if known_project(memory.project) != known_project(session.project):
        return False
    repeats = are_one_transcript if memory.source_type in TRANSCRIPT_TYPES else are_copies
    return repeats(memory.content, session.content)


def are_copies(one: str, other: str) -> bool:
    """Whether the texts are nearly the same."""
    if min(len(one), len(other)) * 3 < max(len(one), len(other)) * 2:
        return False
    mine, theirs = _shingles(one), _shingles(other)
    return len(mine & theirs) >= _COPY_SHARE * max(len(mine), len(theirs), 1)


def are_one_transcript(one: str, other: str) -> bool:
    """Whether both are states of one transcript: it has grown, or its window of messages has moved."""
    mine, theirs = _shingles(one), _shingles(other)
    if len(mine & theirs) >= _COPY_SHARE * max(min(len(mine), len(theirs)), 1):
        return True
    first, second = _lines(one), _lines(other)
    return _opens_with_end_of(first, second) or _opens_with_end_of(second, first)


def _opens_with_end_of(earlier: list[str], later: list[str]) -> bool:
    """The later text opens with the earlier one's last lines. Its very first line may have been cut."""
    return any(
        size >= 2 and earlier[-size:] == later[skip : skip + size] and sum(map(len, earlier[-size:])) >= 120
        for skip in (0, 1)
        for size in range(1, min(len(earlier), len(later) - skip, 200) + 1)
        if earlier[-size] == later[skip]
    )


@lru_cache(maxsize=512)
def _lines(text: str) -> list[str]:
    return split_lines(text)[0]


@lru_cache(maxsize=1_024)
def _shingles(text: str) -> frozenset[int]:
    """A hash of each run of a few words."""
    words = rough_words("\n".join(_lines(text))[:_COMPARED_CHARS].lower().replace(".", " "))
    if len(words) < _SHINGLE:
        return frozenset([hash(tuple(words))] if words else [])
    return frozenset(map(hash, zip(*(words[at:] for at in range(_SHINGLE)), strict=False)))


def is_continued_work(
    one: Memory, other: Memory, problem: frozenset[str], clean: Callable[[str], str]
) -> bool:
    """Whether the later of two sessions was set to work on what the earlier had in hand.

    That is so if its user brought the problem in, and did so in the same sitting, with a plan or a request
    for a review, or while it was still open. A problem that the agent runs into by itself is met again.
    `problem` holds the stems that the two statements share.
    """
    if (
        cross_project(one.project, other.project)
        or not {one.source_type, other.source_type} <= TRANSCRIPT_TYPES
        or {one.origin.kind, other.origin.kind} & _WITHOUT_A_USER
    ):
        return False
    gap = abs(one.created_at - other.created_at)
    if gap > REMEMBERED:
        return False
    earlier, later = (clean(memory.content) for memory in sorted((one, other), key=attrgetter("created_at")))
    requests = prompts(later) if is_conversation(later) else [later]
    on_the_problem = [request for request in requests if same_problem(problem, terms(request))]
    if not on_the_problem:
        return False
    if gap <= SITTING or any(
        is_document(request) or cues.TAKING_UP.search(request) for request in on_the_problem
    ):
        return True
    return not find_fix(sentences(earlier), problem)
