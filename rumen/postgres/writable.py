"""Whether a database can take what Rumen writes."""

from rumen.errors import BlockedError
from rumen.postgres.advice import READ_ONLY_HINT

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
