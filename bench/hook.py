"""The whole `rumen hook` process against a bare Python's start, with few snags and with 10,000.

Then the hook before a call: with no enforced rule, and with 50 in a session that has made 5,000 calls.

    python -m bench.hook [--snags 10000]

The snags come from made-up transcripts, through a real run. Python's bytecode is cached, as after an install.
"""

import argparse
import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
import uuid
from datetime import UTC, datetime, timedelta
from pathlib import Path
from unittest.mock import patch

from bench.staging import RUMEN, create, environment, query
from rumen.embedded.server import temporary_cluster
from rumen.wiring.agents import claude_code
from rumen.wiring.edits import Launcher
from rumen.wiring.hook import reply_to
from rumen.wiring.table_reader import HookSettings

REPEATS = 21
FAILURES_A_SESSION = 100
ENFORCED, CALLS = 50, 5_000
SCRIPT = "from rumen.cli.main import main; main()"  # what the installed `rumen` runs


def _tool(number: int) -> str:
    return "tool" + "".join("bcdfghjklm"[int(digit)] for digit in str(number))


def write_snags(folder: Path, snags: int) -> None:
    """Three sessions lack each tool, install it, and pass."""
    folder.mkdir(parents=True)
    for first in 3 * list(range(0, snags, FAILURES_A_SESSION)):
        session, when = str(uuid.uuid4()), datetime.now(UTC) - timedelta(days=5)
        turns: list[tuple[str, object]] = [("user", "Build it.")]
        for tool in map(_tool, range(first, min(first + FAILURES_A_SESSION, snags))):
            missing = f"zsh: command not found: {tool}"
            for command, error in (
                (f"{tool} build", missing),
                (f"brew install {tool}", ""),
                (f"{tool} build", ""),
            ):
                call = {
                    "type": "tool_use",
                    "id": uuid.uuid4().hex,
                    "name": "Bash",
                    "input": {"command": command},
                }
                result = {
                    "type": "tool_result",
                    "tool_use_id": call["id"],
                    "content": error,
                    "is_error": bool(error),
                }
                turns += [("assistant", [call]), ("user", [result])]
        common = {"sessionId": session, "cwd": "/code/shop", "timestamp": when.isoformat()}
        rows = (common | {"type": role, "message": {"content": content}} for role, content in turns)
        (folder / f"{session}.jsonl").write_text("\n".join(map(json.dumps, rows)))


def events(home: Path) -> dict[str, tuple[dict[str, object], bool]]:
    """By agent and name: each event, and whether it must be answered."""
    common = {"session_id": str(uuid.uuid4()), "cwd": "/code/shop"}
    log = "\n".join(f"src/app_{n}.py:{n}:1: E501 line too long ({100 + n} > 100)" for n in range(500))
    calls = {
        "a known failure": (f"{_tool(1)} build", f"zsh: command not found: {_tool(1)}", 127),
        "a 25 kB log of findings": ("make lint 2>&1 | tail -500", log, 0),
        "a command that passed": ("ls", "README.md", 0),
    }
    found = {}
    for agent in ("claude", "codex", "gemini", "opencode"):
        for name, (command, output, code) in calls.items():
            found[f"{agent}: {name}"] = (common | _call(agent, command, output, code, home), bool(code))
        starting = {"hook_event_name": "SessionStart", "source": "compact"}  # which starts no refresh
        found[f"{agent}: a session's start"] = (common | starting, True)
    return found


def _call(agent: str, command: str, output: str, code: int, home: Path) -> dict[str, object]:
    shell = {"hook_event_name": "PostToolUse", "tool_name": "Bash", "tool_input": {"command": command}}
    if agent == "codex":
        item = {"type": "CommandExecution", "id": "exec-1", "exit_code": code}
        if not (transcript := home / f"rollout-{code}.jsonl").exists():
            transcript.write_text(f"{'x' * 999}\n" * 5_000 + json.dumps({"payload": {"item": item}}) + "\n")
        return shell | {"tool_response": output, "tool_use_id": "exec-1", "transcript_path": str(transcript)}
    if agent == "gemini":
        response = {"llmContent": f"Output: {output}\nExit Code: {code}", "returnDisplay": output}
        return shell | {
            "hook_event_name": "AfterTool",
            "tool_name": "run_shell_command",
            "tool_response": response,
        }
    if agent == "opencode":
        return {"hook_event_name": "tool.execute.after", "command": command, "output": output, "exit": code}
    failed = {"hook_event_name": "PostToolUseFailure", "error": output}
    return shell | (failed if code else {"tool_response": {"stdout": output}})


def timed(command: list[str], stdin: str, env: dict[str, str]) -> tuple[float, float, str]:
    """Wall and processor seconds, and the output."""
    started = time.perf_counter()
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=env, text=True
    ) as process:
        process.stdin.write(stdin)
        process.stdin.close()
        output = process.stdout.read()
        usage = os.wait4(process.pid, 0)[2]
    return time.perf_counter() - started, usage.ru_utime + usage.ru_stime, output


