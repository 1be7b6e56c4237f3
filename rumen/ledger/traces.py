"""What a row keeps when its text is gone: enough to recognise it and to bring it back, and no words."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Self
from uuid import UUID
from zlib import crc32

from rumen.model.evidence import Evidence, Subject
from rumen.model.keys import text_hash
from rumen.text.words import terms

# A text's words, each as one of so few numbers that every number stands for dozens of words.
Sketch = frozenset[int]
_NUMBERS = 4096
_MIN_SHARED = 4


@dataclass(frozen=True, slots=True)
class Trace:
    """The `trace` column of a row from prose. A row that rests on failures has signatures instead."""

    cited: tuple[UUID, ...] = ()  # in the order in which the user saw them
    occasions: frozenset[str] = frozenset()  # of a recurring problem
    problem: Sketch = frozenset()  # of the subject's quote, or of a question
    evidence: frozenset[Sketch] = frozenset()
    homes: frozenset[str] = frozenset()  # the subject's project, or all those of a recurring problem
    sessions: frozenset[UUID] = frozenset()  # those that give rise to the row
    # The sources that it no longer quotes as they are, with their hashes as last seen. None: it was away.
    lost: Mapping[UUID, str | None] = field(default_factory=dict)
    due_at: datetime | None = None  # one of them came back, so its sessions must be related after this
    acted_upon: bool | None = None  # these two as they were before the row was retracted
    backfilled: bool = False

    def including(self, subject: Subject | None, evidence: Sequence[Evidence], question: str = "") -> Self:
        if not (subject or evidence):
            return self
        if question:
            problem = question_sketch(question, subject, evidence)
        else:
            problem = sketch(subject.quote if subject else "")
        if subject:
            sessions, projects, occasions = {subject.session_id}, [subject.project], set()
        else:
            sessions = {item.memory_id for item in evidence if item.is_session}
            projects = [item.project for item in evidence]
            occasions = {item.occasion for item in evidence if item.occasion}
        return replace(
            self,
            cited=tuple(dict.fromkeys([*self.cited, *(item.memory_id for item in evidence)])),
            occasions=self.occasions | occasions,
            problem=problem or self.problem,
            evidence=self.evidence | sketches(evidence),
            homes=self.homes.union(map(home, projects)),
            sessions=self.sessions | sessions,
        )


def sketch(text: str) -> Sketch:
    return _sketch(terms(text))


def _sketch(words: Iterable[str]) -> Sketch:
    return frozenset(crc32(word.encode()) % _NUMBERS for word in words)


def sketches(evidence: Iterable[Evidence]) -> frozenset[Sketch]:
    """Of each quote, and of the words that tied it to its session, since a quote may be the fix alone."""
    return frozenset(sketch(text) for item in evidence for text in (item.quote, " ".join(item.shared_words)))


def question_sketch(text: str, subject: Subject | None, evidence: Sequence[Evidence]) -> Sketch:
    """Of the quoted words alone: every question of a kind has the others."""
    quotes = [item.quote for item in (subject, *evidence) if item]
    return _sketch(terms(text) & terms(" ".join(quotes)))


def alike(these: Iterable[Sketch], those: Iterable[Sketch], share: float) -> bool:
    """Whether one of these and one of those have that share of their words in common."""
    those = list(those)
    return any(
        (this == that and len(this) > 1)
        or len(this & that) >= max(_MIN_SHARED, share * (len(this) + len(that)) / 2)
        for this in these
        for that in those
    )


def home(project: str | None) -> str:
    """A project's name may be private too."""
    return text_hash(project or "")[:12]
