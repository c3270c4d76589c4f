"""The configuration with which common clients start the server."""

import json
import os
import shlex
import subprocess
import sys
from dataclasses import dataclass
from typing import Literal

Client = Literal["claude-desktop", "claude-code", "cursor", "vscode", "codex"]

_NAME = "crdt-memory"


@dataclass(frozen=True, slots=True)
class Configuration:
    client: Client
    where: str
    """What to do with the text."""
    text: str
    command: str
    args: list[str]


def configuration(client: Client, arguments: list[str]) -> Configuration:
    """Clients start servers with their own PATH and working directory, so neither is relied on."""
    # A virtual environment's Python is a link, and must not be resolved. -P keeps a project's own
    # modules, in the client's working directory, from being imported in place of ours.
    command, args = os.path.abspath(sys.executable), ["-P", "-m", "crdt_memory", "mcp", *arguments]
    entry = {"command": command, "args": args}
    match client:
        case "claude-desktop":
            where = "Add this to claude_desktop_config.json (Settings > Developer > Edit Config)."
            text = _json({"mcpServers": {_NAME: entry}})
        case "cursor":
            where = "Add this to ~/.cursor/mcp.json, or a project's .cursor/mcp.json."
            text = _json({"mcpServers": {_NAME: entry}})
        case "vscode":
            where = "Add this to a workspace's .vscode/mcp.json."
            text = _json({"servers": {_NAME: {"type": "stdio", **entry}}})
        case "claude-code":
            where = "Run this command."
            join = subprocess.list2cmdline if os.name == "nt" else shlex.join
            text = join(["claude", "mcp", "add", "--scope", "user", _NAME, "--", command, *args])
        case "codex":
            where = "Add this to ~/.codex/config.toml."
            listed = ", ".join(map(_toml, args))
            text = f"[mcp_servers.{_NAME}]\ncommand = {_toml(command)}\nargs = [{listed}]\n"
            text += "required = true  # Otherwise Codex waits one second, then goes on without it."
    return Configuration(client, where, text, command, args)


def _json(value: object) -> str:
    return json.dumps(value, indent=2)


def _toml(text: str) -> str:
    """A basic string. JSON's will not do: TOML has no surrogate pairs."""
    quoted = text.replace("\\", "\\\\").replace('"', '\\"')
    return '"' + "".join(c if " " <= c <= "~" else f"\\U{ord(c):08X}" for c in quoted) + '"'