def hook_of(agent: str) -> list[str]:
    return [sys.executable, "-c", SCRIPT, "hook", "--agent", agent]


def compare(name: str, command: list[str], turns: list[tuple[dict, bool]], env: dict[str, str]) -> None:
    """`turns` are the events, each with whether it must be answered."""
    bare, hook = [], []
    for event, answered in turns:  # in turns, so that both meet the same load
        bare.append(timed([sys.executable, "-c", "pass"], "", env))
        hook.append(timed(command, json.dumps(event), env))
        assert bool(hook[-1][2]) == answered, name
    wall, processor = ([statistics.median(run[at] for run in runs) for runs in (hook, bare)] for at in (0, 1))
    print(
        f"  {name:34}{wall[0] * 1000:4.0f} ms, {wall[0] / wall[1]:.1f} times a bare Python"
        f" ({processor[0] / processor[1]:.1f} in processor time)"
    )


def measure(env: dict[str, str], home: Path) -> None:
    for name in events(home):
        compare(name, hook_of(name.partition(":")[0]), [events(home)[name] for _ in range(REPEATS)], env)


def measure_checks(env: dict[str, str], home: Path) -> None:
    subprocess.run(["git", "init", "-qb", "main", shop := home / "till"], check=True)

    def event(name: str, tool: str = "", **arguments: str) -> dict[str, object]:
        call = {"tool_name": tool, "tool_input": arguments, "tool_response": {}}
        return {"hook_event_name": name, "session_id": "long", "cwd": str(shop), **call}

    def bash(command: str, name: str = "PreToolUse") -> dict[str, object]:
        return event(name, "Bash", command=command)

    with patch.dict(os.environ, env, clear=True):
        hooks = Launcher(tuple(hook_of("claude")[:3])).hooks("claude", {}, ["PreToolUse"])
        wired = ["/bin/sh", "-c", hooks["PreToolUse"][0]["hooks"][0]["command"]]
        print("Before a call, as set-up wires it:")
        compare("with no enforced rule", wired, [(bash("ls"), False)] * REPEATS, env)
        for tool in map(_tool, range(ENFORCED)):
            check = {"before_command": [f"git push {tool}", "git commit"], "if_edited": ["*.py"]}
            check |= {"unless_ran": ["make lint", f"make {tool}"], "on_branch": ["main"]}
            adding = ["rules", "add", f"Run {tool}.", "--everywhere", "--check", json.dumps(check)]
            timed([*RUMEN, *adding, "--enforce"], "", env)
        edit = {"tool": "Edit", "file_path": f"{shop}/src/till.py"}
        rounds = [
            bash("make lint", "PostToolUse"),
            bash("git commit", "PostToolUse"),
            event("PostToolUse", **edit),
        ]
        for past in [event("SessionStart"), *(rounds[-number % 3] for number in range(CALLS, 0, -1))]:
            reply_to(past, claude_code.read(past), "claude", HookSettings([]))
    print(f"With {ENFORCED} enforced rules, after {CALLS:,} calls:")
    for name, passing in {
        "a command that no check names": bash("ls -la | head"),
        "a command that all checks excuse": bash("make lint && git add -A && git commit -m 'Round it'"),
        "an edit": event("PreToolUse", **edit),
        "the end of a turn": event("Stop"),
    }.items():
        compare(name, wired, [(passing, False)] * REPEATS, env)
    stopped = [(bash(f"git push {_tool(number)}"), True) for number in range(REPEATS)]
    compare("a command that is stopped", wired, stopped, env)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--snags", type=int, default=10_000)
    arguments = parser.parse_args()
    with temporary_cluster() as cluster, tempfile.TemporaryDirectory(prefix="rumen-bench-") as home:
        for snags in sorted({10, arguments.snags}):
            write_snags(folder := Path(home, str(snags), "-code-shop"), snags)
            url = create(cluster, f"hook_{snags}")
            env = environment(url, sources=f"claude-code:{folder.parent}")
            env |= {
                "HOME": home,
                "XDG_CACHE_HOME": home,
                "PYTHONPYCACHEPREFIX": f"{home}/code",
                "PYTHONDONTWRITEBYTECODE": "",
            }
            timed([*RUMEN, "migrate"], "", env)
            run = timed([*RUMEN, "run", "--once"], "", env)[1]
            ids = query(url, "SELECT id::text FROM rumen_insights WHERE kind = 'recurring'")
            assert len(ids) == snags, len(ids)
            rule = query(
                url, f"SELECT id::text FROM rumen_questions WHERE question LIKE '%{_tool(1)} build%'"
            )
            verdict = timed([*RUMEN, "rules", "accept", rule[0][0]], "", env)[1]
            print(
                f"{snags:,} snags: the run took {run:.1f} s of processor time, and a verdict {verdict:.1f} s"
            )
            measure(env, Path(home))
            if snags == 10:
                measure_checks(env, Path(home))
                shutil.rmtree(Path(home, "rumen/enforcing"))


if __name__ == "__main__":
    main()
