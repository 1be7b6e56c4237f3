"""Telling whether a session ended with a concrete problem unsolved."""

from collections.abc import Sequence

from rumen.model import Session
from rumen.synthesize import cues
from rumen.synthesize.fixes import is_asserted
from rumen.synthesize.quotes import MAX_QUOTE_CHARS, quotable
from rumen.synthesize.sentences import Sentence, clip, sentences, terms

# How a session ended is told in its last part.
_TAIL_CHARS = 8_000
_LAST_TURNS = 3
_LOOK_BACK = 6
_MIN_TERMS = 2


def open_problem(session: Session) -> str | None:
    """The scrubbed statement of the problem that the session left open, if it says that it did."""
    tail = session.text[-_TAIL_CHARS:]
    if not any(cues.LEFT_OPEN.search(line) or cues.STILL_FAILING.search(line) for line in tail.split("\n")):
        return None
    text = [sentence for sentence in sentences(quotable(session.text)[-_TAIL_CHARS:]) if not sentence.is_code]
    settled: list[frozenset[str]] = []
    for index in reversed(range(len(text))):
        sentence = text[index]
        if _leaves_open(sentence, text[-1].turn):
            statement = _statement(text, index)
            # "Works now" settles whatever came before; "fixed the typo in the footer" only that.
            if statement and not any(
                len(words) < _MIN_TERMS or words & terms(statement) for words in settled
            ):
                return clip(statement, MAX_QUOTE_CHARS)
        elif _settles(sentence.text):
            leans_back = sentence.turn or cues.LEANS_BACK.search(sentence.text)
            settled.append(frozenset() if leans_back else terms(sentence.text))
    return None


def _leaves_open(sentence: Sentence, last_turn: int) -> bool:
    words = sentence.text
    found = cues.LEFT_OPEN.search(words)
    if not found and last_turn - sentence.turn < _LAST_TURNS:
        found = cues.STILL_FAILING.search(words)
    if not found or words.endswith("?") or cues.SUPPOSING.search(words[: found.start()]):
        return False
    return not _settles(words[found.end() :])


def _settles(words: str) -> bool:
    found = cues.FIX.search(words) or cues.SETTLED.search(words)
    return bool(found and is_asserted(words, *found.span()))


def _statement(text: Sequence[Sentence], index: int) -> str | None:
    """The sentence itself if it names the problem, else the nearest one before it that does."""
    ending = text[index]
    own = _own_words(ending.text)
    if (
        len(own) >= _MIN_TERMS
        and not cues.ATTEMPT.search(ending.text)
        and cues.PROBLEM.search(_without_cue(ending.text))
    ):
        return ending.text
    earlier = [
        sentence.text
        for sentence in reversed(text[max(index - _LOOK_BACK, 0) : index])
        if ending.turn - sentence.turn <= _LAST_TURNS
    ]
    for words in earlier:
        if _settles(words):
            break
        named = len(_own_words(words)) > _MIN_TERMS and not cues.ATTEMPT.search(words)
        if named and cues.PROBLEM.search(words):
            return words
    if ending.turn:
        return None
    # A summary that says "not resolved" is about a problem, whatever words it has for it.
    return next((words for words in (text[0].text, ending.text) if _is_topic(words)), None)


def _is_topic(words: str) -> bool:
    return len(_own_words(words)) > _MIN_TERMS and not _settles(words)


def _without_cue(words: str) -> str:
    found = cues.LEFT_OPEN.search(words)
    return f"{words[: found.start()]} {words[found.end() :]}" if found else words


def _own_words(words: str) -> frozenset[str]:
    return terms(_without_cue(words))
