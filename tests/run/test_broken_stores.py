"""A store that cannot be read never makes a green run."""

import uuid

import pytest

from rumen.errors import BlockedError
from rumen.postgres import Server
from rumen.sources.mnestra.store import Mnestra
from tests.support.cases import POOL, furnish, plant, replace_search, restore_search
from tests.support.database import LAYERS

FAILS_ON_ONE = "IF query_text LIKE '%poison%' THEN RAISE 'cannot read %', query_text; END IF"
EIGHT = """query_text text, query_embedding vector(1536), match_count int DEFAULT 20,
    full_text_weight float DEFAULT 1.0, semantic_weight float DEFAULT 1.0, rrf_k int DEFAULT 60,
    filter_project text DEFAULT NULL, filter_source_type text DEFAULT NULL"""


def _overload(db, arguments, body="SELECT id, 0.01::float FROM memory_items"):
    db.execute(
        f"CREATE FUNCTION memory_hybrid_search({arguments}) RETURNS TABLE (id uuid, score float)"
        f" LANGUAGE sql AS $$ {body} $$"
    )


@pytest.mark.parametrize(
    ("fault", "reason"), [("RAISE 'disk on fire'", "disk on fire"), ("PERFORM pg_sleep(60)", "timeout")]
)
def test_a_failing_search_fails_the_job_and_leaves_the_session(make_db, fault, reason):
    db = make_db("contract")
    plant(db)
    replace_search(db, fault)

    limit = {"RUMEN_DB_QUERY_TIMEOUT_MS": "1500"} if reason == "timeout" else {}
    result = db.cli("run", "--once", "--json", env=limit)

    assert (result.code, result.json["ok"], result.json["sessions_processed"]) == (1, False, 0)
    (job,) = db.jobs()
    assert job["status"] == "failed"
    assert reason in job["error_message"]
    restore_search(db)
    assert db.run().insights_generated == 1


def test_a_rank_only_stores_search_error_fails_the_session_too(make_db):
    db = make_db("018")
    plant(furnish(db))
    db.execute("DROP FUNCTION memory_hybrid_search")
    _overload(db, EIGHT, "SELECT id, 1 / (match_count - match_count)::float FROM memory_items")
    report = db.run()
    assert (report.ok, report.sessions_processed, db.insights()) == (False, 0, [])


def test_a_store_wide_error_parks_nobody(make_db):
    db = make_db("contract")
    plant(db)
    replace_search(db, "RAISE 'down'")
    assert [db.run().outcomes for _ in range(4)] == [{"postponed": 1}] * 4


def test_one_bad_session_fails_alone_and_is_parked_after_three_runs(make_db):
    db = make_db("contract")
    _, good = plant(db)
    bad = db.session("poison in the query parser")
    replace_search(db, FAILS_ON_ONE)

    assert [db.run().ok for _ in range(4)] == [False, False, False, True]

    assert [(job["status"], job["source_session_ids"]) for job in db.jobs()[:2]] == [
        ("done", [good]),
        ("failed", [bad]),
    ]
    parked = next(
        one for one in db.cli("doctor", "--json").json["checks"] if one["name"] == "parked_sessions"
    )
    assert db.jobs()[1]["error_message"] == "The store's search failed: cannot read …."
    assert parked["level"] == "warn"
    assert str(bad) in parked["detail"]
    assert db.run(redo=True).sessions_failed == 1
    db.execute("UPDATE memory_sessions SET summary = 'mended parser' WHERE id = %s", [bad])
    assert db.run().sessions_processed == 1


def test_a_spent_search_budget_fails_nothing(make_db):
    db = make_db("018")
    db.memory(POOL.memory)
    db.execute("DROP FUNCTION memory_hybrid_search")
    _overload(db, EIGHT, "SELECT id, 1::float FROM memory_items, pg_sleep(600)")
    store = Mnestra(Server.of(db.settings()), budget=0.2)
    assert (store.search("pool", 5), store.search_budget_spent) == ([], True)
    store.close()


def test_rows_that_match_nothing_are_no_hits(make_db):
    db = furnish(make_db("002"))
    memory = db.memory(POOL.memory)
    store = Mnestra(Server.of(db.settings()))
    assert [hit.id for hit in store.search("webhook", 20)] == [memory]
    store.close()


