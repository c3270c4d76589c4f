"""The checkpoints of one control state. What is dropped is the union of those that count.

A long checkpoint takes several ops. Only the last has `before`, and it lists the others as its
`parts`. None counts without that one, so no replica drops an op and keeps what it had replaced.
"""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from functools import cached_property

from .bridges import Bridges
from .ops import Body

Chain = tuple[str, bytes]  # (space, author)


class Checkpoints:
    """Treat it as read-only."""

    def __init__(self, held: Mapping[bytes, Body], valid: Collection[bytes]) -> None:
        """`held` is by op id, and has the void ones too."""
        self.held = held
        self.valid = valid
        last = [op_id for op_id in valid if "before" in held[op_id]]
        parts = (part for op_id in last for part in held[op_id].get("parts", ()))
        self.counting = frozenset({*last, *(part for part in parts if part in valid)})
        self.chains: defaultdict[Chain, list[bytes]] = defaultdict(list)
        for op_id, body in held.items():
            for chain in chains_in(body):
                self.chains[chain].append(op_id)
        self._bridges: dict[Chain, Bridges] = {}

    def of(self, space: str, author: bytes) -> Bridges | None:
        """None if no checkpoint speaks of the chain."""
        if (chain := (space, author)) not in self.chains:
            return None
        if chain not in self._bridges:
            counting = [self.held[i] for i in self.chains[chain] if i in self.counting]
            void = [self.held[i] for i in self.chains[chain] if i not in self.counting]
            self._bridges[chain] = Bridges(space, author, counting, void)
        return self._bridges[chain]

    def changed_since(self, earlier: "Checkpoints") -> list[Body]:
        """Those that are new, or have begun or ceased to count."""
        ids = (self.counting ^ earlier.counting) | (self.held.keys() - earlier.held.keys())
        return [self.held[op_id] for op_id in sorted(ids)]

    @cached_property
    def tombstones(self) -> dict[tuple[str, bytes], set[str]]:
        """By space and id: the ops that stay `replaced` or `ended`, though what did it is gone."""
        found: dict[tuple[str, bytes], set[str]] = {}
        for body in map(self.held.__getitem__, self.counting):
            for field in ("replaced", "ended"):
                for op_id in body.get(field, ()):
                    found.setdefault((body["space"], op_id), set()).add(field)
        return found


def chains_in(body: Body) -> Iterator[Chain]:
    authors = {*body.get("entries", ()), *body.get("ops", ())}
    return ((body["space"], author) for author in sorted(authors))
