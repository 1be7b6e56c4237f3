"""Each statement that reads Mnestra, built from the columns that this store has.

`m` is a memory and `s` a session throughout. Values are always parameters.
"""

from psycopg import sql

from rumen.model.sessions import DECISION_TYPES, MAX_TEXT_CHARS, SESSION_TYPE, TRANSCRIPT_TYPES
from rumen.sources.mnestra.catalogue import EDGES, ITEMS, SESSIONS, Shape

_CONTENT = f"substr(m.content, 1, {MAX_TEXT_CHARS})"
_UUID = "^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$"
_MAX_STATEMENT_CHARS = 2_000
_SESSION_TIMES = ("created_at", "started_at", "ended_at", "rumen_processed_at")


def _dated(time: str) -> str:
    """Postgres holds years that Python does not. The margin leaves room for date arithmetic."""
    return f"({time} BETWEEN '1000-01-01' AND '9000-01-01')"


def _name(*parts: str) -> str:
    return sql.Identifier(*parts).as_string().replace("%", "%%")


def _any_of(names: frozenset[str]) -> str:
    return f"({', '.join(sql.Literal(name).as_string() for name in sorted(names))})"


def _hash(text: str) -> str:
    """`model.text_hash`, computed in the server so that the text stays there."""
    return f"encode(sha256(convert_to({text}, 'UTF8')), 'hex')"


