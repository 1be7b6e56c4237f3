"""The entry point. `rumen hook` runs after each of an agent's commands, so it cannot wait for typer."""

import atexit
import gc
import sys

from rumen.cli.arguments import command_name


def main() -> None:
    arguments = sys.argv[1:]
    if command_name(arguments) == "hook" and "--help" not in arguments:
        from rumen.wiring.hook import respond

        respond(arguments)
    else:
        gc.set_threshold(500_000)  # Rumen makes many lasting objects, and hardly a cycle
        atexit.register(gc.freeze)  # or Python would collect every module's objects before it ends
        import multiprocessing

        multiprocessing.set_start_method("spawn", force=True)  # lets other processes help to read transcripts
        from rumen.cli.app import run_command

        run_command(arguments)
