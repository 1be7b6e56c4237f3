"""What a batch of sessions adds to the rows from prose: prior art here, and recurring problems and questions.

A row keeps what the user saw, and only takes back the quotes that it had lost. The exception is a session's
one row without a verdict, which follows the session when that is related afresh.
"""

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING
from uuid import UUID

from rumen.findings.questions import Questions
from rumen.findings.recurring import Problems
from rumen.ledger.finding import Finding, Row, Rows, Scope, bearing_on
from rumen.ledger.traces import Trace, alike, sketch, sketches
from rumen.model.evidence import Evidence, Subject
from rumen.model.findings import Insight, Question
from rumen.model.keys import fingerprint
from rumen.model.matches import MAX_CITATIONS, Relation
from rumen.model.sessions import Origin, SessionRef
from rumen.prose import insights, questions
from rumen.sources.library import Library
from rumen.sources.protocol import Unknown

if TYPE_CHECKING:
    from rumen.prose.finder import Finder

# Within one session, texts with this share of their words in common are about one problem.
_SAME_PROBLEM = 0.5
_MAX_SEARCHES = 3


@dataclass(frozen=True)
class Draft:
    """What one session gave, before it is merged with what the ledger holds."""

    relation: Relation
    banned: frozenset[UUID]  # the memories that the user has dismissed for its project
    prior_art: Insight | None
    recurring: Insight | None
    questions: Sequence[Question]
    is_old: bool
    afresh: bool  # its text is new, or this is a redo. Otherwise it is related because a source came back

    @property
    def ref(self) -> SessionRef:
        return self.relation.session.ref


@dataclass(frozen=True)
class Merger:
    """Merges drafts with the ledger's rows."""

    drafts: Sequence[Draft]
    finder: "Finder"
    library: Library
    reword: Callable[[Insight], Insight | None]  # into the optional model's words. None is its veto
    max_questions: int

    @property
    def scope(self) -> Scope:
        raised = [question for draft in self.drafts for question in draft.questions]
        keys = [fingerprint("prior_art", draft.ref.key) for draft in self.drafts]
        return bearing_on(
            [draft.ref.id for draft in self.drafts],
            keys + [question.fingerprint for question in raised],
            [item.memory_id for question in raised for item in question.evidence],
        )

    def merge(self, rows: Rows) -> tuple[list[Finding], dict[UUID, str]]:
        """The findings, and each session's outcome."""
        problems, asking = Problems(rows, self.library.rules), Questions(rows)
        findings: list[Finding] = []
        outcomes = {}
        for draft in self.drafts:
            session = _Session(self, draft, rows)
            findings += session.prior_art(problems)
            outcomes[draft.ref.id] = session.outcome
            session.raise_questions(asking)
        for insight, finding in problems.findings():
            findings.append(finding)
            asking.about_problem(insight)
        return findings + asking.findings(self.max_questions), outcomes


