import json
import sys
from contextlib import closing

import apsw
import pytest

from rumen.errors import BlockedError
from tests.sources import samples
from tests.sources.samples import (
    ASTRAMEM,
    ago,
    astramem_row,
    atom,
    envelope,
    iso,
    uid,
    write_lines,
    write_tables,
)
from tests.sources.stores import opened, sessions, texts

KEY = "0123456789abcdef" * 4


def test_only_current_rows_are_live_and_a_replaced_decision_leads_to_the_last(tmp_path):
    rows = [
        astramem_row(1, "Use REST.", ago(9), type="decision", valid_to=1, superseded_by=uid(2)),
        astramem_row(2, "Use SOAP.", ago(8), type="decision", valid_to=1, superseded_by=uid(3)),
        astramem_row(3, "Use gRPC.", ago(7), type="decision"),
        astramem_row(4, "Invalidated.", ago(6), valid_to=1),
        astramem_row(5, "Archived.", ago(5), archived=1),
        astramem_row(6, "Rumen's.", ago(4), agent="rumen"),
        astramem_row(7, "Of a new type.", ago(3), type="hunch", project=None, repo="acme/api"),
    ]
    with opened(f"astramem:{write_tables(tmp_path / 'm.sqlite', ASTRAMEM, memories=rows)}") as store:
        assert [(str(m.id), m.source_type, m.project) for m in store.memories(10)] == [
            (uid(7), "hunch", "api"),
            (uid(3), "decision", "shop"),
        ]
        pairs = [(pair.old.content, pair.new.content) for pair in store.replacements()]
        assert pairs == [("Use REST.", "Use gRPC."), ("Use SOAP.", "Use gRPC.")]


def test_what_only_the_table_of_transcripts_still_holds_stays_unread(tmp_path):
    kept = astramem_row(1, "Kept.", ago(1), session_id="s", scope="personal")
    events = {"session_id": "s", "content": json.dumps([{"type": "fact", "text": "Erased."}])}
    schema = f"{ASTRAMEM}; CREATE TABLE transcripts (session_id, content)"
    path = write_tables(tmp_path / "memory.sqlite", schema, memories=[kept], transcripts=[events])
    assert texts(f"astramem:{path}") == (["Kept."], [])


def test_the_first_schema_is_read_too(tmp_path):
    schema = "CREATE TABLE memories (id, type, text, project, created_at)"
    path = write_tables(tmp_path / "old.db", schema, memories=[astramem_row(1, "Kept.", ago(1))])
    assert texts(f"astramem:{path}") == (["Kept."], [])


def test_another_programs_database_blocks(tmp_path):
    with pytest.raises(BlockedError, match="no table memories"):
        opened(f"astramem:{write_tables(tmp_path / 'other.db', 'CREATE TABLE cookies (id)')}")


def test_a_session_is_its_summary_or_else_its_memories(tmp_path):
    atoms = [
        atom(1, "Second.", ago(8), session="a"),
        atom(2, "First.", ago(9), session="a"),
        atom(3, "A detail.", ago(3), session="b"),
        atom(4, "The summary.", ago(2), session="b", type="summary"),
    ]
    spec = f"astramem:{write_lines(tmp_path / 'atoms.jsonl', atoms)}"
    assert [session.text for session in sessions(spec)] == ["First.\n\nSecond.", "The summary."]
    assert len(texts(spec)[0]) == 4


def test_atoms_of_both_versions_and_envelopes_share_a_file(tmp_path):
    first = {"schema": "astramem/atom@1", "scope": "personal", "entities": ["Redis"]}
    records = [
        atom(1, "An old atom.", ago(9), **first, provenance={"repo": "shop"}),
        envelope("s", "shop", ago(5), ("user", "Why slow?"), event="pre_compact"),
        envelope("s", "shop", ago(4), ("user", "Why slow?"), ("assistant", "No index.")),
        envelope("t", "shop", ago(3), kind="events", events=[{"type": "lesson", "text": "An event."}]),
    ]
    (tmp_path / "all.json").write_text(json.dumps(records, indent=2))
    talk = "Session with 2 messages.\n\n[user] Why slow?\n[assistant] No index."
    assert texts(f"astramem:{tmp_path}") == (["An event.", talk, "An old atom."], [])


