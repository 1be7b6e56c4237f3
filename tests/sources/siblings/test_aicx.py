import pytest

from rumen.errors import BlockedError
from tests.sources.samples import ago, uid, write_card
from tests.sources.stores import append, opened, sessions, texts

NOON = ago(5).replace(hour=12)


def test_overlapping_cards_of_both_versions_are_one_session(tmp_path):
    turns = [("user", "Why slow?\nIt takes a minute."), ("assistant", "No index.")]
    write_card(tmp_path, uid(1), "shop", NOON, *turns, version=1)
    write_card(tmp_path, uid(1), "shop", NOON, *turns, ("user", "Thanks."), number=2, new_field=[1])
    (session,) = sessions(f"aicx:{tmp_path}")
    assert (session.ref.key, session.ref.project, session.ref.start) == (uid(1), "shop", NOON)
    assert session.text.split("\n")[2:] == [
        "[user] Why slow? It takes a minute.",
        "[assistant] No index.",
        "[user] Thanks.",
    ]


@pytest.mark.parametrize("version", [1, 2])
def test_the_sidecar_wins_and_the_header_serves_without_it(version, tmp_path):
    card = write_card(tmp_path, "s1", "shop", NOON, ("user", "Hi."), version=version)
    sidecar = card.with_suffix(".meta.json")
    sidecar.write_text(sidecar.read_text().replace("acme/shop", "acme/renamed"))
    assert [s.ref.project for s in sessions(f"aicx:{tmp_path}")] == ["renamed"]
    sidecar.unlink()
    assert [(s.ref.project, s.ref.end) for s in sessions(f"aicx:{card}")] == [("shop", NOON)]


@pytest.mark.parametrize("version", [1, 2])
def test_signals_become_memories_of_their_session(version, tmp_path):
    signals = [("decision", "Index orders by date."), ("intent", "Make it fast.")]
    write_card(tmp_path, uid(1), "shop", NOON, ("user", "Hi."), signals=signals, version=version)
    with opened(f"aicx:{tmp_path}") as store:
        (decision,) = (m for m in store.memories(10) if m.source_type != "session_summary")
    assert (decision.source_type, decision.content, decision.session_key) == (
        "decision",
        signals[0][1],
        uid(1),
    )


@pytest.mark.parametrize("next_line", ["", " </private>"])
def test_a_signal_lifted_from_a_private_block_is_left_out(tmp_path, next_line):
    turn = ("user", "Hello <private>\nWe decided to sell the firm.\n</private>")
    signal = ("decision", f"We decided to sell the firm.{next_line}")
    write_card(tmp_path, uid(1), "shop", NOON, turn, signals=[signal])
    assert texts(f"aicx:{tmp_path}") == (["Session with 1 messages.\n\n[user] Hello"], [])


def test_a_wrong_hash_is_reported_but_line_endings_are_not(tmp_path):
    card = write_card(tmp_path, uid(1), "shop", NOON, ("user", "Hi."))
    before = texts(f"aicx:{tmp_path}")
    card.write_bytes(b"\xef\xbb\xbf" + card.read_bytes().replace(b"\n", b"\r\n"))
    assert texts(f"aicx:{tmp_path}") == before
    append(card, "Edited.")
    (text,), (problem,) = texts(f"aicx:{tmp_path}")
    assert "Edited." in text
    assert problem.startswith(f"{card}: does not match its sidecar's content_sha256")


def test_examples_stale_cards_thoughts_and_ignored_paths_are_left_out(tmp_path):
    write_card(tmp_path, uid(1), "shop", NOON, ("user", "Kept."))
    write_card(
        tmp_path, uid(2), "shop", NOON, ("user", "x"), truth_status={"stale_against_current_head": True}
    )
    write_card(tmp_path, uid(3), "shop", NOON, ("assistant", "x"), frame_kind="internal_thought")
    write_card(tmp_path, uid(4), "client", NOON, ("user", "x"))
    write_card(tmp_path / "context-corpus", uid(5), "shop", NOON, ("user", "x"))
    (tmp_path / "README.md").write_text("Not a card.")
    (tmp_path / ".aicxignore").write_text("# under contract\r\nstore/acme/client/\r\n")
    assert texts(f"aicx:{tmp_path}") == (["Session with 1 messages.\n\n[user] Kept."], [])


def test_an_unknown_version_is_refused_by_name(tmp_path):
    write_card(tmp_path, uid(1), "shop", NOON, ("user", "x"), schema_version="card.v3")
    with pytest.raises(BlockedError, match=r"'card.v3' is unknown"):
        opened(f"aicx:{tmp_path}")
    write_card(tmp_path, uid(2), "shop", NOON, ("user", "Kept."), schema_version="v2")
    found, (problem,) = texts(f"aicx:{tmp_path}")
    assert len(found) == 1
    assert "'card.v3' is unknown" in problem


@pytest.mark.parametrize(("order", "stands"), [(1, False), (-1, True)])
def test_a_signal_does_not_outlive_its_correction(tmp_path, order, stands):
    claim = "Fixed the timeout by raising the prefetch."
    turns = [("assistant", claim), ("user", "That didn't help.")][::order]
    write_card(tmp_path, uid(1), "shop", NOON, *turns, signals=[("outcome", claim)])
    assert (claim in texts(f"aicx:{tmp_path}")[0]) == stands


def test_a_card_of_plans_reads_as_a_plan(tmp_path):
    write_card(tmp_path, uid(1), "shop", NOON, ("assistant", "Fix: lower the batch size."), kind="plans")
    assert sessions(f"aicx:{tmp_path}")[0].text.endswith("[assistant] Plan: Fix: lower the batch size.")


@pytest.mark.parametrize(
    ("lines", "kept"),
    [
        ("./store/acme/bank/", "client shop"),
        ("/store//acme/bank", "client shop"),
        ("store/acme/{bank,client}/**", "shop"),
        ("store\\acme\\bank\\", "client shop"),
        ("store/**/acme/**/bank/**/*.md", "client shop"),
        ("*.md\n! store/*/shop/", "shop"),
        ("!store/acme/shop/\nstore/", ""),
        ("~/code/bank", "client shop"),
        ("/home/ann/code/\n!/home/ann/code/sh*", "shop"),
        ("/home/ann/code/ban\ncode/bank\n#store", "bank client shop"),
    ],
)
def test_what_aicx_ignores_stays_hidden(lines, kept, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", "/home/ann")
    for name in ("bank", "client", "shop"):
        write_card(tmp_path, uid(name), name, NOON, ("user", "Hi."), cwd=f"/home/ann/code/{name}/src")
    (tmp_path / ".aicxignore").write_text(lines)
    for place in (tmp_path, tmp_path / "store" / "acme"):
        assert sorted(session.ref.project for session in sessions(f"aicx:{place}")) == kept.split()


@pytest.mark.parametrize("line", ["store/{a,b", "store/[a", "{a,b}" * 20])
def test_an_ignore_list_that_cannot_be_followed_blocks(line, tmp_path):
    (tmp_path / ".aicxignore").write_text(f"# private\n{line}")
    with pytest.raises(BlockedError, match=r"\.aicxignore:2: "):
        opened(f"aicx:{tmp_path}")
