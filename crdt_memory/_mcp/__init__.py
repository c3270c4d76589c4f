"""A view's verbs as MCP tools. All modules but `clients` and `running` need the `mcp` extra."""
