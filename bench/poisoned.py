"""`rumen`, but one session kills the process. Usage: poisoned.py SESSION_ID ARGUMENTS..."""

import os
import signal
import sys

from rumen.cli.main import main
from rumen.prose import insights

poison, word_it = sys.argv.pop(1), insights.prior_art


def die_or_word_it(relation):
    if str(relation.session.ref.id) == poison:
        os.kill(os.getpid(), signal.SIGKILL)
    return word_it(relation)


insights.prior_art = die_or_word_it
main()
