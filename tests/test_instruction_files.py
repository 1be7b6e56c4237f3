"""Who loads which instruction file, and what counts as holding a line."""

import os

import pytest

from rumen.instruction_files import AGENTS, holds_line, loaded_files, loaded_text


@pytest.fixture
def shop(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    for variable in ("XDG_CONFIG_HOME", "CLAUDE_CONFIG_DIR", "CODEX_HOME", "GEMINI_CLI_HOME"):
        monkeypatch.delenv(variable, raising=False)
    (tmp_path / "shop/.git").mkdir(parents=True)
    return tmp_path / "shop"


def save(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(text.encode())


def names(agent, shop, below=""):
    return {os.path.relpath(path, shop) for path in loaded_files(agent, str(shop / below))}


@pytest.mark.parametrize(
    ("present", "claude", "codex", "gemini", "opencode"),
    [
        ("AGENTS.md", "AGENTS.md", "AGENTS.md", "", "AGENTS.md"),
        ("CLAUDE.md GEMINI.md", "CLAUDE.md", "", "GEMINI.md", "CLAUDE.md"),
        ("AGENTS.md CLAUDE.md", "CLAUDE.md", "AGENTS.md", "", "AGENTS.md"),
        ("AGENTS.md CLAUDE.local.md", "CLAUDE.local.md", "AGENTS.md", "", "AGENTS.md"),
        ("AGENTS.md .claude/CLAUDE.md", ".claude/CLAUDE.md", "AGENTS.md", "", "AGENTS.md"),
        ("AGENTS.md .claude/rules/a/b.md", "AGENTS.md .claude/rules/a/b.md", "AGENTS.md", "", "AGENTS.md"),
        ("AGENTS.md AGENTS.override.md", "AGENTS.md", "AGENTS.override.md", "", "AGENTS.md"),
        ("AGENTS.local.md GEMINI.local.md .gemini/GEMINI.md ../AGENTS.md web/CLAUDE.md", "", "", "", ""),
        ("AGENTS.md ../CLAUDE.md", "../CLAUDE.md", "AGENTS.md", "", "AGENTS.md"),
        ("../.claude/CLAUDE.md", "../.claude/CLAUDE.md", "", "", "../.claude/CLAUDE.md"),
        ("../.claude/rules/a.md ../.claude/AGENTS.md", "../.claude/rules/a.md", "", "", ""),
        ("../.codex/AGENTS.md ../.gemini/GEMINI.md", "", "../.codex/AGENTS.md", "../.gemini/GEMINI.md", ""),
        (
            "../.claude/CLAUDE.md ../.config/opencode/AGENTS.md",
            "../.claude/CLAUDE.md",
            "",
            "",
            "../.config/opencode/AGENTS.md",
        ),
    ],
)
def test_each_agent_loads_its_own_files(shop, present, claude, codex, gemini, opencode):
    save(shop, dict.fromkeys(present.split(), "Be brief."))
    expected = [set(files.split()) for files in (claude, codex, gemini, opencode)]
    assert [names(agent, shop) for agent in AGENTS] == expected
    assert names(None, shop) == set().union(*expected)


def test_parent_folders_count_up_to_the_checkout_that_the_agent_is_in(shop):
    tree = ".trees/x"
    save(
        shop,
        {"AGENTS.md": "Main.", "web/AGENTS.md": "Web.", f"{tree}/.git": "", f"{tree}/AGENTS.md": "Tree."},
    )
    assert names("codex", shop, "web/src") == {"AGENTS.md", "web/AGENTS.md"}
    assert loaded_text("codex", str(shop / tree), str(shop)) == "Tree."


def test_geminis_memory_counts_for_its_own_project(shop):
    for name, root in (("a", shop), ("b", shop.parent / "mail")):
        save(shop.parent / ".gemini/tmp" / name, {".project_root": f"{root}\n", "memory/MEMORY.md": name})
    assert loaded_text("gemini", str(shop)) == "a"


@pytest.mark.parametrize(
    ("text", "follows"),
    [
        ("@docs/a.md", True),
        ("\ufeff@./docs/a.md\r\n", True),
        ("- See @docs/a.md#top for more", True),
        ("@~/shop/docs/a.md", True),
        ("Use `<!--` here.\n@docs/a.md", True),
        ("```\ncode\n```\n@docs/a.md", True),
        ("Write `see @docs/a.md there`", False),
        ("````md\n```\n@docs/a.md\n```\n````", False),
        ("~~~\r\n@docs/a.md\r\n~~~", False),
        ("<!--\n@docs/a.md\n-->", False),
        ("me@docs/a.md", False),
    ],
)
def test_an_import_is_followed_unless_it_is_code_or_a_comment(shop, text, follows):
    save(shop, {"CLAUDE.md": text, "GEMINI.md": text, "AGENTS.md": text, "docs/a.md": "Deep."})
    following = {agent for agent in AGENTS if "Deep." in loaded_text(agent, str(shop))}
    assert following == ({"claude", "gemini"} if follows else set())


def test_imports_end_at_a_depth_a_circle_and_what_is_no_file(shop):
    save(shop, {f"{number}.md": f"@{number + 1}.md @CLAUDE.md" for number in range(1, 9)})
    save(shop, {"CLAUDE.md": f"@1.md @pipe @.git @missing.md @a\0b @{'x' * 5000}"})
    os.mkfifo(shop / "pipe")
    assert names("claude", shop) == {"CLAUDE.md", "1.md", "2.md", "3.md", "4.md"}


def test_what_never_reaches_the_model_is_not_loaded(shop):
    save(
        shop,
        {".claude/rules/web.md": "---\npaths:\n  - web/**\n---\nWeb only.", "CLAUDE.md": "<!-- Old. -->"},
    )
    save(shop, {"AGENTS.md": "Filler.\n" * 5000 + "Last."})
    assert not loaded_text("claude", str(shop)).strip()
    assert "Last." not in loaded_text("codex", str(shop))
    assert "Last." in loaded_text("opencode", str(shop))


@pytest.mark.parametrize(
    ("text", "held"),
    [
        ("- Run `make gen` before you don't build.", True),
        ("# A\r\n\r\n  12) RUN make gen before you don’t build\r\nMore", True),
        ("> * **Run** `make gen`\n>   before you _don't_ build!", True),
        ("Be brief. Run `make gen` before you don't build. Be kind.", True),
        ("- In shop, mail: Run `make gen` before you don't build.", True),
        ("Never run `make gen` before you don't build.", False),
        ("Run `make gen` before you don't build the docs.", False),
        ("Run `make gen` before you don't build.sh", False),
        ("Run `make gen-all` before you don't build.", False),
        ("", False),
    ],
)
def test_a_line_is_held_in_any_layout_but_only_whole(text, held):
    assert holds_line(text, "Run `make gen` before you don't build.") == held


def test_no_text_holds_an_empty_line():
    assert not holds_line("Be brief.\n\n", "")
