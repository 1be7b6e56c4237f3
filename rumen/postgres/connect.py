"""Connections that suit a transaction pooler and never wait for ever."""

import math
import time
from collections.abc import Generator
from dataclasses import dataclass
from typing import Any, Self, TypeVar

import psycopg
from psycopg.rows import TupleRow

from rumen.errors import UsageError
from rumen.postgres.advice import connection_error
from rumen.postgres.url import Address, parse_url
from rumen.settings import Settings

_T = TypeVar("_T")
# The server's own timeout should fire first: it leaves the connection usable.
_GRACE_SECONDS = 3


class Connection(psycopg.Connection[TupleRow]):
    """Gives up on a server that stops answering, which `statement_timeout` cannot do."""

    patience = math.inf

    def wait(self, gen: Generator[Any, Any, _T], *args: Any, **kwargs: Any) -> _T:
        return super().wait(self._within_patience(gen), *args, **kwargs)

    def _within_patience(self, exchange: Generator[Any, Any, _T]) -> Generator[Any, Any, _T]:
        # psycopg resumes this at least ten times a second, with nothing when the socket is quiet.
        deadline = time.monotonic() + self.patience
        try:
            waiting_for = next(exchange)
            while (ready := (yield waiting_for)) or time.monotonic() < deadline:
                waiting_for = exchange.send(ready)
        except StopIteration as finished:
            result: _T = finished.value
            return result
        self.pgconn.finish()
        raise psycopg.OperationalError(f"the server did not answer within {self.patience:g} s")


@dataclass(frozen=True)
class Server:
    address: Address
    connect_timeout_ms: int
    query_timeout_ms: int
    mix_up: str = ""  # where this may be the wrong database: a hint that replaces any other

    @classmethod
    def of(cls, settings: Settings) -> Self:
        url, mix_up = settings.database(), ""
        if overruled := settings.overruled_database():
            variable, theirs = overruled[0], _place(overruled[1])
            if theirs != _place(url):
                mix_up = (
                    f"{variable} in the environment names {_place(url)}, and beats the settings file, which "
                    f"names {theirs}. Unset {variable}, or set RUMEN_DATABASE_URL to the one that you mean."
                )
        try:
            address = parse_url(url)
        except UsageError as error:
            raise UsageError(error.message, mix_up or error.hint) from None
        return cls(address, settings.db_connect_timeout_ms, settings.db_query_timeout_ms, mix_up)

    def connect(self, *, autocommit: bool) -> Connection:
        parameters: dict[str, Any] = {
            "application_name": "rumen",
            "connect_timeout": math.ceil(self.connect_timeout_ms / 1000),
            **self.address.parameters,
            "client_encoding": "UTF8",
        }
        try:
            # Client-side binding sends each statement as one message. Nothing is prepared, and a
            # worker frozen halfway through sending still meets the server's idle timeout.
            connection = Connection.connect(
                autocommit=autocommit,
                prepare_threshold=None,
                cursor_factory=psycopg.ClientCursor,
                **parameters,
            )
        except (psycopg.Error, UnicodeError) as error:
            message = f"Cannot connect to {self.address}: {self.describe(error)}."
            raise connection_error(message, parameters.get("host", ""), self.mix_up) from None
        connection.patience = self.query_timeout_ms / 1000 + _GRACE_SECONDS
        return connection

    def describe(self, error: BaseException) -> str:
        """The error's first line. Later ones may quote a row or the query, and so a memory."""
        line = str(error).strip().partition("\n")[0]
        return self.address.hide(line)[:300].rstrip(".") or type(error).__name__


def _place(url: str) -> str:
    try:
        return str(parse_url(url))
    except UsageError:
        return "no Postgres database"
