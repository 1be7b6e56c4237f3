"""All the searching that one session needs. It happens once, before any row is written."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING
from uuid import UUID

from rumen.ledger.stored_rows import Row, Rows, session_names
from rumen.model.findings import Finding
from rumen.model.keys import fingerprint
from rumen.model.matches import Match, Relation
from rumen.model.sessions import Session, SessionRef
from rumen.prose import insights, questions
from rumen.prose.fixes import NAMED_FIX

if TYPE_CHECKING:
    from rumen.prose.finder import Finder


@dataclass(frozen=True)
class Draft:
    """What one session gave, before it is merged with the ledger's rows."""

    relation: Relation
    prior_art: Finding | None
    beside_judged: Relation  # without the memories that its judged insights cite
    recurring: Finding | None
    questions: Sequence[Finding]
    found_again: Mapping[str, Finding]  # by the key of a row that had lost a source
    is_old: bool = False  # it comes from a backfill
    is_recent: bool = True  # the user can still answer a question about it
    afresh: bool = True  # its text is new, or this is a redo. Otherwise one of its rows' sources is back
    cites_unreadable: bool = False  # its open insight quotes what no search would find again
    is_vetoed: bool = False  # the optional model vetoed all that it was shown

    @property
    def ref(self) -> SessionRef:
        return self.relation.session.ref

    def judged(self, confirmed: Sequence[Match], vetoed: Sequence[Match], *, all_vetoed: bool) -> "Draft":
        """Without what the optional model vetoed, and with the fixes and sentences that it gave."""
        given, gone = {match.memory.id: match for match in confirmed}, {match.occasion for match in vetoed}

        def left(matches: Sequence[Match]) -> Iterator[Match]:
            is_gone = False
            for match in matches:
                if NAMED_FIX not in match.signals:  # which follows its problem, and goes with it
                    is_gone = match.occasion in gone
                if not is_gone:
                    judged = given.get(match.memory.id, match)
                    yield replace(match, fix=judged.fix, summary=judged.summary)

        sightings = () if all_vetoed else tuple(left(self.relation.sightings))
        relation = replace(self.relation, matches=tuple(left(self.relation.matches)), sightings=sightings)
        return replace(
            self,
            relation=relation,
            prior_art=insights.prior_art(relation),
            beside_judged=replace(self.beside_judged, matches=tuple(left(self.beside_judged.matches))),
            recurring=insights.recurring(relation),
            questions=questions.questions_for(relation),
            is_vetoed=all_vetoed,
        )

    def prior_art_beside(self, judged: Sequence[Row]) -> Finding | None:
        """Prior art for a problem that none of these rows is about."""
        if not judged or not self.prior_art:
            return self.prior_art
        relation = self.beside_judged
        told = _about(judged, insights.prior_art(relation))
        others = tuple(match for match in relation.matches if match.memory.id not in told)
        found = insights.prior_art(replace(relation, matches=others))
        return None if found and any(row.known.is_about(found.subject, ()) for row in judged) else found


def search(finder: "Finder", session: Session, rows: Rows, banned: frozenset[UUID]) -> Draft:
    """`banned` are the memories that the user has dismissed for the session's project."""
    relation = beside_judged = finder.prior_art_for(session, banned)
    found = insights.prior_art(relation)
    if found and (judged := [row for row in prior_art_rows(rows, session.ref) if row.verdict]):
        # The memories about a judged problem may crowd out those about the session's next one.
        beside_judged = finder.prior_art_for(session, banned | _about(judged, found))
    waiting = (row for row in rows if row.trace.lost and not row.forgotten)
    own = [row for row in waiting if not row.sessions.isdisjoint(session_names(session.ref))]
    return Draft(
        relation,
        found,
        beside_judged,
        insights.recurring(relation),
        questions.questions_for(relation),
        {row.key: again for row in own if (again := _find_again(finder, session, row))},
    )


def prior_art_rows(rows: Rows, ref: SessionRef) -> list[Row]:
    """The session's prior art from prose. It had another id before Mnestra took it up, but the same key."""
    own = filter(None, [*rows.of_session(ref.id), rows.get(fingerprint("prior_art", ref.key))])
    return [row for row in dict.fromkeys(own) if row.kind == "prior_art" and not row.signatures]


def _about(rows: Sequence[Row], found: Finding | None) -> set[UUID]:
    """The memories that these rows cite, and those of the finding that concern the same problems."""
    evidence = found.evidence if found else ()
    alike = {item.memory_id for row in rows for item in evidence if row.known.is_about(None, [item])}
    return alike.union(*(row.known.cited for row in rows))


def _find_again(finder: "Finder", session: Session, row: Row) -> Finding | None:
    """What the session gives with the row's own sources, whatever was saved or dismissed since."""
    if row.kind == "left_open":
        statement = questions.open_problem(session)
        return questions.left_open(session, statement) if statement else None
    if row.kind == "recurring":  # a session's sighting has another id when another session finds it
        return insights.recurring(finder.prior_art_for(session))
    if not row.known.cited:
        return None
    relation = finder.prior_art_for(session, among=row.known.cited)
    if row.kind == "prior_art":
        return insights.prior_art(relation)
    return next((found for found in questions.questions_for(relation) if found.kind == row.kind), None)
