"""The sample shows what its comments say that it shows."""

import hashlib
from uuid import UUID

import psycopg
import pytest

from rumen.bundled import bundled

SAMPLE = (bundled("sql") / "sample.sql").read_text()


def session(name):
    return UUID(hashlib.md5(f"sample session {name}".encode()).hexdigest())


@pytest.fixture
def store(make_db):
    database = make_db("empty")
    database.execute((bundled("sql") / "mnestra.sql").read_text())
    return database


@pytest.mark.parametrize("scorer", ["store", "rumen"])
def test_only_the_sessions_with_prior_art_get_an_insight(store, scorer):
    store.execute(SAMPLE)
    store.run(scorer=scorer)
    found = {row["session_id"]: row["evidence"] for row in store.insights()}
    assert set(found) == set(map(session, ["pooler", "image", "receipts", "dates"]))
    for name, project, remedy in [
        ("pooler", "warehouse", "prepare_threshold=None"),
        ("image", "homelab", "buildx"),
        ("receipts", "billing", "unique constraint"),
    ]:
        [evidence] = found[session(name)]
        assert evidence["project"] == project
        assert remedy in evidence["quote"]


def test_the_recurring_problem_and_the_open_ones_are_found(store):
    store.execute(SAMPLE)
    store.run()
    [recurring] = store.insights("recurring")
    assert set(recurring["projects"]) == {"storefront", "warehouse", "billing", "fieldnotes"}
    assert [one["project"] for one in recurring["evidence"] if one["is_fix"]] == ["warehouse"]
    asked = {(row["kind"], row["session_id"]) for row in store.questions()}
    assert {("apply_fix", session("pooler")), ("left_open", session("thumbnails"))} <= asked


def test_it_never_mixes_with_real_memories(store):
    store.memory("A real memory.")
    with pytest.raises(psycopg.errors.RaiseException, match="already holds memories"):
        store.execute(SAMPLE)
    store.execute("ROLLBACK")
    assert store.value("SELECT count(*) FROM memory_items") == 1
