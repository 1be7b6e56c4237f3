"""What is private stays in the store, and a quote leaves the ledger when its source does."""

import pytest

from tests.support.cases import IMAGE, LEFT_OPEN, POOL, STRANGER, furnish, plant
from tests.support.servers import endpoint

SECRETS = ["sk-ant-" + "api03-" + "Zq7" * 12, "hunter2" + "Xyzzy", "Quillfeather"]
LEAKY = (
    f" It used the key {SECRETS[0]} and postgres://app:{SECRETS[1]}@db.internal/shop."
    f' <PRIVATE reason="nda">The client is\n{SECRETS[2]}.</private>'
)
ENDINGS = {
    "deleted": "DELETE FROM memory_items WHERE id = %(id)s",
    "archived": "UPDATE memory_items SET archived = true WHERE id = %(id)s",
    "inactive": "UPDATE memory_items SET is_active = false WHERE id = %(id)s",
    "superseded": "UPDATE memory_items SET superseded_by = (SELECT min(id::text)::uuid FROM memory_items"
    " WHERE source_type = 'fact') WHERE id = %(id)s",
    "rewritten": "UPDATE memory_items SET content = 'Nothing to see.' WHERE id = %(id)s",
    "private": "UPDATE memory_items SET privacy_tags = '{client}' WHERE id = %(id)s",
}


@pytest.fixture
def db(make_db):
    return furnish(make_db())


def test_secrets_reach_no_row_log_export_or_webhook(db, tmp_path):
    db.memory(POOL.memory.removesuffix(".") + "," + LEAKY)
    db.session(POOL.session + LEFT_OPEN + LEAKY)
    with endpoint() as web:
        results = [db.cli("run", "--once", env={"RUMEN_WEBHOOK_URL": web.url})]
    results += [db.cli("related", POOL.session + LEAKY, "--format", "astramem"), db.cli("brief", "--json")]
    assert db.cli("export", "--format", "jsonl", "--output", tmp_path / "out").code == 0

    assert len(db.insights()) == len(web.requests) == 1
    everything = [db.ledger_text(), str(web.requests), (tmp_path / "out").read_text()]
    everything += [one.out + one.err for one in results]
    assert not [secret for secret in SECRETS if secret.lower() in " ".join(everything).lower()]


def test_secrets_reach_no_model_and_its_tokens_are_counted(db):
    db.memory(POOL.memory.removesuffix(".") + "," + LEAKY)
    db.session(POOL.session + LEAKY)
    with endpoint() as web:
        web.reply = {
            "choices": [{"message": {"content": "{"}}],
            "usage": {"prompt_tokens": 90, "completion_tokens": 9},
        }
        model = {"openai_base_url": web.url, "openai_api_key": "none", "synth_model": "any"}
        assert (db.run(**model).llm, web.requests) == ({}, [])  # a key is not consent

        report = db.run(redo=True, llm="openai", **model)
        assert (report.llm["tokens"], report.llm["fallbacks"]) == (99, 1)
        db.run(redo=True, llm="openai", max_llm_tokens_per_day=99, **model)

    assert len(web.requests) == 1
    assert not [secret for secret in SECRETS if secret in str(web.requests)]
    assert POOL.fix in db.insights()[0]["insight_text"]


def test_tokens_that_another_worker_spends_meanwhile_count_towards_the_day(db):
    plant(db)
    plant(db, IMAGE)
    db.execute(
        "CREATE FUNCTION spend() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN"
        " INSERT INTO rumen_jobs (triggered_by, status, llm_tokens) VALUES ('manual', 'done', 500000);"
        " RETURN NULL; END $$;"
        " CREATE TRIGGER spend AFTER UPDATE OF llm_tokens ON rumen_jobs EXECUTE FUNCTION spend()"
    )
    with endpoint() as web:
        web.reply = {"choices": [{"message": {"content": '{"insights": []}'}}]}
        report = db.run(llm="openai", openai_base_url=web.url, batch_size=1)
    assert (report.insights_generated, len(web.requests)) == (2, 1)
    assert "tokens a day" in report.llm["stopped"]


