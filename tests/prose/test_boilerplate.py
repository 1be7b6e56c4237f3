import pytest

from rumen.prose.boilerplate import Boilerplate

TYPED = "The importer crashes on an empty sheet."


def said(*messages):
    return "\n".join(f"[user] {message}" for message in messages)


@pytest.mark.parametrize(
    "written_by_a_program",
    [
        "<job-notice><id>7</id><status>failed</status></job-notice>",
        "<house_rules>Never commit with failing tests, and a message that was cut has no closing tag",
        "Do this:\n\n# Plan for the ledger\n\n## Context\nThe totals are wrong.",
        "This session follows another conversation. Summary: the user asked why the totals are wrong.",
    ],
)
def test_text_is_told_from_a_persons_by_its_structure(written_by_a_program):
    assert Boilerplate().strip(said(written_by_a_program, TYPED)).strip() == said(TYPED)


@pytest.mark.parametrize("message", [f"<pasted_text>{TYPED}</pasted_text>", f"<div> is unclosed. {TYPED}"])
def test_a_paste_and_html_are_the_persons(message):
    assert TYPED in Boilerplate().strip(said(message))


@pytest.mark.parametrize(("sessions", "stays"), [((1, 2, 3), False), ((1, 2), True), ((1, 1, 1), True)])
def test_a_prompt_that_three_sessions_repeat_is_a_scripts(sessions, stays):
    prompt = "Check every module in src/part{0} for errors and write a report of them".format
    known = Boilerplate((session, said(prompt(at))) for at, session in enumerate(sessions))
    assert ("report" in known.strip(said(prompt(9), TYPED))) == stays


def test_a_problem_that_is_reported_in_the_same_words_again_stays():
    known = Boilerplate((session, said(TYPED)) for session in range(9))
    assert known.strip(said(TYPED)) == said(TYPED)
