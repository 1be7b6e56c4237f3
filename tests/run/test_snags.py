"""A snag's life in the ledger: from its third session to its rule, and after."""

import json
import os
import re
import uuid
from datetime import UTC, datetime, timedelta

import pytest

from rumen.ledger import stored_insights, stored_questions
from rumen.ledger.access import open_ledger
from rumen.ledger.stored_rules import list_rules
from rumen.lookup import Stored, related
from rumen.present import html, markdown
from rumen.present.brief import gather_brief
from rumen.privacy.own_text import clean
from rumen.rules import answers

NO_PYTEST = ("python -m pytest -q", "/usr/bin/python: No module named pytest")
CLEAN = ((NO_PYTEST[0], None),)
SNAG = (NO_PYTEST, ("uv sync", None), *CLEAN)


class Developer:
    def __init__(self, db, folder):
        self.db, self.folder = db, folder
        folder.mkdir()
        self.settings = {"sources": (f"claude-code:{folder}",)}

    def session(self, calls=SNAG, days=1.0, project="shop"):
        """A call is a command and its error, or None if it passed."""
        session, start = str(uuid.uuid4()), datetime.now(UTC) - timedelta(days=days)
        messages = [("user", f"Work on part {session[:6]}.")]
        for command, error in calls:
            call = {"type": "tool_use", "id": uuid.uuid4().hex, "name": "Bash", "input": {"command": command}}
            result = {"type": "tool_result", "tool_use_id": call["id"], "content": error or ""}
            messages += [("assistant", [call]), ("user", [result | {"is_error": bool(error)}])]
        common = {"sessionId": session, "cwd": f"/code/{project}", "timestamp": start.isoformat()}
        rows = (
            common | {"type": role, "message": {"role": role, "content": body}} for role, body in messages
        )
        path = self.folder / f"-code-{project}" / f"{session}.jsonl"
        path.parent.mkdir(exist_ok=True)
        path.write_text("".join(json.dumps(row) + "\n" for row in rows))
        os.utime(path, (start.timestamp(),) * 2)
        return path

    def sessions(self, number, calls=SNAG, days=2.0, **more):
        return [self.session(calls, days - at / 100, **more) for at in range(number)]

    def run(self, **settings):
        report = self.db.run(**self.settings, **settings)
        assert report.ok, report.errors
        return report

    def do(self, action, *arguments, **named):
        with open_ledger(self.db.settings()) as ledger:
            return action(ledger, *arguments, **named)

    def open(self, kind="recurring"):
        return self.do(stored_insights.list_insights, kind=kind, states=["open"])

    def brief(self):
        return markdown.render(self.do(gather_brief, self.db.settings()))

    def rules(self, *projects):
        return [rule.line for rule in self.do(list_rules, states=["proposed", "accepted"], projects=projects)]

    def answer(self, words, days_ago=0):
        (question,) = self.do(stored_questions.list_questions, states=["open"])
        self.do(answers.answer, str(question.id), words)
        decided = {"decided_at": (datetime.now(UTC) - timedelta(days=days_ago)).isoformat()}
        self.db.execute("UPDATE rumen_questions SET rule = rule || %s::jsonb", [json.dumps(decided)])


@pytest.fixture
def sam(make_db, tmp_path):
    return Developer(make_db("empty"), tmp_path / "projects")


def test_a_second_meeting_is_prior_art_and_a_third_makes_one_snag_that_grows(sam):
    sam.session(days=2.5)
    second = sam.session(days=2)
    sam.run()
    (prior,) = sam.open("prior_art")
    assert (str(prior.session_id), prior.evidence[0].remedy) == (second.stem, "uv sync")
    assert "Hit a second time in shop" in sam.brief()
    assert not sam.open()

    sam.session()
    assert sam.run().insights_generated == 1
    (snag,) = sam.open()
    assert not sam.open("prior_art")
    sam.session(days=0.5)
    sam.session(CLEAN, days=0.4)
    assert sam.run().insights_updated == 1
    assert [one.id for one in sam.open()] == [snag.id]
    assert "Hit in 4 of 5 sessions" in sam.brief()
    assert "Run `uv sync`" in sam.brief()


