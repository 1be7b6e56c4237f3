"""Exactly once, under kills, freezes and restarts.

    python -m bench.faults TRIAL_FOLDER [--faults 100] [--seed 1]

Four workers drain a copy of the store while faults strike. Each round's `prior_art` rows must equal those
of one undisturbed run. Rounds repeat until enough faults have struck. One session kills every worker that
takes it, and has to end up parked without harm to the others.
"""

import argparse
import json
import multiprocessing
import os
import random
import signal
import time
from collections import Counter
from contextlib import suppress
from itertools import cycle
from pathlib import Path
from uuid import UUID

import psycopg

from bench import poisoned
from bench.staging import create, environment, load_trial, query, start
from rumen.embedded.server import Cluster, temporary_cluster

WORKERS = 4
LEASE_SECONDS = 3
RESTART_SECONDS = 1  # between two starts of a worker, which keeps idle ones from taking the processors
# Faults stop here. In the endgame each one would hit the same few sessions alone, and rightly park them.
CALM_AFTER = 0.85
ROUND_LIMIT_SECONDS = 900

# Moments at which a trigger makes a worker wait while the harness holds that advisory lock.
MOMENTS = {"claim": 1, "commit's writes": 2, "COMMIT": 3}
TRAPS = """
CREATE FUNCTION trap() RETURNS trigger LANGUAGE plpgsql AS
    $$ BEGIN PERFORM pg_advisory_xact_lock_shared(TG_ARGV[0]::int); RETURN NULL; END $$;
CREATE TRIGGER claim AFTER INSERT ON rumen_jobs
    FOR EACH ROW WHEN (new.status = 'running') EXECUTE FUNCTION trap(1);
CREATE TRIGGER writes AFTER INSERT ON rumen_insights FOR EACH STATEMENT EXECUTE FUNCTION trap(2);
CREATE CONSTRAINT TRIGGER ending AFTER UPDATE ON rumen_jobs INITIALLY DEFERRED
    FOR EACH ROW WHEN (old.status = 'running' AND new.status = 'done') EXECUTE FUNCTION trap(3)
"""
FAULTS = [(blow, moment) for blow in ("kill", "freeze") for moment in (*MOMENTS, None, None)]
FAULTS += [("restart", None), ("restart", "COMMIT")]

CITATIONS = """
SELECT session_id, source_memory_ids, confidence FROM rumen_insights
WHERE kind = 'prior_art' AND session_id <> %s ORDER BY 1
"""
DONE = "SELECT unnest(source_session_ids) FROM rumen_jobs WHERE status = 'done'"
RUNNING = "SELECT count(*) FROM rumen_jobs WHERE status = 'running'"
EXPIRE = """
UPDATE rumen_jobs SET lease_expires_at = now() WHERE status = 'running' AND %s = ANY (source_session_ids)
"""
TRAPPED = """
SELECT application_name FROM pg_locks JOIN pg_stat_activity USING (pid)
WHERE locktype = 'advisory' AND NOT granted AND classid = 0 AND objid = %s
"""


class Crew:
    """Workers that are started again whenever they end, as a supervisor would.

    They are forked from one process, since importing Rumen would take longer than most of them live.
    """

    def __init__(self, url: str, poison: UUID, batch_size: int) -> None:
        self._url, self._poison, self._batch_size = url, poison, batch_size
        self._forks = multiprocessing.get_context("forkserver")
        self._forks.set_forkserver_preload([poisoned.__name__])
        self._thaw: dict[int, float] = {}
        self._started: dict[int, float] = {}
        self.workers = [self._start(number) for number in range(WORKERS)]

    def _start(self, number: int):
        url = f"{self._url}&application_name={number}"
        settings = environment(url, lease_seconds=LEASE_SECONDS, batch_size=self._batch_size)
        worker = self._forks.Process(target=poisoned.work, args=(settings, self._poison))
        worker.start()
        self._started[number] = time.monotonic()
        return worker

    def tend(self, seconds: float) -> None:
        time.sleep(seconds)
        for number, worker in enumerate(self.workers):
            if self._thaw.get(number, float("inf")) < time.monotonic():
                self._signal(number, signal.SIGCONT)
                del self._thaw[number]
            if (
                worker.exitcode == poisoned.POISONED
            ):  # the kills test the lease, so this one is not waited for
                query(self._url, EXPIRE, [self._poison])
            elif worker.exitcode is None or time.monotonic() < self._started[number] + RESTART_SECONDS:
                continue
            self.workers[number] = self._start(number)

    def freeze(self, number: int) -> None:
        self._signal(number, signal.SIGSTOP)
        self._thaw[number] = time.monotonic() + 2 * LEASE_SECONDS

    def _signal(self, number: int, which: int) -> None:
        if self.workers[number].is_alive():
            with suppress(ProcessLookupError):
                os.kill(self.workers[number].pid, which)

    def dismiss(self) -> None:
        for worker in self.workers:
            worker.kill()
            worker.join()


