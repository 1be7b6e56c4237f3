"""`rumen doctor`, and the brief's warnings."""

from tests.support.cases import STRANGER, furnish, plant, replace_search
from tests.support.database import vector


def _troubles(db, **env):
    result = db.cli("doctor", "--json", env=env)
    checks = result.json["checks"]
    assert result.json["ok"] == (result.code == 0) == all(check["pass"] for check in checks)
    return {check["name"]: (check["level"], check["detail"]) for check in checks if check["level"] != "ok"}


def _warnings(db):
    return " ".join(db.cli("brief", "--json").json["warnings"])


def test_a_healthy_store_has_no_trouble_and_is_told_about_its_vectors(db):
    plant(furnish(db), summary_embedding=vector(1))
    db.run()
    assert (_troubles(db), _warnings(db)) == ({}, "")
    out = db.cli("doctor").out
    assert "Mnestra 036" in out
    assert "RUMEN_EMBEDDINGS=stored would find more" in out


def test_a_stale_run_is_a_warning_unless_the_schedule_is_that_slow(db):
    assert "not run yet" in _troubles(db)["last_run"][1]
    db.run()
    db.execute("UPDATE rumen_jobs SET started_at = now() - interval '3 days'")
    assert _troubles(db)["last_run"][0] == "warn"
    assert "stale" in _warnings(db)
    assert _troubles(db, RUMEN_SCHEDULE="0 3 * * 0") == {}


def test_a_broken_search_fails_and_so_did_the_last_run(make_db):
    db = make_db("contract")
    plant(db)
    replace_search(db, "RAISE 'disk on fire'")
    db.run()
    assert {name: level for name, (level, _) in _troubles(db).items()} == {
        "search": "fail",
        "last_run": "warn",
    }
    assert "disk on fire" in _warnings(db)


def test_six_empty_nights_are_a_warning(db):
    for night in range(6):
        db.execute("UPDATE rumen_jobs SET started_at = started_at - interval '1 day'")
        db.session(STRANGER)
        db.run()
        if night == 3:
            assert _troubles(db) == {}
    assert "6 runs" in _troubles(db)["empty_runs"][1]


def test_memories_without_sessions_point_at_the_hook(db):
    db.memory(STRANGER, days=1)
    assert "hook" in db.run().notes[0]
    assert "hook" in _troubles(db)["sessions"][1]


def test_a_misspelt_project_is_a_warning(db):
    furnish(db).run()
    _, detail = _troubles(db, RUMEN_ISOLATE_PROJECTS="blog,Shop")["project_settings"]
    assert detail == "RUMEN_ISOLATE_PROJECTS names Shop, which matches no row. Did you mean shop?"


def test_a_running_typescript_rumen_is_seen_by_its_jobs_or_its_schedule(db):
    db.run()
    db.insert("rumen_jobs", triggered_by="schedule", status="done")
    assert "cron.alter_job" in _troubles(db)["typescript_rumen"][1]

    db.execute("""
        CREATE SCHEMA cron;
        CREATE TABLE cron.job AS SELECT 4::bigint jobid, 'rumen-tick' jobname, true active;
        CREATE FUNCTION cron.alter_job(job_id bigint, schedule text DEFAULT NULL, active bool DEFAULT NULL)
        RETURNS void LANGUAGE sql AS 'UPDATE cron.job SET active = $3 WHERE jobid = $1'""")
    db.execute(_troubles(db)["typescript_rumen"][1].partition("Turn it off: ")[2])
    assert _troubles(db) == {}


def test_a_grant_to_the_web_is_a_warning_with_its_cure(db):
    db.run()
    db.execute("GRANT SELECT ON rumen_insights TO PUBLIC; ALTER TABLE rumen_jobs DISABLE ROW LEVEL SECURITY")
    db.execute(_troubles(db)["exposure"][1].partition("Run: ")[2])
    assert _troubles(db) == {}


def test_a_missing_source_fails(db, tmp_path):
    db.run()
    assert _troubles(db, RUMEN_SOURCES=f"jsonl:{tmp_path}/gone.jsonl")["sources"][0] == "fail"
