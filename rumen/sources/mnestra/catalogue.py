"""What this store has, learnt from the catalogue feature by feature."""

from collections.abc import Sequence
from dataclasses import dataclass

from psycopg import sql

from rumen.errors import BlockedError
from rumen.sources.mnestra.reader import Reader

SEARCH = "memory_hybrid_search"

# What each known argument gets. Every one is named in the call, which tells overloads apart.
_ARGUMENTS: dict[str, sql.Composable] = {
    "query_text": sql.Placeholder("text"),
    "query_embedding": sql.Placeholder("vector"),
    "limit_count": sql.Placeholder("limit"),
    "project_filter": sql.NULL,
    "match_count": sql.Placeholder("limit"),
    "full_text_weight": sql.Literal(1),
    # Older stores rank by a NULL embedding, in arbitrary order, unless this is 0.
    "semantic_weight": sql.Placeholder("semantic_weight"),
    "rrf_k": sql.Literal(60),
    "filter_project": sql.NULL,
    "filter_source_type": sql.NULL,
    "p_branch_limit": sql.Literal(60),
    "p_decay_profile": sql.Literal("solved-problem"),  # old fixes fade the least
    "recency_weight": sql.Literal(0),
    "decay_days": sql.Literal(365),
}
_EXPECTED = (
    f"{SEARCH}(query_text, query_embedding, limit_count, project_filter) returning id and similarity, or "
    f"Mnestra's {SEARCH}(query_text, query_embedding, match_count, ...) returning id and score"
)


@dataclass(frozen=True)
class Signature:
    schema: str
    arguments: dict[str, str]  # name to type, in order
    defaults: int
    results: frozenset[str]
    executable: bool
    declared: str

    @property
    def named(self) -> list[str]:
        return [name for name in self.arguments if name in _ARGUMENTS]

    @property
    def gives_similarity(self) -> bool:
        return "similarity" in self.results

    def accepts(self, names: Sequence[str]) -> bool:
        required = list(self.arguments)[: len(self.arguments) - self.defaults]
        return set(required) <= set(names) <= set(self.arguments)

    def known(self) -> bool:
        return (
            {"query_text", "query_embedding"} <= set(self.arguments)
            and bool({"limit_count", "match_count"} & set(self.arguments))
            and self.accepts(self.named)
            and "id" in self.results
            and bool({"similarity", "score"} & self.results)
        )

    def call(self) -> sql.Composed:
        arguments = sql.SQL(", ").join(
            sql.SQL("{} => {}::{}").format(
                sql.Identifier(name), _ARGUMENTS[name], verbatim(self.arguments[name])
            )
            for name in self.named
        )
        number = sql.Identifier("similarity" if self.gives_similarity else "score")
        return sql.SQL("SELECT id, {number}::float8 FROM {function}({arguments}) ORDER BY 2 DESC, 1").format(
            number=number,
            function=verbatim(sql.Identifier(self.schema, SEARCH).as_string()),
            arguments=arguments,
        )


def verbatim(quoted_name: str) -> sql.SQL:
    """A name as the catalogue spells it, in which a % must not pass for a parameter."""
    return sql.SQL(quoted_name.replace("%", "%%"))


def choose(overloads: Sequence[Signature]) -> Signature:
    """The longest known overload. A shorter one beside it cannot be called in any spelling."""
    known = [overload for overload in overloads if overload.known()]
    best = max(known, key=lambda form: (len(form.named), "p_branch_limit" in form.arguments), default=None)
    if best and sum(overload.accepts(best.named) for overload in overloads) == 1:
        return best
    found = " and ".join(overload.declared for overload in overloads) or "no function of that name"
    raise BlockedError(
        f"Rumen cannot call this store's search. Expected {_EXPECTED}. Found {found}.",
        "Drop the overload that Mnestra no longer uses."
        if best
        else "Apply Mnestra's migrations, or upgrade Rumen.",
    )


ITEMS, SESSIONS, EDGES = "memory_items", "memory_sessions", "memory_relationships"
ROLE_HINT = "Connect as the tables' owner, or have the owner run sql/role.sql and connect as rumen_worker."
_REQUIRED = {
    SESSIONS: ("id", "project", "summary", "created_at"),
    ITEMS: ("id", "content", "source_type", "project", "created_at"),
}
_EDGE_COLUMNS = frozenset({"source_id", "target_id", "relationship_type"})

