"""One answer from the user's own coding agent, with no tool, hook or repository.

Each runs in an empty folder and leaves no session behind. docs/settings.md lists what was seen of each.
"""

import json
import os
import re
import shutil
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from uuid import uuid4

from rumen.errors import BlockedError
from rumen.instruction_files import AGENTS
from rumen.llm.deadline import Deadline
from rumen.llm.process import Process
from rumen.llm.replies import Reply, at, tokens

# Agents replace `@path` in a prompt by that file, even with no tools. Any transcript may hold such a word.
_AT, _INERT_AT = "@", "＠"
SYSTEM = "You read the text that you are given, and answer in the JSON that it asks for. You have no tools."
# Rumen's own secrets, and what belongs to the project or the session around this command.
_NOT_FOR_AGENTS = re.compile(r"RUMEN_\w+|DATABASE_URL|SUPABASE_DB_URL|PG[A-Z]+|CLAUDECODE|CLAUDE_PROJECT_DIR")
_CODEX_FEATURES = (
    "apps browser_use code_mode_host computer_use goals hooks image_generation memories multi_agent plugins "
    "shell_tool sleep_tool tool_suggest unbounded_connection_retries unified_exec view_image"
)
# Google's API refuses an empty list of tools, so one is offered that touches nothing. It lists the
# commands that this session has started, which are none. `write_todos` exists only with Gemini 2 models.
_GEMINI_TOOL = "list_background_processes"
_GEMINI_SETTINGS = {
    "hooksConfig": {"enabled": False},
    "skills": {"enabled": False},
    "tools": {"core": [_GEMINI_TOOL]},
}
_GEMINI_POLICY = f"""
[[rule]]
toolName = "*"
decision = "deny"
priority = 998

[[rule]]
toolName = "{_GEMINI_TOOL}"
decision = "allow"
priority = 999
"""


def installed() -> list[str]:
    return [agent for agent in AGENTS if shutil.which(agent)]


def program_of(agent: str) -> str:
    if not (program := shutil.which(agent)):
        others = f" These are: {', '.join(installed())}." if installed() else ""
        raise BlockedError(
            f"{AGENTS[agent]} is not installed: `{agent}` is not on PATH.{others}",
            "Install it, or choose another.",
        )
    return str(Path(program).absolute())


def ask_agent(agent: str, prompt: str, model: str | None, deadline: Deadline) -> Reply:
    environment = {name: value for name, value in os.environ.items() if not _NOT_FOR_AGENTS.fullmatch(name)}
    process = Process(program_of(agent), environment, deadline)
    answer = _ASKERS[agent](process, prompt.replace(_AT, _INERT_AT), ["--model", model] if model else [])
    return replace(answer, text=answer.text.replace(_INERT_AT, _AT).replace("\\uff20", _AT))


def _claude(process: Process, prompt: str, model: list[str]) -> Reply:
    alone = ["--tools", "", "--safe-mode", "--strict-mcp-config", "--no-session-persistence"]
    output = process.run(["-p", *alone, "--system-prompt", SYSTEM, "--output-format", "json", *model], prompt)
    # With its verbose view on, it prints every event.
    results = [event for event in output.objects() if event.get("type", "result") == "result"]
    result = results[-1] if results else {}
    if output.code or result.get("is_error"):
        raise output.failure(result.get("result") or result.get("errors"))
    text = json.dumps(result["structured_output"]) if "structured_output" in result else result.get("result")
    usage, dollars = result.get("usage"), result.get("total_cost_usd")
    sent = tokens(usage, "input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens")
    return Reply(
        str(text or "") if result else output.out,
        sent,
        tokens(usage, "output_tokens"),
        dollars if type(dollars) is float else None,
    )


