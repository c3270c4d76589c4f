"""Every command, gathered from the areas' modules."""

import inspect
from functools import cache

from cyclopts import App, Parameter

from crdt_memory import __version__

from . import (
    audit,
    beliefs,
    boards,
    completion,
    deltas,
    demo,
    doctor,
    erase,
    files,
    fleet,
    forgetting,
    fuzz,
    graph,
    guard,
    handoff,
    invites,
    keys,
    leases,
    lessons,
    mcp,
    memories,
    network,
    notes,
    policy,
    reading,
    recall,
    start,
    tokens,
    watch,
)
from .commands import ABOUT

# In the order that their commands are listed.
_AREAS = (
    demo,
    start,
    completion,
    doctor,
    beliefs,
    reading,
    notes,
    recall,
    handoff,
    forgetting,
    memories,
    boards,
    leases,
    graph,
    watch,
    files,
    network,
    fleet,
    keys,
    invites,
    policy,
    lessons,
    guard,
    deltas,
    audit,
    erase,
    mcp,
    tokens,
    fuzz,
)

_EPILOGUE = """\
Examples:
  crdt-memory demo
  crdt-memory believe acme plan pro --confidence 0.9
  crdt-memory get acme plan

`crdt-memory COMMAND --help` gives a command's options and examples."""


@cache
def build_app() -> App:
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
    for area in _AREAS:
        area.register(app)
    return app


def _default_shown(value: object) -> str | None:
    """An option that is off or absent unless given has no default worth printing."""
    absent = value is None or value is False or value == () or value is inspect.Parameter.empty
    return None if absent else str(value)
