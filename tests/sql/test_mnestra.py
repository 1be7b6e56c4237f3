"""The local Mnestra: the contract's shape, and a similarity for which 0.7 means something."""

import psycopg
import pytest

from rumen.bundled import bundled
from tests.support.database import GENERATIONS, vector

MNESTRA = (bundled("sql") / "mnestra.sql").read_text()
FIX = (
    "The mail queue stalled because Redis evicted its job keys under the allkeys-lru policy. "
    "Fixed by setting maxmemory-policy to noeviction on the queue's instance."
)
PROBLEM = (
    "Spent the afternoon on exports that never start. Jobs vanish from the queue whenever Redis is short of "
    "memory, and the eviction counter climbs at the same moment. "
    "Its policy is allkeys-lru, the provider's default."
)


@pytest.fixture
def store(make_db):
    database = make_db("empty", migrated=False)
    database.execute(MNESTRA)
    return database


def search(store, text, embedding=None, limit=10, project=None):
    query = "SELECT * FROM memory_hybrid_search(%s, %s::vector, %s, %s)"
    rows = store.rows(query, [text, embedding, limit, project])
    return {row["id"]: float(row["similarity"]) for row in rows}


def transcript(*messages):
    lines = (f"[{('user', 'assistant')[n % 2]}] {message}" for n, message in enumerate(messages))
    return f"Session with {len(messages)} messages.\n\n" + "\n".join(lines)


def test_the_search_has_the_contracts_signature(store):
    function = "'memory_hybrid_search'::regproc"
    assert store.value(f"SELECT pg_get_function_arguments({function})") == (
        "query_text text, query_embedding vector, limit_count integer, project_filter text"
    )
    assert store.value(f"SELECT pg_get_function_result({function})") == (
        "TABLE(id uuid, content text, source_type text, project text, "
        "created_at timestamp with time zone, similarity numeric)"
    )


@pytest.mark.parametrize(
    "query",
    [
        PROBLEM,
        transcript("where were we?", "Let me read the plan.", PROBLEM, "I will look.", "commit and push"),
        "redis queue keys evicted allkeys-lru",
    ],
    ids=["paragraph", "transcript", "keywords"],
)
def test_another_account_of_a_problem_passes_and_a_shared_tool_does_not(store, query):
    fix = store.memory(FIX)
    other = store.memory("Cart sessions live in Redis for a week, and the key holds the customer's id.")
    found = search(store, query)
    assert found[fix] >= 0.7 > found[other]


def test_a_copy_scores_one(store):
    fix = store.memory(FIX)
    assert search(store, FIX) == {fix: 1}


def test_a_rare_word_counts_for_more_than_a_common_one(store):
    for n in range(60):
        store.memory(f"server note{n}")
    rare, common = store.memory("zombie lantern"), store.memory("server lantern")
    found = search(store, "zombie server", limit=100)
    assert found[rare] > 3 * found[common]


def test_transcripts_do_not_match_on_an_agents_stock_phrases(store):
    stock = [
        "summarise the remaining steps in a handoff note",
        "I searched the codebase for callers of this helper and found several.",
        "keep the diff small and explain your reasoning briefly",
        "Understood. The type checker reports nothing, and the working tree is clean.",
    ]
    for n in range(60):
        store.memory(transcript(*stock, f"topic{n} detail{n} cause{n}"), source_type="session_summary")
    found = search(store, transcript(*stock, "the zeppelin gondola rattles during descent"))
    assert 0 < max(found.values()) < 0.7


@pytest.mark.parametrize("query", [None, "", "the of and", "run the tests, commit and push", "' & | ! \\ :*"])
def test_a_query_without_a_subject_finds_nothing(store, query):
    store.memory("Run the tests, then commit and push.")
    assert search(store, query) == {}


def test_the_limit_and_the_project_filter_apply(store):
    here, nameless = store.memory(FIX, "shop"), store.memory(FIX, None)
    assert set(search(store, PROBLEM)) == {here, nameless}
    assert set(search(store, PROBLEM, project="shop")) == {here}
    assert len(search(store, PROBLEM, limit=1)) == 1


def test_an_embedding_finds_what_shares_no_word(store):
    near = store.memory("Background tasks disappear.", embedding=vector(0.8, 0.6))
    store.memory("Opposite.", embedding=vector(-1))
    store.memory("No direction.", embedding=vector(0))
    unembedded = store.memory(FIX, embedding=None)
    assert search(store, FIX, vector(1)) == {unembedded: 1, near: 0.8}
    assert search(store, FIX, vector(0)) == search(store, FIX) == {unembedded: 1}


def test_a_huge_query_probes_the_index_a_bounded_number_of_times(store):
    store.execute("INSERT INTO memory_items (content) SELECT 'item' || n FROM generate_series(1, 2000) n")
    fix = store.memory(FIX)
    store.memory(" ".join(f"huge{n}" for n in range(300_000)))
    store.execute("ANALYZE")
    counter = "SELECT pg_stat_get_xact_numscans('memory_items_words'::regclass)"
    store.execute("BEGIN")
    before = store.value(counter)
    found = search(store, f"{FIX} {FIX} " + " ".join(f"w{n}x" for n in range(200_000)))
    assert store.value(counter) - before == 400
    assert list(found) == [fix]


@pytest.mark.parametrize("generation", GENERATIONS)
def test_an_existing_mnestra_is_left_alone_in_any_schema(make_db, generation):
    database = make_db(generation, migrated=False)
    database.execute("ALTER SCHEMA public RENAME TO memories; CREATE SCHEMA public")
    with pytest.raises(psycopg.errors.RaiseException, match="already holds a Mnestra"):
        database.execute(MNESTRA)
    database.execute("ROLLBACK")
    assert database.value("SELECT count(*) FROM pg_class WHERE relnamespace = 'public'::regnamespace") == 0
