"""One answer from the user's own coding agent, with no tool, hook, plugin or repository.

Each runs in an empty folder and leaves no session behind. docs/settings.md lists what was seen of each.
"""

import json
import os
import re
import shutil
import signal
import subprocess
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any
from uuid import uuid4

from rumen.errors import BlockedError, OutageError, RumenError
from rumen.folders import cache_home
from rumen.instruction_files import AGENTS
from rumen.llm.providers import reported_tokens
from rumen.privacy.scrub import scrub
from rumen.text.sentences import clip

# Agents replace `@path` in a prompt by that file, even with no tools. Any transcript may hold such a word.
_AT, _INERT_AT = "@", "＠"
SYSTEM = "You read the text that you are given, and answer in the JSON that it asks for. You have no tools."
_TIDYING_SECONDS = 30
_LOGGED_OUT = re.compile(
    r"(?i)log(?:ged)? ?in|sign(?:ed)? in|auth(?:enticat|oriz|[ _]method)|api.?key|\b401\b"
)
_OUT_OF_QUOTA = re.compile(r"(?i)quota|rate.?limit|(?:usage|your|hour|weekly) limit|credit|billing|\b429\b")
_TOO_OLD = re.compile(r"(?i)(?:unknown|unexpected|unrecognized) (?:option|argument)")
_TOO_LONG = re.compile(r"(?i)too (?:long|large)|context (?:length|window)")
_CODEX_FEATURES = (
    "apps browser_use code_mode_host computer_use goals hooks image_generation memories multi_agent plugins "
    "shell_tool sleep_tool tool_suggest unbounded_connection_retries unified_exec view_image"
)
_GEMINI_SETTINGS = {"hooksConfig": {"enabled": False}, "skills": {"enabled": False}, "tools": {"core": []}}
_GEMINI_POLICY = '[[rule]]\ntoolName = "*"\ndecision = "deny"\npriority = 999\n'


@dataclass(frozen=True)
class ModelAnswer:
    text: str
    input_tokens: int = 0  # 0 where it was not reported
    output_tokens: int = 0
    dollars: float | None = None
    seconds: float = 0


def installed() -> list[str]:
    return [agent for agent in AGENTS if shutil.which(agent)]


def ask_agent(agent: str, prompt: str, model: str | None, seconds: float) -> ModelAnswer:
    if not (program := shutil.which(agent)):
        others = f" These are: {', '.join(installed())}." if installed() else ""
        raise BlockedError(
            f"{AGENTS[agent]} is not installed: `{agent}` is not on PATH.{others}",
            "Install it, or choose another with --with.",
        )
    process = _Process(agent, str(Path(program).absolute()), seconds)
    answer = _ASKERS[agent](process, prompt.replace(_AT, _INERT_AT), ["--model", model] if model else [])
    return replace(answer, text=answer.text.replace(_INERT_AT, _AT).replace("\\uff20", _AT))


@dataclass(frozen=True)
class _Output:
    code: int
    out: str
    err: str

    def objects(self) -> Iterator[dict[str, Any]]:
        """The JSON objects that begin a line, whatever stands between them."""
        text = self.out if self.out.strip() else self.err
        for start in re.finditer(r"(?m)^\{", text):
            with suppress(ValueError, RecursionError):
                yield json.JSONDecoder().raw_decode(text, start.start())[0]


