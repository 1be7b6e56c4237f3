"""What to do about each kind of error that a server gives."""

import re

from rumen.errors import BlockedError, OutageError, RumenError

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
