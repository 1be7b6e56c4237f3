"""Connections that suit a transaction pooler and never wait for ever, and what to do when one fails.

The Mnestra reader and the ledger share this. No message repeats a password.
"""

import math
import os
import re
import threading
import time
from collections.abc import Generator, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cache
from typing import Any, Self, TypeVar
from urllib.parse import quote, unquote

import psycopg
from psycopg import ProgrammingError, pq
from psycopg.conninfo import conninfo_to_dict
from psycopg.rows import TupleRow

from rumen.errors import BlockedError, OutageError, RumenError, UsageError
from rumen.settings import Settings
from rumen.variables import GENERAL_DATABASE_NAMES, unquoted

MAX_URL_CHARS = 8_192
_SCHEMES = {"postgres", "postgresql"}
# Options of Prisma, Supabase's installers and node-postgres, which libpq rejects.
_FOREIGN = {"pgbouncer", "connection_limit", "pool_timeout", "socket_timeout", "statement_cache_size"} | {
    "schema",
    "supa",
    "uselibpqcompat",
}
_URL_HINT = "Expected postgres://user:password@host:port/database, with special characters percent-encoded."


@dataclass(frozen=True)
class Address:
    parameters: dict[str, str] = field(repr=False)

    def __str__(self) -> str:
        get = self.parameters.get
        return f"{get('host', 'localhost')}:{get('port', '5432')}/{get('dbname', '')}"

    @property
    def is_embedded(self) -> bool:
        return self.parameters.get("host", "").startswith("/tmp/rumen-socket-")

    def hide(self, text: str) -> str:
        """`text` without the password, in either spelling."""
        for name in ("password", "sslpassword"):
            if password := self.parameters.get(name):
                text = text.replace(password, "***").replace(quote(password, safe=""), "***")
        return text


def parse_url(url: str) -> Address:
    """No error repeats any part of the URL: in a malformed one, the password may be anywhere."""
    if len(url) > MAX_URL_CHARS:
        raise UsageError(f"The database URL is longer than {MAX_URL_CHARS} characters.", _URL_HINT)
    if re.search("[\\0\\ud800-\\udfff]", url):
        raise UsageError("The database URL is not valid UTF-8 text.", _URL_HINT)
    url = url.strip()
    if len(url) > 1 and url[0] == url[-1] and url[0] in "'\"":
        url = url[1:-1].strip()
    scheme, separator, rest = url.partition("://")
    if separator and scheme.partition("+")[0].lower() in _SCHEMES:
        url = _for_libpq(rest)
    elif separator or "=" not in url:
        raise UsageError("The database URL does not start with postgres://.", _URL_HINT)
    try:
        parameters = {name: str(value) for name, value in conninfo_to_dict(url).items()}
    except (ProgrammingError, ValueError):
        raise UsageError("The database URL cannot be read.", _URL_HINT) from None
    if not all(port.isdecimal() for port in parameters.get("port", "").split(",") if port):
        raise UsageError("The database URL's port is not a number.", _URL_HINT)
    return Address(parameters)


def _for_libpq(rest: str) -> str:
    """Drop foreign options, and encode a password that was pasted in as it is."""
    # libpq would split at the first @ and then name the password's tail as an unknown host.
    login, at, place = rest.rpartition("@")
    if at and _is_query(login):
        head, _, query = rest.partition("?")
        login, at, place = head.rpartition("@")
        place = f"{place}?{query.replace('@', '%40')}"
    user, colon, password = login.partition(":")
    login = f"{quote(unquote(user), safe='')}{colon}{quote(unquote(password), safe='')}"
    place, _, query = place.partition("?")
    options = [option for option in query.split("&") if option]
    kept = [option for option in options if option.partition("=")[0] not in _FOREIGN]
    if any(option.partition("=")[0] not in _libpq_options() for option in kept):
        raise UsageError(
            "The database URL has an option that Postgres does not know.", "Check what follows the ?."
        )
    query = "&".join(kept).replace("sslmode=no-verify", "sslmode=require")
    return f"postgresql://{login}{at}{place}?{query}"


def _is_query(before_last_at: str) -> bool:
    """Whether the last @ stands in an option's value, as in `?user=me@example.org`."""
    name, equals, _ = before_last_at.partition("?")[2].partition("=")
    return bool(equals) and name in _libpq_options() | _FOREIGN


@cache
def _libpq_options() -> frozenset[str]:
    return frozenset({"ssl", *(option.keyword.decode() for option in pq.Conninfo.get_defaults())})


