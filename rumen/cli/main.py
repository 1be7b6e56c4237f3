"""The entry point. `rumen hook` runs after each of an agent's commands, so it cannot wait for typer."""

import atexit
import gc
import sys

OPTIONS_WITH_VALUE = ("--env-file", "--database-url")


def main() -> None:
    arguments = sys.argv[1:]
    if _command(arguments) == "hook" and "--help" not in arguments:
        from rumen.wiring.hook import respond

        respond(arguments)
    else:
        gc.set_threshold(50_000)  # Rumen makes many lasting objects, and hardly a cycle
        atexit.register(gc.freeze)  # or Python would collect every module's objects before it ends
        from rumen.cli.app import run_command

        run_command(arguments)


def _command(arguments: list[str]) -> str | None:
    after = zip(["", *arguments], arguments, strict=False)
    return next((word for last, word in after if word[:1] != "-" and last not in OPTIONS_WITH_VALUE), None)
