"""Which sessions a model has read for a rule. Only a model can tell whether a reminder was typed again."""

from collections.abc import Collection, Iterable
from dataclasses import replace

from rumen.model.rules import Rule
from rumen.snags.signatures import key_of
from rumen.sources.protocol import SessionRecord

_MAX_MARKS = 1_000  # of one rule: the newest


def read_mark(record: SessionRecord) -> str:
    """It changes when the user types more, so a resumed session is unread again."""
    return key_of(f"{record.ref.id} {len(record.said)}")[:10]


def unread_for(rule: Rule, records: Iterable[SessionRecord]) -> list[SessionRecord]:
    """The sessions that began with this reminder in force, and that no model has read."""
    if not (rule.kind == "reminder" and rule.state in ("accepted", "own")):
        return []
    read = set(rule.read)
    return [record for record in records if rule.was_in_force(record.ref) and read_mark(record) not in read]


def having_read(rule: Rule, records: Iterable[SessionRecord], marks: Collection[str]) -> Rule:
    new = (mark for mark in map(read_mark, unread_for(rule, records)) if mark in marks)
    return replace(rule, read=(*rule.read, *new)[-_MAX_MARKS:])
