"""Converting between the model's values and the tables' rows."""

from datetime import UTC, datetime
from typing import Any
from uuid import NAMESPACE_URL, UUID, uuid5

from pydantic import TypeAdapter

from rumen.errors import UsageError
from rumen.model.evidence import Evidence, Subject
from rumen.model.findings import WITHDRAWN
from rumen.model.rules import Rule
from rumen.privacy.own_text import ASKS
from rumen.privacy.scrub import scrub
from rumen.wording import inline

MAX_WORDS_CHARS = 10_000

_RULE, EVIDENCE = TypeAdapter(Rule), TypeAdapter(tuple[Evidence, ...])
SUBJECT: TypeAdapter[Subject | None] = TypeAdapter(Subject | None)
_IN_OTHER_COLUMNS = {"id", "evidence", "insight_id", "accepted"}


def users_words(words: str, noun: str) -> str:
    """Check an answer or a reason, and return it without secrets."""
    if len(words) > MAX_WORDS_CHARS:
        raise UsageError(f"The {noun} is longer than {MAX_WORDS_CHARS:,} characters.", "Shorten it.")
    if not (words := scrub(words).strip()):
        raise UsageError(f"The {noun} is empty.", "Give it as one quoted argument.")
    return words


def row_id(fingerprint: str) -> UUID:
    return uuid5(NAMESPACE_URL, f"rumen:{fingerprint}")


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


def rule_values(rule: Rule) -> dict[str, Any]:
    """The columns that hold a rule, apart from its evidence."""
    line = inline(rule.line)
    return {
        "rule": _RULE.dump_python(rule, mode="json", exclude=_IN_OTHER_COLUMNS, exclude_defaults=True),
        "question": f"{ASKS} make this a rule: “{line}”?" if line else WITHDRAWN,
        "projects": list(rule.projects),
    }


def read_rule(row: Any) -> Rule:
    apart = {"id": row.id, "insight_id": row.insight_id, "evidence": row.evidence or ()}
    return _RULE.validate_python(row.rule | apart)
