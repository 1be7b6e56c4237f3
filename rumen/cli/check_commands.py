"""`rumen rules try`, and the flags with which `rules accept` and `rules add` take a check."""

import sys
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Annotated
from uuid import UUID

import typer

from rumen.checks.replay import edited_path
from rumen.checks.shape import EXAMPLE, MAX_CHECK_BYTES, read_check
from rumen.cli.invocation import AllProjects, Invocation, Project, invocation
from rumen.cli.learn_commands import material_of
from rumen.cli.output import progress_bar
from rumen.errors import BlockedError, UsageError
from rumen.ledger.places import lasting_repositories
from rumen.model.rules import Check, Rule, Stop
from rumen.present import check_words
from rumen.present.cards import one_line, short_id
from rumen.privacy.own_text import BRIEF_CLOSE, BRIEF_OPEN
from rumen.rules.backtest import asked_after, with_backtests
from rumen.sources.opening import open_library
from rumen.sources.protocol import SessionRecord
from rumen.wiring.setup import unwired_for_checks
from rumen.wording import day

CheckJson = Annotated[
    str | None, typer.Option("--check", metavar="JSON", help="When it applies, and what follows it.")
]
Enforce = Annotated[
    bool | None,
    typer.Option("--enforce/--no-enforce", help="Stop an agent, once a session, before it breaks the check."),
]
_MOMENTS_SHOWN = 10
_CALL_CHARS = 160


def try_(context: typer.Context, project: Project = None, all_projects: AllProjects = False) -> None:
    """Say where a check, given as JSON on stdin, would have stopped your past sessions. Stores nothing."""
    this = invocation(context)
    if sys.stdin.isatty():
        raise UsageError("The check comes on standard input.", f"Pipe in {EXAMPLE}.")
    try:
        check = read_check(sys.stdin.buffer.read(4 * MAX_CHECK_BYTES).decode())
    except UnicodeDecodeError:
        raise UsageError("The check is not UTF-8.", "Save it as UTF-8.") from None
    records = material_of(this, project, all_projects).records
    rule = Rule(UUID(int=0), "", "proposed", "reminder", "user", everywhere=True, check=check)
    (rule,) = with_backtests([rule], records)
    tried = rule.backtest
    assert tried
    lines = [check_words.described(rule)]
    if tried.stops and not this.out.as_json:
        lines += [BRIEF_OPEN, *moments(rule, records), BRIEF_CLOSE]
    stops = [{"session_id": stop.session_id, "at": stop.at} for stop in tried.stops]
    this.out.result(lines, sessions=tried.sessions, stops=stops)


def with_check(this: Invocation, rule: Rule, check: Check | None, enforce: bool | None) -> Rule:
    """A new check is tried on the history at once."""
    if check and check != rule.check:
        (rule,) = with_backtests([replace(rule, check=check, backtest=None)], readable_records(this))
    if enforce and not rule.check:
        raise nothing_to_enforce()
    return rule


def nothing_to_enforce() -> UsageError:
    return UsageError("Only a rule with a check can be enforced.", f"Add --check '{EXAMPLE}'.")


def check_lines(this: Invocation, rule: Rule) -> Iterator[str]:
    """What a decision means for the rule's check."""
    if rule.check and rule.accepted:
        yield f"Its check: {check_words.described(rule)}"
        yield from enforcement_lines(this, rule)


def enforcement_lines(this: Invocation, rule: Rule) -> Iterator[str]:
    command = f"{this.program} rules accept {short_id(rule.id)}"
    if rule.enforced:
        yield f"It is enforced: an agent is stopped there once a session. `{command} --no-enforce` ends that."
        yield from obstacles_to_enforcing(this)
    else:
        yield f"It is counted, and not enforced. `{command} --enforce` would stop an agent there."


def obstacles_to_enforcing(this: Invocation) -> Iterator[str]:
    if not this.ledger_settings().cache_folder():
        yield "The hook stops no agent while RUMEN_CACHE is off."
    elif unwired := unwired_for_checks():
        yield unwired


def readable_records(this: Invocation) -> list[SessionRecord]:
    """Empty where this machine cannot read the sources: a decision does not depend on them."""
    with this.ledger() as ledger:
        known = lasting_repositories(ledger)
    with (
        suppress(BlockedError, UsageError),
        progress_bar() as progress,
        open_library(this.source_settings(), progress, known=known) as library,
    ):
        return list(library.records())
    return []


def moments(rule: Rule, records: Sequence[SessionRecord]) -> Iterator[str]:
    """The backtest's stops: those that were borne out, and then the newest."""
    stops = rule.backtest.stops if rule.backtest else ()
    by_id = {record.ref.id: record for record in records}
    for stop in sorted(stops, key=lambda stop: (stop.borne_out, stop.at), reverse=True)[:_MOMENTS_SHOWN]:
        yield from _moment(rule, stop, by_id.get(stop.session_id))
    if len(stops) > _MOMENTS_SHOWN:
        yield f"  And {len(stops) - _MOMENTS_SHOWN:,} more."


def _moment(rule: Rule, stop: Stop, record: SessionRecord | None) -> Iterator[str]:
    start = f"  {day(stop.at)}, session {short_id(stop.session_id)}"
    if not record or stop.place >= len(record.actions):
        yield f"{start}: its transcript is not here"
        return
    action = record.actions[stop.place]
    call = f"an edit of {edited_path(action, record)}" if action.kind == "edit" else action.text
    yield f"{start}: {one_line(call or 'the end of a turn', _CALL_CHARS)}"
    if asked := asked_after(record, stop.at, rule.keys):
        yield f"    You then typed: “{one_line(asked, _CALL_CHARS)}”"
    elif stop.borne_out:
        yield "    It failed."
