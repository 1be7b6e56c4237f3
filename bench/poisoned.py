"""A `rumen run --once` in which one session kills the process."""

import os
import sys
from uuid import UUID

from rumen.cli import run_commands  # noqa: F401 - so that a forked worker has nothing left to import
from rumen.cli.app import run_command
from rumen.prose.finder import Finder
from rumen.run import batches  # noqa: F401

POISONED = 66  # its exit code


def work(environment: dict[str, str], poison: UUID) -> None:
    relate = Finder.prior_art_for

    def die_or_relate(finder, session, *more, **named):
        if session.ref.id == poison:
            os._exit(POISONED)
        return relate(finder, session, *more, **named)

    Finder.prior_art_for = die_or_relate
    os.environ.clear()
    os.environ.update(environment)
    for stream in (sys.stdout, sys.stderr):
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
    run_command(["run", "--once"])
