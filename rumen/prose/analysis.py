"""Preparing one text for comparison: dropping its chatter, and weighing its terms by the index."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np

from rumen.prose.boilerplate import Boilerplate
from rumen.prose.chatter import Chatter
from rumen.prose.corpus import Corpus, Flags, Ints, bounds_of, look_up, spans
from rumen.prose.profile import OPENING_WORDS, Profile, Profiles, Rarity, Subjects
from rumen.prose.shared_problem import Weighed, weighed
from rumen.prose.statements import POSSIBLE, statements
from rumen.prose.vocabulary import Vocabulary
from rumen.text.turns import is_conversation, speaker, split_lines

PASSAGE_WORDS = 60
_LEAST_PASSAGE_WORDS, _LEAST_MESSAGE_WORDS = 10, 6
MAX_PASSAGES = 64
_FAILURE_WORTH = 0.5  # when passages compete for those places, against 1 for a rare identifier
_MAX_SHARED_WORDS = 8


@dataclass(frozen=True)
class Analysis:
    texts: tuple[str, ...]  # the text without its boilerplate, and then its companions
    rarity: Rarity
    passage: str  # the text without its chatter either
    vocabulary: Vocabulary  # which numbers the words
    words: Ints
    wholes: tuple[Profile, ...]  # the text; then, where it has companions, the text with them
    parts: tuple[Profile, ...]  # its passages that hold something specific
    failing: tuple[bool, ...] = ()  # for each of those: it is a message that tells of a failure
    typed: bool = False  # the user typed it as a search

    @cached_property
    def statements(self) -> list[Weighed]:
        found = (weighed(each, self.rarity) for text in self.texts for each in statements(text))
        return [each for each in found if each.weights]

    @cached_property
    def is_brief(self) -> bool:
        """Whether the text is a record of a line or two, and no conversation."""
        return len(self.words) <= PASSAGE_WORDS // 2 and not is_conversation(self.texts[0])

    def says(self, stated: Weighed) -> bool:
        """Whether the statement is the text's own, and not a companion's."""
        return len(self.texts) == 1 or stated.statement in statements(self.texts[0])

    def is_talk(self, stems: set[str]) -> bool:
        """Whether most of these stems went with the text's chatter."""
        kept = np.isin(list(map(self.vocabulary.numbers.of_stem, stems)), self.wholes[-1].terms)
        return 2 * int(kept.sum()) < len(stems)

    @cached_property
    def troubled(self) -> frozenset[int]:
        """The terms of the statements that have a cue."""
        stated = (each for each in self.statements if each.statement.certainty > POSSIBLE)
        return frozenset(self.vocabulary.numbers.of_stem(stem) for each in stated for stem in each.weights)

    @property
    def heads(self) -> Ints:
        """Each word's term."""
        return look_up(self.vocabulary.head, self.words)

    def spellings(self) -> dict[int, str]:
        """How the text first writes each term."""
        written = (self.vocabulary.written[word] for word in self.words[::-1].tolist())
        return dict(zip(self.heads[::-1].tolist(), written, strict=True))


