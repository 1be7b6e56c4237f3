"""Between sessions, an insight means one problem that both state, and "Fix" means its fix."""

import json

import pytest

from tests.support.cases import POOL, STRANGER, furnish
from tests.support.database import ago
from tests.support.user import User

PROBLEM = "The ledger importer crashes with a checksum mismatch on gzipped statements."
AGAIN = "Gzipped statements give a checksum mismatch, and the ledger importer crashes."
FIX = "Fixed by hashing the bytes after inflating them."
OTHER = "The avatar cropper hangs on animated webp uploads."


@pytest.fixture
def db(make_db):
    return furnish(make_db())


def chat(*messages):
    """The first message is the user's, and the others are the agent's."""
    return "\n".join([f"[user] {messages[0]}", *(f"[assistant] {each}" for each in messages[1:])])


def insight_for(db, earlier, later, days=5, project="shop"):
    db.session(earlier, "shop", hours=24 * days)
    db.session(later, project)
    report = db.run()
    return (db.insights() or [None])[0], report


@pytest.mark.parametrize("project", ["shop", "billing", "global"])
def test_a_problem_that_is_met_again_is_quoted_with_its_fix(db, project):
    insight, _ = insight_for(db, chat(PROBLEM, FIX), chat("Tidy the menu.", AGAIN), project=project)
    (evidence,) = insight["evidence"]
    assert (insight["subject"]["quote"], evidence["is_fix"]) == (AGAIN, True)
    assert evidence["quote"].endswith(FIX)


@pytest.mark.parametrize(
    "rest",
    [
        (OTHER, "Fixed the cropper by decoding the first frame alone."),
        ("Renamed the menu.", "Sorted it.", "Translated it.", "Shipped it.", OTHER, "Fix: decode one frame."),
        (FIX, "The ledger importer still gives a checksum mismatch on gzipped statements."),
        ("Fixed: Gzipped Statements Checksum Mismatch",),
    ],
    ids=["another problem's", "too far off", "the problem goes on", "a title"],
)
def test_in_doubt_the_problem_is_quoted(db, rest):
    insight, _ = insight_for(db, chat(PROBLEM, *rest), chat("Tidy the menu.", AGAIN))
    assert not insight["evidence"][0]["is_fix"]
    assert "mismatch" in insight["evidence"][0]["quote"].lower()


def test_one_topic_is_not_one_problem_and_the_run_says_so(db):
    topic = "the ledger importer, its gzipped statements and their checksum column"
    insight, report = insight_for(db, chat(f"Add docs for {topic}."), chat(f"Add types to {topic}."))
    assert insight is None
    assert any("No problem was stated" in note for note in report.notes)


def test_a_young_history_is_not_blamed_on_the_threshold(make_db):
    db = make_db()
    db.session(chat(PROBLEM))
    note, _about_learning = db.run().notes
    assert "too young" in note


@pytest.mark.parametrize(
    ("earlier", "request_", "days"),
    [
        (chat(PROBLEM), AGAIN, 5),
        (chat(PROBLEM, FIX), AGAIN, 0.2),
        (chat(PROBLEM, FIX), f"Review yesterday's change. {AGAIN}", 5),
    ],
    ids=["still open", "the same sitting", "a review"],
)
def test_going_on_with_earlier_work_is_no_prior_art(db, earlier, request_, days):
    insight, report = insight_for(db, earlier, chat(request_), days)
    assert insight is None
    assert any("Going on with earlier work" in note for note in report.notes)


def test_a_generic_error_line_is_not_the_problem_that_prose_states(db):
    crash = "[tool] panic: runtime error: invalid memory address or nil pointer dereference"
    told = "The template panics with a runtime error, a nil pointer dereference."
    assert insight_for(db, chat("Tidy the menu.", told), f"{chat('Sort the orders.')}\n{crash}")[0] is None


def test_each_problem_that_many_sessions_state_is_one_item_of_the_brief(db):
    for day in range(5):
        wording = PROBLEM if day % 2 else AGAIN
        db.session(chat(f"Add report {day}.", f"{wording[:-1]} in batch {day}."), "shop", hours=2 + 24 * day)
    db.run(lookback="all")
    assert [(one.kind, len(one.evidence)) for one in User(db).brief().insights] == [("recurring", 5)]
    assert db.questions() == []


def test_mnestra_names_a_memorys_problem_and_its_fix(db):
    signature = json.dumps({"problem_signature": {"symptom": PROBLEM}})
    problem = db.memory("Seen on Tuesday's batch.", source_type="fact", metadata=signature)
    fix = db.memory("Hash the bytes after inflating them.", days=80, source_type="fact")
    db.insert("memory_relationships", source_id=problem, target_id=fix, relationship_type="fixed_by")
    db.session(AGAIN)
    db.run()
    evidence = db.insights()[0]["evidence"]
    assert [(one["memory_id"], one["is_fix"]) for one in evidence] == [
        (str(problem), False),
        (str(fix), True),
    ]


def test_each_day_on_which_a_note_was_saved_again_is_a_sighting(db):
    again = [{"ts": ago(days=days).isoformat()} for days in (60, 60.01, 30)]
    db.memory(POOL.memory, metadata=json.dumps({"reinforcements": again}))
    db.session(POOL.session)
    db.run()
    assert [len(one["evidence"]) for one in db.insights("recurring")] == [4]


@pytest.mark.parametrize("ending", ["", " (run {})"])
def test_three_hundred_copies_of_a_memory_still_match(db, ending):
    for number in range(300):
        db.memory(POOL.memory + ending.format(number), days=90 + number / 10)
    db.session(POOL.session)
    db.session(STRANGER)
    db.run()
    assert [len(one["evidence"]) for one in db.insights()] == [1]


@pytest.mark.parametrize(
    ("ending", "is_open"), [((), True), (("Let me pass the raw bytes instead.", "Pushed to main."), False)]
)
def test_a_problem_that_the_agent_went_on_with_is_not_left_open(db, ending, is_open):
    stuck = "The ledger importer still crashes with a checksum mismatch."
    db.session(chat("Tidy the menu.", stuck, *ending), hours=24 * 8)
    db.run(lookback="all")
    assert [one["kind"] for one in db.questions()] == ["left_open"] * is_open


def test_a_session_that_matches_only_by_a_note_beside_it_is_not_quoted_as_a_sighting(db):
    for days, project in ((90, "shop"), (60, "blog"), (30, "ops")):
        db.memory(POOL.memory, project, days=days)
    db.memory(POOL.session, "billing", days=2.5 / 24)
    db.session(OTHER, "billing")
    db.run()
    (recurring,) = db.insights("recurring")
    assert "cropper" not in str(recurring["evidence"])
