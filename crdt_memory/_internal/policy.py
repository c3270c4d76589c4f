"""What the fleet's policy says of an origin or a member."""

from crdt_memory._memory import Memory
from crdt_memory._model.op import name_hash
from crdt_memory._store import arguments
from crdt_memory._view import View
from crdt_memory_integrity import origins
from crdt_memory_integrity.names import CONTROL, PRIVATE


def is_trusted(view: View, origin: str) -> bool:
    with view._viewpoint.read() as lens:
        return lens.rules.trusts(origin)


def is_models_word(view: View) -> bool:
    """Whether the view writes for everybody, under a model's origin."""
    return not view._viewpoint.scope and origins.is_model(view._viewpoint.origin)


def is_owner(view: View, origin: str, predicate: str) -> bool:
    with view._viewpoint.read() as lens:
        owners = lens.rules.definition(arguments.name("predicate", predicate)).owners
        return name_hash(lens.rules.fleet, origin) in (owners or ())


def spaces_read(memory: Memory, key: str, space: str) -> set[str]:
    """Which of `space`, and of the shared spaces that hold entries here, a member may read."""
    replica = memory._replica
    with replica.db.read():
        reads = replica.control().reads
        spaces = {space, *replica.log.spaces()} - {CONTROL, PRIVATE}
    return {each for each in spaces if reads(bytes.fromhex(key), each)}