class _Process:
    """Runs one agent's program, within one deadline for all its calls."""

    def __init__(self, agent: str, program: str, seconds: float) -> None:
        self._name, self._agent, self._program, self._seconds = AGENTS[agent], agent, program, seconds
        self._deadline = time.monotonic() + seconds
        # Always the same, since some agents remember every folder that they ever ran in.
        self.folder = Path(cache_home(), "learning")
        self.env = {name: value for name, value in os.environ.items() if name != "CLAUDECODE"}
        self.env |= {"PWD": str(self.folder), "RUMEN_LEARNING": "1"}  # which keeps Rumen's own hook silent

    def write(self, name: str, text: str) -> str:
        file = self.folder / name
        file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        file.write_text(text)
        return str(file)

    def run(self, arguments: Sequence[str], stdin: str = "") -> _Output:
        try:
            self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            child = subprocess.Popen(
                [self._program, *arguments],
                cwd=self.folder,
                env=self.env,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                encoding="utf-8",
                errors="replace",
                start_new_session=True,  # so that its own children can be ended with it
            )
        except OSError as error:
            raise BlockedError(
                f"Cannot start {self._name}: {error.strerror}.", "Check its installation."
            ) from None
        with child:
            try:
                out, err = child.communicate(stdin, timeout=max(self._deadline - time.monotonic(), 0))
            except subprocess.TimeoutExpired:
                raise OutageError(
                    f"{self._name} gave no answer within {self._seconds:g} seconds.",
                    "Check the network, lower --max-chars, or raise RUMEN_LEARN_TIMEOUT_MS.",
                ) from None
            finally:
                with suppress(ProcessLookupError, PermissionError):
                    os.killpg(child.pid, signal.SIGKILL)
        return _Output(child.returncode, out, err)

    def tidy(self, arguments: Sequence[str]) -> _Output:
        """Runs also past the deadline, and never fails."""
        self._deadline = time.monotonic() + _TIDYING_SECONDS
        with suppress(RumenError):
            return self.run(arguments)
        return _Output(1, "", "")

    def failure(self, output: _Output, said: object = None) -> RumenError:
        lines = [line.strip() for line in (output.err.strip() or output.out).splitlines() if line.strip()]
        telling = [line for line in lines if re.search(r"(?i)error|message|please", line)] or lines
        words = str(said or (telling[-1] if telling else f"exit code {output.code}"))
        quoted = f"It said: “{clip(' '.join(scrub(words[:2_000]).split()), 300)}”"
        if _OUT_OF_QUOTA.search(words):
            return OutageError(
                f"{self._name} is out of quota. {quoted}", "Try later, or choose another with --with."
            )
        if _LOGGED_OUT.search(words):
            return BlockedError(
                f"{self._name} is not logged in. {quoted}", f"Start `{self._agent}`, and log in."
            )
        if _TOO_OLD.search(words):
            return BlockedError(
                f"{self._name} lacks an option that keeps it from acting. {quoted}", "Update it."
            )
        hint = (
            "Lower --max-chars."
            if _TOO_LONG.search(words)
            else f"Check that `{self._agent}` works by itself."
        )
        return OutageError(f"{self._name} failed. {quoted}", hint)


def _claude(process: _Process, prompt: str, model: list[str]) -> ModelAnswer:
    alone = ["--tools", "", "--safe-mode", "--strict-mcp-config", "--no-session-persistence"]
    output = process.run(["-p", *alone, "--system-prompt", SYSTEM, "--output-format", "json", *model], prompt)
    result = next(output.objects(), {})
    if output.code or result.get("is_error"):
        raise process.failure(output, result.get("result"))
    text = json.dumps(result["structured_output"]) if "structured_output" in result else result.get("result")
    usage, dollars = result.get("usage"), result.get("total_cost_usd")
    sent = _count(usage, "input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens")
    return ModelAnswer(
        str(text or output.out),
        sent,
        _count(usage, "output_tokens"),
        dollars if type(dollars) is float else None,
    )


