"""The cache of transcripts saves time, and changes nothing."""

import multiprocessing
import os
import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest

from rumen.settings import Settings
from rumen.sources.agents import cache as transcript_cache
from rumen.sources.agents import pool, reading
from rumen.sources.opening import open_library
from tests.sources.samples import write_lines
from tests.sources.stores import append
from tests.support.transcripts import Chat, library_of

KEY = "ghp_" + "aB3" * 12


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture
def read(monkeypatch):
    """The names of the transcripts that were read, and not taken from the cache."""
    names, real = [], transcript_cache.read
    monkeypatch.setattr(
        transcript_cache, "read", lambda file, *rest: names.append(file.path.stem) or real(file, *rest)
    )
    return names


@pytest.fixture
def root(tmp_path, cache):
    root = tmp_path / "projects"
    first = Chat(days=5).user(f"Build größe with {KEY}.").failed().ran("make")
    child = Chat(isSidechain=True, sessionId=first.id).failed(
        f"deploy --token {KEY}", "Error: no such bucket"
    )
    append(first.write(root), 'not json\n{"type": "user", "message": {"content": "Half \\ud83d"}}\n')
    first.fork(3).user("On.").write(root)
    write_lines(first.path(root).with_name("agent-1.jsonl"), child.rows)
    Chat("/code/payroll").user("Raise salaries.").failed("pay", "Error: no such salary").write(root)
    return root


def everything(root, **settings):
    with library_of(root, **settings) as library:
        sessions = library.read_sessions(library.list_sessions(None))
        return sessions, list(library.memories(10)), list(library.records()), library.skip_lines()


def entries(cache):
    return [path for path in cache.rglob("*") if path.is_file()]


def held(cache):
    return "".join(path.read_text() for path in entries(cache))


def test_results_are_the_same_off_cold_warm_damaged_deleted_and_unwritable(root, cache, read):
    expected = everything(root, cache="off")
    assert [len(part) for part in expected] == [3, 3, 3, 1]
    assert not cache.exists()
    assert everything(root) == expected
    read.clear()
    assert (everything(root), read) == (expected, [])
    for number, entry in enumerate(entries(cache)):
        data = entry.read_bytes()
        entry.write_bytes([b"", data[:90], data.replace(b"o", b"a"), b"\xff" + data][number])
    assert everything(root) == expected
    shutil.rmtree(cache)
    assert everything(root) == expected
    shutil.rmtree(cache)
    cache.write_text("a file is in the way")
    assert everything(root) == expected


def test_only_a_changed_transcript_or_another_release_is_read_again(root, read, monkeypatch):
    everything(root)
    (file,) = root.glob("*payroll/*")
    before = file.stat()
    file.write_text(file.read_text().replace("Raise", "Lower"))
    os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))
    read.clear()
    assert "Lower" in str(everything(root))
    assert read == [file.stem]
    monkeypatch.setattr(transcript_cache, "FORMAT", 0)
    everything(root)
    assert len(set(read)) == 4


def test_it_is_private_and_scrubbed(root, cache):
    told = Chat().user("Find my <private>diary</private>.").ran("ls diary")
    child = Chat(isSidechain=True, sessionId=told.id).ran("cat diary")
    write_lines(told.write(root).with_suffix("") / "subagents" / "agent-1.jsonl", child.rows)
    everything(root)
    assert {path.stat().st_mode & 0o777 for path in cache.rglob("*")} == {0o600, 0o700}
    assert "no such bucket" in held(cache)
    assert KEY[4:] not in held(cache)
    assert "diary" not in held(cache)


@pytest.mark.parametrize("how", ["excluded", "private", "deleted", "no longer a source"])
def test_hidden_text_leaves_it(db, root, cache, tmp_path, how):
    everything(root, db=db)
    assert "salar" in held(cache)
    (file,) = root.glob("*payroll/*")
    if how == "private":
        db.session("[user] Go.", session_id=file.stem)
        db.execute("UPDATE memory_items SET privacy_tags = '{hr}'")
    elif how == "deleted":
        file.unlink()
    settings = {"excluded": {"exclude_projects": ["payroll"]}, "no longer a source": {"sources": []}}
    everything(root, db=db, **settings.get(how, {}))
    assert "salar" not in held(cache)


def test_an_excluded_transcript_is_read_once_and_comes_back_when_admitted(root, read):
    expected = everything(root, cache="off")
    everything(root, exclude_projects=["payroll"])
    read.clear()
    everything(root, exclude_projects=["payroll"])
    assert not read
    assert everything(root) == expected


def test_readers_at_once_agree(root):
    with ThreadPoolExecutor(6) as pool:
        results = list(pool.map(lambda _: everything(root), range(12)))
    assert results == [everything(root, cache="off")] * 12


def test_progress_is_told_file_by_file(root):
    told = []
    with open_library(Settings(sources=[f"claude-code:{root}"]), lambda *step: told.append(step[1:])):
        assert told == [(1, 4), (2, 4), (3, 4), (4, 4)]


def test_other_processes_help_a_program_that_allows_it_and_may_die(root, read, monkeypatch, request):
    for number in range(30):
        Chat().user(f"Task {number}.").failed().write(root)
    expected = everything(root, cache="off")
    alone = len(read)
    read.clear()
    monkeypatch.setattr(pool, "BYTES_A_PROCESS", 1)
    monkeypatch.setattr(pool, "cores", lambda: 2)
    multiprocessing.set_start_method(None, force=True)
    (root / "pickle.py").write_text("raise SystemExit")
    monkeypatch.chdir(root)
    assert (everything(root, cache="off"), len(read)) == (expected, alone)
    read.clear()
    request.addfinalizer(lambda: multiprocessing.set_start_method(None, force=True))
    multiprocessing.set_start_method("spawn", force=True)
    assert everything(root) == expected
    assert len(read) < alone - 4
    assert dict(pool.map_on_all_cores(doubled_here_only, range(20), 2)) == {n: 2 * n for n in range(20)}


def doubled_here_only(number):
    if multiprocessing.parent_process():
        os._exit(1)
    return 2 * number


def test_a_part_is_loaded_when_it_is_used_and_read_again_if_it_is_damaged(root, cache, read):
    expected = [list(record.actions) for record in everything(root)[2]]
    for entry in entries(cache):
        entry.write_bytes(entry.read_bytes()[:-1])  # the actions come last
    read.clear()
    records = everything(root)[2]
    assert any(record.said for record in records)
    (payroll,) = root.glob("*payroll/*")
    assert payroll.stem not in read
    assert [list(record.actions) for record in records] == expected
    assert payroll.stem in read


def test_a_file_too_long_to_hold_gives_the_same_without_what_was_rewound(root, monkeypatch):
    chat = Chat().user("Begin.").agent("Begun.")
    chat.user("Pay.").failed("pay", "Error: no such coin").last = chat.rows[1]["uuid"]
    chat.user("Take another way.").ran("make").write(root)
    expected = everything(root, cache="off")
    assert "another way" in str(expected)
    assert "coin" not in str(expected)
    monkeypatch.setattr(reading, "MAX_HELD_CHARS", 300)
    assert everything(root, cache="off") == expected
