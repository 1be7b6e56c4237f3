"""`rumen scan`, and what works after it with no settings at all."""

import asyncio
import json
import os
from pathlib import Path

from mcp import Client, StdioServerParameters

from tests.support.agent import call
from tests.support.command_line import COMMAND, cli
from tests.wiring.support import TIMEOUT

SERVERS = Path(__file__).parents[2] / "deploy/claude-code/plugin/.mcp.json"


def test_one_command_leads_to_a_brief_and_the_plugin_needs_no_more(machine, monkeypatch, tmp_path):
    monkeypatch.setenv("HOME", str(tmp_path))
    for name in ("RUMEN_DATABASE_URL", "CLAUDE_CONFIG_DIR", "CODEX_HOME", "GEMINI_CLI_HOME"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("DATABASE_URL", machine.db.url)  # an application's
    nothing = cli("scan")
    assert (nothing.code, "--source" in nothing.err) == (2, True)

    machine.transcripts = tmp_path / ".claude/projects"
    machine.meet()
    scan = cli("scan")

    assert scan.code == 0
    assert f"3 sessions: {TIMEOUT.error}\nNow comparing" in scan.err
    assert TIMEOUT.remedy in scan.out
    assert cli("--local", "related", TIMEOUT.error, "--json").json["matches"][0]["remedy"] == TIMEOUT.remedy

    async def talk():
        arguments = [*COMMAND[1:], *json.loads(SERVERS.read_text())["mcpServers"]["rumen"]["args"]]
        async with Client(
            StdioServerParameters(command=COMMAND[0], args=arguments, env=dict(os.environ))
        ) as client:
            found = await call(client, "find_prior_art", text=TIMEOUT.error)
            brief = await call(client, "get_brief")
            await call(client, "give_feedback", id=brief["insights"][0]["id"], verdict="dismiss")
            return found

    assert asyncio.run(talk())["matches"][0]["remedy"] == TIMEOUT.remedy
    assert cli("--local", "insights", "--state", "dismissed", "--json").json["insights"]
    assert machine.db.jobs() == []
