import pytest

from rumen.errors import SessionError
from rumen.privacy.own_text import RECALLS
from tests.prose.cases import AGAIN, NOTES, transcript
from tests.prose.support import FIXES, PROBLEM, cited, fill, ids, opened, relate
from tests.support.database import ago

RANK_ONLY = ["002", "018", "036"]


@pytest.mark.parametrize("store", RANK_ONLY)
def test_an_old_fix_is_cited_and_the_sessions_own_copy_is_not(make_db, store):
    db = make_db(store)
    fill(db)
    fix = db.memory(FIXES[0], days=900)
    relation = relate(db, db.session(transcript(PROBLEM)), same_project_days=0)
    assert ids(relation.matches) == [fix]
    assert relation.passage == f"[user] {PROBLEM}"
    assert "DuplicatePreparedStatement" in relation.matches[0].shared_words


def test_own_project_counts_at_once_unless_a_wait_is_set_and_nothing_counts_after_the_start(db):
    recent = db.memory(FIXES[0], "billing", days=13)
    db.memory(FIXES[1], "shop", days=0.01)
    old, elsewhere = db.memory(FIXES[2], "billing", days=15), db.memory(FIXES[3], "shop", days=1)
    session = db.session(PROBLEM)
    assert set(cited(db, session)) == {recent, old, elsewhere}
    assert set(cited(db, session, same_project_days=14)) == {old, elsewhere}


def test_a_note_saved_during_the_session_is_part_of_its_query(db):
    fix = db.memory(FIXES[0])
    session = db.session("Spent the afternoon on the flaky nightly export.")
    during = ago(hours=2.5)
    db.memory(PROBLEM, "other", created_at=during)
    db.memory(PROBLEM, "billing", created_at=during, source_type="pre_compact_snapshot")
    db.memory(PROBLEM, "billing", created_at=during, source_session_id="someone-else")
    assert cited(db, session) == []
    db.memory(PROBLEM, "billing", created_at=during)
    assert cited(db, session) == [fix]


def test_a_session_of_chatter_is_related_by_its_notes(db):
    fix = db.memory(FIXES[0])
    db.memory(PROBLEM, "billing", created_at=ago(hours=2.5))
    db.session(transcript())
    db.session("")
    db.run()
    assert [row["source_memory_ids"] for row in db.insights()] == [[fix], [fix]]


def test_between_equals_another_project_goes_first(db):
    texts = [" ".join([PROBLEM, *(f"{name}{n}" for n in range(8))]) for name in ("oak", "elm", "ash")]
    db.memory(texts[0], "billing")
    elsewhere = db.memory(texts[1], "shop")
    db.memory(texts[2], "billing", days=200)
    found = cited(db, db.session(PROBLEM))
    assert (found[0], len(found)) == (elsewhere, 3)


def test_many_copies_are_cited_once_and_crowd_nothing_out(db):
    copies = {db.memory(PROBLEM, f"project-{n}", days=30 + n) for n in range(60)}
    other = db.memory(FIXES[3])
    found = cited(db, db.session(PROBLEM))
    assert len(found) == 2
    assert found[0] in copies
    assert found[1] == other


def test_the_best_below_the_threshold_or_else_five_at_most(db):
    fill(db)
    weak, session = db.memory("Card transaction fees are waived in sandbox mode."), db.session(PROBLEM)
    assert relate(db, session).near_miss.memory.id == weak
    for at, fix in enumerate(FIXES):
        db.memory(fix, days=30 + at)
    assert len(cited(db, session)) == 5


@pytest.mark.parametrize("store", RANK_ONLY)
@pytest.mark.parametrize("window", [99, 12], ids=["growing", "sliding"])
def test_one_session_stored_eight_times_is_one_piece_of_evidence(make_db, store, window):
    db = make_db(store)
    lines = transcript(FIXES[0]).split("\n")[2:] + transcript(seed=5).split("\n")[2:]
    for n in range(8):
        text = "\n".join([f"Session with {12 + n} messages.", "", *lines[: 12 + n][-window:]])
        db.memory(text, days=40 - n / 24, source_type="session_summary")
    relation = relate(db, db.session(PROBLEM))
    assert len(relation.matches) == 1
    assert relation.sightings == ()


