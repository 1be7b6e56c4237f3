"""What a command prints: lines or one JSON object, an error, and a progress bar."""

import json
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from rumen.privacy.own_text import BRIEF_CLOSE, BRIEF_OPEN
from rumen.privacy.scrub import plain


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
        from rumen.present.views import as_json  # `--help` does without SQLAlchemy

        print(json.dumps(as_json(value)), flush=True)
        self.sent = True

    def error(self, message: str, hint: str, exit_code: int) -> None:
        """The one place where an error is printed."""
        message, hint = plain(message), plain(hint)
        from rumen.logs import write_or_drop  # `--help` does without structlog

        answer = json.dumps({"ok": False, "error": message, "hint": hint, "exit_code": exit_code})
        stdout_works = write_or_drop(sys.stdout, f"{answer}\n" if self.as_json and not self.sent else "")
        if not (self.as_json and stdout_works):
            write_or_drop(sys.stderr, f"Error: {message}\n{hint}".rstrip() + "\n")


def listing(entries: Iterable[Iterable[str]], nothing: str = "") -> Iterator[str]:
    """Put Rumen's opening and closing lines around the entries, so that a paste of them is no evidence."""
    lines = [line for entry in entries for line in (*entry, "")]
    yield from [BRIEF_OPEN, "", *lines, BRIEF_CLOSE] if lines else [nothing]


@contextmanager
def progress_bar() -> Iterator[Callable[[str, int, int | None], None]]:
    """On a terminal only. It leaves no trace when the run ends."""
    if not sys.stderr.isatty():
        yield lambda *_: None
        return
    from rich import console, progress  # slow to import, and a scheduled run has no terminal

    columns = (progress.TextColumn("{task.description}"), progress.BarColumn(), progress.MofNCompleteColumn())
    stderr = console.Console(stderr=True)
    with progress.Progress(*columns, progress.TimeElapsedColumn(), console=stderr, transient=True) as bar:
        task = bar.add_task("Starting", total=None)
        yield lambda stage, done, total: bar.update(task, description=stage, completed=done, total=total)
