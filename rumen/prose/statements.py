"""The sentences in which a text says what went wrong."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from rumen.model import Evidence, Match, Memory, TurnKind
from rumen.privacy.scrub import strip_private
from rumen.text import cues
from rumen.text.sentences import Sentence, joined, sentences
from rumen.text.words import terms

# How sure it is that a sentence states a problem: it names a failure, it says that something is amiss,
# or it has no cue, but is what a person opened their message with.
SURE, LIKELY, POSSIBLE = 1.0, 0.8, 0.7
MAX_STATEMENTS = 40
# How the occasion is named on which a note was saved once more.
SAVED_AGAIN = "again:"
# The signal of a match between two sessions that state one problem.
STATEMENT = "statement"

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
    words = sentence.text
    if words.startswith("|"):
        return 0
    if sentence.is_code:
        return SURE * bool(cues.ERROR_MESSAGE.search(words))
    claim = cues.ABSENT.blank(_NAMES.sub("it", words))
    if cues.ORDER.search(words):
        return LIKELY * bool(cues.ASKS_WHY.search(claim))
    if sentence.speaker == "agent" and cues.CHANGE_TOLD.search(words):
        return 0
    if cues.FAILURE.search(claim) or cues.COMPLAINT.search(claim) or cues.DIAGNOSIS.search(claim):
        return SURE
    return LIKELY * bool(cues.AMISS.search(claim))


def _statements(text: Sequence[Sentence]) -> Iterator[Statement]:
    for at, sentence in enumerate(text):
        certainty = certainty_of(sentence)
        if not certainty and sentence.speaker in ("user", "note") and not sentence.is_code:
            opens = at == 0 or text[at - 1].turn != sentence.turn
            certainty = POSSIBLE * (opens and not cues.ORDER.search(sentence.text))
        if certainty:
            told = [
                each for each in text[at : at + 1 + sentence.text.endswith(":")] if each.turn == sentence.turn
            ]
            quote = joined(told).removesuffix(" …") + "…" * told[-1].is_cut
            yield Statement(sentence.text, quote, certainty, sentence.speaker)
