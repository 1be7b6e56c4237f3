"""Which of a batch's questions are asked, which come back, and which have lost their point."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from uuid import UUID

from rumen.ledger.commit import Asking
from rumen.ledger.kept import KeptQuestion
from rumen.ledger.traces import alike, question_sketch
from rumen.model import Question
from rumen.prose.questions import rank

# A question that comes back to its answer must quote nearly the same words.
_SAME_QUESTION = 0.8


@dataclass
class Raised:
    """A batch's questions."""

    fresh: list[Question] = field(default_factory=list)  # these may be asked
    echoes: list[Question] = field(default_factory=list)  # these only stand for ones that were asked before
    replaced: set[UUID] = field(default_factory=set)  # sessions that keep only the questions raised now


def settle(raised: Raised, stored: Sequence[KeptQuestion], dismissed: Collection[str], room: int) -> Asking:
    """`dismissed` holds the fingerprints of the insights whose questions are not wanted."""
    rows = {row.fingerprint: row for row in stored}
    fresh = [_as_stored(one, stored) for one in raised.fresh]
    every = {one.fingerprint for one in fresh}
    back: dict[str, Question] = {}
    for one in (*fresh, *(_as_stored(one, stored) for one in raised.echoes)):
        every.add(one.fingerprint)
        if (row := rows.get(one.fingerprint)) and _comes_back(row, one):
            back.setdefault(one.fingerprint, one)
    wanted = [
        one
        for one in fresh
        if one.fingerprint not in back
        and one.insight_fingerprint not in dismissed
        and _is_unseen(rows.get(one.fingerprint))
    ]
    pointless = [
        row
        for row in stored
        if row.stored.session_id in raised.replaced
        and row.stored.kind in ("apply_fix", "superseded")
        and row.stored.state == "open"
        and row.fingerprint not in every
    ]
    muted = {name for name, one in back.items() if one.insight_fingerprint in dismissed}
    return Asking(rank(wanted)[: max(room, 0)], list(back.values()), muted, pointless)


def _as_stored(question: Question, stored: Sequence[KeptQuestion]) -> Question:
    """Give an offer of a fix the fingerprint of an earlier offer of that memory to that project.

    Its own fingerprint is made of the fix's words, which an edit or another release may change.
    """
    if question.kind != "apply_fix" or not (subject := question.subject):
        return question
    for row in stored:
        old = row.stored
        same_fix = old.kind == "apply_fix" and question.evidence[0].memory_id in old.source_memory_ids
        same_project = old.subject and old.subject.project == subject.project
        if same_fix and (same_project or old.session_id == subject.session_id):
            return replace(question, fingerprint=row.fingerprint)
    return question


def _is_unseen(row: KeptQuestion | None) -> bool:
    """One that was withdrawn before anyone saw it may still be asked for the first time."""
    return not row or (row.stored.state == "retracted" and not (row.stored.asked_at or row.trace.forgotten))


def _comes_back(row: KeptQuestion, question: Question) -> bool:
    """An answer belongs to what the user saw, so another session or other words do not take it over."""
    session, then = question.subject and question.subject.session_id, row.trace.problem
    if not row.withdrawn or row.trace.forgotten or row.stored.session_id != session:
        return False
    if question.kind == "left_open" and not row.trace.watched:  # a later session took the problem up
        return False
    return not then or alike([question_sketch(question.text, question)], [then], _SAME_QUESTION)
