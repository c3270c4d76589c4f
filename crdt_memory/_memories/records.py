"""What `memories` returns."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import overload

from crdt_memory._beliefs.records import Claim


@dataclass(frozen=True, slots=True, kw_only=True)
class Page(Sequence[Claim]):
    """Some of a view's memories, newest first. `cursor` gives the next, or is None at the end."""

    items: tuple[Claim, ...]
    cursor: str | None

    @overload
    def __getitem__(self, index: int) -> Claim: ...
    @overload
    def __getitem__(self, index: slice) -> Sequence[Claim]: ...
    def __getitem__(self, index: int | slice) -> Claim | Sequence[Claim]:
        return self.items[index]

    def __iter__(self) -> Iterator[Claim]:
        return iter(self.items)

    def __len__(self) -> int:
        return len(self.items)
