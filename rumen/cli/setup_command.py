"""`rumen setup`: from an installed package to the first proposals, with every agent wired."""

import logging
import sqlite3
import sys
from contextlib import closing, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from rumen.cli.first_rules import offer_first_rules
from rumen.cli.invocation import Invocation, Sources, invocation
from rumen.cli.run_commands import read_all_history, sources_to_read
from rumen.cli.setup_environment import EnvironmentRecord
from rumen.database_choice import LOCAL, choose_database, local_exists
from rumen.errors import RumenError, UsageError
from rumen.folders import cache_folder, data_home, local_choice_file
from rumen.ledger.migrations import holds_mnestra_or_rumen, migrate, migrations_due
from rumen.ledger.stored_rules import list_rules
from rumen.logs import configure_logs
from rumen.postgres import Server
from rumen.privacy.scrub import plain
from rumen.run.job import stop_on_signals
from rumen.sources.kinds import from_anywhere
from rumen.text.phrases import count
from rumen.variables import Variables
from rumen.wiring.agents import MODULES
from rumen.wiring.edits import Edit, SettingsLines
from rumen.wiring.environment import record_file
from rumen.wiring.setup import (
    Plan,
    all_agents,
    apply,
    in_other_profiles,
    installed_agents,
    is_wired,
    launcher,
    plan,
    runs_from_a_cache,
    switched_off,
)
from rumen.wiring.table_reader import NoTableError, Table, table_file

if TYPE_CHECKING:
    from rumen.wiring.agents import Agent

# Hooks and their runs do not get the user's shell. None of these lets anything more leave the machine.
_KEPT_FROM_THE_SHELL = (
    *("EXCLUDE_PROJECTS", "ISOLATE_PROJECTS", "EXCLUDE_TYPES", "PROJECT_ALIASES", "PG_BIN"),
    *("LEARN_MODEL", "MAX_LLM_CALLS_HARD", "MAX_LLM_TOKENS_PER_DAY"),
)


def setup(
    context: typer.Context,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Do not ask.")] = False,
    learn: Annotated[
        str | None, typer.Option(metavar="AGENT", help="Let this agent's model word rules, unattended.")
    ] = None,
    remove: Annotated[
        bool, typer.Option("--remove", help="Take out what it added. The ledger stays.")
    ] = False,
    sources: Sources = None,
) -> None:
    this = invocation(context)
    if this.embedded == "demo":
        raise UsageError("Agents cannot be wired to the demo's database.", "Leave out --demo.")
    if remove and (learn or sources):
        raise UsageError("--remove takes no --learn or --source.", "Give --remove alone.")
    configure_logs(logging.WARNING)
    this.given(sources=sources)
    if remove:
        _remove(this, ask=not yes)
    else:
        _set_up(context, learn, ask=not yes)


def _set_up(context: typer.Context, learn: str | None, *, ask: bool) -> None:
    this = invocation(context)
    if runs_from_a_cache():
        raise UsageError(
            "This Rumen runs from a cache, so the agents would lose it when that is cleared.",
            "Install it with `uv tool install` or `pipx install`, and run `rumen setup` again.",
        )
    agents = installed_agents()
    if not agents:
        raise UsageError(
            "None of Claude Code, Codex, Gemini CLI and OpenCode was found.",
            "Install one and try again, or see sample data with `rumen demo`.",
        )
    variables = this.variables()
    this.use_database(_database(this, variables))
    url = this.database_url = None if this.embedded else this.database_url
    if this.embedded and not local_exists():
        _refuse_to_lose_rules()
    also_new = this.was_set_by_setup("RUMEN_SOURCES") and not this.flags.get("sources")
    sources = sources_to_read(this, [agent.SOURCE for agent in agents], also_new=also_new)
    options = ["--env-file", str(this.settings_file())] if variables.env_file else []
    if not url and variables.own_database():
        options.append("--local")
    edits: list[Edit] = [edit for agent in agents for edit in agent.edits(launcher(options))]
    # The settings are written first, so that no hook runs without them.
    edits.insert(0, _settings_lines(this, url, sources, _checked_learner(learn)))
    this.flags["sources"] = sources

    _print_step(f"Found {', '.join(agent.TITLE for agent in agents)}.")
    planned = plan(edits)
    environment = EnvironmentRecord.of(this, learn)
    _confirm([*_ledger_steps(this, sources), *_file_steps(planned), *environment.steps], ask=ask)

    waiting, errors = _first_run(this)
    environment.write()
    done = apply(edits)
    lines = [*errors, *done.problems, *_wiring_summary(agents, done)]
    if ask and not (this.out.as_json or errors or done.problems) and sys.stdout.isatty():
        this.out.result(lines)
        if not offer_first_rules(context):
            this.out.result([_next_step(this, waiting)])
        return
    lines.append(_next_step(this, waiting))
    _finish(this, lines, done, errors, agents=[agent.NAME for agent in agents], proposals=waiting)