def test_the_latest_state_of_an_atom_counts_in_any_order(tmp_path):
    ended = atom(1, "Gone.", ago(9), valid_to=iso(ago(2)), updated_at=iso(ago(2)))
    assert texts(f"astramem:{write_lines(tmp_path / 'a.jsonl', [ended, atom(1, 'Gone.', ago(9))])}")[0] == []


@pytest.mark.parametrize(
    ("record", "reason"),
    [
        (atom(2, "x", ago(1), type="insight"), "field type"),
        (atom(2, "x", ago(1), scope="personal"), "field scope"),
        (atom(2, "x", ago(1), confidence=1.5), "field confidence"),
        (atom(2, "x", ago(1), entities=["Redis"]), "field entities.0"),
        (atom(2, "x", ago(1), provenance={"repo": "shop"}), "no provenance.repo"),
        (atom(2, "x", ago(1), schema="astramem/atom@3"), "'astramem/atom@3' is unknown"),
        (envelope("s", "shop", ago(1)), "turns is missing"),
        (envelope("s", "shop", ago(1), ("user", "x"), wire_version="v2.0"), "'v2.0' is unknown"),
        ({"text": "x"}, "neither an atom"),
    ],
)
def test_an_invalid_record_is_reported_and_alone_it_blocks(record, reason, tmp_path):
    found, (problem,) = texts(
        f"astramem:{write_lines(tmp_path / 'a.jsonl', [atom(1, 'Kept.', ago(1)), record])}"
    )
    assert found == ["Kept."]
    assert "a.jsonl:2: " in problem
    assert reason in problem
    with pytest.raises(BlockedError, match=reason):
        opened(f"astramem:{write_lines(tmp_path / 'a.jsonl', [record])}")


@pytest.fixture
def encrypted(tmp_path):
    with closing(apsw.Connection(str(tmp_path / "memory.sqlite"))) as connection:
        connection.pragma("key", KEY)
        samples.fill(connection, ASTRAMEM, memories=[astramem_row(1, "Under lock.", ago(1))])
    return f"astramem:{tmp_path}"


def test_an_encrypted_database_opens_with_its_key_and_stays_unchanged(encrypted, tmp_path):
    assert b"Under lock" not in (tmp_path / "memory.sqlite").read_bytes()
    before = samples.file_hashes(tmp_path)
    assert texts(encrypted, astramem_key=f"{KEY}\n") == (["Under lock."], [])
    assert samples.file_hashes(tmp_path) == before


@pytest.mark.parametrize(("key", "reason"), [(None, "is encrypted"), ("wrong'; --key", "does not open")])
def test_a_missing_or_wrong_key_blocks_without_being_shown(encrypted, key, reason):
    with pytest.raises(BlockedError, match=f"{reason}.*RUMEN_ASTRAMEM_KEY") as caught:
        opened(encrypted, astramem_key=key)
    assert "wrong'" not in str(caught.value)


def test_without_the_extra_the_error_names_it(encrypted, monkeypatch):
    monkeypatch.setitem(sys.modules, "apsw", None)
    with pytest.raises(BlockedError, match=r"pip install .\.\[encrypted\]"):
        opened(encrypted, astramem_key=KEY)


def test_the_data_folder_comes_from_the_variable_then_from_the_config(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "platform", "linux")
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path))
    monkeypatch.delenv("ASTRA_MEMORY_DATADIR", raising=False)
    for name in ("chosen #1", "variable"):
        write_tables(tmp_path / name / "memory.sqlite", ASTRAMEM, memories=[astramem_row(1, name, ago(1))])
    config = tmp_path / "astra-memory" / "config.yaml"
    config.parent.mkdir()
    config.write_text(f"\ufeffport: 7777\r\n\tlog: *\r\ndataDir: '{tmp_path}/chosen #1' # a second disk\r\n")
    assert texts("astramem") == (["chosen #1"], [])
    config.write_text("dataDir: 'open")
    with pytest.raises(BlockedError, match=r"config\.yaml is not valid YAML"):
        opened("astramem")
    monkeypatch.setenv("ASTRA_MEMORY_DATADIR", str(tmp_path / "variable"))
    assert texts("astramem") == (["variable"], [])
