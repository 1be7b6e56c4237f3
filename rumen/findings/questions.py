"""Which questions are asked, which come back to their answers, and which have lost their point."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from datetime import datetime, timedelta
from typing import TYPE_CHECKING
from uuid import UUID

from rumen.defects import describe, log_failure
from rumen.errors import RumenError
from rumen.ledger.finding import Finding, Row, Rows
from rumen.ledger.traces import alike, question_sketch
from rumen.model.findings import Insight, Question
from rumen.model.sessions import Session
from rumen.prose import questions

if TYPE_CHECKING:
    from rumen.prose.finder import Finder

QUESTIONS_A_RUN = 5
# Nobody remembers enough of an older session to answer a question about it.
HORIZON = timedelta(days=30)
# Long enough that a long weekend does not count as forgetting.
PATIENCE = timedelta(days=5)
# A question that comes back to its answer must quote nearly the same words.
_SAME_QUESTION = 0.8


class Questions:
    """Those of one batch."""

    def __init__(self, rows: Rows) -> None:
        self._rows = rows
        self._wanted: list[Question] = []
        self._revised: dict[str, Finding] = {}
        self._offers: dict[UUID, list[Row]] = defaultdict(list)  # by the memory that holds the fix
        for row in rows:
            for id_ in row.columns["source_memory_ids"] if row.kind == "apply_fix" else ():
                self._offers[id_].append(row)

    def ask(self, raised: Iterable[Question]) -> None:
        for question in map(self._under_its_key, raised):
            if not self._bring_back(question):
                self._wanted.append(question)

    def about_problem(self, insight: Insight) -> None:
        try:
            self.ask(filter(None, [questions.make_rule(insight)]))
        except Exception as error:  # it rests on several sessions, so a defect fails none of them
            log_failure("question_failed", error, fingerprint=insight.fingerprint)

    def revisit(
        self, asked: Sequence[Row], raised: Iterable[Question], *, afresh: bool, moved_on: UUID | None
    ) -> None:
        """Compare a session's earlier questions with all that it raises now.

        `moved_on` is its insight, if that has turned to another problem. No answer passes to that problem.
        """
        keys = {question.fingerprint for question in self._wanted}
        for question in map(self._under_its_key, raised):
            keys.add(question.fingerprint)
            self._bring_back(question)
        for row in asked:
            if afresh and row.state == "open" and row.kind != "left_open" and row.key not in keys:
                self._revised[row.key] = row.retraction()
            elif moved_on and row.verdict and row.finding.insight_id == moved_on:
                self._revised.setdefault(row.key, replace(row.finding, insight_id=None))

    def findings(self, limit: int) -> list[Finding]:
        wanted = [question for question in self._wanted if self._may_ask(question)]
        new = [self._finding(question, is_news=True) for question in questions.rank(wanted)[: max(limit, 0)]]
        return [*self._revised.values(), *new]

    def _under_its_key(self, question: Question) -> Question:
        """An offer of a fix takes the key of an earlier offer of that memory to that project.

        Its own key is made of the fix's words, which an edit may change.
        """
        subject = question.subject
        if question.kind == "apply_fix" and subject:
            for row in self._offers.get(question.evidence[0].memory_id, ()):
                same_project = row.subject and row.subject.project == subject.project
                if same_project or row.session_id == subject.session_id:
                    return replace(question, fingerprint=row.key)
        return question

    def _bring_back(self, question: Question) -> bool:
        """An answer belongs to what the user saw, so another session or other words do not take it over."""
        row, subject = self._rows.get(question.fingerprint), question.subject
        if not row or row.stands or row.session_id != (subject and subject.session_id):
            return False
        if question.kind == "left_open" and not row.trace.lost:  # a later session took the problem up
            return False
        if not row.verdict and self._is_unwanted(question):
            return False
        words = question_sketch(question.text, subject, question.evidence)
        if not alike([words], [row.trace.problem], _SAME_QUESTION):
            return False
        self._revised[row.key] = self._finding(question, is_news=False)
        return True

    def _may_ask(self, question: Question) -> bool:
        """One that was withdrawn before anyone saw it may still be asked for the first time."""
        row = self._rows.get(question.fingerprint)
        if row and (row.state != "retracted" or row.columns["asked_at"] or row.forgotten):
            return False
        return question.fingerprint not in self._revised and not self._is_unwanted(question)

    def _is_unwanted(self, question: Question) -> bool:
        insight = self._rows.get(question.insight_fingerprint or "")
        return bool(insight and insight.dismissed)

    def _finding(self, question: Question, *, is_news: bool) -> Finding:
        key = question.insight_fingerprint
        return Finding.of_question(
            question, is_news=is_news, insight_id=self._rows.id_of(key) if key else None
        )


class LooseEnds:
    """Problems that a session left open, and that no later one took up."""

    def __init__(
        self, sessions: Sequence[Session], finder: Callable[[], "Finder"], now: datetime, limit: int
    ) -> None:
        self._sessions, self._finder, self._now, self._limit = sessions, finder, now, max(limit, 0)
        self.errors: list[str] = []
        self.all_asked = True

    def find(self, rows: Rows) -> list[Finding]:
        new, pointless = [], []
        for session in self._sessions:
            asked = [row for row in rows.of_session(session.ref.id) if row.kind in ("apply_fix", "left_open")]
            waiting = [row for row in asked if row.kind == "left_open" and row.state == "open"]
            if self._now - session.ref.end < PATIENCE or (asked and not waiting):
                continue
            try:
                if not (statement := questions.open_problem(session)):
                    continue
                later = [other for other in self._sessions if other.ref.end > session.ref.end]
                if self._finder().returned_to(session, statement, later):
                    pointless += [row.retraction() for row in waiting]
                elif not asked:
                    new.append(questions.left_open(session, statement))
            except RumenError:
                raise
            except Exception as error:
                log_failure("question_failed", error, session_id=str(session.ref.id))
                self.errors.append(describe(error))
        new = [question for question in questions.rank(new) if not rows.get(question.fingerprint)]
        self.all_asked = len(new) <= self._limit
        return pointless + [Finding.of_question(question, is_news=True) for question in new[: self._limit]]
