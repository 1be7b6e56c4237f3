"""Calling `rumen`: in this process, since starting Python would be most of a test's time, or in its own."""

import gc
import io
import json
import os
import signal
import subprocess
import sys
from contextlib import chdir, contextmanager
from dataclasses import dataclass
from unittest import mock

from rumen.cli.app import run_command
from rumen.logs import configure_logs

COMMAND = [sys.executable, "-m", "rumen"]


@dataclass
class Result:
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


def cli(*arguments, env=None, stdin="", cwd=None):
    if "hook" in arguments:  # it ends its process
        return cli_process(*arguments, env=env, stdin=stdin, cwd=cwd)
    streams = {"stdin": _stream(stdin), "stdout": _stream(), "stderr": _stream()}
    with (
        _process_state_restored(),
        mock.patch.dict(os.environ, {name: str(value) for name, value in (env or {}).items()}),
        mock.patch.multiple(sys, **streams),
        chdir(cwd or "."),
    ):
        try:
            run_command(list(map(str, arguments)))
        except SystemExit as ending:
            code = ending.code
    return Result(code, _text(streams["stdout"]), _text(streams["stderr"]))


def cli_process(*arguments, env=None, stdin="", cwd=None):
    done = subprocess.run(
        [*COMMAND, *map(str, arguments)],
        env={**os.environ, **(env or {})},
        input=stdin,
        capture_output=True,
        text=True,
        cwd=cwd,
        timeout=240,
    )
    return Result(done.returncode, done.stdout, done.stderr)


@contextmanager
def _process_state_restored():
    handlers = {number: signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)}
    thresholds = gc.get_threshold()
    try:
        yield
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
        gc.set_threshold(*thresholds)
        configure_logs()


def _stream(text=""):
    return io.TextIOWrapper(io.BytesIO(text.encode()), encoding="utf-8", write_through=True)


def _text(stream):
    return stream.buffer.getvalue().decode()
