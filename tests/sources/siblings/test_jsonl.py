from pathlib import Path

from tests.sources.samples import ago, iso, uid, write_lines
from tests.sources.stores import opened, sessions, texts


def row(name, days=5, **columns):
    """As `mnestra export` writes it."""
    live = {"is_active": True, "archived": False, "superseded_by": None, "privacy_tags": []}
    values = {"id": uid(name), "content": name, "source_type": "decision", "project": "shop", "metadata": {}}
    return values | live | {"embedding": "[0.1,0.2]", "created_at": iso(ago(days))} | columns


def test_mnestras_rows_keep_their_ids_and_only_live_public_ones_are_read(tmp_path):
    rows = [
        row("new"),
        row("old", superseded_by=uid("new")),
        row("inactive", is_active=False),
        row("archived", archived="true"),
        row("tagged", privacy_tags=["health"]),
        row("tagged and old", privacy_tags="{health}", superseded_by=uid("new")),
    ]
    with opened(f"jsonl:{write_lines(tmp_path / 'export.jsonl', rows)}") as store:
        assert [(str(m.id), m.content) for m in store.memories(10)] == [(uid("new"), "new")]
        assert [(pair.old.content, pair.new.content) for pair in store.replacements()] == [("old", "new")]


def test_session_summaries_stand_for_sessions_under_mnestras_key(tmp_path):
    rows = [
        row("public", source_type="session_summary", source_session_id="hook-1"),
        row("snapshot", source_type="pre_compact_snapshot", source_session_id="hook-2", privacy_tags=["x"]),
        row("of a private session", source_type="session_summary", source_session_id="hook-2"),
    ]
    found = sessions(f"jsonl:{write_lines(tmp_path / 'export.jsonl', rows)}")
    assert [(session.ref.key, session.text) for session in found] == [("hook-1", "public")]


def test_the_small_format_needs_only_text_and_a_date(tmp_path):
    rows = [
        {"text": "A note.", "created_at": "4 March 2026"},
        {"kind": "session", "id": 7, "project": "shop", "text": "Work.", "created_at": "2026-03-05"},
        {"text": "Its fix.", "type": "bug_fix", "project": "shop", "session": 7, "created_at": "2026-03-06"},
        {"text": "Mine.", "Private": "yes", "created_at": "2026-03-07"},
    ]
    spec = f"jsonl:{write_lines(tmp_path / 'notes.jsonl', rows)}"
    (session,) = sessions(spec)
    with opened(spec) as store:
        assert [(m.content, m.source_type, m.session_key) for m in store.memories(10)] == [
            ("Its fix.", "bug_fix", session.ref.key),
            ("Work.", "session_summary", session.ref.key),
            ("A note.", "fact", None),
        ]


def test_a_later_line_replaces_an_earlier_one_with_its_id(tmp_path):
    rows = [row("a"), row("b"), row("a", content="revised"), row("b", archived=True)]
    assert texts(f"jsonl:{write_lines(tmp_path / 'rows.jsonl', rows)}") == (["revised"], [])


def test_the_documented_example_is_read(tmp_path):
    page = (Path(__file__).parents[3] / "docs" / "sources.md").read_text()
    (tmp_path / "notes.jsonl").write_text(page.partition("```json\n")[2].partition("```")[0])
    found, problems = texts(f"jsonl:{tmp_path}")
    assert (len(found), len(sessions(f"jsonl:{tmp_path}")), problems) == (2, 1, [])
