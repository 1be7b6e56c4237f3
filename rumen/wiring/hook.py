"""`rumen hook`: one Claude Code event in, and a few lines of history or nothing out.

The agent waits for this after every command, so it uses the standard library alone, answers from a file,
and whatever goes wrong ends in silence and exit code 0.
"""

import _thread  # `threading` would add a tenth to the time
import json
import os
import sys
import time
import zlib

from rumen.folders import cache_folder
from rumen.wiring.table_reader import Here, HookSettings, Table, open_table

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, NoReturn

MAX_EVENT_BYTES = 8 * 2**20
DEADLINE_SECONDS = 2
MAX_ANSWERS = 2
MAX_RULES_CHARS = 9_000  # Claude Code takes no more than 10,000 from a hook
TOLD = "told"  # the folder that has an empty file for each failure that a session was told of
_MAX_FOLDER_CHARS = 1_000
_REFRESHES_AT_ONCE = 2  # the first may have read the ledger just before a verdict


def respond(arguments: list[str]) -> "NoReturn":
    try:
        _thread.start_new_thread(_give_up_in_time, ())
        event = json.loads(sys.stdin.buffer.read(MAX_EVENT_BYTES))
        settings = HookSettings(arguments)
        try:
            if context := context_for(event, settings):
                reply = {"hookEventName": event["hook_event_name"], "additionalContext": context}
                print(json.dumps({"hookSpecificOutput": reply}), flush=True)
        finally:
            if event["hook_event_name"] == "SessionStart" and event.get("source") != "compact":
                _refresh_in_background(settings)
    finally:
        os._exit(0)


def context_for(event: "dict[str, Any]", settings: HookSettings) -> str:
    """What the agent is told. Raises for a broken event or a missing table."""
    starting = event["hook_event_name"] == "SessionStart"
    output = "" if starting else _output(event)
    if not (starting or output):
        return ""
    table = open_table(settings)
    folder = event.get("cwd") or os.environ.get("CLAUDE_PROJECT_DIR") or os.getcwd()
    if len(folder) > _MAX_FOLDER_CHARS or (here := table.locate(folder)).excluded:
        return ""
    lines = _rules(table, here, folder) if starting else _answers(table, here, event, output)
    return "\n".join([table.about["opening"], *lines, table.about["closing"]]) if lines else ""


def _output(event: "dict[str, Any]") -> str:
    if event["tool_name"] not in ("Bash", "PowerShell") or event.get("is_interrupt"):
        return ""
    if event["hook_event_name"] == "PostToolUseFailure":
        return str(event["error"])
    response = event["tool_response"] if event["hook_event_name"] == "PostToolUse" else ""
    streams = [response] if isinstance(response, str) else [response.get("stdout"), response.get("stderr")]
    return "\n".join(filter(None, streams))


def _answers(table: Table, here: Here, event: "dict[str, Any]", output: str) -> list[str]:
    from rumen.snags.causes import judge
    from rumen.snags.shell import steps_of
    from rumen.snags.signatures import key_of

    steps = steps_of(event["tool_input"]["command"])
    passed, causes = judge(steps, output, failed=event["hook_event_name"] == "PostToolUseFailure")
    # A subagent has a context of its own, without what its parent was told.
    listener = f"{event.get('session_id')} {event.get('agent_id')}"
    answers: list[str] = []
    for cause in () if passed else causes:
        found = len(answers) < MAX_ANSWERS and _answer(table, here, key_of(cause.signature))
        if found and _is_first_time(os.path.join(table.folder, TOLD), listener, found[0]):
            answers.append(found[1])
    return answers


def _answer(table: Table, here: Here, key: str) -> tuple[str, str] | None:
    if rule := table.rule_for(key, here):
        return rule[0], f"The user has a rule for this error: {rule[1]}"
    return table.answer(key, here)


def _is_first_time(folder: str, listener: str, failure: str) -> bool:
    """Of several hooks at once, only one can make the file."""
    names = (zlib.crc32(name.encode("utf-8", "replace")) for name in (listener, listener[::-1], failure))
    marker = os.path.join(folder, "-".join(map(str, names)))
    try:
        os.close(os.open(marker, os.O_CREAT | os.O_EXCL | os.O_WRONLY, 0o600))
    except OSError as error:  # in a cache that cannot be written, twice is better than never
        return not isinstance(error, FileExistsError)
    return True


def _rules(table: Table, here: Here, folder: str) -> list[str]:
    """Without those that the agent reads in its instruction files anyway."""
    if not (rules := table.rules(here)):
        return []
    from rumen.instruction_files import holds_line, loaded_text

    loaded = loaded_text("claude", folder, here.root)
    lines = [f"- {rule}" for rule in rules if not holds_line(loaded, rule)]
    given: list[str] = []
    room = MAX_RULES_CHARS
    for line in lines:
        room -= len(line) + 1
        if room < 0:
            given.append(f"{len(lines) - len(given)} more did not fit. `rumen rules` prints them all.")
            break
        given.append(line)
    return ["Rules that the user has accepted:", *given] if given else []


def _refresh_in_background(settings: HookSettings) -> None:
    """Runs and verdicts on another machine cannot reach this one's table. Those of `--local` are all here."""
    if not (settings.cache_is_on and settings.url):
        return
    os.makedirs(folder := cache_folder(settings.url), 0o700, exist_ok=True)
    if (slot := _free_slot(folder)) is None:
        return
    import subprocess

    os.nice(10)
    subprocess.Popen(
        [sys.executable, "-P", "-m", "rumen", "refresh"],  # -P: the agent's folder may hold any package
        env=os.environ | {"RUMEN_DATABASE_URL": settings.url, "RUMEN_ENV_FILE": settings.env_file},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        pass_fds=[slot],
        start_new_session=True,
    )


def _free_slot(folder: str) -> int | None:
    """A lock that the refresh holds until it ends. Many sessions may start at once."""
    import fcntl

    for number in range(_REFRESHES_AT_ONCE):
        slot = os.open(os.path.join(folder, f"refresh-{number}.lock"), os.O_CREAT | os.O_WRONLY, 0o600)
        try:
            fcntl.flock(slot, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            continue
        return slot
    return None


def _give_up_in_time() -> None:
    time.sleep(DEADLINE_SECONDS)
    os._exit(0)
