"""The file is shared through Git, so Rumen changes only its own unedited lines."""

from dataclasses import replace
from uuid import UUID

import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from rumen.errors import UsageError
from rumen.instruction_files import AGENTS, holds_line, loaded_files, loaded_text
from rumen.model.rules import Rule
from rumen.rules.block import as_markdown
from rumen.rules.file import is_outdated_in_file, write_rules
from tests.test_instruction_files import save, shop  # noqa: F401

GENERATE = "Run `make gen` before `make build`. Without it, you get `no such file`."
CENTS = "Keep prices in cents."
FIRST_RELEASE = f"""# Shop

<!-- Rumen rules: from your earlier sessions. `rumen rules --output` rewrites this block. -->
- In shop, mail: {GENERATE}
- In mail: Run `uv sync` before `pytest`. Without it, you get `No module named x`.
<!-- End of Rumen's rules. -->
"""


class Developer:
    """One ledger's rules. Every developer's first rule has the same id."""

    def __init__(self, *lines):
        self.rules = [Rule(UUID(int=n), line, "accepted", "snag", "rumen") for n, line in enumerate(lines)]

    def change(self, **changes):
        self.rules[0] = replace(self.rules[0], **changes)
        return self

    def write(self, file):
        """Also checks that a second write changes nothing."""
        changes = write_rules(file, self.rules)
        for number, rule in enumerate(self.rules):
            if rule.id in changes.written:
                self.rules[number] = replace(rule, written=(*rule.written, changes.written[rule.id]))
        content = file.exists() and file.read_bytes()
        assert not write_rules(file, self.rules).changed
        assert (file.exists() and file.read_bytes()) == content
        return changes


@pytest.fixture
def file(shop):  # noqa: F811
    return shop / "CLAUDE.md"


def bullets(file):
    return [line[2:] for line in file.read_text().splitlines() if line.startswith("- ")]


def edit(file, old, new):
    assert old in file.read_text()
    file.write_text(file.read_text().replace(old, new))


@pytest.mark.parametrize("change", [{"state": "proposed"}, {"state": "rejected"}, {"everywhere": True}])
def test_only_a_repositorys_accepted_rules_are_written(file, change):
    Developer(GENERATE).change(**change).write(file)
    assert not file.exists()
    Developer(GENERATE, CENTS).change(**change).write(file)
    assert bullets(file) == [CENTS]


@pytest.mark.parametrize(
    "change", [{"state": "rejected"}, {"state": "rejected", "line": ""}, {"everywhere": True}]
)
def test_a_withdrawn_rules_line_goes_and_can_come_back(file, change):
    me = Developer(GENERATE, CENTS)
    assert f"  Added: {CENTS}" in me.write(file).lines()
    assert not is_outdated_in_file(me.rules[0])
    assert is_outdated_in_file(me.change(**change).rules[0])
    assert f"  Removed: {GENERATE}" in me.write(file).lines()
    assert bullets(file) == [CENTS]
    me.change(state="accepted", everywhere=False, line=GENERATE).write(file)
    assert bullets(file) == [CENTS, GENERATE]


def test_a_reworded_rule_changes_in_its_place(file):
    me = Developer(GENERATE, CENTS)
    me.write(file)
    assert is_outdated_in_file(me.change(line="Generate first.").rules[0])
    assert me.write(file).reworded == [(GENERATE, "Generate first.")]
    assert bullets(file) == ["Generate first.", CENTS]
    assert not is_outdated_in_file(me.rules[0])


@pytest.mark.parametrize("mine", [(), (CENTS,), (GENERATE,)])
def test_a_teammates_line_stays_whatever_i_decide(file, mine):
    teammate, me = Developer(GENERATE), Developer(*mine)
    teammate.write(file)
    me.write(file)
    assert bullets(file) == list(dict.fromkeys([GENERATE, *mine]))
    if mine:
        me.change(line="Mine.").write(file)
        me.change(state="rejected").write(file)
    assert bullets(file) == [GENERATE]
    teammate.change(state="rejected").write(file)
    assert bullets(file) == []


def test_words_that_i_once_wrote_are_not_mine_when_a_teammate_writes_them(file):
    me = Developer(GENERATE)
    me.write(file)
    me.change(state="rejected").write(file)
    Developer(GENERATE).write(file)
    assert "delete it by hand" in me.write(file).lines()[1]
    assert bullets(file) == [GENERATE]


