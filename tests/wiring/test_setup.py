"""`rumen setup` changes only what it says, and `--remove` takes just that out again."""

import json
import signal
import sqlite3
import sys
import tomllib
from contextlib import closing

import pexpect
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rumen.wiring import json_text
from rumen.wiring.agents import agent_named, codex
from rumen.wiring.edits import Launcher
from rumen.wiring.setup import all_agents, apply, calls_this_rumen, is_wired, runs_from_a_cache, switched_off
from rumen.wiring.table_reader import SCHEMA
from tests.support.command_line import cli
from tests.wiring.support import TIMEOUT, failure, told

RUMEN = Launcher(("/opt/my tools/rumen",), has_mcp=True)
THEIR_HOOK = '{"hooks": [{"type": "command", "command": "rumen hook || true"}]}'
SETTINGS = [
    "",
    "{}",
    '{"hooks": {}, "mcpServers": {}}\n',
    '{\n  "hooks": {\n    "SessionEnd": []\n  }\n}\n',
    '\ufeff// Mine\r\n{\r\n\t"a": "http://b/*c*/é", /* why */\r\n\t"n": 1.50 // last, }\r\n}\r\n',
    "{\n  // nothing yet\n}",
    f'{{\n    "hooks": {{"SessionStart": [{THEIR_HOOK}]}},\n    "mcpServers": {{"rumen": {{}}}}\n}}',
]


@pytest.fixture
def home(tmp_path, monkeypatch):
    """Of a user with no settings, and no agent's program."""
    (home := tmp_path / "home").mkdir()
    monkeypatch.setenv("HOME", str(home))
    monkeypatch.setenv("XDG_CONFIG_HOME", str(home / ".config"))
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / "data"))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setenv("PATH", "/usr/bin:/bin")
    monkeypatch.setattr("shutil.which", lambda name, **_: None)
    monkeypatch.delenv("RUMEN_DATABASE_URL", raising=False)
    return home


@pytest.fixture
def history(machine, home):
    machine.transcripts = home / ".claude/projects"
    machine.meet()
    return machine


