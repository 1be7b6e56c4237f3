"""A defect that one session sets off."""

import json

from rumen.logs import configure_logs
from rumen.prose import questions
from rumen.run import committing
from tests.support.cases import IMAGE, POOL, furnish, plant


def test_a_session_whose_question_cannot_be_worded_fails_alone_and_is_parked(db, monkeypatch, capsys):
    _, poisoned = plant(furnish(db), POOL)
    _, healthy = plant(db, IMAGE)
    word_them = questions.questions_for

    def stumble(relation, prior):
        if relation.session.ref.id == poisoned:
            raise ValueError(relation.session.text)
        return word_them(relation, prior)

    monkeypatch.setattr(questions, "questions_for", stumble)
    configure_logs()

    reports = [db.run() for _ in range(4)]

    assert [(one.sessions_processed, one.sessions_failed) for one in reports] == [
        (1, 1),
        (0, 1),
        (0, 1),
        (0, 0),
    ]
    assert reports[-1].skipped == {"done": 1, "parked": 1}
    assert [one["session_id"] for one in db.insights()] == [healthy]
    logged = capsys.readouterr().err
    failure = next(line for line in map(json.loads, logged.splitlines()) if line["event"] == "session_failed")
    assert (failure["session_id"], failure["frames"][-1].split()[-1]) == (str(poisoned), "stumble")
    assert "QueuePool" not in logged + db.ledger_text()


def test_planning_gives_up_when_the_recurring_insights_never_hold_still(db, monkeypatch):
    plant(furnish(db))
    with monkeypatch.context() as patch:
        patch.setattr("rumen.run.planning.stamp_of", lambda ledger, ids: (ids, "always", "stale"))
        report = db.run()

    assert f"each of {committing.MAX_PLANS} tries" in report.errors[0]
    assert [job["status"] for job in db.jobs()] == ["failed"]
    assert db.run().insights_generated == 1
