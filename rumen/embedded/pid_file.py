"""Whether `postmaster.pid` tells the truth. After a power loss it may be empty, or name any process."""

import subprocess
import sys
from pathlib import Path


def is_running(data: Path) -> bool:
    """Whether this folder's own Postgres runs.

    Otherwise the file is removed, since `pg_ctl` would signal its process, and Postgres refuse to start.
    """
    file = data / "postmaster.pid"
    try:
        pid, folder, *_ = [*file.read_text(errors="replace").splitlines(), "", ""]
    except FileNotFoundError:
        return False
    command = _command_line(int(pid)) if pid.isdecimal() and folder else ""
    is_a_copy = Path(folder).is_dir() and not data.samefile(folder) if command else False
    if "postgres" in command and (f" -D {folder} " in command or f" -D {data} " in command) and not is_a_copy:
        return True
    file.unlink(missing_ok=True)
    return False


def _command_line(pid: int) -> str:
    """Empty if there is no such process. A small container has no `ps`, and macOS no /proc."""
    if sys.platform != "linux":
        asked = ["/bin/ps", "-ww", "-o", "args=", "-p", str(pid)]
        return subprocess.run(asked, capture_output=True, text=True, errors="replace").stdout
    try:
        return Path(f"/proc/{pid}/cmdline").read_text(errors="replace").replace("\0", " ")
    except OSError:
        return ""
