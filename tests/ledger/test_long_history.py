"""A year of jobs must not slow a run. Counted in rows read, not in seconds."""

from tests.support.cases import furnish, plant
from tests.support.servers import eventually

EARLIER_JOBS = """
INSERT INTO rumen_jobs (triggered_by, status, version, sessions_processed, source_session_ids, started_at)
SELECT 'schedule', 'done', '0.1.0', 1, ARRAY[gen_random_uuid()], now() - n * interval '1 minute'
FROM generate_series(10, 4000) n
"""
FILLER = "INSERT INTO memory_items (content) SELECT 'filler ' || n FROM generate_series(1, 4000) n"


def _rows_read(db):
    others = "SELECT count(*) FROM pg_stat_activity WHERE datname = %s AND application_name = 'rumen'"
    eventually(lambda: not db.value(others, [db.name]))  # a backend reports its counts as it ends
    db.execute("SELECT pg_stat_force_next_flush()")
    rows = db.rows("SELECT relname, seq_tup_read + idx_tup_fetch AS n FROM pg_stat_user_tables")
    return {row["relname"]: row["n"] for row in rows}


def test_a_run_with_nothing_to_do_reads_neither_the_jobs_nor_the_memories(db):
    plant(furnish(db))
    db.run()
    db.execute(f"{EARLIER_JOBS}; {FILLER}; ANALYZE")
    before = _rows_read(db)

    assert db.run().skipped == {"done": 1}

    after = _rows_read(db)
    assert 0 < after["rumen_jobs"] - before["rumen_jobs"] < 100
    assert 0 < after["memory_items"] - before["memory_items"] < 100