# Both tables wherever they are, those on the search path first.
_TABLES = """
SELECT n.nspname, c.relname, array_position(current_schemas(false), n.nspname) IS NOT NULL,
       ARRAY(SELECT attname::text FROM pg_attribute
             WHERE attrelid = c.oid AND attnum > 0 AND NOT attisdropped ORDER BY attnum)
FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
WHERE c.relname IN (%(items)s, %(sessions)s) AND c.relkind IN ('r', 'p', 'v', 'm', 'f')
ORDER BY array_position(current_schemas(false), n.nspname), 1
"""
_COLUMNS = """
SELECT attname::text FROM pg_attribute JOIN pg_class c ON c.oid = attrelid
JOIN pg_namespace n ON n.oid = c.relnamespace
WHERE n.nspname = %(schema)s AND c.relname = %(table)s AND attnum > 0 AND NOT attisdropped
"""
# Every overload, those beside the tables first. Results are OUT arguments or a row type's columns.
_SEARCHES = """
SELECT n.nspname, p.proargnames, p.proargmodes::text[], p.pronargdefaults,
       ARRAY(SELECT format_type(t, NULL) FROM unnest(p.proargtypes) t),
       ARRAY(SELECT attname::text FROM pg_attribute JOIN pg_type t ON t.typrelid = attrelid
             WHERE t.oid = p.prorettype AND attnum > 0),
       has_function_privilege(p.oid, 'EXECUTE') AND has_schema_privilege(n.oid, 'USAGE'),
       p.proname || '(' || pg_get_function_identity_arguments(p.oid) || ')'
FROM pg_proc p JOIN pg_namespace n ON n.oid = p.pronamespace
WHERE p.proname = %(search)s
ORDER BY n.nspname <> %(schema)s, array_position(current_schemas(false), n.nspname), 1, p.oid
"""
_VECTOR_SCHEMA = """
SELECT n.nspname, has_schema_privilege(n.oid, 'USAGE')
FROM pg_extension e JOIN pg_namespace n ON n.oid = e.extnamespace WHERE e.extname = 'vector'
"""
_KEYWORD_INDEX = """
SELECT FROM pg_indexes WHERE schemaname = %(schema)s AND tablename = %(table)s
   AND (indexdef LIKE '%%to_tsvector(%%' OR substring(indexdef FROM 'USING gin \\((\\w+)\\)') IN (
        SELECT column_name FROM information_schema.columns
        WHERE table_schema = %(schema)s AND table_name = %(table)s AND udt_name = 'tsvector'))
"""
_VECTOR_INDEX = """
SELECT FROM pg_indexes
WHERE schemaname = %(schema)s AND tablename = %(table)s AND indexdef LIKE '%%vector_cosine_ops%%'
"""
# May the role read the table, and what do the policies that apply to it let through?
_ACCESS = """
SELECT current_user, has_schema_privilege(n.oid, 'USAGE') AND has_table_privilege(c.oid, 'SELECT'),
       row_security_active(c.oid), policies.permits, policies.permits_all, pg_relation_size(c.oid) > 0
FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace, LATERAL (
    SELECT bool_or(polpermissive) AS permits,
           bool_or(pg_get_expr(polqual, polrelid) = 'true') AND bool_and(polpermissive) AS permits_all
    FROM pg_policy
    WHERE polrelid = c.oid AND polcmd IN ('r', '*')
      AND EXISTS (SELECT FROM unnest(polroles) r
                  WHERE CASE WHEN r = 0 THEN true ELSE pg_has_role(r, 'USAGE') END)
) policies
WHERE n.nspname = %(schema)s AND c.relname = %(table)s
"""


class NoMnestraError(BlockedError):
    """The database holds neither of Mnestra's tables."""


@dataclass(frozen=True)
class Shape:
    schema: str
    items: frozenset[str]
    sessions: frozenset[str]
    search: Signature
    search_indexed: bool
    vectors_indexed: bool
    vector_schema: str | None
    vectors_usable: bool
    edges: frozenset[str]  # the columns of the links between memories; none where they cannot be read
    edges_hidden: bool  # the store has such links, and this role may not see them

    @property
    def generation(self) -> str:
        """For people only: no decision rests on it."""
        if self.search.gives_similarity:
            return "the v0.1 contract"
        if "privacy_tags" in self.items and "p_branch_limit" in self.search.arguments:
            return "Mnestra 036 or later"
        return "Mnestra 018 or later" if "source_session_id" in self.items else "Mnestra 002 or later"


def inspect(reader: Reader) -> Shape:
    schema, columns = _tables(reader)
    vector_schema, usable = next(iter(reader.rows(_VECTOR_SCHEMA)), (None, False))
    edges = frozenset(name for (name,) in reader.rows(_COLUMNS, {"schema": schema, "table": EDGES}))
    has_edges = edges >= _EDGE_COLUMNS
    sees_edges = has_edges and _may_read(reader, schema, EDGES)
    return Shape(
        schema,
        frozenset(columns[ITEMS]),
        frozenset(columns[SESSIONS]),
        choose(_overloads(reader, schema)),
        bool(reader.rows(_KEYWORD_INDEX, {"schema": schema, "table": ITEMS})),
        bool(reader.rows(_VECTOR_INDEX, {"schema": schema, "table": ITEMS})),
        vector_schema,
        usable,
        edges if sees_edges else frozenset(),
        edges_hidden=has_edges and not sees_edges,
    )


