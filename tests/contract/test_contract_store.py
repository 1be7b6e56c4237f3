"""The frozen contract, to the letter."""

import pytest

from tests.support.cases import POOL, plant, replace_search

WORDS = [f"word{chr(97 + n // 26)}{chr(97 + n % 26)}x" for n in range(100)]


@pytest.fixture
def db(make_db):
    return make_db("contract")


def test_a_row_at_the_threshold_is_cited_and_one_below_is_not(db):
    at = db.memory(" ".join(WORDS[:70]), "shop")
    db.memory(" ".join(WORDS[31:]), "blog", days=40)
    session = db.session(" ".join(WORDS))

    db.run()

    (insight,) = db.insights()
    assert (insight["source_memory_ids"], float(insight["confidence"])) == ([at], 0.7)
    assert db.insights("recurring") == []
    assert insight["projects"] == ["billing", "shop"]
    assert db.jobs()[0]["source_session_ids"] == [session]


def test_the_search_gets_the_summary_a_null_embedding_and_a_null_project(db):
    plant(db)
    replace_search(
        db, f"ASSERT query_embedding IS NULL AND project_filter IS NULL AND query_text = '{POOL.session}'"
    )
    report = db.run()
    assert (report.ok, report.insights_generated) == (True, 1)


def test_a_sessions_own_items_cannot_starve_the_citations(db):
    memory, session = plant(db)
    for n in range(300):
        db.memory(f"{POOL.session} Step {n}.", "billing", days=0.1, session=session)
    db.run()
    assert db.insights()[0]["source_memory_ids"] == [memory]
