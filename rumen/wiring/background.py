"""Commands that the hook starts and does not wait for: one at a time, at low priority, and none missed.

Two file locks do that. A command holds `waiting` until it gets `running`. A hook that finds `waiting` held
starts nothing, since the waiting command will read its session too.
"""

import fcntl
import os
import sys
import time

from rumen.database_choice import local_exists
from rumen.folders import cache_folder
from rumen.wiring.environment import enter, hiding_more
from rumen.wiring.events import Event
from rumen.wiring.table_reader import HookSettings

TYPE_CHECKING = False
if TYPE_CHECKING:
    from rumen.wiring.events import Raw

_NICENESS = 10
_MAX_DESCRIPTOR = 4096
_LAST_ROWS_SECONDS = 2  # an agent may still be writing its transcript when its session ends
_IDLE_GAP_SECONDS = 30  # an agent that knows no end of a session reports the end of each turn


def start_what_is_due(raw: "Raw", event: Event, agent: str, arguments: list[str], *, has_table: bool) -> None:
    """The last thing that the hook does, since it leaves the session's environment."""
    session = HookSettings(arguments)
    enter(agent, is_plugin=not session.agent)
    os.environ.update(hiding_more(session.variables, HookSettings(arguments).variables))
    settings = HookSettings(arguments)
    lacks_local_table = event.kind == "start" and not (has_table or settings.url)  # as after an upgrade
    if event.kind in ("end", "idle") or lacks_local_table:
        # Transcripts go into a database of the user's only if a setting says so.
        if settings.variables.get("RUMEN_SOURCES") if settings.url else local_exists():
            gap = _IDLE_GAP_SECONDS if event.kind == "idle" else 0
            start(["run", "--once", "--background"], settings, delay=_LAST_ROWS_SECONDS, gap=gap)
    elif settings.url and raw.get("source") != "compact":
        # Runs and verdicts on another machine cannot reach this one's table. Those of `--local` are all here.
        start(["refresh"], settings)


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