def test_nightly_runs_end_as_a_backfill_does_and_an_idle_one_changes_nothing(sam, make_db):
    for day in range(12, 0, -2):
        sam.session(CLEAN if day == 6 else SNAG, days=day)
        sam.run(lookback="all")
    rows = "SELECT id, insight_text, evidence, snag FROM rumen_insights WHERE state = 'open'"
    backfilled = make_db("empty")
    backfilled.run(**sam.settings, lookback="all")
    assert len(sam.db.rows(rows)) == 1
    assert sam.db.rows(rows) == backfilled.rows(rows)

    versions = "SELECT xmin::text FROM rumen_insights UNION ALL SELECT xmin::text FROM rumen_questions"
    before = sam.db.rows(versions)
    sam.run()
    assert sam.db.rows(versions) == before


def test_it_counts_every_session_and_keeps_some_to_open(sam):
    paths = sam.sessions(14)
    sam.run()
    (snag,) = sam.open()
    assert (snag.snag.sessions_hit, len(snag.evidence)) == (14, 10)
    assert {item.command for item in snag.evidence} == {"python -m pytest -q"}
    shown = sam.db.cli("insights", "show", str(snag.id)).out
    assert f"{paths[0]}:3" in shown
    assert f"--resume {paths[0].stem}" in shown
    assert "passed: uv sync" in shown


def test_an_accepted_rule_is_followed_up_and_again_when_the_snag_returns(sam):
    sam.sessions(3, days=9)
    sam.session(CLEAN, days=8)
    sam.run()
    line = "Run `uv sync` before `python -m pytest -q`, or it gives `" + NO_PYTEST[1] + "`."
    assert sam.rules() == [line]
    assert line in sam.db.questions()[0]["question"]
    sam.answer("Yes, added.", days_ago=5)
    sam.sessions(2, CLEAN, days=3)
    sam.run()
    assert "3 of 4 sessions before, 0 of 2 since" in sam.brief()
    assert "### Hit in" not in sam.brief()

    sam.do(stored_insights.judge, str(sam.open()[0].id), "useful")
    sam.session()
    assert sam.run().questions_generated == 0
    assert "It is back despite the rule" in sam.brief()
    assert "3 of 4 sessions before, 1 of 3 since" in sam.brief()


def test_a_declined_rule_is_left_out(sam):
    sam.sessions(3)
    sam.run()
    sam.answer("no thanks")
    assert sam.run().questions_generated == 0
    assert sam.rules() == []


def test_a_snag_that_has_stopped_leaves_the_brief(sam):
    sam.sessions(3, days=9)
    sam.run()
    assert "Hit in 3 of 3" in sam.brief()
    sam.sessions(10, CLEAN)
    sam.run()
    assert "pytest" not in sam.brief()
    assert len(sam.open()) == 1


def test_the_costliest_comes_first_and_one_linters_rules_are_one_item(sam):
    findings = "a.py:1:1: F401 `os` imported but unused\na.py:9:1: E722 Do not use bare `except`"
    sam.sessions(3, [("ruff check .", findings)])
    sam.sessions(4)
    sam.run()
    assert re.findall(r"Hit in (\d)", sam.brief()) == ["4", "3"]
    assert len(sam.open()) == 3
    assert "1 more finding of that linter" in sam.brief()


def test_a_problem_that_prose_and_commands_both_show_is_told_once_and_dismissed_once(make_db, tmp_path):
    sam = Developer(make_db(), tmp_path / "projects")
    error = "error: sharp cannot load libvips on the Alpine musl runner"
    for days, project in ((70, "blog"), (40, "mail")):
        sam.db.memory(f"The build failed with {error}.", project, days)
    sam.db.session(f"The build failed with {error}.", "shop")
    sam.db.run()
    (prose,) = sam.open()
    sam.sessions(3, [("npm run build", error)])
    sam.run()
    assert sam.brief().count("libvips") == 1
    assert "Keeps coming back" not in sam.brief()
    sam.do(stored_insights.judge, str(prose.id), "dismissed")
    sam.run()
    assert "libvips" not in sam.brief()


def test_a_dismissal_outlasts_the_sessions(sam):
    paths = sam.sessions(3)
    sam.session(CLEAN, days=5)
    sam.run()
    sam.do(stored_insights.judge, str(sam.open()[0].id), "dismissed")
    for path in paths:
        path.unlink()
    sam.run()
    assert "pytest" not in sam.db.ledger_text()
    sam.sessions(3, days=1)
    sam.run()
    assert sam.open() == sam.open("prior_art") == sam.rules() == []
    assert "pytest" not in sam.brief()


