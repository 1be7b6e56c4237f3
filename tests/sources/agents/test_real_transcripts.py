"""What real transcripts hold besides a straight conversation."""

import json

import pytest

from rumen.errors import BlockedError
from tests.sources.samples import write_lines
from tests.support.transcripts import Chat, library_of, texts_in


@pytest.fixture
def said(tmp_path):
    def lines(chat):
        with library_of(tmp_path, chat) as library:
            return texts_in(library)[chat.id]

    return lines


@pytest.fixture
def failures(tmp_path):
    def by_key(*chats):
        with library_of(tmp_path, *chats) as library:
            return {ref.key: found for ref, found in library.failures()}

    return by_key


@pytest.mark.parametrize(
    "records",
    ["enqueue remove", "enqueue remove attach", "enqueue attach remove", "attach", "enqueue dequeue row"],
)
def test_a_prompt_typed_while_the_agent_is_busy_counts_once(said, records):
    chat, words = Chat().user("Tidy up."), "And mind the export."
    for record in records.split():
        if record == "attach":
            chat.row("attachment", attachment={"type": "queued_command", "prompt": words})
        elif record == "row":
            chat.user(words)
        else:
            chat.rows.append(
                {
                    "type": "queue-operation",
                    "operation": record,
                    "content": words if record == "enqueue" else None,
                }
            )
    assert said(chat) == ["[user] Tidy up.", f"[user] {words}"]


def test_a_queued_prompt_that_went_back_to_the_editor_or_came_from_a_task_was_not_said(said):
    chat = Chat().user("Tidy up.")
    chat.rows += [
        {"type": "queue-operation", "operation": one, "content": "No."} for one in ("enqueue", "popAll")
    ]
    chat.row(
        "attachment",
        attachment={"type": "queued_command", "prompt": "Done.", "commandMode": "task-notification"},
    )
    assert said(chat) == ["[user] Tidy up."]


@pytest.mark.parametrize("tool", ["Bash", "Edit", "ExitPlanMode"])
def test_the_reason_for_a_refusal_is_the_users(said, tool):
    refusal = "The user doesn't want to proceed. To tell you how to proceed, the user said:\nStill broken."
    assert said(Chat().tool(tool, {"command": "git commit"}, refusal, failed=True)) == [
        "[user] Still broken."
    ]


@pytest.mark.parametrize(
    ("message", "typed"),
    [
        ("<command-name>/debug</command-name>\n<command-args>it runs twice</command-args>", "it runs twice"),
        ("<command-message>fix</command-message><command-args>匯出失敗</command-args>", "匯出失敗"),
        ("<command-name>/model</command-name>\n<command-args>opus</command-args>", None),
        ("<launcher_notes kind='a'>\nStay in the folder.\n</launcher_notes>\n\nBigger logo.", "Bigger logo."),
        ("Bigger logo.\n<ci-event>A check failed.</ci-event>", "Bigger logo."),
        ('<peer-message from="a">The build fails.</peer-message>', None),
        ('Why? <pasted_content id="7">It fails.</pasted_content id="7">', "Why? It fails."),
        ("<error_log>It fails.</error_log> Why?", "It fails. Why?"),
        ("<user_query>\nWhy?\n</user_query>", "Why?"),
        ("<div>Hi</div> is not shown", "<div>Hi</div> is not shown"),
        ("<date-picker> does not open", "<date-picker> does not open"),
        ("Stop hook feedback:\nThe tests fail.", None),
        ("<post-tool-use-hook>It failed before.</post-tool-use-hook>Go on.", "Go on."),
        ("<a_note><private></a_note>hidden</private>Go on.", "Go on."),
    ],
)
def test_of_a_message_only_what_the_user_typed_counts(said, message, typed):
    assert said(Chat().user(message).agent("Ok."))[:-1] == ([f"[user] {typed}"] if typed else [])


def test_a_plugins_retelling_is_no_session(tmp_path):
    observer = Chat(entrypoint="sdk-ts").user("<seen_elsewhere>It runs twice.</seen_elsewhere>")
    observer.agent("<note><text>Fixed by waiting.</text></note>")
    person = Chat(entrypoint="cli").user("Write the page.").agent("<p>Hello</p>")
    with library_of(tmp_path, observer, person) as library:
        assert texts_in(library) == {person.id: ["[user] Write the page.", "[assistant] <p>Hello</p>"]}


def test_what_hooks_and_rumen_printed_is_no_failure(failures):
    error = "bash: timeout: command not found"
    chat = (
        Chat()
        .user("Go.")
        .row("attachment", attachment={"type": "hook_additional_context", "content": [error]})
    )
    chat.failed("rumen rules", error).failed("make", f"<system-reminder>\n{error}\n</system-reminder>")
    assert [(failure.kind, failure.command) for failure in failures(chat)[chat.id]] == [("unsure", "make")]


def test_a_background_command_counts_when_it_has_ended(failures):
    chat = (
        Chat()
        .failed("make", "Error: the disk is full")
        .ran("make", "Command running in background with ID: b1.")
    )
    ((failure,),) = failures(chat).values()
    assert (failure.times, failure.ending) == (1, "unknown")
    chat.tool(
        "TaskOutput",
        {"task_id": "b1"},
        "<exit_code>2</exit_code>\n<output>\nError: the disk is full\n</output>",
    )
    assert [one.times for one in failures(chat)[chat.id]] == [2]


