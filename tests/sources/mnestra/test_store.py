"""What the reader takes from Mnestra beyond the contract."""

from contextlib import closing
from datetime import UTC, datetime

import pytest
from psycopg.types.json import Jsonb

from rumen.postgres import Server
from rumen.sources.mnestra.store import Mnestra
from tests.support.database import GENERATIONS, ago


def opened(db):
    return closing(Mnestra(Server.of(db.settings())))


def memories(db):
    with opened(db) as store:
        found = {memory.id: memory for memory in store.memories(100)}
        assert found == {memory.id: memory for memory in store.read_memories(found)}
        return found


def link(db, source, kind, target, **columns):
    db.insert("memory_relationships", source_id=source, target_id=target, relationship_type=kind, **columns)


@pytest.mark.parametrize("generation", GENERATIONS)
def test_what_a_generation_lacks_is_empty(make_db, generation):
    db = make_db(generation)
    note = db.memory("Raised the pool.", metadata=Jsonb({"problem_signature": {"symptom": "EMFILE"}}))
    session = db.session("Worked.", mirror=False, transcript_path="/home/ada/a.jsonl")
    assert memories(db)[note].statement == ("" if generation == "contract" else "EMFILE")
    with opened(db) as store:
        assert store.replacements() == []
        paths = {store.list_sessions(None)[0].transcript_path}
        paths.add(store.read_sessions([session])[0].ref.transcript_path)
    assert paths == {"/home/ada/a.jsonl" if generation in ("018", "036") else ""}


def test_the_times_of_a_note_that_was_saved_again(db):
    stamps = ["2025-03-02T10:00:00.000Z", "2025-03-01T12:00:00+02:00", "soon", None, "9999-12-31T00:00Z"]
    note = db.memory("Again.", metadata=Jsonb({"reinforcements": [7, *({"ts": ts} for ts in stamps)]}))
    assert memories(db)[note].saved_again == tuple(datetime(2025, 3, day, 10, tzinfo=UTC) for day in (1, 2))


@pytest.mark.parametrize("metadata", [None, 3, [1], {"reinforcements": 4, "problem_signature": "x"}])
def test_odd_metadata_is_passed_over(db, metadata):
    memory = db.memory("Odd.", metadata=Jsonb(metadata))
    assert (memories(db)[memory].statement, memories(db)[memory].saved_again) == ("", ())


def test_a_valid_link_makes_its_target_stale_and_a_replacement(db):
    first, second, third, kept = (db.memory(f"Use {name}.", source_type="decision") for name in "ABCD")
    link(db, second, "supersedes", first)
    db.execute("UPDATE memory_items SET superseded_by = %s WHERE id = %s", [third, second])
    link(db, third, "supersedes", kept, invalid_at=ago(days=1))
    link(db, third, "relates_to", kept)
    link(db, kept, "supersedes", kept)
    assert set(memories(db)) == {third, kept}
    with opened(db) as store:
        assert store.states([first]) == {first: None}
        pairs = {(pair.old.id, pair.new.id) for pair in store.replacements()}
    assert pairs == {(first, third), (second, third)}


def test_a_memory_s_fix_is_the_newest_live_one(db):
    problem, old, new = db.memory("It hangs."), db.memory("Old fix.", days=9), db.memory("Fix.", days=8)
    for fix in (
        old,
        new,
        db.memory("Private.", days=2, privacy_tags=["own"]),
        db.memory("Gone.", archived=True),
    ):
        link(db, problem, "fixed_by", fix)
    link(db, problem, "fixed_by", db.memory("Void.", days=1), invalid_at=ago(hours=1))
    assert {id_: memory.fixed_by for id_, memory in memories(db).items() if memory.fixed_by} == {problem: new}