def test_an_earlier_state_of_the_session_is_its_own_even_without_a_link(make_db):
    db = make_db("002")
    lines = transcript(PROBLEM, "and a second subject").split("\n")[2:]
    for earlier in (lines[:10], ["[user] The opening request, since lost.", *lines[:12]]):
        db.memory("\n".join(earlier), "billing", days=20, source_type="session_summary")
    assert cited(db, db.session("\n".join(lines[6:]))) == []


def test_one_earlier_session_and_those_beside_it_are_one_piece_of_evidence(db):
    first = db.session("Tuning the pool.", "shop", hours=1000)
    beside = db.session("Reading the logs.", "shop", hours=1000.5)
    db.memory(FIXES[0], session=first)
    db.memory(FIXES[1], session=beside)
    db.memory(FIXES[2], created_at=ago(hours=1000.2))
    assert len(cited(db, db.session(PROBLEM))) == 1


@pytest.mark.parametrize("scorer", ["contract", "036"])
def test_what_is_never_evidence(make_db, scorer):
    db = make_db(scorer)
    db.memory(PROBLEM, source_type="consolidation_summary")
    db.memory(f"Bought milk. <private>{PROBLEM}</private>")
    db.memory(f"[user] look at this\n[assistant] {RECALLS} a fix in shop says: “{PROBLEM}”", "blog")
    session = db.session(PROBLEM)
    assert cited(db, session) == []
    real = db.memory(PROBLEM, "docs")
    assert cited(db, session) == [real]


def test_a_pasted_insight_is_not_what_the_session_is_about(db):
    db.memory(FIXES[0])
    assert cited(db, db.session(f"[user] {RECALLS} a fix in shop says: “{FIXES[0]}”")) == []


def test_a_secret_is_neither_a_reason_nor_shown(db):
    url = "postgres://app:marmalade-walrus-trombone-glacier@db/app"
    db.memory(f"Connect with {url}")
    assert cited(db, db.session("The marmalade walrus trombone glacier.")) == []
    db.memory(f"{FIXES[0]} {url}")
    match = relate(db, db.session(f"{PROBLEM} {url}")).matches[0]
    assert "marmalade" not in f"{match.passage} {match.shared_words}"


def test_a_dismissed_memory_does_not_return_as_a_copy_or_a_sibling(db):
    earlier = db.session("Tuning the pool.", "shop", hours=1000)
    dismissed = db.memory(FIXES[0], session=earlier)
    db.memory(FIXES[1], session=earlier)
    db.memory(FIXES[0], "blog")
    other = db.memory(FIXES[2], "docs")
    assert cited(db, db.session(PROBLEM), {dismissed}) == [other]


def test_an_isolated_project_relates_to_itself_alone(db):
    secret = [db.memory(fix, "client", days=30 * n + 30) for n, fix in enumerate(FIXES[:2])]
    relation = relate(db, db.session(PROBLEM), isolate_projects="client")
    assert (relation.matches, relation.near_miss, relation.sightings) == ((), None, ())
    with opened(db, isolate_projects="client") as (finder, _):
        assert not set(ids(finder.related(PROBLEM, None, 5).matches)) & set(secret)
        assert set(ids(finder.related(PROBLEM, "client", 5).matches)) == set(secret)


def test_past_the_cap_the_stores_search_reaches_older_memories(db):
    fill(db)
    fix, session = db.memory(FIXES[0], days=900), db.session(PROBLEM)
    with opened(db, index_limit=5) as (finder, sessions):
        assert ids(finder.prior_art_for(sessions[session]).matches) == [fix]
        assert finder.stats().items() >= {"index_capped": True, "memories_indexed": 5, "searches": 1}.items()


@pytest.mark.parametrize(("index_limit", "searches"), [(5, 3), (1_000, 1)], ids=["capped", "whole"])
def test_a_run_goes_on_searching_only_for_what_the_index_lacks(db, index_limit, searches):
    fill(db)
    fix, session = db.memory(FIXES[0], days=900), db.session(PROBLEM)
    with opened(db, index_limit=index_limit) as (finder, sessions):
        assert all(ids(finder.prior_art_for(sessions[session]).matches) == [fix] for _ in range(3))
        assert finder.stats()["searches"] == searches


