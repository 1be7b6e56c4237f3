"""A secret that is in the tables already leaves them at the next run."""

import json

import pytest

from rumen.ledger import scrubbing
from tests.support.cases import LEFT_OPEN, POOL, furnish
from tests.support.user import User

SECRET = "hunter2" + "Xyzzy"
LEAK = f"password={SECRET}"
AS_AN_EARLIER_RELEASE = "UPDATE rumen_jobs SET handover = handover - 'scrubbed'"


@pytest.fixture
def db(make_db):
    db = furnish(make_db())
    db.memory(POOL.memory)
    db.session(POOL.session + LEFT_OPEN)
    db.run()
    return db


def _plant(db, path, value):
    db.execute("UPDATE rumen_insights SET evidence = jsonb_set(evidence, %s, %s)", [path, json.dumps(value)])


def test_every_text_of_all_three_tables_is_scrubbed(db):
    User(db).judge(db.insights()[0], "useful")
    _plant(db, ["0", "shared_words"], ["webhook", SECRET])
    history = json.dumps({"more": [{"turns": [LEAK]}]})
    db.execute(f"""
        UPDATE rumen_insights SET insight_text = insight_text || ' {LEAK}', summary = '{LEAK}',
            dismiss_reason = '{LEAK}', snag_history = '{history}',
            subject = subject || '{{"quote": "{LEAK}"}}';
        UPDATE rumen_questions SET question = question || ' {LEAK}', context = '{LEAK}',
            answer = 'Yes, {LEAK}';
        UPDATE rumen_jobs SET error_message = '{LEAK}', report = report || '{{"problems": ["{LEAK}"]}}';
        INSERT INTO rumen_insights (job_id, insight_text) SELECT id, '{LEAK}' FROM rumen_jobs;
        {AS_AN_EARLIER_RELEASE}""")

    report = db.run()

    assert SECRET not in db.ledger_text()
    assert "Redacted secrets in 4 stored rows." in report.notes
    assert (report.sessions_processed, db.insights()[0]["state"]) == (0, "useful")
    assert POOL.fix in db.insights()[0]["insight_text"]
    assert db.questions()[0]["answer"] == "Yes, password=[redacted]"


def test_a_secret_that_only_its_source_shows_to_be_one_is_scrubbed(db):
    db.execute(f"UPDATE memory_items SET content = content || ' {LEAK}' WHERE source_type = 'bug_fix'")
    db.run()
    _plant(db, ["0", "quote"], f"Fixed by closing the session. {SECRET}")
    db.run()
    assert SECRET not in db.ledger_text()


def test_rows_are_read_again_only_once_they_or_the_rules_have_changed(db, monkeypatch):
    db.run()
    read = []
    monkeypatch.setattr(scrubbing, "_scrub_row", lambda _, table, *__: read.append(table.name) or 0)
    db.run()
    assert read == []
    db.execute("UPDATE rumen_questions SET answer = 'By another program.'")
    db.run()
    assert read == ["rumen_questions"]
    monkeypatch.setattr(scrubbing, "rules_version", lambda: "later")
    db.run()
    assert set(read) == {"rumen_jobs", "rumen_insights", "rumen_questions"}
