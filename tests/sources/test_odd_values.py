"""Whatever a field holds, a reader reports it or reads it. It never crashes."""

import json
from contextlib import closing

import pytest

from rumen.errors import BlockedError
from rumen.settings import Settings
from rumen.sources.files.file_store import FileStore
from rumen.sources.kinds import read_source
from tests.sources import chats, samples
from tests.sources.samples import ago, uid

ODD = [None, True, -1, 10**400, 1e308, float("nan"), "", " ", "\0\ud83d", "9" * 30, [], [[1]], {}, {"a": {}}]


def altered(value):
    """Copies of a JSON value, each with one part replaced by an odd one."""
    yield from ODD
    if isinstance(value, dict):
        for name, part in value.items():
            yield from (value | {name: other} for other in altered(part))
    elif isinstance(value, list):
        for at, part in enumerate(value):
            yield from ([*value[:at], other, *value[at + 1 :]] for other in altered(part))


def log_records():
    log = samples.Log()
    log.trace("run", ago(2), ("user", "Hello."))
    log.note("a", "A note.", ago(1))
    return log.records


RECORDS = {
    "claude-code": samples.claude_rows(
        uid(1), "shop", ago(1), ("user", "Hi."), *samples.tool_call("Error: x")
    ),
    "codex": chats.rollout_rows(
        uid(1), ago(1), chats.said("user", "Hi."), *chats.ran("ls", "x", 1), chats.command_item("ls", "x", 1)
    ),
    "gemini-cli": [
        {"sessionId": "s", "projectHash": "h"},
        {"$set": {"messages": [chats.message(1, "gemini", "A", ago(1), chats.shell("ls", "Output: x"))]}},
        {"$rewindTo": "2"},
    ],
    "astramem": [
        samples.atom(1, "A", ago(1), session="s"),
        samples.envelope("s", "p", ago(1), ("user", "B")),
    ],
    "memcommit": log_records(),
    "jsonl": [{"id": "a", "kind": "session", "text": "A", "project": "p", "session": "s", "created_at": 1e9}],
    "aicx": {"project": "a/b", "agent": "x", "date": "2026-03-04", "session_id": "s", "started_at": 1e9}
    | {"signals": [{"kind": "decision", "text": "A"}], "truth_status": {"role": "live"}, "schema_version": 2},
}


@pytest.mark.parametrize("kind", RECORDS)
def test_no_value_crashes_a_reader_or_reaches_the_ledger_unstorable(kind, tmp_path):
    (tmp_path / "card.md").write_text("[09:00:00] user: Hi.")
    path = tmp_path / ("card.meta.json" if kind == "aicx" else "rows.jsonl")
    read = reported = 0
    settings = Settings(cache="off")
    for value in altered(RECORDS[kind]):
        rows = value if isinstance(value, list) else [value]
        path.write_text("".join(f"{json.dumps(row)}\n" for row in rows))
        try:
            with closing(FileStore(read_source(f"{kind}:{path}", settings))) as store:
                words = [text for ref in store.list_sessions(None) for text in (ref.key, ref.project)]
                words += [
                    text for m in store.memories(10) for text in (m.content, m.source_type, m.session_key)
                ]
                words += map(str, store.skips)
                assert b"\0" not in "".join(filter(None, words)).encode()
                read, reported = read + 1, reported + bool(store.skips)
        except BlockedError:
            reported += 1
    assert read
    assert reported
