"""What every command shares: its options, and the settings and the ledger that they lead to.

Two kinds of import wait until they are needed: the database drivers, which an idle `rumen mcp` does without,
and `rumen.embedded`, which cannot be imported on Windows.
"""

import json
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from rumen.cli.output import Output
from rumen.database_choice import LOCAL, choose_database, local_is_chosen
from rumen.errors import BlockedError, UsageError
from rumen.folders import local_choice_file, local_sources_file
from rumen.model.keys import text_hash
from rumen.model.sessions import MNESTRA
from rumen.settings import Settings, parse_duration
from rumen.variables import Variables

if TYPE_CHECKING:
    from rumen.ledger.database import Ledger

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
        needs_flag = self.embedded == "demo" or (self.embedded == "local" and not self.is_local_by_default())
        return f"rumen --{self.embedded}" if needs_flag else "rumen"

    def variables(self) -> Variables:
        return Variables(str(self.env_file or ""))

    def use_database(self, choice: str | None) -> None:
        """Take what `choose_database` returned. Beside the local ledger, --database-url names Mnestra."""
        if choice == LOCAL:
            self.embedded = "local"
        else:
            self.database_url = choice

    def is_local_by_default(self) -> bool:
        """Whether a command without `--local` means the local ledger too."""

        def is_rumens(url: str) -> bool:
            return text_hash(url) not in Path(local_choice_file()).read_text().split()

        has_local = local_is_chosen()
        return (
            has_local
            and choose_database(self.variables(), self.database_url, has_local=True, is_rumens=is_rumens)
            == LOCAL
        )

    def choose_local(self, *, pass_over: str | None = None) -> None:
        """Make the local ledger the default, unless a database is set: losing that must stay an error.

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

    def settings(self, **overrides: object) -> Settings:
        given = {"env_file": self.env_file, "database_url": self.database_url}
        values = {name: value for name, value in given.items() if value} | self.flags | overrides
        if self.embedded == "demo":  # it would share the cache of --local
            values["cache"] = "off"
        return Settings(**values)

    def source_settings(self) -> Settings:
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
        """The sources that are set. Without any, --local takes those of its last run."""
        if (sources := self.settings().sources) or self.embedded != "local":
            return sources
        try:  # they are in a file beside the ledger, so that a lookup starts no server
            return tuple(map(str, json.loads(Path(local_sources_file()).read_bytes())))
        except (OSError, ValueError, TypeError):
            return ()

    def ledger_settings(self) -> Settings:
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
