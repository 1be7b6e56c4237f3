"""Databases and worker processes for the benchmarks that run the real command."""

import os
import subprocess
import sys
from pathlib import Path

import psycopg

from rumen.embedded.server import Cluster
from rumen.settings import OTHER_NAMES

RUMEN = [sys.executable, "-m", "rumen"]


def environment(url: str, **settings: object) -> dict[str, str]:
    """None of the developer's own settings, so no benchmark can reach their database or webhook."""
    theirs = {name for names in OTHER_NAMES.values() for name in names}
    kept = {k: v for k, v in os.environ.items() if not k.startswith("RUMEN_") and k not in theirs}
    ours = {f"RUMEN_{name.upper()}": str(value) for name, value in settings.items()}
    return {**kept, **ours, "RUMEN_DATABASE_URL": url, "RUMEN_ENV_FILE": os.devnull}


def query(url: str, statement: str, parameters: object = None) -> list[tuple]:
    with psycopg.connect(url, autocommit=True) as connection:
        cursor = connection.execute(statement, parameters)
        return cursor.fetchall() if cursor.description else []


def create(cluster: Cluster, name: str, template: str = "template1") -> str:
    query(cluster.url(), f"DROP DATABASE IF EXISTS {name} WITH (FORCE)")
    query(cluster.url(), f"CREATE DATABASE {name} TEMPLATE {template}")
    return cluster.url(name)


def load_trial(cluster: Cluster, name: str, trial: Path, *flags: object) -> str:
    """A migrated database with the trial in it. The loader, `trial.py`, lies beside the trial's folder."""
    url = create(cluster, name)
    loader = trial.resolve().parent / "trial.py"
    subprocess.run([sys.executable, loader, "load", url, trial, *map(str, flags)], check=True)
    subprocess.run([*RUMEN, "migrate"], env=environment(url), check=True, stdout=subprocess.DEVNULL)
    return url


def start(url: str, **settings: object) -> subprocess.Popen:
    """A `rumen run --once` that prints nothing."""
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    return subprocess.Popen([*RUMEN, "run", "--once"], env=environment(url, **settings), **quiet)
