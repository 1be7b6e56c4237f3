"""Whether the ledger exists, is current, and is open to this role and closed to the web."""

from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager

from sqlalchemy import text

from rumen.errors import BlockedError
from rumen.ledger.database import Ledger
from rumen.ledger.tables import REVISION, VERSION_TABLE, metadata
from rumen.ledger.visibility import for_readers
from rumen.postgres import WRITABILITY, Server, require_writable
from rumen.settings import Settings

_NAMES = [*metadata.tables, VERSION_TABLE]
_NEEDED: dict[str, tuple[str, ...]] = dict.fromkeys(metadata.tables, ("SELECT", "INSERT", "UPDATE")) | {
    "rumen_jobs": ("SELECT", "INSERT", "UPDATE", "DELETE"),
    VERSION_TABLE: ("SELECT",),
}
_ROLE_HINT = "Connect as the tables' owner, or have the owner run sql/role.sql."

HOLDS_MNESTRA_OR_RUMEN = text("SELECT true FROM pg_class WHERE relname IN ('memory_items', 'rumen_jobs')")
_ACCESS = text("""
SELECT c.relname, current_user AS role, c.relrowsecurity,
       ARRAY(SELECT p FROM unnest(ARRAY['SELECT', 'INSERT', 'UPDATE', 'DELETE']) p
             WHERE has_table_privilege(c.oid, p)) AS held,
       row_security_active(c.oid) AND NOT EXISTS (
           SELECT FROM pg_policy, unnest(polroles) r
           WHERE polrelid = c.oid AND polpermissive AND polcmd IN ('r', '*')
             AND CASE WHEN r = 0 THEN true ELSE pg_has_role(r, 'USAGE') END) AS hidden,
       ARRAY(SELECT DISTINCT coalesce(r.rolname::text, 'PUBLIC')
             FROM aclexplode(c.relacl) grants LEFT JOIN pg_roles r ON r.oid = grants.grantee
             WHERE grants.grantee = 0 OR r.rolname IN ('anon', 'authenticated')) AS web_roles,
       (SELECT jsonb_object_agg(attname, attnotnull AND NOT atthasdef AND attidentity = '')
        FROM pg_attribute WHERE attrelid = c.oid AND attnum > 0 AND NOT attisdropped) AS needs_a_value
FROM unnest(CAST(:names AS text[])) name JOIN pg_class c ON c.oid = to_regclass(name)
""")


@contextmanager
def open_ledger(settings: Settings, *, writing: bool = False, whole: bool = False) -> Iterator[Ledger]:
    """A run, which is `writing` or asks for the `whole`, sees every row. Others see what settings admit."""
    with closing(Ledger(Server.of(settings), settings.lease_seconds)) as ledger:
        check_ledger(ledger, writing=writing)
        yield ledger if writing or whole else for_readers(ledger, settings, check_names=True)


def check_ledger(ledger: Ledger, *, writing: bool) -> str:
    """Return the ledger's revision."""
    tables = {row.relname: row for row in ledger.rows(_ACCESS, names=_NAMES)}
    if VERSION_TABLE not in tables:
        raise BlockedError("Rumen's tables are not set up in this database.", _how_to_set_up(ledger))
    if writing:
        require_writable(*ledger.rows(text(WRITABILITY))[0])
    for name in _NAMES:
        if name not in tables:
            raise BlockedError(
                f"The table {name} is missing, although Rumen was migrated here.",
                "Restore it from a backup, or uninstall Rumen's tables and run `rumen migrate`.",
            )
        row = tables[name]
        if lacking := [need for need in (_NEEDED[name] if writing else ["SELECT"]) if need not in row.held]:
            raise BlockedError(f"The role {row.role} lacks {', '.join(lacking)} on {name}.", _ROLE_HINT)
        if row.hidden:
            raise BlockedError(
                f"Row security hides every row of {name} from the role {row.role}.", _ROLE_HINT
            )
    revision: str = ledger.rows(text(f"SELECT coalesce(max(version_num), '') FROM {VERSION_TABLE}"))[0][0]
    refuse_later_release(revision)
    if revision < REVISION:
        raise BlockedError(
            f"Rumen's tables are at migration {revision or 'none'}, and this version needs {REVISION}.",
            "Run `rumen migrate`.",
        )
    for name, table in metadata.tables.items():
        _check_columns(name, set(table.c.keys()), tables[name].needs_a_value, writing=writing)
    return revision


def refuse_later_release(revision: str) -> None:
    """This release would rewrite rows without what a later one keeps in them."""
    if revision > REVISION:
        raise BlockedError(
            f"Rumen's tables are at migration {revision}, and this version knows only {REVISION}.",
            "Upgrade Rumen on this machine.",
        )


def _how_to_set_up(ledger: Ledger) -> str:
    server = ledger.server
    if server.mix_up:
        return server.mix_up
    if server.general_variable and not ledger.rows(HOLDS_MNESTRA_OR_RUMEN):
        return (
            f"{server.general_variable} names it, and it holds no Mnestra, so it may be an application's. "
            "Run `rumen setup` for a ledger on this machine, or name Rumen's database in RUMEN_DATABASE_URL."
        )
    require_writable(*ledger.rows(text(WRITABILITY))[0])  # or `migrate` would refuse in its turn
    return "Run `rumen migrate`."


def _check_columns(table: str, known: set[str], needs_a_value: Mapping[str, bool], *, writing: bool) -> None:
    """`needs_a_value` has each column that the table has, and whether an INSERT must name it."""
    if missing := sorted(known - needs_a_value.keys()):
        raise BlockedError(
            f"The table {table} lacks {', '.join(missing)}, although Rumen was migrated here.",
            "Restore the table from a backup, or add that again: `rumen migrate --sql` shows how.",
        )
    if writing and (
        foreign := [name for name, needed in needs_a_value.items() if needed and name not in known]
    ):
        raise BlockedError(
            f"The table {table} needs a value for {', '.join(foreign)}, which is not Rumen's.",
            "Give that column a default, or let it be NULL.",
        )


def protections_missing(ledger: Ledger) -> list[str]:
    """The statements that would close the tables to Supabase's REST API again."""
    statements = []
    for row in ledger.rows(_ACCESS, names=_NAMES):
        if row.web_roles:
            statements.append(f"REVOKE ALL ON {row.relname} FROM {', '.join(row.web_roles)};")
        if not row.relrowsecurity:
            statements.append(f"ALTER TABLE {row.relname} ENABLE ROW LEVEL SECURITY;")
    return statements
