"""Reading rules, and the user's decisions on them.

A rule is a `make_rule` question with a `rule` column. It is proposed for as long as that question is open.
"""

from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any
from uuid import UUID, uuid4

from pydantic import TypeAdapter
from sqlalchemy import Connection, func, insert, select, update

from rumen.errors import UsageError
from rumen.ledger.database import NOW, Ledger
from rumen.ledger.rows import read_question, utc
from rumen.ledger.tables import IS_RULE, questions
from rumen.model import Rule, RuleEvidence, RuleKind, RuleState
from rumen.privacy.own_text import ASKS

_RULE = TypeAdapter(Rule)
_IN_OTHER_COLUMNS = {"id", "evidence", "insight_id", "accepted"}
_STATE = questions.c.rule["state"].astext
# Not a proposal that lost its evidence, or that the user put away undecided.
_STANDS = (_STATE != "proposed") | ((_STATE == "proposed") & (questions.c.state == "open"))


def list_rules(
    ledger: Ledger, *, states: Collection[RuleState] = (), projects: Collection[str] = ()
) -> list[Rule]:
    """Those that come up most go first. `projects` are the names of one project."""
    statement = select(questions).where(_STANDS)
    if states:
        statement = statement.where(_STATE.in_(list(states)))
    rules = [read_rule(row) for row in ledger.rows(statement)]
    if projects:
        rules = [rule for rule in rules if rule.everywhere or not set(projects).isdisjoint(rule.projects)]
    return sorted(rules, key=lambda rule: (not rule.accepted, rule.quiet, -rule.sessions, rule.line))


def get_rule(ledger: Ledger, prefix: str) -> Rule:
    digits = prefix.strip().lower().replace("-", "")
    found = [rule for rule in list_rules(ledger) if digits and rule.id.hex.startswith(digits)]
    if not found:
        raise UsageError(
            f"No rule has an id that starts with {prefix[:40]!r}.", "`rumen rules list` has them."
        )
    if len(found) > 1:
        raise UsageError(f"Several rules have an id that starts with {prefix.strip()}.", "Give more of it.")
    return found[0]


def rule_of_question(ledger: Ledger, id_: UUID) -> Rule | None:
    rows = ledger.rows(select(questions).where(questions.c.id == id_, IS_RULE))
    return read_rule(rows[0]) if rows else None


def accept(
    ledger: Ledger, seen: Rule, line: str | None = None, *, everywhere: bool = False, answer: str = "yes"
) -> Rule:
    """Accept the rule in the words that the user saw, or in `line`, which has passed `checked_line`."""
    line = line or seen.line
    if not line:
        raise UsageError("That rule's words are gone with its evidence.", "Give new ones with --line.")
    with _current(ledger, seen.id) as (connection, rule):
        # The count of how often it came up since starts anew with new words.
        unchanged = rule.accepted and rule.line == line
        rule = replace(
            rule,
            state="accepted",
            line=line,
            projects=seen.projects,
            everywhere=everywhere or rule.everywhere,
            decided_at=rule.decided_at if unchanged else utc(connection.scalar(select(NOW))),
        )
        _store_decision(connection, rule, answer)
    return rule


def reject(ledger: Ledger, seen: Rule, *, answer: str = "no") -> Rule:
    with _current(ledger, seen.id) as (connection, rule):
        now = utc(connection.scalar(select(NOW)))
        rule = replace(rule, state="rejected", line=seen.line, projects=seen.projects, decided_at=now)
        _store_decision(connection, rule, answer)
    return rule


def add(
    ledger: Ledger,
    line: str,
    projects: Sequence[str],
    *,
    everywhere: bool = False,
    kind: RuleKind = "reminder",
) -> Rule:
    """A rule of the user's own, which needs no evidence. Adding it again only accepts it again."""
    for rule in list_rules(ledger):
        if rule.line == line and (rule.everywhere or set(projects) <= set(rule.projects)):
            return accept(ledger, rule, everywhere=everywhere)
    rule = Rule(uuid4(), line, "accepted", kind, "user", tuple(projects), everywhere, decided_at=ledger.now())
    row = rule_values(rule) | {"id": rule.id, "kind": "make_rule", "state": "answered", "evidence": []}
    with ledger.transaction() as connection:
        connection.execute(insert(questions).values(**row, answer="yes", asked_at=NOW, answered_at=NOW))
    return rule


def note_answer(ledger: Ledger, rule: Rule, words: str) -> None:
    """Keep words that decide nothing."""
    with ledger.transaction() as connection:
        connection.execute(
            update(questions).where(questions.c.id == rule.id).values(answer=words, answered_at=NOW)
        )


def note_written(ledger: Ledger, receipts: Mapping[UUID, str]) -> None:
    """Remember which lines in a file are this ledger's own."""
    for id_, receipt in receipts.items():
        with _current(ledger, id_) as (connection, rule):
            rule = replace(rule, written=tuple(dict.fromkeys([*rule.written, receipt])))
            connection.execute(update(questions).where(questions.c.id == id_).values(rule_values(rule)))


@contextmanager
def _current(ledger: Ledger, id_: UUID) -> Iterator[tuple[Connection, Rule]]:
    """The rule as it is now, with no run able to change it meanwhile."""
    with ledger.locked() as connection:
        yield connection, read_rule(connection.execute(select(questions).where(questions.c.id == id_)).one())


def _store_decision(connection: Connection, rule: Rule, answer: str) -> None:
    asked = func.coalesce(questions.c.asked_at, NOW)
    answered = {"state": "answered", "answer": answer, "answered_at": NOW, "asked_at": asked}
    connection.execute(
        update(questions).where(questions.c.id == rule.id).values(rule_values(rule) | answered)
    )


def rule_values(rule: Rule) -> dict[str, Any]:
    """The columns that hold a rule, apart from its evidence."""
    line = rule.line.translate(str.maketrans("“”", '""'))  # curly quotes mark where Rumen's text ends
    return {
        "rule": _RULE.dump_python(rule, mode="json", exclude=_IN_OTHER_COLUMNS, exclude_defaults=True),
        "question": f"{ASKS} make this a rule: “{line}”?",
        "projects": list(rule.projects),
    }


def read_rule(row: Any) -> Rule:
    evidence = tuple(
        RuleEvidence(
            item.memory_id,
            item.quote,
            item.date,
            item.project,
            item.command is None,
            item.command,
            item.remedy,
        )
        for item in read_question(row).evidence
    )
    return _RULE.validate_python(
        row.rule | {"id": row.id, "insight_id": row.insight_id, "evidence": evidence}
    )
