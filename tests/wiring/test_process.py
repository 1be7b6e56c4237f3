"""`rumen hook` as the agent starts it: it finds its database, and can never hurt."""

import json
import os
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from rumen.doctor import Checks, hook_check
from rumen.wiring.hook import MAX_EVENT_BYTES
from tests.support.command_line import COMMAND, cli
from tests.support.servers import eventually
from tests.wiring.support import TIMEOUT, failure, start, told

PLUGIN = Path(__file__).parents[2] / "deploy/claude-code/plugin"
SILENT = (0, b"", b"")


def _hook(event, *arguments, **env):
    stdin = event if isinstance(event, bytes) else json.dumps(event).encode()
    done = subprocess.run(
        [*COMMAND, *(arguments or ["hook"])], input=stdin, capture_output=True, env=os.environ | env
    )
    return done.returncode, done.stdout, done.stderr


def _doctor(machine, **settings):
    hook_check(checks := Checks(), machine.db.settings(**settings))
    return checks.all[0].level, checks.all[0].detail


def test_the_plugins_commands_answer_and_are_quiet_without_rumen(taught, tmp_path):
    (tmp_path / "rumen").write_text(f'#!/bin/sh\nexec {shlex.join(COMMAND)} "$@"\n')
    (tmp_path / "rumen").chmod(0o755)
    hooks = json.loads((PLUGIN / "hooks/hooks.json").read_text())["hooks"]
    piped = {"tool_input": {"command": "timeout 1 make | tail"}, "tool_response": {"stdout": TIMEOUT.error}}
    events = [start() | {"source": "compact"}, failure(hook_event_name="PostToolUse", **piped), failure()]

    for event in events:
        entry = hooks[event["hook_event_name"]][0]
        shell, stdin = ["/bin/sh", "-c", entry["hooks"][0]["command"]], json.dumps(event).encode()
        reply = subprocess.check_output(shell, input=stdin, env=os.environ | {"PATH": str(tmp_path)})
        assert json.loads(reply)["hookSpecificOutput"]["hookEventName"] == event["hook_event_name"]
        assert TIMEOUT.remedy in json.loads(reply)["hookSpecificOutput"]["additionalContext"]
        assert subprocess.check_output(shell, input=stdin, env={"PATH": "/nowhere"}) == b""


def test_it_imports_nothing_heavy(taught):
    listing = subprocess.run(
        [sys.executable, "-X", "importtime", "-c", "from rumen.cli.main import main; main()", "hook"],
        input=json.dumps(failure()),
        capture_output=True,
        text=True,
    )
    after_start = listing.stderr.partition("| site\n")[2]
    imported = {line.rpartition("|")[2].strip().partition(".")[0] for line in after_start.splitlines()}

    assert TIMEOUT.remedy in listing.stdout
    assert imported - sys.stdlib_module_names == {"rumen"}
    assert imported.isdisjoint({"dataclasses", "hashlib", "pathlib", "socket", "subprocess", "typing"})


def test_broken_input_flags_and_settings_end_in_silence(taught):
    too_long = failure(error=f"{TIMEOUT.error}\n" + "x" * MAX_EVENT_BYTES)
    for event in (
        b"",
        b"\xff{",
        b"[]",
        b"[" * 100_000,
        {},
        failure(tool_input=None),
        failure(cwd=7),
        too_long,
    ):
        assert _hook(event) == SILENT
    assert _hook(failure(), RUMEN_CACHE="off") == SILENT
    assert _hook(failure(), "--env-file", "/nowhere", "hook") == SILENT
    assert _hook(failure(), RUMEN_DATABASE_URL="") == SILENT
    code, out, _ = _hook(failure(), "--json", "hook", "--what", RUMEN_LOOKBACK="never")
    assert (code, TIMEOUT.remedy in out.decode()) == (0, True)
    assert "exits 0" in " ".join(cli("hook", "--help").out.split())


def test_it_ends_although_stdin_stays_open_or_stdout_is_closed(taught):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with (
        subprocess.Popen([*COMMAND, "hook"], **pipes) as waiting,
        subprocess.Popen([*COMMAND, "hook"], **pipes) as unheard,
    ):
        unheard.stdout.close()
        unheard.stdin.write(json.dumps(failure()).encode())
        unheard.stdin.close()
        assert [(one.wait(60), one.stderr.read()) for one in (waiting, unheard)] == [(0, b"")] * 2


def test_twenty_at_once_during_a_run_tell_each_session_once(taught):
    with ThreadPoolExecutor(21) as pool:
        running = pool.submit(lambda: [taught.run() for _ in range(3)])
        replies = list(pool.map(lambda n: _hook(failure(session=f"session {n // 2}")), range(20)))
        running.result()

    assert {(code, err) for code, _, err in replies} == {(0, b"")}
    assert [bool(replies[n][1]) + bool(replies[n + 1][1]) for n in range(0, 20, 2)] == [1] * 10


def test_an_applications_database_does_not_mislead_it(taught, make_db, monkeypatch, tmp_path):
    monkeypatch.delenv("RUMEN_DATABASE_URL")
    monkeypatch.setenv("DATABASE_URL", taught.db.url)
    assert told(failure())

    monkeypatch.setenv("DATABASE_URL", make_db("empty").url)
    assert told(failure()) == ""
    (settings := tmp_path / "config/rumen/rumen.env").parent.mkdir(parents=True)
    settings.write_text(f'# Rumen\r\nexport DATABASE_URL="{taught.db.url}" # mine\r\n', encoding="utf-8-sig")
    assert told(failure())


def test_another_machine_learns_at_a_sessions_start(taught, monkeypatch, tmp_path):
    words = told(failure())
    monkeypatch.setenv("XDG_CACHE_HOME", elsewhere := str(tmp_path / "elsewhere"))
    assert _hook(start()) == SILENT
    assert eventually(lambda: told(failure())) == words

    taught.db.cli("rules", "reject", taught.rule, env={"XDG_CACHE_HOME": str(tmp_path / "cache")})
    assert _hook(start(), XDG_CACHE_HOME=elsewhere)[0] == 0
    eventually(lambda: not told(failure()))


def test_doctor_says_why_it_is_silent(machine, monkeypatch):
    assert "not been made" in _doctor(machine)[1]
    machine.meet()
    machine.run()
    machine.teach()
    assert _doctor(machine) == ("ok", "The hook has a rule for 1 failure.")
    assert "RUMEN_CACHE is off" in _doctor(machine, cache="off")[1]
    assert "another database" in _doctor(machine, database_url=f"{machine.db.url}&application_name=x")[1]

    with monkeypatch.context() as patch:
        patch.setenv("RUMEN_ISOLATE_PROJECTS", "shop")
        assert "privacy setting" in _doctor(machine)[1]
    whole = machine.table.read_bytes()
    for damaged in (b"", b"not a database", whole[:8192] + b"\xff" * len(whole[8192:])):
        machine.table.write_bytes(damaged)
        assert _hook(failure()) == SILENT
        assert _doctor(machine)[0] == "warn"
        assert "damaged" in _doctor(machine)[1]
