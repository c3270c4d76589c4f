"""Bridges: the shape of a chain where its entries have been dropped.

A checkpoint names each entry that it drops by position, fingerprint and parent's fingerprint. The
runs that all checkpoints name are merged into *bridges*, which stand in for those entries::

    signed      0 - 1 - 2 - 3 - 4 - 5           held    0 - 1 ========= 5
                         `- 3'                                   `- 3'

Entry 5 follows 1 across the bridge. So does 3', which a restored backup wrote and no checkpoint
has seen: it has a dropped entry's position, and perhaps its time, but not its fingerprint. A copy
of 3 that comes late has it, and is not stored.

An entry is dropped only if its parent is the one named. So a checkpoint that lies about a chain's
shape drops nothing there, and whatever is dropped has a true link to cross.

A void checkpoint drops nothing either. But replicas may have obeyed it while it counted, so its
links can still be crossed, and each entry that is then lacking is a *hole*, to be fetched again.
Links that count come first, but if they lead nowhere they may be false, and hide nothing.
"""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from .checkpoint_ops import FINGERPRINT_BYTES, ChainLink, Run, fingerprint, last_position, runs_in
from .entry import ERASABLE, op_ids, split_commitments
from .ops import Body

Node = tuple[int, bytes]
"""An entry's position and fingerprint."""

Held = Callable[[int], tuple[int, Collection[bytes]]]
"""The highest position, up to the one given, at which entries are held, or -1, and their hashes."""

_BEFORE_FIRST: Node = -1, fingerprint(None)


class Links:
    """A set of links. Runs that agree are merged, and the rest, as of a fork, are kept singly."""

    def __init__(self, runs: Iterable[Run]) -> None:
        merged: list[tuple[int, bytearray]] = []
        self._others: defaultdict[Node, set[bytes]] = defaultdict(set)
        for run in sorted(runs):
            first, joined = merged[-1] if merged else (0, bytearray())
            start = (run.first - first) * FINGERPRINT_BYTES
            overlap = joined[start : start + len(run.fingerprints)]
            if overlap and run.fingerprints.startswith(overlap):
                joined += run.fingerprints[len(overlap) :]
            elif len(overlap) <= FINGERPRINT_BYTES:
                merged.append((run.first, bytearray(run.fingerprints)))
            else:
                for position in range(run.first, run.last + 1):
                    self._others[position, run.at(position)].add(run.at(position - 1))
        self._runs = [Run(first, bytes(joined)) for first, joined in merged]
        self._firsts = [run.first for run in self._runs]
        self.is_tree = all(len(self.parents(node)) == 1 for node in self._others)

    def run_of(self, node: Node) -> Run | None:
        at = bisect_right(self._firsts, node[0]) - 1
        return self._runs[at] if at >= 0 and self._runs[at].at(node[0]) == node[1] else None

    def parents(self, node: Node) -> set[bytes]:
        run = self.run_of(node)
        return {*self._others.get(node, ()), *([run.at(node[0] - 1)] if run else ())}

    def find(self, named: bytes) -> Iterator[Node]:
        yield from (node for node in self._others if node[1] == named)
        for run in self._runs:
            at = FINGERPRINT_BYTES - 1
            while (at := run.fingerprints.find(named, at + 1)) > 0:
                if at % FINGERPRINT_BYTES == 0:
                    yield run.first + at // FINGERPRINT_BYTES - 1, named


@dataclass(slots=True)
class Crossing:
    """Where the links below some entries lead."""

    held: list[bytes] = field(default_factory=list)  # The hashes of the first entries held.
    reaches_start: bool = False
    awaited: list[bytes] = field(default_factory=list)  # Fingerprints neither held nor named.
    holes: list[ChainLink] = field(default_factory=list)

    @property
    def arrives(self) -> bool:
        return bool(self.held) or self.reaches_start


