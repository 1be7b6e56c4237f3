"""Apply the Alembic migrations, or print them."""

import io
from contextlib import closing
from dataclasses import dataclass

from alembic import command
from alembic.config import Config
from alembic.script import ScriptDirectory
from sqlalchemy import Connection, text

from rumen.bundled import bundled
from rumen.errors import BlockedError, OutageError
from rumen.ledger.access import HOLDS_MNESTRA_OR_RUMEN, refuse_later_release
from rumen.ledger.database import LOCK_KEY, Ledger
from rumen.ledger.tables import REVISION, VERSION_TABLE
from rumen.postgres import WRITABILITY, Server, require_writable

# Tables further down the search path are adopted where they are, not shadowed by new ones.
_STAY_WITH_EXISTING = text("""
SELECT set_config('search_path', relnamespace::regnamespace::text, true)
FROM pg_class WHERE oid = to_regclass('rumen_jobs')
""")


@dataclass(frozen=True)
class Migration:
    revision: str
    applied: bool
    adopted_insights: int | None = None  # None unless the TypeScript Rumen's tables were there


def migrate(server: Server) -> Migration:
    """Apply what is due in one locked transaction, so that two calls at once cannot clash."""
    try:
        with closing(Ledger(server)) as ledger, ledger.locked() as connection:
            connection.execute(_STAY_WITH_EXISTING)
            before = _scalar(connection, VERSION_TABLE, "max(version_num)")
            refuse_later_release(str(before or ""))
            if before == REVISION:
                return Migration(str(before), applied=False)
            if server.mix_up and not connection.scalar(HOLDS_MNESTRA_OR_RUMEN):
                raise BlockedError(
                    f"{server.address} holds neither Mnestra nor Rumen's tables.", server.mix_up
                )
            require_writable(*connection.execute(text(WRITABILITY)).one())
            adopted = None if before else _scalar(connection, "rumen_insights", "count(*)")
            config = _config()
            config.attributes["connection"] = connection
            command.upgrade(config, "head")
    except OutageError as error:
        if "permission denied" in error.message or "must be owner" in error.message:
            raise BlockedError(error.message, "Run `rumen migrate` as the owner of the tables.") from None
        raise
    return Migration(REVISION, True, None if adopted is None else int(adopted))


def holds_mnestra_or_rumen(server: Server) -> bool:
    with closing(Ledger(server)) as ledger:
        return bool(ledger.rows(HOLDS_MNESTRA_OR_RUMEN))


def migrations_due(server: Server) -> list[str]:
    """What each would do, in a line."""
    with closing(Ledger(server)) as ledger, ledger.transaction() as connection:
        now = str(_scalar(connection, VERSION_TABLE, "max(version_num)") or "")
    steps = reversed(list(ScriptDirectory.from_config(_config()).walk_revisions()))
    return [f"{step.revision}  {step.doc.splitlines()[0]}" for step in steps if step.revision > now]


def migration_sql() -> str:
    """One script for a database at any revision: it skips the steps that were applied before."""
    config, steps = _config(), []
    for step in reversed(list(ScriptDirectory.from_config(config).walk_revisions())):
        config.output_buffer = script = io.StringIO()
        command.upgrade(config, f"{step.down_revision or 'base'}:{step.revision}", sql=True)
        due = f"to_regclass('{VERSION_TABLE}') IS NULL"
        if step.down_revision:
            due = f"(SELECT max(version_num) FROM {VERSION_TABLE}) = '{step.down_revision}'"
        steps.append(
            f"DO $step$ BEGIN IF {due} THEN EXECUTE $sql$\n\n{script.getvalue()}$sql$; END IF; END $step$"
        )
    statements = ["BEGIN", f"SELECT pg_advisory_xact_lock({LOCK_KEY})", _STAY_WITH_EXISTING.text.strip()]
    return ";\n\n".join([*statements, *steps, "COMMIT;\n"])


def _config() -> Config:
    config = Config()
    config.set_main_option("script_location", str(bundled("alembic")).replace("%", "%%"))
    return config


def _scalar(connection: Connection, table: str, expression: str) -> str | int | None:
    if connection.scalar(text("SELECT to_regclass(:table) IS NULL"), {"table": table}):
        return None
    value: str | int | None = connection.scalar(text(f"SELECT {expression} FROM {table}"))
    return value
