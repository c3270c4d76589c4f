"""What a `checkpoint` op may say, and how one is written and read.

A checkpoint names entries by *fingerprint*: the first bytes of a hash, at a position of a chain.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import accumulate
from operator import add
from typing import Any, NamedTuple

from . import limits, shapes
from .names import CONTROL, PRIVATE
from .shapes import Schema

FINGERPRINT_BYTES = 8
NO_PARENT = bytes(FINGERPRINT_BYTES)

_POSITION_LIMIT = 2**62
_PART_BYTES = 160_000  # With the largest item on top, a part is within the limit for an op.
_RUN_ENTRIES_MAX = 8192


class Run(NamedTuple):
    """Entries of one chain, each the parent of the next."""

    first: int  # The first one's position.
    fingerprints: bytes  # Its parent's, and then each entry's.

    @property
    def last(self) -> int:
        return self.first + len(self.fingerprints) // FINGERPRINT_BYTES - 2

    def at(self, position: int) -> bytes:
        """From `first - 1` to `last`."""
        start = (position - self.first + 1) * FINGERPRINT_BYTES
        return self.fingerprints[start : start + FINGERPRINT_BYTES]


class ChainLink(NamedTuple):
    """One entry's place in its chain."""

    position: int
    fingerprint: bytes
    parent: bytes


DroppedOps = tuple[int, bytes, Sequence[int]]
"""The position and fingerprint of an entry that stays, and the indexes of its ops that go."""


def fingerprint(entry_hash: bytes | None) -> bytes:
    return entry_hash[:FINGERPRINT_BYTES] if entry_hash else NO_PARENT


def runs_in(numbers: Sequence[int], fingerprints: bytes) -> Iterator[Run]:
    """`numbers` are pairs: a run's first position, less that of the run before, and its length."""
    at = 0
    for first, count in zip(accumulate(numbers[::2]), numbers[1::2], strict=True):
        yield Run(first, fingerprints[at : (at := at + (count + 1) * FINGERPRINT_BYTES)])


def last_position(numbers: Sequence[int]) -> int:
    last: int = max(map(add, accumulate(numbers[::2]), numbers[1::2])) - 1
    return last


def parts_of(
    space: str,
    entries: Mapping[bytes, Iterable[ChainLink]],
    ops: Mapping[bytes, Iterable[DroppedOps]],
    tombstones: Mapping[str, Iterable[bytes]],
) -> list[dict[str, Any]]:
    """The bodies that say all this. `tombstones` are by field, and the rest by author."""
    parts: list[dict[str, Any]] = []
    used = _PART_BYTES

    def part_with_room(size: int) -> dict[str, Any]:
        nonlocal used
        if used >= _PART_BYTES:
            parts.append({"kind": "checkpoint", "space": space})
            used = 0
        used += size
        return parts[-1]

    for author, links in sorted(entries.items()):
        previous, overhead = 0, 48
        for run in _runs_of(links):
            chains = part_with_room(len(run.fingerprints) + 8 + overhead).setdefault("entries", {})
            step = run.first - previous if author in chains else run.first
            numbers, joined = chains.setdefault(author, [[], bytearray()])
            numbers += [step, run.last - run.first + 1]
            joined += run.fingerprints
            previous, overhead = run.first, 0
    for author, some in sorted(ops.items()):
        for position, named, indexes in sorted(some):
            chains = part_with_room(64 + 3 * len(indexes)).setdefault("ops", {})
            chains.setdefault(author, []).append([position, named, list(indexes)])
    for field, ids in tombstones.items():
        for op_id in sorted(ids):
            part_with_room(40).setdefault(field, []).append(op_id)
    for chain in (chain for part in parts for chain in part.get("entries", {}).values()):
        chain[1] = bytes(chain[1])
    return parts


def _runs_of(links: Iterable[ChainLink]) -> list[Run]:
    runs: list[tuple[int, list[bytes]]] = []
    ends: dict[tuple[int, bytes], list[bytes]] = {}
    for position, own, parent in sorted(links):
        run = ends.pop((position - 1, parent), None)
        if run is None or len(run) > _RUN_ENTRIES_MAX:
            runs.append((position, run := [parent]))
        run.append(own)
        ends[position, own] = run
    return [Run(first, b"".join(run)) for first, run in runs]


def _whole_numbers(value: Any, limit: int) -> bool:
    ints = type(value) is list and set(map(type, value)) == {int}
    return ints and min(value) >= 0 and max(value) < limit


def _runs(value: Any) -> bool:
    match value:
        case [numbers, bytes(fingerprints)] if _whole_numbers(numbers, _POSITION_LIMIT):
            counts = numbers[1::2]
            return (
                len(numbers) == 2 * len(counts)
                and min(counts) > 0
                and (sum(counts) + len(counts)) * FINGERPRINT_BYTES == len(fingerprints)
                and last_position(numbers) < _POSITION_LIMIT
            )
    return False


def _dropped_ops(value: Any) -> bool:
    match value:
        case [position, bytes(named), indexes] if len(named) == FINGERPRINT_BYTES:
            in_range = _whole_numbers([position], _POSITION_LIMIT)
            return in_range and _whole_numbers(indexes, limits.ENTRY_OPS_MAX)
    return False


def _by_author(check: shapes.Check) -> shapes.Check:
    return lambda value: (
        type(value) is dict and all(map(shapes.digest, value)) and all(map(check, value.values()))
    )


_ids = shapes.list_of(shapes.digest, limits.TARGETS_MAX)

CHECKPOINT_SCHEMA = Schema(
    {
        "space": lambda value: shapes.name(value) and value not in (CONTROL, PRIVATE),
        "entries": _by_author(_runs),
        "ops": _by_author(shapes.list_of(_dropped_ops, limits.TARGETS_MAX)),
        "replaced": _ids,
        "ended": _ids,
        "before": shapes.instant,
        "parts": _ids,
    },
    frozenset({"space"}),
    permanent=True,
    control=True,
)
