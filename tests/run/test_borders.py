"""What project rules, dismissals and retraction keep out does not get in by another way."""

import pytest

from tests.support.cases import LEFT_OPEN, POOL, furnish, plant
from tests.support.database import ago


@pytest.fixture
def db(make_db):
    return furnish(make_db())


def test_an_isolated_projects_recurring_problem_joins_no_other(db):
    for days, project in ((60, "shop"), (30, "blog"), (65, "client"), (25, "client")):
        db.memory(POOL.memory, project, days=days)
    db.session(POOL.session, "ops", hours=30)
    db.session(f"At Globex: {POOL.session}", "client")

    db.run(isolate_projects="client")

    projects = sorted(sorted(one["projects"]) for one in db.insights("recurring"))
    assert projects == [["blog", "ops", "shop"], ["client"]]


@pytest.mark.parametrize("store", ["002", "036"])
@pytest.mark.parametrize("how", ["archived", "excluded"])
def test_a_sessions_row_does_not_replace_its_archived_or_excluded_memory(make_db, store, how):
    db = furnish(make_db(store))
    db.session(f"At Globex: {POOL.session}", "blog", hours=24 * 20)
    plant(db)
    assert "Globex" in str(db.run(dry_run=True).preview)

    if how == "archived":
        db.execute("UPDATE memory_items SET archived = true WHERE project = 'blog'")
    db.run(exclude_types="session_summary" * (how == "excluded"))

    assert len(db.insights()) == 1
    assert "Globex" not in db.ledger_text()


@pytest.mark.parametrize(("hours", "outcome"), [(2.1, "no_match"), (30, "insight")])
def test_a_session_with_no_project_and_no_start_does_not_cite_its_own_note(db, hours, outcome):
    db.memory(POOL.memory, "global", created_at=ago(hours=hours))
    db.session(POOL.session, "global", hours=2, started_at=None)
    assert db.run().outcomes == {outcome: 1}


def test_a_new_alias_still_finds_earlier_rows(db):
    db.memory(POOL.memory)
    db.session(POOL.session + LEFT_OPEN, "billing")
    db.run()
    for name in ("billing", "invoices"):
        env = {"RUMEN_PROJECT_ALIASES": "billing=invoices"}
        brief = db.cli("brief", "--json", "--project", name, env=env).json
        assert (len(brief["insights"]), len(brief["questions"])) == (1, 1)


def test_an_excluded_session_is_not_blamed_on_the_hook(db):
    plant(db)
    (note,) = db.run(exclude_projects="billing").notes
    assert "RUMEN_EXCLUDE_PROJECTS" in note


def test_a_dismissed_match_is_reported_as_dismissed_and_not_as_missing(db):
    plant(db, hours=30)
    db.run()
    db.cli("insights", "dismiss", db.insights()[0]["id"])
    db.session(f"Once more: {POOL.session}")
    assert db.run().outcomes == {"dismissed": 1}


def test_a_dismissed_recurring_problem_returns_in_no_question_and_no_export(db, tmp_path):
    plant(db, hours=60)
    db.session(POOL.session + LEFT_OPEN, "blog", hours=40)
    db.run()
    assert "apply_fix" in [one["kind"] for one in db.questions()]
    db.cli("insights", "dismiss", db.insights("recurring")[0]["id"])

    db.session(POOL.session + LEFT_OPEN, "ops")
    assert db.run().outcomes == {"dismissed": 1}

    assert {one["state"] for one in db.questions()} == {"dismissed"}
    exported = db.cli("export", "--format", "astramem", "--output", tmp_path / "atoms.jsonl", "--json")
    assert exported.json["insights"] == 0


def test_an_export_to_a_dash_is_refused(db):
    assert db.cli("export", "--format", "jsonl", "--output", "-").code == 2
