"""`rumen hook`: one event of an agent in, and the user's accepted rules or nothing out.

The agent waits for this at its calls, so it uses the standard library alone, answers from a file,
and whatever goes wrong ends in silence and exit code 0.
"""

import _thread  # `threading` would add a tenth to the time
import json
import os
import sys
import time

from rumen.folders import enforcing_folder
from rumen.wiring.agents import agent_named, last_heard_file, sender_of
from rumen.wiring.events import AFTER_CALLS, BEFORE_CALLS, TURN_ENDS, Event
from rumen.wiring.hook_markers import TOLD, Told, short_name, touch
from rumen.wiring.hook_tally import ANSWERS, STARTS, STOPS, add_one
from rumen.wiring.table_reader import Here, HookSettings, NoTableError, Table, open_table

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import NoReturn

    from rumen.wiring.events import Raw

MAX_EVENT_BYTES = 8 * 2**20
DEADLINE_SECONDS = 2
MAX_ANSWERS = 2
MAX_RULES_SIZE = 9_000  # from a hook, Claude Code takes 10,000 characters, and Codex about as many bytes
LEARNING = "RUMEN_LEARNING"  # set for the agent that `rumen learn` starts
_MAX_FOLDER_CHARS = 1_000
_MAX_NOTICE_CHARS = 200
# A lookalike in such a sign's place would be copied into commands.
_ESCAPED = "Angle brackets or ampersands above are escaped as in XML. Type the signs themselves."


def respond(arguments: list[str]) -> "NoReturn":
    try:
        _thread.start_new_thread(_give_up_in_time, ())
        raw = json.loads(sys.stdin.buffer.read(MAX_EVENT_BYTES))
        if not os.environ.get(LEARNING):
            _handle(raw, arguments)
    finally:
        os._exit(0)


def _handle(raw: "Raw", arguments: list[str]) -> None:
    settings = HookSettings(arguments)
    agent = settings.agent or sender_of(raw)
    event = agent_named(agent).read(raw)
    has_table = True
    try:
        if reply := reply_to(raw, event, agent, settings):
            print(json.dumps(reply), flush=True)
    except NoTableError:
        has_table = False
        if notice := _notice_at_start(event, settings):
            print(json.dumps(_for_the_user(notice)), flush=True)
    finally:
        if settings.cache_is_on:
            touch(last_heard_file(agent))
            if event.kind in ("start", "end", "idle"):
                from rumen.wiring.background import start_what_is_due

                start_what_is_due(raw, event, agent, arguments, has_table=has_table)


def reply_to(raw: "Raw", event: Event, agent: str, settings: HookSettings) -> "Raw":
    """What the agent and its user are told. Raises for a broken event or a missing table."""
    starting = event.kind in ("start", "subagent")
    has_output = any(command.output for command in event.commands)
    is_checked = event.kind == "start" or raw["hook_event_name"] in (*BEFORE_CALLS, *AFTER_CALLS, *TURN_ENDS)
    is_checked = is_checked and os.path.exists(enforcing_folder())
    if not (starting or event.new_context or has_output or is_checked):
        return {}
    table = open_table(settings)
    folder = raw.get("cwd") or os.environ.get("CLAUDE_PROJECT_DIR") or os.getcwd()
    if len(folder) > _MAX_FOLDER_CHARS or (here := table.locate(folder)).excluded:
        return {}
    if is_checked and (stop := _stop(raw, agent, table, here)):
        add_one(table.folder, here.project, STOPS)
        return stop
    told = Told(table.folder, raw)
    if event.new_context:
        told.forget_failures()
    if starting:
        lines = _rules(table, here, folder, agent, loads_files=event.loads_files)
        if lines and not told.is_first_wiring("setup" if settings.agent else "other"):
            lines = []
        notice = _notice_at_start(event, settings, (table, here))
    else:
        lines = _answers(table, here, event, told) if has_output else []
        notice = f"Rumen told the agent: {lines[0]}" if lines else ""
    reply = _for_the_user(notice) if notice else {}
    if lines:
        add_one(table.folder, here.project, STARTS if starting else ANSWERS)
        text = _framed(table, lines, escaped="<>" if agent == "gemini" and not event.reply else "")
        output = event.reply(text) if event.reply else {"additionalContext": text}
        reply["hookSpecificOutput"] = {"hookEventName": raw["hook_event_name"], **output}
    return reply