@dataclass(frozen=True, slots=True)
class Analyzer:
    vocabulary: Vocabulary
    chatter: Chatter
    rarity: Rarity
    boilerplate: Boilerplate

    def analyze(self, text: str, companions: Sequence[str] = (), *, typed: bool = False) -> Analysis:
        """`companions` are notes saved during the session. A `typed` search is never all chatter."""
        written = (text if typed else self.boilerplate.strip(text), *companions)
        texts = [split_lines(each) for each in written]
        corpus = self._corpus(texts)
        vocabulary = corpus.vocabulary
        kept = self.chatter.subject_lines(corpus)
        if typed and not kept.any():
            kept = ~kept
        subjects = Subjects.of(corpus, kept)
        wholes = [(0, int(subjects.bounds[1]))] + [(0, len(subjects.words))] * bool(companions)
        spoken = bool(corpus.spoken[0])
        parts = self._passages(vocabulary, subjects.words, np.diff(corpus.line_bounds)[kept], spoken)
        if companions:
            parts += zip(subjects.bounds[1:-1].tolist(), subjects.bounds[2:].tolist(), strict=True)
        starts, ends = np.array(wholes + parts).T
        chosen = spans(starts, ends - starts)
        views = Subjects(subjects.words[chosen], subjects.places[chosen], bounds_of(ends - starts))
        if spoken:  # any message may open a subject, however late it comes
            first = views.bounds[len(wholes)]
            within = (chosen - np.repeat(starts, ends - starts))[first:]
            views.places[first:] = np.minimum(views.places[first:], within * (within >= OPENING_WORDS))
        counted = Profiles.count(views, vocabulary)
        counted.weigh(self.rarity)
        profiles = tuple(counted[at] for at in range(len(counted)))
        failures = bounds_of(look_up(vocabulary.failure, subjects.words))
        return Analysis(
            written,
            self.rarity,
            _join(texts[0][0], kept),
            vocabulary,
            subjects.words,
            profiles[: len(wholes)],
            profiles[len(wholes) :],
            tuple(spoken and bool(failures[end] > failures[start]) for start, end in parts),
            typed,
        )

    def skim(self, text: str, profile: Profile) -> Analysis:
        """A quicker `analyze`, for a text whose profile is known and whose passages are not needed."""
        text = self.boilerplate.strip(text)
        lines, spoken = split_lines(text)
        corpus = self._corpus([(lines, spoken)])
        passage, words = "\n".join(lines), corpus.words
        if spoken:
            kept = self.chatter.subject_lines(corpus)
            passage, words = _join(lines, kept), Subjects.of(corpus, kept).words
        return Analysis((text,), self.rarity, passage, corpus.vocabulary, words, (profile,), ())

    def shared_words(self, one: Analysis, other: Analysis) -> tuple[str, ...]:
        """The words that weigh most in both, as `other` writes them."""
        mine, theirs = one.wholes[-1], other.wholes[-1]
        terms, here, there = np.intersect1d(mine.terms, theirs.terms, True, return_indices=True)
        weights = mine.weights[here] * theirs.weights[there] * self.rarity.of(terms)
        spellings = one.spellings() | other.spellings()  # one side may have it only inside an identifier
        pairs = zip(terms.tolist(), weights.tolist(), strict=True)
        found = [(-weight, spellings[term]) for term, weight in pairs if term in spellings]
        return tuple(word for _, word in sorted(found)[:_MAX_SHARED_WORDS])

    def _corpus(self, texts: Sequence[tuple[list[str], bool]]) -> Corpus:
        try:
            return Corpus.of(texts, self.vocabulary)
        except KeyError:  # a text with a new word gets a vocabulary of its own, so the index stays as it is
            return Corpus.of(texts, Vocabulary(self.vocabulary.numbers))

    def _passages(
        self, vocabulary: Vocabulary, words: Ints, line_sizes: Ints, spoken: bool
    ) -> list[tuple[int, int]]:
        """Word ranges to compare by themselves: single lines, and overlapping runs of lines."""
        if len(words) <= PASSAGE_WORDS:
            return []
        cuts, end = [0], 0
        for size in line_sizes.tolist():
            end += size
            while end - cuts[-1] > PASSAGE_WORDS * 3 // 2:
                cuts.append(cuts[-1] + PASSAGE_WORDS)
            if end - cuts[-1] >= PASSAGE_WORDS // 3:
                cuts.append(end)
        cuts += [end] * (cuts[-1] < end)
        runs = list(zip(cuts, cuts[2:], strict=False)) or list(pairwise(cuts))
        lines = pairwise(bounds_of(line_sizes).tolist())
        least = _LEAST_MESSAGE_WORDS if spoken else _LEAST_PASSAGE_WORDS
        runs = sorted({*runs, *(line for line in lines if line[1] - line[0] >= least)})
        rarity = self.rarity.of(look_up(vocabulary.head, words))
        specific = rarity * look_up(vocabulary.specific, words)
        if spoken:
            specific = np.maximum(specific, _FAILURE_WORTH * look_up(vocabulary.failure, words))
        listed = specific.tolist()
        best = {run: max(listed[run[0] : run[1]]) for run in runs}
        return sorted((run for run in runs if best[run]), key=lambda run: -best[run])[:MAX_PASSAGES]


def _join(lines: list[str], kept: Flags) -> str:
    """The kept lines. One that continues a dropped line inherits its speaker."""
    chosen, pending = [], ""
    for line, keep in zip(lines, kept.tolist(), strict=False):
        marker = speaker(line)
        if keep:
            chosen.append(line if marker or not pending else f"{pending} {line}")
        pending = "" if keep else marker or pending
    return "\n".join(chosen)
