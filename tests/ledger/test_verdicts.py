"""A verdict or an answer belongs to what the user saw."""

import psycopg
import pytest

from rumen.errors import UsageError
from tests.run.test_learning import RETOLD
from tests.support.cases import CERTIFICATE, IMAGE, LEFT_OPEN, POOL, furnish, plant
from tests.support.database import ago
from tests.support.user import User

SEEN = ("id", "state", "insight_text", "source_memory_ids", "dismiss_reason")
AGAIN = (
    "In retry storms the webhook worker had no database connections, and logged QueuePool limit overflow "
    "errors. Fixed by capping concurrency at eight."
)


@pytest.fixture
def db(make_db):
    return furnish(make_db())


@pytest.fixture
def user(db):
    return User(db)


def _seen(row):
    return [row[name] for name in SEEN]


def _resume(db, summary, hours=1):
    db.execute("UPDATE memory_sessions SET summary = %s, ended_at = %s", [summary, ago(hours=hours)])
    db.execute("UPDATE memory_items SET content = %s WHERE source_type = 'session_summary'", [summary])


def _age_out(db):
    db.execute("DELETE FROM memory_items WHERE source_type <> 'fact'; DELETE FROM memory_sessions")
    db.run()
    assert "QueuePool" not in db.ledger_text()


@pytest.mark.parametrize(
    ("verdict", "kept"), [("useful", ""), ("dismissed", POOL.session + " ")], ids=["replaced", "grown"]
)
def test_a_resumed_sessions_next_problem_gets_an_insight_of_its_own(db, user, verdict, kept):
    plant(db, hours=30)
    other = db.memory(IMAGE.memory, days=60)
    db.run()
    user.judge(db.insights()[0], verdict, "Known.")
    before = _seen(db.insights()[0])

    _resume(db, kept + IMAGE.session)

    assert db.run().insights_generated == 1
    for _ in range(2):
        first, second = db.insights()
        assert (_seen(first), second["state"], second["source_memory_ids"]) == (before, "open", [other])
        assert [one.id for one in user.brief().insights] == [second["id"]]
        db.run(redo=True)


def test_a_session_has_one_open_insight_at_most(db, user):
    plant(db, hours=30)
    db.memory(IMAGE.memory, days=60)
    db.memory(CERTIFICATE.memory, days=50)
    db.run()
    user.judge(db.insights()[0], "useful")
    for hours, case in ((2, IMAGE), (1, CERTIFICATE)):
        _resume(db, case.session, hours)
        db.run()

    first, second = db.insights()
    assert CERTIFICATE.fix in second["insight_text"]
    with pytest.raises(UsageError, match=str(second["id"])[:8]):
        user.judge(first, "open")
    with pytest.raises(psycopg.errors.UniqueViolation):
        db.execute("UPDATE rumen_insights SET state = 'open'")


@pytest.mark.parametrize("verdict", ["useful", "dismissed"])
def test_the_same_problem_with_another_memory_changes_nothing(db, user, verdict):
    plant(db, hours=30)
    db.run()
    user.judge(db.insights()[0], verdict)
    before = _seen(db.insights()[0])
    db.memory(AGAIN, "ops", days=88)

    db.run(redo=True)
    _resume(db, RETOLD[0])
    db.run()

    assert [_seen(one) for one in db.insights()] == [before]


def test_a_judged_insights_own_quote_still_leaves_when_it_is_made_private(db, user):
    plant(db, hours=30)
    db.run()
    user.judge(db.insights()[0], "useful")
    _resume(db, f"<private>{POOL.session}</private> Went on.")
    db.run()
    assert (db.insights()[0]["state"], "runs out of" in db.ledger_text()) == ("useful", False)


def test_an_answer_does_not_pass_to_the_sessions_next_problem(db, user):
    db.memory(POOL.memory)
    db.memory(IMAGE.memory, days=60)
    db.session(POOL.session + LEFT_OPEN, hours=30)
    db.run()
    user.answer(db.questions()[0], "Yes.")
    asked = db.questions()[0]["question"]

    _resume(db, IMAGE.session + LEFT_OPEN)
    db.run()

    (insight,) = db.insights()
    assert (IMAGE.fix in insight["insight_text"], user.show(insight).answers) == (True, ())
    assert [(one["question"] == asked, one["answer"]) for one in db.questions()] == [
        (True, "Yes."),
        (False, None),
    ]


def test_an_answer_covers_its_fix_with_a_tag_added_and_does_not_pass_to_another_fix(db, user):
    db.memory(POOL.memory)
    db.session(POOL.session + LEFT_OPEN)
    db.run()
    user.answer(db.questions()[0], "Yes.")
    db.execute(
        "UPDATE memory_items SET content = rtrim(content, '.') || ' #tag' WHERE source_type = 'bug_fix'"
    )
    report = db.run()
    assert (report.sessions_processed, report.questions_generated) == (1, 0)
    db.execute("UPDATE memory_items SET content = %s WHERE source_type = 'bug_fix'", [AGAIN])
    db.run()
    asked = {("capping" in one["question"], one["answer"]) for one in db.questions()}
    assert asked == {(False, "Yes."), (True, None)}


@pytest.mark.parametrize("memory_stays", [True, False])
def test_a_dismissed_insight_stays_so_when_its_session_is_gone_and_the_problem_returns(
    db, user, memory_stays
):
    plant(db, hours=60)
    db.run()
    user.judge(db.insights()[0], "dismissed")
    if memory_stays:
        db.execute("DELETE FROM memory_items WHERE project = 'billing'; DELETE FROM memory_sessions")
        db.run()
    else:
        _age_out(db)
        db.memory(AGAIN, "ops", days=10)
    db.session(RETOLD[0], hours=30)
    plant(db, IMAGE)

    assert db.run().outcomes == {"dismissed": 1, "insight": 1}
    assert [IMAGE.fix in one.text for one in user.brief().insights] == [True]


def test_a_dismissed_recurring_problem_stays_so_when_all_its_sessions_are_gone(db, user):
    plant(db, hours=60)
    db.session(RETOLD[0], "blog", hours=40)
    db.run()
    (dismissed,) = db.insights("recurring")
    user.judge(dismissed, "dismissed", "Harmless.")
    _age_out(db)

    for number, summary in enumerate([AGAIN, *RETOLD[1:]]):
        db.session(summary, f"p{number}", hours=30 - 10 * number)
        db.run()
        assert (user.brief().insights, user.brief().questions) == ((), ())

    assert [(one["id"], one["state"], one["dismiss_reason"]) for one in db.insights("recurring")] == [
        (dismissed["id"], "dismissed", "Harmless.")
    ]


def test_another_problem_in_the_same_component_is_not_taken_for_a_dismissed_one(db, user):
    plant(db, hours=60)
    db.run()
    user.judge(db.insights()[0], "dismissed")
    _age_out(db)
    problem = "The webhook worker rejects Stripe signatures with a timestamp tolerance error in retry storms."
    db.memory(f"{problem} Fixed by syncing the clock through chrony.")
    db.session(problem)
    assert db.run().insights_generated == 1
