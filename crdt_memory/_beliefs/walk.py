"""Evaluating over links between ops, without recursion: a writer chooses how deep they go."""

from collections.abc import Callable, Iterable
from typing import TypeVar

from crdt_memory._store.op import Op

T = TypeVar("T")


def bottom_up(
    root: Op,
    below: Callable[[Op], Iterable[Op]],
    evaluate: Callable[[Op], T],
    results: dict[bytes, T],
) -> T:
    """Fill `results` for `root`, after all that is below it. Ids are hashes, so none can loop."""
    stack = [root]
    while stack:
        op = stack[-1]
        if op.id in results:
            stack.pop()
        elif unknown := [child for child in below(op) if child.id not in results]:
            stack += unknown
        else:
            results[op.id] = evaluate(op)
    return results[root.id]
