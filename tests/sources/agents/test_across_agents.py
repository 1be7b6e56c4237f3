"""One failure is one snag, whichever agent met it and however its session was copied."""

import pytest
import zstandard

from rumen.settings import Settings
from rumen.sources.opening import open_library
from tests.sources import chats
from tests.sources.chats import event, message, ran, said, shell, write_chat, write_rollout
from tests.sources.samples import ago, tool_call, uid, write_transcript
from tests.sources.stores import sessions, texts

ERROR = "bash: line 1: python: command not found"
GETS_PAST = (*ran("python -m app", ERROR, 127), *ran("python3 -m app"))


def failures(spec):
    with open_library(Settings(sources=[spec])) as library:
        return {
            ref.key: (ref, [one.error for one in found if one.error]) for ref, found in library.failures()
        }


def turn(name, *records):
    return (event("task_started", turn_id=name), said("user", f"Do {name}."), *records)


def test_three_agents_sessions_make_one_snag(db, tmp_path):
    write_rollout(tmp_path / "codex", uid(1), ago(3), said("user", "Add refunds."), *GETS_PAST)
    failed = message(2, "gemini", "", ago(2), shell("python -m app", f"Output: {ERROR}\nExit Code: 127"))
    write_chat(tmp_path / "gemini-cli", uid(2), message(1, "user", "Rename the cart.", ago(2)), failed)
    call = tool_call(f"Exit code 127\n{ERROR}", command="python -m app", is_error=True)
    write_transcript(tmp_path / "claude-code", uid(3), "shop", ago(1), ("user", "Sort orders."), *call)
    kinds = ("codex", "gemini-cli", "claude-code")
    db.run(sources=[f"{kind}:{tmp_path / kind}" for kind in kinds], lookback="all")
    (snag,) = db.insights("recurring")
    assert snag["projects"] == ["shop"]
    assert [item["source"] for item in snag["evidence"]] == list(kinds)
    resumes = (f"codex resume {uid(1)}", f"gemini --resume {uid(2)}")
    assert all(command in item["resume"] for command, item in zip(resumes, snag["evidence"], strict=False))


@pytest.mark.parametrize("name", [uid, str])
def test_a_forks_copied_turns_count_once(name, tmp_path):
    copied = turn(name("first"), *GETS_PAST)
    write_rollout(tmp_path, uid(1), ago(3), *copied)
    own = turn(name("second"), *ran("ruff .", "bash: ruff: command not found", 127))
    write_rollout(
        tmp_path, uid(2), ago(1), ("session_meta", {"id": uid(1)}), *copied, *own, forked_from_id=uid(1)
    )
    found = failures(f"codex:{tmp_path}")
    assert [found[uid(n)][1] for n in (1, 2)] == [[ERROR], ["bash: ruff: command not found"]]
    assert found[uid(2)][0].forked_from == uid(1)


@pytest.mark.parametrize("name", ["1", "auto-compact-0"])
def test_strangers_whose_turns_share_a_name_are_no_forks(name, tmp_path):
    for n in (1, 2):
        write_rollout(tmp_path, uid(n), ago(n), *turn(name, *GETS_PAST))
    assert [len(errors) for _, errors in failures(f"codex:{tmp_path}").values()] == [1, 1]


def test_a_rollback_withdraws_its_turns(tmp_path):
    undone = (*turn("b", *GETS_PAST), *turn("c"), event("thread_rolled_back", num_turns=2))
    write_rollout(tmp_path, uid(1), ago(1), *turn("a"), *undone, *turn("d"))
    assert sessions(f"codex:{tmp_path}")[0].text.split("\n")[2:] == ["[user] Do a.", "[user] Do d."]
    assert failures(f"codex:{tmp_path}")[uid(1)][1] == []


def test_a_subagents_failures_are_its_parents(tmp_path):
    write_rollout(tmp_path, uid(1), ago(2), said("user", "Delegate."))
    spawned = {"subagent": {"thread_spawn": {"parent_thread_id": uid(1)}}}
    write_rollout(tmp_path, uid(2), ago(2), said("user", "Test it."), *GETS_PAST, source=spawned)
    write_chat(tmp_path, uid(1), message(1, "user", "Delegate.", ago(2)))
    failed = message(1, "gemini", "Ok", ago(2), shell("python", f"Output: {ERROR}\nExit Code: 127"))
    write_chat(tmp_path, uid(2), failed, name=f"{uid(1)}/{uid(2)}.jsonl", kind="subagent")
    for kind in ("codex", "gemini-cli"):
        found = failures(f"{kind}:{tmp_path}")
        assert {key: errors for key, (_, errors) in found.items()} == {uid(1): [ERROR]}


def test_a_compressed_rollout_is_read_unless_the_plain_one_is_there(tmp_path):
    plain = write_rollout(tmp_path, uid(1), ago(1), said("user", "Packed."))
    plain.with_suffix(".jsonl.zst").write_bytes(zstandard.compress(plain.read_bytes()))
    write_rollout(tmp_path, uid(1), ago(1), said("user", "Plain."))
    assert texts(f"codex:{tmp_path}") == (["Session with 1 messages.\n\n[user] Plain."], [])
    plain.unlink()
    assert texts(f"codex:{tmp_path}") == (["Session with 1 messages.\n\n[user] Packed."], [])


def test_a_codex_worktree_belongs_to_its_remotes_project(tmp_path):
    git = {"repository_url": "git@example.org:acme/shop.git"}
    write_rollout(tmp_path, uid(1), ago(1), said("user", "Hi."), cwd=f"{chats.FOLDER}-gate", git=git)
    assert failures(f"codex:{tmp_path}")[uid(1)][0].project == "shop"


@pytest.mark.parametrize("kind", ["codex", "gemini-cli"])
def test_another_agents_file_is_left_out_by_name(kind, tmp_path):
    stranger = write_transcript(tmp_path, "session-1", "shop", ago(1), ("user", "Hi."))
    found, (problem,) = texts(f"{kind}:{tmp_path}")
    assert not found
    assert problem.startswith(f"{stranger}: left out: it has no header of a ")
