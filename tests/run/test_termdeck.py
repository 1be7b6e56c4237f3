"""What someone sees who has only Mnestra, the nightly job and TermDeck."""

import json

import pytest

LINE = "Add an entry to CHANGELOG.md with each change."
SAID = ("also note it in the changelog", "did you update the changelog?", "the changelog again, please")


def shown(db):
    return [row["insight_text"] for row in db.rows("SELECT * FROM rumen_insights WHERE confidence >= 0.15")]


@pytest.fixture
def rule(db):
    for number, words in enumerate(SAID):
        db.session(f"[user] {words}\n[assistant] Done.", "shop", hours=9 + 24 * number)
    db.run()
    cited = [item["id"] for item in db.cli("digest", "--project", "shop", "--json").json["items"]]
    answer = json.dumps({"rules": [{"line": LINE, "evidence": cited}]})
    return db.cli("rules", "propose", "--project", "shop", "--json", stdin=answer).json["proposed"][0]["id"]


def test_a_waiting_reminder_is_one_insight_which_no_brief_or_shared_export_repeats(db, rule, tmp_path):
    (lesson,) = db.insights("recurring")
    assert [part for part in ("3 sessions in shop", "`rumen review`", LINE) if part not in shown(db)[0]] == []
    db.execute("UPDATE rumen_insights SET acted_upon = true")
    db.run(redo=True)
    assert db.insights("recurring") == [lesson | {"acted_upon": True}]
    db.execute("UPDATE rumen_insights SET acted_upon = false")
    brief = db.cli("brief", "--json").json
    assert (len(brief["proposals"]), brief["insights"]) == (1, [])
    assert db.cli("export", "--format", "astramem", "-o", tmp_path / "out", "--json").json["insights"] == 0
    assert LINE in db.cli("insights", "list").out.replace("\n  ", " ")
    assert db.cli("insights", "show", str(lesson["id"])).code == 0


@pytest.mark.parametrize("command", ["rules accept", "rules reject", "questions dismiss"])
def test_it_leaves_when_it_is_decided(db, rule, command):
    assert db.cli(*command.split(), rule).code == 0
    assert shown(db) == []


def test_it_leaves_with_its_evidence(db, rule):
    db.execute("DELETE FROM memory_sessions; DELETE FROM memory_items WHERE content LIKE '%note it%'")
    db.session("[user] Round the totals.", "shop")
    db.run()
    assert shown(db) == []
    assert "changelog" not in db.ledger_text().lower()


def test_only_the_first_run_names_the_older_sessions_and_learning(db):
    for hours in (1, 100, 200):
        db.session(f"Worked for {hours} hours.", hours=hours)
    first, second = (" ".join(db.run().notes) for _ in range(2))
    for words in ("2 older sessions", "`rumen run --once --lookback all`", "`rumen learn`"):
        assert (words in first, words in second) == (True, False)
