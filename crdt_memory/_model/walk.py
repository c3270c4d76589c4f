"""Walking a graph, without recursion: a writer chooses how deep its links go."""

from collections import deque
from collections.abc import Callable, Hashable, Iterable, Iterator
from typing import TypeVar

from .op import Op

T = TypeVar("T")


def walk(
    starts: Iterable[T], following: Callable[[T], Iterable[T]], key: Callable[[T], Hashable]
) -> Iterator[T]:
    """Each node that the starts lead to, once, nearest first, the starts included.

    A node's `following` is asked for only after the node has been yielded.
    """
    seen: set[Hashable] = set()
    waiting = deque([starts])
    while waiting:
        for node in waiting.popleft():
            if (name := key(node)) not in seen:
                seen.add(name)
                yield node
                waiting.append(following(node))


def walk_ops(starts: Iterable[Op], following: Callable[[Op], Iterable[Op]]) -> Iterator[Op]:
    return walk(starts, following, lambda op: op.id)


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
