"""Between the model's values and the tables' rows."""

from collections.abc import Iterable, Sequence
from dataclasses import asdict, fields
from datetime import UTC, datetime
from typing import Any
from uuid import NAMESPACE_URL, UUID, uuid5

from pydantic_core import to_jsonable_python

from rumen.errors import UsageError
from rumen.model import (
    MAX_CITATIONS,
    Evidence,
    Insight,
    Question,
    Signal,
    StoredInsight,
    StoredQuestion,
    Subject,
)
from rumen.text.privacy import scrub

MAX_WORDS_CHARS = 10_000


def users_words(words: str, noun: str) -> str:
    """An answer or a reason, fit to be stored."""
    if len(words) > MAX_WORDS_CHARS:
        raise UsageError(f"The {noun} is longer than {MAX_WORDS_CHARS:,} characters.", "Shorten it.")
    if not (words := scrub(words).strip()):
        raise UsageError(f"The {noun} is empty.", "Give it as one quoted argument.")
    return words


def row_id(fingerprint: str) -> UUID:
    return uuid5(NAMESPACE_URL, f"rumen:{fingerprint}")


def insight_values(insight: Insight) -> dict[str, Any]:
    score = round(insight.confidence, 3)
    return {
        **_basis(insight.subject, insight.evidence),
        "kind": insight.kind,
        "fingerprint": insight.fingerprint,
        "insight_text": insight.text,
        "summary": insight.summary,
        "confidence": score,
        "similarity": score,
        "source_memory_ids": _citations(insight),
    }


def question_values(question: Question) -> dict[str, Any]:
    return {
        **_basis(question.subject, question.evidence),
        "kind": question.kind,
        "fingerprint": question.fingerprint,
        "question": question.text,
        "context": question.context,
        "source_memory_ids": [item.memory_id for item in question.evidence],
    }


def _citations(insight: Insight) -> list[UUID]:
    best_first = insight.evidence
    if insight.kind == "recurring":  # its evidence is a timeline
        best_first = tuple(sorted(best_first, key=lambda item: (not item.is_fix, -item.similarity)))
        memories = tuple(item for item in best_first if not item.is_session)
        best_first = memories or best_first
    return [item.memory_id for item in best_first[:MAX_CITATIONS]]


def _basis(subject: Subject | None, evidence: Sequence[Evidence]) -> dict[str, Any]:
    projects = [subject and subject.project, *(item.project for item in evidence)]
    return {
        "session_id": subject and subject.session_id,
        "subject": subject and to_jsonable_python(asdict(subject)),
        "evidence": to_jsonable_python([asdict(item) for item in evidence]),
        "projects": list(dict.fromkeys(filter(None, projects))),
    }


def _known(kind: Any, stored: dict[str, Any]) -> dict[str, Any]:
    """A later release may have stored more keys."""
    values = {field.name: stored[field.name] for field in fields(kind) if field.name in stored}
    return {**values, "date": datetime.fromisoformat(stored["date"])}


def read_subject(stored: dict[str, Any] | None) -> Subject | None:
    return (
        Subject(**{**_known(Subject, stored), "session_id": UUID(stored["session_id"])}) if stored else None
    )


def read_evidence(stored: Iterable[dict[str, Any]] | None) -> tuple[Evidence, ...]:
    def one(item: dict[str, Any]) -> Evidence:
        signals = {name: Signal(s["raw"], s["weight"], s["final"]) for name, s in item["signals"].items()}
        typed = {"memory_id": UUID(item["memory_id"]), "shared_words": tuple(item["shared_words"])}
        return Evidence(**{**_known(Evidence, item), **typed, "signals": signals})

    return tuple(map(one, stored or ()))


def utc(time: Any) -> Any:
    return time and time.astimezone(UTC)


def _safe(row: Any, words: str) -> str:
    """The TypeScript Rumen stored its text as it found it, secrets included."""
    return words if row.kind else scrub(words)


def read_insight(row: Any) -> StoredInsight:
    return StoredInsight(
        id=row.id,
        job_id=row.job_id,
        kind=row.kind,
        state=row.state,
        insight_text=_safe(row, row.insight_text),
        confidence=row.confidence or 0.0,
        similarity=row.similarity or row.confidence or 0.0,
        projects=tuple(row.projects or ()),
        source_memory_ids=tuple(row.source_memory_ids or ()),
        created_at=utc(row.created_at),
        updated_at=utc(row.updated_at or row.created_at),
        acted_upon=bool(row.acted_upon),
        session_id=row.session_id,
        subject=read_subject(row.subject),
        evidence=read_evidence(row.evidence),
        fingerprint=row.fingerprint,
        dismiss_reason=row.dismiss_reason,
        summary=row.summary,
    )


def read_question(row: Any) -> StoredQuestion:
    return StoredQuestion(
        id=row.id,
        job_id=row.job_id,
        kind=row.kind,
        state=row.state if row.answer is None else "answered",
        question=_safe(row, row.question),
        context=row.context and _safe(row, row.context),
        created_at=utc(row.created_at),
        projects=tuple(row.projects),
        source_memory_ids=tuple(row.source_memory_ids),
        session_id=row.session_id,
        insight_id=row.insight_id,
        subject=read_subject(row.subject),
        evidence=read_evidence(row.evidence),
        asked_at=utc(row.asked_at),
        answered_at=utc(row.answered_at),
        answer=row.answer,
    )
