"""Reading while the store's own tool is at work."""

import subprocess
import sys
from contextlib import contextmanager

import pytest

from rumen.errors import BlockedError
from tests.sources import samples, stores
from tests.sources.stores import Work, texts

HISTORY = [Work("refund_batch", samples.ago(3))]

# Commits a row that stays in the -wal file, and holds a second transaction open until told to go on.
SQLITE_WRITER = """
import sqlite3, sys
connection = sqlite3.connect(sys.argv[1], isolation_level=None, timeout=0)
add = "INSERT INTO memories (id, type, text, created_at) VALUES (?, 'fact', ?, 1700000000000)"
connection.execute(add, (1, "committed"))
connection.execute("BEGIN IMMEDIATE")
connection.execute(add, (2, "pending"))
print(flush=True)
input()
connection.execute("COMMIT")
print(flush=True)
input()
"""
LINE_WRITER = """
import sys
with open(sys.argv[1], "a") as stream:
    for part in ('{"text": "pend', 'ing", "created_at": "2020-01-01"}\\n'):
        stream.write(part)
        stream.flush()
        print(flush=True)
        input()
"""


@contextmanager
def writing(script, path):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", script, path], **pipes) as process:

        def go_on():
            print(file=process.stdin, flush=True)
            process.stdout.readline()

        process.stdout.readline()
        yield go_on
        go_on()
    assert process.returncode == 0


@pytest.mark.parametrize(
    ("write", "name", "script", "committed"),
    [
        (stores.astramem_database, "memory.sqlite", SQLITE_WRITER, ["committed"]),
        (stores.jsonl, "rows.jsonl", LINE_WRITER, []),
    ],
    ids=["sqlite", "lines"],
)
def test_a_reader_sees_what_is_finished_and_leaves_every_byte(write, name, script, committed, tmp_path):
    folder = tmp_path / "odd ?#%41 name"
    spec = write(folder, HISTORY)
    with writing(script, folder / name) as go_on:
        before = {path: path.read_bytes() for path in folder.iterdir() if not path.name.endswith("-shm")}
        assert texts(spec) == ([HISTORY[0].text, *committed], [])
        assert {path: path.read_bytes() for path in before} == before
        go_on()
        assert "pending" in texts(spec)[0]


def test_a_crashed_writers_log_is_read_but_not_folded_into_the_database(tmp_path):
    stores.astramem_database(tmp_path / "live", HISTORY)
    with writing(SQLITE_WRITER, tmp_path / "live" / "memory.sqlite") as go_on:
        left = {
            name: (tmp_path / "live" / name).read_bytes() for name in ("memory.sqlite", "memory.sqlite-wal")
        }
        go_on()
    for name, data in left.items():
        (tmp_path / name).write_bytes(data)
    assert texts(f"astramem:{tmp_path}") == ([HISTORY[0].text, "committed"], [])
    assert {name: (tmp_path / name).read_bytes() for name in left} == left


def test_a_corrupt_database_blocks(tmp_path):
    spec = stores.astramem_database(tmp_path, HISTORY)
    path = tmp_path / "memory.sqlite"
    path.write_bytes(path.read_bytes()[:5_000])
    with pytest.raises(BlockedError, match="Cannot read the AstraMem database"):
        texts(spec)
