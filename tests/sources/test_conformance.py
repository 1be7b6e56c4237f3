"""What every store promises, whatever holds its memories."""

import shutil
import uuid
from contextlib import ExitStack, closing

import pytest

from rumen.errors import BlockedError
from rumen.model.keys import text_hash
from rumen.model.sessions import SESSION_TYPE
from rumen.postgres import Server
from rumen.sources.kinds import KINDS
from rumen.sources.mnestra.store import Mnestra
from rumen.sources.protocol import SourceState
from tests.sources import stores
from tests.sources.samples import ago, file_hashes
from tests.sources.stores import Work, opened

HISTORY = [Work("refund_batch", ago(40)), Work("stock_sync", ago(20)), Work("größe_prüfen", ago(1))]
WITHDRAWN = Work("hidden_job", ago(10), live=False)
STRANGER = uuid.uuid4()

each_writer = pytest.mark.parametrize("write", stores.WRITERS, ids=lambda write: write.__name__)


def fill_mnestra(database, history):
    for work in history:
        times = {"created_at": work.end, "started_at": work.start, "ended_at": work.end}
        session = database.session(work.text, "shop", mirror=False, **times)
        tags = [] if work.live else ["personal"]
        database.memory(
            work.text, "shop", 0, "session_summary", session, created_at=work.end, privacy_tags=tags
        )
    return closing(Mnestra(Server.of(database.settings())))


@pytest.fixture(params=[*stores.WRITERS, fill_mnestra], ids=lambda write: write.__name__)
def store(request, tmp_path):
    if request.param is fill_mnestra:
        context = fill_mnestra(request.getfixturevalue("db"), [*HISTORY, WITHDRAWN])
    else:
        context = opened(request.param(tmp_path, [*HISTORY, WITHDRAWN]))
    with context as store:
        yield store


def everything(store):
    refs = sorted(store.list_sessions(None), key=lambda ref: ref.end)
    return store.read_sessions([ref.id for ref in refs]), list(store.memories(100))


def identities(store):
    sessions, memories = everything(store)
    return {(s.ref.id, s.ref.key, s.ref.text_hash) for s in sessions} | {(m.id, m.content) for m in memories}


def test_every_kind_takes_part(tmp_path):
    specs = [write(tmp_path / write.__name__, HISTORY) for write in stores.WRITERS]
    assert {spec.partition(":")[0] for spec in specs} == set(KINDS)


def test_sessions_come_with_their_text_project_and_time(store):
    refs = sorted(store.list_sessions(None), key=lambda ref: ref.end)
    assert [(ref.project, ref.end, ref.origin) for ref in refs] == [
        ("shop", w.end, store.origin) for w in HISTORY
    ]
    assert len({ref.id for ref in refs}) == len({ref.key for ref in refs}) == 3
    for ref, work in zip(refs, HISTORY, strict=True):
        (session,) = store.read_sessions([ref.id, STRANGER])
        assert session.ref == ref
        assert work.word in session.text
        assert ref.text_hash == text_hash(session.text)
        assert ref.start <= ref.end
    assert not store.skips


def test_the_window_includes_its_edge(store):
    assert sorted(ref.end for ref in store.list_sessions(ago(20))) == [ago(20), ago(1)]
    assert store.list_sessions(ago(0)) == []


def test_memories_are_live_newest_first_and_linked_to_their_session(store):
    sessions, memories = everything(store)
    assert [(m.project, m.created_at, m.origin) for m in memories] == [
        ("shop", work.end, store.origin) for work in reversed(HISTORY)
    ]
    assert all(work.word in m.content for m, work in zip(memories, reversed(HISTORY), strict=True))
    assert [m.session_key for m in reversed(memories)] == [s.ref.key for s in sessions]
    assert not {m.id for m in memories} & {s.ref.id for s in sessions}
    assert list(store.memories(2)) == memories[:2]
    assert store.read_memories([memories[1].id, STRANGER]) == [memories[1]]
    assert store.replacements() == []


def test_standing_tells_what_is_there_and_what_is_not(store):
    (session, *_), (*_, memory) = everything(store)
    states = store.states([session.ref.id, memory.id, STRANGER])
    whole = states[session.ref.id].whole_hash
    assert bool(whole) == session.ref.shortened
    assert states == {
        session.ref.id: SourceState(session.ref.text_hash, "shop", SESSION_TYPE, whole),
        memory.id: SourceState(text_hash(memory.content), "shop", memory.source_type, whole),
        STRANGER: None,
    }


