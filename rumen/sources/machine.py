"""What this machine keeps about itself in Rumen's data folder: its id, and its agents' earlier retention.

Two machines may share a ledger and keep their transcripts at one path. Each judges only its own to be gone.
"""

import secrets
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from rumen.atomic import replacing
from rumen.folders import data_home
from rumen.model.sessions import Origin

_ON = "@"  # in an origin's place, between the path's hash and the machine's id
# An agent goes by the file's time, and Rumen by the times inside it.
_CLOCK_SLACK = timedelta(hours=12)


def on_this_machine(origin: Origin) -> Origin:
    """The origin with this machine's id, if it has one."""
    machine = machine_id()
    return replace(origin, place=f"{origin.place}{_ON}{machine}") if machine else origin


def on_any_machine(origin: Origin) -> Origin:
    return replace(origin, place=origin.place.partition(_ON)[0])


def is_elsewhere(origin: Origin) -> bool:
    """Whether another machine read it. A stored origin may name no machine."""
    return _ON in origin.place and origin.place.partition(_ON)[2] != machine_id()


def joined_hash(of_summary: str, of_transcript: str) -> str:
    """For a session that Mnestra and a transcript both hold. Its parts can be told apart later."""
    return "+".join([of_summary, machine_id(), of_transcript])


def machine_id() -> str:
    """Empty where the data folder cannot be written."""
    file = Path(data_home()) / "machine-id"
    try:
        if not file.exists():
            with suppress(FileExistsError):  # another worker was quicker
                _save(file, f"{secrets.token_hex(6)}\n".encode(), overwrite=False)
        return file.read_text(encoding="utf-8-sig", errors="ignore").strip()
    except OSError:
        return ""


@dataclass(frozen=True)
class Retention:
    """When an agent deletes its transcripts. A longer setting does not undo what a shorter one did."""

    kept_for: timedelta | None = None  # None: for ever
    swept_until: datetime | None = None  # an earlier, shorter setting has deleted what was older
    survivors: frozenset[int] = frozenset()  # except these sessions, by the prefix of their ids

    def has_expired(self, session: int, end: datetime) -> bool:
        if self.kept_for and end <= _oldest_kept(self.kept_for):
            return True
        return self.swept_until is not None and end <= self.swept_until and session not in self.survivors

    def changed_to(self, kept_for: timedelta | None, present: Mapping[int, datetime]) -> "Retention":
        if not self.kept_for or (kept_for and kept_for <= self.kept_for):
            return replace(self, kept_for=kept_for)
        until = _oldest_kept(self.kept_for)
        until = max(until, self.swept_until or until)
        return Retention(kept_for, until, frozenset(id_ for id_, end in present.items() if end <= until))


_RETENTION = TypeAdapter(Retention)


def note_retention(origin: Origin, kept_for: timedelta | None, present: Mapping[int, datetime]) -> Retention:
    """Compare a source's setting with the one last seen. `present` has the end of each of its sessions."""
    name = f"{origin.kind}-{on_any_machine(origin).place}.json"
    file = Path(data_home()) / "retention" / name
    try:
        before = _RETENTION.validate_json(file.read_bytes())
    except (OSError, ValidationError):
        before = Retention()
    if not present:  # an empty source does not show its agent's setting
        return before
    now = before.changed_to(kept_for, present)
    if now != before:
        with suppress(OSError):
            _save(file, _RETENTION.dump_json(now), overwrite=True)
    return now


def _oldest_kept(kept_for: timedelta) -> datetime:
    return datetime.now(UTC) - min(kept_for, timedelta(days=36_500)) + _CLOCK_SLACK


def _save(file: Path, data: bytes, *, overwrite: bool) -> None:
    """Another worker sees all of the file or none of it."""
    file.parent.mkdir(0o700, parents=True, exist_ok=True)
    with replacing(file, overwrite=overwrite) as draft:
        draft.write_bytes(data)
