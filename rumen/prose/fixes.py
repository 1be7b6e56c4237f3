"""Finding the fix that a text records: made, not planned, and not taken back later."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache, lru_cache
from itertools import groupby

from rumen.prose.statements import SURE, certainty_of, same_problem
from rumen.text import cues
from rumen.text.sentences import Sentence
from rumen.text.words import terms

# A note of up to this many sentences is taken to be about one thing.
SHORT_NOTE = 8
_MAX_DETAIL_LINES = 4
_TITLE = re.compile(r"(?:[A-Z][a-z]+:? ){3,}[A-Z][a-z]+")
# The signal of a match that the store itself names as the fix of another.
NAMED_FIX = "fixed_by"


# A fix that does not name its problem is taken to answer one that was stated this many sentences before.
_REACH = 4


@dataclass(frozen=True, slots=True)
class Fix:
    """Sentences `first` to `last` state it. Its cue starts at offset `at` of the first."""

    first: int
    last: int
    at: int


def find_fix(text: Sequence[Sentence], problem: frozenset[str], *, transcript: bool) -> Fix | None:
    """The fix that the text records for the problem with these terms."""
    # Most texts claim no fix, and some claim many.
    places = cache(lambda: _where_stated(text, problem))

    def belongs(fix: Fix) -> bool:
        return _is_for(problem, text, fix, places() if transcript else None)

    stated = list(filter(belongs, _stated(tuple(text)))) or list(filter(belongs, _implied(text)))
    if not stated:
        return None
    later = range(len(text) - 1, stated[0].last, -1)
    corrected = next((index for index in later if takes_back(text[index].text)), -1)
    upheld = [fix for fix in stated if fix.last >= corrected and _is_told_in_full(text, fix)]
    # In a conversation the last word counts.
    ordered = reversed(upheld) if transcript else upheld
    return max(ordered, key=lambda fix: len(problem & _words(text, fix.first, fix.last)), default=None)


def takes_back(sentence: str) -> bool:
    return bool(cues.CORRECTION.search(sentence) or cues.UNSOLVED.search(sentence))


def _is_told_in_full(text: Sequence[Sentence], fix: Fix) -> bool:
    """Where a message was cut, the remedy went with the rest. A title has none."""
    last = text[fix.last]
    return not last.is_cut and not _TITLE.fullmatch(last.text) and not _is_offered(text, fix.first)


def _is_offered(text: Sequence[Sentence], index: int) -> bool:
    """Whether this sentence only puts a fix forward, as part of a plan or a choice."""
    sentence = text[index]
    cue = cues.FIX.search(sentence.text)
    if cue and cues.DONE.search(cue[0]):
        return False
    if not cue and cues.CHANGE_MADE.search(sentence.text):
        return False
    near = text[max(index - SHORT_NOTE, 0) : index + SHORT_NOTE]
    return any(other.turn == sentence.turn and cues.OFFER.search(other.text) for other in near)


def is_asserted(sentence: str, start: int, end: int) -> bool:
    """Whether the claim at these offsets is made outright: not asked, hoped for, denied or undone."""
    if sentence.rstrip("\"')").endswith(("?", "？")):
        return False
    # An earlier clause may well hold a "not" or a "would": it describes the problem.
    clause = (
        max(sentence.rfind(mark, 0, start) for mark in (";", ": ", ", ", " — ", "-> ", " and ", " so ")) + 1
    )
    lead = sentence[clause:start]
    heading = sentence[: min(start, 14)]  # "Plan: ...", "If so, ..."
    return not (
        cues.UNSURE.search(lead)
        or cues.DENIAL.search(lead.rstrip())
        or cues.UNSURE.search(heading)
        or takes_back(sentence[end:])
    )


def fix_offset(sentence: str) -> int:
    """Where in the sentence its fix is told, so that shortening can keep it."""
    found = (
        cues.FIX.search(sentence) or cues.CHANGE_MADE.search(sentence) or cues.CHANGE_ADVISED.search(sentence)
    )
    return found.end() if found else 0


@lru_cache(maxsize=1_024)  # a memory is cited by many sessions
def _stated(text: tuple[Sentence, ...]) -> list[Fix]:
    fixes = []
    for index, sentence in enumerate(text):
        is_heading = sentence.text.replace("-", "").isalpha()  # one word alone
        words = f"{sentence.text}:" if is_heading else sentence.text
        told = cues.FIX.search(words)
        found = told or (None if sentence.turn else cues.BARE_FIX.search(words))
        if not found or not is_asserted(words, *found.span()):
            continue
        after = [
            later for later in text[index + 1 : index + 1 + _MAX_DETAIL_LINES] if later.turn == sentence.turn
        ]
        # "Fix:" or "... like this" goes on in the next line, and code in the lines after that.
        announces = words.endswith((":", "：")) or bool(after and after[0].is_code and words[-1] not in ".!")
        lines = int(announces or (not told and bool(after and cues.CHANGE_MADE.search(after[0].text))))
        if lines > len(after):
            continue
        while 0 < lines < len(after) and after[lines].is_code:
            lines += 1
        detail = " ".join([words[found.end() :], *(line.text for line in after[:lines])]).strip()
        around = " ".join([*found[0].split()[-6:], *detail.split()[:3]])
        if cues.UNSURE.search(around) or cues.NOT_YET.search(detail) or detail.endswith("?"):
            continue
        if not takes_back(detail) and terms(f"{words} {detail}"):
            fixes.append(Fix(index, index + lines, found.end()))
    return fixes


def _implied(text: Sequence[Sentence]) -> Iterator[Fix]:
    """As in "The pool ran dry under load. Raised its size to 20." A report's steps read alike, though."""
    for _, group in groupby(range(len(text)), key=lambda index: text[index].turn):
        message = list(group)
        if len(message) > SHORT_NOTE:
            continue
        whole, offset = " ".join(text[index].text for index in message), 0
        for index in message:
            words = text[index].text
            found = cues.CHANGE_MADE.search(words) or cues.CHANGE_ADVISED.search(words)
            if found and not text[index].is_code and is_asserted(words, *found.span()):
                cut = offset + found.start()
                if _ends_the_trouble(whole[:cut], whole[cut:]) and not cues.REPORT.search(whole):
                    yield Fix(index, index, found.end())
            offset += len(words) + 1


