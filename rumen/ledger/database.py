"""Transactions on the ledger. No lock or setting outlives one, so they work behind a pooler."""

import re
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from copy import copy
from datetime import UTC, datetime
from typing import Any
from uuid import UUID

import psycopg
from sqlalchemy import Connection, Select, Table, Uuid, all_, create_engine, func, literal, select, text
from sqlalchemy.dialects.postgresql import ARRAY
from sqlalchemy.exc import DBAPIError

from rumen.errors import OutageError, UsageError
from rumen.ledger.tables import insights, questions
from rumen.postgres import Server, statement_hint
from rumen.projects import ProjectRules

LOCK_KEY = int.from_bytes(b"rumen")
# The database's clock, read when the statement runs: `now()` would be from before the wait for the lock.
NOW = func.clock_timestamp()


class Ledger:
    def __init__(self, server: Server, lease_seconds: float = 120) -> None:
        self.server = server
        self.lease_seconds = lease_seconds
        self.privacy = ProjectRules()  # what this view of the ledger keeps to
        self.hidden: frozenset[UUID] = frozenset()
        self._engine = create_engine(
            "postgresql+psycopg://",
            creator=lambda: server.connect(autocommit=False),
            use_native_hstore=False,
            hide_parameters=True,
            pool_pre_ping=True,
        )

    @contextmanager
    def transaction(self, *, read_only: bool = False) -> Iterator[Connection]:
        timeout = self.server.query_timeout_ms
        # The server disconnects a frozen worker well before the workers that wait for its lock time out.
        idle = max(1_000, int(min(self.lease_seconds * 1000, timeout / 3)))
        try:
            with self._engine.begin() as connection:
                connection.exec_driver_sql(
                    f"SET TRANSACTION ISOLATION LEVEL READ COMMITTED{', READ ONLY' if read_only else ''};"
                    f" SET LOCAL statement_timeout = {timeout}; SET LOCAL lock_timeout = {timeout};"
                    f" SET LOCAL idle_in_transaction_session_timeout = {timeout if read_only else idle};"
                    " SET LOCAL jit = off; SET LOCAL DateStyle = ISO; SET LOCAL IntervalStyle = postgres;"
                    " SET LOCAL standard_conforming_strings = on"
                )
                yield connection
        except (DBAPIError, psycopg.Error) as error:
            cause = getattr(error, "orig", error)
            message = f"Rumen's tables could not be used: {self.server.describe(cause)}."
            raise OutageError(message, statement_hint(cause)) from None

    @contextmanager
    def locked(self) -> Iterator[Connection]:
        """A transaction that one worker at a time may hold. Its statements must return little.

        A worker that freezes while it receives a large result meets no timeout, and blocks everyone.
        """
        with self.transaction() as connection:
            # In a statement of its own, so that the next one sees what the last holder committed.
            connection.execute(text(f"SELECT pg_advisory_xact_lock({LOCK_KEY})"))
            yield connection

    def hiding(self, ids: Collection[UUID], privacy: ProjectRules) -> "Ledger":
        """A view of the same ledger, in which `rows` leaves out these insights and questions."""
        view = copy(self)
        view.privacy, view.hidden = privacy, self.hidden.union(ids)
        return view

    def whole(self) -> "Ledger":
        view = copy(self)
        view.hidden = frozenset()
        return view

    def rows(self, statement: Any, **parameters: object) -> list[Any]:
        with self.transaction(read_only=True) as connection:
            return list(connection.execute(self.without_hidden(statement), parameters))

    def without_hidden(self, statement: Any) -> Any:
        """This reaches neither a subquery nor SQL text, so readers select insights and questions plainly."""
        if not (self.hidden and isinstance(statement, Select)):
            return statement
        ids = all_(literal(list(self.hidden), ARRAY(Uuid)))
        read = [table for table in (insights, questions) if table in statement.get_final_froms()]
        return statement.where(*(table.c.id != ids for table in read))

    def now(self) -> datetime:
        now: datetime = self.rows(select(NOW))[0][0]
        return now.astimezone(UTC)

    def resolve(self, table: Table, prefix: str) -> UUID:
        """The id of the one row whose id starts with `prefix`."""
        noun = table.name.removeprefix("rumen_")
        hint = f"`rumen {noun}` lists them."
        digits = prefix.strip().lower().replace("-", "")
        if not re.fullmatch(r"[0-9a-f]{1,32}", digits):
            raise UsageError("An id is a UUID, or its first few characters.", hint)
        lowest, highest = UUID(digits.ljust(32, "0")), UUID(digits.ljust(32, "f"))
        found = self.rows(select(table.c.id).where(table.c.id.between(lowest, highest)).limit(2))
        if not found:
            raise UsageError(f"No {noun[:-1]} has an id that starts with {prefix.strip()}.", hint)
        if len(found) > 1:
            raise UsageError(
                f"Several {noun} have an id that starts with {prefix.strip()}.", "Give more of it."
            )
        id_: UUID = found[0].id
        return id_

    def close(self) -> None:
        self._engine.dispose()
