"""Scrubbing rows that are already stored: the scrubber's rules change, and other programs write here too."""

import re
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass
from typing import Any
from uuid import UUID

from sqlalchemy import ColumnElement, Table, bindparam, select, text, true, update

from rumen.ledger.database import Ledger
from rumen.ledger.tables import insights, jobs, questions
from rumen.privacy.scrub import REDACTED, rules_version, scrub, strip_private


@dataclass(frozen=True)
class ScrubMark:
    """How far the ledger has been scrubbed."""

    rules: str  # the scrubber's version
    transaction: int  # the oldest one that was open then


# Takes the ids of memories and sessions. Gives, for each, the words that are secrets in its text.
SecretWords = Callable[[Collection[UUID]], Mapping[UUID, frozenset[str]]]

_TEXTS: dict[Table, tuple[str, ...]] = {
    insights: ("insight_text", "summary", "dismiss_reason", "subject", "evidence", "snag", "snag_history"),
    questions: ("question", "context", "answer", "subject", "evidence", "rule"),
    jobs: ("error_message", "sessions", "report", "learning"),
}
# Rumen's own names for things. A rule for long random tokens must not take them for secrets.
_NAME_KEYS = re.compile(
    r"(^|_)(ids?|hash|keys?|occasion|place|source|kind|signature|fingerprint|scrubbed|checked)$"
)
_WORD = re.compile(r"\w+")
_MIN_SECRET_CHARS = 6
_PAGE = 500
_OLDEST_OPEN = text("SELECT pg_snapshot_xmin(pg_current_snapshot())::text::bigint")
_WRITTEN_SINCE = "age(xmin) <= age(CAST(:since AS text)::xid)"
_TRANSACTION_IDS = 2**32


def scrub_ledger(ledger: Ledger, last: ScrubMark | None, secret_words: SecretWords) -> tuple[ScrubMark, int]:
    """Return the mark for the next run, and the number of rows that held a secret.

    While the rules stay the same, only rows that were written since the last time are read.
    """
    mark = ScrubMark(rules_version(), ledger.rows(_OLDEST_OPEN)[0][0])
    which: Any = true()
    # A smaller number means that the tables were restored into another server.
    if last and last.rules == mark.rules and last.transaction <= mark.transaction:
        which = text(_WRITTEN_SINCE).bindparams(since=str(last.transaction % _TRANSACTION_IDS))
    changed = 0
    for table, names in _TEXTS.items():
        if table is jobs and last and last.rules == mark.rules:
            continue  # there may be very many, and no other program puts a memory's text into one
        for rows in _pages(ledger, table, names, which):
            secrets = secret_words({id_ for row in rows for id_ in _sources(row)})
            for row in rows:
                words = frozenset().union(*(secrets.get(id_, ()) for id_ in _sources(row)))
                changed += _scrub_row(ledger, table, row, words)
    return mark, changed


def _pages(ledger: Ledger, table: Table, names: Collection[str], which: ColumnElement[bool]) -> Iterator[Any]:
    ids = [row.id for row in ledger.rows(select(table.c.id).where(which))]
    for start in range(0, len(ids), _PAGE):
        page = select(table.c.id, *(table.c[name] for name in names))
        yield [row._asdict() for row in ledger.rows(page.where(table.c.id.in_(ids[start : start + _PAGE])))]


def _sources(row: Mapping[str, Any]) -> Iterator[UUID]:
    yield from (UUID(item["memory_id"]) for item in row.get("evidence") or ())
    if subject := row.get("subject"):
        yield UUID(subject["session_id"])


def _scrub_row(ledger: Ledger, table: Table, row: Mapping[str, Any], secrets: frozenset[str]) -> int:
    # A word that is a secret in one of the row's texts is one in all, also where it stands alone.
    secrets = secrets.union(*map(hidden_words, _strings(row)))
    clean = {name: new for name, old in row.items() if (new := _scrubbed(old, secrets)) != old}
    if not clean:
        return 0
    unchanged = [table.c[name] == bindparam(None, row[name], type_=table.c[name].type) for name in clean]
    with ledger.locked() as connection:
        return connection.execute(
            update(table).where(table.c.id == row["id"], *unchanged).values(clean)
        ).rowcount


def _strings(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict):
        yield from _strings([item for key, item in value.items() if not _NAME_KEYS.search(key)])
    elif isinstance(value, list):
        for item in value:
            yield from _strings(item)


def _scrubbed(value: Any, secrets: frozenset[str]) -> Any:
    if isinstance(value, str):
        clean = scrub(value)
        return (
            _WORD.sub(lambda word: REDACTED if word[0] in secrets else word[0], clean) if secrets else clean
        )
    if isinstance(value, list):
        return [_scrubbed(item, secrets) for item in value]
    if isinstance(value, dict):
        return {
            key: item if _NAME_KEYS.search(key) else _scrubbed(item, secrets) for key, item in value.items()
        }
    return value


def hidden_words(text: str) -> frozenset[str]:
    """The words that occur in the text only as part of a secret, and are no ordinary short word."""
    if REDACTED not in (clean := scrub(text)) or clean == text:
        return frozenset()
    words = set(_WORD.findall(strip_private(text))) - set(_WORD.findall(clean))
    return frozenset(word for word in words if len(word) >= _MIN_SECRET_CHARS)
