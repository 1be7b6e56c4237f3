"""A backfill of real transcripts, and a run with nothing new, against `json.loads` of their lines.

    python -m bench.backfill FOLDER [--repeats 3]

FOLDER holds Claude Code's transcripts. Each run is a whole `rumen run --once`, with its start. Processor
time counts every process of Rumen's but not the database's. Of each figure, the best repeat is given.
"""

import argparse
import json
import resource
import shutil
import subprocess
import tempfile
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from bench.staging import RUMEN, create, environment
from rumen.embedded.server import temporary_cluster


def timed(work: Callable[[], object]) -> tuple[float, float]:
    """Seconds on the clock, and of the processors."""

    def now() -> tuple[float, float]:
        children = resource.getrusage(resource.RUSAGE_CHILDREN)
        return time.perf_counter(), time.process_time() + children.ru_utime + children.ru_stime

    before = now()
    work()
    after = now()
    return after[0] - before[0], after[1] - before[1]


def parse(files: list[Path]) -> None:
    for file in files:
        with file.open("rb") as lines:
            for line in lines:
                with suppress(ValueError):
                    json.loads(line)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--repeats", type=int, default=3)
    given = parser.parse_args()
    files = sorted(given.folder.rglob("*.jsonl"))
    times: dict[str, list[tuple[float, float]]] = {
        "json.loads": [],
        "backfill": [],
        "nothing new": [],
        "and again": [],
    }
    with temporary_cluster({"fsync": "off"}) as cluster, tempfile.TemporaryDirectory() as home:
        for _ in range(given.repeats):
            shutil.rmtree(Path(home, "cache"), ignore_errors=True)
            settings = environment(create(cluster, "backfill"), sources=f"claude-code:{given.folder}")
            settings |= {"XDG_CACHE_HOME": f"{home}/cache", "XDG_DATA_HOME": f"{home}/data"}

            def rumen(*words: str, settings: dict[str, str] = settings) -> None:
                subprocess.run([*RUMEN, *words], env=settings, check=True, capture_output=True)

            rumen("migrate")
            times["json.loads"].append(timed(lambda: parse(files)))
            times["backfill"].append(timed(lambda: rumen("run", "--once", "--lookback", "all")))
            times["nothing new"].append(timed(lambda: rumen("run", "--once")))
            # The first of the two also checks every row that the backfill wrote for secrets.
            times["and again"].append(timed(lambda: rumen("run", "--once")))
    best = {name: [min(column) for column in zip(*taken, strict=True)] for name, taken in times.items()}
    base = best["json.loads"]
    print(f"{len(files):,} files, {sum(file.stat().st_size for file in files) / 1e6:,.0f} MB")
    for name, (clock, processor) in best.items():
        print(
            f"{name:12} clock {clock:6.2f} s ({clock / base[0]:5.1f})"
            f"   processor {processor:6.2f} s ({processor / base[1]:5.1f})"
        )


if __name__ == "__main__":
    main()
