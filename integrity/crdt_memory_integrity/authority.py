"""Who may write what: the fold of the control space.

Two questions are kept apart. *Admission* asks whether an entry's grant covers it. That depends
only on bytes that never change, so it can be final. *Validity* asks whether the entry has
survived every revocation. That changes as entries arrive, and is derived from the founder down:
a grant is revoked only from a shallower one, so no decision waits on a deeper one.
"""

from collections.abc import Iterable, Sequence
from copy import copy
from typing import NamedTuple

from . import keys
from .checkpoints import Checkpoints
from .control_state import ROTATION_LABEL, ControlEntry, ControlState, Grant, PolicyOp, Setting
from .derivation import ControlLog, derive, extend
from .entry import Entry
from .names import CONTROL
from .ops import DEPARTURES, Body, decode_body
from .refusal import Reason, Refused

__all__ = ["Authority", "ControlState", "Grant", "Setting"]


class _Derived(NamedTuple):
    """The last state worked out. One value, so that reading threads replace it whole."""

    state: ControlState
    added: list[ControlEntry]  # Since then.
    extendable: bool = True  # Whether `extend` may be tried on those.
    extended: ControlState | None = None  # The state that `extend` made this one from.
    by: Sequence[ControlEntry] = ()  # With these entries.


class Authority:
    """The control space of one fleet. Feed it entries in any order that admits them."""

    def __init__(self, fleet: bytes) -> None:
        founder = Grant(id=fleet, key=fleet, name=fleet.hex()[:8], role="admin")
        self.fleet = fleet
        self.has_revocations = False  # Until some op revokes, every admitted entry is valid.
        self._log = ControlLog(fleet, {fleet: founder}, {fleet: (founder,)})
        self.grants = self._log.grants
        self._policy_ops: dict[tuple[str, bytes], tuple[PolicyOp, ...]] = {}
        self._successors: dict[bytes, tuple[Grant, ...]] = {}
        self._uses: dict[bytes, tuple[Grant, ...]] = {}  # By each invite op held or cited.
        self._missing_parents: set[bytes] = set()
        self._checkpoint_ops: dict[bytes, Body] = {}
        self._checkpoints = Checkpoints({}, frozenset())
        self._derived = _Derived(derive(self._log), [])

    @property
    def level(self) -> int:
        """The highest format of an admin's control entry, even a void one."""
        return self._log.level

    def copy(self) -> "Authority":
        """One that can be added to while other threads read this one."""
        other = copy(self)
        other._log = self._log.copy()
        other.grants = other._log.grants
        other._policy_ops = self._policy_ops.copy()
        other._successors = self._successors.copy()
        other._uses = self._uses.copy()
        other._checkpoint_ops = self._checkpoint_ops.copy()
        other._missing_parents = self._missing_parents.copy()
        other._derived = other._derived._replace(added=other._derived.added.copy())
        return other

    def admits(self, entry: Entry) -> bool:
        """False while the entry's grant is unknown. Raises `Refused` if it can never cover it."""
        header = entry.header
        grant = self.grants.get(header.grant)
        if grant is None:
            return False
        if grant.key != header.author:
            raise Refused(Reason.NOT_GRANTED, "the entry cites a grant made to another key")
        if not (grant.writes(header.space) or _is_departure(entry)):
            raise Refused(
                Reason.NOT_GRANTED, f"{grant.name!r} may not write to the space {header.space!r}"
            )
        return True

    def add(self, entry: Entry) -> None:
        """Take in a control entry that `admits` has passed."""
        log, header = self._log, entry.header
        if entry.hash in log.entries:
            return
        added, grant = ControlEntry(entry.hash, header, []), self.grants[header.grant]
        in_order = entry.hash not in self._missing_parents
        for op_id, payload in zip(entry.op_ids(), entry.payloads, strict=True):
            body = None if payload is None else decode_body(payload, CONTROL)
            if body and grant.allows(self.fleet, body, header.format) and self._is_proven(body):
                added.ops.append((op_id, body))
                in_order &= self._index(added, op_id, body)
        if header.parent is not None and header.parent not in log.entries:
            self._missing_parents.add(header.parent)
        if grant.role != "admin":
            log.by_member[grant.id] = (*log.by_member.get(grant.id, ()), entry.hash)
        else:
            log.level = max(log.level, header.format)
            if grant.id not in log.cited:
                log.cited |= {grant.id}
        log.entries[entry.hash] = added
        self._derived.added.append(added)
        if not in_order:
            self._derived = self._derived._replace(extendable=False)

    def state(self) -> ControlState:
        """Decide every grant, revocation and policy. The same object until `add` is called."""
        before, added, extendable, _, _ = self._derived
        if not added:
            return before
        if extendable and (state := extend(self._log, before, added)):
            self._derived = _Derived(state, [], extended=before, by=added)
            return state
        state = derive(self._log)
        if (state.policy, state.level) == (before.policy, before.level):
            state.policy = before.policy
        self._derived = _Derived(state, [])
        return state

    def checkpoints(self) -> Checkpoints:
        """What has been dropped. The same object until the checkpoints change."""
        last, held = self._checkpoints, self._checkpoint_ops
        if held:
            valid = self.state().checkpoints
            if len(held) != len(last.held) or (valid is not last.valid and valid != last.valid):
                last = self._checkpoints = Checkpoints(held.copy(), valid)
            last.valid = valid  # So that the next call finds them identical, and compares nothing.
        return last

    def ops_since(self, before: ControlState) -> list[Body] | None:
        """The ops that extended `before` to the present state. None if it was derived anew."""
        if before is self.state():
            return []
        derived = self._derived
        if before is not derived.extended:
            return None
        return [body for entry in derived.by for _, body in entry.ops]

    def keys_to_rejudge(self, before: ControlState) -> set[bytes]:
        """The keys whose entries, held in the state `before`, may have changed in validity."""
        if (ops := self.ops_since(before)) is not None:
            return {self.grants[op["grant"]].key for op in ops if "grant" in op}
        after = self.state()
        return {
            grant.key
            for id, grant in self.grants.items()
            if (id in before.depths) != (id in after.depths)
            or before.revocations.get(id) != after.revocations.get(id)
        }

    def grants_of(self, key: bytes) -> Sequence[Grant]:
        """Every grant made to a key, even one that is revoked or void."""
        return self._log.grants_by_key.get(key, ())

    def lineage(self, grant: Grant) -> list[Grant]:
        """A grant, and all that it was rotated from or to, at any remove."""
        while grant.succeeds:
            grant = self.grants[grant.succeeds]
        found = [grant]
        for each in found:
            found += self._successors.get(each.id, ())
        return found

    def uses_of(self, invite: bytes) -> Sequence[Grant]:
        """Every grant that cites an invite op, even one that is revoked or void."""
        return self._uses.get(invite, ())

    def policy_names(self, topic: str) -> list[bytes]:
        """Every name that some op of a topic has set, even a void one."""
        return [name for of, name in self._policy_ops if of == topic]

    def policy_ops(self, topic: str, name: bytes) -> Sequence[PolicyOp]:
        """Every op held on a name: replaced and void ones too."""
        return self._policy_ops.get((topic, name), ())

    def ancestors(self, heads: Iterable[bytes]) -> set[bytes]:
        """The hashes of these control entries and of all before them in their chains."""
        return self._log.ancestors(heads)

    def chain(self, key: bytes) -> list[bytes]:
        """Hashes of the control entries that prove a key to be a member, parents first."""
        control = self.state()
        needed: list[bytes] = []
        seen: set[bytes] = set()

        def sources(grant: Grant) -> list[tuple[bytes | None, bool]]:
            invite = control.invites.get(grant.invite or b"")
            return [(control.issued_in.get(grant.id), False), (invite and invite.entry, False)]

        stack = [one for grant in control.members.get(key, ())[:1] for one in sources(grant)]
        while stack:
            entry_hash, ready = stack.pop()
            if entry_hash is None:
                continue
            if ready:
                needed.append(entry_hash)
            elif entry_hash not in seen:
                seen.add(entry_hash)
                header = self._log.entries[entry_hash].header
                stack.append((entry_hash, True))
                stack += [(header.parent, False), *sources(self.grants[header.grant])]
        return needed

    def _is_proven(self, body: Body) -> bool:
        return body["kind"] != "rotate" or keys.verify(
            body["key"], ROTATION_LABEL, self.fleet + body["grant"], body["proof"]
        )

    def _index(self, entry: ControlEntry, op_id: bytes, body: Body) -> bool:
        """File an op. False if an earlier op repeats, replaces or cites it."""
        self.has_revocations |= body["kind"] in ("revoke", *DEPARTURES)
        if body["kind"] in ("grant", "rotate"):
            if op_id in self.grants:
                return False
            if body["kind"] == "grant":
                grant = Grant.from_op(op_id, body)
                if grant.invite:
                    self._uses[grant.invite] = (*self.uses_of(grant.invite), grant)
            else:
                old = body["grant"]
                grant = self.grants[old].rotated(op_id, body["key"])
                self._successors[old] = (*self._successors.get(old, ()), grant)
            self.grants[op_id] = grant
            self._log.grants_by_key[grant.key] = (*self.grants_of(grant.key), grant)
        elif body["kind"] == "invite":
            if op_id in self._uses:
                return False
            self._uses[op_id] = ()
        elif body["kind"] == "checkpoint":
            self._checkpoint_ops[op_id] = body
        elif body["kind"] == "policy":
            topic, name, replaces = body["topic"], body["name"], body.get("replaces", ())
            earlier = self.policy_ops(topic, name)
            op = PolicyOp(op_id, body.get("value"), replaces, entry.hash, entry.header.grant)
            self._policy_ops[topic, name] = (*earlier, op)
            return not any(op_id == old.id or op_id in old.replaces for old in earlier)
        return True


def _is_departure(entry: Entry) -> bool:
    """Whether it is the one kind of control entry that any member may write."""
    header, (payload, *others) = entry.header, entry.payloads
    if header.space != CONTROL or header.format < 2 or others or payload is None:
        return False
    body = decode_body(payload, CONTROL)
    return body is not None and body["kind"] in DEPARTURES and body["grant"] == header.grant
