"""The sentences in which a text says what went wrong, and the problem that two texts both state."""

import re
from collections.abc import Callable, Iterator, Sequence, Set
from dataclasses import dataclass
from difflib import SequenceMatcher
from functools import lru_cache
from math import hypot, sqrt

from rumen.model.evidence import Evidence
from rumen.model.matches import Match
from rumen.model.sessions import Memory, TurnKind
from rumen.privacy.scrub import strip_private
from rumen.text import cues
from rumen.text.sentences import Sentence, joined, sentences
from rumen.text.words import is_specific, split_words, telling_stems, terms

# How sure it is that a sentence states a problem: it names a failure, it says that something is amiss,
# or it has no cue, but is what a person opened their message with.
SURE, LIKELY, POSSIBLE = 1.0, 0.8, 0.7
MAX_STATEMENTS = 40
# How the occasion is named on which a note was saved once more.
SAVED_AGAIN = "again:"
# The signal of a match between two sessions that state one problem.
STATEMENT = "statement"

# One name in common is one component, and two may be chance.
LEAST_SHARED_WORDS = 3
COMMON_RARITY = 0.15  # up to which a word is too common to count among them
# Each statement is treated as if it also held two rare words that match nothing.
_LENGTH_SMOOTHING = 2.0
_COPY_WORDS, _COPY_SHARE = 8, 0.85
# An address, or the folders before a file's name, would be many words in common that say nothing.
_PLACES = re.compile(r"\w{2,10}://\S+|(?<![\w.@-])(?:[\w.@-]{1,80}[/\\]){1,20}(?=[\w-]{1,80}\.\w)")


# A cue in a name (`errors.ts`, `--fail-fast`, "the Error Summary Page") or an address says nothing.
# In an exception's name it does.
_NAMES = re.compile(
    r"`(?![\w.]*(?:Error|Exception)`|E[A-Z]{4,}`)[^` ]{1,200}`|(?<!\S)\S{0,200}/\S*"
    r"|\b[A-Z][a-z]+(?: [A-Z][a-z]+){2,9}\b"
)


@dataclass(frozen=True, slots=True)
class Statement:
    text: str
    quote: str  # with the line that it announces, if it ends in a colon
    certainty: float
    speaker: TurnKind


@dataclass(frozen=True, slots=True)
class WeightedStatement:
    """A statement as weighted stems."""

    statement: Statement
    words: dict[str, tuple[str, ...]]  # each uncommon word as written: its own stem, then those of its parts
    weights: dict[str, float]
    stems: frozenset[str]  # the keys of `weights`
    length: float

    def words_among(self, stems: frozenset[str]) -> list[str]:
        """An identifier is among them as a whole, or by most of its parts."""
        return [
            word
            for word, own in self.words.items()
            if own[0] in stems or 2 * len(stems.intersection(own)) >= len(own)
        ]


@dataclass(frozen=True, slots=True)
class SharedProblem:
    mine: WeightedStatement
    theirs: WeightedStatement
    closeness: float  # the cosine of the two, times how sure it is that they state problems

    @property
    def stems(self) -> frozenset[str]:
        return self.mine.stems & self.theirs.stems

    @property
    def is_one_wording(self) -> bool:
        """Whether one sentence is nearly a copy of the other. An error message does not count."""
        if cues.ERROR_MESSAGE.search(self.mine.statement.text):
            return False
        one, other = (split_words(side.statement.text.lower()) for side in (self.mine, self.theirs))
        in_order = sum(block.size for block in SequenceMatcher(None, one, other).get_matching_blocks())
        return in_order >= max(_COPY_WORDS, _COPY_SHARE * min(len(one), len(other)))

    @property
    def words(self) -> list[str]:
        """Those in common, as the memory writes them, the most telling first."""
        theirs = self.theirs
        return sorted(theirs.words_among(self.stems), key=lambda word: -theirs.weights[theirs.words[word][0]])


def text_of(memory: Memory) -> str:
    """The memory's raw text, after the failing line where its store keeps that apart."""
    if not memory.statement or memory.statement in memory.content:
        return memory.content
    # Each part loses its private blocks alone, or an open tag in one would hide or bare the other.
    return f"{strip_private(memory.statement)}\n{strip_private(memory.content)}"


def statements(text: str) -> list[Statement]:
    """In the text's order. Of very many, the surest."""
    found = list(_statements(sentences(text)))
    surest = sorted(range(len(found)), key=lambda at: -found[at].certainty)[:MAX_STATEMENTS]
    return [found[at] for at in sorted(surest)]


def by_statement(item: Match | Evidence) -> bool:
    return STATEMENT in item.signals


def shared_terms(item: Match | Evidence) -> frozenset[str]:
    """The terms that tie a memory to its session."""
    return terms(" ".join(item.shared_words))