def test_asking_about_nothing_gives_nothing(store):
    assert (store.read_sessions([]), store.read_memories([]), dict(store.states([]))) == ([], [], {})


@each_writer
def test_ids_survive_a_move_and_more_history(write, tmp_path):
    with (
        opened(write(tmp_path / "here", HISTORY[:2])) as before,
        opened(write(tmp_path / "there", HISTORY)) as after,
    ):
        assert identities(before) < identities(after)
        assert before.origin != after.origin


@each_writer
def test_a_fresh_store_finds_ids_without_listing_first(write, tmp_path):
    spec = write(tmp_path, HISTORY)
    with ExitStack() as stack:
        first, second, third, fourth = (stack.enter_context(opened(spec)) for _ in range(4))
        (session, *_), (memory, *_) = everything(first)
        assert second.read_sessions([session.ref.id]) == [session]
        assert third.read_memories([memory.id]) == [memory]
        assert fourth.states([memory.id])[memory.id].text_hash == text_hash(memory.content)


@each_writer
def test_what_was_withdrawn_or_deleted_stands_no_more(write, tmp_path):
    with opened(write(tmp_path / "before", HISTORY)) as store:
        ids = [memory.id for memory in store.memories(100)]
    later = [HISTORY[0], Work(HISTORY[1].word, HISTORY[1].end, live=False)]
    with opened(write(tmp_path / "after", later)) as store:
        states = store.states(ids)
    assert [states[id_] is None for id_ in ids] == [True, True, False]


@each_writer
def test_a_bad_record_is_reported_the_rest_is_read_and_nothing_counts_as_gone(write, tmp_path):
    spec = write(tmp_path, HISTORY)
    with opened(spec) as store:
        before = identities(store)
    name = stores.damage(tmp_path)
    with opened(spec) as store:
        assert identities(store) == before
        (problem,) = store.skips
        assert problem.path.endswith(name)
        assert problem.line == (1 if name.endswith(".jsonl") else None)
        # A bad line in one transcript cannot have been another session.
        assert (STRANGER in store.states([STRANGER])) == (
            write in (stores.claude_code, stores.codex, stores.gemini_cli, stores.opencode)
        )


@each_writer
def test_a_source_that_yields_nothing_says_so(write, tmp_path):
    with opened(write(tmp_path, [WITHDRAWN])) as store:
        assert everything(store) == ([], [])
        assert store.skips


@each_writer
def test_reading_changes_no_file(write, tmp_path):
    spec = write(tmp_path, HISTORY)
    before = file_hashes(tmp_path)
    with opened(spec) as store:
        assert len(identities(store)) == 6
    assert file_hashes(tmp_path) == before


@each_writer
def test_a_missing_source_blocks_and_is_not_created(write, tmp_path):
    spec = write(tmp_path / "store", HISTORY)
    shutil.rmtree(tmp_path / "store")
    with pytest.raises(BlockedError, match="No such file"):
        opened(spec)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    "write",
    [
        stores.claude_code,
        stores.codex,
        stores.gemini_cli,
        stores.aicx_catalog,
        stores.astramem_atoms,
        stores.memcommit,
        stores.jsonl,
    ],
)
@pytest.mark.parametrize(
    "resave",
    [
        lambda data: b"\xef\xbb\xbf" + data,
        lambda data: data.replace(b"\n", b"\r\n"),
        lambda data: b"\n" + data.replace(b"\n", b"\n \n"),
        lambda data: data.rstrip(),
        lambda data: data + data[:40],
        lambda data: data + '{"text": "ö'.encode()[:-1],
    ],
    ids=["bom", "crlf", "blank-lines", "no-last-newline", "half-a-line", "half-a-letter"],
)
def test_how_a_file_was_saved_changes_nothing(write, resave, tmp_path):
    spec = write(tmp_path, HISTORY)
    with opened(spec) as store:
        before = everything(store)
    for path in tmp_path.rglob("*.jsonl"):
        path.write_bytes(resave(path.read_bytes()))
    with opened(spec) as store:
        assert everything(store) == before
        assert not store.skips
        assert store.states([STRANGER]) == {STRANGER: None}
