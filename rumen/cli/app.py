"""Every command. Each imports what it needs only when it runs."""

import io
import os
import signal
import sys
import traceback
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import Annotated

import typer

from rumen.cli import (
    admin_commands,
    brief_commands,
    insight_commands,
    learn_commands,
    lookup_commands,
    rule_commands,
    run_commands,
    setup_command,
)
from rumen.cli.invocation import Invocation, Output, invocation
from rumen.cli.main import OPTIONS_WITH_VALUE
from rumen.errors import RumenError, UsageError, disk_full
from rumen.version import __version__

_SHARED_FLAGS = ("--json", "--demo", "--local")
_EPILOG = "Every command also takes --json, --env-file, --database-url, --demo and --local."

app = typer.Typer(add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)
_COMMANDS: list[Callable[..., None]] = [
    setup_command.setup,
    run_commands.demo,
    run_commands.scan,
    run_commands.run,
    brief_commands.brief,
    brief_commands.review,
    learn_commands.learn,
    learn_commands.digest,
    lookup_commands.related,
    admin_commands.migrate,
    admin_commands.doctor,
    lookup_commands.export,
    lookup_commands.mcp,
    admin_commands.hook,
    admin_commands.refresh,
]
for command in _COMMANDS:
    app.command(epilog=_EPILOG)(command)
rule_commands.app.command()(learn_commands.propose)
for name, group in (
    ("rules", rule_commands.app),
    ("insights", insight_commands.insights),
    ("questions", insight_commands.questions),
    ("jobs", admin_commands.jobs),
):
    app.add_typer(group, name=name, epilog=_EPILOG)


@app.callback(invoke_without_command=True)
def shared_options(
    context: typer.Context,
    as_json: Annotated[bool, typer.Option("--json", help="Print exactly one JSON object.")] = False,
    env_file: Annotated[Path | None, typer.Option(help="Read settings from this dotenv file.")] = None,
    database_url: Annotated[str | None, typer.Option(help="The database. Prefer RUMEN_DATABASE_URL.")] = None,
    demo: Annotated[bool, typer.Option("--demo", help="Work on the demo's database.")] = False,
    local: Annotated[bool, typer.Option("--local", help="Keep the ledger in the embedded Postgres.")] = False,
    version: Annotated[bool, typer.Option("--version", help="Print the version.")] = False,
) -> None:
    """Finds where you met the same problem before, in your coding agents' memory."""
    this = invocation(context)
    if version:
        this.out.result([f"rumen {__version__}"], version=__version__)
        raise typer.Exit
    if context.invoked_subcommand is None:
        raise UsageError("No command was given.", "Try `rumen setup`, `rumen demo`, or `rumen --help`.")
    if demo and local:
        raise UsageError("--demo and --local are two different databases.", "Give one of them.")
    from rumen.logs import configure_logs

    configure_logs()
    this.env_file, this.database_url = env_file, database_url
    this.embedded = "demo" if demo else "local" if local else None
    # Set-up makes that choice itself.
    if not (demo or database_url or context.invoked_subcommand == "setup") and this.has_chosen_local():
        this.embedded = "local"


def run_command(arguments: list[str]) -> None:
    shared, rest = _split_shared(arguments)
    out = Output(as_json="--json" in shared)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # cron's locale may not have every character
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))  # so that clean-up runs
    sys.exit(_run([*shared, *rest], out))


def _run(arguments: list[str], out: Output) -> int:
    try:
        with ExitStack() as cleanup:
            code = app(arguments, prog_name="rumen", standalone_mode=False, obj=Invocation(out, cleanup))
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
    from rumen.privacy.scrub import scrub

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


def _split_shared(arguments: list[str]) -> tuple[list[str], list[str]]:
    """The shared options work after the command as well as before it."""
    shared: list[str] = []
    rest: list[str] = []
    remaining = iter(arguments)
    for argument in remaining:
        if argument == "--":
            rest += [argument, *remaining]
        elif argument in OPTIONS_WITH_VALUE and (value := next(remaining, None)) is not None:
            shared.append(f"{argument}={value}")
        elif argument in _SHARED_FLAGS or (
            "=" in argument and argument.partition("=")[0] in OPTIONS_WITH_VALUE
        ):
            shared.append(argument)
        else:
            rest.append(argument)
    return shared, rest
