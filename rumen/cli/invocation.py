"""What every command shares: its options, its output, and the database that they lead to."""

import json
import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from rumen.errors import BlockedError, UsageError
from rumen.folders import local_choice_file
from rumen.model.keys import text_hash
from rumen.model.sessions import MNESTRA
from rumen.privacy.own_text import BRIEF_CLOSE, BRIEF_OPEN
from rumen.privacy.scrub import plain
from rumen.variables import Variables

if TYPE_CHECKING:
    from rumen.ledger.database import Ledger
    from rumen.settings import Settings
    from rumen.sources.protocol import Progress


Id = Annotated[str, typer.Argument(metavar="ID", help="The id, or a unique prefix of it.")]
Limit = Annotated[int, typer.Option(min=1, max=100_000, help="Show at most this many.")]
Project = Annotated[str | None, typer.Option(help="Only what involves this project.")]
AllProjects = Annotated[bool, typer.Option("--all-projects", help="Not only this repository.")]
Since = Annotated[str | None, typer.Option(help="Only what is newer: a duration such as 7d, or a date.")]
MinSimilarity = Annotated[float | None, typer.Option(help="The threshold, from 0 to 1. Default: 0.7.")]
Sources = Annotated[
    list[str] | None,
    typer.Option("--source", metavar="KIND[:PATH]", help="Also read this store. Repeatable."),
]


def moment(since: str | None) -> datetime | None:
    """A date without a zone is in the machine's."""
    from rumen.settings import parse_duration

    if since is None:
        return None
    try:
        length = parse_duration(since)
        return datetime.now(UTC) - length if length else None
    except ValueError:
        pass
    try:
        return datetime.fromisoformat(since.strip()).astimezone(UTC)
    except (ValueError, OverflowError):
        raise UsageError(
            "--since is neither a duration nor a date.", "Write it like 7d or 2026-03-01."
        ) from None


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

        print(json.dumps(to_jsonable_python(value)), flush=True)
        self.sent = True

    def error(self, message: str, hint: str, exit_code: int) -> None:
        """The one place where an error is printed."""
        message, hint = plain(message), plain(hint)
        from rumen.logs import write_or_drop

        as_json = json.dumps({"ok": False, "error": message, "hint": hint, "exit_code": exit_code})
        stdout_works = write_or_drop(sys.stdout, f"{as_json}\n" if self.as_json and not self.sent else "")
        if not (self.as_json and stdout_works):
            write_or_drop(sys.stderr, f"Error: {message}\n{hint}".rstrip() + "\n")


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


@dataclass
class Invocation:
    out: Output
    cleanup: ExitStack
    env_file: Path | None = None
    database_url: str | None = None
    embedded: Literal["demo", "local"] | None = None
    flags: dict[str, Any] = field(default_factory=dict)
    _embedded_url: str | None = None

    @property
    def program(self) -> str:
        """The words that begin a command on this ledger, for the hints that Rumen prints."""
        needs_flag = self.embedded == "demo" or (self.embedded == "local" and not self.has_chosen_local())
        return f"rumen --{self.embedded}" if needs_flag else "rumen"

    def variables(self) -> Variables:
        return Variables(str(self.env_file or ""))

    def has_chosen_local(self) -> bool:
        """Whether a command with no flag means the local ledger. A database that is set comes first."""
        choice = Path(local_choice_file())
        if not os.path.isfile(choice):  # noqa: PTH113 - this one never raises
            return False
        url = self.variables().database()
        return not url or (
            not self.variables().own_database() and text_hash(url) in choice.read_text().split()
        )

    def choose_local(self, *, pass_over: str | None = None) -> None:
        """Not where a database is set, since losing that setting must stay an error.

        `pass_over` is the URL of an application's database, which the shell happens to name.
        """
        variables = self.variables()
        if self.database_url or variables.own_database() or variables.database() not in (None, pass_over):
            return
        with Path(local_choice_file()).open("a") as choice:
            choice.write(f"{text_hash(pass_over)}\n" if pass_over else "")

    def given(self, **flags: object) -> None:
        """Take a command's flags. One that was left out leaves the setting alone."""
        self.flags |= {name: value for name, value in flags.items() if value is not None and value != []}

    def settings(self, **overrides: object) -> "Settings":
        from rumen.settings import Settings

        given = {"env_file": self.env_file, "database_url": self.database_url}
        values = {name: value for name, value in given.items() if value} | self.flags | overrides
        if self.embedded == "demo":  # it would share the cache of --local
            values["cache"] = "off"
        return Settings(**values)

    def source_settings(self) -> "Settings":
        """The settings for reading. Their database is where Mnestra is, which --local does without."""
        if self.embedded == "demo":
            from rumen.embedded.sample_transcripts import sample_source

            # The user's own sources and monitor have nothing to do with the sample data.
            sources = tuple(self.flags.get("sources", ()))
            if Path(sample_source().partition(":")[2]).is_dir():  # only `rumen demo` writes them
                sources = (MNESTRA, sample_source(), *sources)
            return self.settings(database_url=self.start_embedded(), sources=sources, healthcheck_url=None)
        if self.embedded is None:
            return self.settings()
        if not (sources := self.sources()):
            raise UsageError(
                "--local needs a source to read.",
                "Run `rumen scan`, pass --source claude-code, or set RUMEN_SOURCES.",
            )
        if MNESTRA in sources:
            return self.settings(sources=sources)
        return self.settings(sources=sources, database_url=None)

    def sources(self) -> tuple[str, ...]:
        """Those that are set. Without any, --local takes those of its last run."""
        if (sources := self.settings().sources) or self.embedded != "local":
            return sources
        from rumen.embedded.databases import last_sources

        return last_sources()

    def ledger_settings(self) -> "Settings":
        return self.settings(database_url=self.start_embedded()) if self.embedded else self.settings()

    @contextmanager
    def ledger(self, *, judging: bool = False) -> Iterator["Ledger"]:
        """`judging` is for a command that changes what the hook may say."""
        from rumen.ledger.access import open_ledger

        with open_ledger(settings := self.ledger_settings()) as ledger:
            yield ledger
            if judging:
                from rumen.wiring.table_writer import update_hook_table

                update_hook_table(ledger, settings)

    def start_embedded(self, *, fresh: bool = False) -> str:
        """Start and migrate the embedded database. It is stopped when the command ends."""
        from rumen.embedded.databases import embedded_database
        from rumen.ledger.access import open_ledger

        if self._embedded_url is None:
            database = embedded_database(self.embedded or "demo", self.settings().pg_bin, fresh=fresh)
            self._embedded_url = self.cleanup.enter_context(database)
            settings = self.settings(database_url=self._embedded_url)
            try:
                with open_ledger(settings, whole=True):
                    pass
            except BlockedError:
                from rumen.ledger.migrations import migrate
                from rumen.postgres import Server

                migrate(Server.of(settings))
        return self._embedded_url


def invocation(context: typer.Context) -> Invocation:
    found: Invocation = context.obj
    return found
