"""TermDeck lists insights and never questions, so each waiting reminder is also a `recurring` insight."""

from collections.abc import Iterator

from sqlalchemy import select

from rumen.ledger.database import Ledger
from rumen.ledger.reconcile import reconcile
from rumen.ledger.stored_rows import Rows, Scope
from rumen.ledger.tables import IS_LESSON, LESSON, jobs, questions
from rumen.model.findings import Finding
from rumen.model.keys import fingerprint
from rumen.model.matches import MIN_SIGHTINGS
from rumen.model.rules import Rule
from rumen.privacy.own_text import MAX_OWN_CHARS, NOTICED
from rumen.text.sentences import clip
from rumen.wording import in_projects, inline

_CONFIDENCE = 0.9  # it has no similarity, and TermDeck hides what is below 0.15
_WAITS = (questions.c.state == "open") & questions.c.rule.contains({"state": "proposed", "kind": "reminder"})
_NEWEST_JOB = select(jobs.c.id).order_by(jobs.c.started_at.desc().nulls_last()).limit(1)


def update_lessons(ledger: Ledger) -> None:
    """After anything that may have changed a rule. An insight needs a job, so before any run this waits."""
    if newest := ledger.rows(_NEWEST_JOB):
        reconcile(ledger, Scope(IS_LESSON, _WAITS), _findings, lambda *_: newest[0].id)


def _findings(rows: Rows) -> Iterator[Finding]:
    waiting = {
        fingerprint(LESSON, str(row.id)): row.rule
        for row in rows
        if row.rule and len(row.evidence) >= MIN_SIGHTINGS
    }
    yield from (row.retraction() for row in rows if row.is_insight and row.key not in waiting)
    for key, rule in waiting.items():
        yield Finding(key, "recurring", _text(rule), rule.evidence, score=_CONFIDENCE)


def _text(rule: Rule) -> str:
    start = (
        f"{NOTICED} you have had to say this in {rule.sessions} sessions{in_projects(rule.projects)}. "
        "`rumen review` makes it a rule:"
    )
    return f"{start} “{clip(inline(rule.line), MAX_OWN_CHARS - len(start) - len(' “”'))}”"
