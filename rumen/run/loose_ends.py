"""Asking about problems that a session left open, and that no later one took up."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from datetime import datetime, timedelta
from typing import TYPE_CHECKING
from uuid import UUID

from rumen.defects import describe, log_failure
from rumen.errors import RumenError
from rumen.ledger.stored_rows import Rows
from rumen.model.findings import Finding
from rumen.model.sessions import Session
from rumen.prose import questions

if TYPE_CHECKING:
    from rumen.prose.finder import Finder

QUESTIONS_A_RUN = 5
# Nobody remembers enough of an older session to answer a question about it.
HORIZON = timedelta(days=30)
# Long enough that a long weekend does not count as forgetting.
PATIENCE = timedelta(days=5)


class LooseEnds:
    def __init__(
        self, sessions: Sequence[Session], finder: Callable[[], "Finder"], now: datetime, limit: int
    ) -> None:
        self._sessions, self._finder, self._now, self._limit = sessions, finder, now, max(limit, 0)
        self.errors: list[str] = []
        self.all_asked = True
        self._taken_up: dict[UUID, bool] = {}  # by session, so that a second try at writing searches nothing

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
                if self._was_taken_up(session, statement):
                    pointless += [row.retraction() for row in waiting]
                elif not asked:
                    new.append(questions.left_open(session, statement))
            except RumenError:
                raise
            except Exception as error:
                log_failure("question_failed", error, session_id=str(session.ref.id))
                self.errors.append(describe(error))
        new = [question for question in questions.rank(new) if not rows.get(question.key)]
        self.all_asked = len(new) <= self._limit
        return pointless + [replace(question, is_news=True) for question in new[: self._limit]]

    def _was_taken_up(self, session: Session, statement: str) -> bool:
        if session.ref.id not in self._taken_up:
            later = [other for other in self._sessions if other.ref.end > session.ref.end]
            self._taken_up[session.ref.id] = self._finder().returned_to(session, statement, later)
        return self._taken_up[session.ref.id]