class _Session:
    """One session's draft, beside its rows."""

    def __init__(self, merger: Merger, draft: Draft, rows: Rows) -> None:
        self._merger, self._draft, self._rows = merger, draft, rows
        own = list(rows.of_session(draft.ref.id))
        # The session had another id before Mnestra took it up.
        if (first := rows.get(fingerprint("prior_art", draft.ref.key))) and first not in own:
            own.append(first)
        prior_art = [row for row in own if row.kind == "prior_art"]
        self._has_failure = any(row.signatures and (row.stands or row.verdict) for row in prior_art)
        self._judged = [row for row in prior_art if row.verdict and not row.signatures]
        unjudged = [row for row in prior_art if not row.verdict and not row.signatures]
        self._unjudged = max(unjudged, key=lambda row: row.stands, default=None)
        self._fresh: Finding | None = None
        self._unjudged_is_kept = False
        self.outcome = "no_match" if draft.relation.passage.strip() else "empty"

    def prior_art(self, problems: Problems) -> Iterator[Finding]:
        draft, row = self._draft, self._unjudged
        yield from filter(None, map(self._restored, self._judged))
        if draft.banned and not draft.afresh and (recurring := insights.recurring(self._whole_relation)):
            problems.restore(recurring)
        found = self._new_problem(problems)
        is_same = bool(found and row and _is_about(row.known, found.subject, found.evidence))
        restored = self._restored(row) if row and not self._has_failure else None
        if row and self._keeps(row, has_moved_on=bool(found) and not is_same, is_back=bool(restored)):
            self.outcome, self._unjudged_is_kept = "insight", True
            yield from filter(None, [restored])
            return
        if found:
            found = self._merger.reword(replace(found, fingerprint=self._key(found)))
            self.outcome = "insight" if found else "vetoed"
        if found:
            self._fresh = Finding.of_insight(found, is_news=not is_same, is_old=draft.is_old)
            yield self._fresh
        elif row:
            yield row.retraction()

    def raise_questions(self, asking: Questions) -> None:
        draft, fresh, ref = self._draft, self._fresh, self._draft.ref
        kept = [*self._judged, self._unjudged if self._unjudged_is_kept else None]
        citing = {id_: row.key for row in kept if row for id_ in row.known.cited}
        if fresh:
            citing |= {item.memory_id: fresh.key for item in fresh.evidence}

        def linked(raised: Sequence[Question]) -> Iterator[Question]:
            """An offer of a fix belongs to the insight that cites the fix."""
            for question in raised:
                if question.kind != "apply_fix":
                    yield question
                elif key := citing.get(question.evidence[0].memory_id, fresh and fresh.key):
                    yield replace(question, insight_fingerprint=key)
                elif self.outcome != "dismissed":
                    yield replace(question, insight_fingerprint=None)

        asking.ask(linked(draft.questions))
        if asked := [row for row in self._rows.of_session(ref.id) if row.kind != "prior_art"]:
            session = draft.relation.session
            again = list(linked(questions.questions_for(self._whole_relation, draft.prior_art)))
            if statement := questions.open_problem(session):
                again.append(questions.left_open(session, statement))
            moved_on = self._rows.id_of(fresh.key) if fresh and fresh.is_news else None
            asking.revisit(
                asked, again, afresh=draft.afresh and not self._unjudged_is_kept, moved_on=moved_on
            )

    def _new_problem(self, problems: Problems) -> Insight | None:
        """Prior art for a problem that has no verdict, here or in another session."""
        draft = self._draft
        problem = draft.recurring and problems.add(draft.recurring, draft.relation, is_old=draft.is_old)
        if self._has_failure:  # prior art that rests on a failure says more
            self.outcome = "insight"
            return None
        found = draft.prior_art
        if found and self._judged:
            self.outcome = "dismissed" if all(row.dismissed for row in self._judged) else "insight"
            found = self._beside_the_judged() if draft.afresh or self._unjudged else None
        elif draft.relation.met_dismissed:
            self.outcome = "dismissed"
        if found and (problems.is_dismissed(found) or (problem and problem.dismissed and not self._judged)):
            self.outcome = "dismissed"
            return None
        return found

    def _beside_the_judged(self) -> Insight | None:
        def is_judged(subject: Subject | None, evidence: Sequence[Evidence]) -> bool:
            return any(_is_about(row.known, subject, evidence) for row in self._judged)

        banned = self._draft.banned.union(*(row.known.cited for row in self._judged))
        for _ in range(_MAX_SEARCHES):
            relation = self._merger.finder.prior_art_for(self._draft.relation.session, banned)
            if not (found := insights.prior_art(relation)):
                return None
            others = [item.memory_id for item in found.evidence if not is_judged(None, [item])]
            if (found := _citing_only(relation, others)) and not is_judged(found.subject, ()):
                return found
            banned |= {match.memory.id for match in relation.matches}  # they may crowd out the other problem
        return None

    def _keeps(self, row: Row, *, has_moved_on: bool, is_back: bool) -> bool:
        """Whether the row without a verdict stays with what it says, or said."""
        if not self._draft.afresh:
            return row.stands or is_back
        if has_moved_on or not (row.subject and row.subject.quote):
            return False
        # What has expired or cannot be read would not be found again.
        for item in row.evidence:
            statuses = self._merger.library.statuses(
                Origin(item.source, item.place), {item.memory_id: item.date}
            )
            if isinstance(statuses[item.memory_id], Unknown):
                return True
        return False

    def _key(self, found: Insight) -> str:
        if self._unjudged:
            return self._unjudged.key
        key = found.fingerprint
        while self._rows.get(key):
            key = fingerprint("prior_art", key)
        return key

    def _restored(self, row: Row) -> Finding | None:
        """The row with the sources that it had lost, or that were edited, quoted afresh."""
        cited = row.known.cited
        if row.forgotten or not cited or (row.stands and not row.trace.lost):
            return None
        relation = self._whole_relation
        if not (found := _citing_only(relation, cited)) and relation.matches:
            # Closer memories, or copies, may have taken their places since.
            found = _citing_only(self._merger.finder.prior_art_for(relation.session, among=cited), cited)
        # A long memory may hold the session's next problem too.
        if not (found and _is_about(row.known, found.subject, found.evidence)):
            return None
        items = {item.memory_id: item for item in row.evidence}
        for item in found.evidence:
            if not row.stands or item.memory_id in row.trace.lost:
                items[item.memory_id] = item
        evidence = tuple(items[id_] for id_ in cited if id_ in items)[:MAX_CITATIONS]
        subject = row.subject if row.subject and row.subject.quote else found.subject
        score = max(item.similarity for item in evidence)
        finding = replace(row.finding, evidence=evidence, subject=subject, score=score)
        if finding.quotes == row.finding.quotes:
            return finding
        return replace(finding, text=insights.restate("prior_art", subject, evidence), summary=None)

    @cached_property
    def _whole_relation(self) -> Relation:
        """What the session resembles, dismissed or not."""
        relation = self._draft.relation
        return self._merger.finder.prior_art_for(relation.session) if self._draft.banned else relation


def _is_about(known: Trace, subject: Subject | None, evidence: Sequence[Evidence]) -> bool:
    """Whether these quotes are about the problem of a row of the same session."""
    these = sketches(evidence) | {sketch(subject.quote if subject else "")}
    return alike(these, [known.problem, *known.evidence], _SAME_PROBLEM)


def _citing_only(relation: Relation, ids: Collection[UUID]) -> Insight | None:
    matches = tuple(match for match in relation.matches if match.memory.id in ids)
    return insights.prior_art(replace(relation, matches=matches))
