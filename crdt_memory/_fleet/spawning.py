"""Making a new agent on this machine: its key, its grant and its first copy of the log."""

from pathlib import Path

from crdt_memory._store import directory
from crdt_memory._store.delta import apply_delta, decode_version, encode_delta, encode_version
from crdt_memory._store.replica import Replica
from crdt_memory_integrity.names import CONTROL
from crdt_memory_integrity.ops import Body

from . import membership, releases


def spawn(parent: Replica, where: Path, name: str, terms: Body) -> Replica:
    """Each step can be repeated, so a spawn that was cut short is finished by the next."""
    if not directory.holds_replica(where):
        with parent.db.read():
            parent.grant_for(CONTROL)
    child = Replica.open(where, fleet=parent.fleet, durable=parent.db.durable)
    child.embedder, child.reranker = parent.embedder, parent.reranker
    try:
        key = child.key.public
        if key in parent.control().names:
            membership.check_granted(parent, key, terms)
        else:
            membership.admit(parent, key, name, terms)
        releases.learn(parent, [releases.own_statement(child)])
        _copy_log(parent, child)
    except BaseException:
        child.close()
        raise
    return child


def _copy_log(parent: Replica, child: Replica) -> None:
    control = parent.control()
    with parent.db.read():
        held = sorted(set(parent.log.spaces()) - {CONTROL})
    spaces = [space for space in held if control.reads(child.key.public, space)]
    since = decode_version(parent, encode_version(child))
    apply_delta(child, encode_delta(parent, since, spaces))
