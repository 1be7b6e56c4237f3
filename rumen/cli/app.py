"""The list of commands. Only the module of the command that is called is imported."""

import io
import os
import pkgutil
import signal
import sys
import traceback
from collections.abc import Collection
from contextlib import ExitStack
from pathlib import Path
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

from rumen.cli.arguments import command_name, split_shared
from rumen.cli.output import Output
from rumen.database_choice import local_exists
from rumen.errors import RumenError, UsageError, disk_full
from rumen.folders import setup_record_file
from rumen.privacy.scrub import scrub
from rumen.variables import Variables
from rumen.version import __version__
from rumen.wiring.hook_notices import note_background_run

# Each command's function or group in this package, and its help.
COMMANDS = {
    "setup": ("setup_command:setup", "Read your agents' histories, and wire each agent to Rumen."),
    "status": (
        "status_command:status",
        "This repository: what is wired, what waits, what works, and what next.",
    ),
    "demo": (
        "scan_commands:demo",
        "Run the job on sample data in an embedded Postgres, and show the brief.",
    ),
    "scan": (
        "scan_commands:scan",
        "Read your agents' histories on this machine into the --local ledger, and show your brief.",
    ),
    "run": ("run_commands:run", "Relate recent sessions to older memories: on a schedule, or --once."),
    "brief": (
        "brief_commands:brief",
        "The morning page: proposals, rules that are not working, fixes and questions.",
    ),
    "review": (
        "review:review",
        "Go through the proposed rules: one key accepts, edits, rejects or skips each.",
    ),
    "learn": (
        "learn_commands:learn",
        "Have your own agent read the digest and word rules, for you to review.",
    ),
    "digest": (
        "learn_commands:digest",
        "What you typed and what failed, as one text for a model. By default, this repository's.",
    ),
    "related": (
        "lookup_commands:related",
        "Have I met this before? Looks for prior art now, and writes nothing.",
    ),
    "migrate": (
        "admin_commands:migrate",
        "Create Rumen's three tables, or adopt the TypeScript Rumen's with their rows.",
    ),
    "doctor": ("admin_commands:doctor", "Check the connection, the store, the privileges and recent runs."),
    "export": (
        "export_command:export",
        "Write the insights and questions for a sibling store, or for people and scripts.",
    ),
    "mcp": (
        "mcp_command:mcp",
        "Serve the brief, prior art, questions and feedback to an agent, over stdio.",
    ),
    "hook": (
        "hook_commands:hook",
        "Answer one event of an agent on stdin with your accepted rules, or nothing. Always exits 0.",
    ),
    "refresh": (
        "hook_commands:refresh",
        "Bring the table that this machine's hook answers from up to date.",
    ),
    "rules": ("rule_commands:app", "Print the accepted rules, or decide on one."),
    "insights": ("insight_commands:insights", "List insights, explain one, and give feedback."),
    "questions": ("insight_commands:questions", "List questions, and answer them."),
    "jobs": ("job_commands:jobs", "List jobs, and explain a run."),
}
# For `rumen --help`. The last group takes every command that the others do not name.
_GROUPS = {
    "Start here": ("setup", "status", "learn", "review", "brief"),
    "Rules and findings": ("rules", "insights", "questions", "related", "digest", "export"),
    "Running the job": ("demo", "scan", "run", "migrate", "doctor", "jobs"),
    "For agents": (),
}
_EPILOG = "Every command also takes --json, --env-file, --database-url, --demo and --local."
_CHOOSE_THEIR_DATABASE = ("setup", "scan", "demo", "mcp")


class _GroupedCommands(TyperGroup):
    def format_commands(self, ctx: Any, formatter: Any) -> None:
        rest = [name for name in COMMANDS if not any(name in names for names in _GROUPS.values())]
        for heading, names in _GROUPS.items():
            with formatter.section(heading):
                formatter.write_dl([(name.ljust(9), COMMANDS[name][1]) for name in names or rest])


