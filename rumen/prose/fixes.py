"""Finding a plain statement of a fix, such as "Fixed by raising the limit" or "Fix: raise the limit"."""

from collections.abc import Sequence
from itertools import takewhile

from rumen.prose.statements import certainty_of, same_problem
from rumen.text import cues
from rumen.text.sentences import Sentence, joined
from rumen.text.words import terms

# The signal of a match that the store itself names as the fix of another.
NAMED_FIX = "fixed_by"
# In a conversation, a fix that does not name the problem must follow it within this many sentences,
# or else in the agent's reply.
_REACH = 4
_OFFER_REACH = 8
_MAX_LINES = 5
_CLAUSE_MARKS = (";", ": ", ", ", " — ", "-> ", " and ", " so ")


def find_fix(text: Sequence[Sentence], problem: frozenset[str]) -> slice | None:
    """The sentences of the last fix that is stated for the problem, unless a later sentence takes it back.

    `problem` holds the problem's terms. A note is about one problem, and a conversation about many.
    """
    stated = [at for at, sentence in enumerate(text) if _states(problem, terms(sentence.text))]
    near: Sequence[int] = range(len(text))
    if any(sentence.turn for sentence in text):
        near = sorted({later for at in stated for later in near[at : _end_of_reach(text, at, problem)]})
    for at in reversed(near):
        if (fix := _fix_at(text, at)) and _is_remedy_for(problem, text[fix]):
            is_back = any(later >= fix.stop and _shows_it_is_back(text[later]) for later in stated)
            return None if is_back or any(takes_back(later.text) for later in text[at + 1 :]) else fix
    return None


def _states(problem: frozenset[str], words: frozenset[str]) -> bool:
    """A search may name its problem in one word."""
    return same_problem(problem, words) or bool(problem and problem <= words)


def _end_of_reach(text: Sequence[Sentence], at: int, problem: frozenset[str]) -> int:
    """The agent's reply to the user's report of a problem is about that problem, until it names another."""

    def is_reply(line: Sentence) -> bool:
        is_another = certainty_of(line) and problem.isdisjoint(terms(line.text))
        return line.turn == text[at].turn or not (line.speaker == "user" or is_another)

    reply = list(takewhile(is_reply, text[at:])) if text[at].speaker == "user" else []
    return at + max(len(reply), _REACH + 1)


def takes_back(sentence: str) -> bool:
    return bool(cues.CORRECTION.search(sentence) or cues.UNSOLVED.search(sentence))


def is_asserted(sentence: str, start: int, end: int) -> bool:
    """Whether the claim at these offsets is made outright: not asked, hoped for, denied or undone."""
    if sentence.rstrip("\"')").endswith(("?", "？")):
        return False
    # An earlier clause may well hold a "not" or a "would": it describes the problem.
    lead = sentence[max(sentence.rfind(mark, 0, start) for mark in _CLAUSE_MARKS) + 1 : start]
    heading = sentence[: min(start, 14)]  # "Plan: ...", "If so, ..."
    hedged = cues.UNSURE.search(f"{heading} {sentence[start:end]}") or cues.UNSURE.search(lead)
    return not (hedged or cues.DENIAL.search(lead.rstrip()) or takes_back(sentence[end:]))


def fix_offset(sentence: str) -> int:
    """Where in the sentence its fix is told, so that shortening can keep it."""
    found = cues.FIX.search(sentence)
    return found.end() if found else 0


def _fix_at(text: Sequence[Sentence], at: int) -> slice | None:
    """The sentence if it states a fix, with the lines that it announces: "Solution:", or "… like this"."""
    sentence = text[at]
    words = f"{sentence.text}:" if sentence.text.isalpha() else sentence.text
    found = cues.FIX.search(words)
    if not found or not is_asserted(words, *found.span()):
        return None
    told = [words]
    for line in text[at + 1 : at + _MAX_LINES]:
        goes_on = told[-1].endswith((":", "：")) or (line.is_code and not told[-1].endswith((".", "!")))
        if line.turn != sentence.turn or not goes_on:
            break
        told.append(line.text)
    remedy = " ".join(told)[found.end() :].strip()
    if told[-1].endswith((":", "：")) or text[at + len(told) - 1].is_cut or cues.NOT_YET.search(remedy):
        return None
    # "Fix: …" is also how a plan words its steps.
    nearby = text[max(at - _OFFER_REACH, 0) : at + _OFFER_REACH]
    in_a_plan = any(other.turn == sentence.turn and cues.OFFER.search(other.text) for other in nearby)
    return None if in_a_plan and not cues.DONE.search(found[0]) else slice(at, at + len(told))


def _is_remedy_for(problem: frozenset[str], fix: Sequence[Sentence]) -> bool:
    """A fix says more than the problem's name, and does not name another, as "Fixed the typo by …" does."""
    named, words = cues.FIXED_THING.search(fix[0].text), terms(joined(fix))
    thing = terms(named[1]) if named else frozenset()
    # One word in common elsewhere in the sentence may be chance.
    is_about_it = thing & problem or len(problem & terms(fix[0].text)) >= min(2, len(problem))
    names_another = thing and not is_about_it
    return bool(words - problem) and not names_another


def _shows_it_is_back(statement: Sentence) -> bool:
    """An agent's summary retells a problem that it has fixed, so stating the problem again is not enough."""
    return statement.speaker == "command" or bool(cues.STILL.search(statement.text))
