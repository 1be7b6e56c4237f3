"""One session that both Mnestra and a transcript hold."""

from tests.sources.samples import POOL_ERROR, POOL_FIX
from tests.support.transcripts import Chat, library_of, texts_in


def stored(db, chat, project="global", **columns):
    return db.session("Session with 9 messages.\n\n[user] Thanks.", project, session_id=chat.id, **columns)


def test_it_keeps_mnestras_id_and_gains_the_transcripts_turns_failures_and_project(db, tmp_path):
    chat = Chat().user("Build it.").failed().user("Thanks.")
    stored(db, chat)
    ((id_,),) = (row.values() for row in db.rows("SELECT id FROM memory_sessions"))
    with library_of(tmp_path, chat, db=db) as library:
        ((ref, (failure,)),) = library.failures()
        assert (ref.id, ref.origin.kind, ref.project) == (id_, "mnestra", "shop")
        assert ref.resume.endswith(chat.id)
        assert texts_in(library) == {
            chat.id: ["[user] Build it.", f"[tool] {failure.error}", "[user] Thanks."]
        }
        assert {memory.project for memory in library.memories(10)} == {"shop"}


def test_mnestras_name_for_a_repository_holds_for_its_other_sessions(db, tmp_path):
    chats = [Chat().user("One."), Chat().user("Two.")]
    stored(db, chats[0], "storefront")
    with library_of(tmp_path, *chats, db=db) as library:
        assert [ref.project for ref in library.list_sessions(None)] == ["storefront"] * 2


def test_what_hides_one_side_hides_both(db, tmp_path):
    private, by_name, by_folder = (Chat(f"/code/{name}").user("Go.").failed() for name in "abc")
    stored(db, private)
    db.execute("UPDATE memory_items SET privacy_tags = '{health}'")
    stored(db, by_name, "secret")
    stored(db, by_folder, "harmless")
    with library_of(
        tmp_path, private, by_name, by_folder, db=db, exclude_projects=["secret", "c"]
    ) as library:
        assert [*library.failures(), *library.list_sessions(None), *library.memories(10)] == []


def test_a_quote_from_the_transcript_goes_with_it(db, tmp_path):
    db.memory(POOL_FIX)
    chat = Chat(days=1).user(f"The worker dies with {POOL_ERROR}").user("Thanks.")
    stored(db, chat)
    chat.write(tmp_path)
    Chat().user("Something else.").write(tmp_path)
    sources = [f"claude-code:{tmp_path}"]
    db.run(sources=sources)
    assert "QueuePool" in db.insights()[0]["subject"]["quote"]
    assert db.run(sources=sources).sessions_processed == 0
    chat.path(tmp_path).unlink()
    db.run(sources=sources)
    assert not any((row["subject"] or {}).get("quote") for row in db.insights())
