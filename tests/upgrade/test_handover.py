"""What 0.2.0 kept in its jobs' reports for later runs still counts."""

import json

from rumen.ledger.access import open_ledger
from rumen.ledger.stored_jobs import learning_calls
from tests.support.cases import STRANGER
from tests.support.database import ago


def test_a_catch_up_goes_on_and_calls_to_learn_are_remembered(make_db):
    db = make_db(migrated=False)
    script = db.cli("migrate", "--sql").out
    db.execute(script[: script.rindex("DO $step$", 0, script.index("ADD COLUMN handover"))] + "COMMIT")
    report = {"resume_from": ago(days=10).isoformat(), "learning:a1": "", "learning:b2": "Not logged in."}
    job = {"triggered_by": "manual", "status": "done", "version": "0.2.0", "started_at": ago(hours=1)}
    db.insert("rumen_jobs", **job, report=json.dumps(report))
    db.session(STRANGER, hours=9 * 24)

    assert db.cli("migrate").code == 0

    assert db.run().sessions_processed == 1
    with open_ledger(db.settings()) as ledger:
        calls = {call.project_key: call.failure for call in learning_calls(ledger)}
    assert calls == {"a1": "", "b2": "Not logged in."}
