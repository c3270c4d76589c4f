"""Keeping the founder's key, the root, in a recovery file and in no replica's directory.

The root stays a member, for it must be able to sign again. An `offline` policy op tells the others
not to wait for it. The file is always on disk first, so no crash can lose the key.
"""

import os
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from crdt_memory._errors import Denied, Invalid
from crdt_memory._store import directory
from crdt_memory._store.replica import Replica
from crdt_memory_integrity.control_state import OFFLINE
from crdt_memory_integrity.keys import KEY_BYTES, SigningKey
from crdt_memory_integrity.names import CONTROL
from crdt_memory_integrity.ops import Body

from . import recovery_file
from .departure import change_key
from .membership import admit
from .policy_writer import set_policy

ROOT_NAME = "root"


def found(where: Path, name: str, file: Path, passphrase: str) -> bool:
    """Found a fleet whose root is in `file`, with `where` as its admin. False if that was done."""
    _check_apart(where, file)
    if os.path.lexists(file) != directory.holds_replica(where):
        # Founding again under an old root would make a second history of a fleet that exists.
        raise Invalid(
            f"{file} exists, and there is no replica in {where}. Nothing was changed.\n"
            "hint: for a new fleet, name a new file. To get an admin of that file's fleet, run "
            "`crdt-memory recover` on one of its replicas."
            if os.path.lexists(file)
            else f"There is a replica in {where} already. Nothing was changed.\n"
            "hint: `crdt-memory move-root` moves a founder's key to a recovery file."
        )
    if directory.holds_replica(where):
        root = recovery_file.read(file, passphrase)
    else:
        root = SigningKey(os.urandom(KEY_BYTES))
        directory.ensure_key(where)  # A directory that is of no use must not leave a file behind.
        recovery_file.write(file, root, passphrase)
    with closing(Replica.open(where, fleet=root.public, durable=True)) as replica:
        admin = replica.key.public
        with replica.db.write(), signing_as(replica, root):
            if admin == root.public:
                raise Invalid(
                    f"The founder's key is still in {where}.\nhint: run `crdt-memory move-root`."
                )
            if replica.log.heads(CONTROL, root.public):
                return False
            founding = replica.draft(CONTROL, {"kind": "found", "name": ROOT_NAME})
            replica.append(CONTROL, [founding], level=replica.world.level)
            _hand_over(replica, admin, name, {})
    return True


def move(replica: Replica, file: Path, passphrase: str) -> bool:
    """Move a founder's key to `file`, and go on as an admin in its voice. False if that was done.

    A rotation would not do: the new key would be a root as well, and the old one none.
    """
    assert replica.path is not None
    _check_apart(replica.path, file)
    root, control = replica.key, replica.control()
    stored = recovery_file.read(file, passphrase) if os.path.lexists(file) else None
    if not is_root(replica, root.public):
        if (
            stored
            and control.is_offline(stored.public)
            and replica.voice() in _voices(replica, stored)
        ):
            return False
        raise Denied(
            "This replica does not have the founder's key.\nhint: run this on the founder's."
        )
    replica.require_level(2, "Moving the founder's key")
    if stored is None:
        recovery_file.write(file, root, passphrase)
    elif stored.public != root.public:
        raise Invalid(f"{file} holds another key. Nothing was changed.\nhint: name a new file.")
    new, terms = SigningKey(replica.world.random(KEY_BYTES)), {"voice": replica.signer()}
    change_key(
        replica, new, lambda: _hand_over(replica, new.public, control.names[root.public], terms)
    )
    return True


def unlock(replica: Replica, file: Path, passphrase: str) -> SigningKey:
    """The key in a recovery file, if it is the root of this replica's fleet."""
    root = recovery_file.read(file, passphrase)
    control = replica.control()
    if root.public not in control.names:
        raise Invalid(
            f"{file} is another fleet's, as far as this replica knows. Nothing was changed.\n"
            "hint: check --dir. If the founder had rotated its key, sync this replica first."
        )
    if not is_root(replica, root.public):
        raise Denied(
            f"The key in {file} is not the founder's present one. Nothing was changed.\n"
            "hint: use the latest recovery file. If there is no other, a copy of the founder's key "
            "has rotated it: found a new fleet."
        )
    if not control.is_offline(root.public):
        raise Invalid(
            "This replica has not heard that the founder's key was moved, so it is too far "
            "behind. Nothing was changed.\n"
            "hint: sync it, or use another. If `move-root` or `init` was cut short, run it again."
        )
    return root


def is_root(replica: Replica, key: bytes) -> bool:
    control = replica.control()
    return any(control.depths[grant.id] == 0 for grant in control.members.get(key, ()))


@contextmanager
def signing_as(replica: Replica, root: SigningKey) -> Iterator[None]:
    """Sign with a key that is never stored. No other thread may be using this `Replica`."""
    own, replica.key = replica.key, root
    try:
        yield
    finally:
        replica.key = own


def _hand_over(replica: Replica, admin: bytes, name: str, terms: Body) -> None:
    admit(replica, admin, name, {"role": "admin", **terms})
    set_policy(replica, OFFLINE, {replica.key.public: True})


def _voices(replica: Replica, key: SigningKey) -> set[str | bytes]:
    return {grant.voice or grant.key for grant in replica.control().members.get(key.public, ())}


def _check_apart(where: Path, file: Path) -> None:
    if file.resolve().is_relative_to(where.resolve()):
        raise Invalid(
            "The recovery file would be lost or stolen with the replica's directory.\n"
            "hint: put it elsewhere, such as on a removable disk."
        )
