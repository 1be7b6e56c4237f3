"""`rumen rules --output` keeps one block, and touches nothing else."""

import pytest

from rumen.errors import UsageError
from rumen.model import Rule
from rumen.present.rules_block import block, keep_in


def rules(*lines, projects=("shop",)):
    return block([Rule(line, None, projects, accepted=False) for line in lines], name_projects=True)


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize("start", ["", "\ufeff"])
def test_the_rest_of_the_file_stays_byte_for_byte(tmp_path, newline, start):
    file = tmp_path / "CLAUDE.md"
    head, tail = f"{start}# Café{newline}Be brief.  {newline}".encode(), f"{newline}More \\1".encode()
    file.write_bytes(head)
    keep_in(file, rules("Old."), start=True)
    file.write_bytes(file.read_bytes() + tail)
    for _ in range(2):
        keep_in(file, rules("Use `a\\1`.", "New."), start=True)
    middle = f"\n{rules('Use `a' + chr(92) + '1`.', 'New.')}\n".replace("\n", newline).encode()
    assert file.read_bytes() == head + middle + tail


def test_a_link_and_a_files_mode_are_kept(tmp_path):
    target, link = tmp_path / "AGENTS.md", tmp_path / "CLAUDE.md"
    target.write_text("Mine")
    target.chmod(0o640)
    link.symlink_to(target)
    keep_in(link, rules("New."), start=True)
    assert link.is_symlink()
    assert target.stat().st_mode & 0o777 == 0o640
    assert target.read_text() == f"Mine\n\n{rules('New.')}\n"


def test_no_rules_empty_a_block_and_start_none(tmp_path):
    file = tmp_path / "CLAUDE.md"
    assert not keep_in(file, rules(), start=False)
    assert not file.exists()
    keep_in(file, rules("Old."), start=True)
    assert keep_in(file, rules(), start=False)
    assert "Old." not in file.read_text()


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("Mine".encode("utf-16"), "not UTF-8"),
        ("Mine".encode("utf-16-le"), "not UTF-8"),
        (f"{rules('Old.').splitlines()[0]}\nMine".encode(), "line 1"),
        (f"{rules('a')}\nMine\n{rules('b')}".encode(), "line 1, 3, 5, 7"),
    ],
)
def test_a_file_that_cannot_be_kept_safely_is_left_alone(tmp_path, content, cause):
    file = tmp_path / "CLAUDE.md"
    file.write_bytes(content)
    with pytest.raises(UsageError, match=cause):
        keep_in(file, rules("New."), start=True)
    assert file.read_bytes() == content


def test_rules_of_several_projects_say_where_they_hold():
    assert "- In shop, mail: New." in rules("New.", projects=("shop", "mail"))
    assert "- New." in rules("New.")
