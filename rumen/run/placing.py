"""Where one session's prior art goes, among the rows that the session has already.

A judged row keeps what the user saw, and takes back only what it has lost. Another problem goes into the
session's one open row.
"""

from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import cached_property
from uuid import UUID

from rumen.ledger.commit import Planned
from rumen.ledger.kept import KeptInsight
from rumen.ledger.traces import Trace, Watched, alike, sketch, sketches
from rumen.model import Evidence, Insight, Origin, Relation, Subject, fingerprint
from rumen.prose import insights
from rumen.run.batch import Draft
from rumen.run.context import Run

# Within one session, texts with this share of their words in common are about one problem.
_SAME_PROBLEM = 0.5
_MAX_SEARCHES = 3


class SessionRows:
    def __init__(self, run: Run, draft: Draft, rows: Sequence[KeptInsight], banned: frozenset[UUID]) -> None:
        self._run, self._draft, self._rows, self._banned = run, draft, rows, banned
        self._session = draft.relation.session
        self.judged = [row for row in rows if row.verdict]
        # The row that takes whatever the user has not judged: the open one, or else a retracted one.
        self.spare = min(
            (row for row in rows if not row.verdict), key=lambda row: row.retracted, default=None
        )

    @cached_property
    def relation(self) -> Relation:
        """What the session resembles, dismissed or not."""
        return self._run.finder.prior_art_for(self._session) if self._banned else self._draft.relation

    def unjudged(self, *, changed: bool) -> Insight | None:
        """The session's prior art for a problem that has no verdict, under its row's fingerprint."""
        found = self._draft.prior_art
        if self.judged:
            found = self._another_problem() if found and (changed or self.spare) else None
        if found is None:
            return None
        name, taken = found.fingerprint, {row.fingerprint for row in self._rows}
        while name in taken:
            name = fingerprint("prior_art", name)
        return replace(found, fingerprint=self.spare.fingerprint if self.spare else name)

    def _another_problem(self) -> Insight | None:
        banned = self._banned.union(*(row.known.cited for row in self.judged))
        for _ in range(_MAX_SEARCHES):
            relation = self._run.finder.prior_art_for(self._session, banned)
            if not (found := insights.prior_art(relation)):
                return None
            judged = {one.memory_id for one in found.evidence if self._is_judged(None, [one])}
            found = _narrowed(relation, {one.memory_id for one in found.evidence} - judged)
            if found and not self._is_judged(found.subject, ()):
                return found
            banned |= {match.memory.id for match in relation.matches}  # they may crowd out the other problem
        return None

    def _is_judged(self, subject: Subject | None, evidence: Sequence[Evidence]) -> bool:
        return any(is_about(row.known, subject, evidence) for row in self.judged)

    def keeps(self, row: KeptInsight, *, afresh: bool, replaced: bool) -> bool:
        """Whether an unjudged row stays as it is or was. `replaced`: the session has another problem now."""
        if row.retracted:
            return not afresh and self.restored(row) is not None
        return not afresh or (not replaced and self._is_beyond_reach(row))

    def _is_beyond_reach(self, row: KeptInsight) -> bool:
        """It quotes what has expired or cannot be read, so relating its session again would lose that."""
        if not (row.stored.subject and row.stored.subject.quote):
            return False
        return any(
            self._run.library.fates(Origin(one.source, one.place), {one.memory_id: one.date})[one.memory_id]
            in ("expired", "unknown", "emptied", "elsewhere")
            for one in row.stored.evidence
        )

    def restored(self, row: KeptInsight) -> Planned | None:
        """The row with the sources that it had lost, or that were edited, quoted afresh."""
        if row.forgotten or not (row.retracted or row.trace.watched) or not (fresh := self._found_again(row)):
            return None
        stored, lost = row.stored, {one.id for one in row.trace.watched}
        items = {one.memory_id: one for one in stored.evidence}
        items |= {one.memory_id: one for one in fresh.evidence if row.retracted or one.memory_id in lost}
        evidence = tuple(items[id_] for id_ in row.known.cited if id_ in items)
        subject = stored.subject if stored.subject and stored.subject.quote else fresh.subject
        text, summary = stored.insight_text, stored.summary
        if _quotes(subject, evidence) != _quotes(stored.subject, stored.evidence):
            text, summary = insights.restate("prior_art", subject, evidence), None
        confidence = max(one.similarity for one in evidence)
        insight = Insight("prior_art", row.fingerprint, text, confidence, evidence, subject, summary)
        return Planned(insight, row)

    def _found_again(self, row: KeptInsight) -> Insight | None:
        if not (known := row.known).cited:
            return None
        relation = self.relation
        if not (found := _narrowed(relation, known.cited)) and relation.matches:
            # Closer memories, or copies, may have taken their places since.
            found = _narrowed(self._run.finder.prior_art_for(self._session, among=known.cited), known.cited)
        # A long memory may hold the session's next problem too. Release 0.1.0 left nothing to compare with.
        return (
            found
            if found and (not known.evidence or is_about(known, found.subject, found.evidence))
            else None
        )

    def last_trace(self, row: KeptInsight) -> Trace:
        """For a row that the session no longer gives rise to, although it may again."""
        ref = self._session.ref
        return row.last_trace().watching([Watched(ref.id, ref.origin, ref.text_hash, is_subject=True)])


def is_about(known: Trace, subject: Subject | None, evidence: Sequence[Evidence]) -> bool:
    """Whether these quotes are about the problem of a row of the same session."""
    these = sketches(evidence) | {sketch(subject.quote if subject else "")}
    return alike(these, [known.problem, *known.evidence], _SAME_PROBLEM)


def _narrowed(relation: Relation, ids: Collection[UUID]) -> Insight | None:
    matches = tuple(match for match in relation.matches if match.memory.id in ids)
    return insights.prior_art(replace(relation, matches=matches))


def _quotes(subject: Subject | None, evidence: Sequence[Evidence]) -> list[str]:
    return [one.quote for one in (subject, *evidence) if one]
