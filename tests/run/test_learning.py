"""Recurring problems, feedback and questions, from night to night."""

import pytest

from tests.support.cases import CASES, IMAGE, LEFT_OPEN, POOL, STRANGER, furnish, plant
from tests.support.database import ago

RETOLD = [
    "Again the webhook worker is out of database connections, "
    "with QueuePool limit overflow errors in retry storms.",
    "QueuePool limit overflow errors: during retry storms "
    "the webhook worker runs out of database connections.",
    "During retry storms we get QueuePool limit overflow errors, "
    "as the webhook worker has no database connections left.",
]
CRASH = "The thumbnail resizer crashes with a heap overflow on large TIFF files."


@pytest.fixture
def db(make_db):
    return furnish(make_db())


def _brief(db, *flags):
    return db.cli("brief", "--json", *flags).json


def _recurs(db):
    plant(db, hours=60)
    db.session(RETOLD[0], "blog", hours=40)
    db.run()
    (recurring,) = db.insights("recurring")
    return recurring


@pytest.mark.parametrize("store", ["contract", "002", "036"])
def test_the_same_lesson_strengthens_one_insight_which_the_brief_shows_once(make_db, store):
    db = furnish(make_db(store))
    first = _recurs(db)
    assert (len(first["evidence"]), POOL.fix in first["insight_text"]) == (3, True)

    db.session(RETOLD[1], "ops")
    db.run()

    (later,) = db.insights("recurring")
    assert (later["id"], len(later["evidence"])) == (first["id"], 4)
    assert [one["id"] for one in _brief(db)["insights"]] == [str(first["id"])]
    assert db.questions() == []
    db.run(redo=True)
    assert db.insights("recurring")[0]["evidence"] == later["evidence"]


def test_workers_that_see_one_problem_at_once_write_one_insight(db):
    plant(db, hours=60)
    for n, summary in enumerate(RETOLD):
        db.session(summary, f"p{n}", hours=40 - 12 * n)
    workers = [db.spawn("run", "--once", env={"RUMEN_BATCH_SIZE": "1"}) for _ in range(3)]
    assert [(worker.communicate(), worker.returncode)[1] for worker in workers] == [0, 0, 0]
    assert [len(one["evidence"]) for one in db.insights("recurring")] == [5]


def test_a_dismissed_recurring_problem_stays_dismissed(db):
    db.cli("insights", "dismiss", _recurs(db)["id"], "--reason", "Known, and harmless.")
    db.session(RETOLD[1], "ops")

    assert db.run().outcomes == {"dismissed": 1}

    (recurring,) = db.insights("recurring")
    assert (recurring["state"], recurring["confidence"]) == ("dismissed", 0)
    assert recurring["dismiss_reason"] == "Known, and harmless."
    assert (_brief(db)["insights"], _brief(db)["questions"]) == ([], [])


def test_a_problem_with_two_sightings_left_no_longer_recurs(db):
    _recurs(db)
    db.execute("DELETE FROM memory_items WHERE source_type = 'bug_fix'")
    db.run()
    assert db.insights("recurring")[0]["state"] == "retracted"
    assert POOL.fix not in db.ledger_text()


def test_eight_copies_of_one_earlier_session_do_not_recur(db):
    for n in range(8):
        longer = POOL.memory + " Then we looked at the logs." * n
        db.memory(longer, days=50 - n / 200, source_type="session_summary", source_session_id="earlier")
    db.session(POOL.session)
    db.run()
    assert (len(db.insights()[0]["source_memory_ids"]), db.insights("recurring")) == (1, [])


def test_a_dismissed_insight_does_not_return_in_new_words(db):
    _, session = plant(db, hours=60)
    db.run()
    insight = db.insights()[0]["id"]
    db.cli("insights", "dismiss", insight)
    db.execute("UPDATE memory_sessions SET summary = %s WHERE id = %s", [RETOLD[0], session])
    db.session(RETOLD[1])

    assert db.run(redo=True).insights_generated == 0

    assert [(one["state"], one["confidence"], one["acted_upon"]) for one in db.insights()] == [
        ("dismissed", 0, True)
    ]
    reopened = db.cli("insights", "reopen", str(insight)[:6], "--json").json["insight"]
    assert (reopened["state"], reopened["acted_upon"], reopened["confidence"] >= 0.7) == ("open", False, True)


def test_a_memory_that_is_dismissed_again_and_again_stops_being_cited(db):
    memory = db.memory(POOL.memory)
    for n, summary in enumerate(RETOLD):
        session = db.session(summary, f"p{n}", hours=60 - 12 * n, mirror=False)
        db.run()
        insight = next(one for one in db.insights() if one["session_id"] == session)
        assert insight["source_memory_ids"] == [memory]
        db.cli("insights", "dismiss", insight["id"])
    db.session(POOL.session, "another", mirror=False)
    assert db.run().insights_generated == 0


def test_stats_show_the_useful_share_by_band(db):
    for case in CASES:
        plant(db, case)
    db.run()
    for insight, score, verb in zip(
        db.insights(), (0.7, 0.749, 1), ("useful", "dismiss", "useful"), strict=True
    ):
        db.execute("UPDATE rumen_insights SET similarity = %s WHERE id = %s", [score, insight["id"]])
        db.cli("insights", verb, insight["id"])
    bands = db.cli("insights", "stats", "--json").json["bands"]
    assert [(band["low"], band["high"], band["useful_share"]) for band in bands] == [
        (0.95, 1, 1),
        (0.7, 0.75, 0.5),
    ]


