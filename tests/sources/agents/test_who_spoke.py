"""A program's text is not the user's, the user's is not lost, and a refused call did not run."""

import json
import os
from datetime import timedelta

import pytest

from rumen.privacy.own_text import BRIEF_CLOSE, BRIEF_OPEN
from rumen.settings import Settings
from rumen.sources.agents import opencode
from rumen.sources.opening import open_library
from tests.sources import chats
from tests.sources.chats import called, item, message, said, write_chat, write_rollout
from tests.sources.samples import ago, uid
from tests.support.transcripts import Chat, library_of

ASK = "Round the totals."
RUMENS = f"{BRIEF_OPEN}\nRun the linter first.\n{BRIEF_CLOSE}"
ANOTHERS = "Never commit on a Friday."
TYPED = 'neither, write "csv", "tsv" or nothing'
QUESTIONS = [
    {"id": name, "question": f"Where do {name} go?", "options": [{"label": "Disk"}, {"label": "Mail"}]}
    for name in ("logs", "exports")
]
START = ago(2)


def record_in(spec):
    with open_library(Settings(sources=[spec])) as library:
        (record,) = library.records()
        return [one.text for one in record.said], [one.kind for one in record.actions], record.failures


def claude(folder, chat):
    return record_in(f"claude-code:{chat.write(folder)}")


def codex(folder, *records):
    return record_in(f"codex:{write_rollout(folder, uid(1), START, said('user', ASK), *records)}")


def gemini(folder, *messages):
    """Each message is its kind, its text, its second and its calls."""
    rows = [
        message(number, kind, text, START + timedelta(seconds=second), *calls)
        for number, (kind, text, second, *calls) in enumerate([("user", ASK, 0), *messages])
    ]
    return record_in(f"gemini-cli:{write_chat(folder, uid(1), *rows)}")


def open_code(folder, *parts):
    store = chats.OpenCode(folder)
    session = store.session("a")
    for number, (role, part) in enumerate([("user", {"type": "text", "text": ASK}), *parts]):
        store.part(session, role, START + timedelta(seconds=number), **part)
    return record_in(f"opencode:{store.path}")


def stopped_in_claude(folder, reason):
    chat = (
        Chat()
        .user(ASK)
        .tool("Bash", {"command": "git commit"}, f"PreToolUse:Bash hook error: {reason}", True)
    )
    return claude(folder, chat.agent("Done.").user(f"Stop hook feedback:\n{reason}", isMeta=True))


def stopped_in_codex(folder, reason):
    refused = f"blocked by PreToolUse hook: {reason[:-1]}"
    return codex(
        folder,
        *called("exec_command", {"cmd": "git commit"}, f"Command {refused}"),
        *called("deploy", {}, f"Tool call {refused}"),
        said("assistant", "Done."),
        said("user", f'<hook_prompt hook_run_id="stop:1">{reason}</hook_prompt>'),
    )


def stopped_in_gemini(folder, reason):
    error = f"Tool execution blocked: {reason}"
    call = chats.tool("run_shell_command", {"command": "git commit"}, "error", error=error)
    return gemini(folder, ("gemini", "", 5, call), ("gemini", "Done.", 9), ("user", reason, 9.2))


def stopped_in_opencode(folder, reason):
    state = {"status": "error", "input": {"command": "git commit"}, "error": reason}
    return open_code(
        folder,
        ("assistant", {"type": "tool", "tool": "bash", "state": state}),
        ("assistant", {"type": "step-finish", "reason": "stop"}),
        ("user", {"type": "text", "text": reason, "synthetic": True}),
    )


STOPPED = [stopped_in_claude, stopped_in_codex, stopped_in_gemini, stopped_in_opencode]


@pytest.mark.parametrize("stopped", STOPPED)
def test_rumens_stops_leave_no_word_action_or_failure(tmp_path, stopped):
    assert stopped(tmp_path, RUMENS) == ([ASK], [], ())


@pytest.mark.parametrize("stopped", STOPPED)
def test_another_hooks_words_are_not_the_users_and_what_it_refused_did_not_run(tmp_path, stopped):
    words, kinds, _ = stopped(tmp_path, ANOTHERS)
    assert (words, "command" in kinds, kinds[-1]) == ([ASK], False, "finish")


def test_a_refusal_is_known_by_its_row_whatever_it_says(tmp_path):
    chat = Chat().user(ASK).tool("Bash", {"command": "make"}, ANOTHERS, True)
    chat.rows[-1]["permissionDecision"] = {"decision": "reject", "source": "hook"}
    assert claude(tmp_path, chat)[1] == ["tool"]


def test_a_command_that_failed_counts_though_rumen_added_a_hint(tmp_path):
    _, kinds, failures = claude(
        tmp_path, Chat().user(ASK).failed("make", f"bash: make: command not found\n{RUMENS}")
    )
    assert (kinds, len(failures)) == (["command"], 1)


def test_a_prompt_that_waited_for_geminis_reply_is_typed(tmp_path):
    log = tmp_path / ".gemini/tmp/shop/logs.json"
    log.parent.mkdir(parents=True)
    log.write_text(json.dumps([{"message": "And the taxes."}]))
    waited = [("gemini", "Done.", 9), ("user", "And the taxes.", 9.1), ("gemini", "Done.", 20)]
    slow_hook = [("warning", f"Agent execution blocked: {ANOTHERS}", 50), ("user", ANOTHERS, 50.1)]
    assert gemini(tmp_path, *waited, *slow_hook)[0] == [ASK, "And the taxes."]


