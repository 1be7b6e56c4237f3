"""The quality gate: what must be found, and where to stay silent."""

# ruff: noqa: E501 (a sample text reads best on one line)

import random

import numpy as np
import pytest

from rumen.prose.analysis import Analysis
from rumen.prose.index import Index
from rumen.text.words import terms
from tests.prose.cases import AGAIN, NOTES, UNRELATED, Store, chatter, memory, transcript

STORES = {
    "thirty one-sentence notes": NOTES,
    "nothing but transcripts": {name: transcript(note, seed=name) for name, note in NOTES.items()},
}
SHAPES = {"plain": str, "transcript": lambda text: transcript(text, seed=text)}


@pytest.fixture(scope="module", params=STORES)
def store(request):
    return Store(STORES[request.param])


@pytest.mark.parametrize("shape", SHAPES.values(), ids=SHAPES)
def test_a_problem_met_again_finds_its_note_and_no_other(store, shape):
    cited = {name: store.cited(shape(text)) for name, text in AGAIN.items()}
    assert all(names in ([], [name]) for name, names in cited.items())
    assert sum(map(len, cited.values())) >= len(AGAIN) - 2


@pytest.mark.parametrize("shape", SHAPES.values(), ids=SHAPES)
def test_a_word_or_two_in_common_is_not_prior_art(store, shape):
    assert [text for text in UNRELATED if store.cited(shape(text))] == []


def test_chatter_alone_leaves_nothing_to_match(store):
    assert store.query(transcript()).passage == ""
    assert store.cited(transcript()) == []


@pytest.mark.parametrize(
    "talk",
    [
        "Ran the tests, fixed the lint, then commit and push to the branch and open a pull request.",
        "[user] run the tests\n[assistant] All tests pass.\n[user] commit and push\n[assistant] Done, pushed.",
        "Tests ausgeführt, alles grün. Änderungen committen und pushen.",
        "テストを実行して、変更をコミットしてプッシュしました。",
    ],
)
def test_the_very_same_process_talk_is_no_match(talk):
    assert Store({**NOTES, "talk": talk}).cited(talk) == []


def test_a_stores_own_habits_are_learned_as_chatter():
    habit = "[assistant] Burndown sheet, scratchpad, standup fixups."
    assert Store(NOTES).query(habit).passage == habit
    assert Store(STORES["nothing but transcripts"]).query(habit).passage == ""


def test_a_line_that_most_sessions_repeat_is_chatter_in_any_language():
    refrain = "[assistant] Kaikki näyttää hyvältä, jatketaan seuraavaan vaiheeseen."
    store = Store({name: f"[user] {note}\n{refrain}" for name, note in NOTES.items()})
    assert store.query(f"[user] {AGAIN['bom']}\n{refrain}").passage == f"[user] {AGAIN['bom']}"


def test_a_problem_that_keeps_coming_back_is_not_learned_as_chatter():
    texts = {f"again-{n}": transcript(AGAIN["hydration"], seed=n) for n in range(10)}
    assert (
        len(Store({**STORES["nothing but transcripts"], **texts}).cited(transcript(AGAIN["hydration"]))) == 11
    )


def test_an_error_survives_inside_a_conversational_message(store):
    line = "Let me check why the upload to the presigned S3 URL now returns SignatureDoesNotMatch."
    assert store.cited("\n".join([*chatter(random.Random(1), 6), f"[assistant] {line}"])) == ["presigned"]


def filler(seed, sentences=40):
    """Other subjects, in words that nothing else uses."""
    rng = random.Random(seed)
    words = ["".join(rng.choices("bdfgklmnprtvz", k=7)) for _ in range(sentences * 12)]
    return [" ".join(words[at : at + 12]) for at in range(0, len(words), 12)]


ERROR = (
    "The upload worker dies with ERR_STREAM_PREMATURE_CLOSE in pipeToBucket when the client aborts a "
    "multipart transfer, and the temporary chunks stay on the volume."
)
FIX = (
    "ERR_STREAM_PREMATURE_CLOSE in pipeToBucket: an aborted multipart transfer left temporary chunks behind."
)