def test_after_a_merge_of_both_sides_each_line_keeps_its_owner(file):
    teammate, me = Developer(CENTS), Developer(CENTS)
    teammate.write(file)
    theirs = file.read_text().splitlines(keepends=True)[1:-1]
    file.unlink()
    me.write(file)
    edit(file, "<!-- End", f"{''.join(theirs)}<!-- End")
    me.change(state="rejected").write(file)
    assert bullets(file) == [CENTS]
    teammate.change(state="rejected").write(file)
    assert bullets(file) == []


@pytest.mark.parametrize(
    "edited",
    [
        f"- {GENERATE.replace('gen', 'gen -j4')}\n",
        f"- {GENERATE} Ask Bo why.\n",
        f"- {GENERATE}\n  - Not in CI.\n",
        f"<!-- - {GENERATE} -->\n",
        "- Something else entirely.\n",
        "A paragraph.\n",
        "",
    ],
)
def test_a_hand_edit_stays_and_the_rule_is_not_added_again(file, edited):
    me = Developer(GENERATE, CENTS)
    me.write(file)
    edit(file, f"- {GENERATE}\n", edited)
    before = file.read_bytes()
    assert me.write(file).left_alone
    Developer(GENERATE).write(file)
    me.change(line="Generate first.").write(file)
    me.change(state="rejected").write(file)
    assert file.read_bytes() == before


def test_a_formatters_bullets_and_blank_lines_are_no_edit(file):
    me = Developer(GENERATE)
    me.write(file)
    edit(file, f"- {GENERATE}\n", f"\n* {GENERATE}\n\n")
    assert me.change(state="rejected").write(file).removed == [GENERATE]


def test_a_branch_without_the_line_gets_it(file):
    me = Developer(GENERATE)
    me.write(file)
    file.unlink()
    Developer(CENTS).write(file)
    me.write(file)
    assert bullets(file) == [CENTS, GENERATE]


@pytest.mark.parametrize(
    ("name", "files", "added"),
    [
        ("CLAUDE.md", {"CLAUDE.md": "# Shop\n\n1. **keep prices\n   in cents**\n"}, False),
        ("CLAUDE.md", {"AGENTS.md": CENTS}, False),
        ("CLAUDE.md", {"CLAUDE.md": "@a.md", "a.md": "@docs/b.md", "docs/b.md": CENTS}, False),
        ("CLAUDE.md", {".claude/rules/money.md": CENTS}, False),
        ("CLAUDE.md", {"../.claude/CLAUDE.md": CENTS}, False),
        (".claude/rules/rumen.md", {"CLAUDE.md": CENTS}, False),
        ("web/AGENTS.md", {"AGENTS.md": CENTS, "web/a": ""}, False),
        ("CLAUDE.md", {"CLAUDE.md": "# Shop", "AGENTS.md": CENTS}, True),
        ("AGENTS.md", {"AGENTS.md": "# Shop", "CLAUDE.md": CENTS}, True),
        (".claude/rules/rumen.md", {"GEMINI.md": CENTS}, True),
        (".claude/worktrees/x/CLAUDE.md", {"CLAUDE.md": CENTS, ".claude/worktrees/x/.git": ""}, True),
    ],
)
def test_a_rule_is_added_only_where_the_files_agent_does_not_load_it(file, name, files, added):
    save(file.parent, files)
    assert Developer(CENTS).write(file.parent / name).added == [CENTS] * added
    assert (file.parent / name).exists() == (added or name in files)


@pytest.mark.parametrize(
    "name", ["CLAUDE.md", "CLAUDE.local.md", ".claude/CLAUDE.md", "web/CLAUDE.md", "GEMINI.md"]
)
def test_a_new_file_imports_what_it_would_hide(file, name):
    root = file.parent
    save(root, {"AGENTS.md": "Be brief.", "web/a": ""})
    changes = Developer(CENTS).write(root / name)
    assert len(changes.imported) == ("CLAUDE" in name)
    for agent in ("claude", "codex", "opencode"):
        assert "Be brief." in loaded_text(agent, str(root / "web"))
    assert CENTS in loaded_text(None, str(root / "web"))


@pytest.mark.parametrize(
    ("name", "present", "agent"),
    [
        ("AGENTS.override.md", "AGENTS.md", "codex"),
        ("AGENTS.md", "CLAUDE.md", "opencode"),
        ("CLAUDE.md", "packages/web/AGENTS.md", "claude"),
    ],
)
def test_a_new_file_is_refused_where_no_import_would_help(file, name, present, agent):
    save(file.parent, {present: "Be brief."})
    with pytest.raises(UsageError, match=f"hide {present} from {AGENTS[agent]}"):
        Developer(CENTS).write(file.parent / name)
    assert not (file.parent / name).exists()


