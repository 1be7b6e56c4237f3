"""`rumen rules`."""

import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Annotated, Literal

import typer

from rumen.checkouts import checkout_of
from rumen.checks.shape import read_check
from rumen.cli.check_commands import CheckJson, Enforce, check_lines, nothing_to_enforce, try_, with_check
from rumen.cli.invocation import AllProjects, Id, Invocation, Project, invocation
from rumen.cli.keeping_commands import delete, export, import_, move
from rumen.cli.learn_commands import propose
from rumen.cli.output import listing
from rumen.errors import UsageError
from rumen.ledger import stored_rules
from rumen.ledger.stored_rules import list_rules
from rumen.model.repositories import KnownRepository
from rumen.model.rules import Rule, RuleState
from rumen.model.sessions import known_project
from rumen.present import check_words
from rumen.present.cards import short_id
from rumen.privacy.own_text import RULES_CLOSE, RULES_OPEN
from rumen.privacy.scrub import plain
from rumen.rules.block import as_markdown
from rumen.rules.file import is_outdated_in_file
from rumen.rules.lines import checked_line
from rumen.rules.scope import adopt_checkout, scope_of, scope_of_file, write_file
from rumen.text.phrases import count

State = Annotated[
    Literal["proposed", "accepted", "rejected", "all"] | None, typer.Option(help="Only those in this state.")
]
Everywhere = Annotated[
    bool,
    typer.Option("--everywhere", help="Your rule in every project, and in no repository's file."),
]

app = typer.Typer()


@app.callback(invoke_without_command=True)
def rules(
    context: typer.Context,
    project: Project = None,
    all_projects: AllProjects = False,
    state: State = None,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="Keep them in one marked block of this file.")
    ] = None,
) -> None:
    """Print this repository's accepted rules, or write them to its CLAUDE.md or AGENTS.md."""
    if context.invoked_subcommand:
        if project or all_projects or state or output:
            raise UsageError("That flag does not go before the command.", "See `rumen rules --help`.")
        return
    this = invocation(context)
    if output:
        if all_projects or state:
            raise UsageError("A file gets only its own repository's accepted rules.", "Give --output alone.")
        _write(this, output, project)
    elif state:
        list_(context, project, all_projects, state)
    else:
        _print_accepted(this, project, all_projects)


@app.command("list")
def list_(
    context: typer.Context, project: Project = None, all_projects: AllProjects = False, state: State = None
) -> None:
    """List the proposed and the accepted rules, with their ids."""
    this = invocation(context)
    states: list[RuleState] = ["proposed", "accepted"] if state is None else [] if state == "all" else [state]
    found, _ = _in_scope(this, states, project, all_projects)
    this.out.result(listing(map(_details, found), "No rules."), rules=found, output=None)


@app.command()
def accept(
    context: typer.Context,
    id_: Id,
    line: Annotated[str | None, typer.Option(metavar="TEXT", help="Accept it in these words.")] = None,
    everywhere: Everywhere = False,
    check: CheckJson = None,
    enforce: Enforce = None,
) -> None:
    """Accept a rule. From now on your agents start with it."""
    this = invocation(context)
    line = None if line is None else checked_line(line)
    given = None if check is None else read_check(check)
    with this.ledger(judging=True) as ledger:
        rule = with_check(this, stored_rules.get_rule(ledger, id_), given, enforce)
        rule = stored_rules.accept(ledger, rule, line, everywhere=everywhere, enforce=enforce)
    _report(this, rule)


@app.command()
def reject(context: typer.Context, id_: Id) -> None:
    """Reject a rule. It is not proposed again, and the hook is silent on it."""
    this = invocation(context)
    with this.ledger(judging=True) as ledger:
        rule = stored_rules.reject(ledger, stored_rules.get_rule(ledger, id_))
    _report(this, rule)


@app.command()
def add(
    context: typer.Context,
    words: Annotated[list[str], typer.Argument(metavar="TEXT")],
    project: Annotated[str | None, typer.Option(help="Default: this repository.")] = None,
    everywhere: Everywhere = False,
    check: CheckJson = None,
    enforce: Enforce = None,
) -> None:
    """Add a rule of your own, as accepted."""
    this = invocation(context)
    line = checked_line(" ".join(words))
    given = None if check is None else read_check(check)
    if enforce and not given:
        raise nothing_to_enforce()
    if project and everywhere:
        raise UsageError("--project and --everywhere contradict each other.", "Give one of them.")
    with this.ledger(judging=True) as ledger:
        new: list[KnownRepository] = []
        if project or everywhere:
            project = scope_of(ledger, this.settings(), project=project).project
        else:
            project, new = adopt_checkout(ledger, this.settings(), Path.cwd())
        if not (project or everywhere):
            raise UsageError("This folder is in no repository.", "Give --project NAME, or --everywhere.")
        projects = [project] if project and not everywhere else []
        rule = stored_rules.add(ledger, line, projects, everywhere=everywhere, carried=new)
        if given or enforce is not None:
            rule = stored_rules.accept(ledger, with_check(this, rule, given, enforce), enforce=enforce)
    _report(this, rule)


