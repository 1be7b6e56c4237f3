"""What every export promises about the files that it touches."""

import os
from dataclasses import replace

import pytest

from rumen.errors import BlockedError, UsageError
from rumen.present.exports.export import FORMATS, export
from rumen.present.exports.writing import write_atomically
from tests.present.exports.rows import INSIGHTS, LIVE, QUESTIONS
from tests.sources import samples
from tests.sources.samples import file_hashes
from tests.sources.stores import append

FILE_FORMATS = [name for name in FORMATS if name != "aicx"]


def contents(folder):
    return "".join(path.read_text() for path in folder.rglob("*") if path.is_file())


@pytest.mark.parametrize("name", FORMATS)
def test_an_export_is_repeatable_and_stays_at_its_output(name, tmp_path):
    counts = export(name, tmp_path / "a" / "out.jsonl", INSIGHTS, QUESTIONS)
    first = file_hashes(tmp_path / "a")
    export(name, tmp_path / "a" / "out.jsonl", INSIGHTS, QUESTIONS)
    export(name, tmp_path / "b" / "out.jsonl", INSIGHTS, QUESTIONS)
    assert first == file_hashes(tmp_path / "a") == file_hashes(tmp_path / "b")
    assert all(path.startswith(("a/out.jsonl", "b/out.jsonl")) for path in file_hashes(tmp_path))
    whole = name in ("jsonl", "markdown")
    assert counts == {"insights": 6 if whole else 3, "questions": int(whole)}
    text = contents(tmp_path)
    assert [part in text for part in ("Dismissed quote", "Adopted quote", "Withdrawn")] == [whole] * 3


@pytest.mark.parametrize("name", FORMATS)
def test_exporting_again_leaves_no_retracted_quote(name, tmp_path):
    output = tmp_path / "out.jsonl"
    export(name, output, LIVE, [])
    assert "Close the session." in contents(tmp_path)
    retracted = replace(LIVE[0], state="retracted", text="Withdrawn.", evidence=())
    export(name, output, [retracted, *LIVE[1:]], [])
    assert "Close the session." not in contents(tmp_path)
    export(name, output, [], [])
    assert "It recurs." not in contents(tmp_path)
    assert export(name, output, LIVE, [])["insights"] == 3


@pytest.mark.parametrize("name", FILE_FORMATS)
@pytest.mark.parametrize("after_export", [False, True])
@pytest.mark.parametrize("theirs", ['[{"lsn": 1, "memory": {"source": "coder"}}]\n', "My notes\n", '{"a": '])
def test_what_someone_else_wrote_is_never_overwritten(name, after_export, theirs, tmp_path):
    output = tmp_path / "out.jsonl"
    if after_export:
        export(name, output, LIVE, [])
    append(output, theirs)
    before = file_hashes(tmp_path)
    with pytest.raises(UsageError, match="left alone"):
        export(name, output, LIVE, [])
    assert file_hashes(tmp_path) == before


@pytest.mark.parametrize("name", FILE_FORMATS)
def test_a_folder_or_a_pipe_is_not_replaced(name, tmp_path):
    (tmp_path / "folder.jsonl").mkdir()
    os.mkfifo(tmp_path / "pipe.jsonl")
    for output in tmp_path.iterdir():
        with pytest.raises(UsageError, match="not a regular file"):
            export(name, output, LIVE, [])


def test_in_a_real_aicx_store_only_rumens_cards_come_and_go(tmp_path):
    samples.write_card(tmp_path, "s1", "shop", samples.ago(1), ("user", "Mine."))
    theirs = tmp_path / "store" / "rumen" / "billing" / "notes.md"
    theirs.parent.mkdir(parents=True)
    theirs.write_text("Mine too.")
    before = file_hashes(tmp_path)
    export("aicx", tmp_path, LIVE, [])
    assert len(file_hashes(tmp_path)) == len(before) + 6
    export("aicx", tmp_path, [], [])
    assert file_hashes(tmp_path) == before


def test_aicx_neither_replaces_a_strangers_card_nor_follows_a_link_out(tmp_path):
    export("aicx", tmp_path / "one", LIVE, [])
    next((tmp_path / "one").rglob("*.md")).write_text("Mine.")
    (tmp_path / "two").mkdir()
    (tmp_path / "two" / "store").symlink_to(tmp_path / "one" / "store")
    before = file_hashes(tmp_path / "one")
    for output, reason in (("one", "not Rumen's own card"), ("two", "through a link")):
        with pytest.raises(UsageError, match=reason):
            export("aicx", tmp_path / output, LIVE, [])
    export("aicx", tmp_path / "two", [], [])
    assert file_hashes(tmp_path / "one") == before


def test_a_write_that_fails_leaves_the_old_file_and_nothing_else(tmp_path):
    def parts():
        yield "half"
        raise OSError("disk full")

    write_atomically(tmp_path / "out", ["whole"])
    with pytest.raises(OSError, match="disk full"):
        write_atomically(tmp_path / "out", parts())
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"out": "whole"}


def test_a_new_file_is_private_and_an_old_one_keeps_its_mode(tmp_path):
    output = tmp_path / "out.md"
    export("markdown", output, LIVE, [])
    assert output.stat().st_mode & 0o777 == 0o600
    output.chmod(0o640)
    export("markdown", output, LIVE, [])
    assert output.stat().st_mode & 0o777 == 0o640


def test_a_wrong_format_or_place_says_what_to_do(tmp_path):
    (tmp_path / "file").write_text("x")
    with pytest.raises(UsageError, match="astramem, aicx"):
        export("csv", tmp_path / "out", LIVE, [])
    with pytest.raises(UsageError, match=r"End --output in \.jsonl"):
        export("memcommit", tmp_path / "log.db", LIVE, [])
    with pytest.raises(BlockedError, match="Cannot write the export"):
        export("jsonl", tmp_path / "file" / "out", LIVE, [])
