"""The three kinds of question, and whether a session left a problem open. Rumen asks; it does not resolve."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import pairwise, takewhile

from rumen.model.evidence import MAX_QUOTE_CHARS
from rumen.model.findings import Finding, QuestionKind
from rumen.model.keys import fingerprint
from rumen.model.matches import Match, Relation
from rumen.model.sessions import MAX_TEXT_CHARS, Session, cross_project
from rumen.privacy.own_text import ASKS, NOTES, clean
from rumen.prose.fixes import fix_offset, is_asserted
from rumen.prose.quotes import compose, evidence_with, quote_of, subject_of, subject_with
from rumen.text import cues
from rumen.text.sentences import Sentence, clip, sentences
from rumen.text.words import terms
from rumen.wording import day, where_and_when

# A question that may hand over a solution comes before one that only reminds.
_PRECEDENCE: tuple[QuestionKind, ...] = ("apply_fix", "superseded", "left_open")
_MIN_SHARED_TERMS = 2
# How a session ended is told in its last part.
_TAIL_CHARS = 8_000
_LAST_TURNS = 3
_LOOK_BACK = 12
_MIN_TERMS = 2


def questions_for(relation: Relation) -> list[Finding]:
    return [question for question in (_apply_fix(relation), _superseded(relation)) if question]


def _apply_fix(relation: Relation) -> Finding | None:
    project = relation.session.ref.project
    elsewhere = [match for match in relation.matches if cross_project(project, match.memory.project)]
    problem = open_problem(relation.session) if elsewhere else None
    if not problem:
        return None
    # The match may rest on another part of the session, so the memory is read anew for this problem.
    about = terms(problem)
    for match in elsewhere:
        quote = quote_of(match, about)
        if not quote.fix or len(quote.topic & about) < _MIN_SHARED_TERMS:
            continue
        if _was_tried(quote.fix, about, relation.session):
            continue
        subject, fix = subject_with(relation.session, problem), evidence_with(match, quote)
        start = f"{ASKS} your session {where_and_when(subject)} left a problem open"
        middle = f". A fix was recorded {where_and_when(fix)}:"
        return Finding(
            kind="apply_fix",
            # By its words and not its id: a hook stores one fix in several memories.
            key=fingerprint("apply_fix", project, *sorted(terms(quote.fix))),
            text=compose(start, subject.quote, middle, fix, " Does it apply here?"),
            context=compose(
                f"{NOTES} the session {where_and_when(subject)} ended with this open:", "", "", subject
            ),
            evidence=(fix,),
            subject=subject,
        )
    return None


def _was_tried(fix: str, problem: frozenset[str], session: Session) -> bool:
    """Whether the session names this remedy, and says in that sentence or the next that it did not help."""
    remedy = terms(fix[fix_offset(fix) :]) - problem or terms(fix) - problem
    said = [sentence.text for sentence in sentences(clean(session.text))]
    return bool(remedy) and any(
        len(remedy & terms(f"{before} {sentence}")) >= min(2, len(remedy) / 2)
        for before, sentence in pairwise(["", *said])
        if cues.CORRECTION.search(sentence)
    )


def _superseded(relation: Relation) -> Finding | None:
    if not relation.leans_on:
        return None
    old, new = relation.leans_on.old, relation.leans_on.new
    unscored = Match(new, 0.0, {}, (), clean(new.content), str(new.id))
    match = next((match for match in relation.matches if match.memory.id == new.id), unscored)
    successor = evidence_with(match, quote_of(match))
    if not successor.quote:
        return None
    # The old decision's words pick the session's sentence; only the session's own are kept.
    followed = replace(unscored, shared_words=tuple(clean(old.content).split()[:40]))
    subject = subject_of(replace(relation, matches=(followed,)))
    start = f"{ASKS} your session {where_and_when(subject)}"
    middle = (
        f" seems to follow a decision of {day(old.created_at)}, superseded {where_and_when(successor)} by:"
    )
    return Finding(
        kind="superseded",
        key=fingerprint("superseded", subject.project, str(old.id)),
        text=compose(start, "", middle, successor, " Is that intended?"),
        context=compose(f"{NOTES} the session began after the decision changed, and says:", "", "", subject),
        evidence=(successor,),
        subject=subject,
    )


def left_open(session: Session, statement: str) -> Finding:
    subject = subject_with(session, statement)
    start = (
        f"{ASKS} your session {where_and_when(subject)} left this open, and no later session returned to it:"
    )
    return Finding(
        kind="left_open",
        key=fingerprint("left_open", session.ref.key),
        text=compose(start, "", "", subject, " Does it still matter?"),
        context=compose(
            f"{NOTES} no fix was recognised in the session {where_and_when(subject)} for:", "", "", subject
        ),
        subject=subject,
    )


def rank(questions: Iterable[Finding]) -> list[Finding]:
    """Best first, one a fingerprint, and one about each session's open problem."""
    ranked: list[Finding] = []
    seen: set[object] = set()
    for question in sorted(questions, key=_order):
        marks: set[object] = {question.key}
        if question.subject and question.kind in ("apply_fix", "left_open"):
            marks.add(question.subject.session_id)
        if not marks & seen:
            ranked.append(question)
        seen |= marks
    return ranked


def _order(question: Finding) -> tuple[int, float, float, str]:
    return (
        _PRECEDENCE.index(question.kind),
        -max((item.similarity for item in question.evidence), default=0),
        -question.subject.date.timestamp() if question.subject else 0,
        question.key,
    )


def open_problem(session: Session) -> str | None:
    """The scrubbed statement of the problem that the session left open, if it says that it did."""
    if len(session.text) >= MAX_TEXT_CHARS:
        return None  # its ending was cut off
    lines = session.text[-_TAIL_CHARS:].split("\n")
    if not any(cues.UNSOLVED.search(line) or cues.STILL_TROUBLED.search(line) for line in lines):
        return None
    text = [sentence for sentence in sentences(clean(session.text)[-_TAIL_CHARS:]) if not sentence.is_code]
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
    agents = [sentence for sentence in rest[1:] if sentence.speaker == "agent"]
    return any(sentence.turn < agents[-1].turn and cues.ORDER.search(sentence.text) for sentence in agents)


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
    unsettled = takewhile(
        lambda sentence: ending.turn - sentence.turn <= reach and not _settles(sentence.text), nearby
    )
    candidates = [
        sentence
        for sentence in (ending, *unsettled)
        if _is_concrete(sentence.text, _MIN_TERMS + (sentence.turn != ending.turn))
    ]
    own = [sentence.text for sentence in candidates if sentence.turn == ending.turn]
    named = [
        *filter(cues.FAILURE.search, own),
        *(words for words in own if cues.is_problem(_without_cue(words))),
        *(sentence.text for sentence in candidates if cues.FAILURE.search(sentence.text)),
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
