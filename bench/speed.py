"""Time whole runs of the real command against baselines measured in the same run.

    python -m bench.speed TRIAL_FOLDER [--rows indexed unindexed large sessions idle]

`large` loads twenty times the trial's memories, and takes a few minutes.
"""

import argparse
import re
import time
from array import array
from collections import defaultdict
from itertools import count
from pathlib import Path

import numpy as np
import psycopg
from scipy import sparse

from bench.store import Store, stores

UNINDEXED_SAMPLE = 8
EARLIER_JOBS = 100_000


def baseline(store: Store, sample: int | None = None) -> float:
    """The TypeScript Rumen's way: one search for each session, with the start of its summary."""
    summaries = [
        text for (text,) in store.execute("SELECT left(summary, 2000) FROM memory_sessions ORDER BY id")
    ]
    with psycopg.connect(store.url, autocommit=True, prepare_threshold=None) as db:
        started = time.perf_counter()
        for text in summaries[:sample]:
            db.execute("SELECT * FROM memory_hybrid_search(%s, NULL::vector, 10)", [text]).fetchall()
        return (time.perf_counter() - started) * len(summaries) / len(summaries[:sample])


def floor(store: Store) -> float:
    """Read every memory, and split it with one regular expression into a sparse matrix."""
    started = time.perf_counter()
    word, numbers = re.compile(r"\w+"), defaultdict(count().__next__)
    columns, bounds = array("i"), [0]
    with psycopg.connect(store.url) as db, db.cursor("memories") as cursor:
        cursor.itersize = 2_000
        for (content,) in cursor.execute("SELECT content FROM memory_items"):
            columns.extend(map(numbers.__getitem__, word.findall(content.lower())))
            bounds.append(len(columns))
    sparse.csr_array((np.ones(len(columns), np.float32), np.array(columns), bounds)).sum_duplicates()
    return time.perf_counter() - started


def show(work: str, figures: str, result: float, target: str) -> None:
    print(f"{work:44}{figures:50}{result:8.2f}  {target}", flush=True)


def indexed(load, folder: Path) -> None:
    store = load(folder)
    theirs, ours = baseline(store), store.run().seconds
    show("036, every session", f"{ours:.1f} s, baseline {theirs:.1f} s", ours / theirs, "at most 4 times")
    stored = store.run(embeddings="stored").seconds
    show("The same with stored vectors", f"{stored:.1f} s", stored / ours, "at most 2 times that")


def unindexed(load, folder: Path) -> None:
    store = load(folder, "--store", "018", "--sessions", 100)
    theirs, ours = baseline(store, UNINDEXED_SAMPLE), store.run().seconds
    figures = f"{ours:.1f} s, baseline {theirs:.0f} s (from {UNINDEXED_SAMPLE} searches)"
    show("018, 100 sessions", figures, theirs / ours, "at least 8 times faster")


def large(load, folder: Path) -> None:
    store = load(folder, "--copies", 20, "--sessions", 100)
    least, run = floor(store), store.run()
    work = "20 copies, 100 sessions"
    show(work, f"{run.seconds:.1f} s, floor {least:.1f} s", run.seconds / least, "at most 3 times")
    show(work, "peak memory in MB", run.megabytes, "at most 600")
    small = load(folder, "--copies", 2, "--sessions", 100).run().seconds
    show(
        "Ten times the memories",
        f"{run.seconds:.1f} s against {small:.1f} s",
        run.seconds / small,
        "at most 11 times",
    )


def sessions(load, folder: Path) -> None:
    few, many = (load(folder, "--sessions", number).run().seconds for number in (70, 700))
    show("Ten times the sessions", f"{many:.1f} s against {few:.1f} s", many / few, "at most 11 times")


def idle(load, folder: Path) -> None:
    store = load(folder)
    store.run()
    show("Nothing new to do", "seconds", store.rumen("run", "--once").seconds, "at most 1.5")
    store.execute(
        "INSERT INTO rumen_jobs (triggered_by, status, source_session_ids, started_at, completed_at)"
        " SELECT 'schedule', 'done', ARRAY[gen_random_uuid()], at, at"
        " FROM generate_series(1, %s) n, LATERAL (SELECT now() - n * interval '15 minutes' AS at) earlier",
        [EARLIER_JOBS],
    )
    store.execute("VACUUM ANALYZE rumen_jobs")
    show(
        f"The same after {EARLIER_JOBS:,} jobs",
        "seconds",
        store.rumen("run", "--once").seconds,
        "at most 1.5",
    )


def main() -> None:
    measures = {measure.__name__: measure for measure in (indexed, unindexed, large, sessions, idle)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("trial", type=Path)
    parser.add_argument("--rows", nargs="+", choices=measures, default=list(measures))
    args = parser.parse_args()
    with stores() as load:
        for row in args.rows:
            measures[row](load, args.trial)


if __name__ == "__main__":
    main()
