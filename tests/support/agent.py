"""The MCP SDK's own client, against Rumen's server."""

import os

from mcp import Client, StdioServerParameters

from rumen.wiring.mcp import build_server
from tests.support.command_line import COMMAND


def agent(db):
    """The server runs in this process, since starting one takes seconds."""
    return Client(build_server(db.settings, db.settings))


def agent_over_stdio(db):
    environment = {**os.environ, "DATABASE_URL": db.url}
    return Client(StdioServerParameters(command=COMMAND[0], args=[*COMMAND[1:], "mcp"], env=environment))


async def call(client, tool, **arguments):
    result = await client.call_tool(tool, arguments)
    assert not result.is_error, result.content
    return result.structured_content
