"""One way to ask a model, and one reading of its answer."""

import fcntl
import json
import os
import signal
import subprocess
import sys
from threading import Event

import pytest

from rumen.errors import RumenError
from rumen.llm.asking import Model
from rumen.llm.replies import json_with_list
from rumen.settings import Settings
from tests.support.servers import endpoint, eventually

WANTED = {"rules": [{"line": "Strip <think> and </think> from {replies}."}]}
ANSWER = json.dumps(WANTED)
DRAFT = json.dumps({"rules": [{"line": "A draft. " * 20}]})
RESULT = json.dumps({"type": "result", "result": ANSWER, "usage": {"input_tokens": 9, "output_tokens": 4}})


@pytest.mark.parametrize(
    "text",
    [
        f"\ufeff{ANSWER}",
        f'Here you are:\n```json\n{ANSWER}\n```\nWith none I would say {{"rules": []}}.',
        f'The form is {{"rules": [...]}}, not {{"a": 1}}. {ANSWER}',
        f"<think>{DRAFT}</think>\n{ANSWER}",
        f'{DRAFT} or {{"rules": [{{"line": "cut</think>{ANSWER}',
    ],
)
def test_the_json_is_found_among_words_fences_and_thoughts(text):
    assert json_with_list(text, "rules") == WANTED


@pytest.mark.parametrize(
    "text", [f"<think>{DRAFT}", f"<think>{DRAFT}</think>No.", ANSWER[:-3], '{"a":' * 10**5]
)
def test_a_draft_or_half_an_answer_is_none(text):
    with pytest.raises(ValueError, match=r"\w"):
        json_with_list(text, "rules")


@pytest.fixture
def claude(tmp_path, monkeypatch):
    """Takes the program's shell script. Its file `alive` is locked while it or a child of it runs."""
    monkeypatch.setenv("PATH", f"{tmp_path}:/usr/bin:/bin")
    hold = "import fcntl; fcntl.flock(9, fcntl.LOCK_EX)"

    def install(script):
        lock = f"exec 9>'{tmp_path}/alive'; '{sys.executable}' -S -c '{hold}'; echo up >&9"
        (tmp_path / "claude").write_text(f"#!/bin/sh\n{lock}\n{script}\n")
        (tmp_path / "claude").chmod(0o755)
        return Model.for_learning("claude", Settings())

    return install


def _is_gone(folder):
    with (folder / "alive").open() as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return False
    return True


@pytest.mark.parametrize(
    "script",
    [f"""echo '[{{"type": "system"}}, {RESULT}, {{"type": "later"}}]'""", f"sleep 900 & echo '{RESULT}'"],
    ids=["among other events", "a child holds the output open"],
)
def test_an_agents_answer_is_taken(claude, tmp_path, script):
    answer = claude(script).ask("x", "rules")
    assert (answer.json, answer.usage.tokens) == (WANTED, 13)
    eventually(lambda: _is_gone(tmp_path))


def test_no_agent_outlives_rumen_even_if_that_is_killed(claude, tmp_path):
    claude("sleep 900 & sleep 900")
    code = "from rumen.llm.asking import *; Model.for_learning('claude', Settings()).ask('x', 'rules')"
    with subprocess.Popen([sys.executable, "-c", code]) as rumen:
        eventually(lambda: (tmp_path / "alive").exists() and (tmp_path / "alive").read_text())
        assert not _is_gone(tmp_path)
        os.kill(rumen.pid, signal.SIGKILL)
    eventually(lambda: _is_gone(tmp_path))


def test_a_run_that_is_asked_to_stop_does_not_wait_for_the_answer(claude):
    (stop := Event()).set()
    with pytest.raises(RumenError, match="stopped"):
        claude("sleep 900").ask("x", "rules", stop)


@pytest.mark.parametrize(
    ("provider", "status", "reply", "told"),
    [
        ("anthropic", 400, {"error": {"message": "Your credit balance is too low"}}, "quota.*credit balance"),
        ("anthropic", 200, {"content": [], "stop_reason": "refusal"}, "refusal"),
        ("anthropic", 200, {"type": "error", "error": {"message": "Overloaded"}}, "Overloaded"),
        ("openai", 404, {"error": "no model called llama"}, "no model called llama.*RUMEN_LEARN_MODEL"),
        ("openai", 401, {"error": {"message": "sesame is wrong"}}, "is wrong.*OPENAI_API_KEY"),
        ("openai", 400, {"error": {"message": "over the context length"}}, "Lower --max-chars"),
        ("openai", 200, {"error": {"message": "Upstream is down"}}, "Upstream is down"),
        ("openai", 200, {"choices": [{"message": {"refusal": "I cannot help."}}]}, "I cannot help"),
        ("openai", 200, {"choices": [{"finish_reason": "length"}]}, "did not finish"),
        ("openai", 200, ["junk"], "failed"),
    ],
)
def test_a_failure_gives_the_providers_own_reason_without_the_key(provider, status, reply, told):
    with endpoint() as server:
        server.status, server.reply = status, reply
        settings = Settings(**{f"{provider}_base_url": server.url, f"{provider}_api_key": "sesame"})
        with pytest.raises(RumenError, match=told) as raised:
            Model.for_learning(provider, settings).ask("x", "rules")
    assert ("sesame" in str(raised.value), len(server.requests)) == (False, 1)
