"""Every command that Rumen has, so that a new one cannot escape a test that covers them all."""

import typer

from rumen.cli.app import build_app


def commands(group=None, path=()):
    """Each leaf command by its words, such as `insights show`."""
    group = group or typer.main.get_command(build_app())
    found = {}
    for name, command in group.commands.items():
        if path and command.hidden:  # it only points to another
            continue
        words = (*path, name)
        found |= commands(command, words) if hasattr(command, "commands") else {" ".join(words): command}
    return found
