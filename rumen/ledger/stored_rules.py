"""Reading rules, and the user's decisions on them.

A rule is a `make_rule` question with a `rule` column. It is proposed for as long as that question is open.
"""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any
from uuid import UUID, uuid4

from sqlalchemy import Connection, func, insert, select, update

from rumen.errors import UsageError
from rumen.ledger.database import NOW, Ledger
from rumen.ledger.places import IS_LASTING
from rumen.ledger.rows import read_rule, rule_values
from rumen.ledger.tables import IS_RULE, questions
from rumen.model.repositories import KnownRepository
from rumen.model.rules import Rule, RuleState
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


def every_rule(ledger: Ledger) -> list[Rule]:
    """Also those that are hidden, and proposals that lost their evidence."""
    return [read_rule(row) for row in ledger.whole().rows(select(questions).where(IS_RULE))]


def written_rules(ledger: Ledger) -> list[Rule]:
    """The accepted rules that a file has got."""
    statement = select(questions).where(_STATE == "accepted", func.jsonb_exists(questions.c.rule, "written"))
    return [read_rule(row) for row in ledger.whole().rows(statement)]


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


def change_rule(
    ledger: Ledger, id_: UUID, change: Callable[[Rule], Rule], *, answer: str | None = None
) -> Rule:
    """The one way to change a stored rule, apart from its evidence. An `answer` makes it a decision."""
    with ledger.locked() as connection:
        return _change(connection, id_, change, answer)


def _change(connection: Connection, id_: UUID, change: Callable[[Rule], Rule], answer: str | None) -> Rule:
    rule = change(read_rule(connection.execute(select(questions).where(questions.c.id == id_)).one()))
    values = rule_values(rule)
    if answer:
        asked = func.coalesce(questions.c.asked_at, NOW)
        values |= {"state": "answered", "answer": answer, "answered_at": NOW, "asked_at": asked}
    connection.execute(update(questions).where(questions.c.id == id_).values(values))
    return rule


def accept(
    ledger: Ledger,
    seen: Rule,
    line: str | None = None,
    *,
    everywhere: bool = False,
    enforce: bool | None = None,
    answer: str = "yes",
) -> Rule:
    """Accept the rule in the words that the user saw, or in `line`, which has passed `checked_line`.

    It gets the check of `seen`. Without `enforce`, it is enforced if `seen` is, or the rule that it rewords.
    """
    words, now = line or seen.line, ledger.now()
    if not words:
        raise UsageError("That rule's words are gone with its evidence.", "Give new ones with --line.")
    old = rule_of_question(ledger, seen.replaces) if seen.replaces else None
    old = old if old and old.accepted else None

    if old and seen.check in (None, old.check):  # a rewording keeps the check that the user had chosen
        seen = replace(seen, check=old.check, backtest=old.backtest, enforced=old.enforced)

    def accepted(rule: Rule) -> Rule:
        # With new words, the count of how often it came up since starts anew.
        unchanged = rule.accepted and rule.line == words
        effect = rule.effect if unchanged else None
        if effect and rule.check != seen.check:
            effect = replace(effect, applied_since=None, broken_since=None)
        return replace(
            rule,
            state="accepted",
            line=words,
            projects=_with_hidden(seen, rule),
            everywhere=everywhere or rule.everywhere or bool(old and old.everywhere),
            keys=tuple(dict.fromkeys([*rule.keys, *(old.keys if old else ())])),
            decided_at=rule.decided_at if unchanged else now,
            effect=effect,
            replaces=None,
            check=seen.check,
            backtest=seen.backtest,
            enforced=seen.enforced if enforce is None else enforce,
        )

    with ledger.locked() as connection:
        if old:
            gone = partial(replace, state="replaced", keys=(), effect=None, enforced=False)
            _change(connection, old.id, gone, "replaced")
        return _change(connection, seen.id, accepted, answer)


