"""Mnestra and file sources in one run."""

import json
import uuid

from tests.support.cases import IMAGE, POOL, furnish, plant
from tests.support.database import ago


def _lines(path, *rows):
    path.write_text("".join(json.dumps(row, default=str) + "\n" for row in rows))


def _transcript(folder, key):
    row = {"type": "user", "sessionId": key, "cwd": "/code/billing", "timestamp": ago(hours=2.5).isoformat()}
    _lines(folder / f"{key}.jsonl", {**row, "message": {"role": "user", "content": POOL.session}})


def test_evidence_names_its_source_and_follows_it(db, tmp_path):
    furnish(db).session(POOL.session)
    notes, source = tmp_path / "notes.jsonl", f"jsonl:{tmp_path}/notes.jsonl"
    other = {"text": IMAGE.memory, "project": "ops", "created_at": ago(days=70)}
    _lines(notes, {"text": POOL.memory, "project": "shop", "created_at": ago(days=80)}, other)

    db.run(sources=source)
    assert [item["source"] for item in db.insights()[0]["evidence"]] == ["jsonl"]
    assert db.run().insights_retracted == 0  # a run without that source knows nothing of it

    damaged = notes.read_text().splitlines()[0][:-1]
    notes.write_text(f"{damaged}\n" + json.dumps(other, default=str) + "\n")
    report = db.run(sources=source)
    assert (report.ok, report.insights_retracted, "notes.jsonl:1" in report.problems[0]) == (True, 0, True)

    _lines(notes, other)
    assert db.run(sources=source).insights_retracted == 1


def test_a_transcript_that_mnestra_also_holds_counts_once(db, tmp_path):
    key = str(uuid.uuid4())
    memory, session = plant(furnish(db), session_id=key)
    _transcript(tmp_path, key)

    report = db.run(sources=f"claude-code:{tmp_path}")

    assert (report.sessions_processed, report.search["memories_indexed"]) == (1, 15)
    assert [(one["session_id"], one["source_memory_ids"]) for one in db.insights()] == [(session, [memory])]
    assert db.insights("recurring") == []


def test_mnestras_own_export_adds_no_second_copy(db, tmp_path):
    memory, _ = plant(furnish(db))
    _lines(tmp_path / "export.jsonl", *db.rows("TABLE memory_items"))
    report = db.run(sources=f"jsonl:{tmp_path}/export.jsonl")
    assert (report.sessions_processed, report.search["memories_indexed"]) == (1, 14)
    assert db.insights()[0]["source_memory_ids"] == [memory]


def test_a_session_tagged_private_is_not_read_from_its_transcript(db, tmp_path):
    key, source = str(uuid.uuid4()), f"claude-code:{tmp_path}"
    furnish(db).memory(POOL.memory)
    _transcript(tmp_path, key)
    assert db.run(sources=source).insights_generated == 1

    db.session(POOL.session, session_id=key)
    db.execute("UPDATE memory_items SET privacy_tags = '{client}' WHERE source_session_id = %s", [key])

    report = db.run(sources=source, redo=True)
    assert (report.insights_retracted, report.sessions_in_window) == (1, 0)
    assert "QueuePool" not in db.ledger_text()


def test_a_memory_tagged_private_is_not_cited_from_an_earlier_export(db, tmp_path):
    memory, _ = plant(furnish(db))
    _lines(tmp_path / "export.jsonl", *db.rows("TABLE memory_items"))
    db.execute("UPDATE memory_items SET privacy_tags = '{client}' WHERE id = %s", [memory])
    assert db.run(sources=f"jsonl:{tmp_path}/export.jsonl").outcomes == {"no_match": 1}