@pytest.mark.parametrize("to_the_start", [False, True])
def test_a_rewound_attempt_does_not_count(said, failures, to_the_start):
    chat = Chat() if to_the_start else Chat().user("It fails.").agent("I see.")
    point = chat.last
    chat.user("Try.").failed().agent("Fixed by luck.").user("More.").agent("Done.")
    chat.last = point
    chat.user("Explain only.").agent("Here.")
    assert said(chat)[0 if to_the_start else 2 :] == ["[user] Explain only.", "[assistant] Here."]
    assert failures(chat) == {chat.id: ()}


def test_a_return_to_the_first_branch_makes_the_second_the_abandoned_one(said):
    chat = Chat().user("Start.").agent("Yes.")
    point, first = chat.last, chat.user("First.").agent("One.").last
    chat.last = point
    chat.user("Second.").agent("Two.").last = first
    assert [line for line in said(chat.user("On.")) if "user" in line] == [
        "[user] Start.",
        "[user] First.",
        "[user] On.",
    ]


def test_calls_side_by_side_and_a_compaction_rewind_nothing(said):
    chat = Chat().user("Start.").agent("Yes.")
    point = chat.last
    chat.failed().last = point
    chat.ran("ls").last = None
    chat.row("system", subtype="compact_boundary").user("Summary.", isCompactSummary=True).user("On.")
    assert said(chat) == [
        "[user] Start.",
        "[assistant] Yes.",
        "[tool] bash: timeout: command not found",
        "[user] On.",
    ]


@pytest.mark.parametrize("marks", ["nothing", "sessionId", "forkedFrom"])
def test_a_forks_copied_turns_count_once(tmp_path, marks):
    first = Chat(days=5).user("Build it.").failed()

    def change(fork):
        own = {} if marks == "nothing" else {"sessionId": fork.id}
        return own | ({"forkedFrom": {"sessionId": first.id}} if marks == "forkedFrom" else {})

    fork, idle = first.fork(3, change).user("Add a licence."), first.fork(3, change)
    idle.id = "ffffffff" + idle.id[8:]
    with library_of(tmp_path, first, fork, idle) as library:
        assert texts_in(library)[fork.id] == ["[user] Add a licence."]
        found = {ref.key: (ref.forked_from, len(failures)) for ref, failures in library.failures()}
        assert found == {first.id: (None, 1), fork.id: (first.id, 0)}
    first.path(tmp_path).unlink()
    idle.path(tmp_path).unlink()
    with library_of(tmp_path) as library:
        assert [len(failures) for _, failures in library.failures()] == [1]


def test_a_fork_may_begin_in_the_middle_and_equal_row_ids_alone_make_none(failures):
    first = Chat(days=5).user("Build it.").user("Again.").failed()
    fork = first.fork(3).user("On.")
    del fork.rows[0]
    other = Chat().user("Something else.", uuid=first.rows[0]["uuid"]).failed()
    found = failures(first, fork, other)
    assert [len(found[chat.id]) for chat in (first, fork, other)] == [1, 0, 1]


@pytest.mark.parametrize("place", ["", "{}/subagents", "{}/subagents/workflows/w1"])
def test_a_subagents_failures_are_its_parents_and_its_words_nobodys(tmp_path, place):
    parent = Chat().user("Build it.").failed()
    child = Chat(isSidechain=True, sessionId=parent.id).user("You are a builder.").failed()
    child.failed("pytest", "ModuleNotFoundError: No module named 'yaml'")
    file = write_lines(parent.path(tmp_path).parent / place.format(parent.id) / "agent-a1.jsonl", child.rows)
    with library_of(tmp_path, parent) as library:
        ((ref, failures),) = library.failures()
        assert ref.key == parent.id
        assert [(one.times, one.file) for one in failures] == [
            (2, str(parent.path(tmp_path))),
            (1, str(file)),
        ]
        assert "builder" not in str(texts_in(library))
    with library_of(tmp_path, parent.user("<private>Have a subagent look.")) as library:
        assert [len(failures) for _, failures in library.failures()] == [1]


@pytest.mark.parametrize(("between", "reported"), [("", 0), (" ", 0), ("\0\0", 0), ("cut", 1)])
def test_records_that_share_a_line_are_read(tmp_path, between, reported):
    chat = Chat().user("One.").agent("Two.")
    one, two = map(json.dumps, chat.rows)
    chat.write(tmp_path).write_text(
        f"{one}\n{two[:60]}{two}\n" if between == "cut" else f"{one}{between}{two}\n"
    )
    with library_of(tmp_path) as library:
        assert texts_in(library) == {chat.id: ["[user] One.", "[assistant] Two."]}
        assert len(library.skips) == reported


def test_a_file_without_a_session_id_is_read(tmp_path):
    write_lines(tmp_path / "saved.jsonl", Chat(sessionId=None).user("One.").rows)
    with library_of(tmp_path) as library:
        assert list(texts_in(library).values()) == [["[user] One."]]


@pytest.mark.parametrize("kind", ["claude-code", "codex", "gemini-cli", "jsonl", "aicx", "astramem"])
@pytest.mark.parametrize("rows", [None, [], [{"type": "of_another_program"}]])
def test_a_source_that_yields_nothing_says_so(tmp_path, kind, rows):
    if rows is not None:
        write_lines(tmp_path / "chats" / "session-1.jsonl", rows)
    try:
        with library_of(tmp_path, sources=[f"{kind}:{tmp_path}"]) as library:
            told = library.skip_lines()[0]
    except BlockedError as error:
        told = str(error)
    assert str(tmp_path) in told


def test_the_command_that_resumes_a_session_is_safe_to_paste(tmp_path):
    chat = Chat("/home/ann/my shop; rm x").user("One.")
    with library_of(tmp_path, chat) as library:
        assert (
            library.list_sessions(None)[0].resume
            == f"cd '/home/ann/my shop; rm x' && claude --resume {chat.id}"
        )