class Queries:
    def __init__(self, shape: Shape) -> None:
        self._shape = shape
        self._items = _name(shape.schema, ITEMS)
        self._sessions = _name(shape.schema, SESSIONS)

    def list_sessions(self, *, hashed: bool) -> sql.SQL:
        ended, digest = self._time("ended_at"), _hash(self._session_text()) if hashed else "''"
        return sql.SQL(
            f"SELECT {self._session_ref()}, {digest} FROM {self._sessions} s"
            f" WHERE (%(since)s::timestamptz IS NULL OR greatest(s.created_at, {ended}) >= %(since)s)"
            f" AND {self._session_shown()}"
        )

    def read_sessions(self, *, vectors: bool) -> sql.SQL:
        vector = model = "NULL"
        if vectors and "summary_embedding" in self._shape.sessions:
            vector = "s.summary_embedding::text"
            # A session's vector has no marker. The memory that the hook wrote beside it has.
            model = (
                f"(SELECT {self._model()} FROM {self._items} m WHERE {self._linked()}"
                " AND m.source_type = 'session_summary' ORDER BY m.created_at DESC LIMIT 1)"
            )
        return sql.SQL(
            f"SELECT {self._session_ref()}, {self._session_text()}, {vector}, {model} FROM {self._sessions} s"
            f" WHERE s.id = ANY (%(ids)s::uuid[]) AND {self._session_shown()}"
        )

    def memories(self) -> sql.SQL:
        return sql.SQL(f"{self._select_memories()} ORDER BY m.created_at DESC, m.id LIMIT %(limit)s")

    def read_memories(self) -> sql.SQL:
        return sql.SQL(f"{self._select_memories()} AND m.id = ANY (%(ids)s::uuid[]) ORDER BY m.id")

    def superseded(self) -> sql.SQL:
        """Superseded decisions and their successors' ids, the newest first."""
        column = "m.superseded_by" if "superseded_by" in self._shape.items else "NULL::uuid"
        successor = f"coalesce({column}, edge.source_id)"
        newest = (
            f"SELECT DISTINCT ON (e.target_id) e.target_id, e.source_id FROM {self._edges('supersedes')}"
            f" JOIN {self._items} m ON m.id = e.source_id ORDER BY e.target_id, m.created_at DESC, m.id"
        )
        return sql.SQL(
            f"SELECT {self._memory()}, {successor} FROM {self._items} m"
            f" LEFT JOIN ({newest}) edge ON edge.target_id = m.id"
            f" WHERE {successor} IS NOT NULL AND m.source_type::text IN {_any_of(DECISION_TYPES)}"
            f" AND {self._public()} AND {_dated('m.created_at')}"
            " ORDER BY m.created_at DESC, m.id LIMIT %(limit)s"
        )

    def fixes(self) -> sql.SQL:
        """Memories and their live fixes, the oldest fix first."""
        return sql.SQL(
            f"SELECT e.source_id, m.id FROM {self._edges('fixed_by')}"
            f" JOIN {self._items} m ON m.id = e.target_id WHERE {self._live()} ORDER BY m.created_at, m.id"
        )

    def misdated(self) -> sql.SQL:
        """The table, id, column and year of each time that Rumen cannot use."""
        places = [(ITEMS, "created_at")]
        places += [(SESSIONS, column) for column in _SESSION_TIMES if column in self._shape.sessions]
        selects = (
            f"SELECT '{table}', id, '{column}', extract(year FROM {column})::text"
            f" FROM {_name(self._shape.schema, table)} WHERE NOT {_dated(column)}"
            for table, column in places
        )
        return sql.SQL(f"{' UNION ALL '.join(selects)} ORDER BY 1, 2, 3")

    def retired_transcripts(self) -> sql.SQL:
        columns = self._memory(content="''")
        return sql.SQL(
            f"SELECT {columns} FROM {self._items} m WHERE m.source_type::text IN {_any_of(TRANSCRIPT_TYPES)}"
            f" AND {_dated('m.created_at')} AND NOT ({self._live()})"
        )

    def states(self) -> sql.SQL:
        return sql.SQL(
            f"SELECT m.id, {_hash(_CONTENT)}, m.project::text, m.source_type::text"
            f" FROM {self._items} m WHERE m.id = ANY (%(ids)s::uuid[]) AND {self._live()}"
            f" UNION ALL SELECT s.id, {_hash(self._session_text())}, s.project::text, '{SESSION_TYPE}'"
            f" FROM {self._sessions} s WHERE s.id = ANY (%(ids)s::uuid[]) AND {self._session_shown()}"
        )

    def nearest(self) -> sql.SQL:
        """For each of several vectors: its position among them, a close memory, and their cosine."""
        asked = "unnest(%(vectors)s::text[]::vector[]) WITH ORDINALITY asked (vector, position)"
        if self._shape.vectors_indexed:
            return sql.SQL(
                f"SELECT position, id, 1 - distance FROM {asked}, LATERAL ("
                f"SELECT m.id, m.embedding <=> vector AS distance {self._with_vectors()}"
                " ORDER BY distance LIMIT %(limit)s) nearest"
            )
        # Fetching a vector costs far more than comparing it. Adding zeros fetches it, and the two
        # OFFSETs keep the planner from doing that again for each vector that is asked about.
        return sql.SQL(
            "SELECT position, id, 1 - distance FROM ("
            "SELECT position, id, distance, row_number() OVER (PARTITION BY position ORDER BY distance) AS n"
            " FROM (SELECT m.id, m.embedding + (SELECT v - v FROM CAST((%(vectors)s::text[])[1] AS vector) v)"
            f" AS fetched {self._with_vectors()} OFFSET 0) m,"
            f" LATERAL (SELECT position, fetched <=> vector AS distance FROM {asked} OFFSET 0) pairs"
            ") ranked WHERE n <= %(limit)s"
        )

    def cosines(self) -> sql.SQL:
        return sql.SQL(
            f"SELECT m.id, 1 - (m.embedding <=> %(vector)s::vector) {self._with_vectors()}"
            " AND m.id = ANY (%(ids)s::uuid[])"
        )

    def private_names(self) -> sql.SQL:
        tagged = f"FROM {self._items} m WHERE NOT ({self._public()})"
        return sql.SQL(
            f"SELECT m.id::text {tagged} UNION SELECT {self._session_key_of_memory()} {tagged}"
            f" AND m.source_type::text IN {_any_of(TRANSCRIPT_TYPES)}"
            f" UNION SELECT {self._key()} FROM {self._sessions} s WHERE NOT ({self._untagged_session()})"
        )

    def any_memory(self) -> sql.SQL:
        return sql.SQL(f"SELECT FROM {self._items} LIMIT 1")

    def projects(self) -> sql.SQL:
        return sql.SQL(
            f"SELECT project::text FROM {self._items} UNION SELECT project::text FROM {self._sessions}"
        )

    def activity(self) -> sql.SQL:
        """Memories and sessions since a time, and how many sessions carry a vector."""
        vector = "summary_embedding" if "summary_embedding" in self._shape.sessions else "NULL"
        return sql.SQL(
            f"SELECT (SELECT count(*) FROM {self._items} WHERE created_at >= %(since)s),"
            f" count(*), count({vector}) FROM {self._sessions} s"
            f" WHERE greatest(s.created_at, {self._time('ended_at')}) >= %(since)s"
        )

    def _select_memories(self) -> str:
        return f"SELECT {self._memory()} FROM {self._items} m WHERE {self._live()}"

    def _with_vectors(self) -> str:
        marked = "metadata" in self._shape.items
        same_model = f"{self._model()} IS NOT DISTINCT FROM %(model)s::text" if marked else "true"
        return f"FROM {self._items} m WHERE m.embedding IS NOT NULL AND {same_model} AND {self._live()}"

    def _model(self) -> str:
        return "m.metadata ->> 'embedding_model'" if "metadata" in self._shape.items else "NULL::text"

    def _memory(self, content: str = _CONTENT) -> str:
        return (
            f"m.id, {content}, coalesce(m.source_type::text, ''), m.project::text,"
            f" m.created_at::timestamptz, {self._session_key_of_memory()}, {self._metadata()}"
        )

    def _metadata(self) -> str:
        """The failing line of a memory's problem, and the times at which it was saved again."""
        if "metadata" not in self._shape.items:
            return "NULL, NULL"
        return (
            f"left(m.metadata #>> '{{problem_signature,symptom}}', {_MAX_STATEMENT_CHARS}),"
            " jsonb_path_query_array(m.metadata::jsonb -> 'reinforcements', '$[*].ts')"
        )

    def _edges(self, kind: str) -> str:
        """The valid links of one kind, as `e`. A store without links has an empty set of them."""
        if not self._shape.edges:
            return "(SELECT NULL::uuid AS source_id, NULL::uuid AS target_id WHERE false) e"
        valid = "invalid_at IS NULL" if "invalid_at" in self._shape.edges else "true"
        return (
            f"(SELECT source_id, target_id FROM {_name(self._shape.schema, EDGES)}"
            f" WHERE relationship_type::text = '{kind}' AND source_id <> target_id AND {valid}) e"
        )

    def _session_key_of_memory(self) -> str:
        links = [
            f"m.{name}::text" for name in ("source_session_id", "session_id") if name in self._shape.items
        ]
        link = f"nullif(coalesce({', '.join([*links, 'NULL::text'])}), '')"
        if not links or "session_id" not in self._shape.sessions:
            return link
        # Older rows name the session's `id`, newer ones its `session_id`.
        return (
            f"coalesce(CASE WHEN {link} ~ '{_UUID}' THEN (SELECT nullif(s.session_id::text, '')"
            f" FROM {self._sessions} s WHERE s.id = ({link})::uuid) END, {link})"
        )

    def _public(self) -> str:
        return (
            "coalesce(cardinality(m.privacy_tags), 0) = 0" if "privacy_tags" in self._shape.items else "true"
        )

    def _live(self) -> str:
        tests = {
            "is_active": "m.is_active IS NOT FALSE",
            "archived": "m.archived IS NOT TRUE",
            "superseded_by": "m.superseded_by IS NULL",
        }
        present = [test for column, test in tests.items() if column in self._shape.items]
        if self._shape.edges:
            # This form is hashed once. NOT EXISTS may be planned as a loop over all links for each memory.
            present.append(f"(m.id IN (SELECT target_id FROM {self._edges('supersedes')})) IS NOT TRUE")
        return " AND ".join([*present, self._public(), "m.content IS NOT NULL", _dated("m.created_at")])

    def _time(self, column: str) -> str:
        if column not in self._shape.sessions:
            return "NULL::timestamptz"
        return f"CASE WHEN {_dated(f's.{column}')} THEN s.{column}::timestamptz END"

    def _key(self) -> str:
        own = "nullif(s.session_id::text, ''), " if "session_id" in self._shape.sessions else ""
        return f"coalesce({own}s.id::text)"

    def _session_ref(self) -> str:
        times = ", ".join(map(self._time, _SESSION_TIMES))
        path = "s.transcript_path::text" if "transcript_path" in self._shape.sessions else "NULL"
        return f"s.id, {self._key()}, s.project::text, {times}, coalesce({path}, '')"

    def _linked(self) -> str:
        tests = {
            "source_session_id": f"m.source_session_id IN ({self._key()}, s.id::text)",
            "session_id": "m.session_id = s.id",
        }
        return (
            f"({' OR '.join(test for name, test in tests.items() if name in self._shape.items) or 'false'})"
        )

    def _session_text(self) -> str:
        items = (
            f"SELECT string_agg({_CONTENT}, E'\\n\\n' ORDER BY m.created_at, m.id)"
            f" FROM {self._items} m WHERE {self._linked()} AND {self._live()}"
        )
        text = f"CASE WHEN s.summary ~ '\\S' THEN s.summary ELSE coalesce(({items}), '') END"
        return f"substr({text}, 1, {MAX_TEXT_CHARS})"

    def _untagged_session(self) -> str:
        tagged = "privacy_tags" in self._shape.sessions
        return "coalesce(cardinality(s.privacy_tags), 0) = 0" if tagged else "true"

    def _session_shown(self) -> str:
        """A session is private when the memory that holds its text is."""
        tests = [_dated("s.created_at"), self._untagged_session()]
        if "privacy_tags" in self._shape.items:
            tests.append(
                f"NOT EXISTS (SELECT FROM {self._items} m WHERE {self._linked()}"
                f" AND m.privacy_tags <> '{{}}' AND m.source_type::text IN {_any_of(TRANSCRIPT_TYPES)})"
            )
        return " AND ".join(tests)
