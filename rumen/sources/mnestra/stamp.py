"""A quick way to see that Mnestra has not changed, without reading its text."""

from psycopg import sql

from rumen.sources.mnestra.catalogue import EDGES, ITEMS, SESSIONS, Shape
from rumen.sources.mnestra.reader import QueryError, Reader

# `xmin` is the transaction that last wrote a row, so any insert, update or delete changes one of the two.
_STAMP = sql.SQL("SELECT count(*), sum(xmin::text::bigint) FROM {}")


def mnestra_stamp(reader: Reader, shape: Shape) -> object | None:
    """Equal for as long as no row is written. None where that cannot be told, as for a view."""
    tables = (ITEMS, SESSIONS, EDGES) if shape.edges else (ITEMS, SESSIONS)
    try:
        return [reader.rows(_STAMP.format(sql.Identifier(shape.schema, table))) for table in tables]
    except QueryError:
        return None
