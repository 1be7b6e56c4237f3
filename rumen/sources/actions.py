"""A session's actions: what its agents did, in order, without any output or an edit's text."""

import heapq
import posixpath
import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import lru_cache

from rumen.checkouts import slashed
from rumen.model.sessions import Action, ToolCall
from rumen.privacy.scrub import scrub
from rumen.sources.calls import tool_text
from rumen.sources.files.names import whole_words

MAX_ACTIONS = 50_000  # of one transcript, as is the next
MAX_CHARS = 10_000_000
MAX_ACTION_CHARS = 8_000  # a longer one is cut, and ends with `CUT`
CUT = " …"
_MAX_NAME_CHARS = 500  # of a folder, a branch, or a call that is no command
_PAST_THE_CUT = 1_000  # enough to recognise a secret that lies across the cut
_ABSOLUTE = re.compile(r"[/~]|[A-Za-z]:")


def action_of(call: ToolCall) -> Action:
    """The call without its output, and not yet scrubbed."""
    text = call.text
    if call.kind == "edit":
        text = whole_path(text, call.folder)
    elif call.kind == "tool":
        text = tool_text(call.tool, text, call.options)
    switches = tuple(name for name, value in call.options if value == "true" and call.kind == "command")
    return Action(call.kind, text, call.failed, call.time, call.folder, call.branch, call.agent, switches)


def whole_path(path: str, folder: str) -> str:
    """With forward slashes. A relative path starts at the folder, if that is known."""
    path = slashed(path)
    return posixpath.normpath(f"{slashed(folder)}/{path}" if folder and not _ABSOLUTE.match(path) else path)


class ActionLog:
    """Takes one transcript's actions in order, in bounded memory."""

    def __init__(self, subagent: str = "") -> None:
        """`subagent` is its name, if the whole transcript is a subagent's."""
        self.is_cut = False
        self._subagent = subagent
        self._actions: list[Action] = []
        self._chars = 0

    def add(self, action: Action) -> int | None:
        """Return its index, or None if it is not kept."""
        if self._subagent and action.kind == "finish":  # only the user's own agent has turns
            return None
        if len(self._actions) >= MAX_ACTIONS or self._chars >= MAX_CHARS:
            self.is_cut = True
            return None
        text = _scrubbed(action.text, MAX_ACTION_CHARS if action.kind == "command" else _MAX_NAME_CHARS)
        self._chars += len(text)
        names = (action.folder, action.branch, action.agent or self._subagent, *action.switches)
        folder, branch, agent, *switches = _scrubbed_names(names)
        safe = (text, folder, branch, agent)
        if safe != (action.text, action.folder, action.branch, action.agent) or switches:
            action = replace(
                action, text=text, folder=folder, branch=branch, agent=agent, switches=tuple(switches)
            )
        self._actions.append(action)
        return len(self._actions) - 1

    def actions(self, hide: Callable[[str], str]) -> tuple[Action, ...]:
        """`hide` removes the credentials that only later commands showed to be such."""
        branches = {branch: hide(branch) for branch in {action.branch for action in self._actions}}
        return tuple(
            action
            if (text := hide(action.text)) == action.text and branches[action.branch] == action.branch
            else replace(action, text=text, branch=branches[action.branch])
            for action in self._actions
        )


def in_time_order(of_each_file: Sequence[Sequence[Action]]) -> tuple[tuple[Action, ...], list[list[int]]]:
    """A session's actions and its subagents' as one list. For each file, also where its actions went."""
    numbered = ([(file, action) for action in actions] for file, actions in enumerate(of_each_file))
    merged = list(heapq.merge(*numbered, key=lambda pair: pair[1].time.timestamp() if pair[1].time else 0))
    indexes: list[list[int]] = [[] for _ in of_each_file]
    for index, (file, _) in enumerate(merged):
        indexes[file].append(index)
    return tuple(action for _, action in merged), indexes


@lru_cache(maxsize=256)  # they hardly change from one action to the next
def _scrubbed_names(names: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(map(_scrubbed, names))


def _scrubbed(text: str, limit: int = _MAX_NAME_CHARS) -> str:
    if len(text) <= limit:
        return scrub(text)
    return whole_words(scrub(whole_words(text, limit + _PAST_THE_CUT)), limit).rstrip() + CUT
