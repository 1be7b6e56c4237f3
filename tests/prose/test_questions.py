import pytest

from rumen.model.sessions import MAX_TEXT_CHARS, Replacement
from rumen.prose.questions import left_open, open_problem, questions_for, rank
from tests.prose.values import FIX, OPEN, PROBLEM, match, relation, session, transcript


@pytest.mark.parametrize(
    "text",
    [
        OPEN,
        f"{PROBLEM}. Still failing, no fix found.",
        f"{PROBLEM}. Tried a bigger pool, no luck.",
        f"{PROBLEM}. The cause is still unknown. Also fixed the footer typo.",
        f"{PROBLEM}. Ran out of time.",
        transcript(PROBLEM, "Let me look.", "and?", "I could not find the cause.", "ok, bye"),
    ],
)
@pytest.mark.parametrize("note", [FIX, f"{PROBLEM}. Root cause: a table scan. Fix: raise statement_timeout."])
def test_an_open_problem_meets_another_projects_fix(text, note):
    found = relation(match(note), text=text)
    (question,) = questions_for(found)
    assert question.kind == "apply_fix"
    assert PROBLEM in question.subject.quote
    assert "statement_timeout" in question.text
    assert question.evidence[0].quote in question.text


@pytest.mark.parametrize(
    "text",
    [
        f"{PROBLEM}.",
        "Added the settings page. TODO: docs. Still need an icon.",
        "Tests still failing.",
        f"{OPEN} Later: fixed it by streaming.",
        "Is the invoice export still failing?",
        "If the invoice export still fails, we can stream it.",
        "The invoice export test still fails, as expected.",
        "The linker reported an unresolved symbol in the invoice export.",
        f"<private>{OPEN}</private> Tidied up.",
        transcript(PROBLEM, "Still failing. Let me look.", "go on", "It works now."),
        transcript(PROBLEM, "Still failing. Let me look.", "ok", "Committed.", "push it", "Pushed."),
    ],
)
def test_words_alone_leave_nothing_open(text):
    assert open_problem(session(text)) is None


def test_a_session_whose_ending_was_cut_off_is_not_judged():
    assert open_problem(session(OPEN.rjust(MAX_TEXT_CHARS))) is None


def test_an_open_problem_is_scrubbed():
    assert open_problem(session("Admin login fails with password=hunter2 on staging. Unresolved.")) == (
        "Admin login fails with password=[redacted] on staging."
    )


@pytest.mark.parametrize(
    "found",
    [
        match(project="shop"),
        match(project="global"),
        match(PROBLEM),
        match("Fixed the avatar upload by resizing first.", about="avatar upload"),
    ],
    ids=["same project", "unknown project", "symptom", "another problem"],
)
def test_no_fix_from_elsewhere_is_no_question(found):
    assert questions_for(relation(found)) == []


def test_one_fix_for_one_project_is_one_question():
    def fingerprint(**others):
        return questions_for(relation(match(), **others))[0].key

    assert fingerprint() == fingerprint(text="The invoice export hangs. No fix yet.")
    assert fingerprint() != fingerprint(project="other")


def test_a_superseded_decision_is_named_by_date_and_never_quoted():
    old = match("Queue jobs in Redis, says the zebra memo.", days=60, kind="decision").memory
    new = match("Queue jobs in Postgres from now on.", days=10, kind="decision").memory
    text = "Tidied the readme and its badges. Added a Redis queue for mail jobs."
    (question,) = questions_for(relation(text=text, leans_on=Replacement(old, new)))
    assert "2026-05-01" in question.text
    assert new.content in question.text
    assert "Redis queue" in question.context
    assert [item.memory_id for item in question.evidence] == [new.id]
    assert "zebra" not in repr(question)
    assert "contradict" not in repr(question)


def test_a_session_is_asked_about_once_whatever_its_words():
    one, other = (left_open(session(text, key="k"), text) for text in (PROBLEM, OPEN))
    assert one.key == other.key
    assert one.subject.quote in one.text


def test_ranking_puts_fixes_first_and_drops_repeats():
    found = relation(match())
    (fix,) = questions_for(found)
    reminder, same_session = left_open(session(), PROBLEM), left_open(found.session, PROBLEM)
    assert rank([same_session, reminder, fix, fix]) == [fix, reminder]


def test_a_fix_that_the_session_has_tried_is_not_offered():
    tried = relation(match(), text=f"Raising statement_timeout did not help. {OPEN}")
    assert (len(questions_for(relation(match()))), questions_for(tried)) == (1, [])
