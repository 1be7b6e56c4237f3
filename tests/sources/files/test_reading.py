"""What the readers share: JSON within limits, dates, names and the spool."""

import json
import os
from datetime import UTC, datetime
from pathlib import Path
from uuid import uuid4

import pytest

from rumen.checkouts import project_name
from rumen.errors import BlockedError, UsageError
from rumen.model.sessions import MAX_TEXT_CHARS, Origin
from rumen.sources.files.contents import Contents, Spool
from rumen.sources.files.dates import parse_time
from rumen.sources.files.disk import MAX_PER_FILE, BadRecordError
from rumen.sources.files.file_store import FileStore, Source
from rumen.sources.files.jsonfiles import MAX_LINE_BYTES, MAX_VALUES
from tests.sources import samples, stores
from tests.sources.stores import Work, opened, texts

GOOD = json.dumps({"content": "kept", "created_at": "2026-03-04"})
HISTORY = [Work("refund_batch", samples.ago(3))]


def source(tmp_path, text, name="rows.jsonl"):
    (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return f"jsonl:{tmp_path / name}"


@pytest.mark.parametrize(
    "spelling",
    [
        "2026-03-24T09:15:00Z",
        "2026-03-24T09:15:00.000z",
        " 2026-03-24 09:15:00 ",
        "2026-03-24 10:15:00+01",
        "2026/03/24 09:15",
        "24.03.2026 09:15",
        "24/03/2026 09:15",
        "3/24/2026 9:15 AM",
        "March 24, 2026 04:15 EST",
        "Tue, 24 Mar 2026 09:15:00 GMT",
        "Tue Mar 24 2026 10:15:00 GMT+0100 (Central European Standard Time)",
        "20260324091500",
        1774343700,
        1774343700000.0,
        "1774343700000000",
    ],
)
def test_dates_are_read_in_many_spellings(spelling):
    assert parse_time(spelling) == datetime(2026, 3, 24, 9, 15, tzinfo=UTC)


@pytest.mark.parametrize(
    ("spelling", "reason"),
    [
        ("03/04/2026", "day or the month first"),
        ("2026-03-24 09:15 IST", "zone IST"),
        ("March 24", "not a date"),
        ("9999-01-01", "out of range"),
        (46105, "not a date"),
        (float("nan"), "not a date"),
        (True, "not a date"),
    ],
)
def test_a_date_is_never_guessed(spelling, reason):
    with pytest.raises(BadRecordError, match=reason):
        parse_time(spelling)


@pytest.mark.parametrize(
    ("place", "name"),
    [
        ("/home/ann/code/shop/", "shop"),
        ("C:\\Users\\Ann\\shop", "shop"),
        ("acme/shop.git", "shop"),
        ("/code/shop/.claude/worktrees/fix-tax", "shop"),
        ("/Users/ann", None),
        ("", None),
    ],
)
def test_a_project_is_named_after_its_folder(place, name):
    assert project_name(place) == name


@pytest.mark.parametrize(
    ("line", "reason"),
    [
        (lambda: b"x" * (MAX_LINE_BYTES + 1), "longer than the limit of 32 MiB"),
        (lambda: b"[" * 100_000 + b"]" * 100_000, "nested more than 200 levels"),
        (lambda: b'["\\ud83d",' + b"[" * 300 + b"]" * 301, "nested more than 200 levels"),
        (lambda: b"[" + b"{}," * MAX_VALUES + b"{}]", "limit of 2,000,000 values"),
        (lambda: b'{"content": "caf\xe9 hunter2"}', "not UTF-8"),
        (lambda: b'{"content": "hunter2', "ends too early"),
        (lambda: b'"hunter2"', "not a JSON object"),
        (lambda: b'{"content": ["hunter2"], "created_at": "2026-03-04"}', "the field content is wrong"),
        (lambda: b'{"content": "hunter2"}', "the field created_at is missing"),
        (lambda: b'{"rumen_format": 2}', "version '2' is unknown"),
    ],
)
def test_a_bad_line_is_named_but_not_repeated(line, reason, tmp_path):
    found, (problem,) = texts(source(tmp_path, b"\n" + line() + b"\n" + GOOD.encode()))
    assert found == ["kept"]
    assert problem.startswith(f"{tmp_path / 'rows.jsonl'}:2: ")
    assert reason in problem
    assert "hunter2" not in problem


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"])
@pytest.mark.parametrize(
    ("name", "layout"), [("rows.jsonl", "{0}"), ("rows.jsonl", "{0}\n{0}\n"), ("rows.json", "[\n{0}\n]")]
)
def test_a_file_in_another_encoding_is_refused_with_the_fix(encoding, name, layout, tmp_path):
    text = layout.format(GOOD.replace("kept", "café au lait"))
    with pytest.raises(BlockedError, match="not UTF-8; save the file as UTF-8"):
        opened(source(tmp_path, text.encode(encoding), name))


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-le"])
def test_an_ignore_list_in_another_encoding_blocks_its_source(encoding, tmp_path):
    spec = stores.aicx(tmp_path, HISTORY)
    (Path(spec.partition(":")[2]) / ".aicxignore").write_text("store/\n", encoding)
    with pytest.raises(BlockedError, match=r"\.aicxignore: not UTF-8"):
        opened(spec)


def test_an_array_is_read_with_line_numbers(tmp_path):
    found, (problem,) = texts(source(tmp_path, f'[\n  {GOOD},\n\n  {{"content": "x"}}\n]', "rows.json"))
    assert found == ["kept"]
    assert "rows.json:4: " in problem


def test_a_document_that_was_cut_short_is_reported(tmp_path):
    found, (problem,) = texts(source(tmp_path, f"[\n{GOOD},\n", "rows.json"))
    assert found == ["kept"]
    assert "ends too early" in problem


def test_a_last_line_is_passed_over_wherever_its_writer_stopped(tmp_path):
    line = '{"content": "gr\\u00f6ße \\"x\\"", "private": false, "n": [-1.5e+3, null, {}]}'.encode()
    for end in range(1, len(line)):
        assert texts(source(tmp_path, f"{GOOD}\n".encode() + line[:end])) == (["kept"], [])
    assert texts(source(tmp_path, GOOD + '\n{"content": "x",}'))[1]


def test_half_an_emoji_does_not_cost_an_atom(tmp_path):
    atom = samples.atom("a", "", samples.ago(1)) | {"text": "Cut here \ud83d"}
    (tmp_path / "atoms.jsonl").write_text(json.dumps(atom))
    assert texts(f"astramem:{tmp_path}") == (["Cut here ?"], [])


def test_text_that_postgres_would_refuse_is_repaired(tmp_path):
    line = '{"content": "a\\u0000b \\ud83d c\u2028d", "project": "x\\u0000", "created_at": "2026-03-04"}'
    with opened(source(tmp_path, line)) as store:
        assert [(m.content, m.project) for m in store.memories(1)] == [("ab ? c\u2028d", "x")]


def test_a_long_text_is_cut_without_leaving_half_a_key(tmp_path):
    text = "word " * (MAX_TEXT_CHARS // 5 - 3) + "ghp_" + "aB3" * 12 + " tail"
    (found,), (problem,) = texts(source(tmp_path, json.dumps({"content": text, "created_at": "2026-03-04"})))
    assert len(found) <= MAX_TEXT_CHARS
    assert "aB3" not in found
    assert "cut to its first 100,000 characters" in problem


def test_many_problems_are_counted_rather_than_listed(tmp_path):
    _, problems = texts(source(tmp_path, "no\n" * 500 + GOOD))
    assert len(problems) == MAX_PER_FILE + 1
    assert "480 more problems" in problems[-1]


def test_a_file_of_another_kind_blocks(tmp_path):
    with pytest.raises(BlockedError, match=r"Nothing in the jsonl source could be read.*rows.jsonl:1"):
        opened(source(tmp_path, "id,content\n1,text\n"))


@pytest.mark.parametrize("kind", ["jsonl", "claude-code", "aicx"])
def test_an_empty_file_or_folder_retracts_nothing(kind, tmp_path):
    with opened(source(tmp_path, "") if kind == "jsonl" else f"{kind}:{tmp_path}") as store:
        assert len(store.skips) == 1
        assert store.states([uuid4()]) == {}


def test_a_pipe_or_a_circular_link_does_not_hang_the_reader(tmp_path):
    source(tmp_path, GOOD)
    os.mkfifo(tmp_path / "pipe.jsonl")
    (tmp_path / "again").symlink_to(tmp_path)
    found, (problem,) = texts(f"jsonl:{tmp_path}")
    assert found == ["kept"]
    assert "not a regular file" in problem


@pytest.mark.parametrize(
    ("spec", "reason"), [("notion:x", "astramem, aicx"), ("memcommit", "no usual place")]
)
def test_a_wrong_spec_is_a_usage_error(spec, reason):
    with pytest.raises(UsageError, match=reason):
        opened(spec)


def test_each_tool_is_found_at_its_usual_place(tmp_path, monkeypatch):
    for name in ("CLAUDE_CONFIG_DIR", "AICX_HOME"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("ASTRA_MEMORY_DATADIR", str(tmp_path / "astra"))
    named = [
        stores.claude_code(tmp_path / ".claude", HISTORY),
        stores.astramem_database(tmp_path / "astra", HISTORY),
        stores.aicx(tmp_path / "cards", HISTORY),
        stores.sirius(tmp_path, HISTORY),
    ]
    (tmp_path / ".aicx").mkdir()
    (tmp_path / ".aicx" / "config.toml").write_text('[storage]\nhome = "~/cards"\n')
    (tmp_path / "shop" / "src").mkdir()
    monkeypatch.chdir(tmp_path / "shop" / "src")
    for spec in named:
        with opened(spec) as explicit, opened(spec.partition(":")[0]) as usual:
            assert usual.origin == explicit.origin
            assert len(usual.list_sessions(None)) == 1


def test_the_spool_returns_text_after_moving_to_disk():
    spool = Spool(in_memory=100)
    written = {spool.put(text): text for text in ("é" * 30, "", "b" * 500, "last")}
    assert {place: spool.get(place) for place in written} == written
    spool.close()


def test_past_the_limit_the_oldest_transcripts_are_passed_over_but_no_note(tmp_path):
    contents = Contents("claude-code", tmp_path)
    for days in (1, 2, 3):
        contents.add_session(f"s{days}", f"Day {days}.", "shop", None, samples.ago(days))
    contents.add_memory(uuid4(), "An old note.", "fact", "shop", samples.ago(9))
    store = FileStore(Source(Origin("claude-code"), contents), transcript_chars=12)
    assert [memory.content for memory in store.memories(10)] == ["Day 1.", "Day 2.", "An old note."]
    assert "the oldest 1 sessions are not searched" in store.skips[0].reason
    assert None not in store.states(list(contents.memories)).values()
    store.close()
