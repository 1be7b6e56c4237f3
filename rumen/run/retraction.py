"""Retraction: a quote stays in the ledger only as long as its source still holds it."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import lru_cache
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
from rumen.text.privacy import REDACTED, scrub

# Where a quote may skip part of its source.
_JOINT = re.compile(rf"[.!?:]\W*\s|[。！？…—]|{re.escape(REDACTED)}")
_MAX_GAP_CHARS = 200  # room for the markup or the link that a quote left out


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
        self._text = lru_cache(maxsize=8)(self._read_text)
        ids: dict[Origin, set[UUID]] = defaultdict(set)
        for citation in cited:
            ids[citation.origin].add(citation.id)
        self._now: Mapping[Origin, Mapping[UUID, Standing | None]] = {
            origin: library.standing(origin, wanted) for origin, wanted in ids.items()
        }

    def all_stand(self, citations: Sequence[Citation]) -> bool:
        unchanged = all((now := self._standing(one)) and _same(now, one.text_hash) for one in citations)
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
        # The row belongs to its session's project, or else to one that is not isolated.
        homes = sorted(
            admitted,
            key=lambda one: (not one.is_subject, rules.name(admitted[one].project) in rules.isolated),
        )
        kept = {
            one for one, now in admitted.items() if rules.may_relate(admitted[homes[0]].project, now.project)
        }
        return {one.id for one in citations if one not in kept}

    def subject(self, subject: Subject) -> Subject:
        """The subject with the session's present hash, and without its quote if that is gone."""
        origin = Origin(subject.source, subject.place)
        if not (now := self._changed(origin, subject.session_id, subject.text_hash)):
            return subject
        quote = subject.quote if self._holds(origin, subject.session_id, now, subject.quote) else ""
        return replace(subject, text_hash=now.whole_hash or now.text_hash, quote=quote)

    def evidence(self, item: Evidence) -> Evidence | None:
        """A rewritten note may now say the opposite, so it goes. A session only grows, so it is checked."""
        origin = Origin(item.source, item.place)
        if not (now := self._changed(origin, item.memory_id, item.content_hash)):
            return item
        if not ((item.is_session or now.whole_hash) and self._holds(origin, item.memory_id, now, item.quote)):
            return None
        words = tuple(word for word in item.shared_words if self._holds(origin, item.memory_id, now, word))
        return replace(item, content_hash=now.whole_hash or now.text_hash, shared_words=words)

    def _changed(self, origin: Origin, id_: UUID, then: str) -> Standing | None:
        now = self._now.get(origin, {}).get(id_)
        return None if not now or _same(now, then) else now

    def _holds(self, origin: Origin, id_: UUID, now: Standing, quote: str) -> bool:
        return holds_quote(self._text(origin, id_, bool(now.whole_hash)), quote)

    def _read_text(self, origin: Origin, id_: UUID, shortened: bool) -> str:
        """A digest is no proof that a sentence is gone: a new release may just leave it out."""
        if shortened:
            return self._library.whole_text(origin, id_).casefold()
        return " ".join(
            scrub(one.text) for one in self._library.store(origin).read_sessions([id_])
        ).casefold()

    def _standing(self, cited: Citation) -> Standing | None:
        return self._now[cited.origin].get(
            cited.id, Standing(cited.text_hash, cited.project, cited.source_type)
        )


def _same(now: Standing, then: str) -> bool:
    return then in (now.text_hash, now.whole_hash)


def holds_quote(text: str, quote: str) -> bool:
    """Whether each sentence of the quote is in the casefolded text: its words in order, and close together.

    A quote is no substring of its source, since it leaves out markup and joins distant sentences.
    """
    sentences = (re.findall(r"\w+", part) for part in _JOINT.split(quote.casefold()))
    return all(_in_order(text, words) for words in sentences if words)


def _in_order(text: str, words: Sequence[str]) -> bool:
    for first in re.finditer(re.escape(words[0]), text):
        end = first.end()
        for word in words[1:]:
            if (start := text.find(word, end, end + len(word) + _MAX_GAP_CHARS)) < 0:
                break
            end = start + len(word)
        else:
            return True
    return False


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
    confidence = min(stored.similarity, round(max(one.similarity for one in evidence), 3))
    text, summary = stored.insight_text, stored.summary
    if len(evidence) < len(stored.evidence) or _lost_quote(stored.subject, subject):
        text, summary = restate(stored.kind, subject, evidence), None
    return Insight(stored.kind, stored.fingerprint or "", text, confidence, evidence, subject, summary)


def _lost_quote(before: Subject | None, after: Subject | None) -> bool:
    return bool(before and after and before.quote != after.quote)


def _revised_question(stored: StoredQuestion, sources: _Sources) -> Question | None:
    """A question is never reworded: it stands whole, or it is withdrawn."""
    evidence = tuple(filter(None, map(sources.evidence, stored.evidence)))
    subject = stored.subject and sources.subject(stored.subject)
    if stored.kind is None or _lost_quote(stored.subject, subject) or len(evidence) < len(stored.evidence):
        return None
    return Question(stored.kind, "", stored.question, stored.context or "", evidence, subject)
