"""The evidence behind alerts: what the detectors find, and what admins have signed about it."""

from collections import defaultdict
from collections.abc import Iterator
from heapq import nsmallest
from typing import Any, NamedTuple

import msgpack

from crdt_memory._model.policy import Rules
from crdt_memory._store.queries.guard import WatchedRow, unjudged_valid
from crdt_memory._store.replica import Replica
from crdt_memory_integrity import shapes
from crdt_memory_integrity.detectors import DETECTORS, judge

from .analysis import Analysis, voter_of

# Policy topics. Each value has a `kind` and the ids of `claims`: no user's text, nor a hash of it.
DISMISSAL = "dismissal"
FINDING = "finding"  # Also a `reason`.

IDS_AN_OP = 4096
_IDS = shapes.list_of(shapes.digest, IDS_AN_OP)

_Group = tuple[bytes, str, bytes]  # A history, a detector's kind, and one of its groups.


class Finding(NamedTuple):
    """One group's evidence. Dismissing any of it dismisses what joins the group later, too."""

    kind: str
    reason: str
    space: str
    voter: tuple[bytes, bytes] | None
    ids: list[bytes]
    dismissed: bool = False


class FindingIndex:
    """The detectors' signals, by group. A group is judged again only after it has changed."""

    def __init__(self) -> None:
        self._notes: defaultdict[_Group, dict[int, tuple[int, bytes, bytes]]] = defaultdict(dict)
        self._groups_of: dict[int, tuple[str, tuple[bytes, bytes] | None, list[_Group]]] = {}
        self._found: dict[_Group, Finding] = {}
        self._changed: set[_Group] = set()

    def add(self, row: WatchedRow, analysis: Analysis) -> None:
        groups = []
        for kind, name, note in analysis.signals:
            groups.append(group := (analysis.history, kind, name))
            self._notes[group][row.n] = (row.time, row.id, note)
        if groups:
            self._groups_of[row.n] = (row.space, analysis.voter, groups)
            self._changed.update(groups)

    def remove(self, n: int) -> None:
        for group in self._groups_of.pop(n)[2] if n in self._groups_of else ():
            del self._notes[group][n]
            self._changed.add(group)

    def findings(self, replica: Replica) -> list[Finding]:
        """The detectors' findings and the plug-ins' signed ones, as of this transaction."""
        for group in self._changed:
            self._judge(group)
        self._changed.clear()
        found = [*self._found.values(), *_signed_findings(replica)]
        ids = dismissed_ids(replica.rules()) if found else {}
        return [each._replace(dismissed=not ids[each.kind].isdisjoint(each.ids)) for each in found]

    def _judge(self, group: _Group) -> None:
        kind, held = group[1], self._notes[group]
        detector = DETECTORS[kind]
        self._found.pop(group, None)
        if not held:
            del self._notes[group]
        elif len(held) >= detector.least:
            earliest = nsmallest(detector.window, held.values())
            if ids := judge(kind, [(id, msgpack.unpackb(note)) for _, id, note in earliest]):
                space, voter, _ = self._groups_of[next(iter(held))]
                self._found[group] = Finding(kind, detector.reason, space, voter, ids)


def signed(rules: Rules, topic: str) -> list[dict[str, Any]]:
    """The well-formed values under `DISMISSAL` or `FINDING`."""
    return [
        value
        for value in rules.topic(topic).values()
        if type(value) is dict and shapes.name(value.get("kind")) and _IDS(value.get("claims"))
    ]


def dismissed_ids(rules: Rules) -> defaultdict[str, set[bytes]]:
    """By kind of alert."""
    dismissed: defaultdict[str, set[bytes]] = defaultdict(set)
    for value in signed(rules, DISMISSAL):
        dismissed[value["kind"]].update(value["claims"])
    return dismissed


def _signed_findings(replica: Replica) -> Iterator[Finding]:
    for value in signed(replica.rules(), FINDING):
        for op in unjudged_valid(replica.db, value["claims"]):
            reason, voter = str(value.get("reason", "")), voter_of(replica.fleet, op)
            yield Finding(value["kind"], reason, op.space, voter, [op.id])
