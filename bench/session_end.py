"""The run that a session's end starts, on ten times a history against the history itself.

    python -m bench.session_end FOLDER [--repeats 3]

FOLDER holds Claude Code's transcripts. The larger history is ten copies of it, each with ids of its own.
After a backfill, one of the newest sessions is added before each `rumen run --once --background`. Processor
time counts every process of Rumen's but not the database's. The median of the repeats is given.
"""

import argparse
import re
import statistics
import subprocess
import tempfile
import uuid
from pathlib import Path

from bench.backfill import timed
from bench.staging import RUMEN, create, environment
from rumen.embedded.server import Cluster, temporary_cluster

_IDS = re.compile(rb"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}|(?<=toolu_)\w+|(?<=\"msg_)\w+")


def copy_transcript(file: Path, source: Path, target: Path, copy: int) -> None:
    def with_new_ids(text: bytes) -> bytes:
        return _IDS.sub(lambda id_: str(uuid.uuid5(uuid.UUID(int=copy), id_[0].decode())).encode(), text)

    path = target / with_new_ids(bytes(file.relative_to(source))).decode()
    path = path.with_stem(f"{path.stem}-{copy}") if path.exists() else path
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(with_new_ids(file.read_bytes()))


class History:
    def __init__(self, cluster: Cluster, home: Path, source: Path, copies: int) -> None:
        self._source, self._folder = source, home / "projects"
        for copy in range(copies):
            for file in source.rglob("*.jsonl"):
                copy_transcript(file, source, self._folder, copy)
        url = create(cluster, f"copies_{copies}")
        self._environment = environment(url, sources=f"claude-code:{self._folder}")
        self._environment |= {"XDG_CACHE_HOME": f"{home}/cache", "XDG_DATA_HOME": f"{home}/data"}
        self._rumen("migrate")
        self._rumen("run", "--once", "--lookback", "all")
        self._rumen("run", "--once", "--background")  # it checks every row of the backfill for secrets

    def end_a_session(self, file: Path, copy: int) -> tuple[float, float]:
        copy_transcript(file, self._source, self._folder, copy)
        return timed(lambda: self._rumen("run", "--once", "--background"))

    def _rumen(self, *words: str) -> None:
        subprocess.run([*RUMEN, *words], env=self._environment, check=True, capture_output=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--repeats", type=int, default=3)
    given = parser.parse_args()
    newest = sorted(given.folder.glob("*/*.jsonl"), key=lambda file: file.stat().st_mtime)[-given.repeats :]
    with temporary_cluster({"fsync": "off"}) as cluster, tempfile.TemporaryDirectory() as home:
        histories = [History(cluster, Path(home, str(copies)), given.folder, copies) for copies in (1, 10)]
        # In turns, so that a busy machine slows both alike.
        pairs = [[one.end_a_session(file, 10) for one in histories] for file in newest]
    for column, name in enumerate(("clock", "processor")):
        small, large = (statistics.median(pair[side][column] for pair in pairs) for side in (0, 1))
        print(f"{name:10} {small:6.2f} s, and {large:6.2f} s on ten times the history ({large / small:.1f})")


if __name__ == "__main__":
    main()
