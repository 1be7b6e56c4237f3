"""Postgres and pgvector from conda-forge: installing them once, and running a server on a private socket.

Postgres refuses root, so root runs it as `nobody`. That account cannot enter root's home, and Rumen
loosens no folder that it did not make: the files go under /var instead.
"""

import asyncio
import fcntl
import os
import pwd
import re
import shlex
import shutil
import stat
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import quote

import structlog

from rumen.embedded.pid_file import is_running
from rumen.errors import FULL_DISK_HINT, BlockedError
from rumen.folders import cache_home


def postgres_account() -> pwd.struct_passwd | None:
    """The account that runs Postgres for root; None for everyone else."""
    return pwd.getpwnam("nobody") if os.geteuid() == 0 else None


def reachable(folder: Path) -> bool:
    """Whether the account that runs Postgres could enter `folder`, once it is made."""
    if postgres_account() is None:
        return True
    folder = folder.resolve()
    return all(path.stat().st_mode & stat.S_IXOTH for path in (folder, *folder.parents) if path.exists())


def make_folder(folder: Path) -> Path:
    """Make the missing folders so that Postgres's account can pass through them, whatever the umask."""
    for path in (*reversed(folder.parents), folder):
        if not path.exists():
            path.mkdir(exist_ok=True)
            if postgres_account():
                path.chmod(0o755)
    return folder


def hand_over(folder: Path) -> None:
    if account := postgres_account():
        os.chown(folder, account.pw_uid, account.pw_gid)


@contextmanager
def exclusive(lock_file: Path) -> Iterator[None]:
    with lock_file.open("a") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


# The major version must never change without a data migration: `--local` ledgers last.
POSTGRES = "18.4"
PGVECTOR = "0.8.1"
_DOWNLOAD_SECONDS = 600  # for each file
_CACHE_FOR_ROOT = Path("/var/cache/rumen")


def programs(existing: Path | None = None) -> Path:
    """The folder that holds `initdb` and `pg_ctl`."""
    if existing:
        if not (existing / "pg_ctl").is_file():
            raise BlockedError(
                f"RUMEN_PG_BIN is {existing}, which holds no pg_ctl.",
                "Name the bin folder of a Postgres with pgvector, or unset it.",
            )
        return existing.resolve()
    cache = Path(cache_home())
    cache = make_folder(cache if reachable(cache) else _CACHE_FOR_ROOT)
    prefix = cache / f"postgres-{POSTGRES}-pgvector-{PGVECTOR}"
    with exclusive(cache / "install.lock"):
        if not (prefix / "installed").exists():
            _install(prefix, cache / "downloads")
            (prefix / "installed").touch()
    return prefix / "bin"


def _install(prefix: Path, downloads: Path) -> None:
    import rattler

    async def fetch() -> None:
        client = rattler.Client.default_client(timeout=_DOWNLOAD_SECONDS)  # which also retries
        records = await rattler.solve(
            ["conda-forge"],
            [f"postgresql=={POSTGRES}", f"pgvector=={PGVECTOR}"],
            gateway=rattler.Gateway(cache_dir=downloads, client=client),
            virtual_packages=rattler.VirtualPackage.detect(),
        )
        await rattler.install(records, prefix, cache_dir=downloads, show_progress=False, client=client)

    structlog.get_logger().info("postgres_installing", version=POSTGRES, folder=str(prefix))
    umask = os.umask(0o022)  # under root, another account has to run these files
    try:
        asyncio.run(fetch())
    except Exception as error:  # rattler's errors share no base class
        raise BlockedError(
            f"Could not install Postgres from conda-forge: {error}",
            "Check the network, or set RUMEN_PG_BIN to the bin folder of a Postgres with pgvector.",
        ) from error
    finally:
        os.umask(umask)


SUPERUSER = "rumen"
_SOCKET_PREFIX = "rumen-socket-"
# A socket's path may be about 100 bytes long, which $TMPDIR can exceed.
_SHORT_TEMP = "/tmp"
_NO_SPACE = re.compile("No space left on device|quota exceeded")
# On a full disk the server cannot even log why it did not start. This is one segment of its WAL.
_LOW_BYTES = 16 * 2**20


