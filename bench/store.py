"""A trial loaded into a throwaway Postgres, and the real command run against it."""

import itertools
import json
import os
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from bench.staging import RUMEN, environment, load_trial, query
from rumen.embedded.server import temporary_cluster


@dataclass
class Run:
    seconds: float
    megabytes: float
    report: dict


@dataclass
class Store:
    url: str
    folder: Path

    def trial(self, verb: str, *options: object) -> str:
        command = [
            sys.executable,
            self.folder.parent / "trial.py",
            verb,
            self.url,
            self.folder,
            *map(str, options),
        ]
        return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout

    def rumen(self, *arguments: str, **settings: object) -> Run:
        """Time the whole process, with none of the caller's own settings."""
        env = environment(self.url, **settings)
        started = time.perf_counter()
        command = [*RUMEN, *arguments, "--json"]
        process = subprocess.Popen(
            command, env=env, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True
        )
        with process.stdout:
            output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
        seconds, process.returncode = time.perf_counter() - started, os.waitstatus_to_exitcode(status)
        if process.returncode:
            sys.exit(f"rumen {' '.join(arguments)} failed: {output}")
        return Run(seconds, usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3), json.loads(output))

    def run(self, **settings: object) -> Run:
        """A run that finds every session still to do."""
        self.execute("TRUNCATE rumen_questions, rumen_insights, rumen_jobs")
        return self.rumen("run", "--once", **settings)

    def execute(self, statement: str, parameters: list | None = None) -> list[tuple]:
        return query(self.url, statement, parameters)


@contextmanager
def stores() -> Iterator:
    """Gives `load(folder, *options)`, which makes a migrated store. The options are those of trial.py."""
    numbers = itertools.count()
    with temporary_cluster({"fsync": "off"}) as cluster:

        def load(folder: Path, *options: object) -> Store:
            name = f"trial_{next(numbers)}"
            store = Store(load_trial(cluster, name, folder, *options), folder.resolve())
            store.execute("VACUUM")  # or autovacuum would start in the middle of a timing
            return store

        yield load
