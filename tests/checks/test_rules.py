"""A rule's check from a model or the user: tried on the history, counted, and enforced only on request."""

import json
from datetime import UTC, datetime, timedelta
from uuid import uuid4

import pytest

from rumen.checks.replay import outcomes
from rumen.model.sessions import Action, Origin, SessionRef
from rumen.sources.protocol import SessionRecord
from tests.rules.support import Developer

LINE = "Run `make lint` before each commit."
LINT = {"before_command": ["git commit"], "if_edited": ["*.py"], "unless_ran": ["make lint"]}
ASKED = ("did you lint this?", "lint first, please", "you skipped the linter again")


@pytest.fixture
def sam(make_db, tmp_path):
    return Developer(make_db("empty"), tmp_path)


def commits(sam, *before, then="", days=9, path="till.py"):
    chat = sam.chat(days=days).tool("Edit", {"file_path": str(sam.shop / path)}, "ok")
    for command in (*before, "git commit -am totals"):
        chat.ran(command)
    sam.write(chat.agent("Done.").user(then) if then else chat)
    return chat.id


def proposal(sam, check=LINT):
    for text in ASKED:
        commits(sam, then=text)
    sam.run()
    return sam.propose(LINE, sam.ids("lint"), check=check)


def test_a_check_is_tried_on_the_sessions_of_this_repository_and_nothing_is_stored(sam):
    broken = commits(sam)
    commits(sam, "make lint")
    commits(sam, path="../notes.py")
    sam.run()
    before = sam.db.ledger_text()
    tried = sam.json("rules", "try", stdin=json.dumps(LINT))
    assert (tried["sessions"], [stop["session_id"] for stop in tried["stops"]]) == (3, [str(broken)])
    assert sam.db.ledger_text() == before
    said = sam.call("rules", "try", stdin=json.dumps(LINT)).out
    assert ("stopped 1 of 3 sessions" in said, "git commit -am totals" in said, "{" in said) == (
        True,
        True,
        False,
    )


@pytest.mark.parametrize(("unasked", "recommended"), [(12, True), (13, False)])
def test_a_reminders_check_is_recommended_if_a_fifth_of_its_stops_were_asked_for(sam, unasked, recommended):
    for _ in range(unasked):
        commits(sam)
    (rule,) = proposal(sam)["proposed"]
    assert (rule["check"], rule["enforced"], len(rule["backtest"]["stops"])) == (LINT, False, unasked + 3)
    assert rule["backtest"]["recommended"] == recommended


@pytest.mark.parametrize(("passing", "recommended"), [(1, True), (2, False)])
def test_a_snags_check_is_recommended_if_two_thirds_of_the_stopped_calls_failed(sam, passing, recommended):
    for _ in range(3):
        sam.write(sam.chat().failed("timeout 5 make"))
    for _ in range(passing):
        sam.write(sam.chat().ran("timeout 5 make"))
    sam.run()
    answer = sam.propose("There is no `timeout`.", sam.ids("timeout"), check={"before_command": ["timeout"]})
    assert answer["proposed"][0]["backtest"]["recommended"] == recommended


def test_a_bad_check_is_refused_by_name_and_its_line_is_still_proposed(sam):
    answer = proposal(sam, {"before_comand": ["git commit"]})
    assert [(rule["line"], rule["check"]) for rule in answer["proposed"]] == [(LINE, None)]
    assert "before_comand" in answer["refused"][0]["why"]
    assert sam.call("rules", "accept", answer["proposed"][0]["id"], "--enforce").code == 2


def test_only_the_users_flag_enforces_and_a_rewording_or_a_model_changes_no_check(sam):
    def accept(rule, *flags):
        return sam.json("rules", "accept", rule["id"], *flags)["rule"]

    (rule,) = proposal(sam)["proposed"]
    assert [accept(rule, *flags)["enforced"] for flags in ([], ["--enforce"], [])] == [False, True, True]
    sam.propose(LINE, sam.ids("lint"), check={"before_finish": True})
    assert sam.rules()[0]["check"] == LINT
    (better,) = sam.propose("Lint, then commit.", sam.ids("lint"), replaces=rule["id"])["proposed"]
    assert (accept(better)["check"], accept(better)["enforced"]) == (LINT, True)
    assert not accept(better, "--no-enforce")["enforced"]
    accept(better, "--enforce")
    sam.json("rules", "reject", better["id"])
    assert not accept(better)["enforced"]


