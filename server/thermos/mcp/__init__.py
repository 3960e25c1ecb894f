"""Connections to MCP servers. The only importer of the MCP SDK."""
