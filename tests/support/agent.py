"""The MCP SDK's own client, against the real `rumen mcp` process."""

import os
from contextlib import asynccontextmanager

from mcp import Client, StdioServerParameters

from tests.support.command_line import COMMAND


@asynccontextmanager
async def agent(db):
    environment = {**os.environ, "DATABASE_URL": db.url}
    async with Client(
        StdioServerParameters(command=COMMAND[0], args=[*COMMAND[1:], "mcp"], env=environment)
    ) as client:
        yield client


async def call(client, tool, **arguments):
    result = await client.call_tool(tool, arguments)
    assert not result.is_error, result.content
    return result.structured_content
