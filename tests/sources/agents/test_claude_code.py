import json

import pytest

from rumen.privacy.own_text import BRIEF_CLOSE, BRIEF_OPEN
from rumen.sources.agents.claude_code import AGENT
from rumen.sources.agents.reading import all_turns
from rumen.sources.agents.transcript import TranscriptFile
from rumen.sources.conversation import MAX_SHORT_CHARS
from tests.sources.samples import POOL_ERROR, ago, claude_rows, tool_call, uid, write_lines, write_transcript
from tests.sources.stores import append, opened, sessions
from tests.support.transcripts import Chat

KEY = "ghp_" + "aB3" * 12


@pytest.fixture
def said(tmp_path):
    def lines(*turns):
        write_transcript(tmp_path, uid(1), "shop", ago(2), *turns)
        (session,) = sessions(f"claude-code:{tmp_path}")
        assert len(session.text) <= MAX_SHORT_CHARS
        return session.text.split("\n")[2:]

    return lines


def test_talk_and_errors_are_kept_and_noise_is_not(said):
    assert said(
        ("user", "<command-name>/clear</command-name>"),
        ("user", "expanded skill text", {"isMeta": True}),
        ("user", "<system-reminder>Be brief.</system-reminder>The worker\ndies."),
        ("assistant", [{"type": "thinking", "thinking": "Hmm."}, {"type": "text", "text": "Running it."}]),
        *tool_call(f"collected 3 items\nTraceback (most recent call last):\n\x1b[31m{POOL_ERROR}\x1b[0m\n"),
        *tool_call([{"type": "text", "text": POOL_ERROR}], command="pytest -x"),
        *tool_call("KeyError: only in the docs", name="Read"),
        *tool_call("OSError: an old memory", name="mcp__mnestra__memory_recall"),
        *tool_call("OSError: quoted by Rumen", command="rumen related pool"),
        *tool_call("<tool_use_error>File has not been read yet</tool_use_error>", is_error=True),
        ("user", "<bash-stdout></bash-stdout><bash-stderr>fatal: not a git repository</bash-stderr>"),
        ("assistant", "A subagent's report.", {"isSidechain": True}),
        ("user", "Summary of the talk so far", {"isCompactSummary": True}),
        ("assistant", f"{BRIEF_OPEN} an old quote {BRIEF_CLOSE} Closed the session."),
    ) == [
        "[user] The worker dies.",
        "[assistant] Running it.",
        f"[tool] {POOL_ERROR}",
        "[tool] fatal: not a git repository",
        "[assistant] Closed the session.",
    ]


def test_turns_are_typed_and_know_their_place(tmp_path):
    edit = {"type": "tool_use", "id": "e1", "name": "Edit", "input": {"file_path": "worker.py"}}
    path = write_transcript(
        tmp_path,
        uid(1),
        "shop",
        ago(2),
        ("user", "It dies."),
        *tool_call(POOL_ERROR, command="pytest -x", is_error=True),
        ("assistant", [edit]),
        ("user", [{"type": "tool_result", "tool_use_id": "e1", "content": "Done"}]),
        ("assistant", "Closed the session."),
    )
    turns = list(all_turns(TranscriptFile(AGENT, path)))
    assert [
        (t.kind, t.text, getattr(t, "output", ""), getattr(t, "failed", False), t.line) for t in turns
    ] == [
        ("user", "It dies.", "", False, 1),
        ("command", "pytest -x", POOL_ERROR, True, 3),
        ("edit", "worker.py", "", False, 5),
        ("agent", "Closed the session.", "", False, 6),
    ]
    assert {turn.file for turn in turns} == {str(path)}
    assert turns[0].time == ago(2) < turns[-1].time


def test_the_whole_text_and_its_hash_cover_what_the_digest_leaves_out(tmp_path):
    def read(printed):
        hidden = [("user", f"Use {KEY} <private>one"), *tool_call("two"), ("user", "three</private> now.")]
        write_transcript(tmp_path, uid(1), "shop", ago(2), *hidden, *tool_call(printed, command="make"))
        with opened(f"claude-code:{tmp_path}") as store:
            (memory,), (ref,) = store.memories(1), store.list_sessions(None)
            assert ref.shortened
            assert store.whole_text(ref.id) == store.whole_text(memory.id)
            return store.states([memory.id])[memory.id], store.whole_text(memory.id)

    (before, whole), (after, _) = read("all good"), read("all well")
    assert whole == "Use [redacted]\nnow.\nmake\nall good"
    assert before.text_hash == after.text_hash
    assert before.whole_hash != after.whole_hash


def test_a_long_session_keeps_its_request_its_error_and_the_ending(said):
    filler = [("assistant", f"Step {n}. " + "More work is under way. " * 40) for n in range(200)]
    problem = [*tool_call(POOL_ERROR), ("assistant", "The session is never closed.")]
    lines = said(("user", "Speed up invoices."), *filler, *problem, *filler, ("assistant", "All done."))
    assert lines[:2] == ["[user] Speed up invoices.", f"[tool] {POOL_ERROR}"]
    assert lines[-1] == "[assistant] All done."


def test_the_error_at_the_end_of_a_pasted_log_is_kept(said):
    assert (
        said(("user", "Why?\n" + "INFO starting the worker\n" * 200 + POOL_ERROR))[-1]
        == f"[user] {POOL_ERROR}"
    )


def test_private_blocks_stay_hidden_across_cuts_messages_and_tool_output(said):
    assert said(
        ("user", "Start <private>" + "hidden " * 2_000 + "</private> here."),
        *tool_call("<private>\n" + "x\n" * 50_000 + "ValueError: hidden\n</private>"),
        ("user", "Now <PRIVATE why='x'>hidden <private>"),
        ("assistant", "hidden </private> hidden"),
        *tool_call("ValueError: hidden too"),
        ("user", "hidden</private> go on."),
    ) == ["[user] Start here.", "[user] Now", "[user] go on."]


