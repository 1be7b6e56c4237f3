"""Stopping an agent that is about to break an enforced rule, once for each rule in a session.

A session has one small file, which its hooks lock. A stop is written there before it is given, so an agent
can never be sent round in a loop.
"""

import fcntl
import json
import os

from rumen.checks.deciding import BROKEN, FOLLOWED, Step, decide_for_all, possible_pasts
from rumen.checks.stop_log import STOPPED, log_stop
from rumen.wiring.events import BEFORE_CALLS, read_end
from rumen.wiring.hook_steps import step_of

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from rumen.wiring.events import Raw
    from rumen.wiring.table_reader import EnforcedRule, Here, Table

_MAX_TRANSCRIPT_BYTES = 2**20
_MARKS_OF_CALLS = (b'"tool_use"', b'_call"', b'"toolCalls"')  # in Claude Code's, Codex's and Gemini CLI's


def lines_that_stop(raw: "Raw", agent: str, table: "Table", here: "Here", state_file: str) -> list[str]:
    """Take note of the event. Return the lines of the rules for which the agent is stopped."""
    if not (rules := table.enforced(here)):
        return []
    session_id, name = raw["session_id"], raw["hook_event_name"]
    step = None if name == "SessionStart" else step_of(raw, agent, here.folder, here.project or "")
    with open(os.open(state_file, os.O_CREAT | os.O_RDWR, 0o600), "r+b") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        session = _Session(before := file.read())
        if step is None:
            session.begin(rules if not before and _has_no_past(raw) else [])
        elif name in BEFORE_CALLS or (step.kind == "finish" and not raw.get("stop_hook_active")):
            session.about_to(rules, step, lambda rule: table.is_edited(rule.id, here))
        else:
            session.did(rules, step)
        if (after := session.saved()) != before:
            file.seek(0)
            file.write(after)
            file.truncate()
    for rule, what in session.news:
        log_stop(rule.id, session_id, what)
    return [rule.line for rule, what in session.news if what == STOPPED]


def _has_no_past(raw: "Raw") -> bool:
    """A session that was compacted or resumed has one, unless it has only talked so far."""
    if raw.get("source", "startup") in ("startup", "clear"):
        return True
    transcript = read_end(raw.get("transcript_path") or "", _MAX_TRANSCRIPT_BYTES)
    is_whole = 0 < len(transcript) < _MAX_TRANSCRIPT_BYTES
    return is_whole and not any(mark in transcript for mark in _MARKS_OF_CALLS)


class _Session:
    def __init__(self, saved: bytes) -> None:
        # By a rule's `period`: the values that its `seen` may have. One, unless the hook has missed calls.
        self._pasts: dict[str, list[int]]
        # By a rule's id: the branch of its stop, or None once it is known what the agent did next.
        self._stops: dict[str, str | None]
        try:
            self._pasts, self._stops = map(dict, json.loads(saved))
        except (ValueError, TypeError):
            self._pasts, self._stops = {}, {}
        self.news: list[tuple[EnforcedRule, str]] = []  # for the log of stops

    def saved(self) -> bytes:
        return json.dumps([self._pasts, self._stops]).encode()

    def begin(self, rules: "list[EnforcedRule]") -> None:
        self._pasts |= {rule.period: [0] for rule in rules}

    def about_to(
        self, rules: "list[EnforcedRule]", step: Step, is_withdrawn: "Callable[[EnforcedRule], bool]"
    ) -> None:
        """The call may yet be refused, so nothing of it is remembered."""
        for rule in rules:
            verdict = self._decide(rule, step)[0]
            if verdict == BROKEN and rule.id not in self._stops and not is_withdrawn(rule):
                self._stops[rule.id] = step.branch
                self.news.append((rule, STOPPED))
            elif verdict != BROKEN and step.kind == "finish":  # a second hook may see the stopped end again
                self._note_outcome(rule, step, verdict)

    def did(self, rules: "list[EnforcedRule]", step: Step) -> None:
        """Two hooks may report one call. That changes nothing."""
        for rule in rules:
            verdict, pasts = self._decide(rule, step)
            self._note_outcome(rule, step, verdict)
            self._pasts[rule.period] = pasts

    def _note_outcome(self, rule: "EnforcedRule", step: Step, verdict: str | None) -> None:
        if (branch := self._stops.get(rule.id)) is None:
            return
        if not verdict and self._decide(rule, Step(step.kind, step.texts, branch))[0]:
            verdict = FOLLOWED  # the agent has left the branch on which it was stopped
        if verdict:
            self._stops[rule.id] = None
            self.news.append((rule, verdict))

    def _decide(self, rule: "EnforcedRule", step: Step) -> tuple[str | None, list[int]]:
        return decide_for_all(rule.check, self._pasts.get(rule.period) or possible_pasts(rule.check), step)
