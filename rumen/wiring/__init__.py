"""Rumen inside an agent: the hook, its table and the MCP server."""