def test_a_pasted_brief_is_never_evidence(db):
    plant(db)
    db.run()
    pastes = [db.cli("brief", "--format", form).out for form in ("terminal", "markdown", "json")]
    pastes += [db.cli("insights").out, db.cli("related", POOL.session).out, db.insights()[0]["insight_text"]]
    db.execute("DELETE FROM memory_items WHERE source_type <> 'fact'; DELETE FROM memory_sessions")
    for n, paste in enumerate(pastes):
        assert POOL.fix.split()[0] in paste
        db.session(f"[assistant] {' '.join(paste.split())}", f"p{n}", hours=900 + 50 * n)
    db.session(RETOLD[0], "blog")
    assert db.run(lookback="all").insights_generated == 0


def test_a_question_is_asked_once_and_its_answer_stays_with_its_own_insight(db):
    db.memory(POOL.memory)
    db.session(POOL.session + LEFT_OPEN, hours=60)
    assert db.run().questions_generated == 1
    (question,) = db.questions()
    assert (question["kind"], question["insight_id"], question["asked_at"]) == (
        "apply_fix",
        db.insights()[0]["id"],
        None,
    )

    db.cli("brief")
    asked_at = db.questions()[0]["asked_at"]
    db.cli("questions", "answer", str(question["id"])[:8], "Yes,", "it", "applied.")
    later = db.session(RETOLD[0] + LEFT_OPEN)
    db.run(redo=True)

    assert asked_at is not None
    assert [one["asked_at"] for one in db.questions() if one["kind"] == "apply_fix"] == [asked_at]
    insight = next(one for one in db.insights() if one["session_id"] == later)
    assert "you answered" not in db.cli("insights", "show", insight["id"]).out
    assert "you answered: Yes, it applied." in db.cli("insights", "show", question["insight_id"]).out


def test_a_run_asks_five_new_questions_at_most(db):
    db.memory(POOL.memory)
    for n in range(8):
        db.session(POOL.session + LEFT_OPEN, f"p{n}", mirror=False)
    assert db.run(batch_size=2).questions_generated == len(db.questions()) == 5


def test_a_question_is_withdrawn_when_its_session_goes_on_to_solve_it(db):
    db.memory(POOL.memory)
    db.session(POOL.session + LEFT_OPEN)
    db.run()
    db.execute("UPDATE memory_sessions SET summary = summary || ' Fixed by raising pool_size to twenty.'")
    db.run()
    assert [one["state"] for one in db.questions()] == ["retracted"]


def test_a_problem_left_open_is_asked_about_until_a_session_returns_to_it(db):
    forgotten = db.session(CRASH + LEFT_OPEN, hours=240)
    db.session(IMAGE.session + LEFT_OPEN, hours=230)
    db.session(IMAGE.memory, hours=100)
    db.session(CASES[2].session + LEFT_OPEN, hours=20)  # too recent to count as forgotten
    db.run()
    assert [(one["kind"], one["session_id"]) for one in db.questions()] == [("left_open", forgotten)]

    db.session(CRASH + " Fixed by decoding in tiles.")
    db.run()
    assert db.questions()[0]["state"] == "retracted"


def test_leaning_on_a_superseded_decision_is_asked_about_without_quoting_it(db):
    new = db.memory("Background jobs now go through the Postgres outbox table.", "billing", 30, "decision")
    old = "Background jobs go through Celery with a RabbitMQ broker and the ampersand exchange."
    db.memory(old, "billing", 120, "decision", superseded_by=new)
    db.session("Added background jobs for refunds, through Celery with the RabbitMQ broker.")
    db.run()
    assert [(one["kind"], one["source_memory_ids"]) for one in db.questions()] == [("superseded", [new])]
    assert "ampersand" not in db.ledger_text()


def test_the_brief_shows_five_and_can_be_narrowed(db):
    for case in CASES:
        plant(db, case, project=f"p{CASES.index(case)}")
    db.session(STRANGER)
    db.run()
    db.execute("UPDATE rumen_insights SET updated_at = %s WHERE 'p0' = ANY (projects)", [ago(days=3)])

    assert (len(_brief(db, "--limit", "2")["insights"]), _brief(db, "--limit", "2")["more"]) == (2, 1)
    assert [one["subject"]["project"] for one in _brief(db, "--project", "p1")["insights"]] == ["p1"]
    assert {one["subject"]["project"] for one in _brief(db, "--since", "2d")["insights"]} == {"p1", "p2"}
    assert {"from_project": "shop", "to_project": "p2", "count": 1} in _brief(db)["flows"]
    db.cli("insights", "useful", db.insights()[0]["id"])
    assert len(_brief(db)["insights"]) == 2


def test_a_problem_left_open_is_asked_about_in_a_run_with_no_other_work(db):
    forgotten = db.session(CRASH + LEFT_OPEN, hours=20)
    assert (db.run().sessions_processed, db.questions()) == (1, [])
    earlier = "created_at = created_at - interval '6 days'"
    db.execute(f"UPDATE memory_items SET {earlier}")
    db.execute(f"UPDATE memory_sessions SET {earlier}, started_at = NULL, ended_at = NULL")

    report = db.run()

    assert (report.sessions_processed, report.questions_generated) == (0, 1)
    assert [(one["kind"], one["session_id"]) for one in db.questions()] == [("left_open", forgotten)]
    assert (db.jobs()[-1]["questions_generated"], db.run().questions_generated) == (1, 0)
