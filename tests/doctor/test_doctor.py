"""`rumen doctor`, and the brief's warnings."""

import pytest

from rumen.errors import BlockedError
from tests.support.cases import STRANGER, furnish, plant, replace_search
from tests.support.checks import troubles
from tests.support.database import vector
from tests.support.servers import endpoint
from tests.support.transcripts import Chat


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


def test_a_name_that_matches_nothing_is_a_warning_of_doctor_and_a_near_miss_a_failure(db):
    furnish(db)
    assert db.run(isolate_projects="Blog,planned").warnings == []
    _, detail = _troubles(db, RUMEN_ISOLATE_PROJECTS="Blog,planned")["project_settings"]
    assert detail == "RUMEN_ISOLATE_PROJECTS names planned, which matches no row."
    assert "Write shop." in _troubles(db, RUMEN_ISOLATE_PROJECTS="Blog,shopp")["sources"][1]


def test_an_excluded_projects_transcripts_are_not_taken_for_a_typo(db, tmp_path):
    Chat("/code/clients/acme").user("Tidy the menu.").write(tmp_path)
    settings = db.settings(sources=[f"claude-code:{tmp_path}"], exclude_projects="acme,clients")
    assert "project_settings" not in troubles(settings)


def test_a_transcript_with_no_folder_is_named_as_beyond_a_privacy_setting(db, tmp_path):
    Chat("/code/acme", cwd=None).user("Tidy the menu.").write(tmp_path).rename(tmp_path / "loose.jsonl")
    (warning,) = db.run(sources=[f"claude-code:{tmp_path}"], exclude_projects="acme").warnings
    assert "1 transcript whose folder" in warning


def test_transcripts_on_this_machine_are_suggested_until_they_are_a_source(db, tmp_path):
    chat = Chat().user("Tidy the menu.")
    db.session(STRANGER, session_id=chat.id, transcript_path=str(chat.write(tmp_path)))
    assert f"claude-code:{tmp_path} " in troubles(db.settings())["transcripts"].detail
    assert "transcripts" not in troubles(db.settings(sources=[f"claude-code:{tmp_path}"]))


@pytest.mark.parametrize("change", ["DROP COLUMN evidence", "ADD COLUMN owner text NOT NULL"])
def test_a_changed_table_blocks_doctor_and_the_run_alike(db, change):
    db.execute(f"ALTER TABLE rumen_insights {change}")
    with pytest.raises(BlockedError, match=change.split()[2]) as caught:
        db.run()
    assert troubles(db.settings())["migrations"].detail == str(caught.value)


def test_a_refused_embeddings_key_fails_and_a_retired_model_is_a_warning(db):
    plant(furnish(db))
    with endpoint() as server:
        server.status = 401
        found = troubles(db.settings(embeddings="openai", openai_base_url=server.url))
        assert found["embeddings"].level == "fail"

        server.status, model = 404, {"llm": "openai", "openai_base_url": server.url}
        db.run(**model)
        assert "did not judge 1 insight" in troubles(db.settings(**model))["rewording"].detail


def test_unchecked_quotes_and_a_silent_hook_are_explained(db, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    plant(furnish(db))
    assert "not been made" in troubles(db.settings(sources=[f"claude-code:{tmp_path}"]))["hook"].detail
    db.run()
    db.execute("DELETE FROM memory_items")
    assert "suddenly empty" in troubles(db.settings())["quotes"].detail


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
