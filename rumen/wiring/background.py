"""Commands that the hook starts and does not wait for: one at a time, at low priority, and none missed.

Two file locks do that. A command holds `waiting` until it gets `running`. A hook that finds `waiting` held
starts nothing, since the waiting command will read its session too.
"""

import fcntl
import os
import sys
import time

from rumen.folders import cache_folder
from rumen.wiring.table_reader import HookSettings

_NICENESS = 10
_MAX_DESCRIPTOR = 4096


def start(command: list[str], settings: HookSettings, *, delay: float = 0, gap: float = 0) -> None:
    """Start it after `delay` seconds, and no sooner than `gap` seconds after the last of its kind ended."""
    os.makedirs(folder := cache_folder(settings.url), 0o700, exist_ok=True)
    stem = os.path.join(folder, command[0])
    waiting = _open(f"{stem}.waiting")
    try:
        fcntl.flock(waiting, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return
    child = os.fork()
    if child:
        os.waitpid(child, 0)  # until it has left the agent's process group, which may be killed next
        return
    try:
        os.setsid()
        _close_inherited_files(but=waiting)
        if not os.fork():
            _run_in_turn(command, settings, stem, waiting, delay, gap)
    finally:
        os._exit(0)


def _close_inherited_files(*, but: int) -> None:
    """An agent waits until its hook's pipes are closed."""
    nowhere = os.open(os.devnull, os.O_RDWR)
    for stream in range(3):
        os.dup2(nowhere, stream)
    os.closerange(3, but)
    os.closerange(but + 1, _MAX_DESCRIPTOR)


def _run_in_turn(
    command: list[str], settings: HookSettings, stem: str, waiting: int, delay: float, gap: float
) -> None:
    env_file = settings.variables.env_file
    environment = os.environ | {"RUMEN_ENV_FILE": env_file and os.path.abspath(os.path.expanduser(env_file))}
    if settings.url:  # not as a flag, which other users could see
        environment["RUMEN_DATABASE_URL"] = settings.url
    os.chdir("/")  # the agent's folder may be a worktree that is about to be removed
    os.nice(_NICENESS)
    running = _open(f"{stem}.running")
    fcntl.flock(running, fcntl.LOCK_EX)
    log = f"{stem}.log"
    since_last = time.time() - os.path.getmtime(log) if os.path.exists(log) else gap
    time.sleep(max(delay, min(gap - since_last, gap)))
    os.close(waiting)
    output = _open(log, os.O_TRUNC)
    for stream in (1, 2):
        os.dup2(output, stream)
    os.set_inheritable(running, True)
    ledger = [] if settings.url else ["--local"]
    os.execve(sys.executable, [sys.executable, "-P", "-m", "rumen", *ledger, *command], environment)


def _open(path: str, flags: int = 0) -> int:
    return os.open(path, os.O_CREAT | os.O_WRONLY | flags, 0o600)
