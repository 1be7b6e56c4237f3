"""What the sources say of something that was cited earlier."""

import json

import pytest

from rumen.errors import UsageError
from rumen.sources.opening import EXPORT_WITH_TAGS
from rumen.sources.protocol import EMPTIED, UNREAD, SourceState, Unknown
from tests.sources.samples import ago, iso, uid, write_lines
from tests.sources.stores import append
from tests.support.transcripts import Chat, library_of

EXPIRED = Unknown()


def cited(root, *chats, **settings):
    with library_of(root, *chats, **settings) as library:
        refs = {ref.key: ref for ref in library.list_sessions(None)}
    return [refs[chat.id] for chat in chats]


def statuses(root, refs, transcripts=False, **settings):
    with library_of(root, **settings) as library:
        found = library.statuses(refs[0].origin, {ref.id: ref.end for ref in refs}, transcripts=transcripts)
    return ["stands" if isinstance(found[ref.id], SourceState) else found[ref.id] for ref in refs]


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        (None, ["withdrawn", EXPIRED]),
        ('{"cleanupPeriodDays": 7}', [EXPIRED, EXPIRED]),
        ('\ufeff{"cleanupPeriodDays": 365}', ["withdrawn", "withdrawn"]),
        ('{"cleanupPeriodDays": "soon"}', ["withdrawn", EXPIRED]),
        ("[", ["withdrawn", EXPIRED]),
    ],
)
def test_a_transcript_that_vanishes_at_its_agents_age_has_expired(tmp_path, settings, expected):
    root, chats = tmp_path / "projects", [Chat(days=days).user("Go.") for days in (10, 31, 40)]
    if settings:
        (tmp_path / "settings.json").write_text(settings, encoding="utf-8")
    refs = cited(root, *chats)
    for chat in chats[:2]:
        chat.path(root).unlink()
    assert statuses(root, refs) == statuses(root, refs, transcripts=True) == [*expected, "stands"]


def test_an_old_transcript_that_is_there_but_hidden_has_not_expired(tmp_path):
    chats = [Chat(f"/code/{name}", days=40).user("Go.") for name in "abc"]
    refs = cited(tmp_path, *chats)
    chats[0].rows[0]["message"]["content"] = "<private>Go.</private>"
    chats[0].write(tmp_path)
    assert statuses(tmp_path, refs, exclude_projects=["b"]) == ["withdrawn", "withdrawn", "stands"]


def test_a_joined_sessions_transcript_is_judged_under_mnestras_id(db, tmp_path):
    chats = [Chat(days=days).user("Go.") for days in (5, 40, 41, 2)]
    own = cited(tmp_path, *chats)
    for chat in chats:
        db.session("[user] Go.", session_id=chat.id, ended_at=chat.time, created_at=chat.time)
    refs = cited(tmp_path, *chats, db=db)
    db.execute("UPDATE memory_items SET privacy_tags = '{x}' WHERE source_session_id = %s", [chats[2].id])
    for chat in chats[:3]:
        chat.path(tmp_path).unlink()
    expected = ["withdrawn", EXPIRED, "withdrawn", "stands"]
    assert statuses(tmp_path, refs, transcripts=True, db=db) == statuses(tmp_path, own, db=db) == expected
    assert statuses(tmp_path, refs, db=db) == ["stands", "stands", "withdrawn", "stands"]


def test_a_half_written_file_is_in_doubt_and_a_bad_line_shields_nothing(tmp_path):
    chats = [Chat().user("Go.") for _ in range(3)]
    half, gone, damaged = (chat.path(tmp_path) for chat in chats)
    refs = cited(tmp_path, *chats)
    half.write_bytes(half.read_bytes()[:40])
    gone.unlink()
    append(damaged, "not json\n")
    assert statuses(tmp_path, refs) == [UNREAD, "withdrawn", "stands"]
    half.unlink()
    damaged.unlink()
    assert statuses(tmp_path, refs) == [EMPTIED] * 3


NOTES = {
    "kept": "The cache is warm.",
    "private": "My doctor called.",
    "deleted": "Ann's salary rose.",
    "broken": "The queue stalls.",
}


def note(name, **more):
    return {"id": uid(name), "text": NOTES[name], "created_at": iso(ago(2))} | more


@pytest.mark.parametrize("moved", [False, True])
def test_a_file_that_was_moved_or_keeps_a_bad_line_is_still_followed(tmp_path, moved):
    file = write_lines(tmp_path / "notes.jsonl", map(note, NOTES))
    with library_of(tmp_path, sources=[f"jsonl:{file}"]) as library:
        memories = sorted(library.memories(10), key=lambda m: list(NOTES.values()).index(m.content))
    file = write_lines(
        tmp_path / "moved.jsonl" if moved else file, [note("kept"), note("private", private=True)]
    )
    append(file, json.dumps(note("broken"))[:-9] + "\n")
    other = write_lines(tmp_path / "other.jsonl", [note("kept", id=uid("other"))])
    dates, quotes = {m.id: m.created_at for m in memories}, {m.id: m.content for m in memories}
    with library_of(tmp_path, sources=[f"jsonl:{file}", f"jsonl:{other}"]) as library:
        kept, *rest = library.statuses(memories[0].origin, dates, quotes=quotes).values()
    assert (type(kept), rest) == (SourceState, ["withdrawn", "withdrawn", UNREAD])
    with library_of(tmp_path, sources=[f"jsonl:{other}"]) as library:
        assert set(library.statuses(memories[0].origin, dates).values()) == {UNREAD}


def exported(db, file, leaving_out=()):
    rows = (row["?column?"] for row in db.rows(EXPORT_WITH_TAGS))
    rows = [{key: value for key, value in row.items() if key not in leaving_out} for row in rows]
    return [f"jsonl:{write_lines(file, rows)}"]


def test_an_export_without_its_privacy_tags_is_refused_and_each_way_on_works(db, make_db, tmp_path):
    def read(**settings):
        with library_of(tmp_path, **settings) as library:
            return {memory.content for memory in library.memories(10)}

    db.memory(NOTES["kept"])
    db.memory(NOTES["private"], privacy_tags=["health"])
    untagged = exported(db, file := tmp_path / "export.jsonl", leaving_out=["privacy_tags"])
    for other_database in (None, make_db()):
        with pytest.raises(UsageError, match=r"leaves out privacy tags.*RUMEN_PUBLIC_EXPORTS"):
            read(sources=untagged, db=other_database, public_exports=[str(tmp_path / "other.jsonl")])
    assert read(sources=untagged, db=db) == {NOTES["kept"]}
    assert read(sources=exported(db, tmp_path / "tagged.jsonl")) == {NOTES["kept"]}
    assert read(sources=untagged, public_exports=[str(file)]) == {NOTES["kept"], NOTES["private"]}
