"""What happens to a batch while it is worked on."""

import json

from rumen.ledger import reconcile
from rumen.logs import configure_logs
from rumen.prose import questions
from rumen.prose.finder import Finder
from rumen.run.merging import Merge
from tests.support.cases import IMAGE, POOL, furnish, plant
from tests.support.user import User


def test_a_session_whose_question_cannot_be_worded_fails_alone_and_is_parked(db, monkeypatch, capsys):
    _, poisoned = plant(furnish(db), POOL)
    _, healthy = plant(db, IMAGE)
    word_them = questions.questions_for

    def stumble(relation):
        if relation.session.ref.id == poisoned:
            raise ValueError(relation.session.text)
        return word_them(relation)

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


def test_a_commit_gives_up_when_the_rows_never_hold_still_and_searches_for_no_try(db, monkeypatch):
    plant(furnish(db), hours=30)
    db.run()
    User(db).judge(db.insights()[0], "useful")
    findings, search, searches = Merge.findings, Finder.prior_art_for, []

    def meddle(*arguments):
        db.execute("UPDATE rumen_insights SET acted_upon = NOT acted_upon")
        return findings(*arguments)

    with monkeypatch.context() as patch:
        patch.setattr(Merge, "findings", meddle)
        patch.setattr(Finder, "prior_art_for", lambda *given: searches.append(given) or search(*given))
        report = db.run(redo=True)

    assert f"each of {reconcile.MAX_TRIES} tries" in report.errors[0]
    assert len(searches) == 2  # one for the session, and one beside its judged insight
    assert [job["status"] for job in db.jobs()] == ["done", "failed"]
    assert db.run(redo=True).sessions_processed == 1


def test_a_verdict_that_is_given_while_a_job_works_stands(db, monkeypatch):
    plant(furnish(db), hours=30)
    db.memory(IMAGE.memory, days=60)
    db.run()
    (seen,), findings = db.insights(), Merge.findings
    db.execute("UPDATE memory_sessions SET summary = %s || ' ' || summary", [IMAGE.session])

    def judge_meanwhile(*arguments):
        if not db.insights()[0]["verdict"]:
            User(db).judge(seen, "useful")
        return findings(*arguments)

    monkeypatch.setattr(Merge, "findings", judge_meanwhile)
    assert db.run().ok

    first, second = db.insights()
    assert (first["state"], first["insight_text"]) == ("useful", seen["insight_text"])
    assert IMAGE.fix in second["insight_text"]
