"""A retraction is undone when its source is back, with all that the user said."""

import pytest

from tests.run.test_learning import RETOLD
from tests.sources.samples import write_lines
from tests.support.cases import IMAGE, LEFT_OPEN, POOL, STRANGER, furnish, plant
from tests.support.database import ago
from tests.support.user import User

INSIGHTS = """
SELECT id, job_id, state, insight_text, confidence, acted_upon, backfilled, projects, source_memory_ids,
       dismiss_reason FROM rumen_insights ORDER BY id
"""
QUESTIONS = (
    "SELECT id, state, question, context, answer, asked_at, insight_id FROM rumen_questions ORDER BY id"
)
MEMORY = "UPDATE memory_items SET {} WHERE source_type = 'bug_fix'"
MOVE = "CREATE TABLE aside AS SELECT * FROM {0} WHERE {1}; DELETE FROM {0} WHERE {1}"
# Each takes a source away for one run: a statement and the one that undoes it, or else a setting.
ABSENCES = {
    "archived": (MEMORY.format("archived = true"), MEMORY.format("archived = false")),
    "private": (MEMORY.format("privacy_tags = '{client}'"), MEMORY.format("privacy_tags = '{}'")),
    "rewritten": (MEMORY.format("content = reverse(content)"),) * 2,
    "deleted": (
        MOVE.format("memory_items", "source_type = 'bug_fix'"),
        "INSERT INTO memory_items TABLE aside",
    ),
    "session": (MOVE.format("memory_sessions", "true"), "INSERT INTO memory_sessions TABLE aside"),
    "excluded": {"exclude_projects": "billing"},
    "isolated": {"isolate_projects": "shop"},
}
SECOND = (
    "Retry storms made the webhook worker hit the QueuePool limit, with overflow errors, and run out of "
    "database connections. Fixed by capping concurrency at eight."
)


@pytest.fixture
def db(make_db):
    return furnish(make_db())


@pytest.fixture
def user(db):
    return User(db)


def _ledger(db):
    rows = [*db.rows(INSIGHTS), *db.rows(QUESTIONS)]
    return {(row["id"], name): value for row in rows for name, value in row.items()}


def _one_run_without(db, absence):
    if isinstance(how := ABSENCES[absence], dict):
        db.run(**how)
    else:
        db.execute(how[0])
        db.run()
    text = db.ledger_text()
    if not isinstance(how, dict):
        db.execute(how[1])
    return text


@pytest.mark.parametrize(
    ("absence", "verdict"),
    [*zip(ABSENCES, ["useful", "dismissed"] * 4, strict=False), ("archived", None), ("session", "dismissed")],
)
def test_an_insight_is_back_with_its_verdict_and_answer_although_its_session_is_old(
    db, user, absence, verdict
):
    db.memory(POOL.memory)
    db.session(POOL.session + LEFT_OPEN, hours=24 * 9)
    db.run(lookback="all")
    user.answer(db.questions()[0], "Yes, on Monday.")
    if verdict:
        user.judge(db.insights()[0], verdict, "Known.")
    before = _ledger(db)

    meanwhile = _one_run_without(db, absence)
    assert (POOL.fix in meanwhile, "Yes, on Monday." in meanwhile) == (False, True)
    assert user.show(db.insights()[0]).verdict == verdict

    report = db.run()
    assert _ledger(db) == before
    assert (report.insights_generated, report.questions_generated) == (0, 0)
    assert db.run().sessions_processed == 0


@pytest.mark.parametrize("verdict", [None, "useful", "dismissed"])
def test_a_recurring_problem_is_back_with_its_verdict(db, user, verdict):
    plant(db, hours=300)
    db.session(RETOLD[0], "blog", hours=200)
    db.run(lookback="all")
    if verdict:
        user.judge(db.insights("recurring")[0], verdict)
    before = _ledger(db)

    assert POOL.fix not in _one_run_without(db, "archived")
    db.run()

    assert _ledger(db) == before


@pytest.mark.parametrize("verdict", [None, "useful"])
def test_one_of_two_memories_comes_back_to_its_place(db, user, verdict):
    plant(db, hours=200)
    db.memory(SECOND, "shop", days=85, source_type="gotcha")
    db.run(lookback="all")
    if verdict:
        user.judge(db.insights()[0], verdict)
    before = db.insights()[0]

    meanwhile = _one_run_without(db, "private")
    assert (POOL.fix in meanwhile, "capping" in meanwhile) == (False, True)
    db.run()

    assert [(one["state"], one["evidence"]) for one in db.insights()] == [
        (before["state"], before["evidence"])
    ]


def test_a_judged_insight_is_back_although_a_copy_of_its_memory_was_saved_since(db, user):
    memory, _ = plant(db, hours=200)
    db.run(lookback="all")
    user.judge(db.insights()[0], "dismissed")
    db.memory(POOL.memory, "blog", source_type="gotcha")
    db.execute("UPDATE memory_items SET content = content || ' Seen on staging.' WHERE id = %s", [memory])
    db.run()

    _one_run_without(db, "archived")
    db.run()

    assert [(one["state"], one["source_memory_ids"]) for one in db.insights()] == [("dismissed", [memory])]


