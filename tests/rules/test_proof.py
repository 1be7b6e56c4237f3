"""Whether an accepted rule works, as the brief tells it."""

import os
import time

import pytest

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


def test_a_rule_that_was_just_accepted_shows_what_is_known(sam):
    (proposed,) = sam.propose(LINE, sam.ids("changelog"))["proposed"]
    assert cli("rules", "accept", proposed["id"], env={"RUMEN_DATABASE_URL": sam.db.url}).code == 0
    assert "Came up in 3 sessions, not counted since" in sam.brief()


def test_a_rule_that_works_shows_its_counts_and_its_cost(sam, rule):
    sam.says("Thanks a lot.", "Ship it.", days=2)
    sam.run()
    brief = sam.brief()
    assert "3 of 4 sessions before, 0 of 2 since" in brief
    assert ("not working" in brief, "up to about 17 tokens" in brief) == (False, True)


def test_a_cited_message_that_is_typed_again_flags_it_until_ten_sessions_pass(sam, rule):
    sam.says("you forgot the changelog", OTHER_WORDS, days=2)
    sam.run()
    brief = sam.brief()
    for part in (
        "## Rules that are not working",
        "1 of 2 since",
        "you forgot the changelog",
    ):
        assert part in brief
    sam.says(*["Thanks."] * 10, days=1)
    sam.run()
    assert ("not working" in sam.brief(), "1 of 12 since" in sam.brief()) == (False, True)


def test_newer_evidence_is_no_new_rule_but_is_counted(sam, rule):
    sam.says(OTHER_WORDS, days=2)
    result = sam.propose(LINE, sam.ids("release notes"))
    assert (result["proposed"], "accepted rule" in result["refused"][0]["why"]) == ([], True)
    assert "3 of 4 sessions before, 1 of 1 since." in sam.brief()
    sam.run()
    assert OTHER_WORDS in sam.brief()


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
    sam.run()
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
    assert "instruction file" in sam.propose(LINE, sam.ids("changelog"))["refused"][0]["why"]
    sam.run()
    assert "Your own line in shop is not followed" in sam.brief()
    assert "3 of 3 since" in sam.brief()
    assert sam.rules() == sam.json("questions")["questions"] == []
    file.write_text("# Shop\n")
    sam.run()
    assert "not followed" not in sam.brief()
