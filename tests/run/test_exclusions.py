"""A privacy setting holds for every reader at once, and one that is nearly right stops the command."""

import pytest
from sqlalchemy import select

from rumen.errors import UsageError
from rumen.ledger import stored_jobs, stored_rules
from rumen.ledger.access import open_ledger
from rumen.ledger.stored_insights import get_insight, list_insights
from rumen.ledger.stored_questions import list_questions
from rumen.ledger.stored_rows import failure_rows
from rumen.ledger.tables import insights
from rumen.present.brief import gather_brief
from rumen.projects import is_near
from rumen.sources.opening import open_library
from tests.support.cases import POOL, furnish, plant
from tests.support.transcripts import Chat, repository
from tests.wiring.support import start, told


class History:
    """Three sessions in `shop` hit one snag, and three in `northwind-audit` another."""

    def __init__(self, db, folder):
        self.db, self.root = db, folder / "projects"
        self.client = repository(folder / "clients" / "nw", "git@example.org:contoso/northwind-audit.git")
        self.meet(folder / "shop", "timeout")
        self.files = self.meet(self.client, "terraform")
        self.run()

    def meet(self, folder, program, days=(9, 6, 2)):
        failure = (f"{program} plan", f"bash: {program}: command not found")
        chats = (Chat(folder, day).user("Go on.").failed(*failure) for day in days)
        return [chat.ran(f"mise use {program}").ran(failure[0]).write(self.root) for chat in chats]

    def run(self, **settings):
        return self.db.run(sources=[f"claude-code:{self.root}"], lookback="all", **settings)

    def shown(self, **settings):
        return shown(self.db, **settings)


def shown(db, **settings):
    with open_ledger(settings := db.settings(**settings)) as ledger:
        lists = list_insights(ledger), list_questions(ledger), failure_rows(ledger)
        return repr([*lists, gather_brief(ledger, settings), stored_jobs.list_jobs(ledger, 50)])


@pytest.fixture
def history(db, tmp_path):
    return History(db, tmp_path)


def test_an_exclusion_holds_before_the_next_run_by_any_of_the_projects_names(history):
    assert "terraform" in history.shown()
    for name in (
        "Northwind-Audit",
        "nw",
        "clients",
        str(history.client),
        "contoso/northwind-audit",
        "audit2",
    ):
        said = history.shown(exclude_projects=name, project_aliases="northwind-audit=audit2")
        assert "mise use timeout" in said, name
        assert "terraform" not in said, name
        assert "northwind" not in said, name


def test_no_query_and_no_id_reaches_a_hidden_row(history):
    id_ = history.db.value("SELECT id FROM rumen_insights WHERE projects = '{northwind-audit}'")
    with open_ledger(history.db.settings(exclude_projects="nw")) as ledger:
        query = select(insights.c.projects).distinct()
        assert ledger.rows(query) == [(["shop"],)]
        with pytest.raises(UsageError, match="No insight"):
            get_insight(ledger, str(id_))


@pytest.mark.parametrize("setting", ["exclude_projects", "isolate_projects"])
def test_a_row_that_mixes_projects_is_hidden_until_a_run_has_cleaned_it(history, setting):
    history.meet(history.client, "timeout", days=[4])
    history.run()

    def projects_of_snag(**settings):
        with open_ledger(history.db.settings(**settings)) as ledger:
            snags = list_insights(ledger, kind="recurring")
        return [set(row.projects) for row in snags if "timeout" in row.text]

    assert projects_of_snag() == [{"shop", "northwind-audit"}]
    assert projects_of_snag(**{setting: "nw"}) == []
    history.run(**{setting: "nw"})
    assert projects_of_snag(**{setting: "nw"}) == [{"shop"}]


def test_a_rule_for_two_projects_stays_in_force_for_the_one_that_is_not_excluded(history):
    with open_ledger(history.db.settings()) as ledger:
        for line in ("Work on a branch.", "Ask Northwind-Audit first."):
            stored_rules.add(ledger, line, ["shop", "northwind-audit"])
        stored_rules.add(ledger, "Ask Olga first.", ["northwind-audit"])

    with open_ledger(history.db.settings(exclude_projects="nw")) as ledger:
        rules = stored_rules.list_rules(ledger, states=["accepted"])
    assert [(rule.line, rule.projects) for rule in rules] == [("Work on a branch.", ("shop",))]


def test_a_row_with_no_evidence_left_is_hidden_by_its_projects_folder(history):
    job = history.db.jobs()[0]["id"]
    history.db.insert("rumen_questions", job_id=job, question="Ask Olga first.", projects=["northwind-audit"])
    for file in history.files:
        file.unlink()
    history.run(exclude_projects="clients")
    assert "Olga" not in history.shown(exclude_projects="clients")
    assert "Olga" in history.shown()


def test_an_excluded_type_is_hidden_before_the_next_run(db):
    plant(furnish(db))
    db.run()
    assert POOL.fix in shown(db)
    assert POOL.fix not in shown(db, exclude_types="bugfix")


@pytest.mark.parametrize("setting", ["exclude_projects", "isolate_projects"])
def test_a_near_miss_stops_runs_readers_and_lookups(history, setting):
    def look_up(**settings):
        with open_library(history.db.settings(sources=[f"claude-code:{history.root}"], **settings)):
            pass

    for action in (history.run, history.shown, look_up):
        with pytest.raises(UsageError, match=f"RUMEN_{setting.upper()}.*Write northwind-audit"):
            action(**{setting: "northwind_audit"})
        with pytest.raises(UsageError, match="Write clients"):
            action(**{setting: "client"})
        action(**{setting: "globex,shop-admin,northwind!"})


def test_with_a_near_miss_the_hook_is_silent_and_its_table_is_not_remade(history, monkeypatch):
    monkeypatch.setenv("RUMEN_DATABASE_URL", history.db.url)
    with open_ledger(history.db.settings()) as ledger:
        for rule in stored_rules.list_rules(ledger):
            stored_rules.accept(ledger, rule)
    history.run()
    assert "terraform" in told(start(history.client))
    monkeypatch.setenv("RUMEN_EXCLUDE_PROJECTS", "northwind_audit")
    assert history.db.cli("refresh").code == 2
    assert told(start(history.client)) == ""


def test_a_right_name_stays_right_when_its_project_has_left_the_ledger_and_the_disk(history):
    files = history.meet("/code/northwind", "helm")
    history.run(exclude_projects="northwind")
    for file in files:
        file.unlink()
    assert history.run(exclude_projects="northwind").ok
    assert "terraform" in history.shown(exclude_projects="northwind")


@pytest.mark.parametrize(
    "typed",
    [
        *("northwind_audit", "northwind audit", "NorthwindAudit", "audit-northwind", "nórthwind.audit"),
        *("nortwind-audit", "northwnid-audit", "northwind-audits", "nothwind-audet", "nortwind"),
        *(
            "northwind",
            "audit",
            "northwind-au",
            "northwind-audit-repo",
            "https://example.org/x/northwind-audit.git",
        ),
    ],
)
def test_these_are_near(typed):
    assert is_near(typed, "northwind-audit")


@pytest.mark.parametrize(
    ("typed", "real"),
    [
        ("shop-admin", "shop"),
        ("blog", "shop"),
        ("contoso-api", "contoso-web"),
        ("app", "api"),
        ("hr", "chrome"),
    ],
)
def test_these_are_other_projects(typed, real):
    assert not is_near(typed, real)
