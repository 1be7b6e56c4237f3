"""Trying 25 checks on real transcripts, against making their digest.

    python -m bench.checks FOLDER

FOLDER holds Claude Code's transcripts. Both are timed on records that are read already, in processor time.
"""

import argparse
import tempfile
from itertools import product
from pathlib import Path
from unittest import mock
from uuid import uuid4

from bench.backfill import timed
from rumen.model.rules import Rule
from rumen.rules.backtest import with_backtests
from rumen.rules.digest import make_digest
from rumen.rules.history import History
from rumen.settings import Settings
from rumen.sources.opening import open_library

MOMENTS = [
    {"before_command": ["git commit"]},
    {"before_command": ["git push", "gh pr create"]},
    {"before_command": ["make release"]},
    {"before_edit": ["*"], "on_branch": ["release/*"]},
    {"before_finish": True},
]
CONDITIONS = [
    {"if_edited": ["*.go"], "unless_ran": ["go test", "make test"]},
    {"if_edited": ["*.ts", "*.tsx"], "unless_ran": ["npm run lint", "bun lint"]},
    {"if_edited": ["*.rs"], "unless_ran": ["cargo fmt"]},
    {"if_edited": ["src/*"], "unless_edited": ["tests/*", "*_test.go"]},
    {"if_edited": ["*.sql"], "unless_ran": ["Skill review"]},
]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    settings = {"sources": (f"claude-code:{parser.parse_args().folder}",), "cache": "off"}
    checks = [moment | condition for moment, condition in product(MOMENTS, CONDITIONS)]
    rules = [Rule(uuid4(), "", "proposed", "reminder", "user", everywhere=True, check=one) for one in checks]
    with (
        tempfile.TemporaryDirectory() as home,
        mock.patch.dict("os.environ", XDG_DATA_HOME=home, XDG_CONFIG_HOME=home),
        open_library(Settings(**settings)) as library,
    ):
        records = list(library.records())
        actions = sum(len(record.actions) for record in records)
        trying = timed(lambda: with_backtests(rules, records))[1]
        digest = timed(lambda: make_digest(History(records), [], []))[1]
    print(f"{len(records):,} sessions, {actions:,} actions")
    print(f"{len(checks)} checks {trying:.2f} s, the digest {digest:.2f} s: {trying / digest:.2f} times")


if __name__ == "__main__":
    main()
