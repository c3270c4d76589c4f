"""Grants, revocations and departures, written a second time from docs/format.md.

It looks at a whole set of entries at once, so it cannot depend on their order.
"""

from collections.abc import Iterator, Mapping
from math import inf

from crdt_memory_integrity import keys
from crdt_memory_integrity.entry import Entry
from crdt_memory_integrity.names import CONTROL, PRIVATE
from crdt_memory_integrity.ops import Body, decode_body

_PROVENANCE = "origin user tenant shown"
_STATEMENT = (
    f"{_PROVENANCE} confidence markers because evidence metadata layer expires credit replaces"
    " supersedes"
)
_LEVEL_1_FIELDS = {
    "claim": f"{_STATEMENT} subject predicate value relation denial revision valid_from valid_to",
    "note": f"{_STATEMENT} text about thread speaker occurred key",
    "experience": f"{_PROVENANCE} request response failed",
    "open": f"{_PROVENANCE} subject predicate seen",
    **dict.fromkeys(("retract", "archive", "restore"), f"{_PROVENANCE} targets"),
    "erase": "targets dead",
    "edit": "board scope length after before deletes",
    "text": f"{_PROVENANCE} board name edit text",
    "found": "name",
    "grant": "key name role spaces origins",
    "revoke": "grant heads",
    "policy": "topic name value replaces",
}
"""All that 0.1.0 understands. Anything else is level 2, so this never grows."""

_DEPARTURES = ("leave", "rotate")


def is_level_1(body: Body) -> bool:
    fields = _LEVEL_1_FIELDS.get(body["kind"])
    if "tenant" in body and "user" not in body:
        return False
    return fields is not None and body.keys() <= {"kind", *fields.split()}


def fits(entry: Entry, body: Body) -> bool:
    """Whether an op can count in this entry, whatever becomes of the entry."""
    own_grant = body["kind"] not in _DEPARTURES or body["grant"] == entry.header.grant
    return own_grant and (entry.header.format > 1 or is_level_1(body))


def lets_read(grant: Body, space: str) -> bool:
    named = grant["role"] == "admin" or space == CONTROL or space in grant.get("spaces", ())
    return named and space != PRIVATE


