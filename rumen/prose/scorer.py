"""Where a score is made: how alike the whole texts are, and then whether they state one problem."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from uuid import UUID

from rumen.model import DECISION_TYPES, TRANSCRIPT_TYPES, Match, Memory, Signal
from rumen.privacy.own_text import clean
from rumen.privacy.scrub import strip_private
from rumen.prose.analysis import Analysis
from rumen.prose.bar import bar_of
from rumen.prose.features import measure
from rumen.prose.fixes import NAMED_FIX
from rumen.prose.index import LONG_TEXT, Index
from rumen.prose.occasions import Occasions
from rumen.prose.profile import Profile
from rumen.prose.shared_problem import LEAST_SHARED_WORDS, SharedProblem, shared_problem
from rumen.prose.statements import POSSIBLE, STATEMENT, text_of
from rumen.prose.weights import FITTED, Score, Weights, as_neighbour, weigh, with_statement
from rumen.text.lexicon import FUNCTION_WORDS
from rumen.text.words import split_words, terms

FIX_TYPES = DECISION_TYPES | {"bug_fix"}
_SHOWN_SHARE = 0.7
# The cues miss some problems, so a note can still match where only one of the two is seen to state it.
_ONE_SIDED = 0.85
_MAX_SHARED_WORDS = 8


@dataclass(frozen=True, slots=True)
class Candidate:
    memory: Memory
    similarity: float
    score: Score | None = None  # None where the similarity is the store's own
    meaning: float | None = None
    problem: SharedProblem | None = None  # known here only where the memory is a session's
    same_problem: bool = True

    @property
    def by_statement(self) -> bool:
        return self.score is not None and STATEMENT in self.score.names

    def times(self, factor: float) -> "Candidate":
        if not self.score or not self.same_problem:
            return self
        score = self.score.times(factor)
        return replace(self, similarity=score.similarity, score=score)


class Scorer:
    def __init__(self, index: Index, occasions: Occasions, weights: Weights = FITTED) -> None:
        self._index = index
        self._analyzer = index.analyzer
        self._weights = weights
        self.occasions = occasions
        self.clean = lru_cache(maxsize=4_096)(clean)
        self.analysis = lru_cache(maxsize=4_096)(self._analysis)

    @cached_property
    def bar(self) -> float:
        return bar_of(self._index)

    def score(
        self, query: Analysis, memories: Iterable[Memory], meanings: Mapping[UUID, float] | None = None
    ) -> list[Candidate]:
        """Score each memory against the query, and return them best first."""
        return ranked(self._judged(query, each) for each in self.resemblance(query, memories, meanings))

    def resemblance(
        self, query: Analysis, memories: Iterable[Memory], meanings: Mapping[UUID, float] | None = None
    ) -> list[Candidate]:
        """Like `score`, but by topic alone, whether or not the texts state a problem."""
        unique = list({memory.id: memory for memory in memories}.values())
        if not unique:
            return []
        views, rarity = [self._views(memory) for memory in unique], self._index.rarity
        # The vectors of two texts that hold only routine words are close, and that means nothing.
        closeness = [
            meanings.get(memory.id) if meanings and rarity.has_subject(whole) else None
            for memory, (whole, *_) in zip(unique, views, strict=True)
        ]
        scores = weigh(measure(query, views, rarity), closeness, self._weights)
        found = zip(unique, scores, closeness, strict=True)
        return ranked(Candidate(memory, each.similarity, each, meaning) for memory, each, meaning in found)

    def without_secrets(self, query: Analysis, candidate: Candidate) -> Candidate:
        """Score again if the memory holds a secret. Scrubbing every memory for the index is too slow."""
        memory = candidate.memory
        if candidate.score is None or self._indexed_as_shown(memory):
            return candidate
        shown = self.analysis(memory)
        views = [*shown.wholes, *(shown.parts if len(shown.wholes[0].terms) > LONG_TEXT else ())]
        (again,) = weigh(measure(query, [views], self._index.rarity), [candidate.meaning], self._weights)
        return self._judged(query, Candidate(memory, again.similarity, again, candidate.meaning))

    def rests_on_hidden(self, query: Analysis, memory: Memory) -> bool:
        """Whether the store's search can only have matched on a private block, a secret or Rumen's text."""
        cleaned = self.clean(memory.content)
        if cleaned == memory.content:
            return False
        asked = set(split_words(query.passage.lower())) - FUNCTION_WORDS
        shown, seen = (len(asked.intersection(split_words(t.lower()))) for t in (cleaned, memory.content))
        return not cleaned.strip() or shown < _SHOWN_SHARE * seen

    def match(self, query: Analysis, candidate: Candidate) -> Match:
        """The candidate, with all that is needed to quote and explain it."""
        memory, similarity, shown = candidate.memory, candidate.similarity, self.analysis(candidate.memory)
        signals = (
            candidate.score.signals() if candidate.score else {"store": Signal(similarity, 1.0, similarity)}
        )
        problem = candidate.problem or shared_problem(query.statements, shown.statements, least=1)
        words = candidate.problem.words if candidate.problem else self._analyzer.shared_words(query, shown)
        return Match(
            memory,
            similarity,
            signals,
            tuple(words[:_MAX_SHARED_WORDS]),
            shown.texts[0],
            self.occasions.of(memory),
            statement=problem.theirs.statement.quote if problem else "",
            # A companion's words are not the session's to quote: nothing would retract them with the note.
            own_statement=problem.mine.statement.quote if problem and query.says(problem.mine) else "",
            same_problem=self._answers(query, memory) if query.typed else candidate.same_problem,
        )

    def named_fix(self, problem: Match, fix: Memory) -> Match:
        """The memory that the store names as the fix of a match, which it is then as close as."""
        return replace(
            problem,
            memory=fix,
            signals={NAMED_FIX: Signal(problem.similarity, 1.0, problem.similarity)},
            passage=self.analysis(fix).texts[0],
            occasion=self.occasions.of(fix),
            statement="",
        )

    def _judged(self, query: Analysis, alike: Candidate) -> Candidate:
        """A search is answered by topic. For a session, the two texts must state one problem."""
        if query.typed or not alike.score:
            return alike
        memory, whole, problem = alike.memory, alike.score.times(1 / self.bar), None
        score, same = as_neighbour(whole), False
        if memory.source_type in TRANSCRIPT_TYPES:
            problem = shared_problem(query.statements, self.analysis(memory).statements)
            # Talk that comes again in the same words is a habit or a paste.
            if problem and not (query.is_talk(problem.stems) and problem.is_one_wording):
                stated = with_statement(alike.score, problem.closeness).times(1 / self.bar)
                if query.is_brief and self.analysis(memory).is_brief:  # both are all statement
                    stated = whole
                if stated.strength > score.strength:
                    score, same = stated, True
        elif sides := self._is_stated_in(query, memory) + self._is_all_statement(memory):
            score, same = whole if sides == 2 else whole.times(_ONE_SIDED), True
        return Candidate(memory, score.similarity, score, alike.meaning, problem, same)

    def _is_stated_in(self, query: Analysis, note: Memory) -> bool:
        """Whether the query states a problem in words of the note."""
        return len(query.troubled.intersection(self._views(note)[0].terms.tolist())) >= 2

    def _is_all_statement(self, note: Memory) -> bool:
        if note.source_type in FIX_TYPES or note.statement:
            return True
        return any(each.statement.certainty > POSSIBLE for each in self.analysis(note).statements)

    def _answers(self, query: Analysis, memory: Memory) -> bool:
        """Whether the memory states a problem in the words that were typed, which are all statement."""
        if memory.source_type not in TRANSCRIPT_TYPES:
            return self._is_all_statement(memory)
        typed = terms(query.texts[0])
        stated = (each for each in self.analysis(memory).statements if each.statement.certainty > POSSIBLE)
        return any(len(typed & each.weights.keys()) >= min(len(typed), LEAST_SHARED_WORDS) for each in stated)

    def _indexed_as_shown(self, memory: Memory) -> bool:
        text = text_of(memory)
        cleaned = self.clean(text)
        return cleaned == text or cleaned == strip_private(text)

    def _analysis(self, memory: Memory) -> Analysis:
        row, text = self._index.rows.get(memory.id), self.clean(text_of(memory))
        if row is not None and self._indexed_as_shown(memory):
            profile = self._index.profile(row)
            if len(profile.terms) <= LONG_TEXT:
                return self._analyzer.skim(text, profile)
        return self._analyzer.analyze(text)

    def _views(self, memory: Memory) -> list[Profile]:
        row = self._index.rows.get(memory.id)
        whole = self.analysis(memory).wholes[0] if row is None else self._index.profile(row)
        return [whole, *(self.analysis(memory).parts if len(whole.terms) > LONG_TEXT else ())]


def ranked(candidates: Iterable[Candidate]) -> list[Candidate]:
    return sorted(candidates, key=lambda each: (-each.similarity, each.memory.id))
