"""The entry point. `rumen hook` runs after each of an agent's commands, so it cannot wait for typer."""

import atexit
import gc
import os
import sys

from rumen.cli.arguments import command_name


def main() -> None:
    _set_pythonpath_aside()
    arguments = sys.argv[1:]
    if command_name(arguments) == "hook" and "--help" not in arguments:
        gc.disable()  # it ends too soon to need memory back
        from rumen.wiring.hook import respond

        respond(arguments)
    else:
        gc.set_threshold(500_000)  # Rumen makes many lasting objects, and hardly a cycle
        atexit.register(gc.freeze)  # or Python would collect every module's objects before it ends
        import multiprocessing

        multiprocessing.set_start_method("spawn", force=True)  # lets other processes help to read transcripts
        from rumen.cli.app import run_command

        run_command(arguments)


def _set_pythonpath_aside() -> None:
    """A project's shell may name its own pydantic there. It stays only if Rumen is found through it."""
    if not (folders := os.environ.get("PYTHONPATH")):
        return
    theirs = set(map(os.path.abspath, folders.split(os.pathsep)))
    if __file__.rsplit(os.sep, 3)[0] not in theirs:
        sys.path.sort(key=theirs.__contains__)  # last, since it may name the standard library too
        del os.environ["PYTHONPATH"]
