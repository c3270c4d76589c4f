"""The one bounded cache. It takes no lock: its owner does, if threads share it."""

from collections import OrderedDict
from collections.abc import ItemsView, Iterator, Mapping
from typing import TypeVar

K = TypeVar("K")
V = TypeVar("V")


class Lru(Mapping[K, V]):
    """Keeps the `size_max` values that were used last. Only `get` and `put` count as a use."""

    def __init__(self, size_max: int) -> None:
        self._size_max = size_max
        self._values: OrderedDict[K, V] = OrderedDict()

    def get(self, key: K) -> V | None:  # type: ignore[override]
        value = self._values.get(key)
        if value is not None:
            self._values.move_to_end(key)
        return value

    def put(self, key: K, value: V) -> None:
        self._values[key] = value
        self._values.move_to_end(key)
        if len(self._values) > self._size_max:
            self._values.popitem(last=False)

    def pop(self, key: K) -> V | None:
        return self._values.pop(key, None)

    def items(self) -> ItemsView[K, V]:
        """The least recently used first."""
        return self._values.items()

    def clear(self) -> None:
        self._values.clear()

    def __getitem__(self, key: K) -> V:
        return self._values[key]

    def __iter__(self) -> Iterator[K]:
        return iter(self._values)

    def __len__(self) -> int:
        return len(self._values)
