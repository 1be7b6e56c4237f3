"""What the hook has given on this machine. A count is the size of a file, so adding to it takes no lock."""

import os
import zlib

from rumen.folders import data_home

# A session's start that got rules, a failure that got its rule, and a stop for a check.
STARTS, ANSWERS, STOPS = "starts", "answers", "stops"


def tally_folder(cache: str) -> str:
    """For the database with that cache folder. It outlasts the cache."""
    return os.path.join(data_home(), "tally", os.path.basename(cache))


def add_one(cache: str, project: str | None, what: str) -> None:
    append(os.path.join(tally_folder(cache), _name(project, what)))


def total(cache: str, projects: "tuple[str, ...] | None", what: str) -> int:
    """In these projects, or with None in all."""
    wanted = {_name(project, what) for project in projects or ()}
    try:
        with os.scandir(tally_folder(cache)) as files:
            counts = [file for file in files if file.name.startswith(f"{what}-")]
            return sum(file.stat().st_size for file in counts if projects is None or file.name in wanted)
    except OSError:
        return 0


def append(path: str) -> int:
    """Add one, and return the count. It is 0 where the file cannot be written."""
    try:
        os.makedirs(os.path.dirname(path), 0o700, exist_ok=True)
        with open(os.open(path, os.O_CREAT | os.O_APPEND | os.O_WRONLY, 0o600), "ab", buffering=0) as file:
            file.write(b".")
            return file.tell()
    except OSError:
        return 0


def _name(project: str | None, what: str) -> str:
    return f"{what}-{zlib.crc32((project or '').encode('utf-8', 'replace')):08x}"
