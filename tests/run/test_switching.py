"""Taking over from the TypeScript Rumen, beside TermDeck."""

import uuid

import psycopg
import pytest

from tests.support.cases import POOL, STRANGER, furnish, numbered_sessions, plant
from tests.support.command_line import cli
from tests.support.database import ago

EARLIER_SHAPE = """
ALTER TABLE rumen_jobs DROP source_session_ids, DROP error_message, ADD created_at timestamptz DEFAULT now(),
    ALTER started_at DROP DEFAULT, ALTER started_at DROP NOT NULL;
ALTER TABLE rumen_insights ALTER job_id DROP NOT NULL, ALTER confidence TYPE numeric
"""
TERMDECK_LIST = "SELECT insight_text FROM rumen_insights WHERE confidence >= 0.15 ORDER BY created_at DESC"
TERMDECK_UNSEEN = "SELECT count(*) FROM rumen_insights WHERE NOT acted_upon"
TERMDECK_HEALTHY = (
    "SELECT count(*) FROM rumen_jobs WHERE status = 'done' AND completed_at > now() - interval '30 min'"
)


def _typescript_tick(db, **job):
    job = {"triggered_by": "schedule", "status": "done", "completed_at": ago(hours=1), **job}
    job_id = db.insert("rumen_jobs", **job)
    db.insert("rumen_insights", job_id=job_id, insight_text="Found 3 related memories", confidence=0.4321)
    db.insert("rumen_questions", job_id=job_id, question="Why?")


@pytest.fixture(params=["current", "earlier"])
def db(make_db, request):
    db = furnish(make_db(migrated=False))
    db.load("rumen-ts")
    if request.param == "earlier":
        db.execute(EARLIER_SHAPE)
    _typescript_tick(db)
    return db


def test_migrate_keeps_every_row_and_a_run_leaves_them_alone(db):
    tables = ("rumen_jobs", "rumen_insights", "rumen_questions")
    before = {table: db.rows(f"TABLE {table}")[0] for table in tables}
    plant(db)

    assert db.cli("migrate", "--json").json["adopted_insights"] == 1
    assert db.run().insights_generated == 1

    for table, row in before.items():
        assert db.rows(f"SELECT {', '.join(row)} FROM {table} WHERE id = %s", [row["id"]]) == [row]
    _typescript_tick(db)  # its INSERTs still succeed
    for command in ("jobs", "insights", "questions", "brief", "doctor"):
        assert db.cli(command).code == 0


def test_termdeck_sees_the_right_things(db):
    plant(db)
    db.cli("migrate")
    db.run()
    assert POOL.fix in db.value(TERMDECK_LIST)
    assert (db.value(TERMDECK_UNSEEN), db.value(TERMDECK_HEALTHY)) == (2, 1)

    assert db.cli("insights", "dismiss", "--adopted", "--json").json["dismissed"] == 1
    assert (len(db.rows(TERMDECK_LIST)), db.value(TERMDECK_UNSEEN)) == (1, 1)

    adopted = db.value("SELECT id FROM rumen_insights WHERE kind IS NULL")
    assert db.cli("insights", "reopen", adopted, "--json").json["insight"]["confidence"] == pytest.approx(
        0.432, abs=1e-3
    )

    db.execute("UPDATE rumen_insights SET acted_upon = true")  # TermDeck's "seen"
    assert db.cli("brief", "--json").json["insights"] == []


def test_its_sessions_are_not_repeated_without_redo(db):
    db.cli("migrate")
    plant(db, rumen_processed_at=ago(hours=1))
    _typescript_tick(db, source_session_ids=numbered_sessions(db, 1))

    first = db.cli("run", "--once")

    assert "Processed 0 sessions" in first.out
    assert "already marked 2 sessions" in first.out
    assert "--redo --dry-run" in first.out
    assert POOL.fix in db.cli("run", "--once", "--redo", "--dry-run").out
    assert db.run(redo=True).sessions_processed == 2


def test_a_session_that_went_on_or_that_it_never_finished_is_due(db):
    db.cli("migrate")
    db.session(STRANGER, rumen_processed_at=ago(hours=5))
    _typescript_tick(db, status="running", completed_at=None, source_session_ids=numbered_sessions(db, 1))
    assert db.run().sessions_processed == 2
    assert db.value("SELECT count(*) FROM rumen_jobs WHERE status = 'running'") == 1


def test_its_settings_file_works_and_its_key_enables_no_model(db, tmp_path):
    numbered_sessions(db, 3)
    (tmp_path / ".termdeck").mkdir()
    (tmp_path / ".termdeck/secrets.env").write_text(
        f'# TermDeck\nSUPABASE_DB_URL="{db.url}"\nexport MAX_SESSIONS_PER_RUN=2\nANTHROPIC_API_KEY=unused\n'
        "SUPABASE_SERVICE_ROLE_KEY=unused\nRUMEN_SYNTH_MODEL=some-model\nRUMEN_TICK_BUDGET_MS=110000\nOPENAI_API_KEY=\n"
    )
    flags, env = ("--env-file", "~/.termdeck/secrets.env"), {"HOME": str(tmp_path)}
    assert cli(*flags, "migrate", env=env).code == 0
    report = cli(*flags, "run", "--once", "--json", env=env).json
    assert (report["sessions_processed"], report["llm"]) == (2, {})


def test_a_role_that_could_read_the_tables_still_can(db):
    role = f"r{uuid.uuid4().hex}"
    db.execute(f"CREATE ROLE {role} LOGIN; GRANT SELECT, UPDATE ON rumen_insights TO {role}")
    db.cli("migrate")
    with psycopg.connect(db.cluster.url(db.name, role)) as termdeck:
        assert termdeck.execute("UPDATE rumen_insights SET acted_upon = true").rowcount == 1
