"""The `demo` and `local` databases. A server runs while at least one Rumen process uses it."""

import fcntl
import secrets
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Literal

import psycopg

from rumen.bundled import bundled
from rumen.embedded.server import Cluster, exclusive, make_folder, programs, reachable
from rumen.errors import BlockedError, disk_full
from rumen.folders import data_home
from rumen.postgres import without_pg_variables

Name = Literal["demo", "local"]
_DATABASE = "rumen"
_DATA_FOR_ROOT = Path("/var/lib/rumen")
# The watcher forks out of the process tree that an agent kills. If its stdin closes without a message, Rumen
# was killed and the watcher stops the server. It tries twice, since the server may still have been starting.
_WATCHER = """
import os, sys, time
if not os.fork() and not sys.stdin.read():
    from pathlib import Path
    from rumen.embedded.databases import stop_if_unused
    for pause in (0, 5):
        time.sleep(pause)
        stop_if_unused(Path(sys.argv[1]), sys.argv[2], Path(sys.argv[3]))
"""


@contextmanager
def embedded_database(name: Name, pg_bin: Path | None, *, fresh: bool = False) -> Iterator[str]:
    """Yield the database's URL. `fresh` is for the demo, whose sample data ages."""
    try:
        home = make_folder(Path(data_home()))
        bin_folder = programs(pg_bin)
        users = (home / f"{name}.users").open("a")
    except OSError as error:
        raise disk_full(error) or BlockedError(
            f"Cannot keep the embedded Postgres in {error.filename}: {error.strerror}.",
            "Set XDG_DATA_HOME and XDG_CACHE_HOME to folders that you can write.",
        ) from error
    gate = home / f"{name}.lock"
    with exclusive(gate):
        cluster = Cluster(bin_folder, _data_home(home) / name)
    with _watched(home, name, bin_folder) as watcher:
        try:
            with users:
                with exclusive(gate):
                    # The kernel drops this lock when the process dies, so kill -9 cannot spoil the count.
                    fcntl.flock(users, fcntl.LOCK_SH)
                    cluster.start()
                    try:
                        with without_pg_variables():
                            _provide(cluster, sample=name == "demo", fresh=fresh)
                    except psycopg.Error as error:
                        reason = str(error).strip().partition("\n")[0]
                        raise cluster.failure(f"The embedded Postgres failed: {reason}") from None
                yield cluster.url(_DATABASE)
        finally:
            stop_if_unused(home, name, bin_folder)
            with suppress(BrokenPipeError):
                watcher.write(b"stopped")


def stop_if_unused(home: Path, name: str, bin_folder: Path) -> None:
    """Stop the server if no other Rumen process uses it."""
    with exclusive(home / f"{name}.lock"), (home / f"{name}.users").open("a") as users:
        try:
            fcntl.flock(users, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return
        Cluster(bin_folder, _data_home(home) / name).stop()


@contextmanager
def _watched(home: Path, name: str, bin_folder: Path) -> Iterator[IO[bytes]]:
    """An agent kills its MCP servers within half a second, so another process must stand by to clean up."""
    command = [sys.executable, "-P", "-c", _WATCHER, str(home), name, str(bin_folder)]
    silent = subprocess.DEVNULL
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=silent, stderr=silent, start_new_session=True, bufsize=0
    ) as watcher:
        assert watcher.stdin
        yield watcher.stdin


def _data_home(home: Path) -> Path:
    """`home`, or a folder under /var that a link in `home` remembers."""
    link = home / "elsewhere"
    if not link.is_symlink() and not reachable(home):
        link.symlink_to(_DATA_FOR_ROOT / secrets.token_hex(6))
    return make_folder(link.readlink()) if link.is_symlink() else home


def _provide(cluster: Cluster, *, sample: bool, fresh: bool) -> None:
    with psycopg.connect(cluster.url(), autocommit=True) as admin:
        if fresh:
            admin.execute(f"DROP DATABASE IF EXISTS {_DATABASE} WITH (FORCE)")
        if admin.execute("SELECT 1 FROM pg_database WHERE datname = %s", [_DATABASE]).fetchone():
            return
        admin.execute("DROP DATABASE IF EXISTS draft WITH (FORCE)")
        admin.execute("CREATE DATABASE draft")
        if sample:
            with psycopg.connect(cluster.url("draft"), autocommit=True) as draft:
                for script in ("mnestra.sql", "sample.sql"):
                    draft.execute((bundled("sql") / script).read_bytes())
        admin.execute(f"ALTER DATABASE draft RENAME TO {_DATABASE}")
