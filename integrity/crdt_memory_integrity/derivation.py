"""From control entries to a `ControlState`.

`derive` is the rule. It goes down from the founder, one depth at a time: the entries that survive
at one depth issue the grants of the next, and revoke only deeper ones.

A member can end its own grant by a *departure*: it leaves, or rotates to a new key, whose grant has
the same depth and terms. A departure must itself survive the admins' revocations, so a thief gains
nothing by one. If a copied key departs twice, both count, and what either accepts is kept: nothing
says which came first, and an old key must not be able to undo its own history.

A grant that cites an *invite* is the work of two admins, the issuer and the one that redeemed it.
It exists only if both their entries are valid, and is one deeper than the deeper of the two. So an
issuer gains no rank by having the founder redeem, and rolling it back takes its guests with it.
Uses, expiry and withdrawal bind only the admin that is asked to redeem: they void no grant.

`extend` is a shortcut for entries that cannot change which control entries are valid: those of an
admin in good standing that grant, invite, withdraw, set policy, compact, or revoke a grant without
voiding a control entry, and another member's leaving. It gives what `derive` would, or declines.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace

from .control_state import ControlEntry, ControlState, Cutoff, Grant, InviteOp, Setting
from .names import CONTROL
from .ops import DEPARTURES, Body

_INVITE_KINDS = ("invite", "withdraw")


@dataclass(slots=True)
class ControlLog:
    """The control entries held, valid or not, and indexes of them."""

    fleet: bytes
    grants: dict[bytes, Grant]
    grants_by_key: dict[bytes, tuple[Grant, ...]]
    entries: dict[bytes, ControlEntry] = field(default_factory=dict)
    level: int = 1
    cited: frozenset[bytes] = frozenset()  # The admins' grants under which those were written.
    by_member: dict[bytes, tuple[bytes, ...]] = field(default_factory=dict)  # Others' entries.

    def copy(self) -> "ControlLog":
        indexes = self.grants.copy(), self.grants_by_key.copy(), self.entries.copy()
        return ControlLog(self.fleet, *indexes, self.level, self.cited, self.by_member.copy())

    def ancestors(self, heads: Iterable[bytes]) -> set[bytes]:
        """Those of the heads that are held, and all their ancestors."""
        found: set[bytes] = set()
        for head in heads:
            entry = self.entries.get(head)
            while entry is not None and entry.hash not in found:
                found.add(entry.hash)
                entry = self.entries.get(entry.header.parent or b"")
        return found


def derive(log: ControlLog) -> ControlState:
    """Decide every grant, revocation and policy."""
    by_grant: defaultdict[bytes, list[ControlEntry]] = defaultdict(list)
    for entry in log.entries.values():
        by_grant[entry.header.grant].append(entry)
    state = ControlState(depths={log.fleet: 0}, level=log.level)
    policy: list[tuple[Setting, Body]] = []
    founder_names, checkpoints = [], set()
    granted: list[tuple[bytes, ControlEntry]] = []  # One may wait for a deeper admin's invite.
    level, depth = [log.fleet], 0
    while level:
        entries = []
        for grant in level:  # Rotations add to the level while it is being read.
            kept = _surviving(log, by_grant.get(grant, []), state.revocations.get(grant, ()))
            if departures := [entry for entry in kept if _departs(entry)]:
                level += _depart(state, grant, departures)
                kept = _surviving(log, kept, [state.departures[grant]])
            entries += kept
        level = []
        # Time orders nothing but the copies of one op, to give it one date.
        entries.sort(key=lambda entry: (entry.header.time, entry.hash))
        for entry in entries:
            for op_id, body in entry.ops:
                if body["kind"] == "grant":
                    granted.append((op_id, entry))
                elif body["kind"] in _INVITE_KINDS:
                    _note_invite(state, op_id, body, entry)
                elif body["kind"] == "revoke":
                    _revoke(state, body, depth)
                elif body["kind"] == "policy":
                    policy.append((_setting(op_id, body, entry, depth), body))
                elif body["kind"] == "checkpoint":
                    checkpoints.add(op_id)
                elif body["kind"] == "found" and depth == 0:
                    founder_names.append(body["name"])
        depth += 1
        offered, granted = granted, []
        for op_id, entry in offered:
            if (invite := log.grants[op_id].invite) and invite not in state.invites:
                granted.append((op_id, entry))
            elif op_id not in state.depths:
                state.depths[op_id], state.issued_in[op_id] = depth, entry.hash
                level.append(op_id)
    for key in log.grants_by_key:
        _list_member(log, state, key)
    for grant, depth in state.depths.items():
        if founder_names and depth == 0:
            state.names[log.grants[grant].key] = min(founder_names)
    state.policy, state.checkpoints = _winning_policy(policy), frozenset(checkpoints)
    return state


def extend(
    log: ControlLog, before: ControlState, entries: Sequence[ControlEntry]
) -> ControlState | None:
    """The state after the log's last entries, or None if that takes `derive`.

    The caller vouches that no earlier entry repeats, replaces or cites their ops, or is their
    child.
    """
    if log.level != before.level:
        return None
    state = _copy_for(before, {body["kind"] for entry in entries for _, body in entry.ops})
    keys = set()
    for entry in entries:
        if not state.in_good_standing(entry.header.grant) or entry.hash in state.last_accepted:
            return None
        depth = state.depths[entry.header.grant]
        for op_id, body in entry.ops:
            if body["kind"] == "grant" and op_id not in state.revocations:
                if not _grant(state, op_id, body, entry):
                    return None
                keys.add(body["key"])
            elif body["kind"] in _INVITE_KINDS:
                _note_invite(state, op_id, body, entry)
            elif body["kind"] == "leave" and log.by_member.get(body["grant"]) == (entry.hash,):
                _depart(state, body["grant"], [entry])
                keys.add(entry.header.author)
            elif body["kind"] == "revoke" and _voids_no_control_entry(log, state, body):
                _revoke(state, body, depth)
                keys.add(log.grants[body["grant"]].key)
            elif body["kind"] == "policy":
                _set(state, _setting(op_id, body, entry, depth), body)
            elif body["kind"] == "checkpoint":
                state.checkpoints |= {op_id}
            else:
                return None
    if any(
        state.depths.get(g.id) == 0 for key in keys for g in log.grants_by_key[key]
    ):  # The founder is named by another rule.
        return None
    for key in sorted(keys):
        _list_member(log, state, key)
    return state


def _copy_for(before: ControlState, kinds: set[str]) -> ControlState:
    """A state that shares with `before` all that ops of these kinds leave alone."""
    state = replace(before)
    if "grant" in kinds:
        state.depths, state.issued_in = before.depths.copy(), before.issued_in.copy()
    if kinds & {"revoke", "leave"}:
        state.revocations, state.departures = before.revocations.copy(), before.departures.copy()
        state.last_accepted = before.last_accepted.copy()
    if kinds & {"grant", "revoke", "leave"}:
        state.predecessors = before.predecessors.copy()
        state.members, state.names = before.members.copy(), before.names.copy()
    if "invite" in kinds:
        state.invites = before.invites.copy()
    if "policy" in kinds:
        state.policy = {topic: named.copy() for topic, named in before.policy.items()}
    return state


def _voids_no_control_entry(log: ControlLog, state: ControlState, revocation: Body) -> bool:
    grant, accepted = revocation["grant"], revocation["heads"].get(CONTROL, ())
    own = log.by_member.get(grant, ())
    return grant in state.depths and grant not in log.cited and all(h in accepted for h in own)


def _surviving(
    log: ControlLog, entries: list[ControlEntry], cutoffs: Iterable[Cutoff]
) -> list[ControlEntry]:
    for cutoff in cutoffs if entries else ():
        accepted = log.ancestors(cutoff.heads.get(CONTROL, ()))
        entries = [entry for entry in entries if entry.hash in accepted]
    return entries


def _departs(entry: ControlEntry) -> bool:
    return any(body["kind"] in DEPARTURES for _, body in entry.ops)


def _depart(state: ControlState, grant: bytes, entries: Sequence[ControlEntry]) -> list[bytes]:
    """End a grant where its departures say, and return the grants that succeed it."""
    heads: defaultdict[str, set[bytes]] = defaultdict(set)
    successors = []
    for entry in sorted(entries, key=lambda entry: entry.hash):
        heads[CONTROL].add(entry.hash)
        for op_id, body in entry.ops:
            for space, hashes in body["heads"].items() if body["kind"] in DEPARTURES else ():
                heads[space].update(() if space == CONTROL else hashes)
            if body["kind"] == "rotate" and op_id not in state.depths:
                state.depths[op_id], state.issued_in[op_id] = state.depths[grant], entry.hash
                successors.append(op_id)
    state.departures[grant] = Cutoff({space: sorted(heads[space]) for space in sorted(heads)})
    _cut_off(state, grant, state.departures[grant])
    return successors


def _grant(state: ControlState, op_id: bytes, body: Body, entry: ControlEntry) -> bool:
    """False if it cites an invite that is not known to be valid."""
    depth = state.depths[entry.header.grant]
    if "invite" in body:
        if body["invite"] not in state.invites:
            return False
        depth = max(depth, state.depths[state.invites[body["invite"]].grant])
    state.depths[op_id], state.issued_in[op_id] = depth + 1, entry.hash
    return True


def _note_invite(state: ControlState, op_id: bytes, body: Body, entry: ControlEntry) -> None:
    if body["kind"] == "withdraw":
        state.withdrawn |= {body["hash"]}
    else:
        state.invites.setdefault(op_id, InviteOp(op_id, body, entry.hash, entry.header.grant))


def _revoke(state: ControlState, body: Body, depth: int) -> None:
    # Depths are assigned in order, so a grant without one is deeper.
    if state.depths.get(body["grant"], depth + 1) > depth:
        _cut_off(state, body["grant"], Cutoff(body["heads"], body.get("until")))


def _cut_off(state: ControlState, grant: bytes, cutoff: Cutoff) -> None:
    state.revocations[grant] = [*state.revocations.get(grant, ()), cutoff]
    state.last_accepted.update(*cutoff.heads.values())


def _list_member(log: ControlLog, state: ControlState, key: bytes) -> None:
    def rank(grant: Grant) -> tuple[bool, bool, int, bytes]:
        void, revoked = grant.id not in state.depths, grant.id in state.revocations
        return void, revoked, state.depths.get(grant.id, 0), grant.id

    grants = sorted(log.grants_by_key[key], key=rank)
    state.names[key] = grants[0].name
    if earlier := [log.grants[grant.succeeds].key for grant in grants if grant.succeeds]:
        state.predecessors[key] = sorted(set(earlier))
    if current := [grant for grant in grants if state.in_good_standing(grant.id)]:
        state.members[key] = current
    else:
        state.members.pop(key, None)


def _setting(op_id: bytes, body: Body, entry: ControlEntry, depth: int) -> Setting:
    return Setting(depth, op_id, body.get("value"), entry.header.author, entry.header.time)


def _set(state: ControlState, setting: Setting, body: Body) -> None:
    topic, name = body["topic"], body["name"]
    named = state.policy.setdefault(topic, {})
    rivals = [(held, body) for held in (*named.get(name, ()), setting)]
    named[name] = _winning_policy(rivals)[topic][name]


def _winning_policy(ops: list[tuple[Setting, Body]]) -> dict[str, dict[bytes, list[Setting]]]:
    gone = {(b["topic"], b["name"], old) for _, b in ops for old in b.get("replaces", ())}
    policy: dict[str, dict[bytes, list[Setting]]] = {}
    for setting, body in sorted(ops, key=lambda pair: (pair[0].depth, pair[0].id)):
        key = (body["topic"], body["name"], setting.id)
        if key not in gone:
            gone.add(key)  # An op found in several entries counts once.
            policy.setdefault(body["topic"], {}).setdefault(body["name"], []).append(setting)
    return policy