def _codex(process: Process, prompt: str, model: list[str]) -> Reply:
    off = [f"features.{feature}=false" for feature in _CODEX_FEATURES.split()]
    off += ["agents.enabled=false", 'web_search="disabled"', 'approval_policy="never"', "notify=[]"]
    # No setting turns all MCP servers off, so each is named.
    listed = process.run(["mcp", "list", "--json", *_each("--config", off)])
    with suppress(ValueError, TypeError, KeyError):
        # One inline table, since a dotted key cannot hold a name with a dot.
        names = [json.dumps(server["name"], ensure_ascii=False) for server in json.loads(listed.out)]
        off.append("mcp_servers={" + ",".join(f"{name}={{enabled=false}}" for name in names) + "}")
    alone = ["--ephemeral", "--sandbox", "read-only", "--skip-git-repo-check", *_each("--config", off)]
    output = process.run(["exec", "--json", *alone, *model, "-"], prompt)
    events = list(output.objects())
    if output.code:
        errors = [at(event, "error", "message") or event.get("message") for event in events]
        raise output.failure(next(filter(None, reversed(errors)), None))
    texts = [at(event, "item", "text") for event in events if at(event, "item", "type") == "agent_message"]
    usage = next((event["usage"] for event in events if "usage" in event), None)
    return Reply(
        str(texts[-1] if texts else output.out), tokens(usage, "input_tokens"), tokens(usage, "output_tokens")
    )


def _gemini(process: Process, prompt: str, model: list[str]) -> Reply:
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
        raise output.failure(at(result, "error", "message"))
    models = at(result, "stats", "models")
    usages = [at(used, "tokens") for used in models.values()] if isinstance(models, dict) else []
    return Reply(
        str(result.get("response", output.out)),
        sum(tokens(usage, "prompt") for usage in usages),
        sum(tokens(usage, "candidates", "thoughts") for usage in usages),
    )


def _opencode(process: Process, prompt: str, model: list[str]) -> Reply:
    if not model:  # the user may have chosen one for their usual agent alone
        settings = next(process.run(["debug", "config"]).objects(), {})
        usual = at(settings, "agent", str(settings.get("default_agent", "build")), "model")
        model = ["--model", str(usual)] if usual else []
    agent = {"mode": "primary", "prompt": SYSTEM, "permission": {"*": "deny"}}
    config = {"share": "disabled", "agent": {"rumen": agent}}
    with suppress(KeyError, ValueError, TypeError):  # the user's own may name their provider
        config = json.loads(process.env["OPENCODE_CONFIG_CONTENT"]) | config
    process.env["OPENCODE_CONFIG_CONTENT"] = json.dumps(config)
    title = f"Rumen {uuid4().hex}"
    try:
        # Not `--pure`: a plugin may supply the user's provider, and without it another would get the prompt.
        output = process.run(
            ["run", "--agent", "rumen", "--title", title, "--format", "json", *model], prompt
        )
    finally:
        listed = process.tidy(["session", "list", "--pure", "--format", "json", "--max-count", "20"])
        with suppress(ValueError, TypeError, KeyError):
            for session in json.loads(listed.out):
                if session["title"] == title:
                    process.tidy(["session", "delete", "--pure", session["id"]])
    events = list(output.objects())
    errors = [at(event, "error", "data", "message") or event["error"] for event in events if "error" in event]
    if output.code or errors:
        raise output.failure(errors[-1] if errors else None)
    texts = [str(at(event, "part", "text")) for event in events if event.get("type") == "text"]
    usages = [at(event, "part", "tokens") for event in events]
    sent = sum(tokens(usage, "input") + tokens(at(usage, "cache"), "read", "write") for usage in usages)
    return Reply(
        "".join(texts) or output.out, sent, sum(tokens(usage, "output", "reasoning") for usage in usages)
    )


_ASKERS: Mapping[str, Callable[[Process, str, list[str]], Reply]] = {
    "claude": _claude,
    "codex": _codex,
    "gemini": _gemini,
    "opencode": _opencode,
}


def _each(flag: str, values: Sequence[str]) -> list[str]:
    return [word for value in values for word in (flag, value)]
