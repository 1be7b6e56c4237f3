"""Finding the problem that two texts both state."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher
from math import sqrt

from rumen.prose.profile import COMMON_RARITY, Rarity
from rumen.prose.statements import POSSIBLE, Statement
from rumen.text import cues
from rumen.text.words import is_specific, split_words, telling_stems

# One name in common is one component, and two may be chance.
LEAST_SHARED_WORDS = 3
# Each statement is treated as if it also held two rare words that match nothing.
BALLAST = 2.0
_COPY_WORDS, _COPY_SHARE = 8, 0.85
# An address, or the folders before a file's name, would be many words in common that say nothing.
_PLACES = re.compile(r"\w{2,10}://\S+|(?<![\w.@-])(?:[\w.@-]{1,80}[/\\]){1,20}(?=[\w-]{1,80}\.\w)")


@dataclass(frozen=True, slots=True)
class Weighed:
    """A statement as weighted stems."""

    statement: Statement
    words: dict[str, tuple[str, ...]]  # each uncommon word as written: its own stem, then those of its parts
    weights: dict[str, float]
    length: float

    def words_among(self, stems: set[str]) -> list[str]:
        """An identifier is among them as a whole, or by most of its parts."""
        return [
            word
            for word, own in self.words.items()
            if own[0] in stems or 2 * len(stems.intersection(own)) >= len(own)
        ]


@dataclass(frozen=True, slots=True)
class SharedProblem:
    mine: Weighed
    theirs: Weighed
    closeness: float  # the cosine of the two, times how sure it is that they state problems

    @property
    def stems(self) -> set[str]:
        return self.mine.weights.keys() & self.theirs.weights.keys()

    @property
    def is_one_wording(self) -> bool:
        """Whether one sentence is nearly a copy of the other. An error message does not count."""
        if cues.ERROR_MESSAGE.search(self.mine.statement.text):
            return False
        one, other = (split_words(each.statement.text.lower()) for each in (self.mine, self.theirs))
        in_order = sum(block.size for block in SequenceMatcher(None, one, other).get_matching_blocks())
        return in_order >= max(_COPY_WORDS, _COPY_SHARE * min(len(one), len(other)))

    @property
    def words(self) -> list[str]:
        """Those in common, as the memory writes them, the most telling first."""
        theirs = self.theirs
        return sorted(theirs.words_among(self.stems), key=lambda word: -theirs.weights[theirs.words[word][0]])


def weighed(statement: Statement, rarity: Rarity) -> Weighed:
    text = statement.text
    words, weights = {}, dict[str, float]()
    for word in split_words(_PLACES.sub(" ", text) if "/" in text or "\\" in text else text):
        stems = telling_stems(word)
        for stem in stems:  # an identifier is one word, however many parts it has
            rare = rarity.of_stem(stem)
            weights[stem] = max(weights.get(stem, 0), sqrt(rare / len(stems)))
            if stem == stems[0] and rare > COMMON_RARITY:
                words[word] = stems
    return Weighed(statement, words, weights, sqrt(sum(each**2 for each in weights.values()) + BALLAST))


def shared_problem(
    mine: Sequence[Weighed], theirs: Sequence[Weighed], least: int = LEAST_SHARED_WORDS
) -> SharedProblem | None:
    """The closest pair of statements that have at least so many words in common."""
    best, closest = None, 0.0
    anywhere = {stem for other in theirs for stem in other.weights}
    for one in mine:
        held = anywhere.intersection(one.weights)
        for other in theirs if len(held) >= least else ():
            stems = held.intersection(other.weights)
            if len(stems) < least or not _may_pair(one, other, stems):
                continue
            # Sorted, since a sum of floats depends on its order, and a set's order on the process.
            overlap = sum(sorted(one.weights[stem] * other.weights[stem] for stem in stems))
            certainty = one.statement.certainty * other.statement.certainty
            closeness = certainty * overlap / (one.length * other.length)
            if closeness > closest and min(_count(each.words_among(stems)) for each in (one, other)) >= least:
                best, closest = SharedProblem(one, other, closeness), closeness
    return best


def _may_pair(one: Weighed, other: Weighed, stems: set[str]) -> bool:
    """Two failed commands are compared by their causes, as snags, since an error's line is often generic.

    For that reason, a command's line and prose must have a name in common.
    """
    commands = [each for each in (one, other) if each.statement.speaker == "command"]
    if commands and (len(commands) == 2 or not any(map(is_specific, commands[0].words_among(stems)))):
        return False
    return max(one.statement.certainty, other.statement.certainty) > POSSIBLE


def _count(words: Sequence[str]) -> float:
    """Where a script has no spaces, its words are overlapping pairs of characters."""
    return sum(0.5 if len(word) <= 2 and not word.isascii() else 1 for word in words)
