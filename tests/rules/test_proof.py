"""Whether an accepted rule works, as the brief tells it."""

import json
import os
import time

import pytest

from rumen.ledger.access import open_ledger
from rumen.rules.learning import Material
from rumen.rules.scope import scope_of
from rumen.sources.opening import open_library
from tests.rules.support import LINE
from tests.support.command_line import cli

OTHER_WORDS = "what about the release notes?"


@pytest.fixture
def rule(sam):
    """It was accepted five days ago, after three sessions of four had asked for it."""
    sam.says("Thanks.")
    (proposed,) = sam.propose(LINE, sam.ids("changelog"))["proposed"]
    sam.accept(proposed, days_ago=5)
    return proposed


def _read_by_a_model(sam):
    sam.json("rules", "propose", stdin='{"rules": []}')


def _effects(sam):
    return [rule["effect"] for rule in sam.rules("--state", "accepted")]


def test_a_rule_that_was_just_accepted_shows_what_is_known(sam):
    (proposed,) = sam.propose(LINE, sam.ids("changelog"))["proposed"]
    assert cli("rules", "accept", proposed["id"], env={"RUMEN_DATABASE_URL": sam.db.url}).code == 0
    assert "3 sessions before, not counted since" in sam.brief()


def test_a_rule_that_works_shows_its_counts_and_its_cost(sam, rule):
    sam.says("Thanks a lot.", "Ship it.", days=2)
    sam.run()
    assert "3 of 4 sessions before, 2 later sessions unread" in sam.brief()
    _read_by_a_model(sam)
    brief = sam.brief()
    assert "3 of 4 sessions before, 0 of 2 since" in brief
    assert ("not working" in brief, "up to about 17 tokens" in brief) == (False, True)


def test_a_cited_message_that_is_typed_again_flags_it_until_ten_sessions_pass(sam, rule):
    sam.says("you forgot the changelog", OTHER_WORDS, days=2)
    sam.says(*["Thanks."] * 10, days=1)
    sam.run()
    for part in ("## Rules that are not working", "1 of 1 since, 11 later sessions unread"):
        assert part in sam.brief()
    _read_by_a_model(sam)
    assert ("not working" in sam.brief(), "1 of 12 since" in sam.brief()) == (False, True)


def test_newer_evidence_is_no_new_rule_but_is_counted(sam, rule):
    sam.says(OTHER_WORDS, days=2)
    result = sam.propose(LINE, sam.ids("release notes"))
    assert (result["proposed"], result["refused"], result["counted"][0]["id"]) == ([], [], rule["id"])
    assert "3 of 4 sessions before, 1 of 1 since" in sam.brief()
    sam.run()
    (counted,) = sam.rules()
    assert (counted["sessions"], counted["evidence"][-1]["quote"]) == (4, OTHER_WORDS)


def test_a_rewording_replaces_the_rule_only_once_it_is_accepted(sam, rule):
    sam.json("rules", "--output", "CLAUDE.md")
    sam.says(OTHER_WORDS, days=2)
    better = "Write the release notes in CHANGELOG.md before you say that a change is done."
    (new,) = sam.propose(better, sam.ids("release notes"), replaces=rule["id"][:8])["proposed"]
    assert LINE in sam.call("rules").out
    sam.accept(new)
    sam.run()
    sam.json("rules", "--output", "CLAUDE.md")
    assert [kept["line"] for kept in sam.rules()] == [better]
    assert [line for line in (LINE, better) if line in (sam.shop / "CLAUDE.md").read_text()] == [better]


def test_the_count_from_before_outlasts_the_transcripts(sam, rule):
    sam.says("Thanks a lot.", days=2)
    _read_by_a_model(sam)
    for file in sam.files:
        file.unlink()
    sam.run()
    assert "3 of 4 sessions before, 0 of 1 since" in sam.brief()


def _own_file(sam, line, days_ago):
    (file := sam.shop / "CLAUDE.md").write_text(f"# Shop\n\n- {line}\n")
    os.utime(file, (time.time() - days_ago * 86_400,) * 2)
    return file


