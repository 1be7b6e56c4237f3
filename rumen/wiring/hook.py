"""`rumen hook`: one event of an agent in, and the user's accepted rules or nothing out.

The agent waits for this after every command, so it uses the standard library alone, answers from a file,
and whatever goes wrong ends in silence and exit code 0.
"""

import _thread  # `threading` would add a tenth to the time
import json
import os
import sys
import time
import zlib

from rumen.database_choice import local_exists, local_is_chosen
from rumen.wiring.agents import agent_named, last_heard_file, sender_of
from rumen.wiring.events import Event
from rumen.wiring.table_reader import Here, HookSettings, NoTableError, Table, open_table

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import NoReturn

    from rumen.wiring.events import Raw

MAX_EVENT_BYTES = 8 * 2**20
DEADLINE_SECONDS = 2
MAX_ANSWERS = 2
MAX_RULES_CHARS = 9_000  # Claude Code takes no more than 10,000 from a hook
TOLD = "told"  # the folder that has a marker for each thing that a session was told
LEARNING = "RUMEN_LEARNING"  # set for the agent that `rumen learn` starts
_MAX_FOLDER_CHARS = 1_000
_MAX_NOTICE_CHARS = 200
_DAY_SECONDS = 86_400
_LAST_ROWS_SECONDS = 2  # an agent may still be writing its transcript when its session ends
_IDLE_GAP_SECONDS = 30  # an agent that knows no end of a session reports the end of each turn


def respond(arguments: list[str]) -> "NoReturn":
    try:
        _thread.start_new_thread(_give_up_in_time, ())
        raw = json.loads(sys.stdin.buffer.read(MAX_EVENT_BYTES))
        if not os.environ.get(LEARNING):
            _handle(raw, HookSettings(arguments))
    finally:
        os._exit(0)


def _handle(raw: "Raw", settings: HookSettings) -> None:
    agent = settings.agent or sender_of(raw)
    event = agent_named(agent).read(raw)
    has_table = True
    try:
        if reply := reply_to(raw, event, agent, settings):
            print(json.dumps(reply), flush=True)
    except NoTableError:
        has_table = False
    finally:
        if settings.cache_is_on:
            _touch(last_heard_file(agent))
            _start_what_is_due(raw, event, settings, has_table=has_table)


def reply_to(raw: "Raw", event: Event, agent: str, settings: HookSettings) -> "Raw":
    """What the agent and its user are told. Raises for a broken event or a missing table."""
    starting = event.kind in ("start", "subagent")
    if not (starting or event.new_context or any(command.output for command in event.commands)):
        return {}
    table = open_table(settings)
    folder = raw.get("cwd") or os.environ.get("CLAUDE_PROJECT_DIR") or os.getcwd()
    if len(folder) > _MAX_FOLDER_CHARS or (here := table.locate(folder)).excluded:
        return {}
    told = _Told(table.folder, raw)
    if event.new_context:
        told.forget_failures()
    if starting:
        lines = _rules(table, here, folder, agent if event.loads_files else None)
        if lines and not told.is_first_wiring("setup" if settings.agent else "other"):
            lines = []
        notice = _waiting(table, here, settings) if event.kind == "start" and event.attended else ""
    else:
        lines = _answers(table, here, event, told)
        notice = f"Rumen told the agent: {lines[0]}" if lines else ""
    reply: Raw = {}
    if notice:
        reply["systemMessage"] = (
            notice if len(notice) <= _MAX_NOTICE_CHARS else f"{notice[:_MAX_NOTICE_CHARS]}…"
        )
    if lines:
        text = "\n".join([table.about["opening"], *lines, table.about["closing"]])
        output = event.reply(text) if event.reply else {"additionalContext": text}
        reply["hookSpecificOutput"] = {"hookEventName": raw["hook_event_name"], **output}
    return reply


