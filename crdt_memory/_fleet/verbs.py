"""`Memory.fleet`: members and policy."""

import builtins
from collections.abc import Iterable
from typing import Any

from crdt_memory._beliefs.records import Claim
from crdt_memory._store import arguments
from crdt_memory_integrity.names import SHARED

from . import aliases, duplicates, membership, policy, revocation, upgrade
from .calibrate import CalibrateVerbs
from .records import Duplicate, Member, RevokeReport


class FleetVerbs(CalibrateVerbs):
    @property
    def id(self) -> str:
        """The founder's public key."""
        return self._replica.fleet.hex()

    @property
    def level(self) -> int:
        """1 while 0.1 may be among the members, and 2 once every feature can be used."""
        with self._replica.db.read():
            return self._replica.authority().level

    def upgrade(self, *, force: bool = False) -> list[str]:
        """Raise the fleet to level 2, for good. From then on, crdt-memory 0.1 is refused.

        Raises `Denied`, naming the members not yet seen to run 0.2 or later. With `force` it goes
        ahead, and returns their names. It logs a warning if that changes any belief. At level 2 it
        does nothing.
        """
        return upgrade.upgrade(self._replica, force)

    def members(self) -> list[Member]:
        """Every agent that this replica knows of, revoked ones too."""
        return membership.members(self._replica)

    def admit(
        self,
        key: str,
        *,
        name: str | None = None,
        role: str = "writer",
        spaces: Iterable[str] = (SHARED,),
        origins: Iterable[str] | None = None,
        voice: str | None = None,
    ) -> Member:
        """Grant a key that was handed over without an invite, or grant a member more.

        `origins` lists the named origins it may write under; `tool:*` stands for every tool.
        Keys with one `voice` are one origin: the later word wins, and they weigh as one.
        """
        replica, public = self._replica, membership.parse_key(key)
        name = replica.control().names.get(public, key[:8]) if name is None else name
        terms = membership.grant_terms(replica, role, spaces, origins, voice)
        return membership.admit(replica, public, name, terms)

    def revoke(
        self,
        agent: Member | str,
        *,
        after: bytes | Claim | str | None = None,
        dry_run: bool = False,
    ) -> RevokeReport:
        """Remove an agent. What this replica holds of its writes stays valid; nothing else does.

        `after` rolls its writes back to an earlier `version()`, or to one of its claims.
        """
        return revocation.revoke(self._replica, agent, after, dry_run)

    def define(
        self,
        predicate: str,
        *,
        many: bool = False,
        exact: bool = False,
        type: str | builtins.type | None = None,
        choices: Iterable[Any] | None = None,
        quorum: int = 1,
        owners: Iterable[Member | str] | None = None,
        half_life: arguments.Duration | None = None,
    ) -> None:
        """Say what a predicate holds and who may write it. This applies to earlier claims too.

        `type` is text, integer, number, boolean, list or object. `owners` are agents or origins.
        With a `quorum`, a value stays `proposed` until that many agents have signed it.
        With a `half_life`, a claim's confidence halves each time that it grows so much older.
        """
        policy.define(
            self._replica,
            predicate,
            many=many,
            exact=exact,
            kind=type,
            choices=choices,
            quorum=quorum,
            owners=owners,
            half_life=half_life,
        )

    def alias(self, a: str, b: str) -> None:
        """Read two subjects as one."""
        aliases.alias(self._replica, a, b, linked=True)

    def unalias(self, a: str, b: str) -> None:
        """Take an alias back. Each claim returns to the subject it was written under."""
        aliases.alias(self._replica, a, b, linked=False)

    def alias_predicate(self, a: str, b: str, *, linked: bool = True) -> None:
        """Read two predicates as one, such as `lives_in` and `city`. `linked=False` undoes it."""
        aliases.alias_predicate(self._replica, a, b, linked=bool(linked))

    def duplicates(self, *, space: str = SHARED) -> list[Duplicate]:
        """Subjects and predicates that may be one, each pair with its reasons. It merges nothing.

        It reads the live claims that belong to no user.
        """
        return duplicates.duplicates(self._replica, arguments.space_name(space))

    def trust(self, origin: str, level: str) -> None:
        """Make an origin, or all of a kind (`web:*`), "trusted" or "unverified"."""
        policy.trust(self._replica, origin, level)

    def retain(self, space: str = SHARED, *, history: arguments.Duration | None) -> None:
        """Let `compact` drop what has been dead in a space for `history`, such as "30d".

        Neither a rollback nor a read of the past can then reach further back.
        None keeps all from here on, as a space does until this is called.
        """
        policy.retain(self._replica, space, history)

    def policy(self, **settings: Any) -> dict[str, Any]:
        """Change `names`, `lesson_quorum`, `lesson_agreement` or `lesson_vouching`. Returns all."""
        return policy.settings(self._replica, settings)