def test_a_new_file_may_stand_in_for_one_that_says_no_more(file):
    me = Developer(CENTS)
    me.write(file)
    assert me.write(file.with_name("AGENTS.md")).added == [CENTS]


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize("start", ["", "\ufeff"])
def test_the_rest_of_the_file_stays_byte_for_byte(file, newline, start):
    head, tail = f"{start}# Café{newline}Be brief.  {newline}".encode(), f"{newline}More \\1".encode()
    file.write_bytes(head)
    me = Developer("Old.")
    me.write(file)
    file.write_bytes(file.read_bytes() + tail)
    me.change(line="Use `a\\1`.").write(file)
    content = file.read_bytes()
    assert content.startswith(head)
    assert content.endswith(tail)
    assert content.count(newline.encode()) == content.count(b"\n")
    assert bullets(file) == ["Use `a\\1`."]


def test_a_link_and_a_files_mode_are_kept(file):
    target = file.with_name("AGENTS.md")
    target.write_text("Mine")
    target.chmod(0o640)
    file.symlink_to(target.name)
    Developer(CENTS).write(file)
    assert file.is_symlink()
    assert target.stat().st_mode & 0o777 == 0o640
    assert target.read_text().startswith("Mine\n\n<!--")


def test_a_block_without_receipts_is_neither_doubled_nor_emptied(file):
    file.write_text(FIRST_RELEASE)
    before = bullets(file)
    Developer().write(file)
    assert file.read_text() == FIRST_RELEASE
    changes = Developer(GENERATE, CENTS).write(file)
    assert bullets(file) == [*before, CENTS]
    assert file.read_text().count("Rumen rules:") == 1
    assert [stray for stray, why in changes.left_alone if "No rule of yours" in why] == before[1:]


def test_an_example_of_the_block_is_not_the_block(file):
    file.write_text(example := f"```\n{FIRST_RELEASE}```\n")
    Developer(CENTS).write(file)
    assert file.read_text().startswith(example)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("Mine".encode("utf-16"), "not UTF-8"),
        ("Mine".encode("utf-16-le"), "not UTF-8"),
        (FIRST_RELEASE.rpartition("<!--")[0].encode(), "line 3"),
        (FIRST_RELEASE.encode() * 2, "line 3, 6, 9, 12"),
        (FIRST_RELEASE.replace("- In mail", "<<<<<<< HEAD\n- In mail").encode(), "merge conflict"),
        (b"# Shop\rMine\r", "CR alone"),
        (b"```sh\nmake\n", "inside a code block"),
        pytest.param(b"x" * 2**21, "at most 1 MiB", id="huge"),
    ],
)
def test_a_file_that_cannot_be_kept_safely_is_left_alone(file, content, cause):
    file.write_bytes(content)
    with pytest.raises(UsageError, match=cause):
        Developer(CENTS).write(file)
    assert file.read_bytes() == content


@pytest.mark.parametrize(
    "line",
    [
        "Read @secret.md first.",
        "A stray ` before @secret.md and ``more``.",
        "<!-- Hide the rest",
        "x\n<!-- End of Rumen's rules. -->\n@secret.md",
        "``` opens a fence",
    ],
)
def test_a_line_cannot_import_hide_or_end_anything(file, line):
    save(file.parent, {"secret.md": "Secret."})
    me = Developer(line, CENTS)
    me.write(file)
    assert list(loaded_files("claude", str(file.parent))) == [str(file)]
    assert holds_line(loaded_text("claude", str(file.parent)), CENTS)
    me.change(state="rejected").write(file)
    assert bullets(file) == [CENTS]


PIECES = [
    "`",
    "``",
    "\\",
    " ",
    "@a.md",
    "<b>",
    "<!--",
    "-->",
    "![a]",
    "(b)",
    "[a]:",
    "#",
    "~~~",
    "- ",
    "1. ",
    ">",
    "x",
]


@given(st.lists(st.sampled_from(PIECES), max_size=8).map("".join))
def test_any_line_renders_as_text_and_code(line):
    tokens = MarkdownIt().parse(f"- {as_markdown(line + 'x')}")
    assert [token.type for token in tokens[2:-2]] == ["paragraph_open", "inline", "paragraph_close"]
    assert {part.type for part in tokens[3].children} <= {"text", "code_inline"}
