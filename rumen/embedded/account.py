"""Who runs the embedded Postgres, and where its files may be.

Postgres refuses root, so root runs it as `nobody`. That account cannot enter root's home, and Rumen
loosens no folder that it did not make: the files go under /var instead.
"""

import fcntl
import os
import pwd
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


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
