"""Converting between the model's values and the tables' rows."""

from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Any
from uuid import NAMESPACE_URL, UUID, uuid5

from pydantic import TypeAdapter

from rumen.errors import UsageError
from rumen.model import MAX_CITATIONS, Evidence, Insight, Question, StoredInsight, StoredQuestion, Subject
from rumen.privacy.scrub import scrub

MAX_WORDS_CHARS = 10_000

_INSIGHT, _QUESTION = TypeAdapter(StoredInsight), TypeAdapter(StoredQuestion)
_SUBJECT, _EVIDENCE = TypeAdapter(Subject), TypeAdapter(tuple[Evidence, ...])


def users_words(words: str, noun: str) -> str:
    """Check an answer or a reason, and return it without secrets."""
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
        **basis(insight.subject, insight.evidence),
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
        **basis(question.subject, question.evidence),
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


def basis(subject: Subject | None, evidence: Sequence[Evidence]) -> dict[str, Any]:
    """The columns that say what an insight or a question rests on."""
    projects = [subject and subject.project, *(item.project for item in evidence)]
    return {
        "session_id": subject and subject.session_id,
        "subject": subject and _SUBJECT.dump_python(subject, mode="json"),
        "evidence": _EVIDENCE.dump_python(tuple(evidence), mode="json"),
        "projects": list(dict.fromkeys(filter(None, projects))),
    }


def utc(time: Any) -> Any:
    return time and time.astimezone(UTC)


def columns(row: Any, *, adopted: bool) -> dict[str, Any]:
    """A row by column, with its times in UTC.

    The TypeScript Rumen stored text as it found it, secrets included, and left NULLs in its arrays.
    """
    values: dict[str, Any] = row._asdict()
    for name, value in values.items():
        if isinstance(value, datetime):
            values[name] = utc(value)
        elif adopted and isinstance(value, str):
            values[name] = scrub(value)
        elif adopted and isinstance(value, list):
            values[name] = [item for item in value if item is not None]
    return values


def read_insight(row: Any) -> StoredInsight:
    filled = {
        "confidence": row.confidence or 0,
        "similarity": row.similarity or row.confidence or 0,
        "updated_at": utc(row.updated_at or row.created_at),
        "acted_upon": bool(row.acted_upon),
    }
    return _INSIGHT.validate_python(_cited_columns(row) | filled)


def read_question(row: Any) -> StoredQuestion:
    state = row.state if row.answer is None else "answered"
    return _QUESTION.validate_python(_cited_columns(row) | {"state": state})


def _cited_columns(row: Any) -> dict[str, Any]:
    values = columns(row, adopted=not row.kind)
    return values | {name: values[name] or () for name in ("evidence", "projects", "source_memory_ids")}
