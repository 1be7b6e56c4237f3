"""What a row from prose keeps when its quotes are gone: ids to bring it back, and hashes to recognise it."""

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
# The share of their words that two texts about one problem have in common.
_IN_ONE_SESSION, _ACROSS_SESSIONS, _NEARLY_THE_SAME = 0.5, 0.6, 0.8


@dataclass(frozen=True, slots=True)
class Trace:
    """The column `trace`. A row that rests on failures has signatures instead."""

    cited: tuple[UUID, ...] = ()  # in the order in which the user saw them
    occasions: frozenset[str] = frozenset()  # of a recurring problem
    problem: Sketch = frozenset()  # of the subject's quote
    evidence: frozenset[Sketch] = frozenset()
    homes: frozenset[str] = frozenset()  # the subject's project, or all those of a recurring problem
    # The sources that it no longer quotes as they are, with their hashes as last seen. None: it was gone.
    lost: Mapping[UUID, str | None] = field(default_factory=dict)
    due_at: datetime | None = None  # one of them came back, so its sessions must be related after this
    acted_upon: bool | None = None  # these two as they were before the row was retracted
    backfilled: bool = False

    def including(self, subject: Subject | None, evidence: Sequence[Evidence]) -> Self:
        projects = [subject.project] if subject else [item.project for item in evidence]
        return replace(
            self,
            cited=tuple(dict.fromkeys([*self.cited, *(item.memory_id for item in evidence)])),
            occasions=self.occasions | {item.occasion for item in evidence if item.occasion and not subject},
            problem=_sketch(subject.quote if subject else "") or self.problem,
            evidence=self.evidence.union(*map(_sketches, evidence)),
            homes=self.homes.union(map(home, projects)),
        )

    def has_cited(self, sighting: Evidence) -> bool:
        return sighting.memory_id in self.cited or sighting.occasion in self.occasions

    def is_about(self, subject: Subject | None, evidence: Sequence[Evidence]) -> bool:
        """Whether these quotes, found for the row's own session, concern the row's problem."""
        quoted = {_sketch(subject.quote if subject else "")}.union(*map(_sketches, evidence))
        return _alike(quoted, [self.problem, *self.evidence], _IN_ONE_SESSION)

    def is_retold_by(self, item: Evidence) -> bool:
        """Whether a quote that was found for any session says what the row's evidence said."""
        return _alike(_sketches(item), self.evidence, _ACROSS_SESSIONS)

    def has_quoted(self, quote: str) -> bool:
        return _alike([_sketch(quote)], [self.problem, *self.evidence], _NEARLY_THE_SAME)


def home(project: str | None) -> str:
    """A project's name may be private too."""
    return text_hash(project or "")[:12]


def _sketch(text: str) -> Sketch:
    return frozenset(crc32(word.encode()) % _NUMBERS for word in terms(text))


def _sketches(item: Evidence) -> set[Sketch]:
    """Of the quote, and of the words that tied it to its session, since a quote may be the fix alone."""
    return {_sketch(item.quote), _sketch(" ".join(item.shared_words))}


def _alike(these: Iterable[Sketch], those: Iterable[Sketch], share: float) -> bool:
    """Whether one of these and one of those have that share of their words in common."""
    return any(
        (this == that and len(this) > 1)
        or len(this & that) >= max(_MIN_SHARED, share * (len(this) + len(that)) / 2)
        for this in these
        for that in those
    )