class Cluster:
    def __init__(self, bin_folder: Path, folder: Path, options: Mapping[str, str] | None = None) -> None:
        self._bin = bin_folder
        self._folder = folder
        self._data = folder / "data"
        self._options = options or {}
        self.socket_folder: Path | None = None

    def url(self, database: str = "postgres", user: str = SUPERUSER) -> str:
        return f"postgresql://{user}@/{database}?host={quote(str(self.socket_folder))}&port=5432"

    def start(self) -> None:
        """Start the server, or adopt one that another process started."""
        if not self._data.exists():
            self._create()
        if is_running(self._data):
            self.socket_folder = self._socket_in_use()
            if (self.socket_folder / ".s.PGSQL.5432").exists():
                return
            self._run("pg_ctl", "stop", "-D", str(self._data), "-m", "fast")  # /tmp was cleaned
        if not (self.socket_folder and self.socket_folder.is_dir()):
            self.socket_folder = Path(tempfile.mkdtemp(prefix=_SOCKET_PREFIX, dir=_SHORT_TEMP))
            hand_over(self.socket_folder)
        options = {"listen_addresses": "", "unix_socket_directories": self.socket_folder, **self._options}
        flags = shlex.join(f"--{name}={value}" for name, value in options.items())
        log = self._folder / "postgres.log"
        self._run("pg_ctl", "start", "-D", str(self._data), "-w", "-l", str(log), "-o", flags)

    def restart(self, mode: str = "fast") -> None:
        self._run("pg_ctl", "stop", "-D", str(self._data), "-m", mode)
        self.start()

    def stop(self) -> None:
        if is_running(self._data):
            self.socket_folder = self._socket_in_use()
            self._run("pg_ctl", "stop", "-D", str(self._data), "-m", "fast")
        if self.socket_folder and self.socket_folder.name.startswith(_SOCKET_PREFIX):
            shutil.rmtree(self.socket_folder, ignore_errors=True)

    def failure(self, message: str) -> BlockedError:
        if _NO_SPACE.search(message) or shutil.disk_usage(self._folder).free < _LOW_BYTES:
            return BlockedError(
                f"The disk is full: the embedded Postgres cannot write to {self._folder}.", FULL_DISK_HINT
            )
        return BlockedError(message, f"Its log is {self._folder / 'postgres.log'}.")

    def _create(self) -> None:
        self._folder.mkdir(mode=0o700, exist_ok=True)
        hand_over(self._folder)
        draft = self._folder / "data.new"  # renamed when whole, so a kill leaves no half-made cluster
        shutil.rmtree(draft, ignore_errors=True)
        locale = "en_US.UTF-8" if sys.platform == "darwin" else "C.UTF-8"
        # Trust is safe here: there is no TCP port, and only the owner can enter the socket's folder.
        self._run(
            "initdb", "-D", str(draft), "-U", SUPERUSER, "-A", "trust", "-E", "UTF8", "--locale", locale
        )
        draft.rename(self._data)

    def _socket_in_use(self) -> Path:
        return Path((self._data / "postmaster.pid").read_text().splitlines()[4])

    def _run(self, program: str, *arguments: str) -> None:
        account = postgres_account()
        try:
            done = subprocess.run(
                [str(self._bin / program), *arguments],
                stdin=subprocess.DEVNULL,
                capture_output=True,
                text=True,
                cwd="/",
                env={"PATH": os.defpath, "LC_ALL": "C"},  # no PG* variable, and none of the user's keys
                user=account.pw_uid if account else None,
                group=account.pw_gid if account else None,
                extra_groups=[] if account else None,
            )
        except OSError as error:
            raise BlockedError(
                f"Could not run {self._bin / program}: {error.strerror}.",
                "Under root, the account `nobody` must be able to run it. Check RUMEN_PG_BIN.",
            ) from error
        if done.returncode:
            raise self.failure(f"The embedded Postgres failed in {program}: {done.stderr.strip()}")


@contextmanager
def temporary_cluster(options: Mapping[str, str] | None = None) -> Iterator[Cluster]:
    """A server that is deleted afterwards, for tests and benchmarks."""
    existing = os.environ.get("RUMEN_PG_BIN")
    bin_folder = programs(Path(existing) if existing else None)
    with tempfile.TemporaryDirectory(prefix="rumen-cluster-", dir=_SHORT_TEMP) as folder:
        cluster = Cluster(bin_folder, Path(folder), options)
        try:
            cluster.start()
            yield cluster
        finally:
            cluster.stop()
