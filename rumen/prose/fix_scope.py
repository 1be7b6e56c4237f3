"""Whether a fix in a conversation belongs to one problem. A conversation has many of each."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from rumen.prose.statements import SURE, certainty_of
from rumen.text import cues
from rumen.text.sentences import Sentence
from rumen.text.words import terms

# A fix that does not name its problem is taken to answer one that was stated this many sentences before.
_REACH = 4
_LEAST_TERMS = 2
_BEFORE_A_REASON = re.compile(r"\b(?:because|since|due to|caused by)\b|: | [—–] ")


@dataclass(frozen=True, slots=True)
class Problem:
    """As terms: those that the conversation shares with whoever asks, and all that they stated it in."""

    shared: frozenset[str]
    stated: frozenset[str] = frozenset()


def where_stated(text: Sequence[Sentence], problem: Problem) -> list[int]:
    """The positions of the sentences that state this problem."""
    return [at for at, each in enumerate(text) if _states(each, problem.shared)]


def ends_the_problem(
    text: Sequence[Sentence], first: int, last: int, problem: Problem, stated: Sequence[int], *, said: bool
) -> bool:
    """Whether sentences `first` to `last` end this problem.

    `stated` comes from `where_stated`. `said`: the sentences call themselves a fix.
    """
    fix = terms(" ".join(each.text for each in text[first : last + 1]))
    if any(at > last and _goes_on(text[at]) for at in stated):
        return False
    if said and _holds_most(fix, problem.shared):
        return True
    nearest = max((at for at in stated if at < first), default=None)
    if nearest is None or first - nearest > _REACH:
        return False
    if any(_is_another_problem(each, text[nearest]) for each in text[nearest + 1 : first]):
        return False
    # The same sentence may go on to another trouble, which is then the one that the fix speaks of.
    clauses = map(terms, _BEFORE_A_REASON.split(text[nearest].text))
    answered = fix & max(clauses, key=lambda clause: len(clause & problem.shared))
    other = answered - problem.shared - problem.stated
    return len(other) < _LEAST_TERMS or 2 * len(other) <= len(answered)


def _states(sentence: Sentence, problem: frozenset[str]) -> bool:
    return _holds_most(terms(sentence.text), problem) and bool(
        sentence.speaker != "agent" or certainty_of(sentence)
    )


def _is_another_problem(sentence: Sentence, stated: Sentence) -> bool:
    explains = cues.DIAGNOSIS.search(sentence.text) or cues.CAUSE.search(sentence.text)
    return certainty_of(sentence) == SURE and not (explains or terms(sentence.text) & terms(stated.text))


def _goes_on(sentence: Sentence) -> bool:
    """After a fix, an agent retells the problem in its summary. Others speak of it because it is back."""
    return sentence.speaker == "command" or bool(cues.STILL.search(sentence.text))


def _holds_most(words: frozenset[str], problem: frozenset[str]) -> bool:
    return len(words & problem) >= max(len(problem) // 2, _LEAST_TERMS)