def _stop(raw: "Raw", agent: str, table: Table, here: Here) -> "Raw":
    """One reply stops a call or the end of a turn, in every agent."""
    if not raw.get("session_id"):
        return {}
    from rumen.wiring.hook_stops import lines_that_stop

    state_file = os.path.join(table.folder, TOLD, f"checks-{short_name(raw['session_id'])}")
    try:
        lines = lines_that_stop(raw, agent, table, here, state_file)
    except (OSError, LookupError, TypeError, AttributeError):  # the hook's other replies are still due
        return {}
    if not lines:
        return {}
    is_call = raw["hook_event_name"] in BEFORE_CALLS
    stopped, again = ("this call", "the same call") if is_call else ("the end of your turn", "the next end")
    reason = [
        f"Rumen stopped {stopped}, because the user enforces:",
        *_fitted(lines, agent),
        f"Follow that first. If it does not apply here, go on: {again} will pass.",
    ]
    notice = _for_the_user(f"Rumen stopped the agent: {' '.join(lines)}")
    escaped = "<>&" if agent == "codex" and not is_call else ""
    return {"decision": "block", "reason": _framed(table, reason, escaped=escaped), **notice}


def _framed(table: Table, lines: list[str], *, escaped: str) -> str:
    """`escaped` are the signs that the agent will turn into XML's entities."""
    note = [_ESCAPED] if any(sign in line for line in lines for sign in escaped) else []
    return "\n".join([table.about["opening"], *lines, *note, table.about["closing"]])


def _for_the_user(notice: str) -> "Raw":
    return {"systemMessage": notice if len(notice) <= _MAX_NOTICE_CHARS else f"{notice[:_MAX_NOTICE_CHARS]}…"}


def _answers(table: Table, here: Here, event: Event, told: Told) -> list[str]:
    from rumen.snags.causes import causes_of_call

    answers: list[str] = []
    for command in event.commands:
        for cause in causes_of_call(command.tool, command.text, command.output, failed=command.failed):
            by_key = (table.rules_for(key, here) for key in cause.keys)
            for rule_id, line in next(filter(None, by_key), ()):
                if len(answers) < MAX_ANSWERS and told.is_first_time(rule_id):
                    answers.append(f"The user has a rule for this error: {line}")
    return answers


def _rules(table: Table, here: Here, folder: str, agent: str, *, loads_files: bool) -> list[str]:
    """Without those that `agent` reads in its instruction files anyway."""
    rules = table.rules(here)
    if rules and loads_files:
        from rumen.instruction_files import holds_line, loaded_text

        loaded = loaded_text(agent, folder, here.root)
        rules = [rule for rule in rules if not (loaded and holds_line(loaded, rule))]
    return ["Rules that the user has accepted:", *_fitted(rules, agent)] if rules else []


def _fitted(rules: list[str], agent: str) -> list[str]:
    """As a list that the agent takes whole."""
    given: list[str] = []
    room = MAX_RULES_SIZE
    for line in (f"- {rule}" for rule in rules):
        room -= len(line.encode() if agent == "codex" else line) + 1
        if room < 0:
            given.append(f"{len(rules) - len(given)} more did not fit. `rumen rules` prints them all.")
            break
        given.append(line)
    return given


def _notice_at_start(event: Event, settings: HookSettings, place: "tuple[Table, Here] | None" = None) -> str:
    if not (event.kind == "start" and event.attended):
        return ""
    from rumen.wiring.hook_notices import most_urgent_notice

    return most_urgent_notice(settings, place)


def _give_up_in_time() -> None:
    time.sleep(DEADLINE_SECONDS)
    os._exit(0)