def test_what_claude_code_writes_in_the_users_name_is_left_out(tmp_path):
    chat = Chat().user(ASK, origin={"kind": "human"}).user("Report back now.", origin={"kind": "peer"})
    for result, text in (([{"type": "tool_reference"}], "Tools are ready."), ("ok", "Yes, and be brief.")):
        chat.tool("Any", {}, result).rows[-1]["message"]["content"].append({"type": "text", "text": text})
    for text in ('{"task_id": "a1", "description": "Survey it"}', "{name} is wrong"):
        chat.row("queue-operation", operation="enqueue", content=text).row(
            "queue-operation", operation="remove"
        )
    assert claude(tmp_path, chat)[0] == [ASK, "Yes, and be brief.", "{name} is wrong"]


def test_a_loop_is_known_by_its_queue_where_no_entrypoint_is_recorded(tmp_path):
    loop = [Chat(days=days) for days in (2, 3)]
    for chat in loop:
        chat.row("queue-operation", operation="enqueue").row("queue-operation", operation="dequeue")
        chat.user("Carry out the next step of the plan and report.").ran("ls")
    with library_of(tmp_path, *loop) as library:
        assert [tuple(record.said) for record in library.records()] == [(), ()]


def test_what_codex_writes_in_the_users_name_is_left_out(tmp_path):
    beat = "<wakeup>\n<job_id>nightly</job_id>\n<orders>Push any fix.</orders>\n</wakeup>"
    own = "<task><goal>Add refunds.</goal></task>"
    marked = {"content_item_metadata": [{"provenance": {"type": "harness"}}]}
    notice = item("message", role="user", content="Go on.", internal_chat_message_metadata_passthrough=marked)
    assert codex(tmp_path, said("user", beat), notice, said("user", own))[0] == [ASK, own]


def test_of_a_skill_in_opencode_only_the_request_is_typed(tmp_path):
    text = "Always commit.\n\nBase directory for this skill: /x\nRelative paths are so.\n\ntake the next"
    assert open_code(tmp_path, ("user", {"type": "text", "text": text}))[0] == [ASK, "take the next"]


@pytest.mark.parametrize(
    "answer", [f'"{TYPED}"', f'"Disk, Mail, {TYPED}"', f'"Mail" selected preview:\nx user notes: {TYPED}']
)
def test_an_answer_typed_in_claude_code_is_the_users_and_a_choice_is_not(tmp_path, answer):
    result = f'Answered: "Where do logs go?"="Disk", "Where do exports go?"={answer}. You can now continue.'
    chat = Chat().user(ASK).tool("AskUserQuestion", {"questions": QUESTIONS}, result)
    assert claude(tmp_path, chat)[0] == [ASK, TYPED]


def test_so_is_an_answer_typed_in_the_other_agents(tmp_path):
    asked = {"questions": QUESTIONS}
    by_id = {
        "logs": {"answers": ["Disk"]},
        "exports": {"answers": ["None of the above", f"user_note: {TYPED}"]},
    }
    in_gemini = chats.tool("ask_user", asked, output=json.dumps({"answers": {"0": "Disk", "1": TYPED}}))
    state = {"status": "completed", "input": asked, "metadata": {"answers": [["Disk"], ["Mail", TYPED]]}}
    records = [
        codex(tmp_path, *called("request_user_input", asked, json.dumps({"answers": by_id}))),
        gemini(tmp_path, ("gemini", "", 5, in_gemini)),
        open_code(tmp_path, ("assistant", {"type": "tool", "tool": "question", "state": state})),
    ]
    assert [words for words, _, _ in records] == [[ASK, TYPED]] * 3


@pytest.mark.parametrize(
    ("before", "stays"),
    [
        ("never guess, read this:", True),
        ("Implement the following plan:", False),
        ("---\nname: x\n---", False),
    ],
)
def test_words_before_a_pasted_document_stay(tmp_path, before, stays):
    chat = Chat().user(ASK).user(f"{before}\n# Till sync\n\nIt sends totals.\n\n## Setup\n\nPair it.")
    assert claude(tmp_path, chat)[0] == [ASK, before][: 1 + stays]


def test_a_comment_in_code_opens_no_document_and_a_notifications_last_line_is_not_typed(tmp_path):
    typed = "always run ```sh\n# Install\n\nnpm ci\n``` and never yarn"
    notice = (
        "<task-notification>done</task-notification>\nRead the output file to retrieve it: /tmp/b1.output"
    )
    assert claude(tmp_path, Chat().user(typed).user(notice))[0] == [" ".join(typed.split())]


def test_opencodes_database_is_found_under_its_other_names(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path))
    monkeypatch.delenv("OPENCODE_DB", raising=False)
    (tmp_path / "opencode").mkdir()
    for age, name in enumerate(("opencode-local.db", "opencode-dev.db", "opencode.db")):
        (tmp_path / "opencode" / name).touch()
        os.utime(tmp_path / "opencode" / name, (age, age))
        assert opencode.KIND.locate("").name == name
    for named, path in (("own.db", "opencode/own.db"), (tmp_path / "far.db", "far.db")):
        monkeypatch.setenv("OPENCODE_DB", str(named))
        assert opencode.KIND.locate("") == tmp_path / path
