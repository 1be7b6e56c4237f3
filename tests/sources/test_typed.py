import pytest

from rumen.sources.typed import Boilerplate
from tests.support.transcripts import Chat, library_of, texts_in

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
    known = Boilerplate(
        ((session, said(TYPED)) for session in range(9)), stays=lambda line: "crashes" in line
    )
    assert known.strip(said(TYPED)) == said(TYPED)


def test_a_users_own_tag_stays_also_in_a_summary_that_was_cut():
    for message in (f"<bug_report>{TYPED}</bug_report>", f"<bug_report>{TYPED}"):
        assert Boilerplate().strip(said(message)).strip() == said(TYPED)


def typed_in(root, *chats, **settings):
    with library_of(root, *chats, **settings) as library:
        return {record.ref.key: [message.text for message in record.said] for record in library.records()}


def test_a_scripts_prompt_is_nobodys_in_any_project_and_its_failures_count(tmp_path):
    prompt = "The build fails when the lock file is stale, so check src/{}.py and say what is wrong.".format
    scripts = [
        Chat(f"/code/{name}", entrypoint="sdk-cli").user(prompt(name)).failed().agent("It is stale.")
        for name in ("shop", "blog")
    ]
    in_an_app = Chat(entrypoint="sdk-ts").user(prompt("a")).agent("Stale.").user("Renew it.")
    with library_of(tmp_path, *scripts, in_an_app) as library:
        assert list(texts_in(library)) == [in_an_app.id]
        records = {record.ref.key: record for record in library.records()}
    assert [(records[chat.id].said, len(records[chat.id].failures)) for chat in scripts] == [((), 1)] * 2


@pytest.mark.parametrize("entrypoint", ["cli", "sdk-ts"])
def test_an_instruction_that_a_person_repeats_word_for_word_is_typed(tmp_path, entrypoint):
    again = "Put this on a branch and add tests before you commit."
    chats = [
        Chat(days=n, entrypoint=entrypoint).user(f"Task {n}.").agent("Ok.").user(again) for n in range(4)
    ]
    assert [words[-1] for words in typed_in(tmp_path, *chats).values()] == [again] * 4


FIX = "Fixed by skipping the sheets that have no header row."


@pytest.mark.parametrize(
    ("entrypoint", "prompt", "is_retelling"),
    [
        ("sdk-py", f"Take notes on this request: {TYPED}", True),
        ("sdk-py", 'Sum up: [{"role": "x", "text": "Hm.\\n' + FIX + '"}]', True),
        ("sdk-cli", "Sum up.\nUser: the export hangs\nAssistant: I raised the limit", True),
        ("cli", f"Remember this.\nAsked: {TYPED}\nAnswered: {FIX}", True),
        ("cli", f"You told me: {FIX} Why does that work?", False),
        ("sdk-ts", TYPED, False),
    ],
)
def test_a_retelling_is_known_by_the_other_sessions_messages(tmp_path, entrypoint, prompt, is_retelling):
    real = Chat(days=2).user(TYPED).ran("make").agent(FIX)
    later = Chat(days=1.9, entrypoint=entrypoint).user(prompt).agent("An empty sheet broke the importer.")
    with library_of(tmp_path, real, later) as library:
        assert set(texts_in(library)) == ({real.id} if is_retelling else {real.id, later.id})


def test_a_record_has_all_that_was_typed_once_and_knows_its_family(db, tmp_path):
    first = Chat(days=5).user("Use password=Hx4tPq9wLe2Zk7 <private>diary</private>here.")
    first.user("Do this:\n\n# Plan\n\n## Context\nNone.")
    for number in range(50):
        first.agent("Done.").user(f"Step {number}.")
    fork = first.fork(3).user("Go on.")
    second_fork = fork.fork(2).user("And on.")
    db.session("[user] <ci-event>Red.</ci-event>Add tests.\n[assistant] Ok.", session_id="summary")
    with library_of(tmp_path, first, fork, second_fork, db=db) as library:
        records = {record.ref.key: record for record in library.records()}
    typed = {key: [message.text for message in record.said] for key, record in records.items()}
    assert typed == {
        first.id: ["Use password=[redacted] here.", *(f"Step {number}." for number in range(50))],
        fork.id: ["Go on."],
        second_fork.id: ["And on."],
        "summary": ["Add tests."],
    }
    assert {key: record.family for key, record in records.items()} == {
        **dict.fromkeys([first.id, fork.id, second_fork.id], first.id),
        "summary": "summary",
    }
    assert (records[fork.id].said[0].line, records["summary"].failures) == (len(fork.rows), None)
