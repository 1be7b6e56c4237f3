import json
import sys
from http.server import BaseHTTPRequestHandler, HTTPServer
from threading import Thread

import pytest

from rumen.errors import BlockedError, OutageError, SessionError, UsageError
from tests.prose.cases import NOTES, transcript
from tests.prose.support import FIXES, PROBLEM, cited, ids, opened, relate
from tests.support.database import vector

OTHER_WORDS = "Queries collide when the connection multiplexer hands one backend to many clients."
MODEL = "text-embedding-3-large@1536"


def direction(axis, shared=0.0):
    """Two of these have the cosine 1 on one axis, else shared² / (shared² + 1)."""
    return vector(shared, *[0] * axis, 1)


def marked(model):
    return json.dumps({"embedding_model": model})


def fill(db, shared=0.0, **columns):
    for at, note in enumerate(list(NOTES.values())[1:12]):
        db.memory(note, "misc", embedding=direction(at + 1, shared), **columns)


@pytest.mark.parametrize("shared", [0, 3], ids=["cosines from 0", "cosines from 0.9"])
def test_a_close_vector_finds_other_words_whatever_the_models_range(db, shared):
    fill(db, shared)
    same = db.memory(OTHER_WORDS, embedding=direction(0, shared))
    session = db.session(PROBLEM, summary_embedding=direction(0, shared))
    (match,) = relate(db, session, embeddings="stored").matches
    assert (match.memory.id, match.signals["meaning"].raw) == (same, 1)
    assert cited(db, session) == []


@pytest.mark.parametrize("indexed", [False, True])
def test_each_session_of_a_batch_gets_the_memories_nearest_to_its_own_vector(db, indexed):
    fill(db)
    if indexed:
        db.execute("CREATE INDEX ON memory_items USING hnsw (embedding vector_cosine_ops)")
    expected = {
        db.session(PROBLEM, f"p{axis}", mirror=False, summary_embedding=direction(axis)): db.memory(
            f"{OTHER_WORDS} Case {axis}.", embedding=direction(axis)
        )
        for axis in range(40, 70)
    }
    db.run(embeddings="stored")
    assert {row["session_id"]: row["source_memory_ids"][0] for row in db.insights()} == expected


def test_vectors_of_another_model_are_never_compared(db):
    fill(db)
    db.memory(OTHER_WORDS, embedding=direction(0), metadata=marked("other@1536"))
    lexical = db.memory(FIXES[0], embedding=direction(30), metadata=marked("other@1536"))
    session = db.session(PROBLEM, summary_embedding=direction(0))
    assert relate(db, session, embeddings="stored").matches == relate(db, session).matches
    assert cited(db, session) == [lexical]


def test_a_session_without_a_vector_is_scored_by_its_words(db):
    fill(db)
    fix, session = db.memory(FIXES[0]), db.session(PROBLEM)
    with opened(db, embeddings="stored") as (finder, sessions):
        assert ids(finder.prior_art_for(sessions[session]).matches) == [fix]
        assert finder.stats()["sessions_without_vector"] == 1


def test_vectors_that_are_close_through_chatter_are_no_match(db):
    fill(db)
    for at, note in enumerate(list(NOTES.values())[12:18]):
        db.memory(transcript(note, seed=at), source_type="session_summary", embedding=direction(20 + at, 2))
    assert (
        cited(db, db.session(transcript(PROBLEM), summary_embedding=direction(0, 2)), embeddings="stored")
        == []
    )
    assert cited(db, db.session(transcript(), summary_embedding=direction(1)), embeddings="stored") == []


@pytest.fixture
def server():
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            server.requests.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            body = json.dumps(server.reply).encode()
            self.send_response(server.status)
            self.send_header("Content-Type", "application/json")
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.requests, server.status = [], 200
        server.reply = {"data": [{"index": 0, "embedding": json.loads(direction(0))}]}
        server.settings = {
            "embeddings": "openai",
            "openai_base_url": f"http://127.0.0.1:{server.server_port}/v1",
        }
        Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def test_only_scrubbed_text_without_a_vector_is_embedded(db, server):
    fill(db, metadata=marked(MODEL))
    same = db.memory(OTHER_WORDS, embedding=direction(0), metadata=marked(MODEL))
    relate(db, db.session(PROBLEM, summary_embedding=direction(0)), **server.settings)
    assert server.requests == []
    assert cited(db, db.session(f"{PROBLEM} <private>walrus</private>"), **server.settings) == [same]
    (request,) = server.requests
    assert (request["input"], request["dimensions"]) == (PROBLEM, 1536)
    with opened(db, **server.settings) as (finder, _):
        assert same in ids(finder.related("pooler trouble", None, 5).matches)


def test_rejected_text_fails_its_session_alone(db, server):
    server.status = 400
    with pytest.raises(SessionError):
        relate(db, db.session(PROBLEM), **server.settings)


@pytest.mark.parametrize(
    ("status", "reply", "error"),
    [(401, {}, OutageError), (200, {}, OutageError), (200, {"data": [{"embedding": [1, 2]}]}, BlockedError)],
)
def test_a_broken_provider_is_no_sessions_fault(db, server, status, reply, error):
    server.status, server.reply = status, reply
    with pytest.raises(error):
        relate(db, db.session(PROBLEM), **server.settings)


def test_a_missing_key_or_package_names_the_fix(db, server, monkeypatch):
    session = db.session(PROBLEM)
    with pytest.raises(UsageError, match="OPENAI_API_KEY"):
        relate(db, session, embeddings="openai")
    monkeypatch.setitem(sys.modules, "openai", None)
    with pytest.raises(UsageError, match=r"pip install .\.\[openai\]"):
        relate(db, session, **server.settings)
    assert cited(db, session) == []
