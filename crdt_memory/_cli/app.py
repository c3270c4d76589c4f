"""Every command, gathered from the areas' modules."""

import inspect
from functools import cache
from importlib import import_module

from cyclopts import App, Parameter

from crdt_memory import __version__

from .commands import ABOUT

# Each module, and the commands that its `register` adds, in the order that they are listed.
AREAS = {
    "demo": "demo",
    "start": "init status",
    "completion": "completion",
    "doctor": "doctor",
    "beliefs": "believe revise deny relate retract mark-open",
    "reading": "get beliefs claim explain history",
    "notes": "remember observe ingest",
    "recall": "recall context brief",
    "handoff": "handoff resume",
    "forgetting": "archive restore prune",
    "memories": "memories update",
    "boards": "board",
    "leases": "lease",
    "graph": "graph path traverse",
    "watch": "watch",
    "files": "import export",
    "network": "serve sync flush drift",
    "fleet": "members spawn invite join key admit revoke upgrade",
    "keys": "rotate-key move-root recover",
    "invites": "invites withdraw leave",
    "policy": "define alias unalias duplicates trust policy calibrate",
    "lessons": "learn lessons check-action",
    "guard": "guard",
    "deltas": "version delta apply digest",
    "audit": "verify rebuild backup repair",
    "retention": "retain compact",
    "erase": "erase",
    "mcp": "mcp",
    "tokens": "token",
    "fuzz": "fuzz",
}

_EPILOGUE = """\
Examples:
  crdt-memory demo
  crdt-memory believe acme plan pro --confidence 0.9
  crdt-memory get acme plan

`crdt-memory COMMAND --help` gives a command's options and examples."""


def app_for(command: str) -> App:
    """An app that can run this command, for which no other area's module is imported."""
    area = next((area for area, names in AREAS.items() if command in names.split()), None)
    return build_app(None if area == "completion" else area)


@cache
def build_app(only: str | None = None) -> App:
    """With the commands of every area, or of `only` one."""
    app = App(
        name="crdt-memory",
        help="Shared memory for a fleet of AI agents: signed, replicated beliefs with no server.",
        help_epilogue=_EPILOGUE,
        help_format="plaintext",
        version=__version__,
        default_parameter=Parameter(show_default=_default_shown),
        suppress_keyboard_interrupt=False,
    )
    app["--help"].group = app["--version"].group = ABOUT
    for area in [only] if only else AREAS:
        import_module(f".{area}", __package__).register(app)
    return app


def _default_shown(value: object) -> str | None:
    """An option that is off or absent unless given has no default worth printing."""
    absent = value is None or value is False or value == () or value is inspect.Parameter.empty
    return None if absent else str(value)
