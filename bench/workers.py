"""One worker against two, on the same backlog.

python -m bench.workers TRIAL_FOLDER [--repeats 3]
"""

import argparse
import time
from pathlib import Path
from statistics import median

from bench.staging import create, load_trial, query, start
from rumen.embedded.server import Cluster, temporary_cluster


def drain(cluster: Cluster, workers: int, **settings: object) -> float:
    url = create(cluster, "backlog", "trial")
    started = time.monotonic()
    processes = [start(url, batch_size=25, **settings) for _ in range(workers)]
    assert [process.wait() for process in processes] == [0] * workers
    seconds = time.monotonic() - started
    done = query(url, "SELECT sum(sessions_processed) FROM rumen_jobs")
    assert done == query(url, "SELECT count(*) FROM memory_sessions")
    return seconds


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("trial", type=Path)
    parser.add_argument("--repeats", type=int, default=3)
    arguments = parser.parse_args()
    with temporary_cluster() as server:
        load_trial(server, "trial", arguments.trial)
        for embeddings in ("none", "stored"):
            pairs = [
                [drain(server, n, embeddings=embeddings) for n in (1, 2)] for _ in range(arguments.repeats)
            ]
            one, two = map(median, zip(*pairs, strict=True))
            print(f"{embeddings}: one worker {one:.1f} s, two {two:.1f} s, {one / two:.2f} times as fast")
