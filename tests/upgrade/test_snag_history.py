"""The failures that 0.2.0 stored keep their steps and next calls, and lose what followed a refused login."""

import json
from pathlib import Path

from rumen.ledger.stored_rows import HISTORY
from rumen.snags.failures import NextCall
from tests.upgrade.releases import restore

RECORD = Path(__file__).parent / "0.2.0" / "failures.json"
VITE = "snag ->> 'error' LIKE '%%vite%%'"
CHANGED = {"how": "changed", "command": "till push -w marzipan", "changes": ["+-w"]}
REFUSED = {
    "kind": "guess",
    "error": "401 Unauthorized",
    "attempts": [CHANGED],
    "turns": ["error: 401 Unauthorized", "passed: till push -w marzipan"],
}


def test_stored_failures_are_migrated(make_db, tmp_path):
    db = make_db("empty", migrated=False)
    restore(db, RECORD, tmp_path / "projects")
    db.execute(
        "UPDATE rumen_insights SET snag_history = jsonb_set(snag_history, '{hits,0,failure}',"
        f" snag_history #> '{{hits,0,failure}}' || %s::jsonb) WHERE {VITE}",
        [json.dumps(REFUSED)],
    )
    assert db.cli("migrate").code == 0

    stored = db.rows(f"SELECT snag_history::text FROM rumen_insights WHERE {VITE}")[0]["snag_history"]
    refused, *_, mended = (hit.failure for hit in HISTORY.validate_json(stored).hits)
    assert "marzipan" not in stored
    assert (refused.kind, refused.ending, refused.steps) == ("output", "unknown", ())
    assert (mended.ending, mended.steps) == ("remedy", ("npm ci",))
    assert mended.following == (NextCall("passed", "npm ci"), NextCall("passed", "npm run dev"))
