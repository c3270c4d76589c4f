"""Bearer tokens, which the HTTP API, the MCP server and the CLI share."""

from crdt_memory._internal.tokens import Role, Token, Tokens, view_for

__all__ = ["Role", "Token", "Tokens", "view_for"]
