"""An agent's program, run in an empty folder, within a deadline, and never for longer than Rumen runs."""

import json
import os
import re
import subprocess
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO, Any

from rumen.folders import cache_home
from rumen.llm.deadline import Deadline
from rumen.llm.replies import CallFailedError

_TIDYING_SECONDS = 30
_MAX_OUTPUT_BYTES = 2**24
# Its input closes when the call is over, and also when Rumen dies, by whatever signal.
_KILL_GROUP_AT_END_OF_INPUT = 'read -r _; kill -s KILL -- "-$0"'


@dataclass(frozen=True)
class Output:
    code: int
    out: str
    err: str

    def objects(self) -> Iterator[dict[str, Any]]:
        """The JSON objects that begin a line, or are in an array that does, whatever stands between."""
        text = self.out if self.out.strip() else self.err
        for start in re.finditer(r"(?m)^[\[{]", text):
            with suppress(ValueError, RecursionError):
                value = json.JSONDecoder().raw_decode(text, start.start())[0]
                values = value if isinstance(value, list) else [value]
                yield from (one for one in values if isinstance(one, dict))

    def failure(self, reason: object = None) -> CallFailedError:
        """Without a `reason`, the last line that looks like one."""
        lines = [line.strip() for line in (self.err.strip() or self.out).splitlines() if line.strip()]
        telling = [line for line in lines if re.search(r"(?i)error|message|please", line)] or lines
        return CallFailedError(reason or (telling[-1] if telling else f"exit code {self.code}"))


class Process:
    """All its calls share one deadline."""

    def __init__(self, program: str, environment: Mapping[str, str], deadline: Deadline) -> None:
        self._program = program
        self._deadline = deadline
        # Always the same, since some agents remember every folder that they ever ran in.
        self._folder = Path(cache_home(), "learning")
        self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        # RUMEN_LEARNING keeps Rumen's own hook silent.
        self.env = {**environment, "PWD": str(self._folder), "RUMEN_LEARNING": "1"}

    def write(self, name: str, text: str) -> str:
        file = self._folder / name
        file.parent.mkdir(mode=0o700, exist_ok=True)
        file.write_text(text)
        return str(file)

    def run(self, arguments: Sequence[str], stdin: str = "") -> Output:
        with ExitStack() as stack:
            # Files, not pipes: a child of the agent may keep a pipe open long after the answer.
            given, out, err = (stack.enter_context(TemporaryFile(dir=self._folder)) for _ in range(3))
            given.write(stdin.encode(errors="replace"))
            given.seek(0)
            command = [self._program, *arguments]
            agent = subprocess.Popen(
                command, cwd=self._folder, env=self.env, stdin=given, stdout=out, stderr=err,
                start_new_session=True,
            )  # fmt: skip
            guard = subprocess.Popen(
                ["/bin/sh", "-c", _KILL_GROUP_AT_END_OF_INPUT, str(agent.pid)],
                env={}, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL,
                start_new_session=True,
            )  # fmt: skip
            with agent, guard:
                self._deadline.wait_until(lambda: agent.poll() is not None)
            return Output(agent.returncode, _end_of(out), _end_of(err))

    def tidy(self, arguments: Sequence[str]) -> Output:
        """Runs also past the deadline, and never fails."""
        self._deadline = Deadline(_TIDYING_SECONDS)
        with suppress(OSError):
            return self.run(arguments)
        return Output(1, "", "")


def _end_of(file: IO[bytes]) -> str:
    file.seek(max(file.seek(0, os.SEEK_END) - _MAX_OUTPUT_BYTES, 0))
    return file.read().decode(errors="replace")
