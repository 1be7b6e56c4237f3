"""The one way to Mnestra: inside BEGIN READ ONLY, ending in ROLLBACK."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import Any

import psycopg
from psycopg import sql

from rumen.errors import OutageError
from rumen.postgres import Connection, Server, statement_hint

Row = tuple[Any, ...]
_ROWS_A_FETCH = 1_000
# A reader that freezes mid-stream must not hold up Mnestra's own migrations for long.
_IDLE_MS = 120_000


class QueryError(OutageError):
    """The server is there, and refused or cancelled one statement."""

    def __init__(self, reason: str, cause: psycopg.Error) -> None:
        super().__init__(f"Reading Mnestra failed: {reason}.", statement_hint(cause))
        self.reason = reason
        self.timed_out = isinstance(cause, psycopg.errors.QueryCanceled)


class Reader:
    def __init__(self, server: Server) -> None:
        self.server = server
        self.schemas: tuple[str, ...] = ()  # put first on the search path, for the search's unqualified names
        self._idle: list[Connection] = []

    def rows(
        self,
        query: str | sql.SQL | sql.Composed,
        parameters: Mapping[str, object] | None = None,
        *,
        timeout_ms: int | None = None,
    ) -> list[Row]:
        with self._read_only(timeout_ms) as connection:
            # Never None, or psycopg would leave the doubled % in a schema's name as it is.
            return connection.execute(query, parameters or {}).fetchall()

    def stream(self, query: sql.Composable, parameters: Mapping[str, object]) -> Iterator[Row]:
        with self._read_only(None) as connection:
            connection.execute(sql.SQL("DECLARE stream NO SCROLL CURSOR FOR ") + query, parameters)
            while rows := connection.execute(f"FETCH {_ROWS_A_FETCH} FROM stream").fetchall():
                yield from rows

    def behind_pooler(self) -> bool:
        """A pooler greets its client with a process id of its own making."""
        with self._read_only(None) as connection:
            return connection.execute("SELECT pg_backend_pid()").fetchone() != (connection.info.backend_pid,)

    def close(self) -> None:
        while self._idle:
            self._idle.pop().close()

    @contextmanager
    def _read_only(self, timeout_ms: int | None) -> Iterator[Connection]:
        # A stream keeps its connection, so a read in the middle of one opens another.
        connection = self._idle.pop() if self._idle else self.server.connect(autocommit=True)
        try:
            connection.execute(self._begin(timeout_ms or self.server.query_timeout_ms))
            yield connection
        except psycopg.Error as error:
            reason = self.server.describe(error)
            if connection.closed:
                raise OutageError(
                    f"Lost the connection to Mnestra: {reason}.", "The next run goes on."
                ) from None
            raise QueryError(reason, error) from None
        finally:
            with suppress(psycopg.Error):  # a dead connection has rolled back already
                connection.execute("ROLLBACK")
                self._idle.append(connection)

    def _begin(self, timeout_ms: int) -> sql.Composed:
        # Spelled out, because psycopg's `read_only` does nothing under autocommit. It also binds a
        # SECURITY DEFINER function. Every setting is local, so none stays on a pooled connection.
        path = "".join(f"{sql.Identifier(schema).as_string()}, " for schema in self.schemas)
        return sql.SQL(
            "BEGIN READ ONLY; SET LOCAL statement_timeout = {}; SET LOCAL jit = off;"
            " SET LOCAL DateStyle = ISO; SET LOCAL standard_conforming_strings = on;"
            " SET LOCAL idle_in_transaction_session_timeout = {};"
            " SELECT set_config('search_path', {} || string_agg(quote_ident(s), ', '), true)"
            " FROM unnest(current_schemas(false) || 'pg_temp'::name) s"
        ).format(timeout_ms, _IDLE_MS, path)
