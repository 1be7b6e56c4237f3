"""What people and other programs read: the brief, the MCP server, exports."""
