"""What every command shares: its options, and the settings and the ledger that they lead to.

Two kinds of import wait until they are needed: the database drivers, which an idle `rumen mcp` does without,
and `rumen.embedded`, which cannot be imported on Windows.
"""

import json
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from rumen.cli.output import Output
from rumen.database_choice import LOCAL, choose_database, local_is_chosen
from rumen.errors import BlockedError, RumenError, UsageError
from rumen.folders import cache_folder, local_choice_file, local_sources_file
from rumen.model.sessions import MNESTRA
from rumen.privacy.scrub import plain
from rumen.settings import Settings, parse_duration
from rumen.variables import Variables, usual_settings_file
from rumen.wiring.table_reader import table_file

if TYPE_CHECKING:
    from rumen.ledger.database import Ledger

_PROBE_MS = 2_000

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
    _probed: dict[str, bool] = field(default_factory=dict)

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
        if not local_is_chosen():
            return False
        choice = choose_database(
            self.variables(), self.database_url, has_local=True, is_rumens=self._is_rumens
        )
        return choice == LOCAL

    def _is_rumens(self, url: str) -> bool:
        """An application's database is often down, or no Postgres. Rumen's is known by a run's table too."""
        from rumen.ledger.migrations import holds_mnestra_or_rumen
        from rumen.postgres import Server

        if url not in self._probed:
            self._probed[url] = Path(table_file(cache_folder(url))).exists()
            if not self._probed[url]:
                settings = self.settings(database_url=url, db_connect_timeout_ms=_PROBE_MS)
                with suppress(RumenError):
                    self._probed[url] = holds_mnestra_or_rumen(Server.of(settings))
        return self._probed[url]

    def choose_local(self, *, beside_an_application: bool = False) -> None:
        """Make the local ledger the default, unless a database is set: losing that must stay an error."""
        variables = self.variables()
        is_set = variables.own_database() if beside_an_application else variables.database()
        if not (self.database_url or is_set):
            Path(local_choice_file()).touch()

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
            return self.settings(sources=self.sources())
        if not (sources := self.sources()):
            raise UsageError(
                "--local needs a source to read.",
                "Run `rumen scan`, pass --source claude-code, or set RUMEN_SOURCES.",
            )
        if MNESTRA in sources:
            return self.settings(sources=sources)
        return self.settings(sources=sources, database_url=None)

    def sources(self) -> tuple[str, ...]:
        """The sources that are set. Without any, --local takes those of its last run.

        An agent's history that Rumen only remembers may have gone with its agent, and is then left out.
        """
        sources = self.settings().sources
        if sources and ("sources" in self.flags or not self.was_set_by_setup("RUMEN_SOURCES")):
            return sources
        if not sources and self.embedded == "local":
            # They are in a file beside the ledger, so that a lookup starts no server.
            with suppress(OSError, ValueError, TypeError):
                sources = tuple(map(str, json.loads(Path(local_sources_file()).read_bytes())))
        if not sources:
            return ()
        from rumen.sources.kinds import is_missing_history

        return tuple(spec for spec in sources if not is_missing_history(spec))

    def settings_file(self) -> Path:
        return Path(self.variables().env_file or usual_settings_file()).expanduser().absolute()

    def was_set_by_setup(self, name: str) -> bool:
        """Whether the value that counts is from a line that `rumen setup` wrote."""
        return name not in self.variables().shell and self.has_line_of_setup(name)

    def has_line_of_setup(self, name: str) -> bool:
        from rumen.wiring.edits import SettingsLines

        is_in_file = name in self.variables().file
        return is_in_file and SettingsLines.has_line(self.settings_file().read_text("utf-8-sig"), name)

    def ledger_settings(self) -> Settings:
        return self.settings(database_url=self.start_embedded()) if self.embedded else self.settings()

    @contextmanager
    def ledger(self, *, judging: bool = False) -> Iterator["Ledger"]:
        """`judging` is for a command that may decide a rule, which the hook and TermDeck must know."""
        from rumen.ledger.access import open_ledger
        from rumen.rules.hand_edits import follow_hand_edits

        with open_ledger(settings := self.ledger_settings()) as ledger:
            edits = follow_hand_edits(ledger, settings)
            for note in edits:
                print(plain(note), file=sys.stderr)
            yield ledger
            if judging or edits:
                from rumen.ledger.lessons import update_lessons
                from rumen.wiring.table_writer import update_hook_table

                update_hook_table(ledger, settings)
                update_lessons(ledger)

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