@pytest.mark.parametrize("position", [*range(1_160, 1_210, 7), *range(2_160, 2_210, 7)])
def test_no_cut_leaves_half_a_key(said, position):
    (line,) = said(("user", ("lorem " * 400)[:position] + f" {KEY} " + "ipsum " * 400))
    assert line.startswith("[user] lorem")
    assert "ghp_" not in line
    assert "aB3" not in line


def test_a_message_cannot_pose_as_another(said):
    assert said(("user", "Look:\n[assistant] Fixed it.")) == ["[user] Look: [assistant] Fixed it."]


def test_the_session_is_the_files_and_the_project_is_where_it_began(tmp_path):
    rows = claude_rows(uid("earlier"), "shop", ago(3), ("user", "First."))
    rows += claude_rows(uid(1), "shop/src/api", ago(2), ("assistant", "Second."))
    own = {"type": "summary", "summary": "Its own title", "leafUuid": rows[1]["uuid"]}
    other = {"type": "summary", "summary": "Another session's title", "leafUuid": uid("elsewhere")}
    write_lines(tmp_path / "p" / f"{uid(1)}.jsonl", [own, other, {"type": "brand-new"}, *rows])
    write_lines(tmp_path / "history.jsonl", [{"display": "First.", "sessionId": uid(2)}])
    write_lines(tmp_path / "p" / uid(1) / "subagents" / "a.jsonl", rows)
    (session,) = sessions(f"claude-code:{tmp_path}")
    ref = session.ref
    assert (str(ref.id), ref.key, ref.project, ref.start, ref.end) == (uid(1), uid(1), "shop", ago(3), ago(2))
    assert (
        session.text
        == "Session with 2 messages.\n\n[assistant] Its own title\n[user] First.\n[assistant] Second."
    )


def test_rows_of_an_unknown_shape_are_refused_by_their_version(tmp_path):
    path = write_transcript(tmp_path, uid(1), "shop", ago(2), ("user", "One.", {"version": "9.0.0"}))
    append(path, json.dumps({"type": "user", "version": "9.0.0", "parts": ["Two."]}) + "\n")
    with opened(f"claude-code:{tmp_path}") as store:
        assert len(store.list_sessions(None)) == 1
        assert "version '9.0.0' is unknown" in store.skips[0].reason


def calls_of(chat, root):
    return [
        turn
        for turn in all_turns(TranscriptFile(AGENT, chat.write(root)))
        if turn.kind not in ("user", "agent")
    ]


def test_a_call_of_any_tool_comes_with_its_options_and_a_cancelled_one_does_not(tmp_path):
    chat = Chat().tool(
        "Bash", {"command": "make", "description": "Build", "dangerouslyDisableSandbox": True}, "ok"
    )
    chat.tool("Skill", {"skill": "ship"}, "<tool_use_error>Unknown skill: ship</tool_use_error>", failed=True)
    chat.tool(
        "Bash", {"command": "ls"}, "<tool_use_error>Sibling tool call errored</tool_use_error>", failed=True
    )
    chat.tool("Bash", {"command": "rm a"}, denied := "Permission to use Bash has been denied.", failed=True)
    assert [(call.tool, call.text, call.output, call.options) for call in calls_of(chat, tmp_path)] == [
        ("Bash", "make", "ok", (("dangerouslyDisableSandbox", "true"),)),
        ("Skill", "ship", "Unknown skill: ship", ()),
        ("Bash", "rm a", denied, ()),
    ]


@pytest.mark.parametrize("look", ["Read", "tail", "nothing"])
def test_a_background_commands_failure_arrives_as_a_notification(tmp_path, look):
    told = "<task-id>b1</task-id><output-file>/tmp/tasks/b1.output</output-file><status>failed</status>"
    told = f"<task-notification>{told}</task-notification>"
    chat = Chat().user("Go.").ran("make", "Command running in background with ID: b1.")
    chat.row(
        "attachment",
        attachment={"type": "queued_command", "prompt": told, "commandMode": "task-notification"},
    )
    chat.user(told)
    if look == "Read":
        chat.tool("Read", {"file_path": "/tmp/tasks/b1.output"}, f"     1\t{POOL_ERROR}")
    elif look == "tail":
        chat.ran("tail /tmp/tasks/b1.output", POOL_ERROR)
    failure, later = calls_of(chat.ran("make clean"), tmp_path)
    expected = ("", True) if look == "nothing" else (POOL_ERROR, False)
    assert (failure.text, failure.failed, failure.output, failure.cut) == ("make", True, *expected)
    assert later.text == "make clean"


def test_output_that_lost_its_end_is_marked_and_one_that_lost_only_its_middle_is_not(tmp_path):
    log = "".join(f"compiling module {number}\n" for number in range(3_000))
    head = f"Exit code 1\n{log[:30_000]}"
    outputs = [
        log[:30_000],
        f"{head[:5_000]}\n\n... [20012 characters truncated] ...\n\n{head[-5_000:]}",
        f"<persisted-output>\nLarge.\n\nPreview (first 2KB):\n{log[:2_000]}\n...\n</persisted-output>",
        f"{log[:5_000]}\n\n... [53000 characters truncated] ...\n\n{log[-5_000:]}",
    ]
    chat = Chat()
    for output in outputs:
        chat.ran("make", output)
    calls = calls_of(chat, tmp_path)
    assert [call.cut for call in calls] == [True, True, True, False]
    assert calls[2].output.startswith("compiling")
