"""From a batch of sessions to drafts of insights and questions. Nothing here writes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from threading import Event
from typing import Any
from uuid import UUID

from rumen.errors import RumenError, SessionError
from rumen.ledger.commit import Outcome
from rumen.ledger.stored_insights import Dismissals
from rumen.model import Insight, Question, Relation, Session, SessionRef
from rumen.privacy.scrub import scrub
from rumen.prose import insights, questions
from rumen.run.context import Run
from rumen.run.defects import describe, log_failure
from rumen.run.report import closest_miss


@dataclass(frozen=True)
class Draft:
    """What one session gave, before it is merged with what the ledger holds."""

    relation: Relation
    prior_art: Insight | None
    recurring: Insight | None
    questions: tuple[Question, ...]


@dataclass(frozen=True)
class Batch:
    """A session in `refs` with no draft and no outcome was not reached, and stays due."""

    refs: Sequence[SessionRef]
    drafts: Sequence[Draft]
    gone: Mapping[UUID, Outcome]
    failed: Mapping[UUID, Outcome]
    outage: RumenError | None  # no session's fault: it ends the run

    @property
    def errors(self) -> list[str]:
        return [one.error for one in self.failed.values() if one.error]

    def near_miss(self) -> dict[str, Any] | None:
        """The closest call among the silent sessions. It holds no text, so there is none to retract."""
        misses = [(d.relation.near_miss, d.relation.session.ref) for d in self.drafts if not d.prior_art]
        return closest_miss(
            {
                "similarity": round(miss.similarity, 3),
                "session_id": str(ref.id),
                "session_project": ref.project and scrub(ref.project),
                "memory_id": str(miss.memory.id),
                "project": miss.memory.project and scrub(miss.memory.project),
                "date": miss.memory.created_at.date().isoformat(),
            }
            for miss, ref in misses
            if miss and round(miss.similarity, 3)
        )


def draft(run: Run, session: Session, dismissed: Dismissals) -> Draft:
    """Relate one session, and word what was found."""
    relation = run.finder.prior_art_for(session, dismissed.banned(session.ref.project))
    prior_art = insights.prior_art(relation)
    asked = questions.questions_for(relation, prior_art) if run.window.may_ask(session.ref.end) else []
    return Draft(relation, prior_art, insights.recurring(relation), tuple(asked))


def draft_batch(
    run: Run,
    refs: Sequence[SessionRef],
    dismissed: Dismissals,
    position: tuple[int, int],
    lease_lost: Event | None = None,
) -> Batch:
    """Draft each session in turn. `position` is the sessions handed out so far, and the run's total."""
    drafts, gone, failed, outage = [], {}, {}, None
    waiting = {ref.id: ref for ref in refs}
    try:
        sessions = run.library.read_sessions(refs, vectors=run.settings.embeddings != "none")
        for id_ in waiting.keys() - {session.ref.id for session in sessions}:
            gone[id_] = Outcome(waiting.pop(id_).text_hash, "gone")
        run.finder.expect(sessions)
        for session in sessions:
            try:
                drafts.append(draft(run, session, dismissed))
            except Exception as error:  # a defect that one text sets off must not cost the others their turn
                if isinstance(error, RumenError) and not isinstance(error, SessionError):
                    raise
                log_failure("session_failed", error, session_id=str(session.ref.id))
                failed[session.ref.id] = Outcome(session.ref.text_hash, "failed", describe(error))
            del waiting[session.ref.id]
            run.options.progress("Relating sessions", position[0] - len(waiting), position[1])
            if run.must_stop or (lease_lost and lease_lost.is_set()):
                break
    except RumenError as error:
        outage = error
        failed |= {id_: Outcome(ref.text_hash, "postponed", describe(error)) for id_, ref in waiting.items()}
    return Batch(refs, drafts, gone, failed, outage)