def files(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def save(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    return path


def wire(name, rumen=RUMEN, **how):
    return apply(agent_named(name).edits(rumen), **how)


def test_with_no_settings_each_agent_is_wired_and_left_as_it_was(home):
    for agent in all_agents():
        assert not is_wired(agent)
        assert wire(agent.NAME).changes
        assert is_wired(agent)
        assert not wire(agent.NAME).changes
    for agent in all_agents():
        wire(agent.NAME, remove=True)
    assert files(home) == {}
    assert not (home / ".claude/skills").exists()


@pytest.mark.parametrize("text", SETTINGS)
def test_json_settings_keep_every_byte(home, text):
    file = save(home / ".gemini/settings.json", text)
    before = json_text.loads(text.lstrip("\ufeff") or "{}")
    assert not wire("gemini").problems
    after = json_text.loads(file.read_text("utf-8-sig"))
    assert after["hooks"]["SessionStart"][:-1] == before.get("hooks", {}).get("SessionStart", [])
    assert after["hooks"]["AfterTool"][0]["hooks"][0]["command"].startswith("'/opt/my tools/rumen' hook")
    assert after["mcpServers"]["rumen"] == before.get("mcpServers", {}).get("rumen", RUMEN.server())
    assert not wire("gemini").changes
    wire("gemini", remove=True)
    assert file.read_bytes() == text.encode()


@pytest.mark.parametrize(
    "text",
    ["", 'model = "x" # mine', '# Mine\r\n[mcp_servers.a]\r\ncommand = "a"\r\n\r\n[b]\r\nc = 1\r\n'],
)
def test_codexs_settings_keep_every_byte_and_get_no_trust(home, text):
    file = save(home / ".codex/config.toml", text)
    wire("codex")
    assert tomllib.loads(file.read_text())["mcp_servers"]["rumen"] == RUMEN.server()
    assert "trust" not in file.read_text()
    assert not wire("codex").changes
    wire("codex", remove=True)
    assert file.read_bytes() == text.encode()


def test_what_was_added_since_stays_and_a_moved_rumen_replaces_its_entries(home):
    wire("codex")
    hooks, config = home / ".codex/hooks.json", home / ".codex/config.toml"
    settings = json.loads(hooks.read_text())
    settings["hooks"]["SessionEnd"][0]["hooks"].append(mine := {"type": "command", "command": "say bye"})
    settings["hooks"]["PostToolUse"].append(json.loads(THEIR_HOOK))
    hooks.write_text(json.dumps(settings, indent=4))
    config.write_text(config.read_text() + '\n# Later\n[hooks.state.a]\ntrusted_hash = "b"\n')

    wire("codex", Launcher(("/new/rumen",), has_mcp=True))
    assert "my tools" not in hooks.read_text() + config.read_text()
    assert hooks.read_text().count("/new/rumen") == len(codex.HOOKS) + len(codex.FOR_CHECKS)
    wire("codex", remove=True)
    left = {"PostToolUse": [json.loads(THEIR_HOOK)], "SessionEnd": [{"hooks": [mine]}]}
    assert json.loads(hooks.read_text()) == {"hooks": left}
    assert config.read_text() == '# Later\n[hooks.state.a]\ntrusted_hash = "b"\n'


@pytest.mark.parametrize(
    ("agent", "name", "content", "cause"),
    [
        ("claude", ".claude/settings.json", '{\n"a": 1,\n}', "not valid JSON"),
        ("claude", ".claude/settings.json", "[]", "no JSON object"),
        ("claude", ".claude/settings.json", '{"hooks": {"SessionEnd": {}}}', "no list"),
        ("claude", ".claude/skills/rumen/.mcp.json", "{}", "not Rumen's"),
        ("gemini", ".gemini/settings.json", "{}".encode("utf-16"), "not UTF-8"),
        ("codex", ".codex/config.toml", "a = 1\nb = ", "line 2 is not valid TOML"),
        ("opencode", ".config/opencode/plugins/rumen.js", "// Mine", "not Rumen's"),
    ],
)
def test_a_file_that_cannot_be_kept_safely_is_left_alone(home, agent, name, content, cause):
    before = save(home / name, content).read_bytes()
    (problem,) = wire(agent).problems
    assert (name in problem, cause in problem) == (True, True)
    wire(agent, remove=True)
    assert files(home) == {home / name: before}


def test_a_link_and_a_mode_are_kept(home):
    save(target := home / "dotfiles/claude.json", "{}").chmod(0o640)
    (home / ".claude").mkdir()
    (link := home / ".claude/settings.json").symlink_to(target)
    wire("claude")
    assert (link.is_symlink(), target.stat().st_mode & 0o777) == (True, 0o640)
    assert "SubagentStart" in target.read_text()


@pytest.mark.parametrize("rumen", [RUMEN, Launcher(("/new/rumen",), has_mcp=True)])
def test_a_timeout_and_a_server_that_was_switched_off_stay_so(home, rumen):
    wire("codex")
    wire("gemini")
    changes = {
        home / ".codex/hooks.json": ('"timeout": 3', '"timeout": 2'),
        home / ".codex/config.toml": ("\ncommand", "\nenabled = false\ncommand"),
        home / ".gemini/settings.json": ('"args"', '"trust": false, "args"'),
    }
    for file, (old, new) in changes.items():
        file.write_text(file.read_text().replace(old, new))
    assert bool(wire("codex", rumen).changes + wire("gemini", rumen).changes) == (rumen != RUMEN)
    assert '"timeout": 3' not in (home / ".codex/hooks.json").read_text()
    assert "enabled = false" in (home / ".codex/config.toml").read_text()
    assert '"trust": false' in (home / ".gemini/settings.json").read_text()
    assert all(rumen.program[0] in file.read_text() for file in changes)


def test_removal_covers_each_profile_keeps_a_later_link_and_names_another_rumen(home, monkeypatch):
    with monkeypatch.context() as at_work:
        at_work.setenv("CLAUDE_CONFIG_DIR", str(home / "work"))
        wire("claude")
    wire("claude")
    link = home / ".claude/settings.json"
    link.symlink_to(target := link.rename(home / "dotfile.json"))
    assert "the hooks of '/opt/my tools/rumen'" in cli("setup", "--remove", "--yes").err
    assert (link.is_symlink(), json.loads(target.read_text())) == (True, {})
    assert not [*files(home / "work"), *home.rglob("rumen")]


@pytest.mark.parametrize(
    ("name", "off", "on"),
    [
        ("claude", {"disableAllHooks": True}, {"disableAllHooks": False}),
        ("gemini", {"hooksConfig": {"enabled": False}}, {"hooksConfig": {"enabled": True}}),
    ],
)
def test_hooks_that_are_switched_off_are_noticed_and_a_projects_file_wins(home, monkeypatch, name, off, on):
    agent, own, projects = (
        agent_named(name),
        home / f".{name}/settings.json",
        home / f"shop/.{name}/settings.json",
    )
    monkeypatch.chdir(save(projects, "{}").parent.parent)
    for file, settings, is_off in ((own, off, True), (projects, on, False), (projects, off, True)):
        save(file, json.dumps(settings))
        assert (str(file) in switched_off(agent)) == bool(switched_off(agent)) == is_off


def test_the_last_copy_of_the_rules_is_not_overwritten(home, tmp_path):
    (home / ".claude").mkdir()
    with closing(
        sqlite3.connect(table := save(tmp_path / "cache/rumen/databases/local/hook.sqlite", ""))
    ) as db:
        db.executescript(f"""{SCHEMA} INSERT INTO about VALUES ('{{"format": 1}}');
            INSERT INTO rules VALUES ('1', 'shop', 'Keep prices in cents.')""")
    before, done = table.read_bytes(), cli("setup", "--yes")
    assert (done.code, table.read_bytes(), files(home)) == (2, before, {})
    assert "shop: Keep prices in cents." in done.err


def test_ctrl_c_while_it_reads_wires_nothing(history, home, monkeypatch):
    monkeypatch.setenv("RUMEN_DATABASE_URL", history.db.url)
    before = files(home)
    with monkeypatch.context() as impatient:
        impatient.setattr("rumen.cli.run_commands._print_snags", lambda _: signal.raise_signal(signal.SIGINT))
        assert (cli("setup", "--yes").code, files(home)) == (1, before)
    again = cli("setup", "--yes")
    assert (again.code, "Read 0 new" in again.err, is_wired(agent_named("claude"))) == (0, False, True)


def test_a_read_only_file_is_left_alone_even_by_root(home):
    (file := save(home / ".gemini/settings.json", "{}")).chmod(0o444)
    (problem,) = wire("gemini").problems
    assert ("read-only" in problem, file.read_text()) == (True, "{}")


def test_a_rumen_in_a_cache_wires_nothing(home, monkeypatch):
    (home / ".codex").mkdir()
    monkeypatch.setattr(sys, "prefix", str(save(home / "uv/archive/env/CACHEDIR.TAG", "").parent))
    assert not runs_from_a_cache()
    save(home / "uv/CACHEDIR.TAG", "")
    before, refused = files(home), cli("setup", "--yes")
    assert (refused.code, "uv tool install" in refused.err, files(home)) == (2, True, before)


def test_each_agents_wiring_shows_that_rumen_has_moved(home, monkeypatch):
    here = Launcher(("/o'h mé/rumen",))
    monkeypatch.setattr("rumen.wiring.setup.launcher", lambda: here)
    for agent in all_agents():
        wire(agent.NAME, Launcher(here.program, ("--local",)))
        assert calls_this_rumen(agent)
        wire(agent.NAME, Launcher(("/old/o'h mé/rumen",)))
        assert not calls_this_rumen(agent)


KEYS = st.text('a"/\\*,}', max_size=3)
VALUES = st.recursive(
    KEYS | st.none(),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(KEYS, inner, max_size=2),
    max_leaves=5,
)


@given(st.dictionaries(KEYS, VALUES, max_size=3), VALUES, st.sampled_from([None, 2, "\t"]))
def test_removing_what_was_appended_gives_the_text_back(settings, value, indent):
    text = json.dumps(settings, indent=indent).replace("\n", ' // "a": [\n')
    longer = json_text.append(text, (), "new", value)
    assert json_text.loads(longer) == settings | {"new": value}
    assert json_text.remove(longer, ("new",)) == text


def test_one_command_leads_to_proposals_and_plain_commands_follow(history, home, make_db, monkeypatch):
    assert cli("brief").code == 2
    monkeypatch.setenv("DATABASE_URL", (application := make_db("empty", migrated=False)).url)
    before = files(home)
    done = cli("setup", "--yes", "--learn", "claude", env={"RUMEN_EXCLUDE_PROJECTS": "diary"})

    assert done.code == 0, done
    assert done.out.splitlines()[-1] == "Rumen proposes 1 rule. Next: `rumen review --all-projects`"
    assert all(str(path) in done.err for path in files(home).keys() - before)
    assert told(failure()) == ""
    assert cli("rules", "accept", cli("rules", "--all-projects", "--json").json["rules"][0]["id"]).code == 0
    assert TIMEOUT.remedy in told(failure())
    assert told(failure(folder="/code/diary")) == ""
    assert 'RUMEN_LEARN="claude"' in (home / ".config/rumen/rumen.env").read_text()
    assert application.value("SELECT to_regclass('rumen_jobs')") is None
    checks = {check["name"]: check["detail"] for check in cli("doctor", "--json").json["checks"]}
    assert checks["agent_claude"] == "Claude Code is wired. Its hook has not run yet."
    wire("claude")
    assert "wired to a Rumen elsewhere" in cli("doctor").out

    assert cli("setup", "--remove", "--yes").code == 0
    assert files(home) == before
    monkeypatch.delenv("DATABASE_URL")
    assert len(cli("rules", "--all-projects", "--json").json["rules"]) == 1


def test_with_mnestra_it_shows_the_migration_and_asks_first(history, home, make_db, monkeypatch):
    db, before = make_db(migrated=False), files(home)
    monkeypatch.setenv("DATABASE_URL", db.url)
    unasked = cli("setup")
    assert (unasked.code, "--yes" in unasked.err, "0001  " in unasked.err) == (2, True, True)
    terminal = pexpect.spawn(sys.executable, ["-m", "rumen", "setup"], timeout=120)
    terminal.expect_exact("Go ahead?")
    terminal.sendline("")
    terminal.expect_exact("Nothing was changed.")
    terminal.close()
    assert (files(home), db.value("SELECT to_regclass('rumen_jobs')")) == (before, None)

    assert cli("setup", "--yes", "--json").json["proposals"] == 1
    assert cli("setup", "--yes", "--json").json["changed"] == []
    monkeypatch.delenv("DATABASE_URL")  # as in an agent that a launcher started
    assert told(failure()) == ""
    assert cli("rules", "accept", cli("rules", "--all-projects", "--json").json["rules"][0]["id"]).code == 0
    assert TIMEOUT.remedy in told(failure())
    (home / ".config/rumen/rumen.env").unlink()
    assert cli("brief").code == 2


def test_a_machine_with_no_history_is_wired_and_one_bad_file_stops_no_other(home):
    assert "was found" in cli("setup", "--yes").err
    save(home / ".gemini/settings.json", "{oops")
    (home / ".codex").mkdir()
    done = cli("setup", "--yes")
    assert done.code == 1
    for words in (
        "settings.json was left alone: line 1",
        "Wired Codex.",
        "whether to trust",
        "no history yet",
    ):
        assert words in done.out
