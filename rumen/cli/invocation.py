"""The options that every command shares, and the database that they lead to."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import typer

from rumen.cli.output import Output
from rumen.errors import BlockedError, UsageError
from rumen.model import MNESTRA

if TYPE_CHECKING:
    from rumen.ledger.database import Ledger
    from rumen.settings import Settings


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
        return f"rumen --{self.embedded}" if self.embedded else "rumen"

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
            if Path(sample_source().partition(":")[2]).is_dir():  # an older demo left no transcripts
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
        from rumen.embedded.last_sources import last_sources

        return self.settings().sources or (last_sources() if self.embedded == "local" else ())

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
        from rumen.embedded.lasting import embedded_database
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
                from rumen.postgres.connect import Server

                migrate(Server.of(settings))
        return self._embedded_url


def invocation(context: typer.Context) -> Invocation:
    found: Invocation = context.obj
    return found