def test_a_question_that_was_shown_is_open_again_and_so_is_a_loose_end(db, user):
    db.memory(POOL.memory)
    db.session(POOL.session + LEFT_OPEN, hours=200)
    db.session(IMAGE.session + LEFT_OPEN, hours=240)
    db.run(lookback="all")
    assert sorted(one.kind for one in user.brief().questions) == ["apply_fix", "left_open"]
    before = _ledger(db)

    assert "QueuePool" not in _one_run_without(db, "session")
    db.run()

    assert _ledger(db) == before


@pytest.mark.parametrize("verdict", [None, "useful"])
def test_an_edited_memory_is_cited_with_its_new_text(db, user, verdict):
    plant(db, hours=200)
    db.run(lookback="all")
    (before,) = db.insights()
    if verdict:
        user.judge(before, verdict)

    db.execute(MEMORY.format("content = content || ' #tag'"))
    assert db.run().insights_retracted == 0
    new_hash = db.value(
        "SELECT encode(sha256(content::bytea), 'hex') FROM memory_items WHERE content ~ '#tag'"
    )
    assert db.insights()[0]["evidence"][0]["content_hash"] == new_hash

    db.execute(MEMORY.format("content = replace(content, 'finally block', 'context manager')"))
    db.run()
    (after,) = db.insights()
    assert (after["id"], after["state"]) == (before["id"], verdict or "open")
    assert "context manager" in after["insight_text"]
    assert POOL.fix not in db.ledger_text()


def test_an_empty_store_retracts_nothing_and_its_new_sessions_wait(db, user):
    plant(db, hours=30)
    db.run()
    before = _ledger(db)
    plant(db, IMAGE)
    db.execute(MOVE.format("memory_items", "true"))

    report = db.run()

    assert (report.ok, report.sessions_processed, report.sessions_remaining, _ledger(db)) == (
        True,
        0,
        1,
        before,
    )
    (warning,) = report.warnings
    assert "suddenly empty" in warning
    assert str(db.insights()[0]["id"])[:8] in warning
    assert warning in user.brief().warnings
    db.execute("INSERT INTO memory_items TABLE aside")
    report = db.run()
    assert (report.insights_generated, report.warnings) == (1, [])


def test_new_sessions_wait_for_an_empty_store_although_nothing_was_cited_yet(db):
    db.session(STRANGER)
    db.run()
    plant(db)
    db.execute(MOVE.format("memory_items", "true"))
    assert "suddenly empty" in db.run().warnings[0]
    db.execute("INSERT INTO memory_items TABLE aside")
    assert db.run().insights_generated == 1


@pytest.mark.parametrize("spelt", ["bug_fix", "bugfix", "Bug-Fix"])
def test_an_excluded_type_is_known_however_it_is_spelt(db, spelt):
    plant(db)
    assert db.run(exclude_types=spelt).insights_generated == 0


def test_an_exclusion_applies_to_an_empty_store_too(db):
    plant(db)
    db.run()
    db.execute("DELETE FROM memory_items")
    assert db.run(exclude_projects="shop").insights_retracted == 1


@pytest.mark.parametrize("kept", [0, 0.5, 0.9])
def test_a_half_written_file_costs_nothing(make_db, tmp_path, kept):
    db, path = make_db("empty"), tmp_path / "memories.jsonl"
    rows = [
        {"id": "a", "content": STRANGER, "project": "blog", "created_at": ago(days=99).isoformat()},
        {"id": "b", "content": POOL.memory, "project": "shop", "created_at": ago(days=90).isoformat()},
        {
            "kind": "session",
            "id": "c",
            "summary": POOL.session,
            "project": "billing",
            "created_at": ago(days=9).isoformat(),
        },
    ]
    whole = write_lines(path, rows).read_text()
    db.run(sources=[f"jsonl:{path}"], lookback="all", min_similarity=0.3)
    User(db).judge(db.insights()[0], "useful")
    before = _ledger(db)

    for text in (whole[: int(len(whole) * kept)], whole):
        path.write_text(text)
        assert db.run(sources=[f"jsonl:{path}"], min_similarity=0.3).ok

    assert _ledger(db) == before


def test_the_brief_follows_a_project_that_is_renamed_in_the_store(db, user):
    db.memory(POOL.memory)
    db.session(POOL.session + LEFT_OPEN, hours=200)
    db.run(lookback="all")
    for table in ("memory_items", "memory_sessions"):
        db.execute(f"UPDATE {table} SET project = 'invoices' WHERE project = 'billing'")

    assert db.run().sessions_processed == 0

    briefs = [user.brief(project=name) for name in ("invoices", "billing")]
    assert [(len(one.insights), len(one.questions)) for one in briefs] == [(1, 1), (0, 0)]


def test_an_old_summary_that_is_replaced_with_no_new_time_is_not_related_again(db):
    db.memory(POOL.memory)
    db.session(STRANGER, hours=200, mirror=False)
    db.run(lookback="all")
    db.execute("UPDATE memory_sessions SET summary = %s", [POOL.session])
    assert (db.run().sessions_processed, db.run(lookback="all").insights_generated) == (0, 1)
