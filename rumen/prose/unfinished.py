"""Telling whether a session ended with a concrete problem unsolved."""

from collections.abc import Sequence
from itertools import takewhile

from rumen.model import MAX_QUOTE_CHARS, MAX_TEXT_CHARS, Session
from rumen.privacy.own_text import clean
from rumen.prose.fixes import is_asserted
from rumen.text import cues
from rumen.text.sentences import Sentence, clip, sentences
from rumen.text.words import terms

# How a session ended is told in its last part.
_TAIL_CHARS = 8_000
_LAST_TURNS = 3
_LOOK_BACK = 12
_MIN_TERMS = 2


def open_problem(session: Session) -> str | None:
    """The scrubbed statement of the problem that the session left open, if it says that it did."""
    if len(session.text) >= MAX_TEXT_CHARS:
        return None  # its ending was cut off
    lines = session.text[-_TAIL_CHARS:].split("\n")
    if not any(cues.UNSOLVED.search(line) or cues.STILL_TROUBLED.search(line) for line in lines):
        return None
    text = [each for each in sentences(clean(session.text)[-_TAIL_CHARS:]) if not each.is_code]
    settled: set[str] = set()
    for index in reversed(range(len(text))):
        words = text[index].text
        is_last_word = text[-1].turn - text[index].turn < _LAST_TURNS
        if _leaves_open(words, is_last_word) and not _was_worked_on(text[index:]):
            statement = _statement(text, index, is_last_word)
            if statement and not settled & terms(statement):
                return clip(statement, MAX_QUOTE_CHARS)
        elif _settles(words):
            # "Fixed the typo in the footer" settles only that; "it works now" whatever came before.
            thing = cues.FIXED_THING.search(words)
            if not thing or not terms(thing[1]):
                return None
            settled |= terms(words)
    return None


def _leaves_open(words: str, is_last_word: bool) -> bool:
    found = cues.UNSOLVED.search(words) or (cues.STILL_TROUBLED.search(words) if is_last_word else None)
    if not found or words.endswith("?") or cues.INTENDED.search(words):
        return False
    return not cues.SUPPOSING.search(words[: found.start()]) and not _settles(words[found.end() :])


def _was_worked_on(rest: Sequence[Sentence]) -> bool:
    """Whether, after the first of these sentences, the agent set to work and later reported back."""
    agents = [each for each in rest[1:] if each.speaker == "agent"]
    return any(each.turn < agents[-1].turn and cues.ORDER.search(each.text) for each in agents)


def _settles(words: str) -> bool:
    found = cues.FIX.search(words) or cues.SETTLED.search(words)
    return bool(found and is_asserted(words, *found.span()))


def _statement(text: Sequence[Sentence], index: int, is_last_word: bool) -> str | None:
    """The sentence itself if it names the failure, else the nearest one before it that does."""
    ending = text[index]
    outright = bool(cues.UNSOLVED.search(ending.text))
    # The further back a conversation's sentence lies, the likelier it is about something else.
    reach = _LOOK_BACK if outright and is_last_word else 1
    nearby = reversed(text[max(index - _LOOK_BACK, 0) : index])
    unsettled = takewhile(lambda each: ending.turn - each.turn <= reach and not _settles(each.text), nearby)
    candidates = [
        each
        for each in (ending, *unsettled)
        if _is_concrete(each.text, _MIN_TERMS + (each.turn != ending.turn))
    ]
    own = [each.text for each in candidates if each.turn == ending.turn]
    named = [
        *filter(cues.FAILURE.search, own),
        *(words for words in own if cues.is_problem(_without_cue(words))),
        *(each.text for each in candidates if cues.FAILURE.search(each.text)),
    ]
    if named:
        return named[0]
    # A summary that says "not resolved" or "still failing" is about a problem, whatever its words for it.
    return own[-1] if own and not ending.turn and (outright or cues.FAILURE.search(ending.text)) else None


def _is_concrete(words: str, least: int) -> bool:
    return len(terms(_without_cue(words))) >= least and not cues.ASIDE.search(words) and words[-1] != "?"


def _without_cue(words: str) -> str:
    found = cues.UNSOLVED.search(words) or cues.STILL_TROUBLED.search(words)
    return (
        f"{words[: found.start()]} {words[found.end() :]}"
        if found and not cues.FAILURE.search(found[0])
        else words
    )