@pytest.mark.parametrize("ending", [name for name in ENDINGS if name not in ("deleted", "rewritten")])
def test_a_memory_that_is_not_live_is_never_cited(db, ending):
    memory, _ = plant(db)
    db.execute(ENDINGS[ending], {"id": memory})
    assert db.run().outcomes == {"no_match": 1}


@pytest.mark.parametrize("ending", ENDINGS)
def test_a_quote_leaves_all_three_tables_with_its_memory(db, ending):
    memory = db.memory(POOL.memory)
    db.session(POOL.session + LEFT_OPEN)
    db.run()
    assert POOL.fix in db.questions()[0]["question"]

    db.execute(ENDINGS[ending], {"id": memory})

    assert db.run().insights_retracted == 1
    assert POOL.fix not in db.ledger_text()
    (insight,) = db.insights()
    assert (insight["state"], insight["confidence"], insight["acted_upon"]) == ("retracted", 0, True)
    assert db.questions()[0]["state"] == "retracted"


def test_an_insight_with_evidence_left_is_reworded(db):
    first, _ = plant(db)
    second = db.memory(
        "Retry storms made the webhook worker hit the QueuePool limit, with overflow errors, and run out of "
        "database connections. Fixed by capping concurrency at eight.",
        "ops",
        days=30,
    )
    db.run()
    assert set(db.insights()[0]["source_memory_ids"]) == {first, second}

    db.execute(ENDINGS["private"], {"id": first})
    db.run()

    (insight,) = db.insights()
    assert (insight["state"], insight["source_memory_ids"]) == ("open", [second])
    assert "capping concurrency" in insight["insight_text"]
    assert POOL.fix not in db.ledger_text()


def test_an_answer_outlasts_its_question(db):
    memory = db.memory(POOL.memory)
    db.session(POOL.session + LEFT_OPEN)
    db.run()
    db.cli("questions", "answer", db.questions()[0]["id"], "Yes, on Monday.")
    db.execute(ENDINGS["deleted"], {"id": memory})
    db.run()
    assert POOL.fix not in db.ledger_text()
    assert (db.questions()[0]["state"], db.questions()[0]["answer"]) == ("answered", "Yes, on Monday.")


def test_a_session_is_private_when_its_stored_copy_is(db):
    plant(db)
    db.run()
    db.execute("UPDATE memory_items SET privacy_tags = '{client}' WHERE source_type = 'session_summary'")
    assert db.run(redo=True).sessions_in_window == 0
    assert "QueuePool" not in db.ledger_text()


def test_an_old_sessions_quote_leaves_when_it_is_edited_out(db):
    _, session = plant(db, hours=200)
    db.run(lookback="all")
    edit = "UPDATE memory_sessions SET summary = %s WHERE id = %s"

    db.execute(edit, [POOL.session + " Then lunch.", session])
    db.run()
    assert "QueuePool" in db.insights()[0]["subject"]["quote"]

    db.execute(edit, [STRANGER, session])
    db.run()
    assert (db.insights()[0]["subject"]["quote"], db.insights()[0]["state"]) == ("", "open")


@pytest.mark.parametrize(
    "rule",
    [
        {"exclude_projects": "shop"},
        {"exclude_projects": "billing"},
        {"isolate_projects": "shop"},
        {"isolate_projects": "billing"},
        {"exclude_types": "bug_fix"},
        {"exclude_projects": "store", "project_aliases": "shop=store"},
    ],
)
def test_a_project_rule_keeps_out_and_takes_back(db, rule):
    plant(db)
    assert db.run(**rule).insights_generated == 0
    assert db.run(redo=True).insights_generated == 1
    assert db.run(**rule).insights_retracted == 1
    assert POOL.fix not in db.ledger_text()


def test_an_isolated_project_relates_to_itself_under_any_of_its_names(db):
    own = db.memory(POOL.memory, "client-v1")
    db.memory(IMAGE.memory, "shop")
    db.session(POOL.session, "client")
    db.session(IMAGE.session, "client", hours=30)
    db.run(isolate_projects="client", project_aliases="client-v1=client")
    assert [(one["source_memory_ids"], one["projects"]) for one in db.insights()] == [([own], ["client"])]