def test_one_passage_of_a_long_session_is_enough():
    store = Store({**NOTES, "stream": FIX})
    best = store.scored(transcript(*filler(1), ERROR, *filler(2)))[0]
    assert store.names[best.memory.id] == "stream"
    assert best.similarity >= 0.7
    assert "statement" in best.score.signals()


@pytest.mark.parametrize("name", ["pooler", "webhook", "alpine", "hydration"])
def test_a_late_message_with_an_error_is_enough_with_or_without_an_identifier(name):
    lines = [f"[user] {line}" for line in (*filler(1), AGAIN[name], *filler(2))]
    store = Store(NOTES)
    query = store.query("\n".join(lines))
    listed = store.index.shortlist(store.scorer.rankings(query), np.ones(len(NOTES), bool), 2)
    cited = [each for each in store.scorer.score(query, listed) if each.similarity >= 0.7]
    assert [store.names[each.memory.id] for each in cited] == [name]


def test_one_passage_of_a_long_memory_is_enough():
    assert Store({**NOTES, "long": transcript(*filler(1), FIX, *filler(2))}).cited(ERROR) == ["long"]


def test_a_close_passage_with_nothing_specific_is_not_enough():
    vague = "Moved the helpers around, shortened the comments and reordered the sections for readability."
    store = Store({**NOTES, "vague": vague})
    assert store.cited(vague) == ["vague"]
    assert store.cited(transcript(*filler(1), vague, *filler(2))) == []


@pytest.mark.parametrize(
    ("notes", "again", "other"),
    [
        (
            [
                "Die Datenbankverbindungen liefen voll, weil der Importer seine Transaktionen nie geschlossen hat.",
                "Das Zertifikat war abgelaufen, weil die automatische Erneuerung nicht lief.",
                "Die Rechnungen werden am ersten Werktag des Monats verschickt.",
            ],
            "Der Importer hält jede Datenbankverbindung offen, die Transaktion wird nicht geschlossen.",
            "Die Startseite hat ein neues Logo, und das Menü ist jetzt auf der linken Seite.",
        ),
        (
            [
                "データベースの接続プールが枯渇してタイムアウトが発生した。接続の上限を増やして解決した。",
                "証明書の有効期限が切れていたので、自動更新を設定した。",
                "請求書は毎月最初の営業日に送信する。",
            ],
            "本番でタイムアウトが続いている。データベース接続プールの枯渇が原因らしい。",
            "トップページのロゴを新しくして、メニューを左側に移動した。",
        ),
    ],
    ids=["German", "Japanese"],
)
def test_other_languages(notes, again, other):
    store = Store(dict(zip("abc", notes, strict=True)))
    assert store.cited(again) == store.cited(transcript(again)) == ["a"]
    assert store.cited(other) == []


@pytest.mark.parametrize(
    ("typed", "names"),
    [
        ("ENOSPC", ["inotify"]),
        ("safari cookie", ["cookie"]),
        ("sqlite3.OperationalError: database is locked", ["sqlite"]),
        ("stripe signature raw body webhook", ["webhook"]),
        ("error", []),
        ("stripe pricing page", []),
        ("run the tests", []),
    ],
)
def test_a_few_typed_words(store, typed, names):
    assert store.cited(typed, typed=True) == names


def test_signals_sum_to_the_similarity(store):
    for typed in (False, True):
        for each in store.scored(AGAIN["pooler"], typed):
            finals = [signal.final for signal in each.score.signals().values()]
            assert sum(finals) == pytest.approx(each.similarity, abs=1e-6)


def test_a_session_is_analyzed_alike_whether_or_not_its_text_is_indexed():
    text = transcript(AGAIN["pooler"])
    index = Index([memory(NOTES["bom"]), memory(text, source_type="session_summary")])
    reused, fresh = Analysis(index, text), Analysis(index, text + "\n")
    assert index.indexed_session(reused.text)
    assert not index.indexed_session(fresh.text)
    assert reused.passage == fresh.passage == f"[user] {AGAIN['pooler']}"
    assert reused.profile.terms.tolist() == fresh.profile.terms.tolist()
    assert reused.profile.weights == pytest.approx(fresh.profile.weights)


def test_typographic_marks_separate_words_as_plain_ones_do():
    assert terms("✅ The “importer” doesn’t flush—retry→crash…") == terms(
        "The importer doesn't flush, retry, crash"
    )
