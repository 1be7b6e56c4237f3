"""Scoring a memory against a query: how alike the whole texts are, and whether they state one problem."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property, lru_cache, partial
from typing import NamedTuple
from uuid import UUID

import numpy as np

from rumen.model.matches import Match, Signal
from rumen.model.sessions import DECISION_TYPES, TRANSCRIPT_TYPES, Memory
from rumen.privacy.own_text import clean
from rumen.privacy.scrub import strip_private
from rumen.prose.analysis import Analysis
from rumen.prose.fixes import NAMED_FIX
from rumen.prose.index import Index, Profile
from rumen.prose.occasions import Occasions
from rumen.prose.statements import (
    LEAST_SHARED_WORDS,
    STATEMENT,
    SharedProblem,
    same_problem,
    text_of,
)
from rumen.prose.vocabulary import Floats
from rumen.text.lexicon import FUNCTION_WORDS
from rumen.text.words import is_specific, split_words, terms

CITABLE = 0.7  # the similarity at a strength of 1
FIX_TYPES = DECISION_TYPES | {"bug_fix"}

# What each signal adds to the strength. `bench/fit.py` shows what other values would give.
WORDS_WEIGHT = 3.55
STATEMENT_WEIGHT = 2.9
SUPPORT_SHARE = 0.4  # of their weight, where the whole texts only support a shared statement
MEANING_WEIGHT, WORDS_BESIDE_MEANING = 1.29, 0.4
WORDS_ALONE = 0.7  # a pair keeps this share of its lexical strength, whatever its vectors say
# A typed query is answered by a memory that holds this share of it.
COVERAGE = 0.66
MAX_CITABLE_STRENGTH = 1.5

# Shared words count as evidence from this rarity up, and in full from the second.
_ORDINARY, _RARE = 0.1, 0.3
_ENOUGH_TYPED_WORDS = 0.9
# A text with more terms than this is about several things, and so is a session with twice a note's. Its
# cosine with any one of them is then low, so the two are also compared by their statements.
LONG_TEXT, UNEVEN = 150, 2
_NEIGHBOUR = 0.95
_SHOWN_SHARE = 0.7
_MAX_SHARED_WORDS = 8
_CACHED_TEXTS = 4_096


class Score(NamedTuple):
    """`strength` is the weighted sum of the signals, times `factor`."""

    strength: float
    parts: tuple[tuple[str, float, float], ...]  # each signal's name, raw value and weight
    factor: float = 1.0

    @classmethod
    def of(cls, *parts: tuple[str, float, float]) -> "Score":
        return cls(sum([raw * weight for _, raw, weight in parts]), parts)

    def times(self, factor: float) -> "Score":
        return Score(self.strength * factor, self.parts, self.factor * factor)

    def plus(self, name: str, raw: float, weight: float) -> "Score":
        scaled = [(signal, value, own * self.factor) for signal, value, own in self.parts]
        return Score.of((name, raw, weight), *scaled)

    def signals(self) -> dict[str, Signal]:
        """The similarity, shared out in proportion to what each signal added."""
        scale = self.factor * similarity_of(self.strength) / self.strength if self.strength else 0.0
        return {
            name: Signal(round(raw, 4), round(weight * self.factor, 4), round(raw * weight * scale, 9))
            for name, raw, weight in self.parts
        }


class Candidate(NamedTuple):
    memory: Memory
    similarity: float
    score: Score | None = None  # None where the similarity is the store's own
    meaning: float | None = None  # how close the vectors are, where known
    problem: SharedProblem | None = None  # where the two were compared by their statements
    same_problem: bool = True

    @property
    def by_statement(self) -> bool:
        return self.score is not None and self.score.parts[0][0] == STATEMENT


class _Overlap(NamedTuple):
    """What a query and one memory have in common."""

    cosine: float
    telling_words: float
    coverage: float  # the share of the query's words, by rarity, that the memory holds
    problem_words: float  # those in which the query states a problem
    size: int  # the memory's terms


class Scorer:
    def __init__(self, index: Index, occasions: Occasions) -> None:
        self.index = index
        self.occasions = occasions
        self.clean = lru_cache(_CACHED_TEXTS)(clean)
        # By text, since a session is first a query and then, as its stored copy, a candidate for others.
        self._analyze = lru_cache(_CACHED_TEXTS)(partial(Analysis, index))

    @cached_property
    def citable_strength(self) -> float:
        """The strength that counts as 1.

        In a store about one product, any report resembles some other by its component alone. So a match
        has to be as close as a usual note is to its own nearest neighbour.
        """
        return min(max(self.index.crowding * WORDS_WEIGHT, 1), MAX_CITABLE_STRENGTH)

    def analyze(self, cleaned: str, companions: Sequence[str] = (), *, typed: bool = False) -> Analysis:
        if companions or typed:
            return Analysis(self.index, cleaned, tuple(companions), typed=typed)
        return self._analyze(cleaned)

    def analysis(self, memory: Memory) -> Analysis:
        return self._analyze(self.clean(text_of(memory)))

    def rankings(self, query: Analysis) -> list[Floats]:
        """Quick scores of every row, which pick the shortlist: by the whole query, and by its problems."""
        index, stated = self.index, query.problem_terms
        return [index.cosines(query.profile), index.cosines(Profile(stated, index.rarity.of(stated)))]

    def score(
        self, query: Analysis, memories: Iterable[Memory], meanings: Mapping[UUID, float] | None = None
    ) -> list[Candidate]:
        """Score each memory against the query, and return them best first."""
        unique = list({memory.id: memory for memory in memories}.values())
        profiles = list(map(self.profile, unique))
        found = []
        for memory, profile, overlap in zip(unique, profiles, self._overlaps(query, profiles), strict=True):
            # The vectors of two texts that hold only routine words are close, and that means nothing.
            meaning = meanings.get(memory.id) if meanings and self.index.rarity.has_subject(profile) else None
            found.append(self._score_pair(query, memory, overlap, meaning))
        return ranked(found)

    def resemblance(self, query: Analysis, memories: Sequence[Memory]) -> list[Candidate]:
        """Like `score`, but by topic alone, whether or not the texts state a problem."""
        overlaps = self._overlaps(query, list(map(self.profile, memories)))
        scores = (_whole_score(overlap, None, typed=query.typed) for overlap in overlaps)
        pairs = zip(memories, scores, strict=True)
        return ranked(Candidate(memory, similarity_of(score.strength), score) for memory, score in pairs)

    def profile(self, memory: Memory) -> Profile:
        """As indexed, and so with its secrets: scrubbing every memory for the index is too slow."""
        row = self.index.rows.get(memory.id)
        return self.analysis(memory).profile if row is None else self.index.profile(row)

    def without_secrets(self, query: Analysis, candidate: Candidate) -> Candidate:
        """Score again if the memory holds a secret."""
        if candidate.score is None or not self._holds_secret(candidate.memory):
            return candidate
        (overlap,) = self._overlaps(query, [self.analysis(candidate.memory).profile])
        return self._score_pair(query, candidate.memory, overlap, candidate.meaning)

    def matched_on_hidden_text(self, query: Analysis, memory: Memory) -> bool:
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
        problem = candidate.problem or query.problem_shared_with(shown, least=1)
        by_session = memory.source_type in TRANSCRIPT_TYPES
        words = (
            candidate.problem.words if candidate.problem and by_session else self._shared_words(query, memory)
        )
        return Match(
            memory,
            similarity,
            signals,
            tuple(words[:_MAX_SHARED_WORDS]),
            shown.text,
            self.occasions.of(memory),
            statement=problem.theirs.statement.quote if problem else "",
            # A companion's words are not the session's to quote: nothing would retract them with the note.
            own_statement=problem.mine.statement.quote
            if problem and query.is_own_statement(problem.mine)
            else "",
            same_problem=self._states_typed_problem(query, memory) if query.typed else candidate.same_problem,
        )

    def named_fix(self, problem: Match, fix: Memory) -> Match:
        """The memory that the store names as the fix of a match, which it is then as close as."""
        return replace(
            problem,
            memory=fix,
            signals={NAMED_FIX: Signal(problem.similarity, 1.0, problem.similarity)},
            passage=self.analysis(fix).text,
            occasion=self.occasions.of(fix),
            statement="",
        )

    def _overlaps(self, query: Analysis, profiles: Sequence[Profile]) -> list[_Overlap]:
        if not profiles:
            return []
        sizes = [len(profile.terms) for profile in profiles]
        memory_of = np.arange(len(profiles)).repeat(sizes)
        their_terms, their_weights = map(np.concatenate, zip(*profiles, strict=True))
        own, problem_terms = query.profile, query.problem_terms  # both may add to the vocabulary
        in_query, in_problems = np.zeros((2, len(self.index.vocabulary.stems)), bool)
        in_query[own.terms] = in_problems[problem_terms] = True
        shared = np.flatnonzero(in_query.take(their_terms))
        at = own.terms.searchsorted(their_terms[shared])
        rarity = self.index.rarity.of(own.terms)
        telling = ((rarity - _ORDINARY) / (_RARE - _ORDINARY)).clip(0, 1)
        columns = own.weights[at] * their_weights[shared], telling[at], rarity[at] / (rarity.sum() or 1)
        sums = [np.bincount(memory_of[shared], column, len(profiles)).tolist() for column in columns]
        stated = np.bincount(memory_of[in_problems.take(their_terms)], minlength=len(profiles))
        return list(map(_Overlap, *sums, stated.tolist(), sizes))

    def _score_pair(
        self, query: Analysis, memory: Memory, overlap: _Overlap, meaning: float | None
    ) -> Candidate:
        """A search is answered by topic. For a session, the two texts must state one problem."""
        whole = _whole_score(overlap, meaning, typed=query.typed)
        if query.typed:
            return Candidate(memory, similarity_of(whole.strength), whole, meaning)
        whole = whole.times(1 / self.citable_strength)
        is_note = memory.source_type not in TRANSCRIPT_TYPES
        # A note is about one thing, so all of it is its statement.
        same = is_note and (overlap.problem_words >= 2 or self._is_about_a_problem(memory))
        score = whole if same else _as_neighbour(whole)
        diluted = overlap.size > LONG_TEXT or len(query.profile.terms) > min(LONG_TEXT, UNEVEN * overlap.size)
        compare_statements = not is_note or (diluted and overlap.problem_words >= LEAST_SHARED_WORDS)
        problem = query.problem_shared_with(self.analysis(memory)) if compare_statements else None
        if problem and not (query.is_chatter(problem.stems) and problem.is_one_wording):  # a habit or a paste
            support = whole.times(SUPPORT_SHARE)
            stated = support.plus(STATEMENT, problem.closeness, STATEMENT_WEIGHT / self.citable_strength)
            # Records from one template, such as Sirius's, share a statement whatever they are about.
            if not is_note and query.is_brief and self.analysis(memory).is_brief:
                stated = whole
            if stated.strength > score.strength:
                score, same = stated, True
        return Candidate(memory, similarity_of(score.strength), score, meaning, problem, same)

    def _is_about_a_problem(self, note: Memory) -> bool:
        return note.source_type in FIX_TYPES or bool(note.statement) or self.analysis(note).has_a_cue

    def _states_typed_problem(self, query: Analysis, memory: Memory) -> bool:
        """Whether the memory states a problem in the words that were typed, which are all statement."""
        if memory.source_type not in TRANSCRIPT_TYPES:
            return self._is_about_a_problem(memory)
        typed = terms(query.text)
        stated = (problem.weights.keys() for problem in self.analysis(memory).problems)
        return any(typed <= stems or same_problem(typed, stems) for stems in stated)

    def _shared_words(self, query: Analysis, memory: Memory) -> list[str]:
        """As the memory writes them: identifiers first, and then those that weigh most in both."""
        shown = self.analysis(memory)
        mine, theirs = query.profile, shown.profile if self._holds_secret(memory) else self.profile(memory)
        shared, here, there = np.intersect1d(mine.terms, theirs.terms, True, return_indices=True)
        weights = mine.weights[here] * theirs.weights[there] * self.index.rarity.of(shared)
        spellings = query.spellings | shown.spellings  # one side may have it only inside an identifier
        pairs = zip(shared.tolist(), weights.tolist(), strict=True)
        weight_of = {spellings[term]: weight for term, weight in pairs if term in spellings}
        return sorted(weight_of, key=lambda word: (not is_specific(word), -weight_of[word], word))

    def _holds_secret(self, memory: Memory) -> bool:
        text = text_of(memory)
        cleaned = self.clean(text)
        return cleaned != text and cleaned != strip_private(text)


def similarity_of(strength: float) -> float:
    """Rises from 0 towards 1, and passes CITABLE at a strength of 1."""
    return round(1 - float((1 - CITABLE) ** strength), 4)


def ranked(candidates: Iterable[Candidate]) -> list[Candidate]:
    return sorted(candidates, key=lambda candidate: (-candidate.similarity, candidate.memory.id.int))


def _whole_score(overlap: _Overlap, meaning: float | None, *, typed: bool) -> Score:
    """How alike the whole texts are. A word or two in common may be chance, and count for little."""
    trust = min(overlap.telling_words / LEAST_SHARED_WORDS, 1) ** 2
    score = Score.of(("words", overlap.cosine, WORDS_WEIGHT * trust))
    if meaning is not None:
        blended = score.times(WORDS_BESIDE_MEANING).plus("meaning", meaning, MEANING_WEIGHT)
        score = max(blended, score.times(WORDS_ALONE))
    if typed and overlap.telling_words >= _ENOUGH_TYPED_WORDS:
        # A few typed words are a small part of any memory, so what counts is that it holds them. The other
        # signals keep a quarter, to order the memories that hold every word.
        weight = 3 / 4 * overlap.coverage**2 / COVERAGE**3
        score = max(score, score.times(1 / 4).plus("coverage", overlap.coverage, weight))
    return score


def _as_neighbour(whole: Score) -> Score:
    """Scale a match by topic alone to just below the citable strength. Such matches keep their order."""
    return whole.times(_NEIGHBOUR / (1 + whole.strength**4) ** 0.25)