def test_breaches_are_counted_without_a_model_and_lead_to_an_offer_to_enforce(sam):
    commits(sam)
    sam.run()
    rule = sam.json("rules", "add", LINE, "--check", json.dumps(LINT))["rule"]
    assert len(rule["backtest"]["stops"]) == 1
    sam.accept(rule, days_ago=5)
    for before in (["make lint"], [], ["make lint"]):
        commits(sam, *before, days=2)
    commits(sam, path="README.md", days=2)
    sam.run()
    effect = sam.rules()[0]["effect"]
    assert (effect["applied_since"], effect["broken_since"]) == (3, 1)
    for command in ("status", "brief"):
        said = " ".join(sam.call(command).out.split())
        assert "followed in 2 of 3 sessions where it applied" in said
        assert f"rules accept {rule['id'][:8]} --enforce" in said
    other = sam.json("rules", "accept", rule["id"], "--check", '{"before_finish": true}')["rule"]
    assert other["effect"].get("applied_since") is None


def test_a_line_of_the_users_own_file_gets_a_models_check_and_can_be_enforced(sam):
    (sam.shop / "CLAUDE.md").write_text(f"- {LINE}\n")
    assert proposal(sam)["proposed"] == []
    (own,) = sam.rules("--state", "all")
    assert (own["state"], own["check"], own["backtest"]["recommended"]) == ("own", LINT, True)
    assert sam.json("rules", "accept", own["id"], "--enforce")["rule"]["enforced"]


def test_the_digest_lists_what_is_usual(sam):
    for _ in range(2):
        commits(sam, "ls && make lint FILE=a.py", path="src/cart/till.py")
    commits(sam, "./once")
    sam.run()
    usual = sam.json("digest")["text"].partition("# Usual")[2].partition("\n\n")[0]
    assert usual.splitlines()[1:] == ["Commands: git commit (3), make lint (2)", "Edited paths: src/*.py (2)"]


def test_a_rewording_says_that_it_will_be_enforced_and_no_enforce_holds_for_it(sam):
    (rule,) = proposal(sam)["proposed"]
    sam.json("rules", "accept", rule["id"], "--enforce")
    (better,) = sam.propose("Lint, then commit.", sam.ids("lint"), replaces=rule["id"])["proposed"]
    assert "enforced" in better["cautions"][0]
    assert not sam.json("rules", "accept", better["id"], "--no-enforce")["rule"]["enforced"]


def test_a_fork_is_not_blamed_for_what_may_have_run_before_it(sam):
    chat = sam.chat().ran("make test")
    fork = chat.fork(days=8).user("Ship it.").ran("git push")
    sam.write(chat), sam.write(fork)
    sam.run()
    for check, stops in (({}, 1), ({"unless_ran": ["make test"]}, 0)):
        tried = sam.json("rules", "try", stdin=json.dumps({"before_command": ["git push"]} | check))
        assert len(tried["stops"]) == stops


def test_the_files_of_one_patch_are_edited_together():
    def is_stopped(seconds_apart):
        now = datetime.now(UTC)
        times = (now, now + timedelta(seconds=seconds_apart))
        paths = ("/code/shop/src/a.py", "/code/shop/tests/a.py")
        edits = [
            Action("edit", path, False, time, "/code/shop") for path, time in zip(paths, times, strict=True)
        ]
        ref = SessionRef(uuid4(), "key", "shop", "", now, origin=Origin("codex"), folder="/code/shop")
        check = {"before_edit": ["src/*"], "unless_edited": ["tests/*"]}
        ((outcome,),) = outcomes([check], [SessionRecord(ref, (), (), str, "key", edits)])
        return outcome.first_breach is not None

    assert (is_stopped(0), is_stopped(1)) == (False, True)