def test_a_line_of_the_users_own_gets_the_same_check_and_is_never_a_rule(sam):
    file = _own_file(sam, LINE, days_ago=20)
    assert sam.propose(LINE, sam.ids("changelog"))["counted"]
    sam.run()
    assert "not working" in sam.brief()
    assert "3 of 3 sessions since" in sam.brief()
    assert sam.rules() == sam.json("questions")["questions"] == []
    file.write_text("# Shop\n")
    sam.run()
    assert "not working" not in sam.brief()


def _learn(sam):
    settings = sam.db.settings(sources=(sam.env["RUMEN_SOURCES"],))
    with open_ledger(settings) as ledger, open_library(settings) as library:
        material = Material.of(library, scope_of(ledger, settings, project="shop"))
        material.digest(ledger, max_chars=4_000)
        material.propose(ledger, [])


def test_a_session_that_the_digest_cut_is_unread_and_the_unread_go_first(sam, rule):
    sam.says(*(f"Reword label{n} and hint{n}. " * 8 for n in range(30)), days=2)
    _learn(sam)
    (effect,) = _effects(sam)
    assert (effect["sessions_since"] > 2, effect["sessions_unread"] > 10) == (True, True)
    _learn(sam)
    assert _effects(sam)[0]["sessions_since"] > effect["sessions_since"]


def test_one_message_counts_for_each_rule_that_it_is_cited_for(sam):
    lines = "Review your change before you finish.", "Write tests for each change."

    def answer():
        rules = [{"line": line, "evidence": sam.ids("then test")} for line in lines]
        return sam.json("rules", "propose", stdin=json.dumps({"rules": rules}))

    sam.says(*(f"{word}: review, then test" for word in ("Good", "Fine", "Next")))
    for proposed in answer()["proposed"]:
        sam.accept(proposed, days_ago=5)
    sam.says("again: review, then test", days=1)
    assert [report["line"] for report in answer()["counted"]] == list(lines)
    assert [effect["hit_since"] for effect in _effects(sam)] == [1, 1]


def test_advice_that_was_followed_and_failed_is_told_apart_and_goes_back_to_the_model(sam):
    failing = ("make docs", "Error: the theme folder is missing")
    for _ in range(3):
        sam.write(sam.chat().failed(*failing))
    sam.accept(
        sam.propose("Run `make theme` before `make docs`.", sam.ids("theme"))["proposed"][0], days_ago=5
    )
    sam.write(sam.chat(days=2).failed(*failing))
    sam.write(sam.chat(days=1).ran("make theme").failed(*failing).ran("git submodule update"))
    sam.run()
    counts = "2 of 2 since, in 1 although its command was run"
    assert (counts in sam.brief(), "not followed" in sam.brief()) == (True, False)
    (known,) = [line for line in sam.json("digest")["text"].splitlines() if "Run `make theme`" in line]
    assert (counts in known, "git submodule update" in known) == (True, True)


def test_the_user_hears_that_a_line_of_their_own_prescribes_what_fails(sam):
    (sam.shop / "CLAUDE.md").write_text("# Shop\n\n```sh\nmake serve\n$ bun test --all  # everything\n```\n")
    for _ in range(3):
        sam.write(sam.chat().failed("bun test --all", "error: unknown option --all"))
    digest = sam.json("digest")["text"]
    assert ("- bun test --all\n" in digest, "make serve" in digest) == (True, False)
    sam.propose("Test with `bun test`.", sam.ids("unknown option"), corrects="bun test --all")
    assert "your CLAUDE.md prescribes what fails" in sam.brief()


def test_worked_is_said_only_of_a_command_that_the_line_advises(sam):
    for _ in range(3):
        sam.write(sam.chat().failed("make", "Error: the client is stale").ran("make client").ran("make"))
    sam.run()
    for line, worked in (("Never run `make client`.", False), ("Run `make client` first.", True)):
        sam.propose(line, sam.ids("stale"))
        assert ("This worked in 3" in sam.call("brief", "--format", "html").out) == worked
