"""Finding the fix that a text records: made, not planned, and not taken back later."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from rumen.synthesize import cues
from rumen.synthesize.sentences import Sentence, terms

# A note of up to this many sentences is taken to be about one thing.
SHORT_NOTE = 8
_MIN_DETAIL_CHARS = 8


@dataclass(frozen=True, slots=True)
class Fix:
    """Sentences `first` to `last` state it. Its cue starts at offset `at` of the first."""

    first: int
    last: int
    at: int


def find_fix(text: Sequence[Sentence], focus: frozenset[str], *, transcript: bool) -> Fix | None:
    """The fix for the problem that the words in `focus` describe."""
    stated = [fix for fix in _stated(text) if _bears_on(fix, text, focus, transcript)]
    if not stated and not transcript and len(text) <= SHORT_NOTE:
        stated = list(_implied(text))
    if not stated:
        return None
    later = range(len(text) - 1, stated[0].last, -1)
    corrected = next((index for index in later if takes_back(text[index].text)), -1)
    standing = [fix for fix in stated if fix.last >= corrected]
    # In a conversation the last word counts.
    ordered = reversed(standing) if transcript else standing
    return max(ordered, key=lambda fix: len(focus & _words(text, fix.first, fix.last)), default=None)


def takes_back(sentence: str) -> bool:
    return bool(cues.CORRECTION.search(sentence) or cues.LEFT_OPEN.search(sentence))


def is_asserted(sentence: str, start: int, end: int) -> bool:
    """Whether the claim at these offsets is made outright: not asked, hoped for, denied or undone."""
    if sentence.rstrip("\"')").endswith(("?", "？")):
        return False
    # An earlier clause may well hold a "not" or a "would": it describes the problem.
    clause = max(sentence.rfind(mark, 0, start) for mark in (";", ": ", ", ", " — ", " and ", " so ")) + 1
    lead = sentence[clause:start]
    heading = sentence[: min(start, 14)]  # "Plan: ...", "If so, ..."
    return not (
        cues.UNSURE.search(lead)
        or cues.DENIAL.search(lead)
        or cues.UNSURE.search(heading)
        or takes_back(sentence[end:])
    )


def fix_offset(sentence: str) -> int:
    """Where in the sentence its fix is told, so that shortening can spare it."""
    found = (
        cues.FIX.search(sentence) or cues.CHANGE_MADE.search(sentence) or cues.CHANGE_ADVISED.search(sentence)
    )
    return found.end() if found else 0


def _stated(text: Sequence[Sentence]) -> Iterator[Fix]:
    for index, sentence in enumerate(text):
        words = sentence.text
        if " " not in words:
            words += ":"  # a heading
        told = cues.FIX.search(words)
        found = told or (None if sentence.turn else cues.BARE_FIX.search(words))
        if not found or not is_asserted(words, *found.span()):
            continue
        last, detail = index, words[found.end() :].strip()
        follows = index + 1 < len(text) and text[index + 1].turn == sentence.turn
        if words.endswith((":", "：")):
            if not follows:
                continue
            last += 1
            detail = f"{detail} {text[last].text}"
            if detail.endswith("?") or takes_back(detail):
                continue
        elif not told and follows and cues.CHANGE_MADE.search(text[index + 1].text):
            last += 1
        opening = " ".join(detail.split()[:3])
        if cues.UNSURE.search(opening) or cues.DENIAL.search(opening.partition(" ")[0].replace("never", "")):
            continue
        if cues.UNSURE.search(" ".join(found[0].split()[-4:])):
            continue
        if len(detail) >= _MIN_DETAIL_CHARS or len(terms(words)) >= 2:
            yield Fix(index, last, found.end())


def _implied(text: Sequence[Sentence]) -> Iterator[Fix]:
    """As in "The pool ran dry under load. Raised its size to 20." A report's steps read alike, though."""
    whole = " ".join(sentence.text for sentence in text)
    if cues.REPORT.search(whole):
        return
    offset = 0
    for index, sentence in enumerate(text):
        made = cues.CHANGE_MADE.search(sentence.text)
        found = made or cues.CHANGE_ADVISED.search(sentence.text)
        if found and not sentence.is_code and is_asserted(sentence.text, *found.span()):
            before, after = whole[: offset + found.start()], whole[offset + found.start() :]
            purpose = cues.PURPOSE.search(after)
            explained = made or purpose or cues.CAUSE.search(before)
            cured = purpose and purpose[0].startswith("to ") and cues.PROBLEM.search(after[purpose.end() :])
            trouble_after = cues.PROBLEM.search(after[: purpose.start()] if purpose else after)
            if (cues.PROBLEM.search(before) or cured) and explained and not trouble_after:
                if not cues.UNSURE.search(after):
                    yield Fix(index, index, found.end())
        offset += len(sentence.text) + 1


def _bears_on(fix: Fix, text: Sequence[Sentence], focus: frozenset[str], transcript: bool) -> bool:
    own = _words(text, fix.first, fix.last)
    if not focus:
        return not transcript
    if len(own & focus) >= (2 if transcript else 1):
        return True
    # "Fixed the typo by ..." names its own problem; "Fixed it by ..." and "Fix: ..." lean on what came before.
    found = cues.FIX.search(text[fix.first].text) or cues.BARE_FIX.search(text[fix.first].text)
    before = _words(text, max(fix.first - 3, 0), fix.first - 1)
    named = (
        terms(found[0]) - terms("workaround resolution remedy real actual final temporary") if found else own
    )
    if len(named) > 1 and not own & before:
        return False
    return len(own) >= 2 and len(before & focus) >= 2 if transcript else True


def _words(text: Sequence[Sentence], first: int, last: int) -> frozenset[str]:
    return terms(" ".join(sentence.text for sentence in text[first : last + 1]))
