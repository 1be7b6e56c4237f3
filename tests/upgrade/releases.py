"""Loading what a release stored, as if it had been written just now and from this test's folder."""

import hashlib
import json
import os
import re
from datetime import UTC, datetime
from pathlib import Path

from alembic import command
from alembic.config import Config
from psycopg.types.json import Jsonb

from rumen.bundled import bundled
from rumen.ledger.database import Ledger
from rumen.postgres import Server

RELEASES = sorted(path.parent for path in Path(__file__).parent.glob("*/stored.json"))
_TIME = re.compile(r"\d{4}-\d\d-\d\dT[\d:.]+(?:Z|[+-]\d\d:\d\d)")


def restore(db, record, folder):
    """Fill an unmigrated database, and write the transcripts. Returns the source that names them."""
    text = record.read_text()
    shift = datetime.now(UTC) - datetime.fromisoformat(json.loads(text)["recorded_at"])
    text = _TIME.sub(lambda time: (datetime.fromisoformat(time[0]) + shift).isoformat(), text)
    # As the release computed it. Today's code must still know the source by it.
    place = hashlib.sha256(os.fsencode(folder.resolve())).hexdigest()[:12]
    stored = json.loads(text.replace("$PLACE", place))

    for name, rows in stored["transcripts"].items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text("".join(json.dumps(row) + "\n" for row in rows))
    _migrate_to(db, stored["revision"])
    for table, rows in stored["tables"].items():
        names = ", ".join(rows[0])
        records = f"jsonb_populate_recordset(NULL::{table}, %s)"
        db.execute(f"INSERT INTO {table} ({names}) SELECT {names} FROM {records}", [Jsonb(rows)])
    return f"claude-code:{folder}"


def _migrate_to(db, revision):
    config, ledger = Config(), Ledger(Server.of(db.settings()))
    config.set_main_option("script_location", str(bundled("alembic")))
    with ledger.transaction() as config.attributes["connection"]:
        command.upgrade(config, revision)
    ledger.close()