@pytest.mark.parametrize(
    ("damage", "named"),
    [
        ("DROP TABLE memory_sessions", ["memory_sessions", "found only memory_items"]),
        ("DROP TABLE memory_sessions, memory_items CASCADE", ["memory_sessions", "found neither"]),
        ("ALTER TABLE memory_sessions RENAME summary TO digest", ["summary", "digest"]),
        ("DROP FUNCTION memory_hybrid_search", ["memory_hybrid_search(query_text", "no function"]),
        ("DROP TABLE rumen_alembic_version", ["rumen migrate"]),
    ],
)
def test_something_missing_blocks_before_any_claim(db, damage, named):
    plant(db)
    db.execute(damage)
    result = db.cli("run", "--once")
    assert result.code == 3
    assert all(words in result.err for words in named)
    assert db.jobs() == []


def test_an_unknown_signature_is_named(db):
    db.execute("DROP FUNCTION memory_hybrid_search")
    _overload(db, "needle text, howmany int")
    with pytest.raises(BlockedError, match=r"Expected .*limit_count.* Found .*needle text, howmany integer"):
        db.run()


@pytest.mark.parametrize("store", ["018", "036"])
def test_an_old_overload_beside_the_search_does_no_harm(make_db, store):
    db = make_db(store)
    plant(furnish(db))
    _overload(db, f"{EIGHT}, recency_weight float DEFAULT 0.15, decay_days float DEFAULT 30")
    report = db.run()
    assert (report.ok, report.insights_generated) == (True, 1)


def test_an_unknown_pair_of_overloads_is_named(make_db):
    db = make_db("018")
    _overload(db, f"{EIGHT}, mystery int DEFAULT 0")
    with pytest.raises(BlockedError, match=r"filter_source_type text\) and memory_hybrid_search\(.*mystery"):
        db.run()


def test_the_stores_own_score_cannot_be_had_from_a_rank(db):
    assert db.cli("run", "--once", env={"RUMEN_SCORER": "store"}).code == 3


@pytest.fixture
def role(db):
    """A role with every grant, and with policies on Rumen's tables alone."""
    name = f"r{uuid.uuid4().hex}"
    db.execute(f"CREATE ROLE {name} LOGIN; GRANT ALL ON ALL TABLES IN SCHEMA public TO {name}")
    db.execute(f"GRANT EXECUTE ON FUNCTION memory_hybrid_search TO {name}")
    for table in ("rumen_jobs", "rumen_insights", "rumen_questions", "rumen_alembic_version"):
        db.execute(f"CREATE POLICY worker ON {table} TO {name} USING (true)")
    plant(furnish(db))
    return name


@pytest.mark.parametrize(
    "policy", [None, "USING (current_user = 'service_role')", "FOR INSERT WITH CHECK (true)"]
)
def test_hidden_rows_block_the_run_and_the_named_fix_works(db, role, policy):
    url = db.cluster.url(db.name, role)
    for table in ("memory_sessions", "memory_items"):
        if policy:
            db.execute(f"CREATE POLICY theirs ON {table} {policy}")
        with pytest.raises(BlockedError, match=f"Row security hides every row of {table}") as caught:
            db.run(database_url=url)
        assert db.jobs() == []
        db.execute(caught.value.hint.partition("add a policy: ")[2])
    assert db.run(database_url=url).insights_generated == 1


@pytest.mark.parametrize(
    "grant",
    ["EXECUTE ON FUNCTION memory_hybrid_search", "SELECT ON memory_items", "UPDATE ON rumen_insights"],
)
def test_a_missing_privilege_is_named(db, role, grant):
    db.execute(f"REVOKE {grant} FROM {role}")
    with pytest.raises(BlockedError, match=f"lacks {grant.split()[0]} on .*{grant.split()[-1]}"):
        db.run(database_url=db.cluster.url(db.name, role))


@pytest.mark.parametrize("store", ["contract", "018", "036"])
@pytest.mark.parametrize("schema", ["public", '"my store%"'])
def test_pgvector_and_mnestra_may_live_in_any_schema(make_db, store, schema):
    db = make_db("empty")
    db.execute(f"CREATE SCHEMA IF NOT EXISTS {schema}; CREATE SCHEMA extensions")
    db.execute(f"CREATE EXTENSION vector SCHEMA extensions; SET search_path = {schema}, extensions")
    db.execute("SET check_function_bodies = off")
    for layer in LAYERS[store]:
        db.load(layer)
    if store == "036":
        db.execute(f"ALTER FUNCTION memory_hybrid_search SET search_path = {schema}, extensions")
    plant(furnish(db))
    report = db.run(embeddings="stored")
    assert (report.ok, report.insights_generated) == (True, 1)
    assert db.cli("doctor", env={"RUMEN_EXCLUDE_PROJECTS": "blog"}).code == 0
