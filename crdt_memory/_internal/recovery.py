"""The recovery file, for `init`, `move-root` and `recover`."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from crdt_memory._errors import Invalid
from crdt_memory._fleet import membership, offline_root, recovery
from crdt_memory._fleet.records import Member
from crdt_memory._fleet.recovery import Revoked
from crdt_memory._memory import Memory
from crdt_memory._store import arguments, directory
from crdt_memory._store.rights import voice_of_key

__all__ = ["Outcome", "Recovery", "Revoked", "found_with_offline_root", "move_root"]


def found_with_offline_root(path: str, name: str | None, file: Path, passphrase: str) -> bool:
    """False if it had been done already."""
    where = arguments.directory(path)
    return offline_root.found(where, arguments.agent_name(name, where), file, passphrase)


def move_root(memory: Memory, file: Path, passphrase: str) -> bool:
    """False if it had been done already."""
    return offline_root.move(memory._replica, file, passphrase)


@dataclass(frozen=True, slots=True, kw_only=True)
class Outcome:
    """What a recovery does, as far as this replica can tell."""

    revoked: tuple[Revoked, ...]
    unseen_spaces: tuple[str, ...]  # All that a stolen key wrote in these becomes void.
    admins: tuple[Member, ...]  # Those that remain, but for the root and the new one.


class Recovery:
    """One use of the root's key, on a replica of any role. Making it writes nothing."""

    def __init__(
        self,
        memory: Memory,
        file: Path,
        passphrase: str,
        *,
        lost: Sequence[str],
        stolen: Sequence[str],
        after: bytes | str | None,
        new_admin: str | None,
        name: str | None,
        voice_of: str | None,
    ) -> None:
        self._memory, self._replica, self._after = memory, memory._replica, after
        self._root = offline_root.unlock(self._replica, file, passphrase)
        self._stolen = recovery.find_keys(self._replica, stolen)
        self._lost = [k for k in recovery.find_keys(self._replica, lost) if k not in self._stolen]
        self._where = None if new_admin is None else arguments.directory(new_admin)
        self._name = None if self._where is None else arguments.agent_name(name, self._where)
        self._new_key = self._existing_admin()
        self._voice, self.voice_of = self._voice_to_keep(voice_of)

    def preview(self) -> Outcome:
        with self._replica.db.dry_run():
            return self._revoke()

    def carry_out(self) -> tuple[Outcome, Member | None]:
        """The new admin is made first, so that a crash cannot leave the fleet with none."""
        if self._where is None:
            return self._revoke(), None
        with offline_root.signing_as(self._replica, self._root):
            admin = self._memory.spawn(
                self._where, name=self._name, role="admin", voice=self._voice
            )
        with admin:
            self._new_key = bytes.fromhex(admin.key)
            outcome = self._revoke()
            admin.apply(self._memory.delta(admin.version(), spaces=[]))
            return outcome, next(m for m in admin.fleet.members() if m.key == admin.key)

    def _revoke(self) -> Outcome:
        replica = self._replica
        with replica.db.write(), offline_root.signing_as(replica, self._root):
            revoked = recovery.revoke_all(replica, self._lost, self._stolen, self._after)
            unseen = recovery.unseen_spaces(replica, self._after) if self._stolen else []
            control = replica.control()
            admins = [
                member
                for member in membership.members(replica)
                for key in [bytes.fromhex(member.key)]
                if control.is_admin(key) and not control.is_offline(key) and key != self._new_key
            ]
        return Outcome(revoked=tuple(revoked), unseen_spaces=tuple(unseen), admins=tuple(admins))

    def _existing_admin(self) -> bytes | None:
        """The key of a new admin that an earlier run made."""
        if self._where is None or not directory.holds_replica(self._where):
            return None
        with Memory.open(self._where, create=False) as existing:
            key, fleet = bytes.fromhex(existing.key), existing.fleet.id
        control = self._replica.control()
        usable = key not in control.names or control.is_admin(key)
        if fleet != self._memory.fleet.id or not usable or key in (*self._lost, *self._stolen):
            raise Invalid(
                f"{self._where} holds an agent that cannot be the new admin: it is of another "
                "fleet or role, is revoked, or is one that you name to revoke. Nothing was changed."
                "\nhint: use a new directory. If agents share a name, name the old one by its key."
            )
        return key

    def _voice_to_keep(self, agent: str | None) -> tuple[str | None, str | None]:
        """The voice, and the name of the agent that has it."""
        replica = self._replica
        keys = [*self._stolen, *self._lost]
        with replica.db.read():
            if agent is not None:
                keys = [membership.find_agent(replica, agent)]
            if len(keys) != 1:
                return None, None
            voice = voice_of_key(replica.authority(), keys[0]) or keys[0]
            label = voice if isinstance(voice, str) else voice.hex()
            return label, replica.control().names[keys[0]]