def strike(cluster: Cluster, url: str, crew: Crew, blow: str, moment: str | None, rng: random.Random) -> bool:
    """False if no worker came by that moment in time."""
    victim = rng.randrange(WORKERS)
    with psycopg.connect(url, autocommit=True) as holder:
        if moment:
            holder.execute("SELECT pg_advisory_lock(%s)", [MOMENTS[moment]])
            deadline = time.monotonic() + 15
            while not (trapped := holder.execute(TRAPPED, [MOMENTS[moment]]).fetchone()):
                if time.monotonic() > deadline:
                    return False
                crew.tend(0.02)
            victim = int(trapped[0])
        if blow == "restart":
            cluster.restart(rng.choice(["fast", "immediate"]))
        elif blow == "kill":
            crew.workers[victim].kill()
        else:
            crew.freeze(victim)
    return True


def stress(
    cluster: Cluster, template: str, faults: int, seed: int, batch_size: int = 10
) -> dict[str, object]:
    """Raises AssertionError at the first round that differs from the undisturbed run."""
    rng = random.Random(seed)
    url = create(cluster, "undisturbed", template)
    assert start(url).wait() == 0, "the undisturbed run failed"
    sessions = sorted(id_ for (id_,) in query(url, DONE))
    poison = sessions.pop(rng.randrange(len(sessions)))
    expected = query(url, CITATIONS, [poison])
    assert expected, "the store yields no insight to compare"

    plan, struck, rounds, lost_jobs = cycle(rng.sample(FAULTS, len(FAULTS))), Counter(), 0, 0
    while struck.total() < faults:
        rounds += 1
        url = create(cluster, "disturbed", template)
        query(url, TRAPS)
        crew, deadline = Crew(url, poison, batch_size), time.monotonic() + ROUND_LIMIT_SECONDS
        try:
            while (done := len(query(url, DONE))) < len(sessions) or _deaths_alone(url, poison) < 3:
                assert time.monotonic() < deadline, f"round {rounds} is stuck at {done} sessions"
                if (
                    done < CALM_AFTER * len(sessions)
                    and struck.total() < faults
                    and query(url, RUNNING)[0][0]
                ):
                    crew.tend(rng.uniform(0, 0.4))
                    blow, moment = next(plan)
                    struck[f"{blow} at {moment or 'a random moment'}"] += strike(
                        cluster, url, crew, blow, moment, rng
                    )
                crew.tend(0.1)
        finally:
            crew.dismiss()
        # An ordinary worker would do the poisoned session, were it not parked.
        assert start(url).wait() == 0
        assert sorted(id_ for (id_,) in query(url, DONE)) == sessions, "a session was lost or done twice"
        assert query(url, CITATIONS, [poison]) == expected, "the citations differ"
        lost_jobs += query(url, "SELECT count(*) FROM rumen_jobs WHERE status = 'failed'")[0][0]
    counts = {
        "rounds": rounds,
        "sessions": len(sessions),
        "insights": len(expected),
        "failed_jobs": lost_jobs,
    }
    return {**counts, "faults": struck.total(), "by_kind": dict(sorted(struck.items()))}


def _deaths_alone(url: str, session: object) -> int:
    alone = "SELECT count(*) FROM rumen_jobs WHERE report ->> 'death' = 'worker' AND source_session_ids = %s"
    return query(url, alone, [[session]])[0][0]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("trial", type=Path)
    parser.add_argument("--faults", type=int, default=100)
    parser.add_argument("--seed", type=int, default=1)
    arguments = parser.parse_args()
    with temporary_cluster() as server:
        load_trial(server, "trial", arguments.trial)
        print(json.dumps(stress(server, "trial", arguments.faults, arguments.seed), indent=2))
