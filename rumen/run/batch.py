"""From a batch of sessions to drafts. Nothing here writes."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any
from uuid import UUID

from rumen.errors import RumenError, SessionError
from rumen.ledger.commit import Outcome
from rumen.ledger.stored_insights import Dismissals
from rumen.model import MAX_TEXT_CHARS, Insight, Relation, Session, SessionRef
from rumen.relate.finder import Finder
from rumen.sources.library import Library
from rumen.synthesize import insights
from rumen.text.privacy import scrub


@dataclass(frozen=True)
class Draft:
    """What one session gave, before the ledger's earlier insights have their say."""

    relation: Relation
    prior_art: Insight | None
    recurring: Insight | None


@dataclass
class Worked:
    drafts: list[Draft] = field(default_factory=list)
    gone: dict[UUID, Outcome] = field(default_factory=dict)
    failed: dict[UUID, Outcome] = field(default_factory=dict)
    error: RumenError | None = None  # one that ends the run
    sessions_cut: int = 0

    def add(self, other: "Worked") -> None:
        self.drafts += other.drafts
        self.gone |= other.gone
        self.failed |= other.failed
        self.sessions_cut += other.sessions_cut

    def near_miss(self) -> dict[str, Any] | None:
        """The closest call among the silent sessions. It holds no text, so there is none to retract."""
        misses = [(d.relation.near_miss, d.relation.session.ref) for d in self.drafts if not d.prior_art]
        found = [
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
        ]
        return closest(*found)


def closest(*misses: dict[str, Any] | None) -> dict[str, Any] | None:
    return max(filter(None, misses), key=lambda miss: miss["similarity"], default=None)


def work(
    refs: Sequence[SessionRef],
    library: Library,
    finder: Finder,
    dismissals: Dismissals,
    *,
    vectors: bool,
    go_on: Callable[[], bool],
) -> Worked:
    """`go_on` is asked after each session. The sessions left when it says no get no outcome."""
    worked = Worked()
    waiting = {ref.id: ref for ref in refs}
    try:
        sessions = library.read_sessions(refs, vectors=vectors)
        for id_ in waiting.keys() - {session.ref.id for session in sessions}:
            worked.gone[id_] = Outcome(waiting.pop(id_).text_hash, "gone")
        for session, result in _drafts(sessions, finder, dismissals):
            del waiting[session.ref.id]
            worked.sessions_cut += len(session.text) >= MAX_TEXT_CHARS
            if isinstance(result, Draft):
                worked.drafts.append(result)
            else:
                worked.failed[session.ref.id] = Outcome(session.ref.text_hash, "failed", scrub(str(result)))
            if not go_on():
                break
    except RumenError as error:
        worked.error = error
        worked.failed |= {
            id_: Outcome(ref.text_hash, "postponed", scrub(str(error))) for id_, ref in waiting.items()
        }
    return worked


def _drafts(
    sessions: Sequence[Session], finder: Finder, dismissals: Dismissals
) -> Iterator[tuple[Session, Draft | SessionError]]:
    finished = 0
    try:
        for result in finder.relate(sessions, lambda ref: dismissals.banned(ref.project)):
            if isinstance(result, Relation):
                yield result.session, Draft(result, insights.prior_art(result), insights.recurring(result))
            else:
                yield result
            finished += 1
    except RumenError:
        raise
    except Exception as error:
        # A defect of Rumen's that one text sets off must not cost the others their turn. Its
        # message could quote that text, so only its type is kept.
        if len(sessions) == 1:
            yield sessions[0], SessionError(f"Relating the session raised {type(error).__name__}.")
            return
        for session in sessions[finished:]:
            yield from _drafts([session], finder, dismissals)
