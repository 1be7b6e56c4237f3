"""Reading rules, and the user's decisions on them.

A rule is a `make_rule` question with a `rule` column. It is proposed for as long as that question is open.
"""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from uuid import UUID, uuid4

from sqlalchemy import Connection, func, insert, select, update

from rumen.errors import UsageError
from rumen.ledger.database import NOW, Ledger
from rumen.ledger.rows import read_rule, rule_values, utc
from rumen.ledger.tables import IS_RULE, questions
from rumen.model.rules import Rule, RuleKind, RuleState
from rumen.projects import ProjectRules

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
    if ledger.privacy.excluded or ledger.privacy.isolated:
        shown = {rule.id for rule in rules}
        hidden = (read_rule(row) for row in ledger.whole().rows(statement) if row.id not in shown)
        rules += filter(None, (_for_its_other_projects(rule, ledger.privacy) for rule in hidden))
    if projects:
        rules = [rule for rule in rules if rule.everywhere or not set(projects).isdisjoint(rule.projects)]
    return sorted(rules, key=lambda rule: (not rule.accepted, rule.quiet, -rule.sessions, rule.line))


def _for_its_other_projects(rule: Rule, privacy: ProjectRules) -> Rule | None:
    """Hiding one of an accepted rule's projects does not take the line from the others."""
    admitted = tuple(name for name in rule.projects if privacy.admits(name))
    closed = (name for name in rule.projects if name not in admitted or privacy.is_isolated(name))
    names_one = any(name.casefold() in rule.line.casefold() for name in closed)
    if not (rule.accepted and len(rule.projects) > 1 and admitted) or names_one:
        return None
    return replace(rule, projects=admitted, evidence=(), cautions=())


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
            effect=rule.effect if unchanged else None,
        )
        if rule.replaces:
            rule = _take_the_place(connection, rule, rule.replaces)
        _store_decision(connection, rule, answer)
    return rule


def _take_the_place(connection: Connection, rule: Rule, old_id: UUID) -> Rule:
    old = read_rule(connection.execute(select(questions).where(questions.c.id == old_id)).one())
    if not old.accepted:
        return replace(rule, replaces=None)
    _store_decision(connection, replace(old, state="replaced", keys=(), effect=None), "replaced")
    keys = tuple(dict.fromkeys([*rule.keys, *old.keys]))
    return replace(rule, keys=keys, everywhere=rule.everywhere or old.everywhere, replaces=None)


def reject(ledger: Ledger, seen: Rule, *, answer: str = "no") -> Rule:
    with _current(ledger, seen.id) as (connection, rule):
        now = utc(connection.scalar(select(NOW)))
        # To stop watching a line of one's own says nothing against its remedy.
        rule = replace(rule, keys=() if rule.state == "own" else rule.keys, effect=None)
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


def follow_renames(ledger: Ledger, new_names: Callable[[], Mapping[str, str]]) -> None:
    """A rule also holds under its project's new name. Rumen's own proposals follow their evidence."""
    lasting = (_STATE != "proposed") | (questions.c.rule["author"].astext != "rumen")
    rows = ledger.rows(select(questions.c.id, questions.c.projects).where(lasting))
    names = new_names() if rows else {}
    for id_, projects in rows:
        if renamed := [names[name] for name in projects if name in names]:
            with _current(ledger, id_) as (connection, rule):
                rule = replace(rule, projects=tuple(dict.fromkeys([*renamed, *rule.projects])))
                connection.execute(update(questions).where(questions.c.id == id_).values(rule_values(rule)))


def note_answer(ledger: Ledger, rule: Rule, words: str) -> None:
    """Keep words that decide nothing."""
    with ledger.locked() as connection:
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
