"""A short run of the fault harness, on a store of our own."""

import random

from bench.faults import FAULTS, stress
from rumen.embedded.server import temporary_cluster
from tests.support.database import LAYERS, Database


def test_every_session_is_done_exactly_once_under_each_kind_of_fault():
    rng = random.Random(1)
    with temporary_cluster({"fsync": "off"}) as cluster:
        Database(cluster, "postgres").execute("CREATE DATABASE store").connection.close()
        db = Database(cluster, "store")
        for layer in LAYERS["036"]:
            db.load(layer)
        for n in range(300):
            part, error, call = ("".join(rng.choices("bdfgklmnprstvaeiou", k=9)) for _ in range(3))
            problem = f"The {part} service raises {error}Error in {call}_batch."
            db.memory(f"{problem} Fixed by resetting {call}.", f"old{n % 7}", days=30 + n)
            db.session(f"Today: {problem}", f"new{n}")
        assert db.cli("migrate").code == 0
        db.close()

        result = stress(cluster, "store", faults=len(FAULTS), seed=1, batch_size=5)

    assert result["insights"] > 200
    assert result["failed_jobs"] > 3
