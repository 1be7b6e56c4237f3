"""One text, prepared for comparison. Each part is worked out when it is first needed."""

from functools import cached_property

import numpy as np

from rumen.prose.index import Index, Profile, count_terms
from rumen.prose.statements import (
    LEAST_SHARED_WORDS,
    POSSIBLE,
    SharedProblem,
    WeightedStatement,
    certainty_of,
    shared_problem,
    statements,
    weighted,
)
from rumen.prose.vocabulary import Corpus, Flags, Ints
from rumen.text.sentences import sentences
from rumen.text.turns import is_conversation, speaker, split_lines
from rumen.text.words import rough_words

_BRIEF_WORDS = 30


class Analysis:
    def __init__(
        self, index: Index, text: str, companions: tuple[str, ...] = (), *, typed: bool = False
    ) -> None:
        """`text` is clean. `companions` are notes saved during the session. A `typed` text is a search."""
        self._index = index
        self.text = text if typed else index.without_boilerplate(text)
        self.companions = companions
        self.typed = typed
        self._indexed = None if typed or companions else index.indexed_session(self.text)

    @cached_property
    def passage(self) -> str:
        """The text without its chatter. A line that continues a dropped one inherits its speaker."""
        lines, spoken = split_lines(self.text)
        if not spoken:
            return "\n".join(lines)
        chosen, pending = [], ""
        for line, keep in zip(lines, self._kept_lines.tolist(), strict=False):
            marker = speaker(line)
            if keep:
                chosen.append(line if marker or not pending else f"{pending} {line}")
            pending = "" if keep else marker or pending
        return "\n".join(chosen)

    @cached_property
    def is_brief(self) -> bool:
        """Whether the text is a record of a line or two, and no conversation."""
        return not is_conversation(self.text) and len(self._corpus.words) <= _BRIEF_WORDS

    @cached_property
    def profile(self) -> Profile:
        if self._indexed:
            return self._indexed[1]
        counts = count_terms(self._corpus, self._kept_lines, self._corpus.text_bounds[[0, -1]])
        weights = self._index.rarity.weigh(counts)
        return Profile(weights.indices, weights.data)

    @cached_property
    def spellings(self) -> dict[int, str]:
        """How the text first writes each term that is a whole word."""
        vocabulary = self._index.vocabulary
        words = map(vocabulary.__getitem__, rough_words(" ".join([self.passage, *self.companions])))
        return {vocabulary.head[word]: vocabulary.written[word] for word in reversed(list(words))}

    @cached_property
    def statements(self) -> list[WeightedStatement]:
        found = (statement for text in (self.text, *self.companions) for statement in statements(text))
        weighed = (weighted(statement, self._index.rarity.of_stem) for statement in found)
        return [statement for statement in weighed if statement.weights]

    @cached_property
    def problems(self) -> list[WeightedStatement]:
        """The statements that have a cue."""
        return [stated for stated in self.statements if stated.statement.certainty > POSSIBLE]

    @cached_property
    def has_a_cue(self) -> bool:
        """Like `bool(problems)`, but it stops at the first."""
        return any(map(certainty_of, sentences(self.text)))

    @cached_property
    def problem_terms(self) -> Ints:
        # Reading the corpus adds the text's own stems to the vocabulary.
        numbers = (self._index.vocabulary if self._indexed else self._corpus.vocabulary).stems
        stems = {stem for stated in self.problems for stem in stated.stems}
        return np.array(sorted(numbers[stem] for stem in stems if stem in numbers), int)

    def problem_shared_with(self, other: "Analysis", least: int = LEAST_SHARED_WORDS) -> SharedProblem | None:
        return shared_problem(self.statements, other.statements, other._stated_stems, least)

    def is_own_statement(self, stated: WeightedStatement) -> bool:
        """Whether the statement is the text's own, and not a companion's."""
        return not self.companions or stated.statement in statements(self.text)

    def is_chatter(self, stems: frozenset[str]) -> bool:
        """Whether most of these stems were dropped with the text's chatter."""
        kept, numbers = set(self.profile.terms.tolist()), self._index.vocabulary.stems
        return 2 * sum(numbers.get(stem) in kept for stem in stems) < len(stems)

    @cached_property
    def _stated_stems(self) -> frozenset[str]:
        return frozenset[str]().union(*(stated.stems for stated in self.statements))

    @cached_property
    def _corpus(self) -> Corpus:
        return Corpus.of((self.text, *self.companions), self._index.vocabulary)

    @cached_property
    def _kept_lines(self) -> Flags:
        if self._indexed:
            return self._indexed[0]
        kept = self._index.chatter.subject_lines(self._corpus)
        return ~kept if self.typed and not kept.any() else kept  # a search is never all chatter
