"""What the cache and the MCP server's kept index save, as ratios within one run.

    python -m bench.lookups [--history FOLDER] [--megabytes 1000]

FOLDER holds Claude Code transcripts, as ~/.claude/projects does. Without it, only the made-up ones are read.
"""

import argparse
import asyncio
import statistics
import subprocess
import tempfile
import time
from datetime import UTC, datetime
from pathlib import Path

from mcp import Client, StdioServerParameters

from bench.hook import timed
from bench.staging import RUMEN, create, environment
from bench.transcripts import MEGABYTE, SHAPES, Writer, write_transcripts
from rumen.embedded.server import Cluster, temporary_cluster

REPEATS = 5
TEXTS = (
    "The tests fail because the git hook is not installed in a worktree.",
    "zsh: no matches found: *.go",
    "The login token expires and the refresh request is rejected with 401.",
)
RUN = [*RUMEN, "run", "--once"]


def prepare(cluster: Cluster, name: str, transcripts: Path, home: str) -> dict[str, str]:
    env = environment(create(cluster, name), sources=f"claude-code:{transcripts}")
    env |= {"XDG_CACHE_HOME": home, "PYTHONPYCACHEPREFIX": f"{home}/code", "PYTHONDONTWRITEBYTECODE": ""}
    subprocess.run([*RUMEN, "migrate"], env=env, check=True, stdout=subprocess.DEVNULL)
    return env


def report(name: str, measured: list[tuple], baseline: list[tuple], against: str) -> None:
    wall, processor = (
        [statistics.median(one[at] for one in runs) for runs in (measured, baseline)] for at in (0, 1)
    )
    print(
        f"{name}: {wall[0]:.2f} s, {wall[0] / wall[1]:.2f} times {against}"
        f" ({processor[0] / processor[1]:.2f} in processor time)"
    )


def one_new_transcript(cluster: Cluster, home: str, megabytes: int) -> None:
    write_transcripts(folder := Path(home, "projects"), megabytes * MEGABYTE, "typical")
    env = prepare(cluster, "made_up", folder, home)
    first = timed(RUN, "", env)
    writer = Writer(("Bash",))  # other tools, so that its session's id is a new one
    writer.prose(7)
    writer.transcript(folder, SHAPES["typical"], datetime.now(UTC).replace(hour=0))
    report(
        f"A run with one new transcript among {megabytes:,} MB", [timed(RUN, "", env)], [first], "the first"
    )


def warm_lookup(env: dict[str, str]) -> None:
    timed([*RUN, "--lookback", "all"], "", env)
    pairs = [(timed([*RUMEN, "related", TEXTS[0]], "", env), timed(RUN, "", env)) for _ in range(REPEATS)]
    assert all(lookup[2] and idle[2].startswith("Processed 0") for lookup, idle in pairs)
    report("`rumen related`, warm", *map(list, zip(*pairs, strict=True)), "an idle run")


async def kept_index(env: dict[str, str]) -> None:
    seconds = []
    async with Client(StdioServerParameters(command=RUMEN[0], args=[*RUMEN[1:], "mcp"], env=env)) as client:
        for text in TEXTS * REPEATS:
            started = time.perf_counter()
            result = await client.call_tool("find_prior_art", {"text": text})
            seconds.append(time.perf_counter() - started)
            assert not result.is_error, result.content
    later = statistics.median(seconds[1:])
    print(f"`find_prior_art` after the first call: {later:.3f} s, {later / seconds[0]:.2f} times the first")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--history", type=Path)
    parser.add_argument("--megabytes", type=int, default=1000, help="of made-up transcripts; 0 for none")
    arguments = parser.parse_args()
    with temporary_cluster() as cluster, tempfile.TemporaryDirectory(prefix="rumen-bench-") as home:
        if arguments.history:
            env = prepare(cluster, "history", arguments.history.resolve(), home)
            warm_lookup(env)
            asyncio.run(kept_index(env))
        if arguments.megabytes:
            one_new_transcript(cluster, home, arguments.megabytes)


if __name__ == "__main__":
    main()
