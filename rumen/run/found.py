"""What `prose/` finds, as findings."""

from collections.abc import Sequence
from typing import Any

from rumen.ledger.finding import Finding
from rumen.model.findings import Question
from rumen.model.matches import Relation
from rumen.model.sessions import Session
from rumen.prose import insights, questions


def prior_art(relation: Relation) -> Finding | None:
    found = insights.prior_art(relation)
    return Finding.of_insight(found) if found else None


def recurring(relation: Relation) -> Finding | None:
    found = insights.recurring(relation)
    return Finding.of_insight(found) if found else None


def questions_for(relation: Relation) -> list[Finding]:
    return [Finding.of_question(question) for question in questions.questions_for(relation, None)]


def left_open(session: Session, statement: str) -> Finding:
    return Finding.of_question(questions.left_open(session, statement))


def rank(findings: Sequence[Any]) -> list[Finding]:
    asked = [Question(one.kind, one.key, one.text, "", one.evidence, one.subject) for one in findings]
    by_question = dict(zip(map(id, asked), findings, strict=True))
    return [by_question[id(question)] for question in questions.rank(asked)]
