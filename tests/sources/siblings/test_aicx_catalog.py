import pytest

from tests.sources import chats
from tests.sources.samples import ago, uid, write_card, write_catalog, write_transcript
from tests.sources.stores import sessions, texts


@pytest.fixture
def listed(tmp_path):
    moves = ("assistant", "Ok", {"cwd": "/srv/bank"})
    return [
        ("claude", write_transcript(tmp_path, uid(1), "shop", ago(3), ("user", "To Claude."), moves)),
        ("codex", chats.write_rollout(tmp_path, uid(2), ago(2), chats.said("user", "To Codex."))),
        ("gemini", chats.write_chat(tmp_path, uid(3), chats.message(1, "user", "To Gemini.", ago(1)))),
    ]


def test_the_catalog_leads_to_the_transcripts_and_names_what_is_left_out(listed, tmp_path):
    home, others = tmp_path / "aicx", [("grok", tmp_path / "a"), ("grok", tmp_path / "b")]
    catalog = write_catalog(home, *listed, *others, ("claude", tmp_path / "expired.jsonl"))
    for place in (home, catalog.parent, catalog):
        assert [(s.ref.key, s.ref.project) for s in sessions(f"aicx:{place}")] == [
            (uid(n), "shop") for n in (1, 2, 3)
        ]
    agents, gone = texts(f"aicx:{home}")[1]
    assert agents.endswith("left out: 'grok' (2)")
    assert gone.endswith("1 of the transcripts that it names are not on this machine")


def test_cards_still_count_and_a_session_that_both_hold_is_its_transcript(listed, tmp_path):
    home = write_catalog(tmp_path / "aicx", *listed).parent.parent
    write_card(home, uid(1), "shop", ago(3), ("user", "Cut short."))
    write_card(home, uid(4), "shop", ago(9), ("user", "On a card."))
    openings = [session.text.split("\n")[2] for session in sessions(f"aicx:{home}")]
    assert openings == [f"[user] {text}." for text in ("On a card", "To Claude", "To Codex", "To Gemini")]


@pytest.mark.parametrize(
    ("ignored", "fields", "kept"),
    [("/home/ann", {}, []), ("/srv/bank/", {}, [2, 3]), ("/mnt/x", {"cwd": "/mnt/x/y"}, [])],
)
def test_a_session_that_worked_in_an_ignored_checkout_is_hidden(ignored, fields, kept, listed, tmp_path):
    home = write_catalog(tmp_path / "aicx", *listed, **fields).parent.parent
    write_card(home, uid(1), "shop", ago(3), ("user", "The same session."), signals=[("decision", "Sell.")])
    (home / ".aicxignore").write_text(ignored)
    assert [session.ref.key for session in sessions(f"aicx:{home}")] == [uid(n) for n in kept]
    assert "Sell." not in texts(f"aicx:{home}")[0]
