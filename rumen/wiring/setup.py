"""Finding the agents, and planning, making and taking back the changes that wire them to Rumen."""

import json
import os
import re
import shlex
import shutil
import sys
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rumen.atomic import replacing
from rumen.checkouts import tops_of
from rumen.folders import setup_record_file
from rumen.wiring import json_text
from rumen.wiring.agents import MODULES, agent_named, last_heard_file
from rumen.wiring.edits import WHOLE_FILE, Edit, Launcher, OwnFile

if TYPE_CHECKING:
    from rumen.wiring.agents import Agent

MAX_FILE_BYTES = 2**22
_BOM = "\ufeff"
_HOOKS_PROGRAM = re.compile(r'": "([^"&]+) hook --agent ')
# By agent: the key that switches all hooks off, its value then, and a project's files. The last file wins.
_OFF_SWITCHES = {
    "claude": ("disableAllHooks", True, (".claude/settings.json", ".claude/settings.local.json")),
    "gemini": ("hooksConfig.enabled", False, (".gemini/settings.json",)),
}


@dataclass(frozen=True)
class Change:
    path: Path
    before: str | None  # None for no file
    after: str | None
    found: list[str]  # the parts of the file that were there before the first set-up

    @property
    def verb(self) -> str:
        return "create" if self.before is None else "delete" if self.after is None else "change"

    @property
    def other_rumens(self) -> list[str]:
        """The programs whose hooks it takes out, apart from this one: moved, or another machine's."""
        before, after = (set(_HOOKS_PROGRAM.findall(text or "")) for text in (self.before, self.after))
        return sorted(before - after - {shlex.join(launcher().program)})


@dataclass
class Plan:
    changes: list[Change] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)  # a sentence for each file that is left alone


def all_agents() -> list["Agent"]:
    return [agent_named(name) for name in MODULES]


def installed_agents() -> list["Agent"]:
    return [agent for agent in all_agents() if Path(agent.home()).is_dir() or shutil.which(agent.NAME)]


def launcher(options: Sequence[str] = ()) -> Launcher:
    script = Path(sys.executable).with_name("rumen")
    program = (str(script),) if script.is_file() else (sys.executable, "-P", "-m", "rumen")
    return Launcher(program, tuple(options), has_mcp=find_spec("mcp") is not None)


def runs_from_a_cache() -> bool:
    """As under `uvx` or `pipx run`. Only folders above count, since uv tags every environment as a cache."""
    return any((folder / "CACHEDIR.TAG").exists() for folder in Path(sys.prefix).resolve().parents)


def plan(edits: Iterable[Edit], *, remove: bool = False) -> Plan:
    planned, record = Plan(), _read_record()
    for edit in edits:
        try:
            change = _change(edit, record.get(str(edit.path)), remove=remove)
        except (OSError, ValueError) as error:
            planned.problems.append(_left_alone(edit.path, error))
        else:
            if change.after != change.before:
                planned.changes.append(change)
    return planned


def apply(edits: Iterable[Edit], *, remove: bool = False) -> Plan:
    """Plan afresh, since an agent may have saved its settings while the user read the plan."""
    planned, record = plan(edits, remove=remove), _read_record()
    for change in list(planned.changes):
        try:
            _write(change)
        except OSError as error:
            planned.changes.remove(change)
            planned.problems.append(_left_alone(change.path, error))
        else:
            record.pop(str(change.path), None)
            record |= {} if remove else {str(change.path): change.found}
    if planned.changes:
        _write(Change(Path(setup_record_file()), None, json.dumps(record, indent=2) if record else None, []))
    return planned


def in_other_profiles(edits: Sequence[Edit]) -> list[Edit]:
    """These edits for the other files of their names that set-up has changed, as under another CODEX_HOME."""
    by_name: dict[str, Any] = {edit.path.name: edit for edit in edits}
    others = sorted({*map(Path, _read_record())} - {edit.path for edit in edits})
    return [replace(by_name[path.name], path=path) for path in others if path.name in by_name]


def switched_off(agent: "Agent") -> str:
    """A sentence, if a setting keeps the agent from running any hook in this folder."""
    if agent.NAME not in _OFF_SWITCHES:
        return ""
    key, off, names = _OFF_SWITCHES[agent.NAME]
    folders = [*reversed(tops_of(here := str(Path.cwd()))), here]
    said = ""
    for file in (agent.edits(launcher())[0].path, *(Path(top, name) for top in folders for name in names)):
        with suppress(OSError, ValueError, LookupError, TypeError, RecursionError):
            value = json_text.loads((_read(file) or "").removeprefix(_BOM))
            for part in key.split("."):
                value = value[part]
            said = (
                f"{agent.TITLE} runs no hook here, so not Rumen's: see `{key}` in {file}."
                if value is off
                else ""
            )
    return said


