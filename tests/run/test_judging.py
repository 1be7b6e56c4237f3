"""The optional model within a run: its veto, its fix, and what is kept of both."""

import sys

import pytest
from structlog.testing import capture_logs

from rumen.errors import UsageError
from rumen.run import batches
from tests.run.test_learning import RETOLD
from tests.support.cases import IMAGE, LEFT_OPEN, POOL, furnish, plant
from tests.support.judge import judge, pair_ids, prompts
from tests.support.servers import endpoint, eventually

REMEDY = "The pool holds forty now, and the storms pass quietly."
SAME = {"same": True, "text": "The pool runs dry in retry storms.", "fix": REMEDY}
VETO = {"same": False}


@pytest.fixture
def db(db):
    return furnish(db)


def unrecognised(db):
    """A memory whose fix no pattern knows, and a session that meets its problem."""
    return db.memory(f"{RETOLD[0]} {REMEDY}"), db.session(POOL.session)


def shown(db):
    return [row["insight_text"] for row in db.rows("SELECT * FROM rumen_insights WHERE confidence >= 0.15")]


def test_one_call_finds_the_fix_and_no_pair_is_paid_for_twice(db):
    _, session = unrecognised(db)
    plant(db, IMAGE, hours=30)
    with judge(SAME) as model:
        report = db.run(**model.settings)
        first = shown(db)
        assert db.run(redo=True, **model.settings).llm == {}
        assert shown(db) == first
        db.execute("UPDATE memory_sessions SET summary = summary || ' Lunch.' WHERE id = %s", [session])
        assert db.run(**model.settings).sessions_processed == 1
    assert [len(pair_ids(prompt)) for prompt in prompts(model)] == [2]
    counts = {"calls": 1, "rewritten": 2, "vetoed": 0, "fallbacks": 0}
    assert set(report.llm) == {*counts, "input_tokens", "output_tokens", "tokens"}
    assert report.llm.items() >= counts.items()
    assert db.value("SELECT sum(llm_tokens) FROM rumen_jobs") == report.llm["tokens"]
    assert [SAME["text"] in text for text in first if REMEDY in text] == [True]
    # The sentence went when the session changed, since it might tell what is no longer there.
    assert [SAME["text"] in text for text in shown(db) if REMEDY in text] == [False]


def test_a_veto_takes_the_question_and_the_recurring_problem_along_and_is_no_verdict(db):
    db.memory(POOL.memory)
    db.session(POOL.session + LEFT_OPEN, hours=60)
    db.session(RETOLD[0], "blog", hours=40)
    with judge(VETO) as model:
        assert db.run(**model.settings).llm["vetoed"] == 2
        assert db.run(redo=True, **model.settings).outcomes == {"vetoed": 2}
    assert (len(model.requests), shown(db), db.questions()) == (1, [], [])
    db.run(redo=True)
    assert (len(db.insights()), len(db.insights("recurring")), len(db.questions())) == (2, 1, 1)


def test_a_veto_of_one_citation_leaves_the_other(db):
    db.memory(RETOLD[0], "blog", days=30)
    plant(db)
    db.run()
    ((_, second),) = [row["source_memory_ids"] for row in db.insights()]
    with judge(VETO, SAME) as model:
        db.run(redo=True, **model.settings)
    assert [(row["source_memory_ids"], row["verdict"]) for row in db.insights()] == [([second], None)]


def test_an_answer_outlasts_a_failed_commit(db, monkeypatch):
    unrecognised(db)
    with judge(SAME) as model:
        with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):  # noqa: PT012
            patch.setattr(batches, "reconcile", lambda *_, **__: 1 / 0)
            db.run(**model.settings)
        db.run(**model.settings)
    assert (len(model.requests), [REMEDY in text for text in shown(db)]) == (1, [True])


@pytest.mark.parametrize(
    "change",
    [
        "DELETE FROM memory_items WHERE source_type = 'bug_fix'",
        "UPDATE memory_items SET content = replace(content, 'The pool holds', '<private>The pool holds')",
    ],
)
def test_the_models_words_leave_the_tables_with_their_source(db, change):
    unrecognised(db)
    with judge(SAME) as model:
        db.run(**model.settings)
    assert ("forty" in db.ledger_text(), "runs dry" in db.ledger_text()) == (True, True)
    db.execute(change)
    db.run()
    assert ("forty" in db.ledger_text(), "runs dry" in db.ledger_text()) == (False, False)


def test_a_call_holds_no_lock_and_the_lease_outlasts_its_longest_time(db, monkeypatch):
    unrecognised(db)
    monkeypatch.setattr(batches, "_OVERTIME_SECONDS", 0)
    lease = "SELECT max(lease_expires_at) FROM rumen_jobs WHERE status = 'running'"
    locks = (
        "SELECT count(*) FROM pg_locks l, pg_database d WHERE locktype = 'advisory' AND d.oid = l.database"
    )
    seen = []

    def wait_for_a_renewal():
        before = db.value(lease)
        seen.append(db.value(f"{locks} AND datname = current_database()"))
        eventually(lambda: db.value(lease) > before, seconds=20)

    with judge(SAME, meanwhile=wait_for_a_renewal) as model:
        report = db.run(tick_budget_ms=1, lease_seconds=4, **model.settings)
    assert (seen, report.llm["rewritten"], report.ok) == ([0], 1, True)


def test_an_isolated_project_has_a_call_of_its_own(db):
    db.memory(POOL.memory, "billing")
    db.session(POOL.session, "billing")
    db.memory(IMAGE.memory, "blog")
    db.session(IMAGE.session, "blog", hours=30)
    with judge(SAME) as model, capture_logs() as logs:
        db.run(isolate_projects="billing", max_llm_calls_soft=1, **model.settings)
        assert [len(pair_ids(prompt)) for prompt in prompts(model)] == [1, 1]
    assert "llm_soft_cap_passed" in [entry["event"] for entry in logs]


@pytest.mark.parametrize(
    ("status", "settings", "requests", "reason"),
    [
        (429, {}, 1, "out of quota"),
        (200, {}, 1, "did not answer with insights"),
        (200, {"max_llm_calls_hard": 0}, 0, "hard cap"),
        (200, {"llm": "gemini"}, 0, "Gemini"),
    ],
)
def test_after_a_failure_the_plain_insights_stand(db, monkeypatch, status, settings, requests, reason):
    monkeypatch.setenv("PATH", "/nowhere")
    plant(db)
    plant(db, IMAGE, hours=30)
    with endpoint() as web:
        web.status = status
        report = db.run(**{"llm": "openai", "openai_base_url": web.url, "batch_size": 1} | settings)
    assert (report.ok, len(shown(db)), len(web.requests)) == (True, 2, requests)
    assert [reason in note for note in report.notes if "did not judge 2 insights" in note] == [True]


@pytest.mark.parametrize("provider", ["anthropic", "openai"])
def test_a_missing_key_or_package_is_a_usage_error(db, monkeypatch, provider):
    plant(db)
    with pytest.raises(UsageError, match=f"{provider.upper()}_API_KEY"):
        db.run(llm=provider)
    monkeypatch.setitem(sys.modules, provider, None)
    with pytest.raises(UsageError, match=rf"\[{provider}\]"):
        db.run(llm=provider, **{f"{provider}_api_key": "k"})
