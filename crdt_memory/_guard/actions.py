"""`check_action`: where each identifier in a tool call came from."""

from typing import Any

from crdt_memory._beliefs.lens import Lens
from crdt_memory._beliefs.viewpoint import Viewpoint
from crdt_memory._beliefs.wording import statement
from crdt_memory._store import arguments, text_index
from crdt_memory._store.log import among
from crdt_memory._store.op import Op
from crdt_memory._store.text import PASSAGES_MAX, fold

from .identifiers import in_arguments, mentions
from .records import ActionCheck


def check_action(viewpoint: Viewpoint, call: Any, request: object) -> ActionCheck:
    asked = arguments.text("request", request)
    paths: dict[str, str] = {}
    for identifier, path in in_arguments(call):
        paths.setdefault(arguments.text("argument", identifier), path)
    sources = {}
    with viewpoint.read() as lens:
        for identifier in paths:
            if source := "request" if mentions(asked, identifier) else _vouched(lens, identifier):
                sources[identifier] = source
    unexplained = tuple(identifier for identifier in paths if identifier not in sources)
    return ActionCheck(unexplained=unexplained, sources=sources, paths=paths)


def _vouched(lens: Lens, identifier: str) -> str | None:
    """The id of a trusted claim that gives the identifier, if there is one."""
    rows = text_index.phrase_counts(lens.replica.db.sql, fold(identifier).replace("\0", " "))
    numbers = {row // PASSAGES_MAX for row in rows}
    ops = lens.load("n IN carray(?)", among(numbers)) if numbers else []
    for op in sorted(ops, key=lambda op: op.id):
        if _is_believed(lens, op) and mentions(statement(op.body), identifier):
            return op.id.hex()
    return None


def _is_believed(lens: Lens, op: Op) -> bool:
    """A value that was denied, replaced or outvoted vouches for nothing."""
    if not (lens.counts(op) and lens.trusted(op) and lens.live(op)):
        return False
    name = lens.slots.name_of(op) if op.kind == "claim" else None
    if name is None:
        return True
    belief = lens.belief(name)
    return belief is not None and any(op.id.hex() in held.claims for held in belief.support)
