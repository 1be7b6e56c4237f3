"""Time and peak memory for reading made-up Claude Code transcripts, at one size and at ten times that.

    python -m bench.transcripts [--megabytes 1000] [--shape typical] [--run]

Each figure comes from a process of its own. With --run, a whole `rumen --local run --once` is measured too:
the first, which indexes every session and relates the recent ones, and the next after one new transcript.
"""

import argparse
import itertools
import json
import os
import random
import shutil
import subprocess
import sys
import tempfile
import time
import uuid
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from pathlib import Path

# Bytes a file; None puts everything in two files. `talk` has no tool output, so the most text is kept.
SHAPES = {"huge": None, "typical": 500_000, "small": 20_000, "talk": 20_000}
RECENT_SESSIONS = 20
MEGABYTE = 1_000_000

READ = """
import sys
from rumen.settings import Settings
from rumen.sources.opening import open_library
with open_library(Settings(sources=[sys.argv[1]])) as library:
    assert len(library.list_sessions(None)) == sum(1 for _ in library.failures()) == int(sys.argv[2])
    assert not library.skips, library.skips[0]
"""


class Writer:
    def __init__(self, tools: tuple[str, ...], seed: int = 1) -> None:
        self._tools = tools
        self._random = random.Random(seed)
        letters = "etaoinshrdlucmfw"
        self._words = ["".join(self._random.choices(letters, k=3 + n % 8)) for n in range(30_000)]
        self._weights = list(itertools.accumulate(1 / (n + 1) for n in range(len(self._words))))
        self._log_lines = [f"src/{self.prose(1)}.py:{n}: {self.prose(8)}" for n in range(5_000)]

    def prose(self, words: int) -> str:
        return " ".join(self._random.choices(self._words, cum_weights=self._weights, k=words))

    def turn(self) -> Iterator[tuple[str, object]]:
        """A request, the tool calls and a reply. As in real transcripts, most bytes are tool output."""
        yield "user", self.prose(40)
        for tool in self._tools:
            call = f"toolu_{self._random.getrandbits(64):x}"
            output = self._random.choices(self._log_lines, k=self._random.randint(5, 80))
            if tool == "Bash" and self._random.random() < 0.3:
                output.append(f"ValueError: {self.prose(8)}")
            yield "assistant", [{"type": "tool_use", "id": call, "name": tool, "input": {"command": "make"}}]
            yield "user", [{"type": "tool_result", "tool_use_id": call, "content": "\n".join(output)}]
        yield "assistant", [{"type": "text", "text": self.prose(90)}]

    def transcript(self, folder: Path, size: int, end: datetime) -> int:
        session, project = str(uuid.UUID(int=self._random.getrandbits(128))), self._random.randrange(20)
        path = folder / f"-code-app{project}" / f"{session}.jsonl"
        path.parent.mkdir(parents=True, exist_ok=True)
        common = {"sessionId": session, "cwd": f"/code/app{project}", "timestamp": end.isoformat()}
        written = 0
        with path.open("w") as stream:
            while written < size:
                for role, content in self.turn():
                    row = common | {"type": role, "uuid": f"{written:x}", "message": {"content": content}}
                    written += stream.write(json.dumps(row) + "\n")
                    if written >= size:
                        break
        os.utime(path, (end.timestamp(), end.timestamp()))
        return written


def write_transcripts(folder: Path, total: int, shape: str) -> int:
    writer = Writer(() if shape == "talk" else ("Read", "Bash", "Edit"))
    size, now, files = SHAPES[shape] or total // 2, datetime.now(UTC), 0
    while total > 0:
        age = timedelta(hours=30) if files < RECENT_SESSIONS else timedelta(days=5, minutes=20 * files)
        total -= writer.transcript(folder, min(size, max(total, 1_000)), now - age)
        files += 1
    return files


def measure(command: list[str], home: Path) -> tuple[float, float, float]:
    """Wall seconds, processor seconds and peak megabytes."""
    env = {name: value for name, value in os.environ.items() if not name.startswith("RUMEN_")}
    env |= {"XDG_DATA_HOME": str(home), "XDG_CONFIG_HOME": str(home), "XDG_CACHE_HOME": str(home / "cache")}
    env.pop("DATABASE_URL", None)
    started = time.perf_counter()
    process = subprocess.Popen([sys.executable, *command], env=env, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        sys.exit(f"The measured process ended with {process.returncode}.")
    peak = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / MEGABYTE
    return time.perf_counter() - started, usage.ru_utime + usage.ru_stime, peak


def report(shape: str, total: int, *, again: bool, run: bool) -> dict[str, float]:
    """Print each step's figures, and return its processor seconds."""
    seconds = {}
    with tempfile.TemporaryDirectory(prefix="rumen-bench-") as name:
        home = Path(name)
        home.chmod(0o755)  # under root, the embedded Postgres runs as another user
        files = write_transcripts(home / "projects", total, shape)
        source = f"claude-code:{home / 'projects'}"

        def step(name: str, *command: str) -> None:
            wall, seconds[name], peak = measure(list(command), home)
            print(
                f"{shape:8}{total // MEGABYTE:5} MB {files:7,} files  {name:12}"
                f"{wall:7.1f} s wall {seconds[name]:7.1f} s processor {peak:5.0f} MB peak",
                flush=True,
            )

        step("read", "-c", READ, source, str(files))
        if again:
            step("read again", "-c", READ, source, str(files))
        if run:
            shutil.rmtree(home / "cache")
            command = ("-m", "rumen", "--local", "run", "--once", "--source", source)
            step("first run", *command)
            Writer(("Bash",), seed=2).transcript(
                home / "projects", 200_000, datetime.now(UTC) - timedelta(hours=2)
            )
            step("one new", *command)
    return seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--megabytes", type=int, default=1000, help="the larger of the two sizes")
    parser.add_argument("--shape", choices=SHAPES, action="append", help="default: all")
    parser.add_argument("--run", action="store_true", help="also measure whole runs at the larger size")
    arguments = parser.parse_args()
    for shape in arguments.shape or SHAPES:
        small = report(shape, arguments.megabytes * MEGABYTE // 10, again=False, run=False)
        large = report(shape, arguments.megabytes * MEGABYTE, again=True, run=arguments.run)
        print(
            f"{shape}: ten times the input took {large['read'] / small['read']:.1f} times the processor time"
        )
        if arguments.run:
            share = large["one new"] / large["first run"]
            print(f"{shape}: a run with one new transcript took {share:.2f} of the first")


if __name__ == "__main__":
    main()
