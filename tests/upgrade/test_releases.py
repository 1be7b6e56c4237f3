"""The two promises: what a release stored opens whole, and a program written against it keeps working."""

import json
import shlex

import pytest

from tests.support.command_line import cli
from tests.upgrade import surface
from tests.upgrade.releases import RELEASES, restore

pytestmark = pytest.mark.parametrize("release", RELEASES, ids=lambda path: path.name)

SUMMARY = "Both notes describe the same failure."
# What the user saw and said. Hashes are left out: they are Rumen's own bookkeeping.
INSIGHTS = """
SELECT id, kind, state, fingerprint, insight_text, confidence, similarity, acted_upon, projects, session_id,
       source_memory_ids, dismissed_at, dismiss_reason, created_at, updated_at, subject -> 'quote' AS subject,
       jsonb_path_query_array(evidence, '$[*].quote') AS quotes
FROM rumen_insights ORDER BY id
"""
FROM_FAILURES = """
WITH snags AS (SELECT id FROM rumen_insights WHERE signatures <> '{}')
TABLE snags UNION SELECT id FROM rumen_questions WHERE insight_id IN (TABLE snags)
"""
QUESTIONS = """
SELECT id, kind, state, question, context, answer, answered_at, insight_id, subject -> 'quote' AS subject,
       jsonb_path_query_array(evidence, '$[*].quote') AS quotes
FROM rumen_questions ORDER BY id
"""


def _from_prose(db, rows):
    """Snags are new, so a release that knew none may gain some."""
    added = db.rows(FROM_FAILURES)
    return [row for row in rows if {"id": row["id"]} not in added]


@pytest.fixture
def db(make_db):
    return make_db(migrated=False)


@pytest.fixture
def source(db, release, tmp_path):
    return restore(db, release / "stored.json", tmp_path / "projects")


@pytest.mark.parametrize("printed", [False, True], ids=["migrate", "migrate --sql"])
def test_after_an_upgrade_nothing_is_missing_retracted_or_doubled(db, source, printed):
    before = db.rows(INSIGHTS), db.rows(QUESTIONS)
    assert {row["state"] for row in before[0]} == {"open", "useful", "dismissed"}
    assert {row["state"] for row in before[1]} == {"open", "answered", "dismissed"}
    if printed:
        db.execute(cli("migrate", "--sql").out)
    else:
        assert db.cli("migrate", "--json").json["applied"]

    for lookback in (None, "all"):
        report = db.run(sources=[source], lookback=lookback)
        assert (report.ok, report.sessions_processed, report.insights_retracted) == (True, 0, 0)
        assert (_from_prose(db, db.rows(INSIGHTS)), _from_prose(db, db.rows(QUESTIONS))) == before
    assert report.skipped == {"done": 10}

    summaries = {
        row["id"]: row["summary"]
        for row in db.rows("SELECT id, summary FROM rumen_insights WHERE snag IS NULL")
    }
    assert summaries == {row["id"]: SUMMARY if SUMMARY in row["insight_text"] else None for row in before[0]}
    assert SUMMARY in db.cli("brief", "--format", "markdown").out


def test_a_redo_after_an_upgrade_keeps_every_verdict_and_answer_and_doubles_nothing(db, source):
    judged = "SELECT id, state, dismiss_reason FROM rumen_insights WHERE state IN ('useful', 'dismissed')"
    answered = "SELECT id, state, answer FROM rumen_questions WHERE answer IS NOT NULL"
    said = f"{judged} UNION ALL {answered} ORDER BY id"
    rows = "SELECT id FROM rumen_insights UNION ALL SELECT id FROM rumen_questions ORDER BY id"
    before = db.rows(said), db.rows(rows)
    db.execute("UPDATE rumen_questions SET fingerprint = id WHERE kind = 'apply_fix'")  # worded differently
    db.cli("migrate")

    assert db.run(sources=[source], lookback="all", redo=True).sessions_processed == 10

    assert (db.rows(said), _from_prose(db, db.rows(rows))) == before


def test_a_program_written_against_the_release_keeps_working(db, release, source, tmp_path):
    promised = json.loads((release / "surface.json").read_text())
    assert set(promised["declared"]) <= set(surface.declared())
    assert db.cli("run", "--once").code == 3  # until it is migrated

    env = {"DATABASE_URL": db.url, "RUMEN_SOURCES": source}
    for call, then in promised["replies"].items():
        result = cli(*shlex.split(call), "--json", env=env, cwd=tmp_path)
        now = surface.reply(result.code, result.out)
        assert (call, now["exit_code"], set(then["keys"]) - set(now["keys"])) == (
            call,
            then["exit_code"],
            set(),
        )
    assert set(promised["columns"]) <= {row["fact"] for row in db.rows(surface.COLUMNS)}