def build_app(to_load: Collection[str | None] = COMMANDS) -> typer.Typer:
    """The other commands get only a name and a help line, for `rumen --help`."""
    app = typer.Typer(
        cls=_GroupedCommands, add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None
    )
    app.callback(invoke_without_command=True)(shared_options)
    for name, (target, summary) in COMMANDS.items():
        command = pkgutil.resolve_name(f"rumen.cli.{target}") if name in to_load else lambda: None
        if isinstance(command, typer.Typer):
            app.add_typer(command, name=name, help=summary, epilog=_EPILOG)
        else:
            app.command(name, help=summary, epilog=_EPILOG)(command)
    return app


def shared_options(
    context: typer.Context,
    as_json: Annotated[bool, typer.Option("--json", help="Print exactly one JSON object.")] = False,
    env_file: Annotated[Path | None, typer.Option(help="Read settings from this dotenv file.")] = None,
    database_url: Annotated[str | None, typer.Option(help="The database. Prefer RUMEN_DATABASE_URL.")] = None,
    demo: Annotated[bool, typer.Option("--demo", help="Work on the demo's database.")] = False,
    local: Annotated[bool, typer.Option("--local", help="Keep the ledger in the embedded Postgres.")] = False,
    version: Annotated[bool, typer.Option("--version", help="Print the version.")] = False,
) -> None:
    """A nightly worker on Postgres that reads Mnestra and coding agents' transcripts,
    never writes to them, and gives insights and rules.
    """
    out: Output = context.obj
    if version:
        out.result([f"rumen {__version__}"], version=__version__)
        raise typer.Exit
    if context.invoked_subcommand is None:
        is_set_up = (
            Path(setup_record_file()).exists()
            or local_exists()
            or Variables(str(env_file or "")).own_database()
        )
        first = "`rumen status` shows where things stand" if is_set_up else "`rumen setup` gets you started"
        raise UsageError("No command was given.", f"{first}, and `rumen --help` lists the commands.")
    if demo and local:
        raise UsageError("--demo and --local are two different databases.", "Give one of them.")
    from rumen.cli.invocation import Invocation  # `--help` and `--version` do without the settings
    from rumen.logs import configure_logs

    configure_logs()
    this = context.obj = Invocation(out, context.with_resource(ExitStack()), env_file, database_url)
    if demo or local:
        this.embedded = "demo" if demo else "local"
    elif context.invoked_subcommand not in _CHOOSE_THEIR_DATABASE and this.is_local_by_default():
        this.embedded = "local"


def run_command(arguments: list[str]) -> None:
    shared, rest = split_shared(arguments)
    out = Output(as_json="--json" in shared)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # cron's locale may not have every character
    for ending in signal.Signals:
        if ending.name in ("SIGTERM", "SIGHUP") and signal.getsignal(ending) != signal.SIG_IGN:  # as by nohup
            signal.signal(ending, lambda number, _: sys.exit(128 + number))  # so that clean-up runs
    code = _run([*shared, *rest], out)
    if "--background" in rest:
        note_background_run(failed=code != 0)
    sys.exit(code)


def _run(arguments: list[str], out: Output) -> int:
    try:
        app = build_app([command_name(arguments)])
        code = app(arguments, prog_name="rumen", standalone_mode=False, obj=out)
        sys.stdout.flush()
    except BrokenPipeError:  # `| head` has what it wanted
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 0
    except Exception as error:
        failure = _explain(error)
        out.error(failure.message, failure.hint, failure.exit_code)
        return failure.exit_code
    return int(code or 0)


def _explain(error: Exception) -> RumenError:
    if isinstance(error, RumenError):
        return error
    if isinstance(error, typer.TyperException):
        return UsageError(scrub(error.format_message()), "See `rumen --help`, or a command's --help.")
    if full := disk_full(error):
        return full
    # The frames only: the exception's own message could quote a memory or a password.
    traceback.print_tb(error.__traceback__)
    return RumenError(
        f"Rumen hit a defect: {type(error).__name__}.", "Please report it, with the trace above."
    )