def reject(ledger: Ledger, seen: Rule, *, answer: str = "no") -> Rule:
    now = ledger.now()

    def rejected(rule: Rule) -> Rule:
        # To stop counting a line of one's own says nothing against a rule for the same failure.
        rule = replace(rule, keys=() if rule.state == "own" else rule.keys, effect=None, enforced=False)
        return replace(
            rule, state="rejected", line=seen.line, projects=_with_hidden(seen, rule), decided_at=now
        )

    return change_rule(ledger, seen.id, rejected, answer=answer)


def _with_hidden(seen: Rule, stored: Rule) -> tuple[str, ...]:
    """An exclusion may hide one of an accepted rule's projects from the user who decides it again."""
    return stored.projects if stored.accepted else seen.projects


def add(
    ledger: Ledger,
    line: str,
    projects: Sequence[str],
    *,
    everywhere: bool = False,
    carried: Sequence[KnownRepository] = (),
) -> Rule:
    """A rule of the user's own, which needs no evidence. Adding it again only accepts it again."""
    for rule in list_rules(ledger):
        covers = rule.everywhere or set(projects) <= set(rule.projects)
        if rule.line == line and covers and (rule.accepted or everywhere or is_within(rule, projects)):
            return accept(ledger, rule, everywhere=everywhere)
    rule = Rule(
        uuid4(), line, "accepted", "reminder", "user", tuple(projects), everywhere, decided_at=ledger.now()
    )
    rule = replace(rule, repositories=tuple(carried))
    store_decisions(ledger, [rule], {})
    return rule


def is_within(rule: Rule, projects: Collection[str]) -> bool:
    """Whether a decision for those projects is one on all of the rule."""
    return not rule.everywhere and set(rule.projects) <= set(projects)


def move_rules(
    ledger: Ledger, new_projects: Mapping[str, Sequence[str]], carried: Sequence[KnownRepository] = ()
) -> list[Rule]:
    """Give the rules of each project to others in its place. `carried` are those that no run has stored."""
    if not new_projects:
        return []

    def moved(rule: Rule) -> Rule:
        projects = (new for old in rule.projects for new in new_projects.get(old, [old]))
        return _adding("repositories", carried, replace(rule, projects=tuple(dict.fromkeys(projects))))

    concerned = select(questions.c.id).where(IS_LASTING, questions.c.projects.overlap(list(new_projects)))
    with ledger.locked() as connection:
        return [_change(connection, row.id, moved, None) for row in connection.execute(concerned).all()]


def store_decisions(ledger: Ledger, rules: Sequence[Rule], before: Mapping[UUID, Rule]) -> None:
    """All or none. `before` holds the stored rules that they were worked out from."""

    def over(new: Rule, stored: Rule) -> Rule:
        if (stored.state, stored.decided_at) != (before[new.id].state, before[new.id].decided_at):
            raise UsageError("A rule was decided meanwhile, so nothing was changed.", "Try again.")
        return new

    with ledger.locked() as connection:
        for rule in rules:
            answer = {"accepted": "yes", "rejected": "no"}.get(rule.state, rule.state)
            if rule.id in before:
                _change(connection, rule.id, partial(over, rule), answer)
            else:
                row = rule_values(rule) | {
                    "id": rule.id,
                    "kind": "make_rule",
                    "state": "answered",
                    "evidence": [],
                }
                connection.execute(
                    insert(questions).values(**row, answer=answer, asked_at=NOW, answered_at=NOW)
                )


def note_answer(ledger: Ledger, rule: Rule, words: str) -> None:
    """Keep words that decide nothing."""
    with ledger.locked() as connection:
        connection.execute(
            update(questions).where(questions.c.id == rule.id).values(answer=words, answered_at=NOW)
        )


def note_written(ledger: Ledger, receipts: Mapping[UUID, str], file: str) -> None:
    """Remember which lines in a file are this ledger's own."""

    def noted(receipt: str, rule: Rule) -> Rule:
        return _adding("written_to", [file], _adding("written", [receipt], rule))

    for id_, receipt in receipts.items():
        change_rule(ledger, id_, partial(noted, receipt))


def _adding(field: str, values: Sequence[object], rule: Rule) -> Rule:
    present = getattr(rule, field)
    more: dict[str, Any] = {field: (*present, *(value for value in values if value not in present))}
    return replace(rule, **more)