def _codex(process: _Process, prompt: str, model: list[str]) -> ModelAnswer:
    off = [f"features.{feature}=false" for feature in _CODEX_FEATURES.split()]
    off += ["agents.enabled=false", 'web_search="disabled"', 'approval_policy="never"', "notify=[]"]
    # No setting turns all MCP servers off, so each is named.
    listed = process.run(["mcp", "list", "--json", *_each("--config", off)])
    with suppress(ValueError, TypeError, KeyError):
        off += [f"mcp_servers.{server['name']}.enabled=false" for server in json.loads(listed.out)]
    alone = ["--ephemeral", "--sandbox", "read-only", "--skip-git-repo-check", *_each("--config", off)]
    output = process.run(["exec", "--json", *alone, *model, "-"], prompt)
    events = list(output.objects())
    if output.code:
        errors = [_at(event, "error", "message") or event.get("message") for event in events]
        raise process.failure(output, next(filter(None, reversed(errors)), None))
    texts = [_at(event, "item", "text") for event in events if _at(event, "item", "type") == "agent_message"]
    usage = next((event["usage"] for event in events if "usage" in event), None)
    return ModelAnswer(
        str(texts[-1] if texts else output.out), _count(usage, "input_tokens"), _count(usage, "output_tokens")
    )


def _gemini(process: _Process, prompt: str, model: list[str]) -> ModelAnswer:
    process.write(".gemini/settings.json", json.dumps(_GEMINI_SETTINGS))
    process.env["GEMINI_CLI_TRUST_WORKSPACE"] = "true"  # or it ignores those settings
    session, policy = str(uuid4()), process.write("no-tools.toml", _GEMINI_POLICY)
    alone = ["--admin-policy", policy, "--extensions", "none", "--allowed-mcp-server-names", session]
    try:
        output = process.run([*alone, "--session-id", session, "--output-format", "json", *model], prompt)
    finally:
        process.tidy(["--delete-session", session])
    result = next(output.objects(), {})
    if output.code or "error" in result:
        raise process.failure(output, _at(result, "error", "message"))
    models = _at(result, "stats", "models")
    usages = [_at(used, "tokens") for used in models.values()] if isinstance(models, dict) else []
    return ModelAnswer(
        str(result.get("response", output.out)),
        sum(_count(usage, "prompt") for usage in usages),
        sum(_count(usage, "candidates", "thoughts") for usage in usages),
    )


def _opencode(process: _Process, prompt: str, model: list[str]) -> ModelAnswer:
    agent = {"mode": "primary", "prompt": SYSTEM, "permission": {"*": "deny"}}
    config = {"share": "disabled", "agent": {"rumen": agent}}
    with suppress(KeyError, ValueError, TypeError):  # the user's own may name their provider
        config = json.loads(process.env["OPENCODE_CONFIG_CONTENT"]) | config
    process.env["OPENCODE_CONFIG_CONTENT"] = json.dumps(config)
    title = f"Rumen {uuid4().hex}"
    try:
        output = process.run(
            ["run", "--pure", "--agent", "rumen", "--title", title, "--format", "json", *model], prompt
        )
    finally:
        listed = process.tidy(["session", "list", "--pure", "--format", "json", "--max-count", "20"])
        with suppress(ValueError, TypeError, KeyError):
            for session in json.loads(listed.out):
                if session["title"] == title:
                    process.tidy(["session", "delete", "--pure", session["id"]])
    events = list(output.objects())
    errors = [
        _at(event, "error", "data", "message") or event["error"] for event in events if "error" in event
    ]
    if output.code or errors:
        raise process.failure(output, errors[-1] if errors else None)
    texts = [str(_at(event, "part", "text")) for event in events if event.get("type") == "text"]
    usages = [_at(event, "part", "tokens") for event in events]
    sent = sum(_count(usage, "input") + _count(_at(usage, "cache"), "read", "write") for usage in usages)
    return ModelAnswer(
        "".join(texts) or output.out, sent, sum(_count(usage, "output", "reasoning") for usage in usages)
    )


_ASKERS: Mapping[str, Callable[[_Process, str, list[str]], ModelAnswer]] = {
    "claude": _claude,
    "codex": _codex,
    "gemini": _gemini,
    "opencode": _opencode,
}


def _each(flag: str, values: Sequence[str]) -> list[str]:
    return [word for value in values for word in (flag, value)]


def _at(value: object, *path: str) -> Any:
    for name in path:
        value = value.get(name) if isinstance(value, dict) else None
    return value


def _count(usage: object, *names: str) -> int:
    return sum(reported_tokens(_at(usage, name)) for name in names)