def check_privileges(reader: Reader, shape: Shape) -> None:
    lacking = []
    for table in _REQUIRED:
        role, readable, *_ = reader.rows(_ACCESS, {"schema": shape.schema, "table": table})[0]
        if not readable:
            lacking.append(f"SELECT on {shape.schema}.{table}")
    if not shape.search.executable:
        lacking.append(f"EXECUTE on {SEARCH} (lost whenever Mnestra recreates it)")
    if shape.vector_schema and not shape.vectors_usable:
        lacking.append(f"USAGE on the schema {shape.vector_schema}")
    if lacking:
        raise BlockedError(f"The role {role} lacks {' and '.join(lacking)}.", ROLE_HINT)


def check_row_security(reader: Reader, shape: Shape) -> None:
    """Hidden rows look like an empty store, which would make every run green and useless."""
    for table in _REQUIRED:
        if _rows_hidden(reader, shape.schema, table):
            role = reader.rows("SELECT current_user")[0][0]
            name = sql.Identifier(shape.schema, table).as_string()
            raise BlockedError(
                f"Row security hides every row of {table} from the role {role}.",
                f"{ROLE_HINT} Or add a policy: CREATE POLICY rumen_read ON {name} "
                f"FOR SELECT TO {sql.Identifier(role).as_string()} USING (true);",
            )


def _may_read(reader: Reader, schema: str, table: str) -> bool:
    _, readable, *_ = reader.rows(_ACCESS, {"schema": schema, "table": table})[0]
    return readable and not _rows_hidden(reader, schema, table)


def _rows_hidden(reader: Reader, schema: str, table: str) -> bool:
    *_, active, permits, permits_all, has_data = reader.rows(_ACCESS, {"schema": schema, "table": table})[0]
    if not active or permits_all:
        return False
    any_row = sql.SQL("SELECT FROM {} LIMIT 1").format(verbatim(sql.Identifier(schema, table).as_string()))
    return not permits or (has_data and not reader.rows(any_row))


def _tables(reader: Reader) -> tuple[str, dict[str, list[str]]]:
    rows = reader.rows(_TABLES, {"items": ITEMS, "sessions": SESSIONS})
    if not rows:
        raise NoMnestraError(
            f"Expected the tables {SESSIONS} and {ITEMS} in {reader.server.address}, and found neither.",
            reader.server.mix_up
            or "Point the database URL at Mnestra, or name another source with --source.",
        )
    schemas: dict[str, dict[str, list[str]]] = {}
    for schema, table, _, names in rows:
        schemas.setdefault(schema, {})[table] = names
    whole = [schema for schema, tables in schemas.items() if len(tables) == len(_REQUIRED)] or list(schemas)
    if len(whole) > 1 and not any(on_path for schema, _, on_path, _ in rows if schema == whole[0]):
        raise BlockedError(
            f"Mnestra's tables are in several schemas: {', '.join(whole)}.",
            "Put the right one on the role's search path: ALTER ROLE ... SET search_path = ...",
        )
    tables = schemas[whole[0]]
    for table, required in _REQUIRED.items():
        if table not in tables:
            raise BlockedError(
                f"Expected the table {table} in the schema {whole[0]}, and found only {', '.join(tables)}.",
                "Apply Mnestra's migrations.",
            )
        if missing := [name for name in required if name not in tables[table]]:
            raise BlockedError(
                f"Expected {table} to have the column {', '.join(missing)}, "
                f"and found {', '.join(tables[table])}.",
                "Apply Mnestra's migrations, or upgrade Rumen.",
            )
    return whole[0], tables


def _overloads(reader: Reader, schema: str) -> list[Signature]:
    overloads = []
    rows = reader.rows(_SEARCHES, {"search": SEARCH, "schema": schema})
    for home, names, modes, defaults, types, columns, executable, declared in rows:
        names = [name or f"${n}" for n, name in enumerate(names or [""] * len(types))]
        declared_as = list(zip(names, modes or "i" * len(names), strict=True))
        inputs = dict(zip((name for name, mode in declared_as if mode in "ibv"), types, strict=True))
        results = frozenset({*columns, *(name for name, mode in declared_as if mode in "obt")})
        if home == rows[0][0]:
            overloads.append(Signature(home, inputs, defaults, results, executable, declared))
    return overloads
