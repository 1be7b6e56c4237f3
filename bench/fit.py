"""Grade the scorer on trials without a database, as it is and with other values for its constants.

    python -m bench.fit TRIAL_FOLDER... [--try MEANING_WEIGHT=1.2 TITLE_BOOST=2,FADE_WORDS=60]

The constants are those at the top of rumen/prose/index.py and scorer.py. Each line gives found / noise /
unlinked for each trial. Confirm a choice with `bench.quality`, which runs the real command.
"""

import argparse
from contextlib import ExitStack
from pathlib import Path
from statistics import mean
from unittest.mock import patch

from bench.offline import Case, Trial
from rumen.model.matches import MAX_CITATIONS
from rumen.prose import index, scorer


def cited(case: Case) -> set:
    return {each.memory.id for each in case.candidates[:MAX_CITATIONS] if each.similarity >= scorer.CITABLE}


def figures(trial: Trial, *, vectors: bool) -> str:
    cases = trial.cases(vectors=vectors)
    found = mean(bool(cited(case) & case.twins) for case in cases if case.group == "twin")
    noise, unlinked = (
        mean(bool(cited(case)) for case in cases if case.group == group) for group in ("stranger", "unlinked")
    )
    return f"{trial.name} {found:.3f} / {noise:.3f} / {unlinked:.3f}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("trials", nargs="+", type=Path)
    parser.add_argument("--try", dest="changes", nargs="+", default=[], metavar="NAME=VALUE[,...]")
    args = parser.parse_args()
    for change in ["", *args.changes]:
        with ExitStack() as patches:
            for setting in filter(None, change.split(",")):
                name, _, value = setting.partition("=")
                patches.enter_context(
                    patch.object(index if name in vars(index) else scorer, name, float(value))
                )
            trials = [Trial(folder) for folder in args.trials]
            print(change or "As it is")
            for mode in ("words", "vectors"):
                print(
                    f"  {mode:8}", *(figures(trial, vectors=mode == "vectors") for trial in trials), sep="  "
                )


if __name__ == "__main__":
    main()
