"""What a batch's drafts change in the ledger's rows. This neither searches nor calls a model.

A row keeps what the user saw, and only takes back the quotes that it had lost. The exception is a session's
one insight without a verdict, which follows the session when that is related afresh.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from uuid import UUID

from rumen.ledger.stored_rows import Row, Rows
from rumen.model.findings import Finding
from rumen.model.keys import fingerprint
from rumen.model.matches import MAX_CITATIONS
from rumen.projects import ProjectRules
from rumen.prose import insights, questions
from rumen.run.drafts import Draft, prior_art_rows
from rumen.run.recurring import Problems


class Merge:
    def __init__(self, rows: Rows, drafts: Sequence[Draft], rules: ProjectRules) -> None:
        self._rows = rows
        self._problems = Problems(rows, rules)
        self._dismissed = {row.id for row in rows if row.dismissed}
        self._findings: dict[str, Finding] = {}  # by key
        self._questions: list[Finding] = []
        self.outcomes: dict[UUID, str] = {}  # by session
        self.newly_cited: dict[UUID, set[UUID]] = {}  # by session: the memories that a model may judge
        for draft in drafts:
            self._add(draft)

    def findings(self, max_questions: int) -> list[Finding]:
        asked = questions.rank(self._questions)[: max(max_questions, 0)]
        return [*self._findings.values(), *self._problems.findings(), *asked]

    def _add(self, draft: Draft) -> None:
        own = prior_art_rows(self._rows, draft.ref)
        judged = [row for row in own if row.verdict]
        unjudged = max((row for row in own if not row.verdict), key=lambda row: row.stands, default=None)
        self._findings |= self._restored(draft)
        found, outcome = self._new_problem(draft, judged)
        is_same = bool(found and unjudged and unjudged.known.is_about(found.subject, found.evidence))
        if not unjudged or self._has_failure(draft):
            is_kept = False
        elif draft.afresh:
            is_kept = draft.cites_unreadable and (is_same or not found)
        else:
            is_kept = unjudged.stands or unjudged.key in self._findings

        if is_kept:
            found, outcome = None, "insight"
        elif found:
            self.newly_cited[draft.ref.id] = {item.memory_id for item in found.evidence}
            key = unjudged.key if unjudged else self._free_key(found.key)
            found = self._findings[key] = replace(found, key=key, is_news=not is_same, is_old=draft.is_old)
        if unjudged and not is_kept and not found:
            self._findings[unjudged.key] = unjudged.retraction()
        self.outcomes[draft.ref.id] = outcome

        self._review_questions(draft, found, afresh=draft.afresh and not is_kept)
        if draft.is_recent:
            self._ask(draft, own if is_kept else judged, found)

    def _new_problem(self, draft: Draft, judged: Sequence[Row]) -> tuple[Finding | None, str]:
        """Prior art for a problem that has no verdict, here or in another session. Or why there is none."""
        recurs_dismissed = self._problems.add(draft)
        found, relation = draft.prior_art_beside(judged), draft.relation
        if self._has_failure(draft):
            return None, "insight"
        if found and (self._problems.is_dismissed(found) or (recurs_dismissed and not judged)):
            return None, "dismissed"
        if found:
            return found, "insight"
        if draft.is_vetoed:
            return None, "vetoed"
        if relation.matches:
            return None, "dismissed" if all(row.dismissed for row in judged) else "insight"
        if relation.met_dismissed:
            return None, "dismissed"
        return None, "no_match" if relation.passage.strip() else "empty"

    def _has_failure(self, draft: Draft) -> bool:
        """Prior art that rests on a failure says more than prose does."""
        rows = [*self._rows.of_session(draft.ref.id), self._rows.get(fingerprint("prior_art", draft.ref.key))]
        return any(row and row.signatures and (row.stands or row.verdict) for row in rows)

    def _free_key(self, key: str) -> str:
        while self._rows.get(key):
            key = fingerprint("prior_art", key)
        return key

    def _restored(self, draft: Draft) -> Iterator[tuple[str, Finding]]:
        """The rows whose sources are back, unless those now say something else than the user saw."""
        for key, found in draft.found_again.items():
            if not (row := self._rows.get(key)):
                continue
            if row.kind == "recurring":
                self._problems.restore(row, found)
            elif row.kind == "prior_art":
                if row.known.is_about(found.subject, found.evidence):
                    yield key, _with_lost_quotes(row, found)
            elif not row.stands and _asks_the_same(found, row):
                insight_id = row.finding.insight_id
                if row.verdict or insight_id not in self._dismissed:
                    yield key, replace(found, key=key, insight_id=insight_id)

    def _review_questions(self, draft: Draft, found: Finding | None, *, afresh: bool) -> None:
        """Withdraw what the session no longer raises. No answer passes to its next problem."""
        moved_on = self._rows.id_of(found.key) if found and found.is_news else None
        for row in self._rows.of_session(draft.ref.id):
            is_open = row.kind in ("apply_fix", "superseded") and row.state == "open"
            if afresh and is_open and not any(_is_asked(question, row) for question in draft.questions):
                self._findings[row.key] = row.retraction()
            elif moved_on and row.verdict and row.finding.insight_id == moved_on:
                self._findings[row.key] = replace(self._findings.get(row.key, row.finding), insight_id=None)

    def _ask(self, draft: Draft, kept: Sequence[Row], found: Finding | None) -> None:
        """An offer of a fix belongs to the insight that cites the fix."""
        citing = {id_: row.id for row in kept for id_ in row.known.cited}
        for question in draft.questions:
            insight_id = None
            if question.kind == "apply_fix":
                new_id = self._rows.id_of(found.key) if found else None
                insight_id = citing.get(question.evidence[0].memory_id, new_id)
                if not insight_id and self.outcomes[draft.ref.id] == "dismissed":
                    continue
            if insight_id not in self._dismissed and self._is_unasked(draft, question):
                self._questions.append(replace(question, insight_id=insight_id, is_news=True))

    def _is_unasked(self, draft: Draft, question: Finding) -> bool:
        """One that was withdrawn before anyone saw it may still be asked for the first time."""
        row = self._rows.get(question.key)
        if row and (row.stands or row.was_seen or row.forgotten or row.key in self._findings):
            return False
        return not any(_is_asked(question, row) for row in self._rows.of_session(draft.ref.id))


def _asks_the_same(question: Finding, row: Row) -> bool:
    """A question comes back to its answer only with the same fix, or else in nearly the same words."""
    return question.key == row.key if row.kind == "apply_fix" else row.known.has_quoted(question.quotes[-1])


def _is_asked(question: Finding, row: Row) -> bool:
    """The key of an offer is made of the fix's words, which an edit of its memory may change."""
    same_memory = [item.memory_id for item in row.evidence] == [item.memory_id for item in question.evidence]
    return row.stands and row.kind == question.kind and (row.key == question.key or same_memory)


def _with_lost_quotes(row: Row, found: Finding) -> Finding:
    """Prior art, with the sources that it had lost, or that were edited, quoted afresh."""
    items = {item.memory_id: item for item in row.evidence}
    items |= {
        item.memory_id: item for item in found.evidence if not row.stands or item.memory_id in row.trace.lost
    }
    evidence = tuple(items[id_] for id_ in row.known.cited if id_ in items)[:MAX_CITATIONS]
    subject = row.subject if row.subject and row.subject.quote else found.subject
    score = max(item.similarity for item in evidence)
    finding = replace(row.finding, evidence=evidence, subject=subject, score=score)
    if finding.quotes == row.finding.quotes:
        return finding
    return replace(finding, text=insights.restate("prior_art", subject, evidence), summary=None)
