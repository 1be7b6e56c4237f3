"""Mnestra as a `MemoryStore`. It alone has a search of its own, and perhaps vectors."""

import math
import time
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cached_property
from uuid import UUID

from psycopg import sql

from rumen.errors import BlockedError, OutageError, SessionError
from rumen.model.keys import text_hash
from rumen.model.sessions import Memory, Origin, Replacement, Session, SessionRef, last_successors
from rumen.postgres import Server
from rumen.sources.mnestra import catalogue
from rumen.sources.mnestra.queries import Queries
from rumen.sources.mnestra.reader import QueryError, Reader, Row
from rumen.sources.protocol import Skip, SourceState

UNINDEXED_SEARCH_SECONDS = 10.0
_ECHO_CHARS = 12
_MAX_REPLACEMENTS = 5_000
# A query that no session is to blame for. If it fails too, the search is broken for all of them.
_NEUTRAL_QUERY = "error"


@dataclass(frozen=True, slots=True)
class SearchHit:
    """A row of the store's own search. It may be private or dead: `read_memories` tells."""

    id: UUID
    similarity: float | None  # None where the store returns only a rank


@dataclass(frozen=True)
class Activity:
    memories: int
    sessions: int
    sessions_with_vector: int


class Mnestra:
    origin = Origin()

    def __init__(
        self, server: Server, scorer: str = "auto", budget: float = UNINDEXED_SEARCH_SECONDS
    ) -> None:
        self._reader = Reader(server)
        try:
            self.shape = shape = catalogue.inspect(self._reader)
            catalogue.check_privileges(self._reader, shape)
            catalogue.check_row_security(self._reader, shape)
            if scorer == "store" and not self.gives_similarity:
                raise BlockedError(
                    "RUMEN_SCORER is store, but this store's search returns a rank, not a similarity.",
                    "Set RUMEN_SCORER to auto.",
                )
            self._queries = Queries(shape)
            self.skips: Sequence[Skip] = [
                _misdated(*row) for row in self._reader.rows(self._queries.misdated())
            ]
        except BaseException:
            self.close()
            raise
        self._reader.schemas = tuple(filter(None, (shape.schema, shape.vector_schema)))
        self._search = shape.search.call()
        indispensable = self.gives_similarity and scorer != "rumen"
        self._seconds_left = math.inf if shape.search_indexed or indispensable else budget

    @property
    def gives_similarity(self) -> bool:
        return self.shape.search.gives_similarity

    @property
    def search_budget_spent(self) -> bool:
        """An unindexed search has used its time for this run, and `search` now returns nothing."""
        return self._seconds_left <= 0

    def list_sessions(self, since: datetime | None, *, hashed: bool = True) -> list[SessionRef]:
        """Without `hashed` the store reads no text, and each `text_hash` is empty."""
        rows = self._reader.rows(self._queries.list_sessions(hashed=hashed), {"since": since})
        return [_ref(row, row[-1]) for row in rows]

    def read_sessions(self, ids: Collection[UUID], *, vectors: bool = False) -> list[Session]:
        rows = self._reader.rows(self._queries.read_sessions(vectors=vectors), {"ids": list(ids)})
        return [Session(_ref(row, text_hash(row[-3])), *row[-3:]) for row in rows]

    def memories(self, limit: int) -> Iterator[Memory]:
        fixes = self._fixes  # before the stream, which would keep the connection busy
        return (
            _memory(row, fixes) for row in self._reader.stream(self._queries.memories(), {"limit": limit})
        )

    def read_memories(self, ids: Collection[UUID]) -> list[Memory]:
        rows = self._reader.rows(self._queries.read_memories(), {"ids": list(ids)})
        return [_memory(row, self._fixes) for row in rows]

    def replacements(self) -> list[Replacement]:
        rows = self._reader.rows(self._queries.superseded(), {"limit": _MAX_REPLACEMENTS})
        last = last_successors({row[0]: row[-1] for row in rows})
        live = {memory.id: memory for memory in self.read_memories(set(last.values()))}
        replaced = (_memory(row, self._fixes) for row in rows)
        return [Replacement(old, live[last[old.id]]) for old in replaced if last[old.id] in live]

    def states(self, ids: Collection[UUID]) -> Mapping[UUID, SourceState | None]:
        rows = self._reader.rows(self._queries.states(), {"ids": list(ids)})
        return dict.fromkeys(ids) | {row[0]: SourceState(*row[1:]) for row in rows}

    def states_despite_damage(self, quotes: Mapping[UUID, str]) -> Mapping[UUID, SourceState | None]:
        return {}  # it is read whole or not at all

    def knows_any(self, ids: Collection[UUID]) -> bool:
        return False  # it has one origin, and never moves

    def has_expired(self, id_: UUID, date: datetime) -> bool:
        return False

    def whole_text(self, id_: UUID) -> str:
        return ""

    def retired_transcripts(self) -> list[Memory]:
        """The sessions' memories that are no longer live, without their text."""
        return [_memory(row, {}) for row in self._reader.rows(self._queries.retired_transcripts())]

    def search(self, text: str, limit: int, vector: str | None = None) -> list[SearchHit]:
        """Best first. Raises `SessionError` if only this query fails, else `OutageError`."""
        if self.search_budget_spent:
            return []
        allowed_ms = self._reader.server.query_timeout_ms
        timeout_ms = math.ceil(min(allowed_ms, self._seconds_left * 1000))
        started = time.monotonic()
        try:
            rows = self._call_search(text, limit, vector, timeout_ms)
        except QueryError as error:
            if not (error.timed_out and timeout_ms < allowed_ms):
                raise self._blame(error, text) from None
            self._seconds_left, rows = 0, []
        self._seconds_left -= time.monotonic() - started
        if self.gives_similarity:
            return [
                SearchHit(id_, min(number, 1.0)) for id_, number in rows if number is not None and number >= 0
            ]
        return [
            SearchHit(id_, None) for id_, score in rows if score
        ]  # older stores pad with rows that score 0

    def nearest(self, vectors: Sequence[str], model: str | None, limit: int) -> list[dict[UUID, float]]:
        """For each vector, the cosines of the closest live memories with vectors of the same model."""
        found: list[dict[UUID, float]] = [{} for _ in vectors]
        query = self._queries.nearest()
        for position, id_, cosine in self._cosines(query, vectors=list(vectors), model=model, limit=limit):
            found[position - 1][id_] = cosine
        return found

    def cosines(self, vector: str, model: str | None, ids: Collection[UUID]) -> dict[UUID, float]:
        """The cosines of those of the memories whose vectors come from the same model."""
        rows = self._cosines(self._queries.cosines(), vector=vector, model=model, ids=list(ids))
        return {row[0]: row[1] for row in rows}

    def private_names(self) -> set[str]:
        """The ids of private memories and the keys of private sessions."""
        return {name for (name,) in self._reader.rows(self._queries.private_names()) if name}

    def is_empty(self) -> bool:
        """No memory at all, live or not, as in the middle of a restore."""
        return not self._reader.rows(self._queries.any_memory())

    def projects(self) -> set[str]:
        return {name for (name,) in self._reader.rows(self._queries.projects()) if name}

    def activity(self, since: datetime) -> Activity:
        return Activity(*self._reader.rows(self._queries.activity(), {"since": since})[0])

    def check_search(self) -> None:
        try:
            self._call_search(_NEUTRAL_QUERY, 1, None, None)
        except QueryError as error:
            raise OutageError(
                f"The store's search fails for every query: {error.reason}.",
                "Raise RUMEN_DB_QUERY_TIMEOUT_MS." if error.timed_out else "Repair memory_hybrid_search.",
            ) from None

    def close(self) -> None:
        self._reader.close()

    @cached_property
    def _fixes(self) -> dict[UUID, UUID]:
        """Each memory's newest fix."""
        rows = self._reader.rows(self._queries.fixes()) if self.shape.edges else []
        return {row[0]: row[1] for row in rows}

    def _call_search(self, text: str, limit: int, vector: str | None, timeout_ms: int | None) -> list[Row]:
        parameters = {"text": text, "vector": vector, "limit": limit, "semantic_weight": int(bool(vector))}
        return self._reader.rows(self._search, parameters, timeout_ms=timeout_ms)

    def _blame(self, error: QueryError, text: str) -> SessionError:
        self.check_search()
        # The server may quote the query, which is the session's text and belongs in no log.
        reason = error.reason
        starts = range(len(reason) - _ECHO_CHARS + 1)
        echo = next((at for at in starts if reason[at : at + _ECHO_CHARS] in text), None)
        return SessionError(f"The store's search failed: {reason if echo is None else reason[:echo] + '…'}.")

    def _cosines(self, query: sql.SQL, **parameters: object) -> list[Row]:
        if "embedding" not in self.shape.items:
            return []
        # A vector of zeros has no direction: pgvector answers NaN.
        return [row for row in self._reader.rows(query, parameters) if not math.isnan(row[-1])]


