"""What a row keeps when its text is gone: enough to recognise it and to bring it back, and no words."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any, Self
from uuid import UUID
from zlib import crc32

from pydantic import TypeAdapter

from rumen.model import Evidence, Insight, Origin, Question, StoredInsight, StoredQuestion, text_hash
from rumen.text.words import terms

# A text's words, each as one of so few numbers that every number stands for dozens of words.
Sketch = frozenset[int]
_NUMBERS = 4096
_MIN_SHARED = 4

Content = Insight | Question | StoredInsight | StoredQuestion


def sketch(text: str) -> Sketch:
    return _sketch(terms(text))


def _sketch(words: Iterable[str]) -> Sketch:
    return frozenset(crc32(word.encode()) % _NUMBERS for word in words)


def sketches(evidence: Iterable[Evidence]) -> frozenset[Sketch]:
    """Of each quote, and of the words that tied it to its session, since a quote may be the fix alone."""
    return frozenset(sketch(text) for one in evidence for text in (one.quote, " ".join(one.shared_words)))


def question_sketch(text: str, question: Question | StoredQuestion) -> Sketch:
    """Of the quoted words alone: every question of a kind has the others."""
    quotes = [one.quote for one in (question.subject, *question.evidence) if one]
    return _sketch(terms(text) & terms(" ".join(quotes)))


def alike(these: Iterable[Sketch], those: Iterable[Sketch], share: float) -> bool:
    """Whether one of these and one of those have that share of their words in common."""
    those = list(those)
    return any(
        (one and one == other and len(one) > 1)
        or len(one & other) >= max(_MIN_SHARED, share * (len(one) + len(other)) / 2)
        for one in these
        for other in those
    )


def home(project: str | None) -> str:
    """A project's name may be private too."""
    return text_hash(project or "")[:12]


@dataclass(frozen=True, slots=True)
class Watched:
    """A source that a row lost. When it is back, or changes, the row's sessions are due again."""

    id: UUID
    origin: Origin | None  # None where release 0.1.0 retracted the row, and kept no record of it
    text_hash: str | None  # as last seen. None while it is gone, private or excluded
    is_subject: bool = False


@dataclass(frozen=True, slots=True)
class Trace:
    """The `trace` column."""

    cited: tuple[UUID, ...] = ()  # in the order in which the user saw them
    occasions: frozenset[str] = frozenset()  # of a recurring problem
    problem: Sketch = frozenset()  # of the subject's quote, or of a question
    evidence: frozenset[Sketch] = frozenset()
    homes: frozenset[str] = frozenset()  # the subject's project, or all those of a recurring problem
    sessions: frozenset[UUID] = frozenset()  # those that give rise to the row
    watched: tuple[Watched, ...] = ()
    due_at: datetime | None = None  # its sessions are due until a job has done them after this
    acted_upon: bool | None = None  # these two as they were before the row was retracted
    backfilled: bool = False
    forgotten: bool = False  # on a question, which has no column for it

    @classmethod
    def read(cls, value: Any) -> "Trace":
        return _TRACE.validate_python(value or {})

    def value(self) -> Any:
        return _TRACE.dump_python(self, mode="json", exclude_defaults=True)

    def knowing(self, row: Content) -> Self:
        """This trace, and what the row says now."""
        subject, evidence = row.subject, row.evidence
        if not (subject or evidence):
            return self
        problem = sketch(subject.quote) if subject else frozenset()
        if isinstance(row, StoredQuestion):
            problem = question_sketch(row.question, row)
        sessions = [subject.session_id] if subject else [one.memory_id for one in evidence if one.is_session]
        return replace(
            self,
            cited=tuple(dict.fromkeys([*self.cited, *(one.memory_id for one in evidence)])),
            occasions=self.occasions | {one.occasion for one in evidence if one.occasion and not subject},
            problem=problem or self.problem,
            evidence=self.evidence | sketches(evidence),
            homes=self.homes | {home(one.project) for one in ([subject] if subject else evidence)},
            sessions=self.sessions.union(sessions),
        )

    def watching(self, more: Sequence[Watched]) -> Self:
        return replace(self, watched=tuple({one.id: one for one in (*more, *self.watched)}.values()))


_TRACE = TypeAdapter(Trace)
