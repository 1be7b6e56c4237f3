"""Retraction follows the source: a quote stays only while what it quotes does."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from uuid import UUID

from rumen.ledger import withdrawals
from rumen.ledger.database import Ledger
from rumen.ledger.stored_insights import list_insights
from rumen.ledger.stored_questions import list_questions
from rumen.ledger.withdrawals import Citation
from rumen.model import Evidence, Insight, Origin, Question, StoredInsight, StoredQuestion, Subject
from rumen.sources.library import Library
from rumen.sources.protocol import Standing
from rumen.synthesize.insights import restate, still_recurs
from rumen.text.privacy import scrub


def follow_sources(ledger: Ledger, library: Library) -> int:
    """Take out every quote whose source is gone, changed, private or excluded. Count the retractions."""
    cited = list(withdrawals.citations(ledger))
    sources = _Sources(library, cited)
    by_row: dict[tuple[str, UUID], list[Citation]] = defaultdict(list)
    for citation in cited:
        by_row[citation.noun, citation.row_id].append(citation)
    stale = {row: citations for row, citations in by_row.items() if not sources.all_stand(citations)}
    if not stale:
        return 0

    retracted = 0
    for insight in list_insights(ledger, ids=[id_ for noun, id_ in stale if noun == "insight"]):
        revised = _revised_insight(insight, sources, sources.barred(stale["insight", insight.id]))
        retracted += withdrawals.revise_insight(ledger, insight, revised) and revised is None
    for question in list_questions(ledger, ids=[id_ for noun, id_ in stale if noun == "question"]):
        barred = sources.barred(stale["question", question.id])
        withdrawals.revise_question(
            ledger, question.id, None if barred else _revised_question(question, sources)
        )
    return retracted


class _Sources:
    """The cited memories and sessions as they are now. What a store cannot tell is left as it was."""

    def __init__(self, library: Library, cited: Iterable[Citation]) -> None:
        self._library = library
        ids: dict[Origin, set[UUID]] = defaultdict(set)
        for citation in cited:
            ids[citation.origin].add(citation.id)
        self._now: Mapping[Origin, Mapping[UUID, Standing | None]] = {
            origin: library.standing(origin, wanted) for origin, wanted in ids.items()
        }

    def all_stand(self, citations: Sequence[Citation]) -> bool:
        unchanged = all((now := self._standing(one)) and now.text_hash == one.text_hash for one in citations)
        return unchanged and not self.barred(citations)

    def barred(self, citations: Sequence[Citation]) -> set[UUID]:
        """Those of one row's sources that are gone, or that the user's rules keep out of it."""
        rules = self._library.rules
        standing = {one: self._standing(one) for one in citations}
        admitted = {
            one: now
            for one, now in standing.items()
            if now and rules.admits(now.project, None if one.is_subject else now.source_type)
        }
        # Without a session to go by, the row stays on the side of the projects that are not isolated.
        homes = sorted(
            admitted,
            key=lambda one: (not one.is_subject, rules.name(admitted[one].project) in rules.isolated),
        )
        kept = {
            one for one, now in admitted.items() if rules.may_relate(admitted[homes[0]].project, now.project)
        }
        return {one.id for one in citations if one not in kept}

    def subject(self, subject: Subject) -> Subject:
        """A session's text is replaced whenever it goes on. Its quote stays if the new text has it too."""
        origin = Origin(subject.source, subject.place)
        text_hash, quoted = self._session(origin, subject.session_id, subject.text_hash, subject.quote)
        return replace(subject, text_hash=text_hash, quote=subject.quote if quoted else "")

    def evidence(self, item: Evidence) -> Evidence | None:
        origin = Origin(item.source, item.place)
        if item.is_session:
            words = " ".join((item.quote, *item.shared_words))
            text_hash, quoted = self._session(origin, item.memory_id, item.content_hash, words)
            return replace(item, content_hash=text_hash) if quoted else None
        now = self._now.get(origin, {}).get(item.memory_id)
        return None if now and now.text_hash != item.content_hash else item

    def _session(self, origin: Origin, id_: UUID, then: str, quote: str) -> tuple[str, bool]:
        now = self._now.get(origin, {}).get(id_)
        if not now or now.text_hash == then:
            return then, True
        text = " ".join(scrub(one.text) for one in self._library.store(origin).read_sessions([id_]))
        return now.text_hash, _words(quote) <= _words(text)

    def _standing(self, cited: Citation) -> Standing | None:
        return self._now[cited.origin].get(
            cited.id, Standing(cited.text_hash, cited.project, cited.source_type)
        )


def _words(text: str) -> set[str]:
    return set(re.findall(r"\w+", text.casefold()))


def _revised_insight(stored: StoredInsight, sources: _Sources, barred: set[UUID]) -> Insight | None:
    if stored.kind is None or stored.session_id in barred:
        return None
    evidence = tuple(
        filter(None, (sources.evidence(one) for one in stored.evidence if one.memory_id not in barred))
    )
    if not evidence or (
        stored.kind == "recurring" and stored.state != "dismissed" and not still_recurs(evidence)
    ):
        return None
    subject = stored.subject and sources.subject(stored.subject)
    confidence = min(stored.similarity, max(one.similarity for one in evidence))
    return Insight(
        stored.kind,
        stored.fingerprint or "",
        restate(stored.kind, subject, evidence),
        confidence,
        evidence,
        subject,
    )


def _revised_question(stored: StoredQuestion, sources: _Sources) -> Question | None:
    """A question is never reworded: it stands whole, or it is withdrawn."""
    evidence = tuple(filter(None, map(sources.evidence, stored.evidence)))
    subject = stored.subject and sources.subject(stored.subject)
    lost_quote = subject and stored.subject and subject.quote != stored.subject.quote
    if stored.kind is None or lost_quote or len(evidence) < len(stored.evidence):
        return None
    return Question(stored.kind, "", stored.question, stored.context or "", evidence, subject)
