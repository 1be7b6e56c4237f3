"""Quotes that outlast their transcripts, and erasing them for good."""

import os
import uuid

import pytest

from tests.run.test_learning import RETOLD
from tests.sources.samples import claude_rows, write_lines
from tests.support.cases import IMAGE, LEFT_OPEN, POOL, STRANGER, furnish, plant
from tests.support.database import ago
from tests.support.user import User


@pytest.fixture
def db(make_db):
    return furnish(make_db())


@pytest.fixture
def transcripts(db, tmp_path):
    class Transcripts:
        def write(self, folder, days, *turns):
            session, start = str(uuid.uuid4()), ago(days=days)
            path = tmp_path / f"-home-ann-code-{folder.replace('/', '-')}" / f"{session}.jsonl"
            write_lines(path, claude_rows(session, folder, start, *turns))
            os.utime(path, (start.timestamp(),) * 2)
            return path

        def pair(self, days):
            """The transcript with the fix, and a later one that an insight ties to it."""
            self.write("blog", 1, ("user", STRANGER))
            fix = self.write("clients/shop", days, ("user", POOL.session), ("assistant", POOL.memory))
            self.write("billing", 2, ("user", POOL.session + LEFT_OPEN))
            self.run()
            assert POOL.fix in db.insights()[0]["insight_text"]
            return fix

        def run(self, **settings):
            return db.run(sources=[f"claude-code:{tmp_path}"], min_similarity=0.3, **settings)

    return Transcripts()


def test_an_expired_transcripts_insight_and_question_stay_also_through_a_redo(db, transcripts):
    transcripts.pair(days=31).unlink()
    before = db.insights(), db.questions()
    reports = [transcripts.run(), transcripts.run(redo=True)]
    assert (db.insights(), db.questions()) == before
    assert [one.warnings for one in reports] == [[], []]


def test_a_transcript_that_is_deleted_sooner_was_withdrawn(db, transcripts):
    transcripts.pair(days=12).unlink()
    assert transcripts.run().insights_retracted == 1
    assert POOL.fix not in db.ledger_text()


@pytest.mark.parametrize(
    ("setting", "name"),
    [("exclude_projects", "Shop"), ("exclude_projects", "clients"), ("isolate_projects", "clients")],
)
def test_a_privacy_setting_reaches_an_expired_transcript(db, transcripts, setting, name):
    transcripts.pair(days=31).unlink()
    transcripts.run(**{setting: name})
    assert POOL.fix not in db.ledger_text()


def test_quotes_of_a_source_that_is_left_out_are_reported_as_unchecked(db, transcripts):
    transcripts.pair(days=12)
    (warning,) = db.run().warnings
    assert "unchecked" in warning
    assert str(db.insights()[0]["id"])[:8] in warning


def test_a_forgotten_insight_is_erased_with_its_question_and_never_comes_back(db):
    db.memory(POOL.memory)
    db.session(POOL.session + LEFT_OPEN, hours=200, mirror=False)
    db.run(lookback="all")
    (insight,) = db.insights()

    assert db.cli("insights", "forget", str(insight["id"])[:8], "--json").json["insight"]["forgotten_at"]

    db.execute("UPDATE memory_items SET content = content || ' #tag'")
    for redo in (False, True):
        db.run(lookback="all", redo=redo)
        assert "QueuePool" not in db.ledger_text()
    db.session(RETOLD[0], "another")
    db.run()
    assert POOL.fix not in db.ledger_text()


def test_forgetting_names_the_other_insights_that_quote_the_same(db):
    plant(db, hours=60)
    plant(db, IMAGE)
    db.session(RETOLD[0], "blog", hours=40)
    db.run()
    user = User(db)

    _, others = user.forget(db.insights("recurring")[0])
    for id_ in others:
        user.forget({"id": id_})
    db.session(RETOLD[1], "ops")
    db.run(redo=True)

    assert len(others) == 2
    assert ("QueuePool" in db.ledger_text(), IMAGE.fix in db.ledger_text()) == (False, True)


def test_the_typescript_rumens_insight_can_be_forgotten(db):
    job = db.insert("rumen_jobs", triggered_by="manual", status="done")
    User(db).forget({"id": db.insert("rumen_insights", job_id=job, insight_text=POOL.memory)})
    assert (db.run().ok, POOL.fix in db.ledger_text()) == (True, False)