def reports_trouble(line: str) -> bool:
    """Whether the line opens by stating a problem, or quotes an error. "Check for errors" does neither."""
    opening = sentences(line)[:1]
    return any(map(certainty_of, opening)) or bool(cues.ERROR_MESSAGE.search(line))


def certainty_of(sentence: Sentence) -> float:
    """0 for a sentence that states no problem: an order, a plan, a change that was made, or good news."""
    return _certainty(sentence.text, sentence.speaker, sentence.is_code)


@lru_cache(maxsize=20_000)  # a sentence is read for its problem and for its fix, and checkpoints repeat it
def _certainty(words: str, speaker: TurnKind, is_code: bool) -> float:
    if words.startswith("|"):
        return 0
    if is_code:
        return SURE if cues.ERROR_MESSAGE.search(words) else 0
    if not cues.ANY_TROUBLE.search(words):  # as in most sentences, which one pass then settles
        return 0
    claim = cues.ABSENT.blank(_NAMES.sub("it", words))
    if cues.ORDER.search(words):
        return LIKELY if cues.ASKS_WHY.search(claim) else 0
    if speaker == "agent" and cues.CHANGE_TOLD.search(words):
        return 0
    if cues.FAILURE.search(claim) or cues.DIAGNOSIS.search(claim):
        return SURE
    if cues.COMPLAINT.search(claim):
        return 0 if cues.WAVED_OFF.search(words) else SURE
    return LIKELY if cues.AMISS.search(claim) and not cues.UNTRACKED.search(claim) else 0


def _statements(text: Sequence[Sentence]) -> Iterator[Statement]:
    for at, sentence in enumerate(text):
        certainty = certainty_of(sentence)
        if not certainty and sentence.speaker in ("user", "note") and not sentence.is_code:
            opens = at == 0 or text[at - 1].turn != sentence.turn
            certainty = POSSIBLE if opens and not cues.ORDER.search(sentence.text) else 0
        if certainty:
            length = 2 if sentence.text.endswith(":") else 1
            told = [line for line in text[at : at + length] if line.turn == sentence.turn]
            quote = joined(told).removesuffix(" …") + ("…" if told[-1].is_cut else "")
            yield Statement(sentence.text, quote, certainty, sentence.speaker)


def weighted(statement: Statement, rarity_of: Callable[[str], float]) -> WeightedStatement:
    text = statement.text
    words, weights = {}, dict[str, float]()
    for word in split_words(_PLACES.sub(" ", text) if "/" in text or "\\" in text else text):
        if not (stems := telling_stems(word)):
            continue
        if rarity_of(stems[0]) > COMMON_RARITY:
            words[word] = stems
        for stem in stems:  # an identifier is one word, however many parts it has
            weight = sqrt(rarity_of(stem) / len(stems))
            if weight >= weights.get(stem, 0):
                weights[stem] = weight
    length = hypot(*weights.values(), sqrt(_LENGTH_SMOOTHING))
    return WeightedStatement(statement, words, weights, frozenset(weights), length)


def same_problem(words: Set[str], others: Set[str]) -> bool:
    """Whether two sets of terms name one problem: they share a few and half of the smaller, or all of it."""
    shared, smaller = len(words & others), min(len(words), len(others))
    return shared >= max(LEAST_SHARED_WORDS, smaller // 2) or shared == smaller > 1


def shared_problem(
    mine: Sequence[WeightedStatement],
    theirs: Sequence[WeightedStatement],
    their_stems: frozenset[str],
    least: int = LEAST_SHARED_WORDS,
) -> SharedProblem | None:
    """The closest pair of statements that have at least so many words in common."""
    best, closest = None, 0.0
    for own in mine:
        held = their_stems & own.stems
        for other in theirs if len(held) >= least else ():
            stems = other.stems & held
            if len(stems) < least or not _may_pair(own, other, stems):
                continue
            # Sorted, since a sum of floats depends on its order, and a set's order on the process.
            overlap = sum(sorted(own.weights[stem] * other.weights[stem] for stem in stems))
            certainty = own.statement.certainty * other.statement.certainty
            closeness = certainty * overlap / (own.length * other.length)
            if (
                closeness > closest
                and min(_word_count(side.words_among(stems)) for side in (own, other)) >= least
            ):
                best, closest = SharedProblem(own, other, closeness), closeness
    return best


def _may_pair(one: WeightedStatement, other: WeightedStatement, stems: frozenset[str]) -> bool:
    """Two failed commands are compared by their causes, as snags, since an error's line is often generic.

    For that reason, a command's line and prose must have a name in common.
    """
    commands = [side for side in (one, other) if side.statement.speaker == "command"]
    if commands and (len(commands) == 2 or not any(map(is_specific, commands[0].words_among(stems)))):
        return False
    return max(one.statement.certainty, other.statement.certainty) > POSSIBLE


def _word_count(words: Sequence[str]) -> float:
    """Where a script has no spaces, its words are overlapping pairs of characters."""
    return sum(0.5 if len(word) <= 2 and not word.isascii() else 1 for word in words)