def is_wired(agent: "Agent") -> bool:
    """Whether the file with its hooks, which is its first, holds Rumen's."""
    return bool(plan(agent.edits(launcher())[:1], remove=True).changes)


def calls_this_rumen(agent: "Agent") -> bool:
    """Whether a wired agent's hooks name this installation, in a command line or a list of arguments."""
    rumen = launcher()
    text = _read(agent.edits(rumen)[0].path) or ""
    spellings = (shlex.join(rumen.program), rumen.program[0])
    return any(json.dumps(one, ensure_ascii=only)[:-1] in text for one in spellings for only in (True, False))


def can_be_stopped(agent: "Agent") -> bool:
    """Whether set-up or the plugin has wired the events of checks, which wait for the enforcing folder."""
    plugins = Path(agent.home()).glob("plugins/cache/*/rumen/*/hooks/hooks.json")
    for file in (agent.edits(launcher())[0].path, *plugins):
        with suppress(OSError, ValueError):
            if "rumen/enforcing" in (_read(file) or ""):
                return True
    return False


def unwired_for_checks() -> str:
    """For a user who enforces a rule: which agents the hook cannot stop yet, if any."""
    agents = installed_agents()
    titles = ", ".join(agent.TITLE for agent in agents if not can_be_stopped(agent))
    return (
        f"The hook cannot stop {titles or 'any agent'} yet. `rumen setup` wires that."
        if titles or not agents
        else ""
    )


def last_heard(agent: "Agent") -> datetime | None:
    try:
        return datetime.fromtimestamp(Path(last_heard_file(agent.NAME)).stat().st_mtime, UTC)
    except OSError:
        return None


def _change(edit: Edit, found: list[str] | None, *, remove: bool) -> Change:
    before = _read(edit.path)
    text = (before or "").removeprefix(_BOM)
    if found is None:
        parts = [] if before is None else edit.parts(text)
        # With no record, as after the loss of the data folder, a file with nothing else in it goes.
        found = [] if remove or before is None else sorted(parts)
    if edit.path.is_symlink() and not isinstance(edit, OwnFile):  # the user has made the file their own
        found = sorted({*found, WHOLE_FILE, "{}"})
    edited = edit.removed(text, found) if remove else edit.added(text)
    if edited == text:
        return Change(edit.path, before, before, found)
    if before is not None and not edit.path.stat().st_mode & 0o222:  # root could write it all the same
        raise ValueError("it is read-only")
    if not edited and WHOLE_FILE not in found:
        return Change(edit.path, before, None, found)
    bom = _BOM if before and before.startswith(_BOM) else ""
    return Change(edit.path, before, bom + edited, found)


def _read(path: Path) -> str | None:
    if not path.exists():
        if path.is_symlink():
            raise ValueError("it is a link to a file that is missing")
        return None
    if not path.is_file() or path.stat().st_size > MAX_FILE_BYTES:
        raise ValueError("it is not a text file of at most 4 MiB")
    try:
        return path.read_bytes().decode()
    except UnicodeError:
        raise ValueError("it is not UTF-8") from None


def _write(change: Change) -> None:
    if change.after is None:
        change.path.unlink(missing_ok=True)
        homes = [Path(agent.home()) for agent in all_agents()]
        with suppress(OSError):  # until a folder is not empty
            for folder in change.path.parents:
                if not (any(home in folder.parents for home in homes) or "/skills/rumen/" in f"{folder}/"):
                    break
                folder.rmdir()
        return
    path = Path(os.path.realpath(change.path))  # people link their settings to a folder of dotfiles
    path.parent.mkdir(0o700, parents=True, exist_ok=True)
    if path.exists():
        path.open("ab").close()  # a file that this user may not write is refused
    with replacing(path) as draft:
        draft.write_bytes(change.after.encode())


def _left_alone(path: Path, error: Exception) -> str:
    return f"{path} was left alone: {getattr(error, 'strerror', None) or error}."


def _read_record() -> dict[str, list[str]]:
    """For each file that set-up has changed, what was there before."""
    try:
        return dict(json.loads(Path(setup_record_file()).read_bytes()))
    except (OSError, ValueError, TypeError):
        return {}
