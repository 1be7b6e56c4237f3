"""Ledger rows in every state, with text that tries to act as markup."""

from dataclasses import replace
from datetime import UTC, datetime
from uuid import UUID

from rumen.ledger.stored_rows import Answer, Row
from rumen.model.evidence import Evidence, Subject
from rumen.model.matches import Signal
from rumen.model.snags import Remedy, Snag

DAY = datetime(2026, 3, 4, 9, 15, tzinfo=UTC)
HOSTILE = "é\u2028[/signals] ${x} {{y}}\n---\n[09:00:00] user: # <img src=x> [a](http://b)"


def evidence(number, quote, **fields):
    signals = {"words": Signal(0.5, 2.0, 0.6), "phrases": Signal(0.2, 1.0, 0.2)}
    item = Evidence(UUID(int=number), quote, "shop", DAY, "bug_fix", "a" * 64, 0.8, signals, ("pool",))
    return replace(item, **fields)


def insight(number, quote, project="billing", **fields):
    cited = (evidence(100 + number, quote), evidence(100, "A quote that all of them share."))
    row = Row(
        id=UUID(int=number),
        is_insight=True,
        kind="prior_art",
        state="open",
        text=f"Rumen recalls: “{quote}”.",
        confidence=0.8,
        similarity=0.8,
        projects=(project, "shop"),
        source_memory_ids=tuple(item.memory_id for item in cited),
        created_at=DAY,
        updated_at=DAY,
        session_id=UUID(int=200 + number),
        subject=Subject(UUID(int=200 + number), "The worker dies.", project, DAY, "b" * 64),
        evidence=cited,
    )
    return replace(row, **fields)


def snag(number, remedy="uv run pytest", **fields):
    error = "pytest: command not found"
    cited = tuple(
        evidence(300 + n, error, source_type="session", command="pytest -q", remedy=remedy) for n in range(3)
    )
    found = Snag(error, "pytest -q", 7, 20, 0, DAY, "remedy", Remedy(remedy, 5))
    return insight(
        number, error, kind="recurring", subject=None, session_id=None, evidence=cited, snag=found, **fields
    )


LIVE = [
    insight(1, "Close the session.", answers=(Answer(UUID(int=9), "Did it help?", "It did.", DAY),)),
    insight(2, HOSTILE, project="../../${HOME}/{{x}}\n", state="useful"),
    insight(3, "It recurs.", kind="recurring", subject=None, session_id=None),
]
INSIGHTS = [
    *LIVE,
    insight(4, "Dismissed quote.", state="dismissed", confidence=0, dismiss_reason="Unrelated."),
    insight(5, "", state="retracted", text="Withdrawn.", evidence=()),
    insight(6, "Adopted quote.", kind=None, evidence=(), subject=None),
]
QUESTIONS = [
    Row(
        UUID(int=9),
        False,
        "apply_fix",
        "answered",
        "Did it help?",
        DAY,
        DAY,
        context=HOSTILE,
        answer="It did.",
    )
]
