"""The main job, on each of the four stores."""

import pytest

from tests.support.cases import CASES, POOL, STRANGER, furnish, numbered_sessions, plant
from tests.support.database import GENERATIONS, ago


@pytest.mark.parametrize("store", GENERATIONS)
def test_it_cites_prior_art_and_is_silent_otherwise(make_db, store):
    db = furnish(make_db(store))
    memory, session = plant(db)
    db.session(STRANGER, "blog")

    report = db.run()

    assert (report.ok, report.sessions_processed, report.insights_generated) == (True, 2, 1)
    assert report.outcomes == {"insight": 1, "no_match": 1}
    (insight,) = db.insights()
    assert (insight["session_id"], insight["source_memory_ids"]) == (session, [memory])
    text = insight["insight_text"]
    assert all(part in text for part in ("shop", f"{ago(days=90):%Y-%m-%d}", POOL.fix))
    assert len(text) <= 400
    (evidence,) = insight["evidence"]
    assert sum(signal["final"] for signal in evidence["signals"].values()) == pytest.approx(
        float(insight["confidence"]), abs=0.002
    )


@pytest.mark.parametrize("store", GENERATIONS)
def test_a_second_run_adds_only_an_idle_job(make_db, store):
    db = furnish(make_db(store))
    plant(db)
    db.run()
    before = db.insights()

    report = db.run()

    assert (db.insights(), report.skipped) == (before, {"done": 1})
    assert [(job["status"], job["sessions_processed"]) for job in db.jobs()] == [("done", 1), ("done", 0)]


@pytest.mark.parametrize("store", ["contract", "018", "036"])
def test_a_session_without_a_summary_is_searched_by_its_items(make_db, store):
    db = furnish(make_db(store))
    memory = db.memory(POOL.memory)
    db.memory(POOL.session, "billing", days=0.1, source_type="fact", session=db.session(None))
    db.run()
    assert db.insights()[0]["source_memory_ids"] == [memory]


def test_the_window_holds_sessions_created_or_ended_in_it(db):
    inside = {db.session(STRANGER, hours=71), db.session(STRANGER, created_at=ago(days=9))}
    db.session(STRANGER, hours=73)
    db.run()
    assert set(db.jobs()[0]["source_session_ids"]) == inside


def test_sessions_with_odd_columns_are_all_processed(db):
    furnish(db).execute("ALTER TABLE memory_sessions ALTER project DROP NOT NULL")
    db.execute("ALTER TABLE memory_items ALTER project DROP NOT NULL")
    for n, case in enumerate(CASES):
        db.memory(case.memory, None if n else "shop", days=50 + 9 * n, source_type="pager_note")
    db.session(CASES[0].session, None, started_at=None)
    db.session(CASES[1].session, "blog", ended_at=None, session_id="web:chat:42")
    db.session(CASES[2].session, "o'; DROP TABLE x; --%s", started_at="-infinity", ended_at=None)

    report = db.run()

    assert (report.ok, report.outcomes) == (True, {"insight": 3})


def test_a_replaced_summary_updates_its_insight(db):
    _, session = plant(furnish(db))
    other = db.memory(CASES[1].memory, "ops", days=30)
    db.run()
    first = db.insights()[0]["id"]

    def replace(summary):
        db.execute("UPDATE memory_sessions SET summary = %s WHERE id = %s", [summary, session])
        db.execute("UPDATE memory_items SET content = %s WHERE source_type = 'session_summary'", [summary])
        assert db.run().sessions_processed == 1
        (insight,) = db.insights()
        return insight["id"], insight["state"], insight["source_memory_ids"]

    assert replace(CASES[1].session) == (first, "open", [other])
    assert replace(STRANGER) == (first, "retracted", [])
    # Back to a text that was done before: it is the latest job that counts.
    assert replace(CASES[1].session) == (first, "open", [other])


