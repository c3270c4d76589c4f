"""Whether what a revocation voided has been void for long enough, and will stay so.

An entry is void until the head that accepts it has arrived, and a grant until its invite has.
"""

from collections.abc import Callable

from crdt_memory._model.op import Op
from crdt_memory._store.queries import retention as queries
from crdt_memory._store.replica import Replica
from crdt_memory_integrity.names import CONTROL


class Revocations:
    """Those of one snapshot, as they bear on one space."""

    def __init__(self, replica: Replica, space: str, is_old: Callable[[Op], bool]) -> None:
        self._replica, self._space = replica, space
        self._authority = authority = replica.authority()
        endings = queries.unjudged_endings(replica.db)
        self._recent = {op.body["grant"] for op in endings if not is_old(op)}
        admins = {grant.id for grant in authority.grants.values() if grant.role == "admin"}
        self._admins_are_settled = self._recent.isdisjoint(admins) and self._holds_all_control()

    def is_settled(self, author: bytes) -> bool:
        control = self._authority.state()
        bridges = self._authority.checkpoints().of(self._space, author)
        for grant in self._authority.grants_of(author):
            cutoffs = control.revocations.get(grant.id, ())
            heads = [head for cutoff in cutoffs for head in cutoff.heads.get(self._space, ())]
            if (
                grant.id in self._recent
                or not (grant.id in control.depths or self._admins_are_settled)
                or not all(self._holds(head) or (bridges and bridges.find(head)) for head in heads)
            ):
                return False
        return True

    def void_checkpoints_are_settled(self) -> bool:
        """A valid part that does not count is not void: its last part may be on its way."""
        checkpoints = self._authority.checkpoints()
        return self._admins_are_settled and checkpoints.counting.issuperset(checkpoints.valid)

    def _holds_all_control(self) -> bool:
        cutoffs = (each for some in self._authority.state().revocations.values() for each in some)
        heads = (head for cutoff in cutoffs for head in cutoff.heads.get(CONTROL, ()))
        invites = {grant.invite for grant in self._authority.grants.values() if grant.invite}
        return all(map(self._holds, heads)) and all(map(self._replica.unjudged.by_id, invites))

    def _holds(self, entry_hash: bytes) -> bool:
        return self._replica.log.number(entry_hash) is not None
