"""Which snags' remedies are offered as rules, and what becomes of the offers that were made."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any
from uuid import UUID

from rumen.ledger.rows import question_values, row_id
from rumen.ledger.stored_snags import Finding
from rumen.model import WITHDRAWN, Question
from rumen.problems.tally import cost, has_stopped
from rumen.synthesize.snag_wording import offered_line, rule_question

# More would bury the other questions. The next is offered when one of these is answered.
MAX_OPEN_OFFERS = 3


def offer_rules(
    findings: Sequence[Finding], asked: Sequence[Any], now: datetime
) -> tuple[list[Question], int, list[UUID]]:
    """Return the questions to write, how many of them are new, and the ids of those to withdraw."""
    stored = {row.fingerprint: row for row in asked}
    settled = [row for row in asked if row.answer is not None or row.state == "dismissed"]
    settled_snags = {row.insight_id for row in settled}
    lines = {offered_line(row.question) for row in settled}  # a linter's rules share one line
    write, standing, new, room = [], set(), 0, MAX_OPEN_OFFERS

    snags = [(finding, finding.snag) for finding in findings if finding.snag]
    offered = {row.insight_id for row in asked if row.state == "open"}
    snags.sort(key=lambda pair: (_id(pair[0]) not in offered, -cost(pair[1], now)))
    for finding, snag in snags:
        hits = finding.history.hits
        question = rule_question(snag, hits, finding.insight.fingerprint)
        row = stored.get(question.fingerprint) if question else None
        if _id(finding) in settled_snags:
            # What the user saw stays as it was, for as long as the sessions that it quotes stand.
            sessions = {hit.session.id for hit in hits}
            theirs = [one for one in settled if one.insight_id == _id(finding) and one.question != WITHDRAWN]
            standing |= {one.id for one in theirs if sessions.issuperset(one.source_memory_ids)}
            if question and row in settled and row and row.id not in standing:
                write.append(question)
                standing.add(row.id)
        elif question and room and not has_stopped(snag, now) and offered_line(question.text) not in lines:
            if finding.row and finding.row.muted:
                continue
            lines.add(offered_line(question.text))
            room -= 1
            new += not row or (row.state == "retracted" and not row.asked_at)
            standing |= {row.id} if row else set()
            if not row or any(
                getattr(row, name) != value for name, value in question_values(question).items()
            ):
                write.append(question)
    return write, new, [row.id for row in asked if row.id not in standing and row.question != WITHDRAWN]


def _id(finding: Finding) -> UUID:
    return row_id(finding.insight.fingerprint)