def _ends_the_trouble(before: str, change: str) -> bool:
    if cues.UNSURE.search(change) or cues.PROBING.search(change) or len(terms(change)) < 2:
        return False
    purpose = cues.PURPOSE.search(change)
    if cues.is_problem(change[: purpose.start()] if purpose else change):
        return False
    cured = purpose and purpose[0].startswith("to ") and cues.is_problem(change[purpose.end() :])
    # Advice needs a reason. So does "I added ...", which is how a reporter tells what led to the trouble.
    made = cues.CHANGE_MADE.search(change)
    outright = made and made.start() == 0 and not made[0].startswith("i ")
    diagnosed = cues.DIAGNOSIS.search(before)
    explained = outright or purpose or diagnosed or cues.CAUSE.search(before + change)
    return bool(explained and (cured or diagnosed or cues.is_problem(before)))


def _is_for(
    problem: frozenset[str], text: Sequence[Sentence], fix: Fix, places: Sequence[int] | None
) -> bool:
    """Whether the fix belongs to this problem: it names it, or follows it and names no other.

    A note is about one problem. A conversation has many, and states this one at `places`.
    """
    if places and any(at > fix.last and _is_back(text[at]) for at in places):
        return False
    if same_problem(problem, _words(text, fix.first, fix.last)):
        return True
    # "Fixed the typo by ..." names its own problem; "Fixed it by ..." and "Fix: ..." lean on earlier words.
    thing = cues.FIXED_THING.search(text[fix.first].text)
    named = terms(thing[1]) if thing and problem else frozenset()
    if named and named.isdisjoint(problem | _words(text, max(fix.first - 3, 0), fix.first - 1)):
        return False
    if places is None:
        return True
    nearest = max((at for at in places if fix.first - _REACH <= at < fix.first), default=None)
    return nearest is not None and not any(
        _is_another_problem(between, text[nearest]) for between in text[nearest + 1 : fix.first]
    )


def _where_stated(text: Sequence[Sentence], problem: frozenset[str]) -> list[int]:
    return [
        at
        for at, sentence in enumerate(text)
        if same_problem(problem, terms(sentence.text))
        and (sentence.speaker != "agent" or certainty_of(sentence))
    ]


def _words(text: Sequence[Sentence], first: int, last: int) -> frozenset[str]:
    return terms(" ".join(sentence.text for sentence in text[first : last + 1]))


def _is_another_problem(sentence: Sentence, stated: Sentence) -> bool:
    explains = cues.DIAGNOSIS.search(sentence.text) or cues.CAUSE.search(sentence.text)
    return certainty_of(sentence) == SURE and not (explains or terms(sentence.text) & terms(stated.text))


def _is_back(sentence: Sentence) -> bool:
    """After a fix, an agent retells the problem in its summary. Others speak of it because it is back."""
    return sentence.speaker == "command" or bool(cues.STILL.search(sentence.text))
