"""The scheduler's memory over many runs, each of which has a session to relate. Linux only.

    python -m bench.soak [--runs 1000]

It runs the real `rumen run`, every second, on the demo's sample data with Rumen's own scorer.
"""

import argparse
import json
import re
import subprocess
from pathlib import Path

from bench.staging import RUMEN, create, environment, query
from rumen.bundled import bundled
from rumen.embedded.server import temporary_cluster

# Changes one session's text, so that the next run builds an index, relates it and commits.
GO_ON = """
UPDATE memory_sessions SET summary = regexp_replace(summary, '( Step \\d+\\.)?$', ' Step ' || %s::text || '.')
WHERE id = (SELECT min(s.id::text)::uuid FROM memory_sessions s JOIN rumen_insights i ON i.session_id = s.id
            WHERE summary IS NOT NULL)
"""


def footprint(pid: int) -> str:
    status = Path(f"/proc/{pid}/status").read_text()
    resident, threads = (int(re.search(rf"{name}:\s+(\d+)", status)[1]) for name in ("VmRSS", "Threads"))
    return (
        f"{resident / 1024:.1f} MB, {threads} threads, {len(list(Path(f'/proc/{pid}/fd').iterdir()))} files"
    )


def soak(url: str, runs: int) -> None:
    settings = environment(url, schedule="* * * * * *", scorer="rumen")
    finished = busy = 0
    with subprocess.Popen([*RUMEN, "run"], env=settings, stderr=subprocess.PIPE, text=True) as scheduler:
        for entry in map(json.loads, scheduler.stderr):
            if entry["event"] != "run_finished":
                continue
            assert entry["ok"], entry
            finished, busy = finished + 1, busy + bool(entry["sessions"])
            query(url, GO_ON, [finished])
            if finished == 10 or finished % max(1, runs // 10) == 0:
                print(f"after {finished} runs ({busy} with work): {footprint(scheduler.pid)}", flush=True)
            if finished == runs:
                scheduler.terminate()
    assert busy > runs * 0.9, "the runs had nothing to do"
    assert finished >= runs, "the scheduler ended early"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--runs", type=int, default=1000)
    arguments = parser.parse_args()
    with temporary_cluster() as server:
        database = create(server, "soak")
        for script in ("mnestra.sql", "sample.sql"):
            query(database, (bundled("sql") / script).read_text())
        subprocess.run([*RUMEN, "migrate"], env=environment(database), check=True)
        soak(database, arguments.runs)
