"""File sources in a whole run."""

import shutil

import pytest

from rumen.errors import BlockedError
from rumen.present.exports.export import FORMATS
from tests.sources import samples
from tests.sources.samples import POOL_ERROR, POOL_FIX, ago, uid
from tests.sources.stores import execute, opened


def cited(db):
    return {item["source"] for row in db.insights() for item in row["evidence"] or ()}


def test_one_tools_memory_is_prior_art_for_anothers_session_once(db, tmp_path):
    specs = samples.write_samples(tmp_path)
    db.run(sources=specs)
    assert cited(db) == {"astramem", "memcommit", "sirius"}
    assert len(db.insights("recurring")) == 1
    assert db.run(sources=specs).sessions_processed == 0


def test_a_session_that_mnestra_also_holds_counts_once(db, tmp_path):
    db.memory(POOL_FIX)
    db.session(f"[user] {POOL_ERROR}", session_id=uid(1))
    samples.write_transcript(tmp_path, uid(1), "billing", ago(hours=2), ("user", POOL_ERROR))
    assert db.run(sources=[f"claude-code:{tmp_path}"]).sessions_processed == 1
    assert len(db.insights()) == 1


def test_a_missing_source_retracts_nothing_but_an_archived_memory_does(db, tmp_path):
    specs = samples.write_samples(tmp_path)
    db.run(sources=specs)
    shutil.move(tmp_path / "astramem", tmp_path / "away")
    with pytest.raises(BlockedError):
        db.run(sources=specs)
    assert "astramem" in cited(db)
    shutil.move(tmp_path / "away", tmp_path / "astramem")
    execute(tmp_path / "astramem" / "memory.sqlite", "UPDATE memories SET archived = 1")
    db.run(sources=specs)
    assert cited(db) == {"memcommit", "sirius"}


def test_no_export_is_read_back(db, tmp_path):
    db.run(sources=samples.write_samples(tmp_path / "sources"))
    folder = tmp_path / "exports"
    for name in FORMATS:
        suffix = {"aicx": "", "markdown": ".md"}.get(name, ".jsonl")
        result = db.cli("export", "--format", name, "--output", folder / f"{name}{suffix}")
        assert result.code == 0, result.err
    assert "QueuePool" in (folder / "markdown.md").read_text()
    log = f"memcommit:{folder / 'memcommit.jsonl'}"
    for spec in (f"aicx:{folder}", f"astramem:{folder}", f"jsonl:{folder}", log):
        with opened(spec) as store:
            assert (list(store.memories(10)), store.list_sessions(None)) == ([], [])
            assert all("yields no session" in skip.reason for skip in store.skips)