class Bridges:
    """All that checkpoints say of one chain."""

    def __init__(
        self, space: str, author: bytes, counting: Sequence[Body], void: Sequence[Body]
    ) -> None:
        self._space, self._author, self._counting = space, author, counting
        self._recent_ids: tuple[bytes, set[bytes]] = b"", set()
        self.void = void
        bodies = [*counting, *void]
        ends = [last_position(b["entries"][author][0]) for b in bodies if self._has_runs(b)]
        ends += [named[0] for body in bodies for named in body.get("ops", {}).get(author, ())]
        self.last = max(ends, default=-1)  # Newer entries are passed without merging any runs.

    def drops(self, position: int, entry_hash: bytes, parent: bytes | None) -> bool:
        node = position, fingerprint(entry_hash)
        return position <= self.last and fingerprint(parent) in self._dropped.parents(node)

    def has_dropped(self, position: int, entry_hash: bytes) -> bool:
        """As `drops`, for an entry whose parent is not known."""
        node = position, fingerprint(entry_hash)
        return position <= self.last and bool(self._dropped.parents(node))

    def dropped_ids(self, position: int, entry_hash: bytes, commitments: bytes) -> set[bytes]:
        """The ops that have lost their bodies in an entry that stays. A permanent one cannot."""
        node = position, fingerprint(entry_hash)
        if position > self.last or node not in self._dropped_ops:
            return set()
        if (found := self._recent_ids)[0] != entry_hash:  # Each of an entry's ops asks in turn.
            held = split_commitments(commitments)
            named = (held[at] for at in self._dropped_ops[node] if at < len(held))
            erasable = [each for each in named if each.startswith(ERASABLE)]
            found = self._recent_ids = entry_hash, set(op_ids(self._author, self._space, erasable))
        return found[1]

    def names(self, position: int, entry_hash: bytes) -> bool:
        """Whether some checkpoint, even a void one, has a link for an entry."""
        node = position, fingerprint(entry_hash)
        return position <= self.last and bool(self._named.parents(node))

    def is_ambiguous_at(self, position: int) -> bool:
        """Whether an entry here may be one of several that links give as another's parent."""
        return position < self.last and not self._named.is_tree

    def find(self, entry_hash: bytes) -> list[Node]:
        """Where an entry that is known only by its hash was dropped."""
        found = (list(each.find(fingerprint(entry_hash))) for each in (self._dropped, self._named))
        return next(filter(None, found), [])

    def cross(self, starts: Iterable[Node], held: Held) -> Crossing:
        """Follow the links down from entries that are not held."""
        whole = Crossing()
        for start in dict.fromkeys(starts):
            crossing = self._descend(start, held, by_any_link=False)
            if not crossing.arrives and self.void and not self._named.is_tree:
                crossing = self._descend(start, held, by_any_link=True)
            whole.held += crossing.held
            whole.reaches_start |= crossing.reaches_start
            whole.awaited += crossing.awaited
            whole.holes += crossing.holes
        whole.holes = list(dict.fromkeys(whole.holes))  # The branches of a fork share some.
        return whole

    def _descend(self, start: Node, held: Held, *, by_any_link: bool) -> Crossing:
        crossing, waiting, seen = Crossing(), [start], set()
        while waiting:
            node = waiting.pop()
            if node == _BEFORE_FIRST:
                crossing.reaches_start = True
            elif node not in seen:
                seen.add(node)
                floor, hashes = held(node[0] - (node == start))
                here = [one for one in hashes if (floor, fingerprint(one)) == node]
                crossing.held += here
                waiting += [] if here else self._below(node, floor, crossing, by_any_link)
        return crossing

    def _below(self, node: Node, floor: int, crossing: Crossing, by_any_link: bool) -> list[Node]:
        position = node[0]
        if not by_any_link and self._dropped.is_tree and (run := self._dropped.run_of(node)):
            position = min(max(run.first - 1, floor), position - 1)  # None is held in between.
            return [(position, run.at(position))]
        parents = self._dropped.parents(node)
        if by_any_link or not parents:
            void = self._named.parents(node) - parents
            crossing.holes += [ChainLink(*node, parent) for parent in sorted(void)]
            parents |= void
        if not parents:
            crossing.awaited.append(node[1])
        return [(position - 1, parent) for parent in sorted(parents)]

    def _has_runs(self, body: Body) -> bool:
        return self._author in body.get("entries", ())

    def _links(self, bodies: Sequence[Body]) -> Links:
        chains = (body["entries"][self._author] for body in filter(self._has_runs, bodies))
        return Links(run for chain in chains for run in runs_in(*chain))

    @cached_property
    def _dropped(self) -> Links:
        return self._links(self._counting)

    @cached_property
    def _named(self) -> Links:
        return self._links([*self._counting, *self.void]) if self.void else self._dropped

    @cached_property
    def _dropped_ops(self) -> dict[Node, set[int]]:
        found: dict[Node, set[int]] = {}
        for body in self._counting:
            for position, named, indexes in body.get("ops", {}).get(self._author, ()):
                found.setdefault((position, named), set()).update(indexes)
        return found
