"""Standard output: lines of text, or exactly one JSON object."""

import json
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING

from rumen.text.own_text import BRIEF_CLOSE, BRIEF_OPEN
from rumen.text.privacy import plain

if TYPE_CHECKING:
    from rumen.run.context import Progress


@dataclass
class Output:
    as_json: bool = False
    sent: bool = False

    def result(self, lines: Iterable[str], /, **values: object) -> None:
        if self.as_json:
            self.json({"ok": True, **values})
        else:
            for line in lines:
                print(plain(line))

    def json(self, value: object) -> None:
        from pydantic_core import to_jsonable_python

        print(json.dumps(to_jsonable_python(value)))
        self.sent = True

    def error(self, message: str, hint: str, exit_code: int) -> None:
        """The one place where an error is printed."""
        message, hint = plain(message), plain(hint)
        if self.as_json and not self.sent:
            self.json({"ok": False, "error": message, "hint": hint, "exit_code": exit_code})
        elif not self.as_json:
            print(f"Error: {message}\n{hint}".rstrip(), file=sys.stderr)


def listing(entries: Iterable[Iterable[str]], nothing: str = "") -> Iterator[str]:
    """Put Rumen's opening and closing lines around the entries, so that a paste of them is no evidence."""
    lines = [line for entry in entries for line in (*entry, "")]
    yield from [BRIEF_OPEN, "", *lines, BRIEF_CLOSE] if lines else [nothing]


@contextmanager
def progress_bar() -> Iterator["Progress"]:
    """On a terminal only. It leaves no trace when the run ends."""
    if not sys.stderr.isatty():
        yield lambda *_: None
        return
    from rich import console, progress

    columns = (progress.TextColumn("{task.description}"), progress.BarColumn(), progress.MofNCompleteColumn())
    stderr = console.Console(stderr=True)
    with progress.Progress(*columns, progress.TimeElapsedColumn(), console=stderr, transient=True) as bar:
        task = bar.add_task("Starting", total=None)
        yield lambda stage, done, total: bar.update(task, description=stage, completed=done, total=total)
