"""Many long lives of the ledger, each checked after every night. tests/ledger/life.py is the model.

python -m bench.life [--lives 20] [--nights 30] [--first-seed 0]
"""

import argparse
import os
import sys
import tempfile
import traceback
from collections import Counter
from pathlib import Path

from bench.staging import create, environment
from rumen.embedded.server import temporary_cluster
from rumen.ledger.migrations import migrate
from rumen.postgres import Server
from tests.ledger.life import Life
from tests.support.database import LAYERS, Database


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--lives", type=int, default=20)
    parser.add_argument("--nights", type=int, default=30)
    parser.add_argument("--first-seed", type=int, default=0)
    args = parser.parse_args()
    tally = Counter(broken=0)
    with temporary_cluster({"fsync": "off"}) as cluster:
        for seed in range(args.first_seed, args.first_seed + args.lives):
            with tempfile.TemporaryDirectory() as folder:
                own = environment(create(cluster, "life")) | {"XDG_CACHE_HOME": f"{folder}/cache"}
                os.environ.clear()
                os.environ.update(own)
                db = Database(cluster, "life")
                for layer in LAYERS["036"]:
                    db.load(layer)
                migrate(Server.of(db.settings()))
                life = Life(db, Path(folder, "transcripts"), seed, args.nights)
                try:
                    life.live()
                except AssertionError:
                    tally["broken"] += 1
                    print(f"Seed {seed}: {traceback.format_exc()}", flush=True)
                runs = sum(deed.startswith("run") for deed in life.diary)
                tally.update(lives=1, runs=runs, verdicts=len(life.verdicts), answers=len(life.answers))
                tally.update(rules_decided=len(life.decisions))
                db.close()
    print(dict(tally))
    sys.exit(tally["broken"] > 0)


if __name__ == "__main__":
    main()