def test_odd_text_leaves_the_rest_of_the_batch_alone(db):
    memory, session = plant(furnish(db))
    odd = [
        "lorem ipsum dolor " * 300_000,
        "",
        " \n",
        "\x1b[2J\x07\u202e",
        "データベースの接続が切れる",
        "x" * 5_000_000,
    ]
    for summary in odd:
        db.session(summary, "blog", mirror=False)

    report = db.run()

    assert (report.ok, report.sessions_processed) == (True, 7)
    assert [(one["session_id"], one["source_memory_ids"]) for one in db.insights()] == [(session, [memory])]
    assert "Only the first 100,000 characters were read of 2 sessions." in report.notes
    assert db.run().sessions_processed == 0


def test_a_dry_run_writes_nothing_and_shows_the_best(db):
    plant(furnish(db))
    report = db.run(dry_run=True)
    assert POOL.fix in report.preview[0]["insight_text"]
    assert db.ledger_text() == ""


def test_redo_takes_done_sessions_once(db):
    plant(furnish(db))
    db.run()
    report = db.run(redo=True, batch_size=1)
    assert (report.sessions_processed, report.insights_generated, len(db.insights())) == (1, 0, 1)


def test_a_backlog_is_drained_in_one_run(db):
    numbered_sessions(db, 7)
    assert db.run(batch_size=3).sessions_remaining == 0
    assert [job["sessions_processed"] for job in db.jobs()] == [3, 3, 1]


@pytest.mark.parametrize(("limit", "taken"), [({"max_sessions": 4}, 4), ({"tick_budget_ms": 1}, 1)])
def test_what_a_limit_leaves_is_reported_and_done_next_time(db, limit, taken):
    numbered_sessions(db, 7)
    report = db.run(batch_size=3, **limit)
    assert (report.ok, report.sessions_processed, report.sessions_remaining) == (True, taken, 7 - taken)
    assert any("Left for the next run" in note for note in report.notes)
    assert db.run().sessions_processed == 7 - taken


def _down_for(db, days):
    db.run()
    db.execute("UPDATE rumen_jobs SET started_at = started_at - %s * interval '1 day'", [days])


def test_it_catches_up_after_an_outage_and_says_so(db):
    _down_for(db, 10)
    plant(furnish(db), hours=9 * 24)
    db.session(STRANGER, hours=11 * 24)

    report = db.run()

    assert (report.caught_up, report.sessions_processed) == (True, 1)
    assert "Catching up" in db.cli("jobs", "show").out
    assert not db.insights()[0]["acted_upon"]
    assert not db.run().caught_up


def test_catching_up_stops_at_thirty_days(db):
    _down_for(db, 90)
    db.session(STRANGER, hours=29 * 24)
    db.session(STRANGER, hours=31 * 24)
    assert db.run().sessions_processed == 1


def test_a_catch_up_that_is_cut_short_goes_on(db):
    _down_for(db, 10)
    for day in (5, 6, 7):
        db.session(STRANGER, hours=day * 24)
    assert db.run(lookback="72h").sessions_processed == 0
    assert [db.run(max_sessions=2).sessions_processed for _ in range(3)] == [2, 1, 0]


def test_a_backfill_marks_old_findings_as_seen_and_the_brief_still_shows_them(db):
    furnish(db)
    _, old = plant(db, CASES[0], hours=40 * 24)
    _, new = plant(db, CASES[1])
    db.run(lookback="all")
    assert {one["session_id"]: one["acted_upon"] for one in db.insights()} == {old: True, new: False}
    assert [one["session_id"] for one in db.cli("brief", "--json").json["insights"]] == [str(new), str(old)]


def test_only_idle_jobs_are_pruned(db):
    db.session(STRANGER)
    for _ in range(4):
        db.run()
    busy, pointed_at, asked_in, _idle = (job["id"] for job in db.jobs())
    db.insert("rumen_insights", job_id=pointed_at, insight_text="an old one")
    db.insert("rumen_questions", job_id=asked_in, question="an old one?")
    db.execute("UPDATE rumen_jobs SET started_at = started_at - interval '31 days'")
    recent = db.run().job_ids

    kept = [busy, pointed_at, asked_in, *recent, *db.run().job_ids]

    assert [job["id"] for job in db.jobs()] == kept
