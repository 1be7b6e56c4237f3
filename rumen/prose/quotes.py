"""Choosing the sentence of a memory or a session that is worth showing."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import takewhile

from rumen.model.evidence import MAX_QUOTE_CHARS, Evidence, Subject
from rumen.model.keys import text_hash
from rumen.model.matches import Match, Relation
from rumen.model.sessions import PLAN_TYPES, Session
from rumen.privacy.own_text import MAX_OWN_CHARS
from rumen.privacy.scrub import scrub
from rumen.prose.fixes import NAMED_FIX, find_fix, fix_offset
from rumen.prose.statements import by_statement, same_problem, shared_terms
from rumen.text.sentences import Sentence, clip, joined, sentences
from rumen.text.words import terms
from rumen.wording import inline

_LEAD_IN = 3  # sentences
_ASIDE_SHARE = 1 / 3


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
    stated = match.own_statement or _closest_sentence(sentences(relation.passage), shared_terms(match))
    return subject_with(relation.session, stated)


def subject_with(session: Session, quote: str) -> Subject:
    ref = session.ref
    return Subject(
        ref.id,
        _scrubbed(quote),
        ref.project,
        ref.end,
        ref.text_hash,
        ref.origin.kind,
        ref.origin.place,
        scrub(ref.folder),
    )


def evidence_of(match: Match, lead: Match | None = None) -> Evidence:
    """`lead` has the problem that the insight is about. A match on another problem gives no fix."""
    is_on_another = lead and by_statement(match) and not same_problem(shared_terms(lead), shared_terms(match))
    if is_on_another and not match.fix:
        return evidence_with(match, Quote(_scrubbed(match.statement)))
    return evidence_with(match, quote_of(match))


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
        summarised=bool(match.summary),
    )


def quote_of(match: Match, about: frozenset[str] = frozenset()) -> Quote:
    """The memory's fix if it states one, and else its statement of the problem.

    `about` holds the terms of the problem. By default that is the one that the match rests on.
    """
    text, problem = sentences(match.passage), about or shared_terms(match)
    if match.fix:
        return Quote(_scrubbed(match.fix), match.fix, shared_terms(match) | terms(match.fix))
    found = None if match.memory.source_type in PLAN_TYPES else find_fix(text, problem)
    if NAMED_FIX in match.signals:
        fix = _scrubbed(joined(text[found] if found else text))
        return Quote(fix, fix, problem)
    if found:
        fix, before = joined(text[found]), text[max(found.start - _LEAD_IN, 0) : found.start]
        # The sentences before a fix tell its problem or its cause, so they are shown where there is room.
        turn = text[found.start].turn
        lead_in = [*takewhile(lambda line: line.turn == turn and not line.is_code, reversed(before))][::-1]
        longer = (joined([*lead_in[at:], *text[found]]) for at in range(len(lead_in)))
        quote = next((each for each in longer if len(each) <= MAX_QUOTE_CHARS), fix)
        shown = _scrubbed(clip(quote, MAX_QUOTE_CHARS, keep=fix_offset(quote)))
        return Quote(shown, fix, terms(joined([*before, *text[found]])))
    # A short note is quoted whole, so that a remedy which no cue knows is still in sight.
    is_prose_note = not any(sentence.turn or sentence.is_code for sentence in text)
    if is_prose_note and len(whole := joined(text)) <= MAX_QUOTE_CHARS:
        return Quote(_scrubbed(whole))
    stated = match.statement if any(match.statement.startswith(sentence.text) for sentence in text) else ""
    return Quote(_scrubbed(stated or _closest_sentence(text, problem) or joined(text[:1])))


def _closest_sentence(text: Sequence[Sentence], focus: frozenset[str]) -> str:
    """For a text that states no problem, such as a decision: the first sentence with most of the words."""
    best = max(
        text, key=lambda sentence: (len(focus & terms(sentence.text)), not sentence.is_code), default=None
    )
    return best.text if best and focus & terms(best.text) else ""


def _scrubbed(quote: str) -> str:
    """Removing Markdown can uncover a secret, so a quote is scrubbed once more."""
    return clip(" ".join(scrub(quote).split()), MAX_QUOTE_CHARS)


def compose(start: str, aside: str, middle: str, quoted: Evidence | Subject, end: str = "") -> str:
    """`start (“aside”)middle “quote”end`, within the limit. The aside keeps a third of the room at least."""
    room = MAX_OWN_CHARS - len(f"{start}{middle} “”{end}")
    quote, aside = inline(quoted.quote) or "…", inline(aside)
    if aside not in quote:
        room -= len(" (“”)")
        aside = clip(aside, max(room - len(quote), int(room * _ASIDE_SHARE)))
        start, room = f"{start} (“{aside}”)", room - len(aside)
    is_fix = isinstance(quoted, Evidence) and quoted.is_fix
    quote = clip(quote, room, keep=fix_offset(quote) if is_fix else 0)
    return f"{start}{middle} “{quote}”{end}"