@app.command()
def edit(
    context: typer.Context,
    id_: Id,
    words: Annotated[list[str] | None, typer.Argument(metavar="[TEXT]", help="Default: ask.")] = None,
) -> None:
    """Reword a rule. It is accepted in those words, and still answers the same failures."""
    this = invocation(context)
    with this.ledger() as ledger:
        rule = stored_rules.get_rule(ledger, id_)
    if rule.state == "own":
        raise UsageError("That line stands in a file of yours.", f"Edit it in {rule.file}.")
    typed = " ".join(words) if words else _edited_at_the_terminal(this, rule.line)
    if not (typed or words):
        this.out.result(["Nothing was changed."])
        return
    line = checked_line(typed)
    with this.ledger(judging=True) as ledger:
        rule = stored_rules.accept(ledger, stored_rules.get_rule(ledger, rule.id.hex), line)
    _report(this, rule)


def _edited_at_the_terminal(this: Invocation, line: str) -> str:
    if this.out.as_json or not (sys.stdin.isatty() and sys.stdout.isatty()):
        raise UsageError("There is no terminal to edit it at.", "Give the new words: rules edit ID TEXT.")
    from rumen.cli.keyboard import open_keyboard

    print("Enter accepts it in these words. Esc leaves it as it is.")
    with open_keyboard() as keyboard:
        return keyboard.edit(plain(line))


app.command()(export)
app.command("import")(import_)
app.command()(move)
app.command("delete", hidden=True)(delete)
app.command("remove", hidden=True)(delete)
app.command()(propose)
app.command("try")(try_)


def _in_scope(
    this: Invocation, states: Sequence[RuleState], project: str | None, all_projects: bool
) -> tuple[list[Rule], str | None]:
    with this.ledger() as ledger:
        scope = scope_of(ledger, this.settings(), project=project, all_projects=all_projects)
        found = list_rules(ledger, states=states, projects=scope.names)
    checkout = checkout_of(str(Path.cwd()))
    is_unknown = checkout.from_git and not (scope.project or all_projects)
    if is_unknown and this.embedded != "demo":  # the sample projects are in no folder
        return [rule for rule in found if rule.everywhere], checkout.name
    return found, scope.project


def _print_accepted(this: Invocation, project: str | None, all_projects: bool) -> None:
    found, project = _in_scope(this, ["proposed", "accepted"], project, all_projects)
    accepted = [rule for rule in found if rule.accepted]
    lines = [
        f"- {as_markdown(rule.line if project else f'In {_place(rule)}: {rule.line}')}" for rule in accepted
    ]
    block = [f"<!-- {RULES_OPEN}. -->", *lines, f"<!-- {RULES_CLOSE} -->"]
    this.out.result(block if lines else [], rules=found, output=None)
    if not (accepted or this.out.as_json):
        print(plain(f"No accepted rules{f' in {project}' if project else ''} yet."), file=sys.stderr)
    _say_what_waits(this, found)


def _write(this: Invocation, file: Path, project: str | None) -> None:
    with this.ledger(judging=True) as ledger:
        changes = write_file(ledger, this.settings(), file, project)
        names = scope_of_file(ledger, this.settings(), file, project).names
        found = list_rules(ledger, states=["proposed", "accepted"], projects=names)
    accepted = [rule for rule in found if rule.accepted and not rule.everywhere]
    report = list(changes.lines())
    this.out.result(report, rules=accepted, output=str(file), changes=report)
    _say_what_waits(this, found)


def _say_what_waits(this: Invocation, found: Sequence[Rule]) -> None:
    waiting = [rule for rule in found if rule.state == "proposed"]
    if waiting and not this.out.as_json:
        said = f"{count(len(waiting), 'proposal')} {'waits' if len(waiting) == 1 else 'wait'} for you"
        if quiet := sum(rule.quiet for rule in waiting):  # set-up and the hook do not announce these
            said += f" ({quiet} for what has stopped coming up)"
        print(f"{said}: `{this.program} review`.", file=sys.stderr)


def _report(this: Invocation, rule: Rule) -> None:
    lines = [f"Rule {short_id(rule.id)} is {rule.state} for {_place(rule)}: {rule.line}"]
    lines += check_lines(this, rule)
    if is_outdated_in_file(rule):
        lines.append(f"A file may still hold it. `{this.program} rules --output FILE` updates that.")
    this.out.result(lines, rule=rule)


def _details(rule: Rule) -> Iterator[str]:
    seen = f"  {count(rule.sessions, 'session')}" if rule.sessions else ""
    yield f"{short_id(rule.id)}  {rule.state}  {rule.kind}  {_place(rule)}{seen}"
    yield f"  {rule.line or 'Its words went with its evidence.'}"
    if rule.check:
        yield f"  {'Enforced' if rule.enforced else 'Check'}: {check_words.when(rule.check)}"


def _place(rule: Rule) -> str:
    if rule.everywhere:
        return "every project"
    return ", ".join(filter(known_project, rule.projects)) or "no known project"