READ_ONLY_HINT = (
    "Supabase does this when the disk is full: free some space. Elsewhere, turn that setting off."
)
_REFUSED = re.compile(
    r"authentication failed|does not exist|no password supplied|pg_hba\.conf|not permitted"
    r"|no such (?:user|database)|permission denied for database"
)
# Supabase's pooler has worded this in three ways.
_NO_TENANT = re.compile(
    r"tenant or user not found|tenant/user \S+ not found|no tenant identifier", re.IGNORECASE
)
_SUPABASE_DIRECT = re.compile(r"db\.\w+\.supabase\.(?:co|com)")
# By SQLSTATE, or by its class.
_STATEMENT_HINTS = {
    "53100": "The database's disk is full: free some space. The next run goes on.",
    "53": "The server is short of memory or connections. The next run goes on.",
    "25006": f"The database is read-only. {READ_ONLY_HINT}",
    "57014": "If that happens again, raise RUMEN_DB_QUERY_TIMEOUT_MS.",
    "55P03": "Another session holds a lock: pg_stat_activity shows which. The next run goes on.",
    "42501": "Connect as the tables' owner, or have the owner run sql/role.sql.",
    "42": "A table, column or function is not as Rumen expects it. Undo that change, or upgrade Rumen.",
    "22021": "The database holds text that is not UTF-8. Correct that row.",
    **dict.fromkeys(("08", "25P03", "40", "57", ""), "The next run goes on."),
}


def connection_error(message: str, host: str, hint: str = "") -> RumenError:
    """A refusal needs a person, while an outage may pass. `hint` replaces the usual one."""
    if _NO_TENANT.search(message):
        return BlockedError(
            message,
            hint
            or "Supabase's pooler wants the user as ROLE.PROJECT_REF, and the host that the dashboard's "
            "Connect dialog shows. It also says this of a paused project.",
        )
    if _REFUSED.search(message):
        return BlockedError(message, hint or "Check the database URL's user, password and database.")
    if _SUPABASE_DIRECT.fullmatch(host):
        return OutageError(
            message,
            hint
            or "Supabase's direct host has no IPv4 address, and many networks, such as GitHub's runners, "
            "have no IPv6. Use the pooler's URL, with the user ROLE.PROJECT_REF.",
        )
    return OutageError(message, hint or "Check the database URL and that the server is up.")


def statement_hint(error: BaseException) -> str:
    state = getattr(error, "sqlstate", None) or ""  # a lost connection has none
    return _STATEMENT_HINTS.get(state) or _STATEMENT_HINTS.get(state[:2], "The server's log has the details.")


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


_ENVIRONMENT_LOCK = threading.RLock()


@contextmanager
def without_pg_variables() -> Iterator[None]:
    """They are meant for another server than the embedded one, and no option makes libpq ignore them all."""
    with _ENVIRONMENT_LOCK:
        hidden = {name: os.environ.pop(name) for name in list(os.environ) if name.startswith("PG")}
        try:
            yield
        finally:
            os.environ.update(hidden)


@dataclass(frozen=True)
class Server:
    address: Address
    connect_timeout_ms: int
    query_timeout_ms: int
    mix_up: str = ""  # where this may be the wrong database: a hint that replaces any other
    general_variable: str = ""  # the one that names it, where an application may have set that for itself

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
        names = ("RUMEN_DATABASE_URL", *GENERAL_DATABASE_NAMES)
        named_by = next((name for name in names if unquoted(os.environ.get(name, "")) == url), "")
        general = named_by if named_by in GENERAL_DATABASE_NAMES else ""
        return cls(address, settings.db_connect_timeout_ms, settings.db_query_timeout_ms, mix_up, general)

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
            with without_pg_variables() if self.address.is_embedded else _ENVIRONMENT_LOCK:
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


# The default, since the transaction that asks may be read-only by its own choice.
WRITABILITY = """
SELECT current_setting('server_encoding'), pg_is_in_recovery(),
       current_setting('default_transaction_read_only')::boolean
"""
# SQL_ASCII converts nothing, so it keeps UTF-8 as it is given.
_ENCODINGS = ("UTF8", "SQL_ASCII")


def require_writable(encoding: str, standby: bool, read_only: bool) -> None:
    """Takes the row that `WRITABILITY` returns."""
    if encoding not in _ENCODINGS:
        raise BlockedError(
            f"The database's encoding is {encoding}, which cannot hold every character of a quote.",
            "Restore it into a database created with ENCODING 'UTF8', or keep Rumen's tables apart with "
            "`--local --source mnestra`.",
        )
    if standby:
        raise BlockedError("The database is a read-only replica.", "Point the database URL at the primary.")
    if read_only:
        raise BlockedError("The database is read-only (default_transaction_read_only is on).", READ_ONLY_HINT)
