"""Where a quote is made: choosing the sentence of a memory or a session that is worth showing."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from rumen.model import (
    MAX_QUOTE_CHARS,
    PLAN_TYPES,
    TRANSCRIPT_TYPES,
    Evidence,
    Match,
    Memory,
    Relation,
    Session,
    Subject,
    text_hash,
)
from rumen.problems.fixes import Fix, find_fix, fix_offset, is_offered, takes_back
from rumen.text import cues
from rumen.text.own_text import clean
from rumen.text.privacy import scrub
from rumen.text.sentences import Sentence, clip, sentences
from rumen.text.turns import is_conversation
from rumen.text.words import terms

_TOO_SHORT_CHARS = 30


@dataclass(frozen=True, slots=True)
class Quote:
    """The part of a memory that is shown."""

    text: str
    fix: str = ""  # the fix alone, without the problem that the quote may lead in with
    topic: frozenset[str] = frozenset()  # the words of the fix and of the problem that it is for


def subject_of(relation: Relation) -> Subject:
    """The session, quoted where it bears on the matches."""
    weights: dict[str, float] = {}
    for place, match in enumerate(relation.matches or relation.sightings):
        for term, weight in _weights(match.shared_words).items():
            weights[term] = weights.get(term, 0) + weight / (place + 1) ** 2
    text = sentences(relation.passage) or sentences(clean(relation.session.text))
    # The match may rest on a note that was saved meanwhile, and the session's own words on nothing of it.
    bears = not weights or any(not terms(sentence.text).isdisjoint(weights) for sentence in text)
    return subject_with(relation.session, _statement(text, weights) if bears else "")


def subject_with(session: Session, quote: str) -> Subject:
    ref = session.ref
    return Subject(
        ref.id,
        _safe(quote),
        ref.project,
        ref.end,
        ref.text_hash,
        ref.origin.kind,
        ref.origin.place,
        scrub(ref.folder),
    )


def evidence_of(match: Match, others: Sequence[Match] = ()) -> Evidence:
    return evidence_with(match, quote_of(match, others=others))


def evidence_with(match: Match, quote: Quote) -> Evidence:
    memory = match.memory
    return Evidence(
        memory_id=memory.id,
        quote=quote.text,
        project=memory.project,
        date=memory.created_at,
        source_type=memory.source_type,
        content_hash=text_hash(memory.content),
        similarity=match.similarity,
        signals=match.signals,
        shared_words=match.shared_words,
        is_fix=bool(quote.fix),
        occasion=match.occasion,
        source=memory.origin.kind,
        place=memory.origin.place,
        folder=scrub(memory.folder),
    )


def quote_of(match: Match, about: frozenset[str] = frozenset(), others: Sequence[Match] = ()) -> Quote:
    """The fix if one is recorded, else the statement of the problem; by default, of the shared one.

    A fix does not stand if one of the `others`, later and in its project, takes it back.
    """
    memory = match.memory
    weights = dict.fromkeys(about, 1.0) or _weights(match.shared_words)
    text = sentences(match.passage) or sentences(clean(memory.content))
    transcript = memory.source_type in TRANSCRIPT_TYPES and is_conversation(memory.content)
    fix = find_fix(text, frozenset(weights), transcript=transcript)
    if not fix:
        whole = not transcript and _is_brief_and_plain(text)
        return Quote(_safe(_joined(text) if whole else _statement(text, weights)))
    told = _joined(text[fix.first : fix.last + 1])
    later = (
        other.memory.content
        for other in others
        if other.memory.project == memory.project and other.memory.created_at > memory.created_at
    )
    if not _stands(text[fix.first], memory) or any(disowns(each, told, frozenset(weights)) for each in later):
        return Quote(_safe(_statement([*text[: fix.first], *text[fix.last + 1 :]] or text, weights)))
    nearby = text[max(fix.first - 3, 0) : fix.last + 1] if transcript else text[: fix.last + 1]
    return Quote(_safe(_with_lead_in(text, fix, frozenset(weights))), told, terms(_joined(nearby)))


def _is_brief_and_plain(text: Sequence[Sentence]) -> bool:
    """Such a note is quoted whole, so that a remedy which no cue knows is still in sight."""
    whole = _joined(text)
    if len(whole) > MAX_QUOTE_CHARS or whole.endswith(":") or any(sentence.is_code for sentence in text):
        return False
    return not ("?" in whole or "://" in whole or cues.UNSURE.search(whole) or takes_back(whole))


def _stands(fix: Sentence, memory: Memory) -> bool:
    """To the scorer "that didn't work" and "shall I?" are chatter, so only the whole memory shows them."""
    if memory.source_type in PLAN_TYPES:
        return False
    whole = sentences(clean(memory.content))
    for index in reversed(range(len(whole))):
        if fix.text[:40] in whole[index].text:
            return not is_offered(whole, index)
        if takes_back(whole[index].text):
            return False
    return True


def disowns(text: str, fix: str, problem: frozenset[str]) -> bool:
    """Whether the text names this remedy, and says that it did not help or was undone."""
    remedy = terms(fix[fix_offset(fix) :]) - problem or terms(fix) - problem
    said = [sentence.text for sentence in sentences(clean(text))]
    corrections = (at for at, sentence in enumerate(said) if cues.CORRECTION.search(sentence))
    for at in corrections:
        # "Tried X. That didn't help." names it a sentence earlier.
        named = terms(" ".join(said[max(at - 1, 0) : at + 1]))
        if remedy and len(remedy & named) >= min(2, len(remedy) / 2):
            return True
    return False


def _weights(shared_words: Sequence[str]) -> dict[str, float]:
    """The most telling word counts about twice as much as the tenth."""
    ranked = reversed(list(enumerate(shared_words)))
    return {term: 8 / (8 + place) for place, word in ranked for term in terms(word)}


def _statement(text: Sequence[Sentence], weights: Mapping[str, float]) -> str:
    if not text:
        return ""
    whole = sum(weights.values()) or 1

    def worth(index: int) -> float:
        sentence = text[index]
        words = terms(sentence.text[:MAX_QUOTE_CHARS])
        # Sorted, since a sum of floats depends on its order, and a set's order on the process.
        score = 0.1 + sum(sorted(weights.get(word, 0) for word in words)) / whole
        if index == 0:  # a note opens with its point, and a conversation often does
            on_topic = not words.isdisjoint(weights)
            score = 1.5 * score + (0 if sentence.turn else 0.6 if on_topic else 0.25)
        if cues.PROBLEM.search(sentence.text):
            score *= 1.4
        if sentence.is_code:
            score *= 0.25
        elif "://" in sentence.text or sentence.text.endswith("?") or not sentence.text[0].isupper():
            score *= 0.7  # a link, a question or a fragment
        return score * min(len(words) / 4, 1)

    best = max(range(len(text)), key=worth)
    quote = text[best].text
    if best + 1 < len(text) and text[best + 1].turn == text[best].turn:
        longer = _joined(text[best : best + 2])
        completes = len(longer) <= MAX_QUOTE_CHARS and not longer.endswith(":")
        if quote.endswith(":") or (len(quote) < _TOO_SHORT_CHARS and completes):
            quote = longer
    return clip(quote, MAX_QUOTE_CHARS)


def _with_lead_in(text: Sequence[Sentence], fix: Fix, focus: frozenset[str]) -> str:
    """The fix, after its cause or its problem where the fix alone would not tell them and there is room."""
    quote = _joined(text[fix.first : fix.last + 1])
    for first in range(fix.first - 1, max(fix.first - 3, -1), -1):
        sentence, longer = text[first], _joined(text[first : fix.last + 1])
        if len(longer) > MAX_QUOTE_CHARS or sentence.is_code or sentence.turn != text[fix.first].turn:
            break
        new_words = (terms(sentence.text) - terms(quote)) & focus
        if takes_back(sentence.text) or not (cues.CAUSE.search(sentence.text) or len(new_words) >= 2):
            break
        quote = longer
    return clip(quote, MAX_QUOTE_CHARS, keep=fix.at)


def _joined(text: Sequence[Sentence]) -> str:
    parts = [sentence.text for sentence in text]
    # A title or a heading has no full stop to end it.
    return "".join(part + (" — " if part[-1].isalnum() else " ") for part in parts[:-1]) + "".join(parts[-1:])


def _safe(quote: str) -> str:
    """Removing Markdown can uncover a secret, so a quote is scrubbed once more."""
    return clip(" ".join(scrub(quote).split()), MAX_QUOTE_CHARS)
