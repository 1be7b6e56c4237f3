"""Retraction: a quote stays in the ledger only as long as its source still holds it."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from uuid import UUID

from rumen.ledger import withdrawals
from rumen.ledger.database import Ledger
from rumen.ledger.kept import KeptInsight, KeptQuestion, kept_insights, kept_questions
from rumen.ledger.tables import insights, questions
from rumen.ledger.traces import Watched
from rumen.ledger.withdrawals import Citation, RowName
from rumen.model import Insight, Origin, Question, Subject
from rumen.prose.insights import restate, still_recurs
from rumen.run.cited import Cited, is_same
from rumen.run.returns import notice_returns
from rumen.sources.library import Library
from rumen.sources.protocol import Standing
from rumen.text.phrases import count

_IDS_SHOWN = 10


@dataclass(frozen=True)
class Followed:
    retracted: int = 0
    warnings: Sequence[str] = ()
    emptied: frozenset[Origin] = frozenset()  # the stores that were cited, and now hold nothing


def follow_sources(ledger: Ledger, library: Library) -> Followed:
    """Take out every quote whose source is gone, changed, private or excluded, and see what is back."""
    citations = list(withdrawals.citations(ledger))
    cited = Cited(library, citations)
    by_row: dict[RowName, list[Citation]] = defaultdict(list)
    for citation in citations:
        by_row[citation.row].append(citation)
    stale = {row: its for row, its in by_row.items() if not cited.all_stand(its)}

    retracted = 0
    if ids := [id_ for noun, id_ in stale if noun == "insight"]:
        for row in kept_insights(ledger, insights.c.id.in_(ids)):
            retracted += _follow_insight(ledger, row, cited, stale.get(RowName("insight", row.stored.id), []))
    if ids := [id_ for noun, id_ in stale if noun == "question"]:
        for asked in kept_questions(ledger, questions.c.id.in_(ids)):
            _follow_question(ledger, asked, cited, stale[RowName("question", asked.stored.id)])
    notice_returns(ledger, library, lambda row: cited.members(by_row.get(row, ())))

    left = [one for one in citations if one.row not in stale or one.id not in cited.barred(stale[one.row])]
    emptied = frozenset(one.origin for one in left if cited.fate(one) == "emptied")
    return Followed(retracted, list(_warnings(cited, left)), emptied)


def unchecked_notes(ledger: Ledger, library: Library) -> list[str]:
    """Which quotes a run has to leave as they are, and why. This writes nothing."""
    citations = list(withdrawals.citations(ledger))
    return list(_warnings(Cited(library, citations), citations))


def _warnings(cited: Cited, citations: Sequence[Citation]) -> Iterator[str]:
    rows: dict[tuple[str, str], set[RowName]] = defaultdict(set)
    for one in citations:
        if isinstance(fate := cited.fate(one), str) and fate in ("emptied", "unknown"):
            rows[fate, one.origin.kind].add(one.row)
    for (doubt, kind), named in sorted(rows.items()):
        why = f"The {kind} source is suddenly empty, as during a restore, so nothing was retracted."
        if doubt == "unknown":
            why = f"A {kind} source is not part of this run, or could not be read whole."
        which = " and ".join(filter(None, (_listed(named, "insight"), _listed(named, "question"))))
        yield f"{why} Its quotes are unchecked in {which}. `rumen insights forget ID` erases an insight's."


def _listed(rows: set[RowName], noun: str) -> str:
    ids = sorted(str(row.id)[:8] for row in rows if row.noun == noun)
    more = f" and {len(ids) - _IDS_SHOWN:,} more" * (len(ids) > _IDS_SHOWN)
    return f"{count(len(ids), noun)} ({', '.join(ids[:_IDS_SHOWN])}{more})" if ids else ""


def _follow_insight(ledger: Ledger, row: KeptInsight, cited: Cited, citations: Sequence[Citation]) -> bool:
    """Return whether it was retracted."""
    if not _is_current(row, citations):
        return False
    revised = _revised_insight(row, cited, cited.barred(citations))
    watched = _to_watch(cited, citations, revised)
    trace = row.last_trace() if revised is None else row.known if watched else row.trace
    trace = trace.watching(watched)
    stored = row.stored
    if revised and (revised.subject, revised.evidence, trace) == (stored.subject, stored.evidence, row.trace):
        return False
    return withdrawals.revise_insight(ledger, row, revised, trace) and revised is None


def _is_current(row: KeptInsight | KeptQuestion, citations: Sequence[Citation]) -> bool:
    """Another worker may have rewritten the row since its citations were read."""
    now = {(one.memory_id, one.source, one.place) for one in row.stored.evidence}
    if subject := row.stored.subject:
        now.add((subject.session_id, subject.source, subject.place))
    return now == {(one.id, one.origin.kind, one.origin.place) for one in citations}


def _revised_insight(row: KeptInsight, cited: Cited, barred: set[UUID]) -> Insight | None:
    stored, settled = row.stored, bool(row.verdict)
    if stored.kind is None or stored.session_id in barred:
        return None
    standing = (
        cited.evidence(one, settled=settled) for one in stored.evidence if one.memory_id not in barred
    )
    evidence = tuple(filter(None, standing))
    if not evidence:
        return None
    lost = len(evidence) < len(stored.evidence)
    if lost and stored.kind == "recurring" and stored.state != "dismissed" and not still_recurs(evidence):
        return None
    subject = stored.subject and cited.subject(stored.subject, settled=settled)
    confidence, text, summary = stored.similarity, stored.insight_text, stored.summary
    if lost or _lost_quote(stored.subject, subject):
        confidence = min(confidence, round(max(one.similarity for one in evidence), 3))
        text, summary = restate(stored.kind, subject, evidence), None
    return Insight(stored.kind, row.fingerprint, text, confidence, evidence, subject, summary)


def _lost_quote(before: Subject | None, after: Subject | None) -> bool:
    return bool(before and after and before.quote != after.quote)


def _follow_question(ledger: Ledger, row: KeptQuestion, cited: Cited, citations: Sequence[Citation]) -> None:
    """A question is never reworded: it stands whole, or it is withdrawn."""
    stored, revised = row.stored, None
    if not (stored.kind and _is_current(row, citations)):
        return
    if not cited.barred(citations):
        settled = stored.state != "open"
        evidence = tuple(filter(None, (cited.evidence(one, settled=settled) for one in stored.evidence)))
        subject = stored.subject and cited.subject(stored.subject, settled=settled)
        if len(evidence) == len(stored.evidence) and not _lost_quote(stored.subject, subject):
            revised = Question(stored.kind, "", stored.question, stored.context or "", evidence, subject)
    if revised is None:
        trace = row.trace.knowing(stored).watching(_to_watch(cited, citations, None))
        withdrawals.restate_question(ledger, row, None, trace)
    elif (revised.subject, revised.evidence) != (stored.subject, stored.evidence):
        withdrawals.restate_question(ledger, row, revised, row.trace)


def _to_watch(cited: Cited, citations: Sequence[Citation], left: Insight | None) -> list[Watched]:
    """The sources that the row no longer quotes, and the notes that were edited."""
    quoted = {one.memory_id: one.content_hash for one in left.evidence} if left else {}
    watched = []
    for one in citations:
        now = cited.fate(one)
        hash_now = now.whole_hash or now.text_hash if isinstance(now, Standing) else None
        if one.is_subject:
            # Whether this change makes a session due is for the run's window to say.
            if not (left and left.subject and (left.subject.quote or not one.quote)):
                watched.append(Watched(one.id, one.origin, hash_now, is_subject=True))
        elif one.id not in quoted or (isinstance(now, Standing) and not is_same(now, quoted[one.id])):
            watched.append(Watched(one.id, one.origin, one.text_hash))
    return watched
