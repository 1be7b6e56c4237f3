"""Another program's SQLite database, read in one read-only transaction."""

import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from rumen.errors import BlockedError, install_hint
from rumen.sources.files.disk import open_file
from rumen.sources.files.jsonfiles import MAX_LINE_BYTES

_BUSY_SECONDS = 10
_KEY_HINT = (
    "Set RUMEN_ASTRAMEM_KEY to its key: the content of db.key in AstraMem's config folder, "
    "or the keyring entry astramem-local / db-key."
)

Row = dict[str, Any]


def is_plain_database(path: Path) -> bool:
    with open_file(path) as stream:
        return stream.read(16) == b"SQLite format 3\0"


class Database:
    def __init__(self, path: Path, tool: str, connection: Any) -> None:
        self._path, self._tool, self._connection = path, tool, connection

    def columns(self, table: str) -> set[str]:
        query = (
            "SELECT c.name FROM sqlite_master t, pragma_table_info(t.name) c"
            " WHERE t.type = 'table' AND t.name = ?"
        )
        return {name for (name,) in self._connection.execute(query, (table,))}

    def user_version(self) -> int:
        return int(self._connection.execute("PRAGMA user_version").fetchone()[0])

    def query(self, statement: str, *parameters: object) -> Iterator[tuple[Any, ...]]:
        yield from self._connection.execute(statement, parameters)

    def require(self, table: str, required: Sequence[str]) -> set[str]:
        """Return all of the table's columns."""
        present = self.columns(table)
        if missing := [name for name in required if name not in present]:
            lack = f"no column {table}.{missing[0]}" if present else f"no table {table}"
            raise BlockedError(
                f"{self._path} has {lack}, so it is no {self._tool} database that Rumen knows.",
                "Check the source's kind and path, or upgrade Rumen.",
            )
        return present

    def rows(self, table: str, required: Sequence[str], optional: Sequence[str] = ()) -> Iterator[Row]:
        """The named columns, with None for an optional one that this version lacks."""
        present, names = self.require(table, required), [*required, *optional]
        cells = (_cell(name) if name in present else "NULL" for name in names)
        query = f'SELECT {", ".join(cells)} FROM "{table}"'  # the names are Rumen's own constants
        return (dict(zip(names, map(_text, row), strict=True)) for row in self._connection.execute(query))


def _cell(name: str) -> str:
    """Text comes as bytes, because one cell that is not UTF-8 would otherwise end the query."""
    cut = f'substr(CAST("{name}" AS BLOB), 1, {MAX_LINE_BYTES})'
    return f"""CASE WHEN typeof("{name}") IN ('text', 'blob') THEN coalesce({cut}, '') ELSE "{name}" END"""


def _text(cell: object) -> object:
    return cell.decode("utf-8", "replace") if isinstance(cell, bytes) else cell


@contextmanager
def read_database(path: Path, tool: str) -> Iterator[Database]:
    try:
        with closing(_connect(path)) as connection:
            yield Database(path, tool, connection)
    except sqlite3.Error as error:
        raise _unreadable(path, tool, error) from None


@contextmanager
def read_encrypted(path: Path, tool: str, key: str | None) -> Iterator[Database]:
    if not key:
        raise BlockedError(
            f"{path} is encrypted, or is no database.",
            f"{_KEY_HINT} If it holds JSON, end its name in .json or .jsonl.",
        )
    try:
        import apsw
    except ImportError:
        apsw = None  # type: ignore[assignment]
    if not hasattr(apsw, "mc_version"):  # plain apsw has the same name, and no ciphers
        raise BlockedError(
            f"{path} is encrypted, and the package that can read it is not installed.",
            install_hint("encrypted"),
        )
    try:
        flags = apsw.SQLITE_OPEN_READONLY | apsw.SQLITE_OPEN_URI
        with closing(apsw.Connection(f"{path.absolute().as_uri()}?mode=ro", flags=flags)) as connection:
            connection.set_busy_timeout(_BUSY_SECONDS * 1000)
            connection.pragma("key", key.strip())
            _begin(connection)
            yield Database(path, tool, connection)
    except apsw.NotADBError:
        raise BlockedError(f"RUMEN_ASTRAMEM_KEY does not open {path}.", _KEY_HINT) from None
    except apsw.Error as error:
        raise _unreadable(path, tool, error) from None


def _connect(path: Path) -> sqlite3.Connection:
    try:
        return _open(path, "mode=ro")
    except sqlite3.OperationalError as error:
        # In a read-only folder SQLite cannot make its -shm file. With no -wal file there is no writer
        # and the main file holds every row, so nothing is lost by doing without.
        no_shm = error.sqlite_errorcode & 0xFF in (sqlite3.SQLITE_CANTOPEN, sqlite3.SQLITE_READONLY)
        if not no_shm or any(Path(f"{path}{end}").exists() for end in ("-wal", "-journal")):
            raise
        return _open(path, "mode=ro&immutable=1")


def _open(path: Path, options: str) -> sqlite3.Connection:
    uri = f"{path.absolute().as_uri()}?{options}"
    connection = sqlite3.connect(uri, _BUSY_SECONDS, uri=True, isolation_level=None)
    try:
        _begin(connection)
    except sqlite3.Error:
        connection.close()
        raise
    return connection


def _begin(connection: Any) -> None:
    for statement in ("PRAGMA query_only = 1", "PRAGMA trusted_schema = 0", "BEGIN"):
        connection.execute(statement)
    connection.execute("SELECT count(*) FROM sqlite_master").fetchall()  # takes the snapshot


def _unreadable(path: Path, tool: str, error: Exception) -> BlockedError:
    return BlockedError(
        f"Cannot read the {tool} database {path}: {error}.",
        f"Check that {tool} can open it, and that you may read it and its -wal and -shm files.",
    )