class _Told:
    """Markers of what one listener has heard. Of several hooks at once, only one can make a marker."""

    def __init__(self, cache: str, raw: "Raw") -> None:
        # A subagent has a context of its own, without what its parent was told.
        listener = f"{raw.get('session_id')} {raw.get('agent_id')}"
        self._folder = os.path.join(cache, TOLD)
        self._listener = f"{_digits(listener)}-{_digits(listener[::-1])}"

    def is_first_time(self, failure: str) -> bool:
        marker = os.path.join(self._folder, f"{self._listener}-{_digits(failure)}")
        try:
            os.close(os.open(marker, os.O_CREAT | os.O_EXCL | os.O_WRONLY, 0o600))
        except OSError as error:  # in a cache that cannot be written, twice is better than never
            return not isinstance(error, FileExistsError)
        return True

    def is_first_wiring(self, wiring: str) -> bool:
        """With both `rumen setup` and the plugin, the one that a session calls first gives it the rules."""
        marker = os.path.join(self._folder, f"rules-{self._listener}")
        try:
            os.symlink(wiring, marker)
        except OSError as error:
            return not isinstance(error, FileExistsError) or os.readlink(marker) == wiring
        return True

    def forget_failures(self) -> None:
        try:
            for name in os.listdir(self._folder):
                if name.startswith(f"{self._listener}-"):
                    os.unlink(os.path.join(self._folder, name))
        except OSError:
            return


def _digits(text: str) -> int:
    return zlib.crc32(text.encode("utf-8", "replace"))


def _answers(table: Table, here: Here, event: Event, told: _Told) -> list[str]:
    from rumen.snags.causes import causes_of_call

    answers: list[str] = []
    for command in event.commands:
        for cause in causes_of_call(command.tool, command.text, command.output, failed=command.failed):
            by_key = (table.rules_for(key, here) for key in cause.keys)
            for rule_id, line in next(filter(None, by_key), ()):
                if len(answers) < MAX_ANSWERS and told.is_first_time(rule_id):
                    answers.append(f"The user has a rule for this error: {line}")
    return answers


def _rules(table: Table, here: Here, folder: str, agent: str | None) -> list[str]:
    """Without those that `agent` reads in its instruction files anyway."""
    rules = table.rules(here)
    if rules and agent:
        from rumen.instruction_files import holds_line, loaded_text

        loaded = loaded_text(agent, folder, here.root)
        rules = [rule for rule in rules if not (loaded and holds_line(loaded, rule))]
    given: list[str] = []
    room = MAX_RULES_CHARS
    for line in (f"- {rule}" for rule in rules):
        room -= len(line) + 1
        if room < 0:
            given.append(f"{len(rules) - len(given)} more did not fit. `rumen rules` prints them all.")
            break
        given.append(line)
    return ["Rules that the user has accepted:", *given] if given else []


def _waiting(table: Table, here: Here, settings: HookSettings) -> str:
    """The line for the user about this project's proposals, if they have heard of none for a day."""
    if not (number := table.proposals(here)):
        return ""
    marker = os.path.join(table.folder, TOLD, "proposals")
    if (os.path.exists(marker) and time.time() - os.path.getmtime(marker) < _DAY_SECONDS) or not _touch(
        marker
    ):
        return ""
    is_plain = settings.url or (local_is_chosen() and not settings.variables.database())
    rules = "1 rule" if number == 1 else f"{number} rules"
    return f"Rumen proposes {rules} for this project. See `rumen {'' if is_plain else '--local '}review`."


def _start_what_is_due(raw: "Raw", event: Event, settings: HookSettings, *, has_table: bool) -> None:
    lacks_local_table = event.kind == "start" and not (has_table or settings.url)  # as after an upgrade
    if event.kind in ("end", "idle") or lacks_local_table:
        # Transcripts go into a database of the user's only if a setting says so.
        if settings.variables.get("RUMEN_SOURCES") if settings.url else local_exists():
            from rumen.wiring.background import start

            gap = _IDLE_GAP_SECONDS if event.kind == "idle" else 0
            start(["run", "--once", "--background"], settings, delay=_LAST_ROWS_SECONDS, gap=gap)
    elif event.kind == "start" and settings.url and raw.get("source") != "compact":
        from rumen.wiring.background import start

        # Runs and verdicts on another machine cannot reach this one's table. Those of `--local` are all here.
        start(["refresh"], settings)


def _touch(path: str) -> bool:
    try:
        os.makedirs(os.path.dirname(path), 0o700, exist_ok=True)
        os.close(os.open(path, os.O_CREAT | os.O_WRONLY, 0o600))
        os.utime(path)
    except OSError:
        return False
    return True


def _give_up_in_time() -> None:
    time.sleep(DEADLINE_SECONDS)
    os._exit(0)