def _ref(row: Row, hashed: str) -> SessionRef:
    created, started, ended, marked = (time and time.astimezone(UTC) for time in row[3:7])
    return SessionRef(row[0], row[1], row[2], hashed, created, started, ended, marked, transcript_path=row[7])


def _memory(row: Row, fixes: Mapping[UUID, UUID]) -> Memory:
    id_, content, source_type, project, created_at, session_key, statement, stamps = row[:8]
    return Memory(
        id_,
        content,
        source_type,
        project,
        created_at.astimezone(UTC),
        session_key,
        statement=statement or "",
        fixed_by=fixes.get(id_) if fixes else None,
        saved_again=_times(stamps) if stamps else (),
    )


def _times(stamps: list[object]) -> tuple[datetime, ...]:
    """Metadata is free-form, so what is no past time is passed over."""
    times = set()
    for stamp in stamps:
        with suppress(ValueError, OverflowError):
            time = datetime.fromisoformat(str(stamp))
            times.add(time.replace(tzinfo=time.tzinfo or UTC).astimezone(UTC))
    now = datetime.now(UTC)
    return tuple(sorted(time for time in times if 0 < time.timestamp() <= now.timestamp()))


def _misdated(table: str, id_: UUID, column: str, year: str) -> Skip:
    outcome = "the row is left out" if column == "created_at" else "that time is ignored"
    return Skip(f"{table} {id_}", None, f"its {column} is in the year {year}, so {outcome}")