def _next_step(this: Invocation, proposals: int) -> str:
    if proposals:
        return f"Rumen proposes {count(proposals, 'rule')}. Next: `{this.program} review --all-projects`"
    if this.flags["sources"]:
        return f"Next, in a project's folder: `{this.program} learn` has your agent word rules from its past."
    return "There is no history yet. Next: work as usual. Rumen will say when it has a rule to propose."


def _remove(this: Invocation, *, ask: bool) -> None:
    edits: list[Edit] = [edit for agent in all_agents() for edit in agent.edits(launcher())]
    edits.append(SettingsLines(this.settings_file(), {}))
    edits += in_other_profiles(edits)
    if steps := _file_steps(plan(edits, remove=True)):
        _confirm(steps, ask=ask)
    done = apply(edits, remove=True)
    Path(record_file()).unlink(missing_ok=True)
    said = (
        f"Took Rumen out of {count(len(done.changes), 'file')}." if done.changes else "Nothing to take out."
    )
    _finish(this, [*done.problems, f"{said} The ledger and your rules stay."], done, [])


def _database(this: Invocation, variables: Variables) -> str | None:
    flag = LOCAL if this.embedded else this.database_url
    choice = choose_database(
        variables, flag, for_agents=True, has_local=True, is_rumens=lambda url: _may_hold_ledger(this, url)
    )
    in_file = variables.database_in_file()
    if in_file and choice not in (LOCAL, in_file) and not this.has_line_of_setup("RUMEN_DATABASE_URL"):
        raise UsageError(
            f"{this.settings_file()} names another database, which the agents would use.",
            "Change that file, or unset RUMEN_DATABASE_URL and leave out --database-url.",
        )
    return choice


def _may_hold_ledger(this: Invocation, url: str) -> bool:
    """An application's DATABASE_URL must never get Rumen's tables."""
    try:
        if holds_mnestra_or_rumen(Server.of(this.settings(database_url=url))):
            return True
    except RumenError as error:
        raise UsageError(
            f"This shell names a database, and Rumen cannot tell whether it is Mnestra's: {error.message}",
            "If it is an application's, run `rumen --local setup`.",
        ) from None
    _print_step("The database that this shell names holds no Mnestra, so Rumen leaves it alone.")
    return False


def _checked_learner(learn: str | None) -> str | None:
    if learn and learn not in (*MODULES, "api"):
        raise UsageError(f"--learn does not know {learn[:40]!r}.", f"Give {', '.join(MODULES)} or api.")
    return learn


def _settings_lines(
    this: Invocation, url: str | None, sources: tuple[str, ...], learn: str | None
) -> SettingsLines:
    variables = this.variables()
    values = {name: variables.shell.get(name) for name in (f"RUMEN_{key}" for key in _KEPT_FROM_THE_SHELL)}
    if url:
        values["RUMEN_DATABASE_URL"] = None if url == variables.database_in_file() else url
        values["RUMEN_SOURCES"] = ",".join(map(from_anywhere, sources))
    wanted = {
        name: value
        for name, value in values.items()
        if value and (name not in variables.file or this.has_line_of_setup(name))
    }
    if learn and learn != variables.file.get("RUMEN_LEARN"):
        wanted["RUMEN_LEARN"] = learn
    return SettingsLines(this.settings_file(), wanted)


