"""Where a quote is made: choosing the sentence of a memory or a session that is worth showing."""

from collections.abc import Sequence
from dataclasses import dataclass

from rumen.model.evidence import MAX_QUOTE_CHARS, Evidence, Subject
from rumen.model.keys import text_hash
from rumen.model.matches import Match, Relation
from rumen.model.sessions import PLAN_TYPES, Session
from rumen.privacy.own_text import MAX_OWN_CHARS
from rumen.privacy.scrub import scrub
from rumen.prose.fixes import NAMED_FIX, Fix, find_fix, fix_offset, takes_back
from rumen.prose.statements import by_statement, same_problem, shared_terms, statements
from rumen.text import cues
from rumen.text.sentences import Sentence, clip, joined, sentences
from rumen.text.turns import is_conversation
from rumen.text.words import terms
from rumen.wording import inline

_CLOSE, _FEW_PROBLEMS = 0.8, 8
_MIN_ASIDE_CHARS = 30


@dataclass(frozen=True, slots=True)
class Quote:
    """The part of a memory that is shown."""

    text: str
    fix: str = ""  # the fix alone, without the problem that the quote may lead in with
    topic: frozenset[str] = frozenset()  # the words of the fix and of the problem that it is for


def subject_of(relation: Relation) -> Subject:
    """The session, quoted where it states the problem that it shares with its closest match."""
    if not relation.everything:
        return subject_with(relation.session, "")
    match = relation.everything[0]
    stated = match.own_statement or _closest(sentences(relation.passage), shared_terms(match))
    return subject_with(relation.session, stated)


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


def evidence_of(match: Match, others: Sequence[Match] = (), lead: Match | None = None) -> Evidence:
    """`lead` has the problem that the insight is about. A fix for another of the session's is not its fix."""
    if lead and by_statement(match) and not same_problem(shared_terms(lead), shared_terms(match)):
        return evidence_with(match, Quote(_safe(match.statement)))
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
        neighbour=not match.same_problem,
    )


def quote_of(match: Match, about: frozenset[str] = frozenset(), others: Sequence[Match] = ()) -> Quote:
    """The fix if one is recorded, else the statement of the problem; by default, of the shared one.

    A fix does not stand if one of the `others`, later and in its project, takes it back.
    """
    memory, text, focus = match.memory, sentences(match.passage), about or shared_terms(match)
    transcript = is_conversation(match.passage)
    fix = None
    if memory.source_type not in PLAN_TYPES and not (transcript and _is_in_doubt(match)):
        fix = find_fix(text, focus, transcript=transcript)
    if NAMED_FIX in match.signals:
        told = _safe(joined(text[fix.first : fix.last + 1] if fix else text))
        return Quote(told, told, focus)
    if fix:
        told = joined(text[fix.first : fix.last + 1])
        later = (
            other.passage
            for other in others
            if other.memory.project == memory.project and other.memory.created_at > memory.created_at
        )
        if not any(disowns(passage, told, focus) for passage in later):
            nearby = text[max(fix.first - 3, 0) : fix.last + 1] if transcript else text[: fix.last + 1]
            return Quote(_safe(_with_lead_in(text, fix, focus)), told, terms(joined(nearby)))
        text = [*text[: fix.first], *text[fix.last + 1 :]] or text
    elif not transcript and _is_brief_and_plain(text):
        return Quote(_safe(joined(text)))
    stated = match.statement if any(match.statement.startswith(sentence.text) for sentence in text) else ""
    return Quote(_safe(stated or _closest(text, focus) or joined(text[:1])))


def _is_in_doubt(match: Match) -> bool:
    """In a conversation about many problems, a loose match may be with the neighbour of the session's."""
    loose = match.similarity < _CLOSE or not match.same_problem
    return loose and len(statements(match.passage)) > _FEW_PROBLEMS


def _is_brief_and_plain(text: Sequence[Sentence]) -> bool:
    """Such a note is quoted whole, so that a remedy which no cue knows is still in sight."""
    whole = joined(text)
    if len(whole) > MAX_QUOTE_CHARS or whole.endswith(":") or any(sentence.is_code for sentence in text):
        return False
    return not ("?" in whole or "://" in whole or cues.UNSURE.search(whole) or takes_back(whole))


def disowns(text: str, fix: str, problem: frozenset[str]) -> bool:
    """Whether the cleaned text names this remedy, and says that it did not help or was undone."""
    remedy = terms(fix[fix_offset(fix) :]) - problem or terms(fix) - problem
    said = [sentence.text for sentence in sentences(text)]
    corrections = (at for at, sentence in enumerate(said) if cues.CORRECTION.search(sentence))
    for at in corrections:
        # "Tried X. That didn't help." names it a sentence earlier.
        named = terms(" ".join(said[max(at - 1, 0) : at + 1]))
        if remedy and len(remedy & named) >= min(2, len(remedy) / 2):
            return True
    return False


def _closest(text: Sequence[Sentence], focus: frozenset[str]) -> str:
    """For a text that states no problem, such as a decision: the first sentence with most of the words."""
    best = max(
        text, key=lambda sentence: (len(focus & terms(sentence.text)), not sentence.is_code), default=None
    )
    return best.text if best and focus & terms(best.text) else ""


def _with_lead_in(text: Sequence[Sentence], fix: Fix, focus: frozenset[str]) -> str:
    """The fix, after its cause or its problem where the fix alone would not tell them and there is room."""
    quote = joined(text[fix.first : fix.last + 1])
    for first in range(fix.first - 1, max(fix.first - 3, -1), -1):
        sentence, longer = text[first], joined(text[first : fix.last + 1])
        if len(longer) > MAX_QUOTE_CHARS or sentence.is_code or sentence.turn != text[fix.first].turn:
            break
        new_words = (terms(sentence.text) - terms(quote)) & focus
        if takes_back(sentence.text) or not (cues.CAUSE.search(sentence.text) or len(new_words) >= 2):
            break
        quote = longer
    return clip(quote, MAX_QUOTE_CHARS, keep=fix.at)


def _safe(quote: str) -> str:
    """Removing Markdown can uncover a secret, so a quote is scrubbed once more."""
    return clip(" ".join(scrub(quote).split()), MAX_QUOTE_CHARS)


def compose(start: str, aside: str, middle: str, quoted: Evidence | Subject, end: str = "") -> str:
    """`start (“aside”)middle “quote”end`, within the limit. The aside gives way before the quote does."""
    room = MAX_OWN_CHARS - len(f"{start}{middle} “”{end}")
    quote = inline(quoted.quote) or "…"
    is_fix = isinstance(quoted, Evidence) and quoted.is_fix
    quote = clip(quote, room, keep=fix_offset(quote) if is_fix else 0)
    room -= len(quote) + len(" (“”)")
    aside = inline(aside)
    if aside and aside[: 2 * _MIN_ASIDE_CHARS] not in quote and room >= min(len(aside), _MIN_ASIDE_CHARS):
        start = f"{start} (“{clip(aside, room)}”)"
    return f"{start}{middle} “{quote}”{end}"
