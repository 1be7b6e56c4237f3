"""The log of the hook's stops on this machine, and of what the agent did next. The hook imports this.

Each line is a JSON object with `rule`, `session`, `time` and `what`. It holds no command and no path.
"""

import json
import os
import time

from rumen.checks.deciding import BROKEN, FOLLOWED
from rumen.folders import data_home

STOPPED = "stopped"  # the others are the check's verdicts, when its moment came again


def stop_log_file() -> str:
    return os.path.join(data_home(), "stops.jsonl")


def log_stop(rule: str, session: str, what: str) -> None:
    """A line that cannot be written is lost: the stop matters more than its count."""
    line = json.dumps({"rule": rule, "session": session, "time": int(time.time()), "what": what})
    try:
        os.makedirs(data_home(), 0o700, exist_ok=True)
        with open(os.open(stop_log_file(), os.O_CREAT | os.O_APPEND | os.O_WRONLY, 0o600), "wb") as log:
            log.write(f"{line}\n".encode())
    except OSError:
        return


def stop_counts(rule: str) -> tuple[int, int, int]:
    """For a rule's id in hex: its stops, and after how many the check was then followed, or broken.

    After the other stops the agent did not try again.
    """
    outcomes: dict[str, str] = {}  # by session
    try:
        with open(stop_log_file(), encoding="ascii", errors="replace") as log:
            lines = [line for line in log if rule in line]
    except OSError:
        lines = []
    for line in lines:
        try:
            entry = json.loads(line)
            outcomes[entry["session"]] = entry["what"]
        except (ValueError, KeyError, TypeError):  # cut by a full disk
            continue
    verdicts = list(outcomes.values())
    return len(verdicts), verdicts.count(FOLLOWED), verdicts.count(BROKEN)