def test_expired_transcripts_still_count_and_withdrawn_ones_do_not(sam):
    old = [*sam.sessions(2, days=35), sam.session(CLEAN, days=34)]
    recent = sam.sessions(3)
    sam.run(lookback="all")
    for path in (*old, recent[0]):
        path.unlink()
    sam.run()
    assert "Hit in 4 of 5 sessions" in sam.brief()
    assert recent[0].stem not in str(sam.db.rows("SELECT evidence, snag_history FROM rumen_insights"))


def test_an_answer_comes_back_with_its_snag(sam, tmp_path):
    paths = sam.sessions(3)
    sam.session(CLEAN, days=5)
    sam.run()
    sam.answer("yes")
    sam.run()
    before = sam.db.questions()
    paths[0].rename(tmp_path / "away")
    sam.run()
    assert not sam.open()
    (tmp_path / "away").rename(paths[0])
    sam.run()
    assert sam.db.questions() == before
    assert "Rule accepted on" in sam.db.cli("insights", "show", str(sam.open()[0].id)).out


def test_no_snag_crosses_a_border_or_names_an_excluded_project(sam):
    sam.sessions(3, project="shop")
    sam.sessions(3, project="acme", days=1)
    sam.run()
    assert [sorted(one.projects) for one in sam.open()] == [["acme", "shop"]]
    sam.run(isolate_projects=["acme"])
    assert sorted(one.projects for one in sam.open()) == [("acme",), ("shop",)]
    sam.run(exclude_projects=["acme"])
    assert [one.projects for one in sam.open()] == [("shop",)]
    assert "acme" not in str(sam.db.rows("SELECT * FROM rumen_insights") + sam.db.questions())


def test_a_remedy_is_a_rule_only_in_its_project(sam):
    sam.sessions(3)
    sam.session(project="mail")
    sam.run()
    assert (len(sam.rules("shop")), sam.rules("mail")) == (1, [])


@pytest.mark.parametrize(
    "pasted",
    [
        "No module named pytest",
        "$ python3 -m pytest\n/opt/bin/python3.12: No module named pytest\n",
        "Why do I get ModuleNotFoundError: No module named 'pytest' again?",
    ],
)
def test_a_pasted_error_is_answered_with_its_remedy(sam, pasted):
    sam.sessions(3)
    first = related(sam.db.settings(**sam.settings), pasted, None, 5, Stored()).matches[0]
    assert (first.remedy, first.times_worked, first.sessions_hit) == ("uv sync", 3, 3)


def test_another_missing_name_gets_no_remedy(sam):
    sam.sessions(3)
    matches = related(sam.db.settings(**sam.settings), "No module named yaml", None, 5, Stored()).matches
    assert not any(item.remedy for item in matches)


def test_commands_stay_text_and_what_rumen_says_of_them_is_no_evidence(sam):
    error = (
        "error: <script>alert(1)</script> `x` “y” --> cannot log in with password=hunter2hunter2\x1b]0;t\x07"
    )
    sam.sessions(3, [("./deploy", error), ("./prepare '<!--' `whoami`", None), ("./deploy", None)])
    sam.run()
    assert "hunter2" not in sam.db.ledger_text()
    assert "<script>" not in html.render(sam.do(gather_brief, sam.db.settings()))
    sam.answer("yes")
    block = sam.db.cli("rules", "--all-projects").out
    assert (block.count("<!--"), block.count("-->"), block.count("\n")) == (2, 2, 3)
    assert "\x1b" not in block + sam.brief()
    for text in (block, sam.brief(), sam.open()[0].text, sam.db.questions()[0]["question"]):
        assert "prepare" not in clean(f"I read this: {text}")


def test_a_snag_that_no_step_mends_shows_what_came_next_and_proposes_nothing(sam):
    lost = ("cargo test", "error: could not find `Cargo.toml` in `/code/shop` or any parent directory")
    sam.sessions(3, [lost, ("cd /code/shop/core && cargo test", None)])
    sam.run()
    assert "this came next: “cd core && cargo test”" in sam.open()[0].text
    (shown,) = sam.db.cli("insights", "list", "--json").json["insights"]
    assert shown["snag"]["came_next"] == ["cd core && cargo test"]
    assert sam.rules() == []
