"""Record a ledger whose judged rows have lost their sources, for `test_retractions.py`.

Run it once, with the Python of a release that brings such rows back, and an empty database with pgvector:

    RELEASE/.venv/bin/python tests/upgrade/record_retractions.py DATABASE_URL tests/upgrade/FOLDER

The sessions are made up.
"""

import json
import subprocess
import sys
import tempfile
from datetime import UTC, datetime
from pathlib import Path

import psycopg
from psycopg.rows import dict_row
from record import TABLES, fill_mnestra

SHOWN = """
SELECT id::text, state, insight_text AS text, NULL AS answer FROM rumen_insights
UNION ALL SELECT id::text, state, question, answer FROM rumen_questions ORDER BY id
"""


def main(url, target, home):
    db = psycopg.connect(url, autocommit=True, row_factory=dict_row)

    def rumen(*words):
        command = [sys.executable, "-m", "rumen", *map(str, words), "--json"]
        env = {"HOME": str(home), "DATABASE_URL": url}
        subprocess.run(command, env=env, cwd=home, stdout=subprocess.PIPE, check=True)

    def row(table, project, kind):
        query = f"SELECT id FROM rumen_{table} WHERE projects[1] = %s AND kind = %s"
        return db.execute(query, [project, kind]).fetchone()["id"]

    fill_mnestra(db)
    rumen("migrate")
    rumen("run", "--once", "--lookback", "all")
    rumen("questions", "answer", row("questions", "kiosk", "apply_fix"), "Yes, buildx did it.")
    rumen("insights", "useful", row("insights", "kiosk", "prior_art"))
    rumen("insights", "useful", row("insights", "shop", "recurring"))
    rumen("insights", "dismiss", row("insights", "portal", "prior_art"), "--reason", "Another server.")
    rumen("insights", "forget", row("insights", "ledgers", "prior_art"))
    before = db.execute(SHOWN).fetchall()
    db.execute("UPDATE memory_items SET archived = true WHERE source_type = 'bug_fix'")
    rumen("run", "--once")

    stored = {
        "recorded_at": datetime.now(UTC).isoformat(),
        "revision": db.execute("TABLE rumen_alembic_version").fetchone()["version_num"],
        "transcripts": {},
        "tables": {
            name: [r["r"] for r in db.execute(f"SELECT to_jsonb(r) r FROM {name} r")] for name in TABLES
        },
        "before": before,
    }
    (target / "retractions.json").write_text(json.dumps(stored, ensure_ascii=False) + "\n")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(sys.argv[1], Path(sys.argv[2]), Path(folder).resolve())
