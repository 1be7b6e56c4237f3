"""Rows that a release had retracted, and the names that its projects had."""

import json
from pathlib import Path

import pytest

from tests.support.user import User
from tests.upgrade.releases import restore

FOLDER = Path(__file__).parent / "0.1.0-rules"
THEN = json.loads((FOLDER / "retractions.json").read_text())
SHOWN = """
SELECT id::text, state, insight_text AS text, NULL AS answer FROM rumen_insights
UNION ALL SELECT id::text, state, question, answer FROM rumen_questions ORDER BY id
"""


@pytest.fixture
def db(make_db):
    return make_db(migrated=False)


def _said(rows):
    """Dates are left out, since the record is moved to the present."""
    return [(row["id"], row["state"], row["text"].rpartition(": “")[2], row["answer"]) for row in rows]


@pytest.mark.parametrize("printed", [False, True], ids=["migrate", "migrate --sql"])
def test_what_was_retracted_comes_back_with_all_that_was_said_unless_it_was_forgotten(db, tmp_path, printed):
    restore(db, FOLDER / "retractions.json", tmp_path)
    retracted = db.rows(SHOWN)
    if printed:
        db.execute(db.cli("migrate", "--sql").out)
    else:
        assert db.cli("migrate").code == 0

    assert db.run().ok
    assert db.rows(SHOWN) == retracted
    assert "Fixed by" not in db.ledger_text()

    db.execute("UPDATE memory_items SET archived = false")
    assert db.run().insights_generated == 0
    # Prose no longer raises a `make_rule` question, so the unanswered one stays retracted.
    (unasked,) = (str(row["id"]) for row in db.questions() if row["kind"] == "make_rule")
    now, then = ([row for row in rows if row["id"] != unasked] for rows in (db.rows(SHOWN), THEN["before"]))
    assert _said(now) == _said(then)
    assert db.run(redo=True).ok
    assert "Cyrillic" not in db.ledger_text()


def test_a_row_that_was_retracted_with_no_trace_keeps_its_dismissal_or_is_found_again(db, tmp_path):
    restore(db, FOLDER / "retractions.json", tmp_path)
    db.execute("UPDATE rumen_insights SET trace = NULL, verdict = NULL WHERE state = 'retracted'")
    db.execute("UPDATE memory_items SET archived = false")
    db.cli("migrate")

    assert db.run().ok

    text = " ".join(row["insight_text"] for row in db.insights())
    assert ("buildx" in text, "ACME" in text) == (True, False)
    dismissed = next(row for row in db.insights() if row["dismiss_reason"])
    assert User(db).show(dismissed).verdict == "dismissed"


def test_rows_and_rules_take_the_name_that_their_project_had_been_given(db, tmp_path):
    restore(db, FOLDER / "rules.json", tmp_path)
    db.execute("""UPDATE rumen_jobs SET report = report || '{"former_names": {"till": ["checkout"]}}'""")
    assert (result := db.cli("migrate")).code == 0, result.err

    rules = db.cli("rules", "--project", "checkout", "--json").json["rules"]
    assert ["checkout"] in [rule["projects"] for rule in rules if rule["accepted"]]
    assert db.cli("brief", "--project", "checkout", "--json").json["insights"]
    assert not db.rows("""SELECT FROM rumen_insights i WHERE to_jsonb(i)::text LIKE '%"project": "till"%'""")


def test_a_stored_question_that_holds_no_rule_takes_its_answer_and_makes_none(db, tmp_path):
    restore(db, FOLDER / "retractions.json", tmp_path)
    assert db.cli("migrate").code == 0
    (id_,) = (row["id"] for row in db.questions() if row["kind"] == "make_rule")
    db.execute("UPDATE memory_items SET archived = false")
    assert db.run().ok
    quotes = "(SELECT evidence FROM rumen_insights WHERE id = insight_id)"
    db.execute(f"UPDATE rumen_questions SET state = 'open', evidence = {quotes} WHERE id = %s", [id_])

    assert "rumen rules add" in db.cli("questions", "answer", str(id_), "yes").out
    assert db.value("SELECT answer FROM rumen_questions WHERE id = %s", [id_]) == "yes"
    assert db.cli("rules", "--json", "--all-projects").json["rules"] == []
