"""Rules that were decided while they were still questions, and the block that was written from them."""

import json
from pathlib import Path

import pytest

from tests.upgrade.releases import restore

RECORD = Path(__file__).parent / "0.1.0-rules" / "rules.json"
THEN = json.loads(RECORD.read_text())
ANSWERS = "SELECT id, answer FROM rumen_questions WHERE id = ANY (%s::uuid[]) ORDER BY id"


@pytest.mark.parametrize("printed", [False, True], ids=["migrate", "migrate --sql"])
def test_each_decision_stands_in_its_words_and_the_block_stays_as_it_is(make_db, tmp_path, printed):
    db = make_db(migrated=False)
    source = restore(db, RECORD, tmp_path / "projects")
    asked = [[row["id"] for row in THEN["tables"]["rumen_questions"]]]
    answers = db.rows(ANSWERS, asked)
    if printed:
        db.execute(db.cli("migrate", "--sql").out)
    else:
        assert db.cli("migrate").code == 0

    for _ in ("before a run", "after one"):
        rules = db.cli("rules", "--json", "--all-projects", "--state", "all").json["rules"]
        accepted = {rule["line"]: rule["projects"] for rule in rules if rule["accepted"]}
        assert accepted == {rule["line"]: rule["projects"] for rule in THEN["rules"] if rule["accepted"]}
        others = sorted((rule["state"], rule["line"].split("`")[1]) for rule in rules if not rule["accepted"])
        assert others == [
            ("proposed", "go mod tidy"),
            ("proposed", "rails db:migrate"),
            ("rejected", "pip install furo"),
        ]
        assert all(set(THEN["rules"][0]) <= set(rule) for rule in rules)
        assert db.rows(ANSWERS, asked) == answers
        assert db.run(sources=[source], lookback="all").insights_retracted == 0

    fresh = make_db()
    assert fresh.cli("rules", "import", "-", stdin=db.cli("rules", "export").out).code == 0
    restored = fresh.cli("rules", "--json", "--all-projects").json["rules"]
    assert {rule["line"]: rule["projects"] for rule in restored} == accepted

    (file := tmp_path / "CLAUDE.md").write_text(THEN["block"])
    assert db.cli("rules", "--project", "till", "--output", file).code == 0
    assert file.read_text() == THEN["block"]