def _ledger_steps(this: Invocation, sources: tuple[str, ...]) -> list[str]:
    read = f"read {', '.join(sources)}" if sources else "read each session when it ends"
    if this.embedded:
        return [f"{read}, into a ledger on this machine, in {data_home()}"]
    server = Server.of(this.settings())
    steps = [f"{read}, and keep what it finds, with short quotes, in {server.address}"]
    if due := migrations_due(server):
        titles = "".join(f"\n      {title}" for title in due)
        steps.insert(
            0, f"migrate Rumen's three tables, and no other. `rumen migrate --sql` prints the SQL{titles}"
        )
    return steps


def _file_steps(planned: Plan) -> list[str]:
    note = "\n      This takes out the hooks of {}. If that is another machine's, set it up there again."
    return [
        f"{change.verb} {change.path}{''.join(map(note.format, change.other_rumens))}"
        for change in planned.changes
    ]


def _refuse_to_lose_rules() -> None:
    """A new, empty ledger would replace the hook's table."""
    folder, rules = cache_folder(None), []
    with suppress(NoTableError, sqlite3.Error), closing(Table(folder, any_format=True)) as table:
        rules = table.database.execute("SELECT project, line FROM rules").fetchall()
    if rules:
        _print_step("\n".join(f"{project or 'Everywhere'}: {line}" for project, line in rules))
        raise UsageError(
            f"The ledger in {data_home()} is gone, and only the hook's table still holds the rules above.",
            f"Restore that folder. Or save the rules for `rumen rules add`, delete {table_file(folder)}, "
            "and run `rumen setup` again.",
        )


def _confirm(steps: list[str], *, ask: bool) -> None:
    _print_step("\n".join(["Rumen will:", *(f"  - {step}" for step in steps)]))
    if not ask:
        return
    if not (sys.stdin and sys.stdin.isatty()):
        raise UsageError("Nothing was changed, since there is no terminal to ask at.", "Add --yes to agree.")
    try:
        agreed = typer.confirm("Go ahead?", err=True)
    except typer.Abort:
        agreed = False
    if not agreed:
        raise RumenError("Nothing was changed.")


def _first_run(this: Invocation) -> tuple[int, list[str]]:
    """Return how many proposals wait, and what went wrong."""
    if this.embedded:
        _print_step("Starting the ledger. The first time, this downloads Postgres.")
        this.start_embedded()
        this.choose_local(beside_an_application=True)
    else:
        migrate(Server.of(this.settings()))
        Path(local_choice_file()).unlink(missing_ok=True)
    errors: list[str] = []
    if this.flags["sources"] or not this.embedded:
        _print_step("Reading the histories.")
        report = read_all_history(this, stop := stop_on_signals())
        if stop.is_set():
            raise RumenError("Set-up was interrupted, and wired nothing.", "`rumen setup` reads the rest.")
        _print_step(f"Read {count(report.sessions_processed, 'new session')}.")
        errors = [f"The run had an error: {error}" for error in report.errors]
    with this.ledger(judging=True) as ledger:
        return sum(not rule.quiet for rule in list_rules(ledger, states=["proposed"])), errors


def _wiring_summary(agents: list["Agent"], done: Plan) -> list[str]:
    wired = [agent for agent in agents if is_wired(agent)]
    lines = ["Mend that, and run `rumen setup` again."] if done.problems else []
    if wired:
        titles = ", ".join(agent.TITLE for agent in wired)
        lines.append(
            f"{'Wired' if done.changes else 'Already wired:'} {titles}. `rumen setup --remove` undoes it."
        )
    lines += filter(None, map(switched_off, wired))
    changed = [change.path for change in done.changes]
    lines += [
        agent.NOTE
        for agent in wired
        if agent.NOTE and any(Path(agent.home()) in path.parents for path in changed)
    ]
    if done.changes and not launcher().has_mcp:
        lines.append("The MCP server was left out, since Rumen was installed without [mcp].")
    return lines


def _finish(this: Invocation, lines: list[str], done: Plan, errors: list[str], **values: object) -> None:
    problems = [*errors, *done.problems]
    changed = [str(change.path) for change in done.changes]
    this.out.result(lines, ok=not problems, changed=changed, problems=problems, **values)
    raise typer.Exit(1 if problems else 0)


def _print_step(text: str) -> None:
    print("\n".join(map(plain, text.split("\n"))), file=sys.stderr, flush=True)