class ControlModel:
    """Who may write what, given some admitted entries."""

    def __init__(self, fleet: bytes, entries: Mapping[bytes, Entry]) -> None:
        self.fleet, self.entries = fleet, entries
        control = [entry for entry in entries.values() if entry.header.space == CONTROL]
        self._acts = [(entry, *op) for entry in control for op in self._ops_in(entry)]
        self.grants: dict[bytes, Body] = {fleet: {"key": fleet, "role": "admin"}}
        """Void ones too. One that a rotation issued names the old one, as `succeeds`."""
        self.depths = {fleet: 0}
        self.revocations: dict[bytes, list[Body]] = {}
        self._gather_grants()
        for depth in range(len(self.grants)):
            self._settle(depth)
        by_admins = (e for e in control if self.grants[e.header.grant]["role"] == "admin")
        self.level = max((entry.header.format for entry in by_admins), default=1)

    def standing_grants(self, key: bytes) -> list[Body]:
        """A key's grants that were validly issued, and not revoked."""
        standing = (self.grants[grant] for grant in self.depths if grant not in self.revocations)
        return [grant for grant in standing if grant["key"] == key]

    def earlier_keys(self, key: bytes) -> set[bytes]:
        """A key, and all that were rotated to it, at any remove."""
        found = {key}
        rotations = [grant for grant in self.grants.values() if "succeeds" in grant]
        for _ in rotations:
            found |= {self.grants[g["succeeds"]]["key"] for g in rotations if g["key"] in found}
        return found

    def survives(self, entry: Entry) -> bool:
        header = entry.header
        if header.space == PRIVATE:
            return True
        revocations = self.revocations.get(header.grant, ())
        return header.grant in self.depths and all(self._accepts(r, entry) for r in revocations)

    def wrongly_admitted(self) -> list[Entry]:
        """Entries that their grant does not cover, or that do not follow their parent."""
        return [e for e in self.entries.values() if not (self._granted(e) and self._follows(e))]

    def _ops_in(self, entry: Entry) -> Iterator[tuple[bytes, Body]]:
        for op_id, payload in zip(entry.op_ids(), entry.payloads, strict=True):
            if payload and (body := decode_body(payload, CONTROL)) and fits(entry, body):
                yield op_id, body

    def _proven(self, body: Body) -> bool:
        return body["kind"] != "rotate" or keys.verify(
            body["key"], b"crdt-memory/rotate", self.fleet + body["grant"], body["proof"]
        )

    def _gather_grants(self) -> None:
        self._acts = [act for act in self._acts if self._proven(act[2])]
        self.grants.update((id, body) for _, id, body in self._acts if body["kind"] == "grant")
        rotations = [(id, body) for _, id, body in self._acts if body["kind"] == "rotate"]
        for op_id, body in rotations * len(rotations):
            if old := self.grants.get(body["grant"]):
                voice = old.get("voice", old["key"])
                self.grants[op_id] = old | {
                    "key": body["key"],
                    "voice": voice,
                    "succeeds": body["grant"],
                }

    def _settle(self, depth: int) -> None:
        """One depth of the tree: its grants depart, then make the next, and revoke any below."""
        grants = [grant for grant, at in self.depths.items() if at == depth]
        while grants:
            grants += self._depart(grants.pop())
        for entry, op_id, body in self._acts:
            if self._depth_of_act(entry, body) != depth:
                continue
            if body["kind"] == "grant":
                self.depths.setdefault(op_id, depth + 1)
            elif body["kind"] == "revoke" and self.depths.get(body["grant"], inf) > depth:
                self.revocations.setdefault(body["grant"], []).append(body)

    def _depth_of_act(self, entry: Entry, body: Body) -> float:
        """Infinite if it is void. A use of an invite is as deep as the invite, at least."""
        own = self.depths[entry.header.grant] if self.survives(entry) else inf
        if "invite" not in body:
            return own
        cited = [(e, b) for e, id, b in self._acts if (id, b["kind"]) == (body["invite"], "invite")]
        return max(own, min((self._depth_of_act(*one) for one in cited), default=inf))

    def _depart(self, grant: bytes) -> set[bytes]:
        """All its departures act as one revocation. Returns the grants that they issue."""
        departures = [
            (entry, op_id, body)
            for entry, op_id, body in self._acts
            if body["kind"] in _DEPARTURES and body["grant"] == grant and self.survives(entry)
        ]
        heads: dict[str, list[bytes]] = {}
        for _, _, body in departures:
            for space, hashes in body["heads"].items():
                heads.setdefault(space, []).extend(hashes)
        if departures:
            heads[CONTROL] = [entry.hash for entry, _, _ in departures]
            self.revocations.setdefault(grant, []).append({"heads": heads})
        issued = {op_id for _, op_id, body in departures if body["kind"] == "rotate"}
        self.depths.update(dict.fromkeys(issued, self.depths[grant]))
        return issued

    def _accepts(self, revocation: Body, entry: Entry) -> bool:
        header = entry.header
        if header.space != CONTROL and header.time <= revocation.get("until", -inf):
            return True
        heads = revocation["heads"].get(header.space, ())
        return any(self._descends(head, entry) for head in heads)

    def _descends(self, head: bytes | None, entry: Entry) -> bool:
        while head and head in self.entries and head != entry.hash:
            head = self.entries[head].header.parent
        return head == entry.hash

    def _granted(self, entry: Entry) -> bool:
        space, grant = entry.header.space, self.grants.get(entry.header.grant)
        if grant is None or grant["key"] != entry.header.author:
            return False
        if grant["role"] == "admin" or space == PRIVATE:
            return True
        if space == CONTROL:
            kinds = [body["kind"] for _, body in self._ops_in(entry)]
            return len(entry.payloads) == 1 and kinds in (["leave"], ["rotate"])
        return grant["role"] == "writer" and lets_read(grant, space)

    def _follows(self, entry: Entry) -> bool:
        this = entry.header
        if this.parent is None or this.parent not in self.entries:
            return this.parent is None
        last = self.entries[this.parent].header
        same_chain = (last.space, last.author) == (this.space, this.author)
        return same_chain and last.position + 1 == this.position