def test_the_cap_is_reported_also_when_excluded_memories_fill_it(db):
    fill(db)
    db.memory(FIXES[0], "client", days=0)
    with opened(db, index_limit=5, exclude_projects="client") as (finder, _):
        finder.prepare()
        assert finder.stats().items() >= {"index_capped": True, "memories_indexed": 4}.items()


def test_odd_sessions_harm_no_other_and_change_no_score(db):
    fill(db)
    db.memory(FIXES[0])
    session = db.session(PROBLEM)
    odd = ["word " * 1_000_000, "", transcript(), "\x1b[31m\x07\u202e", "接続" * 9_000, AGAIN["bom"]]
    for at, text in enumerate(odd):
        db.session(text, "odd", hours=5 + 2 * at, mirror=False)
    with opened(db) as (finder, sessions):
        batch = {id_: finder.prior_art_for(each).matches for id_, each in reversed(sessions.items())}
    assert batch[session] == relate(db, session).matches
    assert [matches[0].passage for matches in batch.values() if matches] == [NOTES["bom"], FIXES[0]]


def test_a_failed_search_fails_its_own_session_alone(make_db):
    db = make_db("contract")
    db.execute("ALTER FUNCTION memory_hybrid_search RENAME TO inner_search")
    db.execute("""
        CREATE FUNCTION memory_hybrid_search(
            query_text text, query_embedding vector, limit_count int, project_filter text
        ) RETURNS TABLE (
            id uuid, content text, source_type text, project text, created_at timestamptz, similarity numeric
        ) LANGUAGE plpgsql AS $$ BEGIN
            IF query_text = 'poison' THEN RAISE 'no'; END IF;
            RETURN QUERY SELECT * FROM inner_search($1, $2, $3, $4);
        END $$""")
    fix, order = db.memory(PROBLEM), [db.session("poison"), db.session(PROBLEM)]
    with opened(db) as (finder, sessions):
        with pytest.raises(SessionError):
            finder.prior_art_for(sessions[order[0]])
        assert ids(finder.prior_art_for(sessions[order[1]]).matches) == [fix]


def test_building_the_index_reads_no_summary_that_has_a_memory(db):
    db.session(PROBLEM, hours=5_000)
    with opened(db) as (finder, _):
        db.execute("ALTER TABLE memory_sessions RENAME summary TO out_of_reach")
        finder.prepare()
        assert finder.stats()["memories_indexed"] == 1


def test_the_stores_similarity_is_taken_as_given_whatever_the_age(make_db):
    db = make_db("contract")
    words = [f"w{n}x" for n in range(100)]
    at, below = (db.memory(" ".join(some), "billing", days=0) for some in (words[:70], words[31:]))
    session = db.session(" ".join(words))
    relation = relate(db, session)
    assert [(match.memory.id, match.similarity) for match in relation.matches] == [(at, 0.7)]
    db.execute("DELETE FROM memory_items WHERE id = %s", [at])
    miss = relate(db, session).near_miss
    assert (miss.memory.id, miss.similarity) == (below, 0.69)
    assert cited(db, session, scorer="rumen") == []


def test_exclusions_cannot_starve_the_stores_top_five(make_db):
    db = make_db("contract")
    session = db.session(PROBLEM)
    for _ in range(100):
        db.memory(PROBLEM, "billing", session=session)
    fix = db.memory(PROBLEM.replace("worker", "job"))
    assert cited(db, session) == [fix]


def test_related_has_no_rule_on_age_or_copies(db):
    fill(db)
    copy = db.memory(PROBLEM, "billing", days=0)
    with opened(db) as (finder, _):
        assert ids(finder.related(PROBLEM, "billing", 3).matches) == [copy]
        assert ids(finder.related("DuplicatePreparedStatement", None, 3).matches) == [copy]
        assert finder.related(" ", None, 3).matches == ()
